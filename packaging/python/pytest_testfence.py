"""Gives pytest a --testfence option, which puts it under guard.

A plain pytest starts again as a wrapped command. That would run the caller of `pytest.main()`
twice, and would drop a debugger, so there testfence attaches to the running process instead.

Naming and failing tests is the work of the adapter that testfence itself loads.
"""

from __future__ import annotations

import json
import os
import shutil
import socket
import subprocess
import sys
from importlib import metadata
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from collections.abc import Generator

# The `Attachment` of each process that has one. A forked child finds only its parent's here.
_attachments: dict[int, Any] = {}
_sessions: list[_AttachedSession] = []


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("testfence")
    group.addoption(
        "--testfence",
        action="store_true",
        default=None,
        help="run under testfence, which stops tests from touching live state",
    )
    group.addoption(
        "--no-testfence",
        action="store_false",
        dest="testfence",
        default=None,
        help="overrule an earlier --testfence, such as the one in addopts",
    )


# Outermost, so that no conftest.py has run yet, and pytest has not taken over the standard streams.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    is_wanted = early_config.known_args_namespace.testfence
    is_automatic = is_wanted is None and os.environ.get("TESTFENCE_AUTO") == "on"
    if (is_wanted or is_automatic) and not _is_guarded():
        try:
            _guard(early_config)
        except OSError as error:
            if is_wanted:
                advice = "Start it with `testfence -- ` before it, or pass --no-testfence."
                message = f"--testfence can't guard this program: {error}. {advice}"
                raise pytest.UsageError(message) from error
            print(f"testfence: warning: pytest runs unguarded: {error}", file=sys.stderr)
    yield


def _is_guarded() -> bool:
    if _sessions:
        return True
    # A shell keeps the variables after `testfence stop`, but the run's directory is gone.
    runs = os.environ.get("TESTFENCE_RUNS")
    if runs:
        return any(os.path.exists(os.path.join(run, "table")) for run in runs.split(":"))
    return bool(os.environ.get("TESTFENCE_RUN_ID"))


def _guard(config: pytest.Config) -> None:
    # Both debugpy and PyCharm's debugger are built on pydevd.
    command = None if "pydevd" in sys.modules else _own_command(config)
    if command:
        _restart(command)
    if os.getpid() not in _attachments:
        _attachments[os.getpid()] = _attach()
    _AttachedSession(config, _attachments[os.getpid()].begin(config.pluginmanager))


def _attach() -> Any:
    """Starts testfence, and runs the file that it names, which has the rest of the protocol."""
    ours, theirs = socket.socketpair()
    try:
        ours.setblocking(True)
        with theirs:
            os.set_blocking(theirs.fileno(), True)
            subprocess.run([_find_testfence(), "attach"], stdin=theirs.fileno(), check=False)
        with ours.makefile("rb") as file:
            greeting = file.readline()
        if not greeting:
            raise OSError("testfence has ended, and has said why on standard error")
        script = os.fsdecode(bytes(json.loads(greeting)["script"]))
        module = ModuleType("testfence_attach")
        with open(script, "rb") as source:
            # Coverage tools and debuggers pass over a file whose name is in angle brackets.
            exec(compile(source.read(), "<testfence_attach>", "exec"), vars(module))
        return module.Attachment(ours, script)
    except BaseException as error:
        ours.close()
        if isinstance(error, ImportError):
            raise OSError(f"this Python has no module {error.name}") from error
        raise


class _AttachedSession:
    """A plugin that ends the run when pytest ends, and has `pytest.main()` return its status."""

    def __init__(self, config: pytest.Config, run: Any) -> None:
        self.run, self.pid = run, os.getpid()
        self.has_reached_main = False
        _sessions.append(self)
        config.add_cleanup(self._end_after_error)
        config.pluginmanager.register(self, "testfence-attached")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, None]:
        self.has_reached_main = True
        outcome = yield
        if outcome.excinfo:
            is_usage = isinstance(outcome.excinfo[1], pytest.UsageError)
            self._end(pytest.ExitCode.USAGE_ERROR if is_usage else pytest.ExitCode.INTERNAL_ERROR)
        else:
            outcome.force_result(self._end(outcome.get_result() or 0))

    def _end_after_error(self) -> None:
        """For a bad option, or a conftest.py that can't be imported."""
        if not self.has_reached_main:
            self._end(pytest.ExitCode.USAGE_ERROR)

    def _end(self, status: int) -> int:
        # A test's forked child may come this way too.
        if self not in _sessions or self.pid != os.getpid():
            return status
        _sessions.remove(self)
        return int(self.run.end(int(status)))


def _restart(command: list[str]) -> None:
    program = _find_testfence()
    environment = {name: value for name, value in os.environ.items() if name != "TESTFENCE_RUNS"}
    sys.stdout.flush()
    sys.stderr.flush()
    try:
        os.execve(program, [program, "--", *command], environment)
    except OSError as error:
        raise OSError(f"can't run {program}: {error.strerror}") from error


def _own_command(config: pytest.Config) -> list[str] | None:
    """The command line of this process, if running pytest is all that it does."""
    spec = getattr(sys.modules["__main__"], "__spec__", None)
    is_module = spec is not None and spec.name == "pytest.__main__"
    is_script = os.path.basename(sys.argv[0]) in ("pytest", "py.test")
    if not (is_module or is_script) or list(config.invocation_params.args) != sys.argv[1:]:
        return None
    original = _original_words()
    if original:
        return [sys.executable, *original[1:]]
    # The interpreter's own options have to be pieced together.
    options = vars(subprocess)["_args_from_interpreter_flags"]()
    return [
        sys.executable,
        *options,
        *(["-m", "pytest"] if is_module else sys.argv[:1]),
        *sys.argv[1:],
    ]


def _original_words() -> list[str]:
    """Unlike `sys.argv`, these have Python's options, and any `coverage run` before pytest."""
    words: list[str] = getattr(sys, "orig_argv", [])
    if words or not os.path.exists("/proc/self/cmdline"):
        return words
    # Before Python 3.10, only the kernel has them.
    with open("/proc/self/cmdline", "rb") as file:
        return os.fsdecode(file.read()).split("\0")[:-1]


def _find_testfence() -> str:
    """The wheel's own copy comes first: a virtualenv need not be on PATH."""
    try:
        files = metadata.files("testfence") or []
    except metadata.PackageNotFoundError:
        files = []
    own = [os.path.normpath(file.locate()) for file in files if file.name == "testfence"]
    for candidate in [*own, "testfence"]:
        found = shutil.which(candidate)
        if found:
            return found
    raise OSError("can't find the testfence program; reinstall the package")
