"""pytest's side of isolation: the `testfence_cwd` fixture, and a fresh home for each test."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from types import ModuleType
    from typing import Any


def attach(config: ModuleType) -> None:
    """Makes this module one of the plugins that pytest always loads."""
    config.__dict__["default_plugins"] += (__name__,)


def pytest_addhooks(pluginmanager: Any) -> None:
    import pytest

    class Fixtures:
        @pytest.fixture
        def testfence_cwd(self, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
            """Runs the test in an empty temp project, and moves back at teardown."""
            before, project = os.getcwd(), tmp_path_factory.mktemp("project")
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("PWD", str(project))
                os.chdir(project)
                yield project
                os.chdir(before)

    pluginmanager.register(Fixtures(), "testfence-fixtures")
    workspace = os.environ.get("TESTFENCE_WORKSPACE", "")
    if not workspace:
        return

    class Homes:
        @pytest.fixture(autouse=True)
        def _testfence_home(self) -> Iterator[None]:
            yield from _in_fresh_home(workspace)

    pluginmanager.register(Homes(), "testfence-homes")


def _in_fresh_home(workspace: str) -> Iterator[None]:
    """Gives a test a copy of the run's home, which has what wider fixtures put there."""
    import re
    import shutil
    import tempfile
    from contextlib import suppress

    shared = workspace + "/home"
    # The suite has chosen a home of its own, or pyfakefs has hidden this one.
    if os.environ.get("HOME") != shared or not os.path.isdir(shared):
        yield
        return
    fresh = tempfile.mkdtemp(prefix="home-", dir=workspace)
    # A socket can't be copied, and another worker's fixture may be at work.
    with suppress(shutil.Error):
        shutil.copytree(shared, fresh, symlinks=True, dirs_exist_ok=True)
    mention = re.compile(re.escape(shared) + r"(?![\w-])")
    before = {name: value for name, value in os.environ.items() if mention.search(value)}
    os.environ.update({name: mention.sub(lambda _: fresh, value) for name, value in before.items()})
    yield
    os.environ.update(before)
