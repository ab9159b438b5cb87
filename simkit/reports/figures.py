"""Figures as files: PNG for screens, and PDF with editable text for print."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from simkit.plots import Plot

_STYLE = {"font.size": 9.0, "pdf.fonttype": 42, "text.parse_math": False}


def write_figure(plot: Plot, tables: Mapping[str, pd.DataFrame], stem: Path) -> Path:
    """Write both files, without pyplot or a screen. Returns the path of the PNG."""
    stem.parent.mkdir(exist_ok=True)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(plot.size(tables), layout="constrained")
        plot.draw(tables, figure.add_subplot())
        figure.savefig(stem.with_suffix(".png"), dpi=300, pil_kwargs={"compress_level": 3})
        figure.set_layout_engine(None)  # the layout stands, and finding it is half the time
        figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    return stem.with_suffix(".png")
