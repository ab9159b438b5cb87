"""Finds the persona presets' BFNE slopes: `python -m simkit.studies.calibrate_presets`.

Table 4 has five BFNE terms, and the models have six and eight slopes, so many sets of slopes fit.
This takes the smallest, with more room for the one slope that the paper found in each model.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from simkit.environments import PersonaBlocks
from simkit.population import Population
from simkit.simulating import simulate
from simkit.studies import calibration_populations, presets, table4

TERMS = [term for term in table4.PUBLISHED.index if "bfne" in term]
_PEOPLE = 12_000
_TOLERANCE = 0.04  # percentage points for one BFNE point
_USUAL_SLOPE, _FOUND_SLOPE = 0.005, 0.02


def bfne_terms(people: Population, seed: int, n: int = _PEOPLE) -> pd.Series:
    """The BFNE terms of Table 4's model in a large simulated sample."""
    from statsmodels.formula.api import ols

    # In this balanced design, least squares gives the mixed model's coefficients.
    blocks = table4.block_table(simulate(PersonaBlocks(), people, n, seed))
    return ols(table4.FORMULA, blocks).fit().params[TERMS]


def calibrate(family: str, found: str) -> dict[str, float]:
    """Slopes for the "valence" or "belief" family, in which the paper found one on `found`."""
    assumed = getattr(calibration_populations, family)()
    names, target = list(assumed.model.free), table4.PUBLISHED.loc[TERMS, family]
    scale = np.array([_FOUND_SLOPE if name == found else _USUAL_SLOPE for name in names])

    def residuals(x: Any) -> Any:
        people = presets.with_bfne(assumed, dict(zip(names, x * scale, strict=True)))
        return np.append((bfne_terms(people, seed=1) - target) / _TOLERANCE, x)

    def jacobian(x: Any) -> Any:  # simulated choices are steps, so the differences must be wide
        return optimize.approx_fprime(x, residuals, 0.5)

    best = optimize.least_squares(residuals, np.zeros(len(names)), jacobian, max_nfev=5, xtol=0.02)
    return dict(zip(names, np.round(best.x * scale, 4).tolist(), strict=True))


def main() -> None:
    """Print each family's slopes, and what they give in a fresh sample beside the paper's."""
    for family, found in (("valence", "self_negative_rate"), ("belief", "self_positive_trait")):
        slopes = calibrate(family, found)
        people = presets.with_bfne(getattr(calibration_populations, family)(), slopes)
        table = {"published": table4.PUBLISHED.loc[TERMS, family], "ours": bfne_terms(people, 2)}
        print(f"{family.upper()}_SLOPES = {slopes}\n{pd.DataFrame(table).round(2)}\n")


if __name__ == "__main__":
    main()
