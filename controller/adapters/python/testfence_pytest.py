"""The pytest adapter: tells testfence which test is running, and fails the ones that leak."""

from __future__ import annotations

from testfence_protocol import Failure, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from types import ModuleType
    from typing import Any, TypeVar

    Hook = TypeVar("Hook", bound=Callable[..., Any])
    Wrapper = Generator[None, Any, Any]

_PROPERTY = "test_live_path_rejections_total"


def attach(config: ModuleType) -> None:
    """Makes this module one of the plugins that pytest always loads."""
    config.__dict__["default_plugins"] += (__name__,)


def pytest_addhooks(pluginmanager: Any) -> None:
    pluginmanager.register(_Session(), "testfence-session")


def _outermost(hook: Hook) -> Hook:
    """`pytest.hookimpl`, which can't be imported yet while pytest itself is loading."""
    from pluggy import HookimplMarker

    return HookimplMarker("pytest")(hookwrapper=True, tryfirst=True)(hook)


def _outermost_and_quick(hook: Hook) -> Hook:
    """pluggy's newer kind of wrapper costs less. It is sent a result, and not an outcome."""
    from pluggy import HookimplMarker

    try:
        return HookimplMarker("pytest")(wrapper=True, tryfirst=True)(hook)
    except TypeError:
        return _outermost(hook)


def _describe(item: Any, message: str) -> Any:
    """A failure as pytest's own are, whose first line is the reason in the short summary."""
    from _pytest._code import ExceptionInfo

    try:
        raise AssertionError(message)
    except AssertionError:
        description = ExceptionInfo.from_current().getrepr(style="value")
    crash: Any = description.reprcrash
    if crash is not None:
        path, line, _ = item.location
        crash.path, crash.lineno, crash.message = path, (line or 0) + 1, message.partition("\n")[0]
    return description


def _fail(item: Any, report: Any, failure: Failure) -> None:
    message = failure.message.rstrip()
    if report.failed and hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("testfence", message)
    elif report.failed:
        report.longrepr = f"{report.longrepr}\n\n{message}"
    else:
        report.outcome, report.longrepr = "failed", _describe(item, message)
    report.__dict__.pop("wasxfail", None)
    report.testfence_leaked = True
    for kind, count in failure.counts.items():
        name = f"{_PROPERTY}.{kind}"
        count += sum(int(value) for key, value in item.user_properties if key == name)
        item.user_properties[:] = [pair for pair in item.user_properties if pair[0] != name] + [
            (name, count)
        ]
    report.user_properties = list(item.user_properties)


class _Session:
    def __init__(self) -> None:
        self.in_test = False
        self.ending = "end"
        # The leaks of collectors and wider fixtures, which have no test to fail.
        self.unowned: list[tuple[str, Failure]] = []

    def _end_scope(self, name: str) -> None:
        failure = say("end")
        if failure:
            self.unowned.append((name, failure))

    def pytest_configure(self, config: Any) -> None:
        if getattr(config.option, "basetemp", None):
            from os.path import realpath

            say("temp", realpath(config.option.basetemp))

    @_outermost
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        if not collector.nodeid or collector.nodeid == ".":
            yield
            return
        say("load", collector.nodeid)
        yield
        self._end_scope(collector.nodeid)

    @_outermost
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        if fixturedef.scope == "function":
            yield
            return
        name = f"{fixturedef.baseid}::<fixture {fixturedef.argname}>".lstrip(":")
        # Finalizers run last in, first out, so these two enclose the fixture's own.
        fixturedef.addfinalizer(lambda: self._end_scope(name))
        say("setup", name)
        yield
        self._end_scope(name)
        fixturedef.addfinalizer(lambda: say("setup", name))

    @_outermost_and_quick
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Wrapper:
        made = yield
        report = made if hasattr(made, "outcome") else made.get_result()
        if report.outcome == "skipped" and not hasattr(report, "wasxfail"):
            self.ending = "skip"
        if call.when == "teardown":
            failure = self._end_test()
        elif call.when == "call" or report.outcome != "passed":
            failure = say("take")
        else:
            # A leak in set-up waits, so that the test fails once, with one message.
            failure = None
        if failure:
            _fail(item, report, failure)
        return report

    @_outermost
    def pytest_runtest_setup(self, item: Any) -> Wrapper:
        self._end_test()
        self.in_test, self.ending = True, "end"
        say("begin", item.nodeid)
        yield

    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, str] | None:
        # A test whose own fixture died of a leak has failed, where pytest would call it an error.
        if report.when == "setup" and hasattr(report, "testfence_leaked"):
            return "failed", "F", "FAILED"
        return None

    def _end_test(self) -> Failure | None:
        was_in_test, self.in_test = self.in_test, False
        return say(self.ending) if was_in_test else None

    @_outermost
    def pytest_runtestloop(self, session: Any) -> Wrapper:
        yield
        self._end_test()
        # Told only now: an error during collection would keep every test from running.
        from _pytest.reports import CollectReport

        for name, failure in self.unowned:
            report = CollectReport(name, "failed", failure.message.rstrip(), [])
            if name.endswith(">"):
                report.when = "setup"
            session.config.hook.pytest_collectreport(report=report)
