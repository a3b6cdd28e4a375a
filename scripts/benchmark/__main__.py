"""Times each load unguarded, under testfence and under its peers."""

from __future__ import annotations

import argparse
import os
import platform
import tempfile
from pathlib import Path

from compare.shell import output

from . import auto, calls, databases, go, shadow, suites
from .stage import PEERS, Stage

PARTS = {
    "calls": calls.calls,
    "floor": calls.floor,
    "start": calls.start,
    "scaling": calls.scaling,
    "memory": calls.memory,
    "databases": databases.databases,
    "shadow": shadow.shadow,
    "auto": auto.auto,
    "suites": suites.suites,
    "go": go.go,
    "per-test": suites.per_test,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--testfence", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--download", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=31, help="paired runs of each load")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    arguments = parser.parse_args()
    parts = arguments.parts or list(PARTS)
    for name in set(parts) - set(PARTS):
        parser.error(f"no part is called {name}; choose from {', '.join(PARTS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.download:
        if {"suites", "per-test"} & set(parts):
            suites.download_all()
        if "go" in parts:
            go.download()
        return

    system = output("findmnt", "--noheadings", "--output", "FSTYPE", "--target", "/tmp").strip()
    print(
        f"{os.cpu_count()} cores, Linux {platform.release()}, {system}, {arguments.rounds} rounds."
    )
    print("Each ratio is a median of paired runs, with its 95% interval; for peers, the range.")
    for name in parts:
        with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as root:
            stage = Stage(Path(root), arguments.testfence)
            PARTS[name](stage, [] if arguments.no_peers else PEERS, arguments.rounds)


main()
