"""`bandit4arm_lapse_decay` as a careful user would write it without simkit.

Data are arrays of people by conditions by trials. Parameters are in the order of the model's.
"""

import math

import jax
import jax.numpy as jnp
import numba
import numpy as np
import pandas as pd
from scipy import optimize, special

UPPER = np.array([1, 1, 30, 30, 1, 1.0])


def _jax_series(p, choice, reward, punishment):
    def trial(values, now):
        (good, bad), (action, r, q) = values, now
        chance = (1 - p[4]) * jax.nn.softmax(good + bad)[action] + p[4] / 4
        arm = jnp.arange(4) == action
        good = jnp.where(arm, good + p[0] * (p[2] * r - good), (1 - p[5]) * good)
        bad = jnp.where(arm, bad + p[1] * (-p[3] * q - bad), (1 - p[5]) * bad)
        return (good, bad), jnp.log(chance)

    return jax.lax.scan(trial, (jnp.zeros(4), jnp.zeros(4)), (choice, reward, punishment))[1].sum()


@jax.jit
@jax.vmap
@jax.value_and_grad
def jax_gradient(p, *series):
    return jax.vmap(_jax_series, (None, 0, 0, 0))(p, *series).sum()


@numba.njit(fastmath=True, inline="always")
def _learn(p, good, bad, action, r, q):
    for arm in range(4):
        if arm == action:
            good[arm] += p[0] * (p[2] * r - good[arm])
            bad[arm] += p[1] * (-p[3] * q - bad[arm])
        else:
            good[arm] *= 1 - p[5]
            bad[arm] *= 1 - p[5]


@numba.njit(fastmath=True)
def numba_loss(p, choice, reward, punishment):
    total = 0.0
    for c in range(len(choice)):
        good, bad = np.zeros(4), np.zeros(4)
        for t in range(choice.shape[1]):
            action, weights = choice[c, t], 0.0
            for arm in range(4):
                weights += np.exp(good[arm] + bad[arm] - good[action] - bad[action])
            total -= np.log((1 - p[4]) / weights + p[4] / 4)
            _learn(p, good, bad, action, reward[c, t], punishment[c, t])
    return total


def numba_ml(starts, *series):
    """Each person's best log-likelihood from L-BFGS-B at every link-scale start."""
    bounds = [(1e-6, upper - 1e-6) for upper in UPPER]
    return -np.array(
        [
            min(
                optimize.minimize(numba_loss, x, own, "L-BFGS-B", bounds=bounds).fun
                for x in special.ndtr(starts) * UPPER
            )
            for own in zip(*series, strict=True)
        ]
    )


@numba.njit(fastmath=True)
def _numba_play(p, people, rng):
    out, weights = np.empty((10, people * 400)), np.empty(4)
    for person in range(people):
        z, values = rng.normal(0, 0.9045, (2, 2, 4)), np.zeros((2, 2, 4))
        chances = np.empty((2, 4))
        for t in range(400):
            c = (person + t // 50) % 2
            for arm in range(4):
                weights[arm] = np.exp(values[c, 0, arm] + values[c, 1, arm])
                for kind in range(2):
                    chances[kind, arm] = 0.25 * math.erfc(-z[c, kind, arm] / 2**0.5)
                    z[c, kind, arm] = 0.98 * z[c, kind, arm] + 0.18 * rng.standard_normal()
            luck, action, total, best = rng.random(), -1, weights.sum(), -1.0
            while luck >= 0 and action < 3:
                action += 1
                luck -= (1 - p[4]) * weights[action] / total + p[4] / 4
            for arm in range(4):
                best = max(best, chances[0, arm] - chances[1, arm])
            good, bad = chances[0, action], chances[1, action]
            r, q = 1.0 * (rng.random() < good), 1.0 * (rng.random() < bad)
            _learn(p, values[c, 0], values[c, 1], action, r, q)
            shock = c == 1 and t % 50 == (14 if t // 100 % 2 else 32)
            row = (action + 1.0, 1.0 * c, 1.0 * shock, r, q, t // 50 + 1.0, good, bad)
            for column in range(8):
                out[column, person * 400 + t] = row[column]
            out[8, person * 400 + t], out[9, person * 400 + t] = good - bad >= best, r - q
    return out


def numba_simulate(p, people):
    """The table that simkit gives for the published design."""
    names = ["choice", "condition", "shock", "reward", "punishment", "block"]
    names += ["p_reward", "p_punishment", "accuracy", "net"]
    table = dict(zip(names, _numba_play(p, people, np.random.default_rng(1)), strict=True))
    table["condition"] = pd.Categorical.from_codes(
        table["condition"].astype(int), ["safe", "threat"]
    )
    table |= {name: table[name].astype(int) for name in ("choice", "block")}
    ids = {"subject": np.repeat(np.arange(people), 400), "trial": np.tile(np.arange(400), people)}
    return pd.DataFrame(ids | table, copy=False)
