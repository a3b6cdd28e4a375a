"""Attaches each adapter to its runner, as that is imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_HERE = __file__.rpartition("/")[0]

# For each runner's module, the adapters that attach to it once it has loaded.
_ADAPTERS = {
    "_pytest.config": ["testfence_pytest", "testfence_isolate"],
    "unittest": ["testfence_unittest"],
}


def _load(name: str) -> ModuleType:
    from importlib.util import module_from_spec, spec_from_file_location

    if name not in sys.modules:
        spec = spec_from_file_location(name, _HERE + "/" + name + ".py")
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _attach(runner: ModuleType) -> None:
    try:
        _load("testfence_protocol")
        for name in _ADAPTERS[runner.__name__]:
            _load(name).attach(runner)
    except Exception:
        # A version that the adapter does not know. Leaks still fail the run.
        return


class Watcher:
    """An import finder that finds nothing itself."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _ADAPTERS:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path, target)
        loader = spec.loader if spec else None
        # A loader that serves a whole archive is not ours to change.
        if loader is None or getattr(loader, "name", None) != name:
            return None

        def exec_module(module: ModuleType) -> None:
            del loader.__dict__["exec_module"]
            loader.exec_module(module)
            _attach(module)

        loader.__dict__["exec_module"] = exec_module
        return spec
