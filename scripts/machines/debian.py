"""Unpacks Debian packages, of any release and architecture, into a folder.

apt works in a state directory of its own, so this needs no root and leaves the system as it is.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

MIRROR = os.environ.get("DEBIAN_MIRROR", "http://deb.debian.org/debian")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class Archive:
    """One release of Debian for one architecture. Use it in a `with` statement."""

    def __init__(self, release: str, architecture: str) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="testfence-apt-")
        self._state = state = Path(self._folder.name)
        for name in ("lists/partial", "archives/partial", "empty"):
            (state / name).mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(f"deb [signed-by={KEYRING}] {MIRROR} {release} main\n")
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
            "Dir::Cache": state,
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "empty",
            "Dir::Etc::PreferencesParts": state / "empty",
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled": "false",
        }
        self._options = [f"-o{name}={value}" for name, value in settings.items()]

    def __enter__(self) -> Archive:
        self._apt("update", "--error-on=any")
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def _apt(self, *arguments: str) -> None:
        command = ["apt-get", "-qq", *self._options, *arguments]
        subprocess.run(command, cwd=self._state / "archives", check=True)

    def unpack(self, packages: Sequence[str], root: Path) -> None:
        """Unpacks packages and all that they depend on. Their scripts are not run."""
        self._apt("install", "--download-only", "--yes", *packages)
        self._unpack_downloads(root)

    def unpack_kernel(self, package: str, root: Path) -> None:
        """Unpacks the kernel that a name such as `linux-image-arm64` stands for today."""
        command = ["apt-cache", *self._options, "depends", package]
        words = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
        self._apt("download", words[words.index("Depends:") + 1])
        self._unpack_downloads(root)

    def _unpack_downloads(self, root: Path) -> None:
        # Debian has merged these folders, but its packages still name both.
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / "usr" / name).mkdir(parents=True, exist_ok=True)
            if not (root / name).is_symlink():
                (root / name).symlink_to(f"usr/{name}")
        unneeded = [f"--exclude=./usr/share/{name}" for name in ("doc", "man", "locale", "info")]
        tar = ["tar", "-xp", "--keep-directory-symlink", "--no-same-owner", *unneeded]
        for package in sorted(self._state.glob("archives/*.deb")):
            contents = ["dpkg-deb", "--fsys-tarfile", str(package)]
            with subprocess.Popen(contents, stdout=subprocess.PIPE) as reader:
                subprocess.run(tar, cwd=root, stdin=reader.stdout, check=True)
            if reader.returncode != 0:
                raise subprocess.CalledProcessError(reader.returncode, contents)
            package.unlink()
