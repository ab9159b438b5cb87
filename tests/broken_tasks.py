"""Tasks with one mistake each. `BROKEN` names the check that is meant to catch it."""

import attrs
import jax
import jax.numpy as jnp
import numpy as np

import simkit as sk


@attrs.frozen
class Sound(sk.Environment):
    best: float = sk.knob(0.8, 0, 1)

    actions = ("left", "right")
    n_trials = 60

    @property
    def columns(self):
        return {
            "block": sk.Column("cue", count=3),
            "reward": sk.Column("outcome", values=(0, 1), probability="p_reward"),
            "p_reward": sk.Column("hidden", limits=(0, 1)),
        }

    def reset(self, key, person):
        return jnp.tile(jnp.array([self.best, 1 - self.best]), (60, 1))

    def observe(self, state, trial):
        return {"block": trial // 20 + 1}

    def rewarded(self, key, chance):
        return jax.random.uniform(key) < chance

    def step(self, state, trial, action, key):
        chance = state[trial, action]
        return state, {"reward": self.rewarded(key, chance), "p_reward": chance}

    def net(self, action, outcome):
        return outcome.reward


class ForgetsAColumn(Sound):
    def step(self, state, trial, action, key):
        return state, {"reward": self.rewarded(key, state[trial, action])}


class DrawsItsScheduleWithNumPy(Sound):
    def reset(self, key, person):
        return jnp.asarray(np.random.default_rng().uniform(size=(60, 2)))


class IgnoresTheKey(Sound):
    def step(self, state, trial, action, key):
        return super().step(state, trial, action, jax.random.key(trial))


class CountsBlocksFromZero(Sound):
    def observe(self, state, trial):
        return {"block": trial // 20}


@attrs.frozen
class LetsChancesDriftPastOne(Sound):
    drift: float = sk.knob(0.1, 0, 1)

    def reset(self, key, person):
        return super().reset(key, person) + self.drift * jnp.linspace(0, 1, 60)[:, None]


class OutlastsItsSchedule(Sound):
    def reset(self, key, person):
        return super().reset(key, person)[:59]


class StopsBeforeTheLastBlock(Sound):
    n_trials = 40


class ComparesTheWrongWay(Sound):
    def rewarded(self, key, chance):
        return jax.random.uniform(key) > chance


class UsesOneKeyForEveryTrial(Sound):
    def reset(self, key, person):
        return super().reset(key, person), jax.random.key_data(key)

    def step(self, state, trial, action, key):
        return state, super().step(state[0], trial, action, jax.random.wrap_key_data(state[1]))[1]


BROKEN = [
    (ForgetsAColumn, "runs", "'p_reward'"),
    (DrawsItsScheduleWithNumPy, "same_seed", "with the same seed"),
    (IgnoresTheKey, "other_seed", "the same trials"),
    (CountsBlocksFromZero, "ranges", "block is 0"),
    (LetsChancesDriftPastOne, "ranges", "p_reward is 1."),
    (OutlastsItsSchedule, "length", "index 59 is out of bounds"),
    (StopsBeforeTheLastBlock, "length", "reached only 2"),
    (ComparesTheWrongWay, "frequencies", "against a stated"),
    (UsesOneKeyForEveryTrial, "frequencies", "against a stated"),
]
