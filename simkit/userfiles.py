"""Loads agents, tasks and functions from a user's own Python file."""

import hashlib
import sys
import types
from pathlib import Path
from typing import Any

import cloudpickle

from simkit.errors import SimkitError, unknown


def load_module(path: str | Path) -> types.ModuleType:
    """Run a file once for each version of its text. Workers get its classes without the file."""
    path = Path(path)
    if not path.is_file():
        raise SimkitError(f"There is no Python file {path}.")
    source = path.read_bytes()
    name = f"_simkit_user_{hashlib.sha256(source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        cloudpickle.register_pickle_by_value(module)
    return sys.modules[name]


def load_object(reference: str, folder: Path = Path()) -> Any:
    """The object that "file.py:Name" refers to, with the file relative to `folder`."""
    file, _, name = reference.rpartition(":")
    module = load_module(folder / file)
    if not hasattr(module, name):
        public = [key for key in vars(module) if not key.startswith("_")]
        raise SimkitError(f"{file}: " + unknown("name", name, public))
    return getattr(module, name)
