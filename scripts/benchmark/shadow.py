"""What shadow mode adds to a run's start, and to allowed writes."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace

from .calls import compare, writing
from .ratios import duration, heading, median, row
from .stage import Stage

MODES = {
    "block": {},
    "overlay": {"TESTFENCE_MODE": "shadow", "TESTFENCE_SHADOW": "overlay"},
    "throwaway home": {"TESTFENCE_MODE": "shadow", "TESTFENCE_SHADOW": "home"},
}
CACHES = [".npm", ".cargo/registry", ".cache/pip", ".cache/go-build", "go/pkg"]


def shadow(stage: Stage, _peers: Sequence[str], rounds: int) -> None:
    # As on a developer's machine, the checkout and some caches are in the home.
    stage.project = stage.home / "code/project"
    for folder in [stage.project / ".git", *(stage.home / cache for cache in CACHES)]:
        folder.mkdir(parents=True)
    (stage.project / ".git/HEAD").touch()
    heading("Wrapping `true`", "home", *MODES)
    time_start(stage, "nearly empty", rounds)
    for number in range(100_000):
        folder = stage.home / f"folder-{number % 200}"
        folder.mkdir(exist_ok=True)
        (folder / str(number)).touch()
    time_start(stage, "100,000 files", rounds)

    write = replace(writing(stage), directory=str(stage.project))
    heading("Writes in the project", "mode", "unguarded, each", "testfence")
    for mode, variables in MODES.items():
        compare(stage, replace(write, title=mode, environment=variables), [], rounds)


def time_start(stage: Stage, title: str, rounds: int) -> None:
    times: dict[str, list[float | None]] = {mode: [] for mode in MODES}
    shuffler = random.Random(0)
    for _ in range(10 * rounds):
        for mode in shuffler.sample(list(MODES), len(MODES)):
            done, seconds = stage.run("testfence", ["/bin/true"], MODES[mode])
            done.check_returncode()
            times[mode].append(seconds)
    row(title, *(duration(median(times[mode])) for mode in MODES))
