"""Maximises a noisy, costly score over a box of knobs, by optimising a smooth stand-in for it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import interpolate, optimize, stats

from simkit.inference.gaussian import Array

_ROUNDS, _FINALISTS = 3, 4


def _peak(points: Array, scores: Array, rng: np.random.Generator) -> tuple[Array, Any]:
    """Where a smoothed surface through the scores is highest, and that surface."""
    good = np.isfinite(scores)
    # Dreadful designs all count as merely bad, so that they do not bend the rest.
    level = np.maximum(np.where(good, scores, -np.inf), np.quantile(scores[good], 0.1))
    surface = interpolate.RBFInterpolator(points, level, kernel="cubic", smoothing=0.15)
    best = optimize.differential_evolution(
        lambda x: -surface(np.reshape(x, (points.shape[1], -1)).T),
        [(0, 1)] * points.shape[1],
        rng=rng,
        vectorized=True,
        updating="deferred",
        polish=False,
        tol=1e-4,
    )
    return best.x, surface


def search(
    score: Callable[[Array], Array], width: int, evaluations: int, rng: np.random.Generator
) -> Array:
    """A few of the best points in the unit box. `score` takes many points, and may give NaN.

    Half of the evaluations cover the box. The rest close in on the peak, round by round.
    """
    first = max(evaluations // 2, 2 * width + 2)
    points = stats.qmc.LatinHypercube(width, rng=rng).random(first)
    scores = score(points)
    if not np.isfinite(scores).any():
        return np.empty((0, width))
    for number in range(_ROUNDS):
        peak = _peak(points, scores, rng)[0]
        count = max((evaluations - first) // _ROUNDS, 1)
        more = np.clip(peak + rng.normal(0, 0.25 * 0.7**number, (count, width)), 0, 1)
        points, scores = np.vstack([points, more]), np.append(scores, score(more))
    peak, surface = _peak(points, scores, rng)
    smoothed = np.where(np.isfinite(scores), surface(points), -np.inf)
    return np.vstack([peak, points[np.argsort(-smoothed)[: _FINALISTS - 1]]])
