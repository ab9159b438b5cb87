"""Figures. Each function draws one tidy table on Matplotlib axes, and returns the axes."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv<>PX"


def _groups(
    table: pd.DataFrame, by: Sequence[str]
) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Each series with its style. Only columns that vary appear in the label."""
    varying = [name for name in by if table[name].nunique() > 1]
    parts = table.groupby(varying, sort=False, observed=True) if varying else [((), table)]
    for (key, part), colour, marker in zip(
        parts, itertools.cycle(COLOURS), itertools.cycle(MARKERS), strict=False
    ):
        words = [
            v if isinstance(v, str) else f"{k} = {v}" for k, v in zip(varying, key, strict=True)
        ]
        yield part, {"color": colour, "marker": marker, "label": ", ".join(words) or None}


def curve(
    ax: "Axes",
    table: pd.DataFrame,
    x: str,
    y: str,
    se: str | None = None,
    by: Sequence[str] = (),
    guide: float | None = None,
) -> "Axes":
    """Lines of `y` against `x`, with 95% bands or bars from `se`, and a level `guide`."""
    for part, style in _groups(table, by):
        if pd.api.types.is_numeric_dtype(part[x]):
            part = part.sort_values(x)
        half = 1.96 * part[se] if se else 0
        if len(part) > 7:
            ax.plot(part[x], part[y], **(style | {"marker": None}))
            band = (part[y] - half, part[y] + half)
            ax.fill_between(part[x], *band, color=style["color"], alpha=0.18, linewidth=0)
        else:
            ax.errorbar(part[x], part[y], half if se else None, capsize=3, **style)
    if guide is not None:
        ax.axhline(guide, color="0.4", linestyle=":", linewidth=1)
    ax.set(xlabel=x, ylabel=y)
    return ax


def forest(
    ax: "Axes",
    table: pd.DataFrame,
    labels: Sequence[str],
    x: str = "estimate",
    lower: str = "lower",
    upper: str = "upper",
    by: Sequence[str] = (),
    guide: float | None = 0,
) -> "Axes":
    """A point and an interval for each row."""
    table = table.reset_index(drop=True)
    names = table[list(labels)].astype(str).agg(", ".join, axis=1)
    row, distinct = pd.factorize(names)
    series = list(_groups(table, by))
    for index, (part, style) in enumerate(series):
        y = row[part.index] + 0.6 * ((index + 0.5) / len(series) - 0.5)
        ax.hlines(y, part[lower], part[upper], color=style["color"])
        ax.plot(part[x], y, linestyle="", **style)
    if guide is not None:
        ax.axvline(guide, color="0.4", linestyle=":", linewidth=1)
    ax.set_yticks(range(len(distinct)), distinct)
    ax.set(xlabel=x, ylim=(len(distinct) - 0.5, -0.5))
    return ax


def scatter(
    ax: "Axes", table: pd.DataFrame, x: str, y: str, by: Sequence[str] = (), identity: bool = False
) -> "Axes":
    """Points, with the line of equality if `identity`."""
    for part, style in _groups(table, by):
        ax.scatter(part[x], part[y], s=14, alpha=0.6, linewidths=0, **style)
    if identity:
        middle = table[x].median()
        ax.axline((middle, middle), slope=1, color="0.4", linestyle=":", linewidth=1)
    ax.set(xlabel=x, ylabel=y)
    return ax


def heatmap(
    ax: "Axes", table: pd.DataFrame, rows: str, columns: str, values: str, low: float = -1
) -> "Axes":
    """A labelled matrix of values from `low` to 1."""
    grid = table.pivot_table(values, rows, columns, sort=False, dropna=False)
    ax.imshow(grid, cmap="PuOr_r" if low < 0 else "Blues", vmin=low, vmax=1, aspect="auto")
    for (i, j), value in np.ndenumerate(grid.to_numpy()):
        colour = "white" if abs(value) > 0.6 else "black"
        ax.text(j, i, f"{value:.2f}", ha="center", va="center", color=colour, fontsize="small")
    ax.set_xticks(range(grid.shape[1]), grid.columns, rotation=35, ha="right")
    ax.set_yticks(range(grid.shape[0]), grid.index)
    ax.set(xlabel=columns, ylabel=rows)
    return ax


def raincloud(ax: "Axes", table: pd.DataFrame, y: str, by: Sequence[str] = ()) -> "Axes":
    """For each group: half a density, a box and the points."""
    series = list(_groups(table, by))
    for at, (part, style) in enumerate(series):
        values = part[y].dropna().to_numpy()
        if len(set(values)) > 1:
            cloud: Any = ax.violinplot([values], [at + 0.08], side="high", showextrema=False)
            cloud["bodies"][0].set(facecolor=style["color"], alpha=0.4)
        line = {"color": "black"}
        ax.boxplot([values], positions=[at], widths=0.08, showfliers=False, medianprops=line)
        jitter = np.arange(len(values)) * 0.618 % 1
        ax.scatter(at - 0.1 - 0.2 * jitter, values, s=8, color=style["color"], alpha=0.6)
    ax.set_xticks(range(len(series)), [style["label"] or "everyone" for _, style in series])
    ax.set(ylabel=y)
    return ax


KINDS: dict[str, Callable[..., "Axes"]] = {
    draw.__name__: draw for draw in (curve, forest, scatter, heatmap, raincloud)
}


@attrs.frozen
class Plot:
    """A figure described in plain data, so that it can be saved and drawn again.

    Attributes:
        kind: The name of a function in this module.
        table: The name of the table to draw.
        options: That function's arguments.
        axes: Settings for `Axes.set`, such as `xlabel` and `ylim`.
        where: Draws only the rows that have these values.
        caption: What the figure shows.
    """

    kind: str = attrs.field(validator=attrs.validators.in_(KINDS))
    table: str
    options: Mapping[str, Any]
    axes: Mapping[str, Any] = attrs.field(factory=dict)
    where: Mapping[str, Any] = attrs.field(factory=dict)
    caption: str = ""

    def draw(self, tables: Mapping[str, pd.DataFrame], ax: "Axes | None" = None) -> "Axes":
        """Draw on `ax`, or on a new figure."""
        import matplotlib

        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(layout="constrained")[1]
        table = tables[self.table]
        for name, value in self.where.items():
            table = table[table[name] == value]
        with matplotlib.rc_context({"text.parse_math": False}):  # users' labels stay text
            KINDS[self.kind](ax, table, **self.options).set(**self.axes)
            ax.spines[["top", "right"]].set_visible(False)
            if ax.get_legend_handles_labels()[0]:
                ax.legend(frameon=False, fontsize="small")
        return ax
