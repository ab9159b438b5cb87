"""Power by brute force: simulate a study, analyse it, and count."""

from collections.abc import Sequence
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from scipy import special, stats

from simkit import measures
from simkit.covariates import Design, find_term
from simkit.errors import SimkitError, unknown
from simkit.population import Population
from simkit.running.runner import Runner
from simkit.seeds import stream
from simkit.studies import grid
from simkit.studies.analyses import FITTED, Analysis, Analyst
from simkit.studies.grid import Cell, Test
from simkit.studies.rates import mean_error, rate_error, rejection_rate

Correction = Literal["holm", "bonferroni", "fdr", "none"]


def full_names(analyst: Analyst, cell: Cell) -> list[Test]:
    """The tests with their terms written out, or an error if the fitted model lacks one."""
    model, coding = analyst.setup(cell)
    for parameter, _ in analyst.tests:
        if parameter not in model.free:
            raise SimkitError(unknown("free parameter", parameter, model.free))
    return [(p, find_term(term, coding.terms(model.formula_of(p)))) for p, term in analyst.tests]


def true_value(people: Population, test: Test) -> float:
    """A coefficient's true value: 0 if the true model has no such parameter or term."""
    try:
        return people.coefficient(*test)
    except SimkitError:
        return 0.0


def without_effects(people: Population, tests: Sequence[Test]) -> Population:
    """The population with only the tested coefficients at 0."""
    for test in tests:
        if true_value(people, test):
            people = people.with_effect(*test, estimate=0)
    return people


def adjusted(p: Any, correction: Correction) -> Any:
    """P values corrected for multiplicity along the last axis. A failed test counts as 1."""
    p, count = np.nan_to_num(p, nan=1), np.shape(p)[-1]
    if correction == "none" or count == 1:
        return p
    if correction == "fdr":
        return stats.false_discovery_control(p, axis=-1)
    if correction == "bonferroni":
        return np.minimum(p * count, 1)
    order = np.argsort(p, axis=-1)  # statsmodels' Holm collects garbage on every call
    stepped = np.maximum.accumulate(np.sort(p, axis=-1) * np.arange(count, 0, -1), axis=-1)
    return np.minimum(np.take_along_axis(stepped, np.argsort(order, axis=-1), -1), 1)


@attrs.frozen(eq=False, kw_only=True)
class Refits:
    """The job of a power study: one replicate of one cell, with or without the effect."""

    cells: Sequence[Cell]
    analyst: Analyst
    analyses: Sequence[Analysis]
    alpha: float
    correction: Correction = "holm"
    effect_se: float = 0.0
    seed: int = 0

    def __call__(self, index: int, replicate: int, null: bool) -> list[dict[str, Any]]:
        cell = self.cells[index]
        tests, people = full_names(self.analyst, cell), cell.people
        if null:
            people = without_effects(people, tests)
        elif self.effect_se:
            rng = np.random.default_rng(stream(self.seed, 1, replicate))
            drawn = rng.normal(people.coefficient(*tests[0]), self.effect_se)
            people = people.with_effect(*tests[0], estimate=drawn)
        sample = grid.sample(attrs.evolve(cell, people=people), self.seed, replicate)
        found = []
        for analysis in self.analyses:
            rows = self.analyst(analysis, sample)
            p_values, each = np.array([row["p"] for row in rows]), np.arange(len(rows))
            if analysis not in FITTED:  # one measure serves every parameter, and is one test
                p_values, each = np.unique(p_values, return_inverse=True)
            corrected = adjusted(p_values, self.correction)[each]
            found += [
                {"null": null, "analysis": measures.name_of(analysis)}
                | {"parameter": test[0], "term": test[1], "truth": true_value(people, test)}
                | row
                | {"significant": p < self.alpha, "analysed": len(sample.kept)}
                for test, row, p in zip(tests, rows, corrected, strict=True)
            ]
        return found

    def null_cells(self) -> list[int | None]:
        """For each cell, the cell whose null run serves it, or None if it is a null run itself."""
        first: dict[Any, int] = {}
        sources: list[int | None] = []
        for index, cell in enumerate(self.cells):
            tests = full_names(self.analyst, cell)
            rest = tuple(v for k, v in cell.labels.items() if k not in ("d", "estimate"))
            real = self.effect_se or any(true_value(cell.people, test) for test in tests)
            sources.append(first.setdefault(rest, index) if real else None)
        return sources

    def run(self, runner: Runner, replicates: int, nulls: int) -> pd.DataFrame:
        """Every replicate's rows."""
        needed = {source for source in self.null_cells() if source is not None}
        keys = [
            (cell, number, null)
            for cell, number in grid.jobs(self.cells, max(replicates, nulls))
            for null in (False, True)
            if (number < nulls and cell in needed if null else number < replicates)
        ]
        return grid.labelled(self.cells, keys, runner.map("Simulating and fitting", self, keys))

    def summary(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A row for each cell, analysis and test; with several tests, also "any" and "all"."""
        if len(self.analyst.tests) > 1:
            rows = pd.concat([rows, *(_family(rows, how) for how in ("any", "all"))])
        by, sources, table = ["analysis", "parameter", "term"], self.null_cells(), []
        runs = dict(list(rows.groupby(["null", "cell", *by], sort=False)))
        for (null, index, *names), own in runs.items():
            if null:
                continue
            cell = self.cells[index]
            # A coefficient that is 0 already is its own null, with the other effects in place.
            is_null = sources[index] is None or (own["truth"] == 0).all()
            nulls = own if is_null else runs[True, sources[index], *names]
            model = self.analyst.setup(cell)[0]
            comparable = names[0] in FITTED and _same_scale(cell.people, model, names[1])
            table.append(
                {"cell": index, **cell.labels, **dict(zip(by, names, strict=True))}
                | _rates(own, nulls)
                | _accuracy(own if comparable else own[:0])
            )
        return pd.DataFrame(table).sort_values("cell", kind="stable", ignore_index=True)

    def coefficients(self, rows: pd.DataFrame) -> pd.DataFrame:
        """How well hierarchical fits estimate every coefficient, tested or not."""
        table = []
        fitted = rows[~rows["null"] & rows["everything"].notna()]
        for index, own in fitted.groupby("cell"):
            cell, stacked = self.cells[index], np.array(own["everything"].tolist())
            model, coding = self.analyst.setup(cell)
            labels = Design.of(model, cell.people.recruit(2, 0), coding).labels
            for label, (estimate, se, df) in zip(labels, stacked.transpose(2, 1, 0), strict=True):
                known = _same_scale(cell.people, model, label[0])
                truth = true_value(cell.people, label) if known else np.nan
                if label == tuple(own[["parameter", "term"]].iloc[0]):
                    truth = own["truth"].to_numpy() if known else truth
                each = pd.DataFrame({"estimate": estimate, "se": se, "df": df, "truth": truth})
                each["significant"] = np.abs(estimate / se) > special.stdtrit(
                    df, 1 - self.alpha / 2
                )
                table.append(
                    {"cell": index, **cell.labels, "parameter": label[0], "term": label[1]}
                    | {"truth": np.mean(truth), "mean_se": se.mean(), "fits": len(each)}
                    | {"significant": each["significant"].mean()}
                    | {"significant_mc_se": rate_error(each["significant"].mean(), len(each))}
                    | _accuracy(each.dropna())
                )
        return pd.DataFrame(table)


def _same_scale(people: Population, model: Any, parameter: str) -> bool:
    own, fitted = people.model.free.get(parameter), model.free.get(parameter)
    return own is not None and fitted is not None and own.scale == fitted.scale


def _family(rows: pd.DataFrame, how: str) -> pd.DataFrame:
    keys = ["null", "cell", "replicate", "analysis"]
    order = pd.CategoricalDtype(["ok", "warning", "failed"], ordered=True)
    joined = rows.astype({"status": order}).groupby(keys, sort=False)
    worst = {"significant": how, "status": "max", "analysed": "first"}
    return joined.agg(worst).reset_index().astype({"status": str}).assign(parameter=how, term="")


def _rates(rows: pd.DataFrame, nulls: pd.DataFrame) -> dict[str, Any]:
    (power, error), (false, false_error) = rejection_rate(rows), rejection_rate(nulls)
    return {
        "power": power,
        "mc_se": error,
        "false_positive_rate": false,
        "false_positive_mc_se": false_error,
        "failed": int((rows["status"] == "failed").sum()),
        "warnings": int((rows["status"] == "warning").sum()),
        "null_failed": int((nulls["status"] == "failed").sum()),
        "replicates": len(rows),
        "analysed": rows["analysed"].mean(),
    }


def _accuracy(rows: pd.DataFrame) -> dict[str, Any]:
    rows = rows.dropna(subset="estimate")
    error = rows["estimate"] - rows["truth"]
    covered = (error.abs() <= special.stdtrit(rows["df"], 0.975) * rows["se"]).mean()
    found = rows[rows["significant"].astype(bool) & (rows["truth"] != 0)]
    size = found["estimate"].abs() / found["truth"].abs().mean()
    wrong = (found["estimate"] * found["truth"] < 0).mean()
    return {
        "bias": error.mean(),
        "bias_mc_se": mean_error(error),
        "coverage": covered,
        "coverage_mc_se": rate_error(covered, len(rows)) if len(rows) else np.nan,
        "exaggeration": size.mean(),
        "exaggeration_mc_se": mean_error(size),
        "wrong_sign": wrong,
        "wrong_sign_mc_se": rate_error(wrong, len(found)) if len(found) else np.nan,
    }
