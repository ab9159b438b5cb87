"""Runs `check_agent` on every shipped agent class with many seeds, and counts its false alarms.

python benchmarks/false_alarms.py [SEEDS]
"""

import sys
import time

from simkit import agents
from simkit.environments import DriftingBandit, PersonaBlocks, ThreatSchedule
from simkit.testing import check_agent


def main(seeds: int = 50) -> int:
    classes = [x for x in map(vars(agents).get, agents.__all__) if isinstance(x, type)]
    print(
        f"{'agent':22} {'alarms':>9} {'first call: wall s':>19} {'CPU s':>6} {'later: CPU s':>13}"
    )
    total = 0
    for agent in classes:
        task = PersonaBlocks() if agent.actions else DriftingBandit(threat=ThreatSchedule())
        alarms, walls, cpus = 0, [], []
        for seed in range(seeds):
            wall, cpu = time.perf_counter(), time.process_time()
            try:
                check_agent(agent, task, seed=seed)
            except AssertionError as failure:
                alarms += 1
                print(f"Seed {seed}: {failure}", file=sys.stderr)
            walls.append(time.perf_counter() - wall)
            cpus.append(time.process_time() - cpu)
        later = sum(cpus[1:]) / max(seeds - 1, 1)
        count = f"{alarms} of {seeds}"
        print(
            f"{agent.__name__:22} {count:>9} {walls[0]:19.1f} {cpus[0]:6.1f} {later:13.2f}",
            flush=True,
        )
        total += alarms
    return int(total > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
