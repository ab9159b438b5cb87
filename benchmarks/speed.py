"""Times simkit beside plain JAX and Numba, on one core. Run it on an idle machine.

pip install numba && python benchmarks/speed.py
"""

import time

import psutil

from simkit.running import worker

psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
worker.prepare()  # XLA as in a study's workers; the plain JAX baseline gets the same

import baselines  # noqa: E402
import jax  # noqa: E402
import numpy as np  # noqa: E402

import simkit as sk  # noqa: E402
from simkit.agents import LapseDecayLearner  # noqa: E402
from simkit.engine.likelihood import Likelihood  # noqa: E402
from simkit.environments import DriftingBandit, ThreatSchedule  # noqa: E402
from simkit.inference import individual  # noqa: E402
from simkit.model import model_of  # noqa: E402
from simkit.studies import calibration_populations  # noqa: E402

TASK, PEOPLE = DriftingBandit(threat=ThreatSchedule()), calibration_populations.bandit()


def best(function, repeats=5):
    """The shortest warm time, and the result."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times[1:]), result


def arrays(likelihood):
    return [likelihood.series.columns[name] for name in ("choice", "reward", "punishment")]


def gradients():
    seconds = {}
    for n in (5000, 132):
        data = sk.simulate(TASK, PEOPLE, n, seed=1)
        likelihood, free = Likelihood.of(PEOPLE.model, data), data.truth.to_numpy()
        seconds[n], ours = best(lambda: likelihood.gradients(free, linked=False), 15)  # noqa: B023
    with jax.enable_x64(True):
        inputs = jax.device_put([free, *arrays(likelihood)])
        plain, theirs = best(lambda: jax.block_until_ready(baselines.jax_gradient(*inputs)), 15)
    np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-7, atol=1e-8)
    each = {n: 1e9 * value / n / 400 for n, value in seconds.items()}
    print(
        f"Gradient, 132 people: {plain / seconds[132]:.2f}x plain JAX ({each[132]:.0f} ns a trial)"
    )
    print(f"Gradient, 5,000 people: {each[5000] / each[132]:.2f}x that cost a trial")


def simulation():
    agent = LapseDecayLearner()
    values = np.array(list(model_of(agent)[1].values()))
    ours, table = best(lambda: sk.simulate(TASK, agent, 1000, seed=1).trials)
    loop, other = best(lambda: baselines.numba_simulate(values, 1000))
    shared = ["reward", "punishment", "accuracy", "shock"]
    np.testing.assert_allclose(table[shared].mean(), other[shared].mean(), atol=0.01)
    print(f"Simulating 1,000 people into a table: {loop / ours:.2f}x a Numba loop")


def maximum_likelihood():
    likelihood = Likelihood.of(PEOPLE.model, sk.simulate(TASK, PEOPLE, 132, seed=1))
    starts = individual.starting_points(np.zeros(6), 8, np.random.default_rng(1))
    objective = individual.Objective(likelihood, np.zeros(6), np.zeros(6))
    ours, optima = best(lambda: individual.optimise(objective, PEOPLE.model, starts), 1)
    baselines.numba_ml(starts[:1], *(array[:1] for array in arrays(likelihood)))
    start = time.perf_counter()
    gain = optima.log_lik - baselines.numba_ml(starts, *arrays(likelihood))
    print(
        f"Per-person ML: {(time.perf_counter() - start) / ours:.2f}x Numba with SciPy; optima "
        f"better by over 0.01 for {(gain > 0.01).sum()} people, worse for {(gain < -0.01).sum()}"
    )


def stepping():
    def play():
        episode = sk.Episode(TASK, LapseDecayLearner(), seed=1)
        while not episode.done:
            episode.step()

    print(f"Episode.step: {400 / best(play)[0]:,.0f} steps a second")


if __name__ == "__main__":
    for benchmark in (gradients, simulation, maximum_likelihood, stepping):
        benchmark()
