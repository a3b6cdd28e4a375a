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
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

REPOSITORY = Path(__file__).resolve().parent.parent
CACHE = REPOSITORY / "target" / "compare"
NOBODY = 65534
PYTEST = "python -m pytest --junit-xml=$RESULTS"
REGRTEST = "/usr/bin/python3 -m test --junit-xml=$RESULTS"
CARGO_TEST = "cargo test --offline --no-fail-fast"


@dataclass
class Suite:
    name: str
    #: "pypi:NAME==VERSION", "crate:NAME==VERSION", or "" for what comes with the system.
    source: str
    command: str
    #: Part of a path that the suite is known to leak into. A clean suite has none.
    leaks_into: str = ""
    options: str = ""
    python_packages: list[str] = field(default_factory=list)


SUITES = [
    Suite("click", "pypi:click==8.1.8", PYTEST),
    Suite(
        "cpython",
        "",
        f"{REGRTEST} test_os test_shutil test_tempfile test_pathlib test_posix test_fcntl"
        " test_mmap test_glob test_subprocess",
    ),
    Suite("walkdir", "crate:walkdir==2.5.0", CARGO_TEST),
    Suite("signal-hook", "crate:signal-hook==0.3.17", f"{CARGO_TEST} --tests"),
    Suite(
        "send2trash",
        "pypi:Send2Trash==1.8.3",
        f"{PYTEST} tests/test_plat_other.py",
        leaks_into="/home/send2trash_test",
    ),
    Suite("cpython-site", "", f"{REGRTEST} test_site", leaks_into="/home/.local"),
    Suite(
        "cookiecutter",
        "pypi:cookiecutter==2.6.0",
        f"{PYTEST} -o addopts= tests/test_cli.py::test_cli",
        leaks_into="/project/fake-project",
        options="--protect-checkout",
        python_packages=["pytest-mock==3.14.0"],
    ),
    Suite(
        "trash",
        "crate:trash==5.2.1",
        f"{CARGO_TEST} --lib -- --exact tests::os_limited::list",
        leaks_into="/home/.local",
    ),
]


def output(*command: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def download_from_pypi(requirement: str, extras: list[str], folder: Path) -> None:
    output("/usr/bin/python3", "-m", "venv", folder / "venv")
    pip = (folder / "venv/bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check")
    output(*pip, "install", "pytest==8.3.5", requirement, *extras)
    name = requirement.split("==")[0]
    output(*pip, "download", "--no-binary", name, "--no-deps", "--dest", folder, requirement)
    archive = next(folder.glob("*.tar.gz"))
    output("tar", "-xf", archive, "--strip-components=1", "--no-same-owner", folder=folder / "src")


def download_crate(requirement: str, folder: Path) -> None:
    name, version = requirement.split("==")
    manifest = folder / "Cargo.toml"
    manifest.write_text(
        '[package]\nname = "fetch"\nedition = "2021"\n[lib]\npath = "none.rs"\n[workspace]\n'
        f'[dependencies]\n{name} = "={version}"\n'
    )
    output("cargo", "vendor", "--quiet", "--respect-source-config", "fetched", folder=folder)
    shutil.copytree(folder / "fetched" / name, folder / "src", dirs_exist_ok=True)
    with (folder / "src/Cargo.toml").open("a") as file:
        file.write("\n[workspace]\n")
    output("cargo", "vendor", "-q", "--respect-source-config", "../vendor", folder=folder / "src")


def require_cpythons_tests() -> None:
    if subprocess.run(["/usr/bin/python3", "-c", "import test.test_os"]).returncode != 0:
        version = output("/usr/bin/python3", "--version").split()[1].rpartition(".")[0]
        sys.exit(f"CPython's own tests are missing: apt-get install libpython{version}-testsuite")


def download(suite: Suite) -> Path:
    """Returns a folder with the suite in `src`, and what it depends on beside that."""
    folder = CACHE / suite.name
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "src").mkdir(parents=True)
        registry, _, requirement = suite.source.partition(":")
        if registry == "pypi":
            download_from_pypi(requirement, suite.python_packages, folder)
        elif registry == "crate":
            download_crate(requirement, folder)
        else:
            require_cpythons_tests()
        (folder / "complete").touch()
    return folder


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
        (root / "cargo/config.toml").write_text(
            '[source.crates-io]\nreplace-with = "vendor"\n'
            f'[source.vendor]\ndirectory = "{root}/download/vendor"\n'
        )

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
