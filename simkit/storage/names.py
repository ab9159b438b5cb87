"""The names by which descriptions refer to classes and functions."""

import pkgutil
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simkit.errors import SimkitError

# Looked up only when a description uses a name, so the core runs without these packages.
_REGISTRIES = {
    "task": "simkit.environments:TASKS",
    "agent": "simkit.agents",
    "model": "simkit.agents:MODELS",
    "study": "simkit.studies:STUDIES",
    "preset": "simkit.studies.presets:PRESETS",
}
_USERS = re.compile(r".+\.py:[\w.<>]+")
_OWN = re.compile(r"simkit(\.[a-z]\w*)*:[A-Za-z]\w*")


def registry(kind: str) -> Mapping[str, Any]:
    """What ships with simkit, by name: each "task", "agent", "model", "study" or "preset"."""
    found = pkgutil.resolve_name(_REGISTRIES[kind])
    if isinstance(found, Mapping):
        return found
    return {name: value for name, value in vars(found).items() if isinstance(value, type)}


def is_users(reference: Any) -> bool:
    """Whether this is text of the form "file.py:Name"."""
    return isinstance(reference, str) and bool(_USERS.fullmatch(reference))


def is_own(reference: Any) -> bool:
    """Whether this is text of the form "simkit.module:Name"."""
    return isinstance(reference, str) and bool(_OWN.fullmatch(reference))


def own_object(reference: str) -> Any:
    """The class or function of simkit's that "simkit.module:Name" refers to."""
    try:
        found = pkgutil.resolve_name(reference) if is_own(reference) else None
    except (ImportError, AttributeError):
        found = None
    if getattr(found, "__module__", "").split(".")[0] != "simkit":
        raise SimkitError(f"{reference!r} is not part of simkit. Name your own as 'file.py:Name'.")
    return found


def reference_to(code: Any, kind: str | None = None) -> str:
    """The name of a class or function: in a registry, in simkit, or in the user's file."""
    if saved := getattr(code, "__dict__", {}).get("_stands_for"):
        return str(saved)
    if code.__module__.split(".")[0] == "simkit":
        names = [name for name, known in registry(kind).items() if known is code] if kind else []
        return names[0] if names else f"{code.__module__}:{code.__name__}"
    file = getattr(sys.modules.get(code.__module__), "__file__", None) or "notebook"
    return f"{Path(file).stem}.py:{code.__name__}"
