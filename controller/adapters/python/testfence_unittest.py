"""The unittest adapter: tells testfence which test is running, and fails the ones that leak."""

from __future__ import annotations

import sys
from _thread import get_ident

from testfence_protocol import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Step = Callable[..., None]

# unittest leaves the frames of such a module out of its tracebacks.
__unittest = True

# The test that each thread is running. Tests that it runs in turn are part of it.
_running: dict[int, Any] = {}


def attach(unittest: Any) -> None:
    case, suite = unittest.TestCase, unittest.TestSuite
    # Not `run`, whose caller unittest names in its warnings.
    _wrap(case, "__call__", _call)
    _wrap(case, "doCleanups", _do_cleanups)
    _wrap(suite, "_handleModuleFixture", _set_up_module)
    _wrap(suite, "_handleModuleTearDown", _tear_down_module)
    _wrap(suite, "_handleClassSetUp", _set_up_class)
    _wrap(suite, "_tearDownPreviousClass", _tear_down_class)
    say("ready", "unittest")


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    from functools import wraps

    original = getattr(owner, name)

    @wraps(original)
    def method(*given: Any, **named: Any) -> Any:
        return wrapper(original, *given, **named)

    setattr(owner, name, method)


def _call(call: Callable[..., Any], test: Any, *given: Any, **named: Any) -> Any:
    thread, result = get_ident(), given[0] if given else named.get("result")
    # pytest has an adapter of its own, and a test with no result has no runner.
    if thread in _running or result is None or type(result).__module__.startswith("_pytest"):
        return call(test, *given, **named)
    _running[thread] = test
    skipped = len(getattr(result, "skipped", ()))
    say("begin", _id_of(test))
    try:
        return call(test, *given, **named)
    finally:
        del _running[thread]
        say("end" if len(getattr(result, "skipped", ())) == skipped else "skip")


def _id_of(test: Any) -> str:
    """A test may have an `id` of its own, such as a user's number, which unittest never calls."""
    try:
        name = test.id()
    except Exception:
        name = None
    if isinstance(name, str):
        return name
    return f"{_name_of(type(test))}.{getattr(test, '_testMethodName', '')}"


def _do_cleanups(do_cleanups: Callable[..., Any], test: Any) -> Any:
    succeeded = do_cleanups(test)
    failure = say("take") if _running.get(get_ident()) is test else None
    if failure is None:
        return succeeded
    test.addCleanup(test.fail, failure.message.rstrip())
    return do_cleanups(test)


def _scope(step: Step, name: str, suite: Any, *given: Any) -> None:
    """Runs a step that tests share. Its name is the one that unittest gives its errors."""
    if get_ident() in _running:
        step(suite, *given)
        return
    say("setup", name)
    try:
        step(suite, *given)
    finally:
        failure = say("end")
    if failure:
        from unittest.suite import _ErrorHolder  # type: ignore[attr-defined]

        try:
            raise AssertionError(failure.message.rstrip())
        except AssertionError:
            given[-1].addError(_ErrorHolder(name), sys.exc_info())


def _previous(result: Any) -> Any:
    return getattr(result, "_previousTestClass", None)


def _set_up_module(step: Step, suite: Any, test: Any, result: Any) -> None:
    module = test.__class__.__module__
    if module == getattr(_previous(result), "__module__", None):
        return step(suite, test, result)
    return _scope(step, f"setUpModule ({module})", suite, test, result)


def _tear_down_module(step: Step, suite: Any, result: Any) -> None:
    if _previous(result) is None:
        return step(suite, result)
    return _scope(step, f"tearDownModule ({_previous(result).__module__})", suite, result)


def _set_up_class(step: Step, suite: Any, test: Any, result: Any) -> None:
    if test.__class__ == _previous(result):
        return step(suite, test, result)
    return _scope(step, f"setUpClass ({_name_of(test.__class__)})", suite, test, result)


def _tear_down_class(step: Step, suite: Any, test: Any, result: Any) -> None:
    if _previous(result) in (None, test.__class__):
        return step(suite, test, result)
    return _scope(step, f"tearDownClass ({_name_of(_previous(result))})", suite, test, result)


def _name_of(group: type) -> str:
    return f"{group.__module__}.{group.__qualname__}"
