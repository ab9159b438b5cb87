"""A folder of output, in which only simkit's own earlier files are ever replaced."""

import contextlib
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from simkit.errors import SimkitError, listing
from simkit.storage.atomic import replacing, writing_to

CONTENTS, PAGE = "contents.txt", "report.html"
_HEADING = "# Written by simkit, which replaces these files and no others when asked to overwrite."


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """For each name, a distinct one that any file system and any worksheet accepts."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w-]+", "_", name).strip("_")[:60] or "unnamed"
        while stem.lower() in map(str.lower, stems.values()):
            stem += "_"
        stems[name] = stem
    return stems


def _earlier(folder: Path) -> set[str]:
    record = folder / CONTENTS
    lines = record.read_text("utf-8", "replace").splitlines() if record.is_file() else []
    if lines[:1] != [_HEADING]:
        return set()
    return {CONTENTS, *(line for line in lines if re.fullmatch(r"(figures/)?[\w-]+\.\w+", line))}


def require_room(folder: Path, overwrite: bool, names: Iterable[str] = ()) -> None:
    """Raise unless a report, with files of these names, may be written in `folder`."""
    if folder.exists() and not folder.is_dir():
        raise SimkitError(f"{folder} is a file. Name a folder for the results.")
    earlier = _earlier(folder)
    if earlier and not overwrite:
        raise SimkitError(
            f"{folder} already holds results. Choose another folder, or ask to replace them with "
            "--overwrite (in Python, overwrite=True)."
        )
    wanted = sorted({CONTENTS, PAGE, *names} - earlier)
    if others := [name for name in wanted if (folder / name).exists()]:
        raise SimkitError(
            f"{folder} holds {listing(others)}, which simkit did not write and will not replace. "
            "Choose another folder."
        )


def _record(folder: Path, names: Iterable[str]) -> None:
    with replacing(folder / CONTENTS) as draft:
        draft.write_text("\n".join([_HEADING, *sorted({*names} - {CONTENTS}), ""]), "utf-8")


@contextlib.contextmanager
def staging(folder: Path, overwrite: bool) -> Iterator[Path]:
    """An empty folder whose files move into `folder` once all are written, the page last."""
    require_room(folder, overwrite)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".part", dir=folder) as temporary:
            yield (stage := Path(temporary))
            names = [f.relative_to(stage).as_posix() for f in stage.rglob("*") if f.is_file()]
            require_room(folder, overwrite, names)
            earlier = _earlier(folder) - {CONTENTS}
            _record(folder, [*earlier, *names])
            for name in sorted(earlier, key=lambda name: name != PAGE):  # never a mix of two runs
                (folder / name).unlink(missing_ok=True)
            for name in sorted(names, key=lambda name: name == PAGE):
                (folder / name).parent.mkdir(exist_ok=True)
                (stage / name).replace(folder / name)
            _record(folder, names)
