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
