"""Agents with one mistake each. `BROKEN` names the check that is meant to catch it."""

import math

import attrs
import jax
import jax.numpy as jnp
import numpy as np

import simkit as sk


@attrs.frozen
class Sound(sk.Agent):
    rate: float = sk.parameter(0.3)
    beta: float = sk.parameter(3.0, (0, math.inf), fit=(0, 20))

    def initial_state(self, options):
        return jnp.zeros(options)

    def policy(self, state, cue):
        return jax.nn.log_softmax(self.beta * state)

    def update(self, state, cue, action, outcome):
        return state + sk.chosen(action, state) * self.rate * (outcome.net - state)


class BranchesInPython(Sound):
    def update(self, state, cue, action, outcome):
        rate = self.rate if outcome.net > 0 else self.rate / 2
        return state + sk.chosen(action, state) * rate * (outcome.net - state)


class AssignsInPlace(Sound):
    def update(self, state, cue, action, outcome):
        state[action] += self.rate * (outcome.net - state[action])
        return state


class PeeksAtTheAnswer(Sound):
    def policy(self, state, cue):
        return jax.nn.log_softmax(self.beta * state + cue.p_reward)


class ReturnsOneValue(Sound):
    def update(self, state, cue, action, outcome):
        return state[action] + self.rate * (outcome.net - state[action])


class StartsFromIntegers(Sound):
    def initial_state(self, options):
        return jnp.array([0] * options)


class DrawsItsOwnNoise(Sound):
    def policy(self, state, cue):
        return jax.nn.log_softmax(self.beta * state + np.random.default_rng().normal(size=3))


class EditsItsState(Sound):
    def initial_state(self, options):
        return {"values": jnp.zeros(options)}

    def policy(self, state, cue):
        return super().policy(state["values"], cue)

    def update(self, state, cue, action, outcome):
        state["values"] = super().update(state["values"], cue, action, outcome)
        return state


class ForgetsTheLog(Sound):
    def policy(self, state, cue):
        return jax.nn.softmax(self.beta * state)


@attrs.frozen
class LapseNotShared(Sound):
    lapse: float = sk.parameter(0.0)

    def policy(self, state, cue):
        return jnp.log((1 - self.lapse) * jax.nn.softmax(self.beta * state) + self.lapse)


class DividesByZeroTemperature(Sound):
    def policy(self, state, cue):
        return jax.nn.log_softmax(state / self.beta)


class ErrorHasTheWrongSign(Sound):
    def update(self, state, cue, action, outcome):
        return state + sk.chosen(action, state) * self.rate * (state - outcome.net)


class NeverNormalisesItsBelief(Sound):
    def initial_state(self, options):
        return jnp.ones(options)

    def policy(self, state, cue):
        return jax.nn.log_softmax(self.beta * state / state.sum())

    def update(self, state, cue, action, outcome):
        agrees = sk.chosen(action, state) == (outcome.net > 0)
        return state * jnp.where(agrees, 0.5 + self.rate / 4, 0.5 - self.rate / 4)


class HidesAnUndefinedMean(Sound):
    def initial_state(self, options):
        return jnp.zeros(options), jnp.zeros(options)

    def policy(self, state, cue):
        return super().policy(jnp.nan_to_num(state[1]), cue)

    def update(self, state, cue, action, outcome):
        pulls, means = state
        pulled = sk.chosen(action, pulls)
        return pulls + pulled, (pulls * means + pulled * outcome.net) / (pulls + pulled)


class CountsTrialsOutsideItsState(Sound):
    seen = []  # noqa: RUF012

    def initial_state(self, options):
        self.seen.clear()
        return jnp.zeros(options)

    def update(self, state, cue, action, outcome):
        self.seen.append(1)
        return state + sk.chosen(action, state) * self.rate / len(self.seen) * (outcome.net - state)


@attrs.frozen
class WritesItsOwnSoftmax(Sound):
    sensitivity: float = sk.parameter(5.0, (0, 30))

    def policy(self, state, cue):
        weights = jnp.exp(self.beta * self.sensitivity * state)
        return jnp.log(weights / weights.sum())


@attrs.frozen
class TakesTheRootOfZero(Sound):
    bonus: float = sk.parameter(0.5)

    def policy(self, state, cue):
        return jax.nn.log_softmax(self.beta * state + self.bonus * jnp.sqrt(state**2))


class StopsTheGradient(Sound):
    def update(self, state, cue, action, outcome):
        error = jax.lax.stop_gradient(outcome.net - state)
        return state + sk.chosen(action, state) * self.rate * error


@attrs.frozen
class NeverReadsAParameter(Sound):
    loss_rate: float = sk.parameter(0.3)

    def update(self, state, cue, action, outcome):
        rate = jnp.where(outcome.net > 0, self.rate, self.rate)
        return state + sk.chosen(action, state) * rate * (outcome.net - state)


@attrs.frozen
class BiasesEveryOption(Sound):
    bias: float = sk.parameter(0.0, (-3, 3))

    def policy(self, state, cue):
        return jax.nn.log_softmax(self.beta * state + self.bias)


class CountsActionsFromOne(Sound):
    def update(self, state, cue, action, outcome):
        return state + sk.chosen(action - 1, state) * self.rate * (outcome.net - state)


class BreaksTiesByPosition(Sound):
    def policy(self, state, cue):
        return sk.softmax_with_lapse(self.beta * sk.chosen(state.argmax(), state), 0.1)


BETA_BY_FEEDBACK = sk.Model(Sound).with_split("beta", "correct_word", ("positive", "negative"))

BROKEN = [
    (BranchesInPython, "runs", "jnp.where(outcome.net > 0"),
    (AssignsInPlace, "runs", "state[action] +="),
    (PeeksAtTheAnswer, "runs", "cue.p_reward"),
    (ReturnsOneValue, "state_shape", "changed the state's shape"),
    (StartsFromIntegers, "state_shape", "whole numbers"),
    (BETA_BY_FEEDBACK, "no_leak", "policy reads beta"),
    (DrawsItsOwnNoise, "purity", "in a rerun"),
    (EditsItsState, "purity", "update changed the state"),
    (ForgetsTheLog, "probabilities", "sum to 4.18"),
    (LapseNotShared, "probabilities", "sum to"),
    (DividesByZeroTemperature, "probabilities", "nan"),
    (ErrorHasTheWrongSign, "stability", "with the history repeated"),
    (HidesAnUndefinedMean, "stability", "state[1] is"),
    (NeverNormalisesItsBelief, "stability", "nan"),
    (CountsTrialsOutsideItsState, "stepping", "when stepped"),
    (WritesItsOwnSoftmax, "single_precision", "in float32"),
    (TakesTheRootOfZero, "gradients", "gradient in rate is nan"),
    (StopsTheGradient, "gradients", "changes at the rate"),
    (NeverReadsAParameter, "influence", "changed with loss_rate."),
    (BiasesEveryOption, "influence", "changed with bias."),
    (CountsActionsFromOne, "relabelling", "Renamed"),
    (BreaksTiesByPosition, "relabelling", "on trial 1"),
]
