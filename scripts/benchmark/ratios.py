"""Interleaved timing, and ratios with their spread."""

from __future__ import annotations

import math
import statistics
import sys
from collections.abc import Callable, Sequence

#: Times one run under a tool, in seconds. `None` if it failed.
Timer = Callable[[str], "float | None"]

#: Peers are far enough from 1 for a few rounds to show it.
PEER_ROUNDS = 3


def median_with_interval(values: Sequence[float]) -> str:
    """The median and its 95% interval, by order statistics. With few values, their whole range."""
    ordered, count = sorted(values), len(values)
    outside = 0
    while sum(math.comb(count, below) for below in range(outside + 2)) / 2**count <= 0.025:
        outside += 1
    if count == 1:
        return f"{ordered[0]:.2f}"
    digits = 3 if statistics.median(ordered) < 1.1 else 2
    middle, low, high = statistics.median(ordered), ordered[outside], ordered[-1 - outside]
    return f"{middle:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"


def interleave(
    timer: Timer, peers: Sequence[str], rounds: int, peer_rounds: int = PEER_ROUNDS
) -> dict[str, list[float | None]]:
    """Times every tool in each round. The pair that matters swaps order, to cancel any drift."""
    times: dict[str, list[float | None]] = {tool: [] for tool in ["unguarded", "testfence", *peers]}
    timer("unguarded")
    timer("testfence")
    for number in range(rounds):
        pair = ["unguarded", "testfence"][:: 1 if number % 2 else -1]
        for tool in [*pair, *(peers if number < peer_rounds else [])]:
            times[tool].append(timer(tool))
    if None in times["unguarded"] or None in times["testfence"]:
        sys.exit("a load failed, unguarded or under testfence")
    return times


def ratio(times: dict[str, list[float | None]], tool: str, against: str = "unguarded") -> str:
    pairs = [(own, base) for own, base in zip(times[tool], times[against]) if own and base]
    if len(pairs) < len(times[tool]):
        return "fails"
    return median_with_interval([own / base for own, base in pairs])


def median(times: Sequence[float | None]) -> float:
    return statistics.median([time for time in times if time] or [math.nan])


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")
