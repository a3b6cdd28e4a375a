"""The scratch machine that loads run on, and the tools that wrap them."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

PEERS = ["bubblewrap", "sandlock", "strace", "proot"]
#: The least that bubblewrap can do to keep a home safe. Start-up is held against it.
BARE_BUBBLEWRAP = "bubblewrap with only the home read-only"


class Stage:
    def __init__(self, root: Path, testfence: Path) -> None:
        # As if installed. The linker leaves its output in pages that are slower to map.
        self.root, self.testfence = root, Path(shutil.copy(testfence, root / "installed"))
        self.home, self.project, self.temp = root / "home", root / "project", root / "tmp"
        for directory in (self.home, self.project, self.temp):
            directory.mkdir()
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(self.temp),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }

    def compile(self, name: str, *flags: str, source: str = "loads.c") -> str:
        program = self.root / name
        path = Path(__file__).with_name(source)
        subprocess.run(["gcc", "-O2", *flags, path, "-o", program], check=True)
        return str(program)

    def wrapper(self, tool: str) -> list[str]:
        """Each peer is set up as closely as it can be to testfence's default policy.

        A program that was compiled here is a tool too.
        """
        if tool == "unguarded":
            return []
        if tool == "testfence":
            return [str(self.testfence), "--"]
        if (self.root / tool).is_file():
            return [str(self.root / tool)]
        writable = [str(self.project), str(self.temp)]
        words = {
            "bubblewrap": ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
            + [word for path in writable for word in ("--bind", path, path)],
            BARE_BUBBLEWRAP: ["bwrap", "--dev-bind", "/", "/", "--ro-bind", *[str(self.home)] * 2],
            "sandlock": ["sandlock", "run", "-r", "/", "-w", "/dev"]
            + [word for path in writable for word in ("-w", path)]
            + ["--"],
            "strace": ["strace", "-f", "--seccomp-bpf", "-e", "%file,%network", "-o", os.devnull],
            "proot": ["proot"],
        }[tool]
        program = shutil.which(words[0]) or sys.exit(f"{words[0]} is missing: use scripts/bench")
        return [program, *words[1:]]

    def run(
        self, tool: str, command: Sequence[str], environment: dict[str, str] | None = None
    ) -> tuple[subprocess.CompletedProcess[str], float]:
        """Returns the finished command and its wall time."""
        words = [*self.wrapper(tool), *command]
        start = time.perf_counter()
        done = subprocess.run(
            words,
            cwd=self.project,
            env={**self.environment, **(environment or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        return done, time.perf_counter() - start

    def blocks(self, tool: str, program: str, environment: dict[str, str] | None = None) -> bool:
        """Whether the very program that is timed is kept from writing to the home."""
        self.run(tool, [program, "write", str(self.home), "1", "1"], environment)
        leaked = self.home / "0"
        was_blocked = not leaked.exists()
        shutil.rmtree(leaked, ignore_errors=True)
        return was_blocked
