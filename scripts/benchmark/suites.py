"""The part that times whole test suites."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compare.download import download, use_vendored_crates
from compare.shell import output
from compare.table import SUITES

from .ratios import duration, heading, interleave, median, ratio, row
from .stage import Stage

PYTEST = "python -m pytest -q"


@dataclass
class Load:
    title: str
    #: One of compare-suites' downloads.
    source: str
    script: str


LOADS = [
    Load("click's suite", "click", PYTEST),
    Load(
        "CPython's `test_shutil` and `test_pathlib`",
        "cpython",
        "/usr/bin/python3 -m test test_shutil test_pathlib",
    ),
    Load("walkdir, built and tested", "walkdir", "rm -rf target; cargo test --offline --lib"),
    Load(
        "@fastify/send, under `node --test`",
        "fastify-send",
        "node --test test/send.1.test.js test/send.2.test.js",
    ),
    Load("Path::Tiny, under prove", "path-tiny", "prove -l t"),
    Load("2,000 empty pytest tests", "click", f"{PYTEST} test_empty.py"),
]


def download_all() -> None:
    for suite in SUITES:
        if any(load.source == suite.name for load in LOADS):
            download(suite)


def prepare(stage: Stage, load: Load) -> dict[str, str]:
    """Makes the suite the stage's project, and returns the variables that it needs."""
    folder = download(next(suite for suite in SUITES if suite.name == load.source))
    shutil.rmtree(stage.project)
    shutil.copytree(folder / "src", stage.project, symlinks=True)
    empty = "".join(f"def test_{number}():\n    pass\n" for number in range(2_000))
    (stage.project / "test_empty.py").write_text(empty)
    cargo = stage.project / ".cargo"
    cargo.mkdir(exist_ok=True)
    use_vendored_crates(cargo, folder)
    rust = output("rustc", "--print", "sysroot").strip()
    node = Path(output("node", "--print", "process.execPath").strip()).parent
    path = f"{folder}/venv/bin:{rust}/bin:{node}:/usr/bin:/bin"
    return {"PATH": path, "CARGO_HOME": str(cargo)}


def system_calls(stage: Stage, tool: str, load: Load, environment: dict[str, str]) -> int:
    """Counts those of the whole tree, testfence's own processes included."""
    counts = stage.root / "counts"
    traced = ["strace", "-f", "-c", "-o", str(counts), *stage.wrapper(tool)]
    stage.run("unguarded", [*traced, "sh", "-c", load.script], environment)
    total = re.findall(r"^100\.00 +\S+ +\S+ +(\d+)", counts.read_text(), re.MULTILINE)
    return int(total[-1])


def suites(stage: Stage, peers: Sequence[str], rounds: int) -> None:
    heading(
        "Suites", "load", "unguarded", "testfence", *peers, "system calls: unguarded, testfence"
    )
    for load in LOADS:
        environment = prepare(stage, load)

        def timer(tool: str, load: Load = load, own: dict[str, str] = environment) -> float | None:
            done, seconds = stage.run(tool, ["sh", "-c", load.script], own)
            return seconds if done.returncode == 0 else None

        times = interleave(timer, peers, rounds, peer_rounds=1)
        ratios = (ratio(times, tool) for tool in ["testfence", *peers])
        counts = (
            system_calls(stage, tool, load, environment) for tool in ("unguarded", "testfence")
        )
        row(
            load.title,
            duration(median(times["unguarded"])),
            *ratios,
            "; ".join(f"{n:,}" for n in counts),
        )


def per_test(stage: Stage, _peers: Sequence[str], rounds: int) -> None:
    """Splits what the adapter adds to an empty test."""
    load = LOADS[-1]
    environment = prepare(stage, load)
    shutil.copy(Path(__file__).with_name("per_test.py"), stage.project)
    runs = []
    for _ in range(rounds):
        done, _seconds = stage.run("testfence", [*load.script.split(), "-pper_test"], environment)
        done.check_returncode()
        runs.append([float(word) for word in done.stdout.rpartition("per test:")[2].split()])
    parts = [(bare, hooks - bare, whole - hooks) for bare, hooks, whole in runs]
    heading("One empty test", "pytest itself", "the adapter's hooks", "its three messages")
    row(*(duration(median(column)) for column in zip(*parts)))
