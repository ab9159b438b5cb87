"""A fit or a study's result as a folder of tables and figures, with one page that explains it.

The classes that have reports import this package, so it imports its modules on first use.
"""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from simkit.inference.result import Fit
    from simkit.results import Result


def write(
    found: "Fit | Result", folder: str | Path, overwrite: bool = False, command: str = ""
) -> Path:
    """Write the report, which quotes the `command` that made it. Returns the path of its page."""
    from simkit.reports.writing import write_report

    return write_report(found, Path(folder).expanduser(), overwrite, command)


def as_result(fit: "Fit") -> "Result":
    """A fit in the shape of a study's result: an answer, tables, plots and methods."""
    from simkit.reports.fits import summarise

    return summarise(fit)
