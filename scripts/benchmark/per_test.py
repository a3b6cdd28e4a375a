"""A pytest plugin that shows what the adapter adds to one test.

Whole runs differ by more than that. So this switches parts of the adapter off for a few tests at a
time, all within one run, and prints each kind's median in seconds.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Generator
from typing import Any

import pytest

KINDS = ["no adapter", "hooks", "hooks and messages"]
TESTS_IN_A_ROW = 10

adapter: Any = sys.modules["testfence_pytest"].spans
say = adapter.say
times: dict[str, list[float]] = {kind: [] for kind in KINDS}
sessions: list[object] = []


def switch_to(kind: str, plugins: pytest.PytestPluginManager) -> None:
    sessions.append(plugins.unregister(name="testfence-session") or sessions.pop())
    if kind != "no adapter":
        plugins.register(sessions.pop(), "testfence-session")
    adapter.say = say if kind == "hooks and messages" else lambda *_: None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    row, place = divmod(sum(map(len, times.values())), TESTS_IN_A_ROW)
    kind = KINDS[row % len(KINDS)]
    if place == 0:
        switch_to(kind, item.config.pluginmanager)
    start = time.perf_counter()
    result = yield
    times[kind].append(time.perf_counter() - start)
    return result


def pytest_unconfigure() -> None:
    print("per test:", *(statistics.median(times[kind]) for kind in KINDS))
