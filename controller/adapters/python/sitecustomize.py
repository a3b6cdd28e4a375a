"""Loads testfence's adapter when a test runner is imported, and otherwise stays out of sight.

Python imports this at start-up because its directory is on PYTHONPATH. No variable names a plugin,
so a Python that does not get this far (`-I`, or a PYTHONPATH of its own) has nothing to fail on.
"""

import sys

# This file is for every Python that a test may run, however old, and so has no annotations.
_HERE = __file__.rpartition("/")[0]
if sys.version_info >= (3, 7):  # noqa: UP036
    try:
        # This does what `testfence_imports.load` does for every other file.
        _imports = type(sys)("testfence_imports")
        _loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
        _code = _loader("", _HERE + "/testfence_imports.py").get_code("")
        sys.modules["_imp"]._fix_co_filename(_code, "<testfence_imports, as importlib._bootstrap>")
        exec(_code, vars(_imports))
        _imports.start(_imports, _HERE)
    except Exception:
        # The program runs with no adapter, and testfence warns if it was a runner.
        pass
sys.path[:] = [entry for entry in sys.path if entry != _HERE]
sys.path_importer_cache.pop(_HERE, None)

# A `.pth` file may have started coverage.py already, which has then begun to measure this file.
if "coverage.collector" in sys.modules:
    try:
        for _collector in sys.modules["coverage.collector"].Collector._collectors:
            _collector.data.pop(__file__, None)
    except Exception:
        pass

# Run the sitecustomize that this one hides. Where there is none, `site` expects the ImportError,
# and it leaves no module of this name behind.
del sys.modules["sitecustomize"]
__import__("sitecustomize")
