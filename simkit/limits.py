"""Sizes past which a request is refused at once. Each is well above real use."""

from numbers import Integral

import psutil

from simkit.errors import SimkitError

LIMITS = {
    "people": 200_000,
    "trials": 100_000,
    "parameters": 40,
    "cells": 10_000,
    "replicates": 1_000_000,
}
_BYTES_A_TRIAL = 200


def require_size(**sizes: int) -> None:
    """Raise unless each size is a whole number within `LIMITS`, and the trials fit in memory.

    `trials` counts one person's, and `cells` the points of a study's grid.
    """
    for kind, size in sizes.items():
        if isinstance(size, bool) or not isinstance(size, Integral) or size < 1:
            raise SimkitError(f"The number of {kind} must be a whole number above 0, not {size!r}.")
        if size > LIMITS[kind]:
            raise SimkitError(f"{size:,} {kind} is past the limit of {LIMITS[kind]:,}.")
    needed = sizes.get("people", 0) * sizes.get("trials", 0) * _BYTES_A_TRIAL
    if needed > 1e8 and needed > (free := psutil.virtual_memory().available):
        raise SimkitError(
            f"{sizes['people']:,} people by {sizes['trials']:,} trials needs about "
            f"{needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. Use fewer."
        )
