"""Downloads a suite and what it depends on, with each registry's own client."""

from __future__ import annotations

import json
import shutil
import threading
from pathlib import Path

from .shell import REPOSITORY, SuiteError, output
from .table import Suite

CACHE = (REPOSITORY / "target/compare").resolve()
TOOLS = REPOSITORY / "target/tools/venv/bin"
LOCKS = Path(__file__).with_name("locks")
DEBIAN_RELEASE = "bookworm"
PIP_DOWNLOAD = (TOOLS / "pip", "download", "--quiet", "--disable-pip-version-check")

apt_lock = threading.Lock()


def unpack(archive: Path, source: Path) -> None:
    source.mkdir()
    output("tar", "-xf", archive, "--strip-components=1", "--no-same-owner", folder=source)


def fetch_from_pypi(suite: Suite, scratch: Path, source: Path) -> None:
    requirement = f"{suite.package}=={suite.version}"
    output(*PIP_DOWNLOAD, "--no-binary", suite.package, "--no-deps", requirement, folder=scratch)
    unpack(next(scratch.glob("*.tar.gz")), source)


def fetch_from_npm(suite: Suite, scratch: Path, source: Path) -> None:
    output("npm", "pack", "--silent", f"{suite.package}@{suite.version}", folder=scratch)
    unpack(next(scratch.glob("*.tgz")), source)


def fetch_crate(suite: Suite, scratch: Path, source: Path) -> None:
    (scratch / "Cargo.toml").write_text(
        '[package]\nname = "fetch"\nedition = "2021"\n[lib]\npath = "none.rs"\n[workspace]\n'
        f'[dependencies]\n{suite.package} = "={suite.version}"\n'
    )
    vendor = ("cargo", "vendor", "--quiet", "--respect-source-config")
    output(*vendor, folder=scratch)
    (scratch / "vendor" / suite.package).rename(source)
    with (source / "Cargo.toml").open("a") as file:
        file.write("\n[workspace]\n")

    # A crate that ships no lock file gets ours. The first download of a new row writes that.
    own_lock, our_lock = source / "Cargo.lock", LOCKS / f"{suite.name}.lock"
    if our_lock.exists():
        shutil.copy(our_lock, own_lock)
    was_locked = own_lock.exists()
    output(*vendor, "../vendor", folder=source)
    if not was_locked:
        shutil.copy(own_lock, our_lock)


def apt_get() -> list[str]:
    """An apt-get command with package lists of its own: the source packages of one release."""
    state = CACHE / ".apt"
    settings = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": state / "lists",
        "Dir::Cache": state,
    }
    command = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    with apt_lock:
        if not any(state.glob("lists/*_Sources*")):
            query = ("indextargets", "--format", "$(REPO_URI)", f"Codename: {DEBIAN_RELEASE}")
            mirrors = output("apt-get", *query, "Origin: Debian").split()
            if not mirrors:
                raise SuiteError(f"apt knows no mirror of Debian {DEBIAN_RELEASE}")
            (state / "lists/partial").mkdir(parents=True, exist_ok=True)
            (state / "sources.list").write_text(f"deb-src {mirrors[0]} {DEBIAN_RELEASE} main\n")
            output(*command, "update")
    return command


def fetch_from_debian(suite: Suite, scratch: Path, source: Path) -> None:
    wanted = f"{suite.package}={suite.version}"
    output(*apt_get(), "source", "--only-source", "--download-only", wanted, folder=scratch)
    output("dpkg-source", "--no-copy", "--extract", next(scratch.glob("*.dsc")), source)


def check_installed(suite: Suite) -> None:
    """For the tests of a standard library, which run where Debian's package has put them."""
    installed = output("dpkg-query", "--show", "--showformat=${Version}", suite.package)
    if installed.partition("-")[0] != suite.version:
        raise SuiteError(f"this needs {suite.package} {suite.version}, and found {installed!r}")


FETCHERS = {
    "pypi": fetch_from_pypi,
    "npm": fetch_from_npm,
    "crate": fetch_crate,
    "debian": fetch_from_debian,
}


def install_python_packages(suite: Suite, folder: Path) -> None:
    uv = (TOOLS / "uv", "--quiet", "--no-config", "--cache-dir", CACHE / ".uv")
    resolution = ("--python", folder / "venv", "--exclude-newer", suite.resolved_on)
    output(*uv, "venv", "--relocatable", "--python", "/usr/bin/python3", folder / "venv")
    own = f"{suite.package}=={suite.version}"
    output(*uv, "pip", "install", *resolution, "--compile-bytecode", own, *suite.pip)
    if suite.wheels:
        wanted, pinned = folder / "wheels.in", folder / "wheels.txt"
        wanted.write_text("\n".join(suite.wheels))
        output(*uv, "pip", "compile", *resolution, "--output-file", pinned, wanted)
        output(*PIP_DOWNLOAD, "--no-deps", "--requirement", pinned, "--dest", folder / "wheels")


def install_node_packages(suite: Suite, scratch: Path, source: Path) -> None:
    """Installs the package's dependencies and the row's, but not its linters and the like."""
    dependencies = json.loads((source / "package.json").read_text()).get("dependencies", {})
    (scratch / "package.json").write_text(json.dumps({"dependencies": dependencies}))
    options = ("--ignore-scripts", "--no-audit", "--no-fund", f"--before={suite.resolved_on}")
    output("npm", "install", *options, *suite.npm, folder=scratch)
    shutil.copytree(
        scratch / "node_modules", source / "node_modules", symlinks=True, dirs_exist_ok=True
    )


def make_checkout(source: Path) -> None:
    """Tracks the published files in git, as they are where the project is developed."""
    output("git", "init", "--quiet", source)
    (source / ".git/info").mkdir(exist_ok=True)
    (source / ".git/info/exclude").write_text("/node_modules\n/target\n")
    output("git", "add", "--all", folder=source)


def download(suite: Suite) -> Path:
    """Returns a folder with the suite in `src`, and what it depends on beside that."""
    if suite.registry == "installed":
        check_installed(suite)
    folder = CACHE / suite.name
    stamp = folder / "downloaded"
    recipe = json.dumps([suite.source, suite.pip, suite.wheels, suite.npm, suite.resolved_on])
    if stamp.exists() and stamp.read_text() == recipe:
        return folder

    shutil.rmtree(folder, ignore_errors=True)
    scratch, source = folder / "scratch", folder / "src"
    scratch.mkdir(parents=True)
    if suite.registry == "installed":
        source.mkdir()
    else:
        FETCHERS[suite.registry](suite, scratch, source)
    make_checkout(source)
    if suite.registry == "pypi":
        install_python_packages(suite, folder)
    if suite.npm:
        install_node_packages(suite, scratch, source)
    shutil.rmtree(scratch)
    stamp.write_text(recipe)
    return folder


def use_vendored_crates(cargo_home: Path, download: Path) -> None:
    """Has cargo take a suite's dependencies from its download, and not from the network."""
    (cargo_home / "config.toml").write_text(
        '[source.crates-io]\nreplace-with = "vendor"\n'
        f'[source.vendor]\ndirectory = "{download}/vendor"\n'
    )
