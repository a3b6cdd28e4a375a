"""Wraps built binaries as release archives, wheels and npm packages. scripts/package runs it."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
LICENCES = [ROOT / "LICENSE-APACHE", ROOT / "LICENSE-MIT"]


class Platform(NamedTuple):
    wheel_tag: str
    npm_os: str
    npm_cpu: str
    npm_libc: str | None = None

    @property
    def npm_name(self) -> str:
        suffix = "-musl" if self.npm_libc == "musl" else ""
        return f"testfence-{self.npm_os}-{self.npm_cpu}{suffix}"


# The tags say what scripts/package links against: for macOS, its zig's default. A musl
# binary is static, but the libraries that it carries have run only on musl 1.2.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": Platform("manylinux_2_17_x86_64", "linux", "x64", "glibc"),
    "aarch64-unknown-linux-gnu": Platform("manylinux_2_17_aarch64", "linux", "arm64", "glibc"),
    "x86_64-unknown-linux-musl": Platform("musllinux_1_2_x86_64", "linux", "x64", "musl"),
    "aarch64-unknown-linux-musl": Platform("musllinux_1_2_aarch64", "linux", "arm64", "musl"),
    "x86_64-apple-darwin": Platform("macosx_15_0_x86_64", "darwin", "x64"),
    "aarch64-apple-darwin": Platform("macosx_15_0_arm64", "darwin", "arm64"),
}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def copy(files: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, folder)


def owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    return entry


class Assembler:
    def __init__(self, dist: Path, scratch: Path, native: Path) -> None:
        """`native` is a binary that runs here, to write the man page and the like."""
        self.dist, self.scratch, self.native = dist, scratch, native
        workspace = json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))
        self.crate = next(crate for crate in workspace["packages"] if crate["name"] == "testfence")
        self.version: str = self.crate["version"]

    def write_shared(self, prefix: Path) -> None:
        """What goes under share/, where man and the shells look for it."""
        share = prefix / "share"
        write(share / "man/man1/testfence.1", output(self.native, "man"))
        write(share / "testfence/testfence.schema.json", output(self.native, "schema"))
        for shell, name in [
            ("bash", "bash-completion/completions/testfence"),
            ("zsh", "zsh/site-functions/_testfence"),
            ("fish", "fish/vendor_completions.d/testfence.fish"),
        ]:
            write(share / name, output(self.native, "completions", shell))

    def archive(self, target: str, binary: Path) -> None:
        top = self.scratch / f"testfence-{self.version}-{target}"
        copy([binary], top / "bin")
        self.write_shared(top)
        copy([*LICENCES, HERE / "README.md"], top / "share/doc/testfence")
        with tarfile.open(self.dist / f"{top.name}.tar.gz", "w:gz") as archive:
            archive.add(top, top.name, filter=owned_by_root)

    def wheel(self, platform: Platform, binary: Path) -> None:
        top, name = self.scratch / platform.wheel_tag, f"testfence-{self.version}"
        info = top / f"{name}.dist-info"
        copy([HERE / "python/pytest_testfence.py"], top)
        copy([binary], top / f"{name}.data/scripts")
        self.write_shared(top / f"{name}.data/data")
        copy(LICENCES, info / "licenses")
        fields = [
            "Metadata-Version: 2.4",
            "Name: testfence",
            f"Version: {self.version}",
            f"Summary: {self.crate['description']}",
            f"License-Expression: {self.crate['license']}",
            *(f"License-File: {licence.name}" for licence in LICENCES),
            "Classifier: Framework :: Pytest",
            "Requires-Python: >=3.8",
            "Description-Content-Type: text/markdown",
        ]
        write(info / "METADATA", "\n".join([*fields, "", (HERE / "README.md").read_text("utf-8")]))
        tag = f"py3-none-{platform.wheel_tag}"
        write(
            info / "WHEEL",
            f"Wheel-Version: 1.0\nGenerator: testfence\nRoot-Is-Purelib: false\nTag: {tag}\n",
        )
        write(info / "entry_points.txt", "[pytest11]\npytest_testfence = pytest_testfence\n")
        output(sys.executable, "-m", "wheel", "pack", top, "--dest-dir", self.dist)

    def npm_package(self, name: str, program: Path, fields: dict[str, Any]) -> None:
        top = self.scratch / "npm" / name
        copy([program, *LICENCES, HERE / "README.md"], top)
        common = {key: self.crate[key] for key in ("version", "description", "license")}
        write(top / "package.json", json.dumps({"name": name, **common, **fields}, indent=2) + "\n")
        output("npm", "pack", "--loglevel=error", "--pack-destination", self.dist, top)

    def npm_binary(self, platform: Platform, binary: Path) -> None:
        fields = {"os": [platform.npm_os], "cpu": [platform.npm_cpu]}
        if platform.npm_libc:
            fields["libc"] = [platform.npm_libc]
        self.npm_package(platform.npm_name, binary, fields)

    def npm_launcher(self, platforms: list[Platform]) -> None:
        binaries = {platform.npm_name: self.version for platform in platforms}
        fields = {"bin": {"testfence": "testfence"}, "optionalDependencies": binaries}
        self.npm_package("testfence", HERE / "npm/testfence", fields)


def main(dist: str, *builds: str) -> None:
    """Each build is TARGET=BINARY. The first must be able to run here."""
    binaries = {build.partition("=")[0]: Path(build.partition("=")[2]) for build in builds}
    with tempfile.TemporaryDirectory() as scratch:
        assembler = Assembler(Path(dist), Path(scratch), next(iter(binaries.values())))
        for target, binary in binaries.items():
            assembler.archive(target, binary)
            assembler.wheel(PLATFORMS[target], binary)
            assembler.npm_binary(PLATFORMS[target], binary)
        assembler.npm_launcher([PLATFORMS[target] for target in binaries])


if __name__ == "__main__":
    main(*sys.argv[1:])
