"""Which files a source names, and what their names say about them."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from simkit.errors import DataError, listing
from simkit.reading.formats import SUFFIXES
from simkit.reading.text import as_text, natural_order, tidy_name

_MEMORY_A_BYTE = 10


def _matches(source: str | os.PathLike[str], skip: Path | None) -> list[Path]:
    path = Path(source).expanduser()
    if path.is_dir():
        found = [file for file in path.iterdir() if file.suffix.lower() in SUFFIXES]
    elif path.exists():
        return [path]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]
    names = [
        str(file)
        for file in found
        if file.is_file() and not file.name.startswith((".", "~$")) and file.resolve() != skip
    ]
    if not names and path.is_dir():
        raise DataError(
            f"The folder {path} holds no table files ({listing(SUFFIXES)}). To look in its "
            f"subfolders, give a pattern such as '{path}/**/*.csv'."
        )
    if not names:
        raise DataError(f"There is no file {path}. Paths start from {Path.cwd()}.")
    return [Path(name) for name in natural_order(names)]


def find_sources(source: Any, skip: Any = None) -> list[Path | pd.DataFrame]:
    """The files and DataFrames that `source` names. Folders and patterns pass over `skip`."""
    skip = Path(skip).expanduser().resolve() if isinstance(skip, str | os.PathLike) else None
    found: list[Path | pd.DataFrame] = []
    for item in source if isinstance(source, list | tuple) and source else [source]:
        if isinstance(item, pd.DataFrame):
            found.append(item)
        elif isinstance(item, str | os.PathLike) and item != "":
            found.extend(_matches(item, skip))
        else:
            raise DataError(
                f"Cannot read {item!r:.80}. Give a file, a folder, a pattern such as 'data/*.csv', "
                "a DataFrame, or a list of these."
            )
    size = sum(item.stat().st_size for item in found if isinstance(item, Path))
    if size > 1e7 and size * _MEMORY_A_BYTE > (free := psutil.virtual_memory().available):
        raise DataError(
            f"Reading {size / 1e9:.2f} GB of files needs about {size * _MEMORY_A_BYTE / 1e9:.1f} "
            f"GB of memory, and {free / 1e9:.1f} GB is free. Export fewer rows or columns."
        )
    return found


def template_pattern(template: Any, option: str) -> str:
    """A regular expression for a template such as `sub-{subject}_*`."""
    pieces = re.split(r"\{([^\W\d]\w*)\}", template) if isinstance(template, str) else []
    fields = pieces[1::2]
    if not fields or len(set(fields)) < len(fields):
        raise DataError(f"{option} must be text with distinct names in braces, not {template!r}.")
    for i, piece in enumerate(pieces):
        if i % 2:
            pieces[i] = f"(?P<{piece}>{'[0-9]+' if piece == 'trial' else '[^/]+?'})"
        elif not piece and 0 < i < len(pieces) - 1 and "trial" not in fields[i // 2 - 1 :][:2]:
            raise DataError(f"In {option}={template!r}, something must separate the names.")
        else:
            pieces[i] = re.escape(piece).replace(r"\*", "[^/]*")
    return "".join(pieces)


def _from_name(path: Path, template: str) -> dict[str, str]:
    pattern = f"(?:.*/)?{template_pattern(template, 'filename')}"
    full = path.absolute()
    match = re.fullmatch(pattern, full.with_suffix("").as_posix()) or re.fullmatch(
        pattern, full.as_posix()
    )
    if not match:
        raise DataError(
            f"The name of {path} does not fit filename={template!r}. Correct either, or leave the "
            "file out."
        )
    return match.groupdict()


def file_constants(
    sources: Sequence[Path | pd.DataFrame],
    filename: str | None,
    per_file: Mapping[str, Mapping[str, Any]],
) -> list[dict[str, str]]:
    """For each source, the columns that hold one value throughout it."""
    constants: list[dict[str, str]] = []
    unused = dict.fromkeys(per_file)
    for source in sources:
        if isinstance(source, pd.DataFrame):
            if filename or per_file:
                raise DataError("filename and per_file need files. Add columns to a DataFrame.")
            constants.append({})
            continue
        given = list(_from_name(source, filename).items()) if filename else []
        for pattern, values in per_file.items():
            # Only as many folders as the pattern has, so that `*HC*` cannot match one above.
            tail = Path(*source.absolute().parts[-max(1, len(Path(pattern).parts)) :]).as_posix()
            if Path(pattern) == source or fnmatchcase(tail, Path(pattern).as_posix()):
                unused.pop(pattern, None)
                given.extend(values.items())
        own: dict[str, str] = {}
        for name, value in given:
            if own.setdefault(tidy_name(name), as_text(value)) != as_text(value):
                raise DataError(
                    f"{source} is given two values of {name}: {own[tidy_name(name)]!r} and "
                    f"{value!r}. Make the patterns in per_file more exact."
                )
        constants.append(own)
    if unused:
        raise DataError(
            f"The per_file pattern {next(iter(unused))!r} matches none of: {listing(sources, 8)}. "
            "A pattern covers the whole name, in its case, as '*Safe*' does."
        )
    every = {name for own in constants for name in own}
    for source, own in zip(sources, constants, strict=True):
        if lacking := sorted(every - set(own)):
            raise DataError(
                f"per_file gives {lacking[0]} for other files but not for {source}. Add a pattern "
                "for it, or leave it out."
            )
    return constants
