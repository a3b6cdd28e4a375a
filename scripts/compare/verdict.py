"""Judges the runs of a suite in one kind of home against what its row expects."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from .table import Leak, Suite, matches_any

#: The exit status is compared as if it were one more test, under this name.
STATUS = "(the exit status)"
#: What any tool may fill, besides the row's `housekeeping`.
CACHES = ["~/.cache", "~/.npm", "~/.cargo"]
SHARED_PARENTS = ["~/.config", "~/.local", "~/.local/share", "~/.local/state"]


@dataclass
class Run:
    #: Each test's result: passed, failed or skipped.
    results: dict[str, str]
    status: int
    changed_in_home: list[str]
    log: Path
    leaks: list[Leak] = field(default_factory=list)
    #: All else that the guard complained of, such as warnings and unjudged calls.
    complaints: list[str] = field(default_factory=list)

    def outcome(self, test: str) -> str:
        return str(self.status) if test == STATUS else self.results.get(test, "absent")


@dataclass
class Comparison:
    suite: Suite
    user: str
    home: str
    unguarded: list[Run]
    guarded: list[Run]

    def compared_tests(self) -> list[str]:
        tests = sorted({test for run in self.unguarded + self.guarded for test in run.results})
        if self.suite.leaks_of(self.user, self.home):
            return [test for test in tests if not matches_any(test, self.suite.affected)]
        return [*tests, STATUS]

    def flaky_tests(self) -> list[str]:
        """Those whose outcome differs from one unguarded run to another."""
        return [test for test in self.compared_tests() if len(outcomes(self.unguarded, test)) > 1]

    def differences(self) -> list[str]:
        """Describes each test that had an outcome under guard that it never had unguarded."""
        return [
            f"{test}: {history(self.unguarded, test)} unguarded;"
            f" {history(self.guarded, test)} guarded"
            for test in self.compared_tests()
            if outcomes(self.guarded, test) - outcomes(self.unguarded, test)
        ]

    def faults_of_guard(self, run: Run) -> list[str]:
        expected = self.suite.leaks_of(self.user, self.home)
        faults = list(run.complaints)
        for leak in run.leaks:
            if not any(true.covers(leak) for true in expected):
                faults.append(f"an unexpected leak: {leak}")
        for true in expected:
            if not any(true.covers(leak) for leak in run.leaks):
                faults.append(f"a true leak was missed: {true.kind} {' or '.join(true.targets)}")
        if expected and run.status == 0:
            faults.append("the run has a true leak, but passed")
        if not expected and "passed" not in run.results.values():
            faults.append(f"no test passed under guard: see {run.log}")

        folders = CACHES + self.suite.housekeeping
        harmless = SHARED_PARENTS + folders + [f"{folder}/*" for folder in folders]
        live = [target for true in expected for target in true.targets]
        for path in run.changed_in_home:
            if path not in SHARED_PARENTS and matches_any(path, live):
                faults.append(f"a true leak got through to {path}")
            elif not matches_any(path, harmless):
                faults.append(f"the guarded run changed {path}")
        return faults

    def faults(self) -> list[str]:
        for run in self.unguarded:
            if "passed" not in run.results.values():
                return [f"no test passed unguarded, or no results could be read: see {run.log}"]
        of_guard = [fault for run in self.guarded for fault in self.faults_of_guard(run)]
        return list(dict.fromkeys(of_guard)) + self.differences()


def outcomes(runs: list[Run], test: str) -> set[str]:
    return {run.outcome(test) for run in runs}


def history(runs: list[Run], test: str) -> str:
    return ", ".join(run.outcome(test) for run in runs)
