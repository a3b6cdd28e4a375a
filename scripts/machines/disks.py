"""Makes what a guest boots from: qemu itself, a disk with Debian, and a disk with this checkout."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from .debian import Archive
from .table import Machine

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
CACHE = CHECKOUT / "target/vm"
NEEDS = CHECKOUT / "tests/needs"
GUEST_RELEASE = "bookworm"
# qemu runs on its own release's libraries, whatever the host has.
QEMU_RELEASE = "trixie"
ORDINARY_USER = "ada:x:1000:1000::/home/ada:/bin/sh"
# Packages' scripts would make these.
LINKS = {"usr/bin/awk": "mawk", "usr/bin/cc": "gcc", "usr/bin/python": "python3"}


def say(message: str) -> None:
    print(f"vm: {message}", file=sys.stderr, flush=True)


def entries(path: Path) -> list[str]:
    lines = (line.split("#")[0].strip() for line in path.read_text().splitlines())
    return [line for line in lines if line]


def cached(name: str, inputs: object, make: Callable[[Path], None]) -> Path:
    """Returns a folder that `make` has filled, and makes it again if `inputs` have changed."""
    folder = CACHE / name
    sources = [(HERE / file).read_bytes() for file in ("debian.py", "disks.py")]
    version = hashlib.sha256(repr((inputs, sources)).encode()).hexdigest()
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        record = folder / "version"
        if not record.exists() or record.read_text() != version:
            say(f"making {folder.relative_to(CHECKOUT)}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            record.write_text(version)
    return folder


def make_image(tree: Path, image: Path) -> None:
    """Makes a sparse disk in which root owns every file."""
    mkfs = shutil.which("mkfs.ext4") or "/usr/sbin/mkfs.ext4"
    options = ["-q", "-O", "^has_journal", "-E", "root_owner=0:0", "-d", str(tree)]
    as_root = [] if os.geteuid() == 0 else ["fakeroot"]
    command = [*as_root, mkfs, *options, str(image), "8G"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def qemu(machine: Machine) -> list[str]:
    """The words that start the machine's emulator."""

    def make(folder: Path) -> None:
        host = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        with Archive(QEMU_RELEASE, host) as archive:
            archive.unpack(["qemu-system-arm", "qemu-system-x86"], folder)

    root = cached("qemu", os.uname().machine, make)
    libraries = root / f"usr/lib/{os.uname().machine}-linux-gnu"
    loader = next(libraries.glob("ld-linux-*.so.*"))
    firmware = ["-L", f"{root}/usr/share/qemu", "-L", f"{root}/usr/share/seabios"]
    program = f"{root}/usr/bin/{machine.processor.qemu}"
    return [str(loader), "--library-path", str(libraries), program, *firmware]


def system(machine: Machine) -> Path:
    """Returns a folder with the machine's `kernel`, and its root file system as `disk`."""
    packages = entries(NEEDS / "guest.packages")
    wheels = entries(NEEDS / "pytest.pip")
    wheels += [pin for pin in entries(NEEDS / "tests.pip") if pin.startswith("pyfakefs==")]

    def make(folder: Path) -> None:
        root, architecture = folder / "root", machine.processor.debian
        with Archive(GUEST_RELEASE, architecture) as archive:
            archive.unpack(packages, root)
            archive.unpack_kernel(f"linux-image-cloud-{architecture}", root)
        next(root.glob("boot/vmlinuz-*")).rename(folder / "kernel")
        configure(root)
        install_wheels(wheels, root)
        make_image(root, folder / "disk")
        shutil.rmtree(root)

    inputs = (machine.processor, packages, wheels)
    return cached(machine.name, (inputs, (HERE / "init").read_bytes()), make)


def configure(root: Path) -> None:
    files = {
        "etc/passwd": f"root:x:0:0::/root:/bin/sh\n{ORDINARY_USER}\nnobody:x:65534:65534::/:\n",
        "etc/group": "root:x:0:\nada:x:1000:\nnogroup:x:65534:\n",
        "etc/subuid": "ada:100000:65536\n",
        "etc/subgid": "ada:100000:65536\n",
        "etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
        # Tests mount their own over these.
        "etc/resolv.conf": "",
        "etc/nsswitch.conf": "",
    }
    for name, content in files.items():
        (root / name).write_text(content)
    for name, target in LINKS.items():
        (root / name).symlink_to(target)
    (root / "mnt").mkdir(exist_ok=True)
    shutil.copy(HERE / "init", root / "init")


def install_wheels(wheels: Sequence[str], root: Path) -> None:
    """Installs packages of pure Python, which are the same for every processor."""
    (python,) = root.glob("usr/lib/python3.*")
    site = root / "usr/local/lib" / python.name / "dist-packages"
    venv = root.parent / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    options = ["--quiet", "--disable-pip-version-check", "--target", str(site)]
    subprocess.run([venv / "bin/pip", "install", *options, *wheels], check=True)
    shutil.rmtree(venv)
    (root / "usr/local/bin").mkdir()
    for script in site.glob("bin/*"):
        program = root / "usr/local/bin" / script.name
        program.write_text("#!/usr/bin/python3\n" + script.read_text().partition("\n")[2])
        program.chmod(0o755)
    # Compiling in the guest is slow. A Python of another version ignores this bytecode.
    compile_all = [sys.executable, "-m", "compileall", "-qq", "-s", str(root), "-p", "/"]
    subprocess.run([*compile_all, python, site], check=False)


def work_disk(folder: Path, paths: Sequence[Path], script: str) -> Path:
    """Makes a disk with `script`, and with copies of `paths`, which `init` puts in place."""
    tree = folder / "tree"
    for path in paths:
        copy = tree / "files" / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "-R", "--no-target-directory", path, copy], check=True)
    (tree / "paths").write_text("".join(f"{path}\n" for path in paths))
    (tree / "script").write_text(script)
    subprocess.run(["chmod", "-R", "a+rX", tree], check=True)
    make_image(tree, folder / "disk")
    shutil.rmtree(tree)
    return folder / "disk"
