"""The command that hands a task to the lab: `export`."""

from pathlib import Path
from typing import Any

from simkit.cli.options import Repeated
from simkit.errors import SimkitError


def _task(source: str, knobs: list[str], code: list[Path]) -> Any:
    from simkit import Environment, load
    from simkit.storage import SUFFIX
    from simkit.storage.saving import build
    from simkit.storage.toml import assign, read_toml

    path = Path(source)
    if path.is_dir() or path.suffix == SUFFIX:
        result = load(path / f"result{SUFFIX}" if path.is_dir() else path, code)
        if not hasattr(getattr(result, "study", None), "winner"):
            raise SimkitError(f"{source} is not the result of a design study.")
        if knobs:
            raise SimkitError("--knob cannot change a design that a study found. Leave it out.")
        return result.study.winner(result)
    is_file = path.suffix.lower() == ".toml"
    table = {"task": read_toml(path).get("task", {}) if is_file else source}
    assign(table, knobs, "task.")
    return build(table, dict[str, Environment], path.parent if is_file else Path())["task"]


def export(
    source: str,
    /,
    *,
    out: Path,
    seed: int | None = None,
    knob: Repeated = None,
    code: list[Path] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a task's schedule as files for PsychoPy and jsPsych.

    Args:
        source: A task's name, FILE.py:NAME, a TOML file with a task, or the folder of a design
            study's results, whose search gives the task.
        out: The folder to write to.
        seed: Draws the schedule, unless the study chose one. By default a fresh seed.
        knob: A setting of the task, as arms=3. Repeatable.
        code: Your own Python file that the design study used. Repeatable.
        overwrite: Replace a schedule that is in the folder.
    """
    from simkit.schedules import Schedule, export_schedule
    from simkit.seeds import concrete
    from simkit.storage.atomic import writing_to

    task, seed = _task(source, knob or [], code or []), concrete(seed)
    with writing_to(out):
        files = export_schedule(task, out, seed, overwrite=overwrite)
    origin = "The study's own schedule" if isinstance(task, Schedule) else f"Drawn with seed {seed}"
    print(f"{origin}:", *files, sep="\n")
