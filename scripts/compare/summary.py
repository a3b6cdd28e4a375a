"""Prints a row for each suite, and the totals."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from .table import Suite
from .verdict import STATUS, Comparison

COLUMNS = ("suite", "source", "unguarded", "expected", "leaks", "seconds", "as expected")
HEADING = f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|"
FAULTS_SHOWN = 8


@dataclass
class Row:
    suite: Suite
    comparisons: list[Comparison] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    seconds: float = 0

    def results(self) -> dict[str, str]:
        """Those of the first unguarded run."""
        return self.comparisons[0].unguarded[0].results if self.comparisons else {}

    def is_leaky(self) -> bool:
        """A suite that leaks only as root counts as clean where root did not run it."""
        if not self.comparisons:
            return bool(self.suite.leaks)
        return any(self.suite.leaks_of(each.user, each.home) for each in self.comparisons)

    def flaky_tests(self) -> list[str]:
        return sorted({test for each in self.comparisons for test in each.flaky_tests()})

    def line(self) -> str:
        counts = Counter(self.results().values())
        cells = (
            self.suite.name,
            self.suite.source.replace(":", " ", 1).replace("==", " "),
            ", ".join(f"{count} {result}" for result, count in sorted(counts.items())) or "none",
            "leaks" if self.is_leaky() else "clean",
            ", ".join(str(len(each.guarded[0].leaks)) for each in self.comparisons),
            f"{self.seconds:.0f}",
            "NO" if self.faults else "yes",
        )
        return f"| {' | '.join(cells)} |"

    def notes(self) -> list[str]:
        notes = self.faults[:FAULTS_SHOWN]
        if len(self.faults) > FAULTS_SHOWN:
            notes.append(f"and {len(self.faults) - FAULTS_SHOWN} more faults")
        notes += [f"differs between unguarded runs too: {test}" for test in self.flaky_tests()]
        return [f"{self.suite.name}: {note}" for note in notes]


def totals(rows: list[Row]) -> str:
    projects = {(row.suite.registry, row.suite.package) for row in rows}
    clean = [row for row in rows if not row.is_leaky()]
    leaky = [row for row in rows if row.is_leaky()]
    flaky = sum(test != STATUS for row in rows for test in row.flaky_tests())
    return (
        f"{len(rows)} suites of {len(projects)} projects,"
        f" with {sum(len(row.results()) for row in rows):,} tests:"
        f" {sum(not row.faults for row in clean)} of {len(clean)} clean suites"
        " identical and silent,"
        f" {sum(not row.faults for row in leaky)} of {len(leaky)} leaky suites caught as expected;"
        f" tests that were flaky unguarded too: {flaky}."
    )
