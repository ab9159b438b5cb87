"""Independent random streams, each a pure function of a seed and a path."""

import numpy as np

from simkit.errors import SimkitError

Seed = int | np.random.SeedSequence | None


def stream(seed: Seed, *path: int) -> np.random.SeedSequence:
    """The stream at `path` below `seed`. Unlike `spawn`, asking again gives the same one."""
    if not isinstance(seed, np.random.SeedSequence):
        if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
            raise SimkitError(f"A seed must be a whole number, 0 or more, not {seed!r}.")
        seed = np.random.SeedSequence(seed)
    return np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, *path))


def concrete(seed: int | None) -> int:
    """The seed itself, or a fresh one that can be reported."""
    stream(seed)
    return int(np.random.default_rng().integers(2**31)) if seed is None else int(seed)
