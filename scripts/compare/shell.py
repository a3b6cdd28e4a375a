"""Runs helper programs."""

from __future__ import annotations

import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


class SuiteError(Exception):
    """A suite could not be downloaded, built or run, which fails its row."""


def output(*command: str | Path, folder: Path | None = None) -> str:
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise SuiteError(f"`{words}` exited with {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout
