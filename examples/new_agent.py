"""Defines a new agent, then checks, simulates, fits and recovers it."""

import math

import attrs
import jax
import jax.numpy as jnp

import simkit as sk
from simkit.environments import ReversalBandit
from simkit.studies import RecoveryStudy
from simkit.testing import check_agent, claim_raises


@attrs.frozen
class Regretful(sk.Agent):
    """Learns from what it chose, and assumes that other options would have done the opposite."""

    rate: float = sk.parameter(0.4)
    regret: float = sk.parameter(0.3)
    inverse_temperature: float = sk.parameter(2.0, (0, math.inf), fit=(0, 10))

    def initial_state(self, options):
        return jnp.zeros(options)

    def policy(self, state, cue):
        return jax.nn.log_softmax(self.inverse_temperature * state)

    def update(self, state, cue, action, outcome):
        chosen = sk.chosen(action, state)
        error = jnp.where(chosen, outcome.net, -outcome.net) - state
        rate = jnp.where(chosen, self.rate, self.regret * self.rate)
        return sk.with_signals(state + rate * error, prediction_error=sk.pick(action, error))


if __name__ == "__main__":
    task = ReversalBandit()

    print(*check_agent(Regretful, task), sep="\n")
    claim_raises(Regretful, task, "inverse_temperature", "stay_after_win")

    people = sk.Population.around(Regretful(), sd=0.5)
    data = sk.simulate(task, people, n=48, seed=1)
    print(sk.fit(sk.Model(Regretful), data, seed=1))

    study = RecoveryStudy(task, people, n=48, replicates=2, methods="hierarchical", retest=False)
    print(study.run(seed=1).table.round(2).to_string())
