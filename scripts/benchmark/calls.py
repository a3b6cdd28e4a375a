"""The parts that time single kinds of call, and the one that weighs the guard."""

from __future__ import annotations

import random
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .ratios import PEER_ROUNDS, duration, heading, interleave, median, ratio, row
from .stage import BARE_BUBBLEWRAP, Stage


@dataclass
class Load:
    title: str
    program: str
    kind: str
    directory: str
    calls: int
    processes: int = 1
    environment: dict[str, str] = field(default_factory=dict)


def compare(
    stage: Stage, load: Load, peers: Sequence[str], rounds: int, peer_rounds: int = PEER_ROUNDS
) -> None:
    if not stage.blocks("testfence", load.program, load.environment):
        sys.exit(f"the guard that was to be timed does not block: {load.title}")
    command = [load.program, load.kind, load.directory, str(load.calls), str(load.processes)]

    def timer(tool: str) -> float | None:
        done, _ = stage.run(tool, command, load.environment)
        return float(done.stdout) if done.returncode == 0 else None

    times = interleave(timer, peers, rounds, peer_rounds)
    each = duration(median(times["unguarded"]) / load.calls / load.processes)
    row(load.title, each, *(ratio(times, tool) for tool in ["testfence", *peers]))


def writing(stage: Stage) -> Load:
    program = stage.compile("loads")
    return Load("create, write, close, unlink", program, "write", str(stage.temp), 5_000)


def calls(stage: Stage, peers: Sequence[str], rounds: int) -> None:
    # With the stage's own three, that is six directories.
    deep = stage.project / "a/b/c"
    deep.mkdir(parents=True, exist_ok=True)
    (deep / "file").touch()
    write = writing(stage)
    heading("Calls", "load", "unguarded, each", "testfence", *peers)
    for load in [
        Load("read-only opens, six directories deep", write.program, "open", str(deep), 50_000),
        write,
        Load("fork and exec", write.program, "exec", "-", 200),
        replace(write, title="the second load, static", program=stage.compile("static", "-static")),
    ]:
        compare(stage, load, peers, rounds)
    blocked = (stage.blocks(tool, write.program) for tool in ["unguarded", "testfence", *peers])
    row("blocks a write to the home", *("yes" if blocks else "no" for blocks in blocked))


def floor(stage: Stage, _peers: Sequence[str], rounds: int) -> None:
    """Sets the static load beside sketches of a kernel lane that have no policy."""
    stage.compile("round-trip", "-pthread", "-DBLIND", source="floor.c")
    stage.compile("floor", "-pthread", source="floor.c")
    static = replace(writing(stage), program=stage.compile("static", "-static"))
    heading("Floor", "load", "unguarded, each", "testfence", "floor", "round trips alone")
    compare(stage, static, ["floor", "round-trip"], rounds, peer_rounds=rounds)


def start(stage: Stage, peers: Sequence[str], rounds: int) -> None:
    tools = ["unguarded", "testfence", *peers, *([BARE_BUBBLEWRAP] if peers else [])]
    times: dict[str, list[float | None]] = {tool: [] for tool in tools}
    shuffler = random.Random(0)
    for _ in range(10 * rounds):
        # What ran just before shows in so short a time.
        for tool in shuffler.sample(tools, len(tools)):
            times[tool].append(stage.run(tool, ["/bin/true"])[1])
    heading("Start-up", "load", *tools)
    row("wrapping `true`", *(duration(median(times[tool])) for tool in tools))
    if peers:
        row(f"against {BARE_BUBBLEWRAP}", *(ratio(times, tool, BARE_BUBBLEWRAP) for tool in tools))


def scaling(stage: Stage, _peers: Sequence[str], rounds: int) -> None:
    write = writing(stage)
    static = replace(write, program=stage.compile("static", "-static"))
    link, policy = stage.root / "link", stage.root / "rules.toml"
    link.symlink_to(stage.temp)
    rules = ", ".join(f'"{stage.temp}/live-{number}"' for number in range(10_000))
    policy.write_text(f"[write]\nlive = [{rules}]\n")
    heading("Scaling of the second load", "variant", "unguarded, each", "testfence")
    for load in [
        replace(write, title="as above"),
        replace(
            write,
            title="TMPDIR through a symlink",
            directory=str(link),
            environment={"TMPDIR": str(link)},
        ),
        replace(
            write, title="10,000 rules beside it", environment={"TESTFENCE_CONFIG": str(policy)}
        ),
        replace(write, title="ten times the calls", calls=50_000),
        replace(write, title="8 processes", calls=2_000, processes=8),
        replace(write, title="64 processes", calls=500, processes=64),
        replace(static, title="static, 8 processes", calls=2_000, processes=8),
        replace(static, title="static, 64 processes", calls=500, processes=64),
    ]:
        compare(stage, load, [], rounds)


def memory(stage: Stage, _peers: Sequence[str], _rounds: int) -> None:
    def kibibytes(tool: str, script: str, label: str) -> int:
        said = stage.run(tool, ["sh", "-c", script])[0].stdout
        return sum(map(int, re.findall(rf"^{label}:\s+(\d+) kB", said, re.MULTILINE)))

    shell = ': > "$TMPDIR/file"; cat /proc/$$/smaps_rollup; :'
    added = [kibibytes(tool, shell, "Anonymous") for tool in ("testfence", "unguarded")]
    size = stage.run("testfence", ["sh", "-c", 'stat -c %s "$LD_PRELOAD"'])[0].stdout
    idle = "sleep 1; cat /proc/$PPID/status"
    heading("Memory", "what", "size")
    row("the shim's file", f"{int(size) / 1024:.0f} KiB")
    row("private memory that it adds to a shell", f"{added[0] - added[1]} KiB")
    row("the idle controller, resident", f"{kibibytes('testfence', idle, 'VmRSS') / 1024:.1f} MiB")
