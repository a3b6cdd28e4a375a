"""Loads testfence's adapter when a test runner is imported, and otherwise stays out of sight.

Python imports this at start-up because its directory is on PYTHONPATH. No variable names a plugin,
so a Python that does not get this far (`-I`, or a PYTHONPATH of its own) has nothing to fail on.
"""

import sys

# This file is for every Python that a test may run, however old, and so has no annotations.
_HERE = __file__.rpartition("/")[0]
if sys.version_info >= (3, 7):  # noqa: UP036
    sys.meta_path.insert(0, __import__("testfence_imports").Watcher)
    del sys.modules["testfence_imports"]
sys.path[:] = [entry for entry in sys.path if entry != _HERE]
sys.path_importer_cache.pop(_HERE, None)

# Run the sitecustomize that this one hides. Where there is none, `site` expects the ImportError,
# and it leaves no module of this name behind.
del sys.modules["sitecustomize"]
__import__("sitecustomize")
