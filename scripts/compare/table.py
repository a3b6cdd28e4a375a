"""The table of published suites, which is the TOML files in `suites`."""

from __future__ import annotations

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Iterable

import tomllib

HOMES = ("fresh", "used")
USERS = ("root", "ordinary")


def matches_any(text: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)


@dataclass(frozen=True)
class Leak:
    """A leak that a guarded run reported."""

    kind: str
    #: As a baseline spells it, such as `~/.acme`.
    target: str
    #: Empty for a leak with no test's name.
    test: str

    def __str__(self) -> str:
        return f"{self.kind} {self.target} by {self.test or 'no test'}"


@dataclass
class TrueLeak:
    """A leak that a suite is known to have."""

    #: Globs for the report's `portable_target`.
    targets: list[str]
    #: Globs for the report's `test`. "" is a leak with no test's name.
    tests: list[str]
    #: How you know that the leak is true.
    evidence: str
    kind: str = "write"
    #: Where it happens, if not everywhere, such as ["fresh"]. Elsewhere the row must be clean.
    homes: list[str] = field(default_factory=lambda: list(HOMES))
    #: The same for users, such as ["root"].
    users: list[str] = field(default_factory=lambda: list(USERS))

    def covers(self, leak: Leak) -> bool:
        return (
            leak.kind == self.kind
            and matches_any(leak.target, self.targets)
            and matches_any(leak.test, self.tests)
        )


@dataclass
class Suite:
    """One row of the table. Each field but `name` is a key of the row."""

    name: str
    #: REGISTRY:PACKAGE==VERSION. The registry is `pypi` (the sdist), `crate`, `npm`, `debian` (a
    #: source package), or `installed` for a Debian package that holds a standard library's tests.
    source: str
    #: One command, in shell syntax. It runs in the project, /srv/SUITE.
    command: str
    #: The format of the results. Written to $RESULTS: `junit`, `jest` (its JSON, which vitest
    #: writes too) or `rspec` (JSON). Printed: `automake`, `cargo`, `go` (-json), `nextest`, `tap`,
    #: and in verbose mode `minitest`, `prove` or `unittest`.
    results: str
    #: A shell script that is run once, unguarded and with no network. Every run starts from what it
    #: leaves.
    build: str = ""
    #: A shell script that starts a server before each run, unguarded, so that the server is live.
    server: str = ""
    #: Packages to install beside the project's own dependencies. Debian's go in
    #: tests/needs/corpus.apt.
    pip: list[str] = field(default_factory=list)
    #: Python packages to put in /srv/download/wheels, for a launcher that makes its own
    #: environment.
    wheels: list[str] = field(default_factory=list)
    #: The same as `pip`, from npm.
    npm: list[str] = field(default_factory=list)
    #: PyPI and npm resolve every dependency as they would have on this day.
    resolved_on: str = "2026-10-01"
    #: More variables, for the build and for every run.
    env: dict[str, str] = field(default_factory=dict)
    #: In a leaky row, or one with a `server`, options for testfence.
    options: list[str] = field(default_factory=list)
    #: Folders of the home that the launcher or runner may change. testfence is not told of them.
    housekeeping: list[str] = field(default_factory=list)
    #: The true leaks. A row with none is clean.
    leaks: list[TrueLeak] = field(default_factory=list)
    #: In a leaky row, globs for the tests whose results the leaks may change, as the results name
    #: them.
    affected: list[str] = field(default_factory=list)

    @property
    def registry(self) -> str:
        return self.source.partition(":")[0]

    @property
    def package(self) -> str:
        return self.source.partition(":")[2].partition("==")[0]

    @property
    def version(self) -> str:
        return self.source.partition("==")[2]

    def leaks_of(self, user: str, home: str) -> list[TrueLeak]:
        return [leak for leak in self.leaks if user in leak.users and home in leak.homes]


def read_row(name: str, row: dict[str, Any]) -> Suite:
    leaks = [TrueLeak(**leak) for leak in row.pop("leaks", [])]
    suite = Suite(name=name, leaks=leaks, **row)
    if not suite.version:
        raise ValueError(f"{name}: the source must be REGISTRY:PACKAGE==VERSION")
    if not leaks and (suite.options and not suite.server or suite.affected):
        raise ValueError(f"{name}: a clean suite must pass with no options and no affected tests")
    if any(not leak.homes or set(leak.homes) - set(HOMES) for leak in leaks):
        raise ValueError(f"{name}: a leak's homes must be among {HOMES}")
    if any(not leak.users or set(leak.users) - set(USERS) for leak in leaks):
        raise ValueError(f"{name}: a leak's users must be among {USERS}")
    return suite


def read_table() -> list[Suite]:
    suites: dict[str, Suite] = {}
    for file in sorted(Path(__file__).with_name("suites").glob("*.toml")):
        for name, row in tomllib.loads(file.read_text()).items():
            if name in suites:
                raise ValueError(f"{file.name}: there is already a suite called {name}")
            suites[name] = read_row(name, row)
    return list(suites.values())


SUITES = read_table()
