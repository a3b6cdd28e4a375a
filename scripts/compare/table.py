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
    """A leak that a suite is known to have. Targets and tests are globs."""

    targets: list[str]
    tests: list[str]
    evidence: str
    kind: str = "write"
    homes: list[str] = field(default_factory=lambda: list(HOMES))
    users: list[str] = field(default_factory=lambda: list(USERS))

    def covers(self, leak: Leak) -> bool:
        return (
            leak.kind == self.kind
            and matches_any(leak.target, self.targets)
            and matches_any(leak.test, self.tests)
        )


@dataclass
class Suite:
    """One row. docs/corpus.md describes each key."""

    name: str
    source: str
    command: str
    results: str
    build: str = ""
    server: str = ""
    pip: list[str] = field(default_factory=list)
    wheels: list[str] = field(default_factory=list)
    npm: list[str] = field(default_factory=list)
    #: PyPI and npm resolve every dependency as they would have on this day.
    resolved_on: str = "2026-10-01"
    env: dict[str, str] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)
    housekeeping: list[str] = field(default_factory=list)
    leaks: list[TrueLeak] = field(default_factory=list)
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
