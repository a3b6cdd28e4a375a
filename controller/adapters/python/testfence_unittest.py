"""The unittest adapter: tells testfence which test is running, and fails the ones that leak.

It also serves the runners that are built on unittest, such as Django's, nose2 and testtools.
"""

from __future__ import annotations

import sys

import testfence_spans as spans
from testfence_hooks import after, around
from testfence_imports import thread_id
from testfence_protocol import Failure, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from testfence_hooks import Leave

# unittest leaves the frames of such a module out of its tracebacks.
__unittest = True

# The classes of these modules stand for tests that are written elsewhere.
_GENERIC_MODULES = ("doctest", "unittest.case", "unittest.loader")


class _Run:
    """A test that is running."""

    def __init__(self, test: Any, result: Any) -> None:
        self.test, self.result = test, result
        self.skips_before = _count_skips(result)
        self.was_skipped = _is_marked_as_skipped(test)
        self.span = spans.begin(spans.TEST, _id_of(test), _suite_of(type(test)))

    def end(self) -> None:
        del _running[thread_id()]
        try:
            self.was_skipped = self.was_skipped or _count_skips(self.result) != self.skips_before
        finally:
            failure = spans.end(self.span, self.was_skipped)
        # The test has no clean-up step that we know of, or leaked after it.
        if failure:
            _report(self.result, self.result.addFailure, self.test, failure)


# The test that each thread is running. Tests that it runs in turn are part of it.
_running: dict[int, _Run] = {}


def attach(unittest: Any) -> None:
    case, suite = unittest.TestCase, unittest.TestSuite
    around(case, "__call__", begin_test)
    after(case, "doCleanups", _fail_after_cleanups)
    # Python 3.11 made this method a function.
    around(case if hasattr(case, "_addSkip") else unittest.case, "_addSkip", _note_skip)
    around(suite, "_handleModuleFixture", _set_up_module)
    around(suite, "_handleModuleTearDown", _tear_down_module)
    around(suite, "_handleClassSetUp", _set_up_class)
    around(suite, "_tearDownPreviousClass", _tear_down_class)
    say("ready", "unittest")


def attach_testtools(runtest: Any) -> None:
    """testtools has a `run` of its own, which never calls `doCleanups`."""
    run_cleanups = runtest.RunTest._run_cleanups

    def fail_after_cleanups(_: Any, run: Any) -> Any:
        if any(isinstance(error, run.case.skipException) for error in run._exceptions):
            _note_skip(run.case)
        failure = take_leaks(run.case)
        if failure is None:
            return None
        run.case.addCleanup(run.case.fail, failure.message)
        return run_cleanups(run, run.result)

    after(runtest.RunTest, "_run_cleanups", fail_after_cleanups)


def begin_test(test: Any, result: Any = None, *_: Any, **__: Any) -> Leave | None:
    # pytest has an adapter of its own, and a test with no result has no runner.
    if thread_id() in _running or result is None or type(result).__module__.startswith("_pytest"):
        return None
    run = _running[thread_id()] = _Run(test, result)
    return run.end


def take_leaks(test: Any) -> Failure | None:
    """Returns a test's leaks so far, unless it is only part of the test that is running."""
    run = _running.get(thread_id())
    return spans.take(run.span) if run is not None and run.test is test else None


def _id_of(test: Any) -> str:
    """A test may have an `id` of its own, such as a user's number, which unittest never calls."""
    try:
        name = test.id()
    except Exception:
        name = None
    if isinstance(name, str):
        return name
    return f"{_name_of(type(test))}.{getattr(test, '_testMethodName', '')}"


def _suite_of(group: type) -> str:
    """The folder that the class's module was imported from, or empty if that is unknown."""
    module = group.__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if not isinstance(file, str) or file[:1] != "/" or module in _GENERIC_MODULES:
        return ""
    depth = module.count(".") + (2 if file.endswith("/__init__.py") else 1)
    return file.rsplit("/", depth)[0]


def _is_marked_as_skipped(test: Any) -> bool:
    method = getattr(type(test), str(getattr(test, "_testMethodName", "")), None)
    return any(
        getattr(marked, "__unittest_skip__", False) is True for marked in (type(test), method)
    )


def _count_skips(result: Any) -> int:
    """trial's results have `skips`. Others have neither list, or only a stand-in for one."""
    lists = [getattr(result, name, None) for name in ("skipped", "skips")]
    return sum(len(found) for found in lists if isinstance(found, list))


def _note_skip(*given: Any, **_: Any) -> None:
    run = _running.get(thread_id())
    if run is not None and any(value is run.test for value in given):
        run.was_skipped = True


def _exc_info(failure: Failure, result: Any) -> tuple[type, AssertionError, Any]:
    # Django's workers can't pickle a traceback, and nose2 can't do without one.
    if hasattr(result, "check_picklable"):
        return AssertionError, AssertionError(failure.message), None
    try:
        raise AssertionError(failure.message)
    except AssertionError as error:
        return AssertionError, error, error.__traceback__


def _report(result: Any, add: Any, test: Any, failure: Failure) -> None:
    """Adds a failure between tests. Under `-b`, a result expects the output to be captured then."""
    needs_buffers = getattr(result, "buffer", False) is True and hasattr(result, "_setupStdout")
    if needs_buffers:
        result._setupStdout()
    try:
        add(test, _exc_info(failure, result))
    finally:
        if needs_buffers:
            result._restoreStdout()


def _fail_after_cleanups(_: Any, test: Any) -> bool | None:
    outcome = getattr(test, "_outcome", None)
    failure = None if outcome is None else take_leaks(test)
    if outcome is None or failure is None:
        return None
    outcome.success = False
    outcome.result.addFailure(test, _exc_info(failure, outcome.result))
    return False


def _begin_scope(name: str, group: type, result: Any) -> Leave | None:
    """Begins a step that tests share. Its name is the one that unittest gives its errors."""
    if thread_id() in _running:
        return None
    span = spans.begin(spans.SETUP, name, _suite_of(group))

    def end() -> None:
        failure = spans.end(span)
        if failure:
            from unittest.suite import _ErrorHolder  # type: ignore[attr-defined]

            _report(result, result.addError, _ErrorHolder(name), failure)

    return end


def _previous(result: Any) -> Any:
    return getattr(result, "_previousTestClass", None)


def _set_up_module(suite: Any, test: Any, result: Any) -> Leave | None:
    module = test.__class__.__module__
    if module == getattr(_previous(result), "__module__", None):
        return None
    return _begin_scope(f"setUpModule ({module})", test.__class__, result)


def _tear_down_module(suite: Any, result: Any) -> Leave | None:
    if _previous(result) is None:
        return None
    return _begin_scope(
        f"tearDownModule ({_previous(result).__module__})", _previous(result), result
    )


def _set_up_class(suite: Any, test: Any, result: Any) -> Leave | None:
    if test.__class__ == _previous(result):
        return None
    return _begin_scope(f"setUpClass ({_name_of(test.__class__)})", test.__class__, result)


def _tear_down_class(suite: Any, test: Any, result: Any) -> Leave | None:
    if _previous(result) in (None, test.__class__):
        return None
    return _begin_scope(f"tearDownClass ({_name_of(_previous(result))})", _previous(result), result)


def _name_of(group: type) -> str:
    return f"{group.__module__}.{group.__qualname__}"
