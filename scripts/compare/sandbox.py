"""Runs a suite's commands in a scratch folder, in network, PID and mount namespaces.

Inside, every path is the same from run to run, so a suite is built once and the build is reused.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path

from .download import use_vendored_crates
from .shell import REPOSITORY, SuiteError, output
from .table import Suite

#: No account of the machine has this id, so the ordinary user owns nothing outside the sandbox.
ORDINARY_ID = 54321
TIMEOUT_SECONDS = 900
ENVIRONMENT = {
    "HOME": "/srv/home",
    "PATH": "/srv/download/venv/bin:/srv/bin:/srv/rust/bin:/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "SHELL": "/bin/bash",
    "RESULTS": "/tmp/compare-output/results",
    # Debug information would make each copy of a build several times as large.
    "CARGO_PROFILE_DEV_DEBUG": "0",
    "CARGO_INCREMENTAL": "0",
}


def copy_tree(source: Path, destination: Path) -> None:
    """Keeps the files' times, by which build tools tell that nothing needs building."""
    output("cp", "--archive", "--no-target-directory", source, destination)


def remove_tree(folder: Path) -> None:
    if folder.exists():
        # Suites leave folders that even their owner may not write in.
        if os.geteuid() != 0:
            output("chmod", "-R", "u+rwX", folder)
        output("rm", "-rf", folder)


class Sandbox:
    def __init__(self, suite: Suite, download: Path, scratch: Path, user: str) -> None:
        self.suite, self.download, self.scratch, self.user = suite, download, scratch, user
        self.home = scratch / "srv/home"
        self.project = scratch / "srv" / suite.name
        self.output = scratch / "tmp/compare-output"
        self.rust = output("rustc", "--print", "sysroot").strip()
        for name in ("etc", "home", "srv/download", "srv/rust", "srv/bin", "srv/.cargo"):
            (scratch / name).mkdir(parents=True)
        use_vendored_crates(scratch / "srv/.cargo", Path("/srv/download"))
        # Java, Ruby and testfence itself also look for the home in the password database.
        (scratch / "etc/passwd").write_text(
            f"root:x:0:0::{'/srv/home' if user == 'root' else '/root'}:/bin/bash\n"
            "daemon:x:1:1::/usr/sbin:/usr/sbin/nologin\n"
            f"tester:x:{ORDINARY_ID}:{ORDINARY_ID}::/srv/home:/bin/bash\n"
            "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n"
        )
        if "nextest" in suite.command:
            built_here = REPOSITORY / "target/tools/cargo/bin/cargo-nextest"
            self.add_program(Path(shutil.which("cargo-nextest") or built_here), "cargo-nextest")

    def add_program(self, program: Path, name: str) -> None:
        shutil.copy(program, self.scratch / "srv/bin" / name)

    def reset(self, project: Path, home: Path | None) -> None:
        """Starts again from a copy of `project`, and a copy of `home` or an empty one."""
        temp = self.scratch / "tmp"
        for folder in (self.project, self.home, temp, self.output):
            remove_tree(folder)
            folder.mkdir()
        temp.chmod(0o1777)
        copy_tree(project, self.project)
        if home:
            copy_tree(home, self.home)
        if os.geteuid() == 0 and self.user == "ordinary":
            owner = f"{ORDINARY_ID}:{ORDINARY_ID}"
            output("chown", "-hR", owner, self.project, self.home, self.output)

    def run(self, script: str, log: Path) -> int:
        """Runs a shell script in the project, and returns its status."""
        if os.geteuid() == 0:
            mapping = []
            drop = ["setpriv", f"--reuid={ORDINARY_ID}", f"--regid={ORDINARY_ID}", "--clear-groups"]
        else:
            mapping = ["--map-root-user"]
            drop = ["unshare", f"--map-user={ORDINARY_ID}", f"--map-group={ORDINARY_ID}"]
        command: list[str | Path] = [
            *("unshare", *mapping, "--net", "--pid", "--mount-proc", "--kill-child"),
            Path(__file__).with_name("enter-sandbox"),
            *(self.scratch, self.download, self.rust, self.suite.name),
            *(drop if self.user == "ordinary" else []),
            *("sh", "-ec", script),
        ]
        name = "root" if self.user == "root" else "tester"
        with log.open("w") as file:
            try:
                return subprocess.run(
                    command,
                    env={**ENVIRONMENT, "USER": name, "LOGNAME": name, **self.suite.env},
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    start_new_session=True,
                    timeout=TIMEOUT_SECONDS,
                ).returncode
            except subprocess.TimeoutExpired:
                raise SuiteError(f"no end after {TIMEOUT_SECONDS} seconds: see {log}") from None


def build(suite: Suite, download: Path, scratch: Path) -> Path:
    """Returns the project as each run starts with it: built, where the row has a build step."""
    if not suite.build:
        return download / "src"
    built, stamp, log = download / "built", download / "built-by", download / "build.log"
    recipe = json.dumps([suite.build, suite.env])
    if not stamp.exists() or stamp.read_text() != recipe:
        stamp.unlink(missing_ok=True)
        sandbox = Sandbox(suite, download, scratch, "root")
        sandbox.reset(download / "src", home=None)
        if sandbox.run(suite.build, log) != 0:
            raise SuiteError(f"the build failed: see {log}")
        remove_tree(built)
        copy_tree(sandbox.project, built)
        stamp.write_text(recipe)
    return built
