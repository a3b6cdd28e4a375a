"""Runs the tests of each row of tests/needs/versions.toml against old and new releases."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import tomllib

from . import phpunit

ENDS = ["oldest", "newest"]
#: In the order in which they must be installed.
KINDS = ["conda", "pip", "npm", "debian"]
ONE_DAY = 24 * 60 * 60


@dataclass
class Row:
    name: str
    target: str
    tests: list[str]
    #: For each end, the packages of each kind.
    packages: dict[str, dict[str, list[str]]]


def read_rows() -> dict[str, Row]:
    rows = {}
    for name, table in tomllib.loads(Path("tests/needs/versions.toml").read_text()).items():
        oldest = {kind: table[kind] for kind in KINDS if kind in table}
        newest = {kind: [unpinned(kind, entry) for entry in oldest[kind]] for kind in oldest}
        packages = {"oldest": oldest, "newest": table.get("only-for-newest", {}) | newest}
        rows[name] = Row(name, table.get("target", "e2e"), table["tests"], packages)
    return rows


def name_of(entry: str) -> str:
    """An npm package's name may itself begin with `@`."""
    return entry[0] + re.split("[=@]", entry[1:])[0]


def unpinned(kind: str, entry: str) -> str:
    return name_of(entry) + {"npm": "@latest", "debian": "@sid"}.get(kind, "")


def install(row: Row, end: str) -> Path | None:
    """Returns the set's folder, or `None` if it could not be installed."""
    name = f"versions/{row.name}-{end}"
    folder = Path("target/tools/sets", name).absolute()
    # A set holds absolute paths, so one that was moved with the checkout is made anew.
    wanted, record = json.dumps([str(folder), row.packages[end]]), folder / "wanted"
    is_current = record.exists() and record.read_text() == wanted
    if is_current and (end == "oldest" or time.time() - record.stat().st_mtime < ONE_DAY):
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    try:
        for kind, entries in row.packages[end].items():
            if kind == "debian":
                phpunit.install(entries[0].removeprefix("phpunit@"), folder)
                continue
            with tempfile.NamedTemporaryFile("w", suffix=f".{kind}") as file:
                print(*entries, sep="\n", file=file, flush=True)
                subprocess.run(["scripts/setup", "--from", file.name, "--set", name], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"versions: {error}", file=sys.stderr)
        return None
    record.write_text(wanted)
    return folder


def installed_version(folder: Path, kind: str, name: str) -> str:
    if kind == "debian":
        return (folder / f"{name}-version").read_text()
    if kind == "pip":
        paths = [str(path) for path in folder.glob("venv/lib/python*/site-packages")]
        return next(iter(metadata.distributions(name=name, path=paths))).version
    if kind == "npm":
        manifest = folder / "node/node_modules" / name / "package.json"
    else:
        manifest = next(folder.glob(f"conda/conda-meta/{name}-[0-9]*.json"))
    return str(json.loads(manifest.read_text())["version"])


def passes(row: Row, folder: Path) -> bool:
    """A filter that matches no test is a failure, since nothing would have been checked."""
    cargo = ["cargo", "test", "--locked", "--quiet", "--package=testfence", f"--test={row.target}"]
    listed = subprocess.run([*cargo, "--", "--list"], stdout=subprocess.PIPE, text=True, check=True)
    known = [line.removesuffix(": test") for line in listed.stdout.splitlines()]
    chosen = []
    for pattern in row.tests:
        matching = [name for name in known if re.fullmatch(pattern, name)]
        if not matching:
            print(f"versions: no test matches {pattern}", file=sys.stderr)
            return False
        chosen += matching
    environment = {**os.environ, "TOOLS_UNDER_TEST": str(folder)}
    command = [*cargo, "--", "--exact", *chosen]
    return subprocess.run(command, env=environment, stdout=sys.stderr).returncode == 0


def check(row: Row, end: str) -> tuple[bool, str]:
    """Returns whether the row passed, and its cell of the table."""
    print(f"versions: {row.name}, {end}", file=sys.stderr)
    folder = install(row, end)
    if folder is None:
        return False, "**could not be installed**"
    names = [(kind, name_of(entry)) for kind, all in row.packages[end].items() for entry in all]
    cell = ", ".join(f"{name} {installed_version(folder, kind, name)}" for kind, name in names)
    return (True, cell) if passes(row, folder) else (False, f"**failed:** {cell}")


def main() -> int:
    rows = read_rows()
    parser = argparse.ArgumentParser(prog="scripts/versions", description=__doc__)
    parser.add_argument("--end", choices=ENDS)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows))
    arguments = parser.parse_args()
    for name in set(arguments.rows) - set(rows):
        parser.error(f"no row is called {name}; choose from {', '.join(rows)}")
    ends = [arguments.end] if arguments.end else ENDS
    results = {name: [check(rows[name], end) for end in ends] for name in arguments.rows or rows}
    print("| row |", " | ".join(ends), "|\n" + "|---" * (len(ends) + 1) + "|")
    for name, cells in results.items():
        print("|", name, "|", " | ".join(cell for _, cell in cells), "|")
    return 0 if all(passed for cells in results.values() for passed, _ in cells) else 1


sys.exit(main())
