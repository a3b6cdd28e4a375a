"""Puts the adapters' code around other people's functions, so that it can't break them."""

from __future__ import annotations

from functools import update_wrapper

from testfence_protocol import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Result = TypeVar("Result")
    Leave = Callable[[], object]

# pytest leaves the frames of such a module out of its tracebacks.
__tracebackhide__ = True

# What has gone wrong so far. After the first error, the adapters begin no more spans.
errors: set[str] = set()


def step_aside(error: Exception) -> None:
    """Notes an error in an adapter, and sends it to the debug log unless it is a repeat."""
    try:
        place = error.__traceback__
        while place is not None and place.tb_next is not None:
            place = place.tb_next
        text = f"{type(error).__name__}: {error}"
        if place is not None:
            text += f" (in {place.tb_frame.f_code.co_name}, line {place.tb_lineno})"
        if text not in errors:
            errors.add(text)
            say("error", text)
    except Exception:
        errors.add("an error that can't be described")


def attempt(step: Callable[..., Result], *given: Any) -> Result | None:
    try:
        return step(*given)
    except Exception as error:
        step_aside(error)
        return None


def drop_own_frame(error: BaseException) -> None:
    """Call this before a bare `raise`. It has no effect before Python 3.11."""
    if error.__traceback__ is not None:
        BaseException.with_traceback(error, error.__traceback__.tb_next)


def replace(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    setattr(owner, name, update_wrapper(wrapper, getattr(owner, name)))


def around(owner: Any, name: str, enter: Callable[..., Leave | None]) -> None:
    """Calls `enter` before a function, with the same arguments, and what it returns afterwards."""
    original = getattr(owner, name)

    def wrapper(*given: Any, **named: Any) -> Any:
        leave = attempt(lambda: enter(*given, **named))
        try:
            return original(*given, **named)
        except BaseException as error:
            drop_own_frame(error)
            raise
        finally:
            if leave is not None:
                attempt(leave)

    replace(owner, name, wrapper)


def after(owner: Any, name: str, step: Callable[..., Any]) -> None:
    """Calls `step` with a function's result and first argument, once the function has returned.

    If `step` returns something other than None, that becomes the result.
    """
    original = getattr(owner, name)

    def wrapper(*given: Any, **named: Any) -> Any:
        try:
            result = original(*given, **named)
        except BaseException as error:
            drop_own_frame(error)
            raise
        changed = attempt(step, result, given[0] if given else None)
        return result if changed is None else changed

    replace(owner, name, wrapper)
