"""Checks power studies against exact answers and against each other, and fails if they are off.

python benchmarks/study_checks.py exact        the true values against the noncentral t
python benchmarks/study_checks.py bandit       the forecast against full refits, and its speed
python benchmarks/study_checks.py persona      the same on the other task
python benchmarks/study_checks.py throughput   1,000 replicates of the published bandit design
"""

import sys
import time

import attrs
import numpy as np
import psutil
from scipy import stats

from simkit.environments import DriftingBandit, PersonaBlocks, ThreatSchedule
from simkit.studies import PowerStudy, calibration_populations, presets

BANDIT, RATE = DriftingBandit(threat=ThreatSchedule()), ("punishment_rate", "group")
SEED = 2


def family():
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def timed(study):
    """A study's table, and the processor seconds that it and its workers used."""
    before = {process.pid: sum(process.cpu_times()[:2]) for process in family()}
    table = study.run(SEED).table.set_index("n")
    return table, sum(sum(p.cpu_times()[:2]) - before.get(p.pid, 0) for p in family())


def exact():
    people = calibration_populations.bandit().with_effect(*RATE, d=0.5)
    study = PowerStudy(BANDIT, people, RATE, [30, 132, 264], 1000, analyses="true-values")
    table = timed(attrs.evolve(study, null_replicates=1))[0]
    df, shift = table.index - 2, 0.5 * np.sqrt(table.index * 2 / 9)
    critical = stats.t.isf(0.025, df)
    table["exact"] = stats.nct.sf(critical, df, shift) + stats.nct.sf(critical, df, -shift)
    print(table[["power", "mc_se", "exact"]].round(3))
    return ((table["power"] - table["exact"]).abs() < 3 * table["mc_se"]).all()


def forecast(task, people, test, sizes):
    study = PowerStudy(task, people, test, sizes, replicates=400, null_replicates=1)
    table, slow = timed(study)
    quick, fast = timed(attrs.evolve(study, mode="forecast"))
    table["forecast"], table["allowed"] = quick["power"], 0.03 + 2 * table["mc_se"]
    print(table[["power", "mc_se", "coverage", "failed", "forecast", "allowed"]].round(3))
    print(f"The forecast took 1/{slow / fast:.0f} of the refits' time (at most 1/20).")
    close = ((table["power"] - table["forecast"]).abs() <= table["allowed"]).all()
    return close and slow >= 20 * fast


def throughput():
    people = calibration_populations.bandit().with_effect(*RATE, d=1)
    for replicates in (20, 1000):
        start = time.perf_counter()
        row = timed(PowerStudy(BANDIT, people, RATE, 132, replicates, null_replicates=1))[0].iloc[0]
        minutes = (time.perf_counter() - start) / 60
        memory = sum(process.memory_info().rss for process in family()) / 1e6
        print(f"{replicates} replicates: {minutes:.1f} min, {memory:.0f} MB in all processes")
    print(row[["power", "mc_se", "coverage", "failed", "warnings"]].to_dict())
    return minutes <= 10


CHECKS = {
    "exact": exact,
    "bandit": lambda: forecast(BANDIT, presets.aylward(), RATE, [66, 132, 198]),
    "persona": lambda: forecast(
        PersonaBlocks(), presets.hopkins_valence(), ("self_negative_rate", "bfne"), [30, 60, 100]
    ),
    "throughput": throughput,
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in CHECKS:
        sys.exit(__doc__)
    sys.exit(not CHECKS[sys.argv[1]]())
