"""Studies written as TOML: the user's own files, and those bundled with simkit."""

from collections.abc import Sequence
from pathlib import Path

from simkit.errors import SimkitError, unknown
from simkit.seeds import stream
from simkit.storage.building import at
from simkit.storage.saving import build
from simkit.storage.toml import assign, read_toml
from simkit.study import Study


def bundled() -> dict[str, Path]:
    """The file of each bundled study, by name."""
    return {file.stem: file for file in sorted(Path(__file__).parent.glob("bundled/*.toml"))}


def summary(file: Path) -> str:
    """What a bundled study is for: its first comment."""
    return file.read_text("utf-8").splitlines()[0].lstrip("# ")


def _find(source: str | Path) -> tuple[Path, Path]:
    """The file, and the folder from which its paths start."""
    path = Path(source).expanduser()
    if path.is_file():
        return path, path.parent
    if str(source) in bundled():
        return bundled()[str(source)], Path()
    if path.suffix or len(path.parts) > 1:
        raise SimkitError(f"There is no study file {path}. `simkit new {path}` writes one.")
    raise SimkitError(unknown("study", source, bundled()) + " Or name a TOML file.")


def read_study(source: str | Path, changes: Sequence[str] = ()) -> tuple[Study, int | None]:
    """A checked study, and its file's seed if it has one. Python files that it names are run.

    Args:
        source: A TOML file, or the name of a bundled study. Paths start from the file's folder,
            or for a bundled study from the current one.
        changes: Replacements for the file's keys, as "task.blocks=4".
    """
    path, folder = _find(source)
    table = read_toml(path)
    assign(table, changes)
    try:
        with at("seed"):
            stream(seed := build(table.pop("seed", None), int | None))
        return build(table, Study, folder), seed
    except SimkitError as error:
        raise SimkitError(f"{source}: {error}") from None
