"""Tasks, models, populations, studies and results as plain data, and in files.

The classes that can be saved import this package, so it imports its modules on first use.
"""

from pathlib import Path
from typing import Any

SUFFIX = ".simkit"


def save(value: Any, path: str | Path, overwrite: bool = False) -> Path:
    """Write a fit, population or result to one file, whole or not at all. Returns its path."""
    from simkit.storage.saving import write_saved

    return write_saved(value, Path(path).expanduser(), overwrite)
