"""Saving and opening fits, populations and study results."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simkit.environment import Environment
from simkit.errors import SimkitError
from simkit.inference.result import Fit
from simkit.population import Population
from simkit.results import Result
from simkit.storage import SUFFIX
from simkit.storage.archive import read_archive, write_archive
from simkit.storage.atomic import replacing
from simkit.storage.describing import Describer
from simkit.storage.forms import Forms
from simkit.storage.names import is_users
from simkit.storage.standins import MissingCode, Unavailable, same_scales, stand_in
from simkit.study import Study
from simkit.userfiles import load_module
from simkit.versions import versions

FORMAT, VERSION = "simkit", 1
KINDS: dict[str, type] = {"fit": Fit, "population": Population, "result": Result}


def kind_of(value: Any) -> str:
    """The word for what is saved: "fit", "population" or "result"."""
    return next(kind for kind, cls in KINDS.items() if isinstance(value, cls))


def write_saved(value: Fit | Population | Result, path: Path, overwrite: bool) -> Path:
    """Write one file, whole or not at all, and return its path."""
    if path.is_dir():
        raise SimkitError(f"{path} is a folder. Name a file, such as {kind_of(value)}{SUFFIX}.")
    if path.exists() and not overwrite:
        raise SimkitError(f"{path} exists. Choose another name, or pass overwrite=True.")
    describer = Describer()
    content = describer.fields(value, without="study")
    saved: dict[str, Any] = {"format": FORMAT, "version": VERSION, "kind": kind_of(value)}
    saved["written_by"] = versions()
    if isinstance(value, Result) and value.study is not None:
        saved["study"] = describer.describe(value.study)
    with replacing(path) as draft:
        write_archive(draft, saved | {"content": content, "agents": describer.agents})
    return path


class _Opener(Forms):
    """Builds from a saved file, with no code but simkit's and what the caller gave."""

    def __init__(self, agents: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        super().__init__(Path(), self._refuse)
        self._outlines, self._given = agents, given
        self._agents: dict[str, Any] = {}
        self._in_study = False

    def _refuse(self, *_: Any) -> None:
        raise SimkitError("A saved file cannot refer to another.")

    def code(self, reference: Any, kind: str) -> Any:
        name = str(reference).rpartition(":")[2]
        if reference in self._agents:
            return self._agents[reference]
        saved = self._outlines.get(reference)
        if not is_users(reference):
            found = super().code(reference, kind)
        elif name in self._given:
            found = self._given[name]
        elif saved and not self._in_study:
            found = stand_in(reference, saved, str(MissingCode.named(reference)))
        else:
            raise MissingCode.named(reference)
        if saved and not same_scales(found, saved):
            reason = f"The parameters or fitting ranges of {name} have changed since the saving."
            if is_users(reference) or self._in_study:
                raise SimkitError(f"{reason} The tables open without its code.")
            found = stand_in(reference, saved, f"{reason} Fit the model again.")
        return self._agents.setdefault(reference, found) if saved else found

    def by_name(self, value: Any, hint: type) -> Any:
        if self._in_study or hint not in (Environment, Study):
            return super().by_name(value, hint)
        self._in_study = hint is Study
        try:
            return super().by_name(value, hint)
        except SimkitError as error:
            return Unavailable(value, str(error))
        finally:
            self._in_study = False

    def scalar(self, value: Any, kind: type) -> Any:
        # What the constructor took once, it takes again, even if the annotation is narrower.
        return value if isinstance(value, str | int | float | None) else super().scalar(value, kind)

    def loose(self, value: Any) -> Any:
        return super().loose(value) if self._in_study else value


def _by_name(code: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for item in code if isinstance(code, list | tuple) else [code]:
        found |= vars(load_module(item)) if isinstance(item, str | Path) else {item.__name__: item}
    return found


def _read(path: Path) -> Mapping[str, Any]:
    if not path.is_file():
        inside = next(path.glob(f"*{SUFFIX}"), None)
        raise SimkitError(f"There is no file {path}." + (f" Try {inside}." if inside else ""))
    try:
        saved: Mapping[str, Any] = read_archive(path)
        ours, version = saved["format"] == FORMAT, int(saved["version"])
    except (zipfile.BadZipFile, zlib.error, OSError, KeyError, TypeError, ValueError):
        ours = False
    if not ours:
        raise SimkitError(f"{path} was not saved by simkit, or is damaged.")
    if version > VERSION:
        raise SimkitError(
            f"{path} is in format {version}, and this simkit reads up to {VERSION}. Upgrade simkit."
        )
    return saved


def load(path: str | Path, code: Any = ()) -> Any:
    """Open a saved `Fit`, `Population` or `Result`. Nothing that the file names is run.

    Args:
        path: What `save` wrote.
        code: Your own agents, tasks and functions that it uses, or the Python files that define
            them. Without them its tables, figures and reports work, but not simulating or fitting.
    """
    path = Path(path).expanduser()
    saved = _read(path)
    opener = _Opener(saved["agents"], _by_name(code))
    try:
        ready = {"study": opener.build(saved["study"], Study)} if "study" in saved else {}
        return opener.instance(saved["content"], KINDS[saved["kind"]], **ready)
    except SimkitError as error:
        raise SimkitError(f"Cannot open {path}. {error}") from None


def build(description: Any, hint: Any, folder: Path = Path()) -> Any:
    """What a description of the user's own means. Python files that it names are run."""
    return Forms(folder, load).build(description, hint)
