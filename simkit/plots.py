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
_GUIDE: dict[str, Any] = {"color": "0.4", "linestyle": ":", "linewidth": 1}
_DASHES = ("-", "--", "-.", (0, (3, 1, 1, 1, 1, 1)))


def _groups(
    table: pd.DataFrame, by: Sequence[str]
) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Each series with its style. Only columns that vary appear in the label."""
    varying = [name for name in by if table[name].nunique() > 1]
    parts = table.groupby(varying, sort=False, dropna=False) if varying else [((), table)]
    for (key, part), colour, marker in zip(
        parts, itertools.cycle(COLOURS), itertools.cycle(MARKERS), strict=False
    ):
        words = [
            v if isinstance(v, str) else f"{k} = {v}" for k, v in zip(varying, key, strict=True)
        ]
        yield part, {"color": colour, "marker": marker, "label": ", ".join(words) or None}


def _aside(index: int, count: int) -> float:
    """How far one of several series sits from the tick that they share."""
    return 0.6 * ((index + 0.5) / count - 0.5)


def _name_ticks(ax: "Axes", names: Sequence[Any]) -> None:
    labels = [str(name) for name in names]
    crowded = len(labels) * max(map(len, labels), default=0) > 42
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(labels)), labels, **(slant if crowded else {}))
    ax.set_xlim(-0.5, len(labels) - 0.5)


def curve(
    ax: "Axes",
    table: pd.DataFrame,
    x: str,
    y: str,
    se: str | None = None,
    by: Sequence[str] = (),
    guide: float | None = None,
) -> "Axes":
    """`y` against `x`, with 95% bands or bars from `se`, and a level `guide`.

    Points are joined if `x` is a number, and set side by side if it is a label.
    """
    series, numeric = list(_groups(table, by)), pd.api.types.is_numeric_dtype(table[x])
    levels = pd.Index(table[x].unique())
    for index, (part, style) in enumerate(series):
        part = part.sort_values(x) if numeric else part
        at = part[x] if numeric else levels.get_indexer(part[x]) + _aside(index, len(series))
        half = 1.96 * part[se] if se else 0
        style["linestyle"] = _DASHES[index % len(_DASHES)] if numeric else ""
        if numeric and len(part) > 7:
            ax.plot(at, part[y], **(style | {"marker": None}))
            band = (part[y] - half, part[y] + half)
            ax.fill_between(at, *band, color=style["color"], alpha=0.18, linewidth=0)
        else:
            ax.errorbar(at, part[y], half if se else None, capsize=3, markersize=5, **style)
    if not numeric:
        _name_ticks(ax, levels)
    elif len(levels) <= 7 and (np.diff(np.sort(levels)) > np.ptp(levels) / 15).all():
        ax.set_xticks(levels)
    if guide is not None:
        ax.axhline(guide, **_GUIDE)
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
        y = row[part.index] + _aside(index, len(series))
        ax.hlines(y, part[lower], part[upper], color=style["color"])
        ax.plot(part[x], y, linestyle="", **style)
    if guide is not None:
        ax.axvline(guide, **_GUIDE)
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
        ax.axline((middle, middle), slope=1, **_GUIDE)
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
        text = "" if np.isnan(value) else f"{value:.2f}"
        ax.text(j, i, text, ha="center", va="center", color=colour, fontsize="small")
    _name_ticks(ax, grid.columns)
    ax.set_yticks(range(grid.shape[0]), grid.index)
    ax.set(xlabel=columns, ylabel=rows)
    return ax


def raincloud(
    ax: "Axes", table: pd.DataFrame, y: str, by: Sequence[str] = (), guide: float | None = None
) -> "Axes":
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
    _name_ticks(ax, [style["label"] or "everyone" for _, style in series])
    if guide is not None:
        ax.axhline(guide, **_GUIDE)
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
        small: Whether a report shows it beside others. By default, scatters and rainclouds are.
    """

    kind: str = attrs.field(validator=attrs.validators.in_(KINDS))
    table: str
    options: Mapping[str, Any]
    axes: Mapping[str, Any] = attrs.field(factory=dict)
    where: Mapping[str, Any] = attrs.field(factory=dict)
    caption: str = ""
    small: bool = attrs.field()

    @small.default
    def _shows_people(self) -> bool:
        return self.kind in ("scatter", "raincloud")

    def _rows(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        table = tables[self.table]
        for name, value in self.where.items():
            table = table[table[name] == value]
        return table

    def size(self, tables: Mapping[str, pd.DataFrame]) -> tuple[float, float]:
        """A width and height in inches: one column of a journal's page if `small`, else two."""
        if self.kind == "forest":
            return 6.0, min(0.8 + 0.28 * len(self._rows(tables)), 12)
        return (3.3, 2.7) if self.small else (6.0, 4.4 if self.kind == "heatmap" else 3.6)

    def draw(self, tables: Mapping[str, pd.DataFrame], ax: "Axes | None" = None) -> "Axes":
        """Draw on `ax`, or on a new figure."""
        import matplotlib

        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(figsize=self.size(tables), layout="constrained")[1]
        with matplotlib.rc_context({"text.parse_math": False}):  # users' labels stay text
            if len(rows := self._rows(tables)):
                KINDS[self.kind](ax, rows, **self.options).set(**self.axes)
            else:
                ax.text(0.5, 0.5, "Nothing to show", ha="center", transform=ax.transAxes)
            ax.spines[["top", "right"]].set_visible(False)
            if labels := ax.get_legend_handles_labels()[1]:
                # Above the axes, where its markers cannot be taken for data.
                columns = max(1, (45 if self.small else 90) // (max(map(len, labels)) + 8))
                place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1)}
                ax.legend(frameon=False, fontsize="small", ncols=columns, **place)
        return ax
