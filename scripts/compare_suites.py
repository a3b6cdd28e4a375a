"""Compares published test suites' results, guarded and unguarded, as root and as an ordinary user.

A clean suite must give the same result for every test, with no leak. A leaky one must be caught,
and leave the home as it was. Every run has a scratch home, and network, PID and mount namespaces
of its own. Start this through scripts/compare-suites.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from published import REPOSITORY, SUITES, Suite, download, output, use_vendored_crates

NOBODY = 65534


@dataclass
class Run:
    results: dict[str, str]
    leaks: list[str]
    home_changed: bool
    log: Path

    def tally(self) -> str:
        counts = Counter(self.results.values())
        return ", ".join(f"{count} {result}" for result, count in sorted(counts.items())) or "none"


def read_results(junit: Path, log: str) -> dict[str, str]:
    """Maps each test to passed, failed or skipped, from JUnit XML or else from cargo's output."""
    words = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
    if not junit.exists():
        lines = re.findall(r"^test (.+) \.\.\. (ok|FAILED|ignored)", log, re.MULTILINE)
        return {test: words[word] for test, word in lines}
    results: dict[str, str] = {}
    for case in ElementTree.parse(junit).iter("testcase"):
        tags = {child.tag for child in case}
        result = "skipped" if "skipped" in tags else "passed"
        test = ".".join(filter(None, (case.get("classname"), case.get("name"))))
        while test in results:  # CPython runs some tests twice under one name.
            test += " (again)"
        results[test] = "failed" if tags & {"failure", "error"} else result
    return results


def holds_live_state(home: Path) -> bool:
    """Whether a home that began empty has more in it than caches, and the parents of caches."""
    names = {path.relative_to(home).as_posix() for path in home.rglob("*")}
    names -= {".config", ".local", ".local/share", ".local/state"}
    return any(name.split("/")[0] != ".cache" for name in names)


class Bench:
    """A scratch folder in which one suite is run several times."""

    def __init__(self, suite: Suite, root: Path, testfence: Path) -> None:
        self.suite, self.root, self.download = suite, root, download(suite)
        root.chmod(0o755)
        for name in ("download", "rust", "cargo"):
            (root / name).mkdir()
        shutil.copy(testfence, root / "testfence")
        use_vendored_crates(root / "cargo", root / "download")

    def reset(self, user: str) -> None:
        for name in ("home", "project", "tmp", "output"):
            shutil.rmtree(self.root / name, ignore_errors=True)
            (self.root / name).mkdir()
        shutil.copytree(self.download / "src", self.root / "project", dirs_exist_ok=True)
        output("git", "init", "--quiet", self.root / "project")
        if os.geteuid() == 0:
            owner = 0 if user == "root" else NOBODY
            output("chown", "-hR", f"{owner}:{owner}", self.root)

    def confinement(self, user: str) -> list[str | Path]:
        """The start of a command line that runs the rest in namespaces, as `user`."""
        if os.geteuid() == 0:
            mapping, drop = [], f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
        else:
            mapping, drop = ["--map-root-user"], "unshare --map-user=1000 --map-group=1000"
        # An ordinary user may not be able to reach the downloads or the toolchain where they are.
        rust = output("rustc", "--print", "sysroot").strip()
        script = 'mount --bind "$1" ../download; mount --bind "$2" ../rust; shift 2; '
        # The shell stays as process 1, which ignores signals that a suite expects to die of.
        script += f'{"" if user == "root" else drop} "$@"; exit'
        return [
            *("unshare", *mapping, "--net", "--pid", "--mount-proc", "--kill-child"),
            REPOSITORY / "tests/fixtures/furnish-namespaces",
            *("sh", "-ec", script, "sh", self.download, rust),
        ]

    def run(self, user: str, lanes: str | None) -> Run:
        self.reset(user)
        root = self.root
        junit, report = root / "output/results.xml", root / "output/report.json"
        command = shlex.split(self.suite.command.replace("$RESULTS", str(junit)))
        if lanes:
            options = ["--json", str(report), "--lanes", lanes, *self.suite.options.split()]
            command = [str(root / "testfence"), *options, "--", *command]
        environment = {
            "HOME": f"{root}/home",
            "TMPDIR": f"{root}/tmp",
            "PATH": f"{root}/download/venv/bin:{root}/rust/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "CARGO_HOME": f"{root}/cargo",
            "CARGO_TARGET_DIR": f"{root}/target",
        }
        log = self.download / f"{user}-{lanes or 'unguarded'}.log"
        with log.open("w") as file:
            subprocess.run(
                [*self.confinement(user), *command],
                cwd=root / "project",
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
                timeout=1800,
            )
        leaks = json.loads(report.read_text())["leaks"] if report.exists() else []
        return Run(
            results=read_results(junit, log.read_text(errors="replace")),
            leaks=[f"{leak['kind']} {leak['target']} by {leak['test']}" for leak in leaks],
            home_changed=holds_live_state(root / "home"),
            log=log,
        )


def faults(suite: Suite, unguarded: Run, guarded: Run) -> list[str]:
    if "passed" not in unguarded.results.values():
        return [f"no test passed unguarded: see {unguarded.log}"]
    if guarded.home_changed:
        return ["the guarded run changed the home"]
    if suite.leaks_into:
        caught = any(suite.leaks_into in leak for leak in guarded.leaks)
        return [] if caught else [f"no leak into {suite.leaks_into} was reported"]
    before, after = unguarded.results, guarded.results
    return [f"leak: {leak}" for leak in guarded.leaks] + [
        f"{test}: {before.get(test, 'absent')} unguarded, {after.get(test, 'absent')} guarded"
        for test in sorted({*before, *after})
        if before.get(test) != after.get(test)
    ]


def main() -> int:
    known = {suite.name: suite for suite in SUITES}
    parser = argparse.ArgumentParser(prog="scripts/compare-suites", description=__doc__)
    parser.add_argument("--testfence", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--lanes", default="auto")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(known))
    arguments = parser.parse_args()
    for name in set(arguments.suites) - set(known):
        parser.error(f"no suite is called {name}; choose from {', '.join(known)}")

    print("| suite | user | unguarded | guarded | leaks | as expected |\n" + "|---" * 6 + "|")
    problems = []
    for suite in (known[name] for name in arguments.suites or known):
        with tempfile.TemporaryDirectory(prefix="compare-", dir="/tmp") as root:
            bench = Bench(suite, Path(root), arguments.testfence)
            for user in ("root", "ordinary"):
                unguarded, guarded = bench.run(user, None), bench.run(user, arguments.lanes)
                found = faults(suite, unguarded, guarded)
                row = (suite.name, user, unguarded.tally(), guarded.tally(), len(guarded.leaks))
                print("|", " | ".join(map(str, (*row, "no" if found else "yes"))), "|", flush=True)
                problems += [f"{suite.name}, {user}: {fault}" for fault in found]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
