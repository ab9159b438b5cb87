"""The versions of the software on which a number depends."""

import functools
import platform
from importlib import metadata

import simkit


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("jax", "numpy", "scipy", "pandas")}
    return {"simkit": simkit.__version__, "python": platform.python_version(), **libraries}


def versions() -> dict[str, str]:
    """The versions of simkit, Python and the numerical libraries in this process."""
    return dict(_versions())
