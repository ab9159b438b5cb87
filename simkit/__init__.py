"""Design learning tasks, run power analyses and test agents.

Names are imported on first use, because JAX, pandas and SciPy take seconds to load.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simkit._api import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if not name.startswith("_") and importlib.util.find_spec(f"simkit.{name}"):
        return importlib.import_module(f"simkit.{name}")  # without loading all the rest
    if name == "__all__" or not name.startswith("_"):
        api = importlib.import_module("simkit._api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'simkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
