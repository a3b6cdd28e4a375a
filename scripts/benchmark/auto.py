"""What `testfence auto` adds to the start of programs that are no runner."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Sequence

from .ratios import duration, heading, interleave, median, ratio, row
from .stage import Stage

#: Each command, and how many times a round starts it.
COMMANDS = {
    "true": 200,
    "sh -c :": 200,
    "git --version": 100,
    "python3 -c pass": 10,
    "node empty.js": 5,
}


def auto(stage: Stage, _peers: Sequence[str], rounds: int) -> None:
    loads = stage.compile("loads")
    # The detector reads the start of a Node.js script, so this one is longer than that.
    (stage.project / "empty.js").write_text("// A line of a script that does nothing.\n" * 500)
    heading("Under `auto`", "program", "without, each", "with")
    for command, starts in COMMANDS.items():
        name, *arguments = command.split()
        program = shutil.which(name, path=stage.environment["PATH"]) or shutil.which(name)
        load = [loads, "start", "-", str(starts), "1", program or sys.exit(f"{name} is missing")]

        def timer(tool: str, words: Sequence[str] = (*load, *arguments)) -> float | None:
            wrapper = [str(stage.testfence), "auto", "--"] if tool == "testfence" else []
            done, _ = stage.run("unguarded", [*wrapper, *words])
            return float(done.stdout.splitlines()[-1]) if done.returncode == 0 else None

        times = interleave(timer, [], rounds)
        each = duration(median(times["unguarded"]) / starts)
        row(f"`{command}`", each, ratio(times, "testfence"))
