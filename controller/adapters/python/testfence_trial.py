"""The adapter for Twisted's trial, whose tests bypass the parts of unittest that have our hooks."""

from __future__ import annotations

import sys

from testfence_hooks import after, around
from testfence_unittest import begin_test, take_leaks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from testfence_hooks import Leave


def attach_tests(synctest: Any) -> None:
    def add_leaks(errors: list[Any], _: Any) -> list[Any] | None:
        """trial's last step before it passes a test is to ask for the errors that were logged."""
        # The frames between are those of `attempt` and of the wrapper.
        caller = sys._getframe(3)
        if caller.f_code.co_name not in ("_runFixturesAndTest", "_cleanUp"):
            return None
        leaks = take_leaks(caller.f_locals["self"])
        if leaks is None:
            return None
        return [*errors, synctest.failure.Failure(AssertionError(leaks.message))]

    around(synctest.SynchronousTestCase, "run", begin_test)
    after(synctest._LogObserver, "getErrors", add_leaks)


def attach_decorators(asyncrunner: Any) -> None:
    """trial puts each plain unittest case into a decorator, which calls its `run` directly."""

    def begin(decorator: Any, result: Any) -> Leave | None:
        test = decorator._originalTest
        if isinstance(test, asyncrunner.TestDecorator):
            return None
        return begin_test(test, result)

    around(asyncrunner.TestDecorator, "run", begin)
