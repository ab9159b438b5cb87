"""A design study's replicates, as a comparison in tables, plain words and figures."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from simkit.plots import Plot
from simkit.results import Result
from simkit.studies import words
from simkit.studies.grid import Cell
from simkit.studies.rates import mean_error, rate_error

if TYPE_CHECKING:
    from simkit.studies.design import DesignStudy


def _comparison(study: "DesignStudy", cells: Sequence[Cell], rows: pd.DataFrame) -> pd.DataFrame:
    """Each design's result, and its paired difference from the reference."""
    values = rows.pivot(index="replicate", columns="cell", values="value")
    failed = (rows["status"] == "failed").groupby(rows["cell"]).sum()
    values.loc[:, failed == len(values)] = np.nan
    table = []
    for index, cell in enumerate(cells):
        own, gap = values[index], values[index] - values[0]
        error, gap_error = mean_error(own), mean_error(gap)
        if study.recover is None:  # rates are never certain, even when every replicate agrees
            floor = rate_error(0, len(own))
            error, gap_error = np.maximum(error, floor), np.maximum(gap_error, floor * bool(index))
        table.append(
            {**cell.labels, "trials": cell.task.n_trials, "cost": cell.n * study.cost.of(cell.task)}
            | {study.goal.name: own.mean(), "mc_se": error, "difference": gap.mean()}
            | {"lower": gap.mean() - 1.96 * gap_error, "upper": gap.mean() + 1.96 * gap_error}
            | {"failed": failed[index], "replicates": len(own), "task": words.task_words(cell.task)}
        )
    return pd.DataFrame(table)


def _sentence(study: "DesignStudy", row: Mapping[str, Any], first: bool) -> str:
    value = row[study.goal.name]
    start = f"{row['design']} ({row['n']:,} people, {row['trials']} trials)"
    if np.isnan(value):
        return f"{start}: every fit failed, so there is no figure."
    verdict = (
        "better" if row["lower"] > 0 else "worse" if row["upper"] < 0 else "not clearly different"
    )
    ends = f"{row['lower']:+.2f} to {row['upper']:+.2f}"
    gap = f", {verdict}: {row['difference']:+.2f} (95% interval {ends})"
    return f"{start}: {study.goal.name.replace('_', ' ')} {value:.2f}{'' if first else gap}."


def _savings(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    if "sample_size" not in tables:
        return []
    needed = tables["sample_size"]
    return [
        f"For {row.target:.0%} power, {row.design} needs about {row.n:,.0f} people against "
        f"{needed['n'].iloc[0]:,.0f}: {row.factor:.2f} times as many (95% interval "
        f"{row.factor_lower:.2f} to {row.factor_upper:.2f}), extrapolated from the sizes simulated."
        for row in needed[1:].dropna().nsmallest(3, "factor").itertuples()
    ]


def _side_effects(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    if "other_effects" not in tables:
        return []
    effects = tables["other_effects"].query("term != 'Intercept' and people_factor > 1.25")
    return [
        f"{design} needs more people for other effects: "
        + ", ".join(
            f"{r.parameter} {r.term} ({r.people_factor:.1f} times)" for r in own.itertuples()
        )
        + "."
        for design, own in effects.groupby("design", sort=False)
    ]


def result(
    study: "DesignStudy", cells: Sequence[Cell], rows: pd.DataFrame, more: dict[str, pd.DataFrame]
) -> Result:
    """The finished result."""
    table, searched = _comparison(study, cells, rows), "search" in more
    if "power" in more:
        rates = more["power"][["false_positive_rate", "false_positive_mc_se"]]
        table = pd.concat([table.iloc[:, :6], rates, table.iloc[:, 6:]], axis=1)
    tables = {
        "designs": table,
        **more,
        "replicates": rows.drop(columns="everything", errors="ignore"),
    }
    lines = [_sentence(study, row, i == 0) for i, row in enumerate(table.to_dict("records"))]
    best = table[study.goal.name].nlargest(words.MOST_SENTENCES).index
    shown = sorted({0, *best, len(lines) - 1})
    found = [f"The search's winner is {table['task'].iloc[-1]}."] * searched
    ranges = ", ".join(
        f"{knob} ({low:g} to {high:g})" for knob, (low, high) in study.search.items()
    )
    return Result(
        title=f"Designs compared at equal cost, by {study.goal.words}",
        answer=[*found, *_savings(more), *(lines[i] for i in shown)],
        tables={k: own.drop(columns="cell", errors="ignore") for k, own in tables.items()},
        plots={
            "designs": Plot(
                "forest",
                "designs",
                {"labels": ["design"], "x": "difference"},
                {"xlabel": f"Gain in {study.goal.name.replace('_', ' ')} over the reference"},
                caption="Paired differences at equal cost, with 95% simulation intervals.",
            )
        },
        methods=words.paragraph(
            [
                words.opening(study.task, study.people, study.vary),
                study.participants.describe(),
                f"We searched {ranges} with simulation-based forecasts." if ranges else "",
                f"We tried {study.schedules} concrete schedules." if study.schedules else "",
                f"Each design got the people that {table['cost'].iloc[0]:,.0f} {study.cost.unit} "
                f"would buy. We measured {study.goal.words} by hierarchical fits of "
                f"{study.replicates} simulated studies a design, with shared random numbers"
                f"{' that the search had not used' * searched}.",
            ]
        ),
        warnings=[*words.failures(rows, "design"), *_side_effects(more)],
    )
