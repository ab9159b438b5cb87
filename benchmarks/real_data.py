"""Checks the default fit's stability, time and memory. Run it on an idle machine.

python benchmarks/real_data.py FOLDER     FOLDER has Aylward's trials.csv and subjects.csv
python benchmarks/real_data.py scale      reading and fitting 500 and 5,000 simulated people
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import simkit as sk
from simkit.environments import DriftingBandit, PersonaBlocks, ThreatSchedule
from simkit.studies import presets

TASK, MODEL = DriftingBandit(threat=ThreatSchedule()), presets.aylward().model


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def read(folder):
    return sk.read_trials(folder / "trials.csv", TASK, subjects=folder / "subjects.csv")


def timed_fits(model, data, count):
    """Warm fits with different seeds, and their times."""
    fits, times = [], []
    for seed in range(count + 1):
        start = time.perf_counter()
        fits.append(sk.fit(model, data, seed=seed))
        times.append(time.perf_counter() - start)
    print(
        f"{model.name}: {np.median(times[1:]):.1f} s warm (at most {max(times[1:]):.1f}), "
        f"{times[0]:.1f} s cold"
    )
    return fits[1:], max(times[1:])


def real(folder):
    fits, slowest = timed_fits(MODEL, read(folder), 10)
    estimates, errors = (np.array([fit.effects[k] for fit in fits]) for k in ("estimate", "se"))
    wobble, memory = (estimates.std(axis=0, ddof=1) / errors.mean(axis=0)).max(), peak_gb()
    print(f"Largest SD over seeds: {wobble:.2f} of a standard error. Peak memory: {memory:.2f} GB")
    belief = presets.hopkins_belief()
    persona = timed_fits(belief.model, sk.simulate(PersonaBlocks(), belief, 100, seed=1), 5)[1]
    return wobble <= 0.15 and max(slowest, persona) <= 4 and memory <= 1


def scale():
    found = []
    for n in (500, 5000):
        with tempfile.TemporaryDirectory() as folder:
            data = sk.simulate(TASK, presets.aylward(), n, seed=1)
            columns = ["subject", "condition", "trial", "choice", "reward", "punishment"]
            data.trials[columns].to_csv(f"{folder}/trials.csv", index=False)
            data.subjects.to_csv(f"{folder}/subjects.csv")
            output = subprocess.check_output([sys.executable, __file__, "once", folder])
        found.append([float(word) for word in output.split()])
        print(f"{n} people: {found[-1][0]:.1f} s, {found[-1][1]:.2f} GB")
    return found[1][0] <= 12 * found[0][0] and found[1][1] < 2


def once(folder):
    start = time.perf_counter()
    sk.fit(MODEL, read(folder), seed=1)
    print(time.perf_counter() - start, peak_gb())
    return True


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["scale"]:
            sys.exit(not scale())
        case ["once", folder]:
            sys.exit(not once(Path(folder)))
        case [folder]:
            sys.exit(not real(Path(folder)))
    sys.exit(__doc__)
