"""Boots a guest, follows its console, and says what went wrong."""

from __future__ import annotations

import os
import re
import select
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

CRASH = re.compile(
    r"Kernel panic.*|Internal error: Oops.*|Oops: .*|BUG: .*|Out of memory: Killed.*"
)
TEST_RESULT = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed")
JOB_ENDED = re.compile(r"vm: (.*) ended with status (\d+)$")
BOOTED, POWERING_OFF = "vm: booted", "vm: powering off"


@dataclass(frozen=True)
class Job:
    name: str
    # A line of shell, for root to run.
    command: str
    is_tests: bool


class Hang(Exception):
    pass


def script(jobs: Sequence[Job]) -> str:
    lines = []
    for job in jobs:
        ended = f"printf '\\nvm: {job.name} ended with status %s\\n' $?"
        lines += [f"echo 'vm: {job.name}'", f"({job.command})", ended]
    return "\n".join(lines) + "\n"


def console_lines(console: IO[bytes], silence: float, timeout: float) -> Iterator[str]:
    """Prints and yields each line. Raises `Hang` when one of the limits, in seconds, is reached."""
    deadline, pending = time.monotonic() + timeout, b""
    while True:
        left = deadline - time.monotonic()
        if left <= 0 or not select.select([console], [], [], min(silence, left))[0]:
            if left > silence:
                raise Hang(f"the guest hung: it printed nothing for {silence:g} s")
            raise Hang(f"the guest did not finish within {timeout:g} s")
        more = os.read(console.fileno(), 65536)
        *lines, pending = (pending + (more or b"\n")).split(b"\n")
        for line in lines:
            text = line.decode(errors="replace").rstrip("\r")
            print(text, flush=True)
            yield text
        if not more:
            return


def failures_in(lines: Iterable[str], jobs: Sequence[Job]) -> list[str]:
    """Reads the console to its end. A sound guest does each job, and then shuts down."""
    failures = []
    waiting = {job.name: job for job in jobs}
    has_booted = has_shut_down = False
    passed = failed = 0
    for line in lines:
        has_booted |= line.startswith(BOOTED)
        has_shut_down |= line == POWERING_OFF
        if crash := CRASH.search(line):
            failures.append(f"the guest crashed: {crash[0]}")
        elif result := TEST_RESULT.match(line):
            passed, failed = passed + int(result[1]), failed + int(result[2])
        elif (ended := JOB_ENDED.match(line)) and ended[1] in waiting:
            job = waiting.pop(ended[1])
            if ended[2] != "0":
                cause = f"{failed} of its tests failed" if failed else f"status {ended[2]}"
                failures.append(f"{job.name}: {cause}")
            elif job.is_tests and not passed:
                failures.append(f"{job.name}: no test ran")
            passed = failed = 0
    if not has_booted:
        return [*failures, "the guest did not boot"]
    if waiting or not has_shut_down:
        return [*failures, f"the guest stopped before the end of {next(iter(waiting), 'its work')}"]
    return failures


def run(qemu: Sequence[str], jobs: Sequence[Job], silence: float, timeout: float) -> list[str]:
    """Returns what went wrong."""
    with subprocess.Popen(qemu, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as emulator:
        assert emulator.stdout is not None
        try:
            failures = failures_in(console_lines(emulator.stdout, silence, timeout), jobs)
            status = emulator.wait()
        except Hang as hang:
            return [str(hang)]
        finally:
            emulator.kill()
    return [*failures, f"qemu ended with status {status}"] if status else failures
