"""The command line of `scripts/vm`."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import disks, guest
from .disks import CHECKOUT, say
from .guest import Job
from .table import LEFT_OUT, MACHINES, SETTINGS, USERS, Machine, Setting


@dataclass(frozen=True)
class Programs:
    testfence: Path
    tests: list[Path]
    # Where the tests keep what they compile.
    scratch: Path


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/vm", description="Runs tests on another kernel.")
    add = parser.add_argument
    add("machine", nargs="?", choices=[machine.name for machine in MACHINES], help="default: all")
    add("filters", nargs="*", metavar="FILTER", help="run the tests whose names have this text")
    names = [setting.name for setting in SETTINGS]
    add("--setting", action="append", choices=names, help="default: all, or plain with a FILTER")
    add("--user", action="append", choices=USERS, help="default: both")
    add("--run", metavar="SCRIPT", help="run this shell, with testfence on PATH, and no tests")
    add("--copy", action="append", default=[], type=Path, metavar="PATH", help="into the guest")
    add("--own-build", action="store_true", help="use what `cargo test` builds on this machine")
    add("--cpus", type=int, default=1, help="the guest's (default: 1)")
    add("--silence", type=float, default=900, metavar="SECONDS", help="that mean a hang")
    add("--timeout", type=float, default=4 * 3600, metavar="SECONDS", help="for each machine")
    arguments = parser.parse_intermixed_args()
    if arguments.cpus < 1:
        parser.error("--cpus must be 1 or more")
    if arguments.run is not None and arguments.filters:
        parser.error("--run runs no tests, so it takes no FILTER")
    native = [each.name for each in MACHINES if each.processor.rust.startswith(os.uname().machine)]
    if arguments.own_build and arguments.machine not in native:
        parser.error(f"--own-build needs a machine with this one's processor: {', '.join(native)}")
    for path in arguments.copy:
        if not path.exists():
            parser.error(f"--copy: there is no {path}")
    return arguments


def build(machine: Machine, is_own_build: bool) -> Programs:
    target = machine.processor.rust
    environment = {
        **os.environ,
        "CARGO_TARGET_DIR": str(CHECKOUT / "target/cross"),
        # Under emulation, optimising saves far more time than it takes.
        "CARGO_PROFILE_DEV_OPT_LEVEL": "1",
        "CARGO_PROFILE_DEV_DEBUG": "false",
        # With clippy as the compiler, one build both lints and links.
        "RUSTC_WORKSPACE_WRAPPER": "clippy-driver",
        "CLIPPY_ARGS": "-Dwarnings",
    }
    command = ["scripts/cross", "cargo", "zigbuild", "--target", target]
    if is_own_build:
        command, environment = ["cargo", "build"], dict(os.environ)
    command += ["--locked", "--quiet", "--message-format=json-render-diagnostics", "--test=e2e"]
    say(f"building for {target}")
    output = subprocess.check_output(command, env=environment, text=True)
    built = [
        message for message in map(json.loads, output.splitlines()) if message.get("executable")
    ]
    paths = {message["target"]["name"]: Path(message["executable"]) for message in built}
    testfence = paths.pop("testfence")
    return Programs(testfence, sorted(paths.values()), testfence.parent.parent / "tmp")


def job(setting: Setting, user: str, programs: Programs, arguments: argparse.Namespace) -> Job:
    if arguments.run is None:
        options = [f"--test-threads={arguments.cpus}", "--color=never"]
        options += [f"--skip={name}" for name in LEFT_OUT]
        words = shlex.join([*options, *(arguments.filters or setting.tests)])
        each = [f"{shlex.quote(str(tests))} {words} || status=$?" for tests in programs.tests]
        script = "; ".join(["status=0", *each, "exit $status"])
    else:
        script = arguments.run
    name = "root" if user == "root" else "ada"
    home = "/root" if user == "root" else "/home/ada"
    path = f"PATH={programs.testfence.parent}:/usr/local/bin:/usr/bin:/usr/sbin"
    variables = [f"HOME={home}", path, f"KERNEL_SETTING={setting.name}"]
    as_user = ["setpriv", f"--reuid={name}", f"--regid={name}", "--init-groups"]
    steps = [
        ["sysctl", "-qw", *SETTINGS[0].sysctls, *setting.sysctls],
        ["mkdir", "-p", str(programs.scratch)],
        ["chown", "-R", f"{name}:", str(programs.scratch)],
        ["cd", home],
        [*as_user, "env", "-i", *variables, "sh", "-c", script],
    ]
    command = " && ".join(map(shlex.join, steps))
    return Job(f"{setting.name}, as {user}", command, is_tests=arguments.run is None)


def hardware(machine: Machine, system: Path, work: Path, cpus: int) -> list[str]:
    """qemu's options. Cloud kernels have NVMe and ext4 built in, and so need no RAM disk."""
    processor = machine.processor
    options = ["-nodefaults", "-no-user-config", "-no-reboot", "-nic", "none", "-display", "none"]
    options += ["-machine", processor.board, "-accel", "tcg", "-cpu", machine.cpu]
    options += ["-smp", str(cpus), "-m", "3G", "-serial", "stdio", "-device", "nvme,serial=0"]
    for number, disk in enumerate([system / "disk", work], start=1):
        file = str(disk).replace(",", ",,")
        drive = f"id=disk{number},file={file},format=raw,if=none,snapshot=on"
        options += ["-drive", drive, "-device", f"nvme-ns,drive=disk{number},nsid={number}"]
    boot = f"console={processor.console} root=/dev/nvme0n1 rootwait rw init=/init"
    boot += " panic=-1 oops=panic loglevel=3"
    # No program can tell these from the defaults, which cost an emulator much time.
    boot += " mitigations=off init_on_alloc=0 transparent_hugepage=never rodata=off nokaslr"
    return [*options, "-kernel", str(system / "kernel"), "-append", boot]


def run(machine: Machine, arguments: argparse.Namespace) -> list[str]:
    with ThreadPoolExecutor() as pool:
        fetching = pool.submit(lambda: (disks.qemu(machine), disks.system(machine)))
        programs = build(machine, arguments.own_build)
        qemu, system = fetching.result()
    is_narrowed = arguments.filters or arguments.run is not None
    names = arguments.setting or (["plain"] if is_narrowed else [each.name for each in SETTINGS])
    settings = [setting for setting in SETTINGS if setting.name in names]
    users = [user for user in USERS if user in (arguments.user or USERS)]
    jobs = [job(setting, user, programs, arguments) for setting in settings for user in users]
    sources = [CHECKOUT / name for name in ("tests/fixtures", "packaging")]
    copies = [path.resolve() for path in arguments.copy]
    paths = [*sources, programs.testfence, *programs.tests, *copies]
    with tempfile.TemporaryDirectory(dir=disks.CACHE) as folder:
        work = disks.work_disk(Path(folder), paths, guest.script(jobs))
        command = ["nice", "-n", "5", *qemu, *hardware(machine, system, work, arguments.cpus)]
        return guest.run(command, jobs, arguments.silence, arguments.timeout)


def main() -> int:
    # Unwind, so that qemu is ended and its disk removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    arguments = parse_arguments()
    failures = []
    for machine in MACHINES:
        if arguments.machine in (None, machine.name):
            try:
                causes = run(machine, arguments)
            except subprocess.CalledProcessError as error:
                causes = [f"`{shlex.join(map(str, error.cmd))}` failed"]
            failures += [f"{machine.name}: {cause}" for cause in causes]
    for failure in failures:
        say(f"failed: {failure}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
