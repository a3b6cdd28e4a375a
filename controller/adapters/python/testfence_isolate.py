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
    # A pytest that a test has started must leave the home to that test.
    is_nested = "PYTEST_CURRENT_TEST" in os.environ
    if not workspace or is_nested or os.environ.get("HOME") != workspace + "/home":
        return
    try:
        from testfence_home import Home

        home = Home(workspace)
    except OSError:
        # The workspace is gone, or this process has become another user.
        return

    class Homes:
        in_test = False

        @pytest.fixture(autouse=True)
        def _testfence_home(self) -> Iterator[None]:
            self.in_test = home.save()
            yield
            if self.in_test:
                self.in_test = False
                home.restore()

        @pytest.hookimpl(hookwrapper=True)
        def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
            yield
            # A test may ask for a wider fixture as it runs. Later tests need that one's files.
            if self.in_test and fixturedef.scope != "function":
                self.in_test = home.save()

        def pytest_unconfigure(self) -> None:
            home.release()

    pluginmanager.register(Homes(), "testfence-homes")
