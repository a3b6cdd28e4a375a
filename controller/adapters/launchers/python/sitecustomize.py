"""Hides testfence's PYTHONPATH from a program whose launcher had filtered it out.

That variable starts with this directory and the adapters'. Python has read it by now.
"""

import os
import sys

# This file is for every Python, however old, and so has no annotations.
_HERE = os.path.dirname(__file__)
_THEIRS = os.environ.pop("PYTHONPATH", "").split(":", 2)[2:]
if _THEIRS:
    os.environ["PYTHONPATH"] = _THEIRS[0]
sys.path[:] = [entry for entry in sys.path if entry != _HERE]
sys.path_importer_cache.pop(_HERE, None)

# A `.pth` file may have started coverage.py already, which has then begun to measure this file.
if "coverage.collector" in sys.modules:
    try:
        for _collector in sys.modules["coverage.collector"].Collector._collectors:
            _collector.data.pop(__file__, None)
    except Exception:
        pass

# Run the adapters' sitecustomize, which this one hides.
del sys.modules["sitecustomize"]
__import__("sitecustomize")
