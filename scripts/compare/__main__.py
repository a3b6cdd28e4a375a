"""Runs published test suites with and without testfence, and compares every test's result.

Start this through scripts/compare-suites. docs/corpus.md describes the method and the table.
"""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .download import download
from .sandbox import Sandbox, build, remove_tree
from .shell import SuiteError
from .summary import HEADING, Row, totals
from .table import SUITES, USERS, Suite
from .trial import Trial


def parse_arguments() -> argparse.Namespace:
    names = [suite.name for suite in SUITES]
    parser = argparse.ArgumentParser(prog="scripts/compare-suites", description=__doc__)
    add = parser.add_argument
    add("--testfence", type=Path, required=True, help="the binary to use, in place of a new build")
    add("--lanes", default="auto", help="as testfence's option")
    add("--user", choices=[*USERS, "both"], default="ordinary", help="default: ordinary")
    add("--jobs", type=int, default=2, help="how many suites run at once (default: 2)")
    add("--repeats", type=int, default=3, help="unguarded runs to explain a difference (3)")
    add("--prepare", action="store_true", help="only download and build the suites")
    add("suites", nargs="*", metavar="SUITE", help=", ".join(names))
    arguments = parser.parse_args()
    for name in set(arguments.suites) - set(names):
        parser.error(f"no suite is called {name}; choose from {', '.join(names)}")
    if not arguments.testfence.is_file():
        parser.error(f"there is no binary at {arguments.testfence}")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    return arguments


def run_suite(suite: Suite, arguments: argparse.Namespace, scratch: Path) -> Row:
    row = Row(suite)
    try:
        folder = download(suite)
        project = build(suite, folder, scratch / "build")
        if arguments.prepare:
            return row
        remove_tree(folder / "logs")
        started = time.monotonic()
        for user in USERS if arguments.user == "both" else [arguments.user]:
            sandbox = Sandbox(suite, folder, scratch / user, user)
            sandbox.add_program(arguments.testfence, "testfence")
            for each in Trial(sandbox, project, arguments.lanes, arguments.repeats).compare():
                row.comparisons.append(each)
                row.faults += [f"{user}, {each.home} home: {fault}" for fault in each.faults()]
        row.seconds = time.monotonic() - started
    except (SuiteError, OSError) as error:
        row.faults.append(str(error))
    finally:
        remove_tree(scratch)
    return row


def main() -> int:
    arguments = parse_arguments()
    chosen = [suite for suite in SUITES if not arguments.suites or suite.name in arguments.suites]
    rows = []
    with tempfile.TemporaryDirectory(prefix="compare-") as name:
        scratch = Path(name)
        # Every suite gets the same binary, even if it is rebuilt meanwhile.
        arguments.testfence = Path(shutil.copy(arguments.testfence, scratch / ".testfence"))
        if not arguments.prepare:
            print(HEADING, flush=True)
        with ThreadPoolExecutor(arguments.jobs) as pool:
            for row in pool.map(lambda s: run_suite(s, arguments, scratch / s.name), chosen):
                rows.append(row)
                if not arguments.prepare:
                    print(row.line(), flush=True)
                for note in row.notes():
                    print(note, file=sys.stderr, flush=True)
    if not arguments.prepare:
        print(f"\n{totals(rows)}")
    return 1 if any(row.faults for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
