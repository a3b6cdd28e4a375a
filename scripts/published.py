"""The published test suites that compare-suites and the benchmark run, and their downloads."""

from __future__ import annotations

import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
CACHE = REPOSITORY / "target" / "compare"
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
    pytest = REPOSITORY / "tests/needs/pytest.pip"
    output(*pip, "install", "--requirement", pytest, requirement, *extras)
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


def use_vendored_crates(cargo_home: Path, download: Path) -> None:
    """Has cargo take a suite's dependencies from its download, and not from the network."""
    (cargo_home / "config.toml").write_text(
        '[source.crates-io]\nreplace-with = "vendor"\n'
        f'[source.vendor]\ndirectory = "{download}/vendor"\n'
    )
