"""The pytest adapter: tells testfence which test is running, and fails the ones that leak."""

from __future__ import annotations

import testfence_spans as spans
from testfence_hooks import around, attempt
from testfence_protocol import Failure, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from types import ModuleType
    from typing import Any, TypeVar

    from testfence_hooks import Leave
    from testfence_pdb import LeakFinder

    Hook = TypeVar("Hook", bound=Callable[..., Any])
    Wrapper = Generator[None, Any, Any]

_SESSION = "testfence-session"
_PROPERTY = "test_live_path_rejections_total"


def attach(config: ModuleType) -> None:
    """Makes this module one of the plugins that pytest always loads."""
    config.__dict__["default_plugins"] += (__name__,)
    around(config.PytestPluginManager, "_importconftest", _begin_conftest)


def pytest_addhooks(pluginmanager: Any) -> None:
    attempt(_register, pluginmanager, _Session(), _SESSION)


def _register(plugins: Any, plugin: object, name: str) -> None:
    try:
        plugins.register(plugin, name)
    except Exception:
        # pluggy keeps the hooks that came before the one that it has refused.
        plugins.unregister(name=name)
        raise


def _begin_conftest(plugins: Any, path: Any, *given: Any, **named: Any) -> Leave | None:
    session = plugins.get_plugin(_SESSION)
    # pytest asks for each conftest.py again for every directory below it.
    if session is None or path in session.conftests:
        return None
    session.conftests.add(path)
    from os.path import abspath, relpath

    # Before version 7, pytest does not pass its root directory.
    root = abspath(given[1] if len(given) > 1 else named.get("rootpath", session.root))
    span = spans.begin(spans.LOAD, relpath(path, root), root)
    # pytest has no report for a conftest.py, so its leaks fail only the run.
    return lambda: spans.end(span)


def _outermost(hook: Hook) -> Hook:
    """`pytest.hookimpl`, which can't be imported yet while pytest itself is loading."""
    from pluggy import HookimplMarker

    return HookimplMarker("pytest")(hookwrapper=True, tryfirst=True, optionalhook=True)(hook)


def _outermost_and_quick(hook: Hook) -> Hook:
    """pluggy's newer kind of wrapper costs less. It is sent a result, and not an outcome."""
    from pluggy import HookimplMarker

    try:
        return HookimplMarker("pytest")(wrapper=True, tryfirst=True, optionalhook=True)(hook)
    except TypeError:
        return _outermost(hook)


def _exception(message: str) -> Any:
    from _pytest._code import ExceptionInfo

    try:
        raise AssertionError(message)
    except AssertionError:
        return ExceptionInfo.from_current()


def _describe(item: Any, message: str) -> Any:
    """A failure as pytest's own are, whose first line is the reason in the short summary."""
    description = _exception(message).getrepr(style="value")
    crash: Any = description.reprcrash
    if crash is not None:
        path, line, _ = item.location
        crash.path, crash.lineno, crash.message = path, (line or 0) + 1, message.partition("\n")[0]
    return description


def _fail(item: Any, call: Any, report: Any, message: str) -> None:
    if report.failed and hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("testfence", message)
    elif report.failed:
        report.longrepr = f"{report.longrepr}\n\n{message}"
    else:
        report.outcome, report.longrepr = "failed", _describe(item, message)
        # The flaky plugin hides a failed report, and asks the call whether the test passed.
        if getattr(item, "_flaky_max_runs", None):
            call.excinfo = _exception(message)
    report.__dict__.pop("wasxfail", None)
    report.testfence_leaked = True
    report.user_properties = list(item.user_properties)


def _add_counts(item: Any, failure: Failure) -> None:
    for kind, count in failure.counts.items():
        name = f"{_PROPERTY}.{kind}"
        count += sum(int(value) for key, value in item.user_properties if key == name)
        item.user_properties[:] = [pair for pair in item.user_properties if pair[0] != name] + [
            (name, count)
        ]


class _LoggedFailures:
    """A plugin that is added at the first leak, to see which tests are reported as failed."""

    def __init__(self) -> None:
        self.tests: set[str] = set()

    def pytest_runtest_logreport(self, report: Any) -> None:
        if getattr(report, "outcome", None) == "failed":
            self.tests.add(report.nodeid)


class _Session:
    """Each hook does its work through `attempt`, so that no error of ours reaches pytest."""

    def __init__(self) -> None:
        self.root = ""
        self.item: Any = None
        self.span: spans.Span | None = None
        self.was_skipped = False
        self.conftests: set[Any] = set()
        # The message for each test that has leaked, by the `id` of its item.
        self.leakers: dict[int, tuple[Any, str]] = {}
        # The message with which this try must fail, because an earlier try of the test leaked.
        self.earlier_leak: str | None = None
        self.logged: _LoggedFailures | None = None
        # The messages for collectors and wider fixtures, which have no test to fail.
        self.unowned: list[tuple[str, str]] = []
        # Only under --pdb.
        self.finder: LeakFinder | None = None

    def folder_of(self, node: Any) -> str:
        """Where a node's id starts: at pytest's root, or for a file outside it, at an argument."""
        path = str(getattr(node, "path", None) or getattr(node, "fspath", ""))
        if not path or path.startswith(self.root + "/"):
            return self.root
        end = "/" + node.nodeid.partition("::")[0]
        return (path[: -len(end)] if path.endswith(end) else path.rpartition("/")[0]) or "/"

    def begin_scope(self, scope: str, name: str, folder: str) -> Leave:
        span = spans.begin(scope, name, folder)

        def end() -> None:
            failure = spans.end(span)
            if failure:
                self.unowned.append((name, failure.message))

        return end

    def pytest_configure(self, config: Any) -> None:
        attempt(self._configure, config)

    def _configure(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        if getattr(config.option, "basetemp", None):
            from os.path import realpath

            say("temp", realpath(config.option.basetemp))
        if getattr(config.option, "usepdb", False):
            import testfence_pdb

            self.finder = testfence_pdb.LeakFinder(self.root)
            _register(config.pluginmanager, self.finder, "testfence-pdb")

    @_outermost
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        end = attempt(self._begin_collector, collector)
        yield
        if end:
            attempt(end)

    def _begin_collector(self, collector: Any) -> Leave | None:
        if not collector.nodeid or collector.nodeid == ".":
            return None
        return self.begin_scope(spans.LOAD, collector.nodeid, self.folder_of(collector))

    @_outermost
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        end = attempt(self._begin_fixture, fixturedef)
        yield
        if end:
            attempt(end)

    def _begin_fixture(self, fixturedef: Any) -> Leave | None:
        if fixturedef.scope == "function":
            return None
        name = f"{fixturedef.baseid}::<fixture {fixturedef.argname}>".lstrip(":")
        folder = self.folder_of(self.item)
        teardown_ends: list[Leave] = []

        def begin_teardown() -> None:
            teardown_ends.append(self.begin_scope(spans.SETUP, name, folder))

        def end_teardown() -> None:
            while teardown_ends:
                teardown_ends.pop()()

        # Finalizers run last in, first out, so these two enclose the fixture's own.
        fixturedef.addfinalizer(lambda: attempt(end_teardown))
        end_setup = self.begin_scope(spans.SETUP, name, folder)

        def end() -> None:
            end_setup()
            fixturedef.addfinalizer(lambda: attempt(begin_teardown))

        return end

    @_outermost
    def pytest_runtest_setup(self, item: Any) -> Wrapper:
        attempt(self._begin_test, item)
        yield

    def _begin_test(self, item: Any) -> None:
        if self.span is not None:
            # The last try had no report for its teardown, as when pytest-retry repeats a test.
            self._note_leaks(self.item, self._end_test())
        self.item, self.was_skipped = item, False
        self.earlier_leak = self.leakers[id(item)][1] if id(item) in self.leakers else None
        self.span = spans.begin(spans.TEST, item.nodeid, self.folder_of(item))
        if self.finder:
            self.finder.begin_test(self.span)

    def _end_test(self) -> Failure | None:
        span, self.span = self.span, None
        return self._all_leaks(spans.end(span, self.was_skipped))

    def _all_leaks(self, failure: Failure | None) -> Failure | None:
        return self.finder.with_earlier(failure) if self.finder else failure

    def _note_leaks(self, item: Any, failure: Failure | None) -> None:
        if failure is None:
            return
        self.leakers[id(item)] = item, failure.message
        _add_counts(item, failure)
        if self.logged is None:
            self.logged = _LoggedFailures()
            _register(item.config.pluginmanager, self.logged, "testfence-logged-failures")

    @_outermost_and_quick
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Wrapper:
        made = yield
        attempt(self._check_report, item, call, made)
        return made

    def _check_report(self, item: Any, call: Any, made: Any) -> None:
        report = made if hasattr(made, "outcome") else made.get_result()
        if call.when == "teardown":
            failure = self._end_test()
        else:
            # Subtests have reports too, but the test's own comes last.
            self.was_skipped = report.outcome == "skipped" and not hasattr(report, "wasxfail")
            # A leak in set-up waits, so that the test fails once, with one message.
            if call.when == "setup" and report.outcome == "passed":
                return
            failure = self._all_leaks(spans.take(self.span))
        has_own_error = report.failed
        if failure:
            self._note_leaks(item, failure)
            _fail(item, call, report, failure.message)
        elif self.earlier_leak:
            _fail(item, call, report, self.earlier_leak + "\n\nThis was in an earlier try.")
        self.earlier_leak = None
        if self.finder:
            # pytest enters pdb for a call that has an exception.
            if failure and not has_own_error:
                call.excinfo = self.finder.exception(failure.message)
            self.finder.end_phase(is_last=call.when == "teardown")

    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, str] | None:
        # A test whose own fixture died of a leak has failed, where pytest would call it an error.
        if hasattr(report, "testfence_leaked") and report.when == "setup" and report.failed:
            return "failed", "F", "FAILED"
        return None

    @_outermost
    def pytest_runtestloop(self, session: Any) -> Wrapper:
        yield
        attempt(self._report_the_rest, session)

    def _report_the_rest(self, session: Any) -> None:
        """This comes last, since an error during collection keeps every test from running."""
        from _pytest.reports import CollectReport

        self._note_leaks(self.item, self._end_test())
        failed = self.logged.tests if self.logged else set()
        # Some plugin has turned these tests' failures into something else.
        excused = [(item.nodeid, text) for item, text in self.leakers.values()]
        for name, message in self.unowned + [pair for pair in excused if pair[0] not in failed]:
            report = CollectReport(name, "failed", message, [])
            if "::" in name or name.endswith(">"):
                report.when = "setup"
            session.config.hook.pytest_collectreport(report=report)
