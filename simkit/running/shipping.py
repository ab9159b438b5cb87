"""Packs a job for another process, together with the user's own code that it needs."""

import io
import pickle
import sys
import types
from typing import Any

import cloudpickle

from simkit.errors import SimkitError
from simkit.running.fingerprint import is_users, own_code


class _WithUsersCode(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends what is not installed by value, since another machine cannot import it."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type | types.FunctionType | types.ModuleType):
            name = obj.__name__ if isinstance(obj, types.ModuleType) else obj.__module__
            file = getattr(sys.modules.get(name), "__file__", None) or ""
            if is_users(name) and file.endswith(".py"):
                cloudpickle.register_pickle_by_value(sys.modules[name])
        return super().reducer_override(obj)


def _if_same_code(code: str, work: bytes) -> Any:
    if code != own_code():
        raise SimkitError(
            "A worker has another version of simkit, so its results could differ. Install the "
            "same one on every machine, and restart the workers."
        )
    return pickle.loads(work)


class _Checked:
    def __init__(self, work: bytes) -> None:
        self.work = work

    def __reduce__(self) -> tuple[Any, ...]:
        return _if_same_code, (own_code(), self.work)


def pack(work: Any, remote: bool) -> bytes:
    """A pickle of `work`. If `remote`, it opens only under this same version of simkit."""
    if not remote:
        return bytes(cloudpickle.dumps(work))
    _WithUsersCode(buffer := io.BytesIO()).dump(work)
    return pickle.dumps(_Checked(buffer.getvalue()))
