"""The part that times Go's own tests of its `os` package, which make little but system calls."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from compare.shell import output

from .ratios import duration, heading, interleave, median, ratio, row
from .stage import Stage

RECENT_GO = Path("target/tools/sets/go/conda/bin/go")
NOBODY = 65534
PACKAGES = [["os"], ["os", "path/filepath"]]


def download() -> None:
    output("scripts/setup", "--set", "go")


def as_ordinary_user(stage: Stage) -> list[str]:
    """As root, one of the tests would really make a folder in `/`."""
    is_real_root = Path("/").stat().st_uid == 0
    if not is_real_root:
        return ["unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
    output("chown", "-R", f"{NOBODY}:{NOBODY}", str(stage.root))
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def go(stage: Stage, _peers: Sequence[str], rounds: int) -> None:
    # The checkout may be out of that user's reach.
    recent = shutil.copytree(RECENT_GO.resolve().parent.parent, stage.root / "go")
    user = as_ordinary_user(stage)
    heading("Go", "load", "unguarded", "testfence")
    for program in ["/usr/bin/go", f"{recent}/bin/go"]:
        version = output(program, "env", "GOVERSION").strip()
        environment = {"PATH": f"{Path(program).parent}:/usr/bin:/bin", "CC": "gcc"}
        for packages in PACKAGES:
            command = ["go", "test", "-count=1", "-short", *packages]

            def timer(
                tool: str, words: list[str] = command, own: dict[str, str] = environment
            ) -> float | None:
                done, seconds = stage.run("unguarded", [*user, *stage.wrapper(tool), *words], own)
                return seconds if done.returncode == 0 else None

            times = interleave(timer, [], rounds)
            title = f"{version}: `go test -short {' '.join(packages)}`"
            row(title, duration(median(times["unguarded"])), ratio(times, "testfence"))
