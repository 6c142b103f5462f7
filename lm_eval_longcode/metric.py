"""Loads the metrics as an `evaluate` module."""

from __future__ import annotations

from pathlib import Path

# For `evaluate.load(PATH)`. It is a file of this package, so it loads offline.
PATH = str(Path(__file__).parent / "scoring" / "evaluate_module" / "longcode.py")
