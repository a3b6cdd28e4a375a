"""Attaches each adapter to its runner, as that is imported.

Every Python process runs this file, so it imports nothing that Python has not loaded already, not
even `__future__`. It adds nothing to `sys.meta_path`, and only pytest's plugins to `sys.modules`.
"""

import _imp
import _thread
import builtins
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# Taken now, before gevent or eventlet can replace them with versions for green threads.
ThreadLocal = _thread._local
thread_id = _thread.get_ident

# For each runner's module, the functions that attach to it once it has loaded.
_RUNNERS = {
    "_pytest.config": ["testfence_pytest.attach", "testfence_isolate.attach"],
    "unittest": ["testfence_unittest.attach"],
    "testtools.runtest": ["testfence_unittest.attach_testtools"],
    "twisted.trial._synctest": ["testfence_trial.attach_tests"],
    "twisted.trial._asyncrunner": ["testfence_trial.attach_decorators"],
}
# The same for the modules that carry a test's work elsewhere. These wait until there is a runner.
_CARRIERS = {
    "threading": ["testfence_threads.attach_threading"],
    "subprocess": ["testfence_threads.attach_subprocess"],
    "concurrent.futures.thread": ["testfence_threads.attach_executor"],
    "concurrent.futures.process": ["testfence_pools.attach_executor"],
    "joblib.externals.loky.process_executor": ["testfence_pools.attach_executor"],
    "loky.process_executor": ["testfence_pools.attach_executor"],
    "multiprocessing.pool": ["testfence_pools.attach_pool"],
    "multiprocessing.spawn": ["testfence_pools.attach_fork_server"],
    "asyncio.base_events": ["testfence_asyncio.attach"],
}
# pytest imports its plugins by name.
_PLUGINS = ["testfence_pytest", "testfence_isolate"]

_machinery = sys.modules["_frozen_importlib_external"]
_real_import = builtins.__import__
_watched = dict(_RUNNERS)
_loaded: "dict[str, ModuleType]" = {}
_directory = ""


def _import(name: str, *given: "Any", **named: "Any") -> "ModuleType":
    if name == "__future__":
        # The compiler has done that import's work, so the program need not get the real module.
        stand_in = type(sys)(name)
        vars(stand_in)["annotations"] = None
        return stand_in
    return load(name) if name.startswith("testfence_") else _real_import(name, *given, **named)


# The adapters have built-in functions of their own, so a test's mock of one never sees their calls.
_builtins = {**vars(builtins), "__import__": _import}


def load(name: str) -> "ModuleType":
    """Loads one of the files beside this one, as code that has no file.

    Coverage tools measure no code whose file name is in angle brackets. `warnings` and `logging`
    count no frame whose file name has both "importlib" and "_bootstrap" in it.
    """
    if name not in _loaded:
        code = _machinery.SourceFileLoader(name, f"{_directory}/{name}.py").get_code(name)
        _imp._fix_co_filename(code, f"<{name}, as importlib._bootstrap>")  # type: ignore[attr-defined]
        module = type(sys)(name)
        vars(module)["__builtins__"] = _builtins
        if name in _PLUGINS:
            sys.modules[name] = module
        exec(code, vars(module))
        _loaded.setdefault(name, module)
    if name in _PLUGINS:
        sys.modules[name] = _loaded[name]
    return _loaded[name]


def _call(function: str, module: "ModuleType") -> None:
    file, _, name = function.partition(".")
    getattr(load(file), name)(module)


def _attach(name: str, module: "ModuleType") -> None:
    try:
        attempt = load("testfence_hooks").attempt
    except Exception:
        # The files have been removed, so there is no way to log this either.
        return
    for function in _watched[name]:
        attempt(_call, function, module)
    for carrier, functions in _CARRIERS.items():
        if carrier not in _watched:
            _watched[carrier] = functions
            if sys.modules.get(carrier) is not None:
                _attach(carrier, sys.modules[carrier])


def _attach_when_loaded(spec: "ModuleSpec") -> None:
    loader = spec.loader
    # A loader that serves a whole archive is not ours to change.
    if loader is None or getattr(loader, "name", None) != spec.name:
        return

    def exec_module(module: "ModuleType") -> None:
        vars(loader).pop("exec_module", None)
        loader.exec_module(module)
        _attach(spec.name, module)

    vars(loader)["exec_module"] = exec_module


def attach_to_loaded_runners() -> None:
    """For a process that gets the adapter after its start."""
    for name in _RUNNERS:
        if sys.modules.get(name) is not None:
            _attach(name, sys.modules[name])


def start(this_module: "ModuleType", directory: str) -> None:
    global _directory
    _loaded[__name__], _directory = this_module, directory
    original = _machinery.PathFinder.find_spec.__func__

    def find_spec(*given: "Any", **named: "Any") -> "ModuleSpec | None":
        spec: ModuleSpec | None = original(*given, **named)
        if spec is not None and spec.name in _watched:
            _attach_when_loaded(spec)
        return spec

    for attribute in ("__module__", "__qualname__", "__doc__"):
        setattr(find_spec, attribute, getattr(original, attribute))
    vars(find_spec)["__wrapped__"] = original
    _machinery.PathFinder.find_spec = classmethod(find_spec)
