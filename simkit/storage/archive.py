"""Plain data in a zip file: strict JSON, with tables as Parquet and arrays as NumPy's .npy."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_MANIFEST = "manifest.json"


def _parquet(table: pd.DataFrame) -> bytes:
    # Parquet holds one type a column, so one that mixes labels with numbers is stored as text.
    mixed = [
        name
        for name, column in table.items()
        if column.dtype == object and pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer")
    ]
    index = None if len(table.columns) else True  # without columns, only the index has the length
    return bytes(table.astype(dict.fromkeys(mixed, "str")).to_parquet(index=index))


def _npy(array: np.ndarray[Any, Any]) -> bytes:
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return buffer.getvalue()


def write_archive(path: Path, content: Mapping[str, Any]) -> None:
    """Write a description. What JSON cannot hold becomes an object with one key, such as $table."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def member(keys: tuple[Any, ...], suffix: str, data: bytes) -> str:
            words = [key for key in keys[1:] if isinstance(key, str) and key.isidentifier()]
            name = f"{len(archive.namelist()):02}-{'.'.join(words)}{suffix}"
            archive.writestr(name, data)
            return name

        def pack(value: Any, *keys: Any) -> Any:
            if isinstance(value, pd.DataFrame):
                return {"$table": member(keys, ".parquet", _parquet(value))}
            if isinstance(value, np.ndarray) and value.dtype != object:
                return {"$array": member(keys, ".npy", _npy(value))}
            if isinstance(value, np.generic):
                return pack(value.item())
            if isinstance(value, float) and not math.isfinite(value):
                return {"$number": str(value)}
            if isinstance(value, list | tuple | np.ndarray):
                return [pack(item, *keys) for item in value]
            if not isinstance(value, Mapping):
                return value
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: pack(item, *keys, key) for key, item in value.items()}
            return {"$items": [[pack(key), pack(item, *keys)] for key, item in value.items()]}

        archive.writestr(_MANIFEST, json.dumps(pack(content), indent=1, allow_nan=False))


def read_archive(path: Path) -> Any:
    """The description that `write_archive` wrote."""
    with zipfile.ZipFile(path) as archive:

        def unpack(value: dict[str, Any]) -> Any:
            match value:
                case {"$table": name}:
                    return pd.read_parquet(io.BytesIO(archive.read(name)))
                case {"$array": name}:
                    return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
                case {"$number": text}:
                    return float(text)
                case {"$items": pairs}:
                    return {tuple(k) if isinstance(k, list) else k: item for k, item in pairs}
            return value

        return json.loads(archive.read(_MANIFEST), object_hook=unpack)
