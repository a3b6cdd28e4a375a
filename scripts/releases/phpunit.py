"""Unpacks the PHPUnit of another Debian release, since conda-forge has none."""

from __future__ import annotations

import re
import shlex
import subprocess
import tempfile
from pathlib import Path

LIBRARIES = "/usr/share/php"
KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


def output(*words: str, cwd: str | None = None) -> str:
    return subprocess.run(words, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


def mirror() -> str:
    """The one that this machine installs from."""
    sources = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    if not sources:
        raise OSError("PHPUnit comes from Debian's archive, which apt does not use here")
    return sources.split()[0]


def unpack(release: str, root: Path) -> str:
    """Puts PHPUnit and its libraries below `root`, and returns its version."""
    with tempfile.TemporaryDirectory() as state:
        Path(state, "lists/partial").mkdir(parents=True)
        Path(state, "sources.list").write_text(
            f"deb [signed-by={KEYS}] {mirror()} {release} main\n"
        )
        settings = {
            "Dir::Etc::SourceList": f"{state}/sources.list",
            "Dir::Etc::SourceParts": "/dev/null",
            "Dir::State": state,
            "Dir::State::Status": "/dev/null",
            "Dir::Cache": state,
            "APT::Sandbox::User": "root",
        }
        options = [f"--option={name}={value}" for name, value in settings.items()]
        output("apt-get", *options, "update", "-qq")
        plan = output("apt-get", *options, "install", "-s", "--no-install-recommends", "phpunit")
        output("apt-get", *options, "download", *re.findall(r"(?m)^Inst (php\S+)", plan), cwd=state)
        # The others are PHP itself, which comes from elsewhere.
        for package in Path(state).glob("*_all.deb"):
            output("dpkg", "--extract", str(package), str(root))
        package = next(Path(state).glob("phpunit_*.deb"))
        return re.split("[-+]", output("dpkg", "--field", str(package), "Version"))[0]


def install(release: str, folder: Path) -> None:
    """`folder` is a set, which may have its own PHP. Its `bin` gets the programs."""
    root = folder / "phpunit"
    root.mkdir(parents=True)
    (folder / "phpunit-version").write_text(unpack(release, root))
    for source in root.rglob("*.php"):
        moved = source.read_bytes().replace(
            f"'{LIBRARIES}".encode(), f"'{root}{LIBRARIES}".encode()
        )
        source.write_bytes(moved)
    own_php = folder / "conda/bin/php"
    php = [
        str(own_php) if own_php.exists() else "/usr/bin/php",
        "-d",
        f"include_path=.:{root}{LIBRARIES}",
    ]
    commands = {
        "php": php,
        "phpunit": [*php, f"{root}/usr/bin/phpunit"],
        "composer": ["/usr/bin/php", "/usr/bin/composer"],
    }
    (folder / "bin").mkdir()
    for name, words in commands.items():
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
