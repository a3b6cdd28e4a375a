"""Gives pytest a --testfence option, which starts it again under guard.

Naming and failing tests is the work of the adapter that testfence itself loads.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from importlib import metadata
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from collections.abc import Generator


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("testfence")
    group.addoption(
        "--testfence",
        action="store_true",
        default=False,
        help="run under testfence, which stops tests from touching live state",
    )
    group.addoption(
        "--no-testfence",
        action="store_false",
        dest="testfence",
        default=False,
        help="overrule an earlier --testfence, such as the one in addopts",
    )


# Outermost, so that no conftest.py has run yet, and pytest has not taken over the standard streams.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    if early_config.known_args_namespace.testfence and not _is_guarded():
        _restart(early_config)
    yield


def _is_guarded() -> bool:
    # A shell keeps the variables after `testfence stop`, but the run's directory is gone.
    runs = os.environ.get("TESTFENCE_RUNS")
    if runs:
        return any(os.path.exists(os.path.join(run, "table")) for run in runs.split(":"))
    return bool(os.environ.get("TESTFENCE_RUN_ID"))


def _restart(config: pytest.Config) -> None:
    command = _own_command(config)
    if command is None:
        raise pytest.UsageError(
            "--testfence can't guard pytest.main() without running its caller a second time. "
            "Start that program with `testfence -- ` before it, or pass --no-testfence."
        )
    program = _find_testfence()
    environment = {name: value for name, value in os.environ.items() if name != "TESTFENCE_RUNS"}
    sys.stdout.flush()
    sys.stderr.flush()
    try:
        os.execve(program, [program, "--", *command], environment)
    except OSError as error:
        raise pytest.UsageError(f"--testfence can't run {program}: {error.strerror}") from error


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
    raise pytest.UsageError("--testfence can't find the testfence program: reinstall the package")
