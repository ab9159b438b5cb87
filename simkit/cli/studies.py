"""The commands that take study files: `run` and `new`."""

import contextlib
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simkit.cli.options import Repeated
from simkit.errors import SimkitError

CHECKPOINT = "checkpoint.jsonl"


@contextlib.contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise SimkitError(
            "--scheduler needs Dask. Install simkit's cluster extra: pip install '.[cluster]'"
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SimkitError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client


def run(
    study: str,
    /,
    *,
    out: Path | None = None,
    seed: int | None = None,
    replicates: int | None = None,
    set: Repeated = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    quiet: bool = False,
) -> None:
    """Run a study, and write tables, figures and a report.

    Finished replicates are saved as they arrive. The same command resumes an interrupted run, and
    with more --replicates it adds to a finished one.

    Args:
        study: A TOML file, or the name of a bundled study.
        out: The folder to write to. By default, results/NAME.
        seed: Fixes the result. By default the file's, or else a fresh one.
        replicates: Simulated studies for each row, in place of the file's number.
        set: Sets any key of the file, as task.blocks=4 or "n=[60, 120]". Repeatable.
        workers: Local processes. By default, every core; 0 runs in this process.
        scheduler: The address of a Dask scheduler, in place of local processes.
        overwrite: Start again, discarding the folder's replicates and results.
        dry_run: Only check the study, and print it in full.
        quiet: Show no progress.
    """
    from simkit.reports.folder import require_room
    from simkit.storage.atomic import writing_to
    from simkit.storage.describing import describe
    from simkit.storage.toml import to_toml
    from simkit.studies.files import read_study

    if scheduler is not None and workers is not None:
        raise SimkitError("--workers is for local processes. Leave it out with --scheduler.")
    numbers = {"seed": seed, "replicates": replicates}
    changes = [*(set or ()), *(f"{k}={n}" for k, n in numbers.items() if n is not None)]
    chosen, seed = read_study(study, changes)
    if dry_run:
        print(to_toml(({} if seed is None else {"seed": seed}) | describe(chosen)))
        return
    out = out or Path("results", Path(study).stem)
    checkpoint = out / CHECKPOINT
    # Resuming may replace the report, since the checkpoint refuses any other study or seed.
    replace = overwrite or (checkpoint.is_file() and checkpoint.stat().st_size > 0)
    require_room(out, replace)
    with _cluster(scheduler) as client:
        if overwrite:
            with writing_to(checkpoint):
                checkpoint.unlink(missing_ok=True)
        try:
            result = chosen.run(
                seed, workers=workers, client=client, checkpoint=checkpoint, progress=not quiet
            )
        except KeyboardInterrupt:
            again = "the same command" + (", without --overwrite," if overwrite else "")
            print(f"simkit: Interrupted. Run {again} to resume.", file=sys.stderr)
            raise
    page = result.write(out, overwrite=replace)
    print(f"{result}\n\nReport: {page}")


def new(file: Path, /, *, kind: str = "power", overwrite: bool = False) -> None:
    """Write a commented study file to start from.

    Args:
        file: The TOML file to write.
        kind: A kind of study, or a bundled study to copy. `simkit list` shows both.
        overwrite: Replace the file if it exists.
    """
    from simkit.cli.templates import template
    from simkit.storage.atomic import replacing

    text = template(kind)
    if file.exists() and not overwrite:
        raise SimkitError(f"{file} exists. Choose another name, or add --overwrite.")
    with replacing(file) as draft:
        draft.write_text(text, "utf-8")
    print(f"Wrote {file}. Edit it, then: {shlex.join(['simkit', 'run', str(file)])}")
