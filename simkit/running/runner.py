"""Spreads independent jobs over processes, with a progress bar and an estimate of the time."""

import contextlib
import itertools
import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from datetime import timedelta
from typing import Any

import attrs
import loky
from rich import progress as bars
from rich.console import Console

from simkit.errors import SimkitError
from simkit.running import shipping, worker
from simkit.running.journal import Journal

Key = tuple[Any, ...]
_SECONDS_BEFORE_A_LINE, _SECONDS_BETWEEN_LINES = 15, 120


@attrs.frozen(kw_only=True)
class Runner:
    """Runs jobs whose results depend on their keys alone, so on no order or number of workers.

    Attributes:
        seed: The study's seed.
        workers: Local processes; every core by default. 0 runs in this process, for debugging.
        client: A Dask client, in place of local processes.
        journal: Where finished jobs are saved and found again.
        progress: Whether to show progress.
    """

    seed: int
    workers: int | None = attrs.field(default=None)
    client: Any = None
    journal: Journal | None = None
    progress: bool = True

    @workers.validator
    def _check(self, _: Any, workers: int | None) -> None:
        if workers is not None and not (isinstance(workers, int) and 0 <= workers <= 1024):
            raise SimkitError(f"workers must be a whole number from 0 to 1024, not {workers!r}.")

    def map(
        self, stage: str, work: Callable[..., Any], keys: Sequence[Key], *, save: bool = True
    ) -> list[Any]:
        """`work(*key)` for each key, in order. With `save`, keys and results must suit JSON."""
        journal = self.journal if save else None
        names = [json.dumps([stage, *key]) if save else str(i) for i, key in enumerate(keys)]
        known = journal.done if journal else {}
        results = {index: known[name] for index, name in enumerate(names) if name in known}
        todo = {index: key for index, key in enumerate(keys) if index not in results}
        with self._meter(stage, len(todo)) as tick:
            for index, result in self._finished(work, todo):
                results[index] = json.loads(json.dumps(result, default=_plain)) if save else result
                if journal:
                    journal.add(names[index], results[index])
                tick()
        return [results[index] for index in range(len(keys))]

    def _finished(self, work: Callable[..., Any], todo: dict[int, Key]) -> Iterator[Any]:
        if not todo or (self.workers == 0 and self.client is None):
            yield from ((index, work(*key)) for index, key in todo.items())
            return
        count = self.workers or loky.cpu_count()
        if self.client is None:
            # Compiled code outgrows the 300 MB at which loky would restart a worker as leaking.
            env = worker.ONE_CORE | {"LOKY_MAX_MEMORY_LEAK_SIZE": "3e9"}
            executor = loky.get_reusable_executor(
                count, timeout=30, initializer=worker.leave_interrupts, env=env
            )
        else:
            executor = self.client.get_executor(pure=False)
        packed, waiting = shipping.pack(work, remote=self.client is not None), iter(todo.items())
        running: dict[futures.Future[Any], int] = {}
        try:
            while True:
                room = (
                    2 * count if self.client is None else 4 * sum(self.client.nthreads().values())
                )
                for index, key in itertools.islice(waiting, max(max(room, 2) - len(running), 0)):
                    running[executor.submit(worker.perform, packed, key)] = index
                if not running:
                    return
                for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        except loky.BrokenProcessPool as error:
            raise SimkitError(
                "A worker process died, perhaps for lack of memory. Run again with fewer workers; "
                "saved replicates are kept."
            ) from error
        except KeyboardInterrupt:
            if self.client is None:
                running.clear()
                executor.shutdown(kill_workers=True)
            raise
        finally:
            for future in running:
                future.cancel()

    @contextlib.contextmanager
    def _meter(self, stage: str, total: int) -> Iterator[Callable[[], None]]:
        """A bar in a terminal or notebook. In a log, a line with the time left now and then."""
        console = Console(stderr=True)
        live = console.is_terminal or console.is_jupyter
        columns = (*bars.Progress.get_default_columns(), bars.MofNCompleteColumn())
        hidden = not (self.progress and live and total)
        with bars.Progress(*columns, console=console, disable=hidden, transient=True) as bar:
            task, times = bar.add_task(stage, total=total), []
            due = time.monotonic() + _SECONDS_BEFORE_A_LINE

            def tick() -> None:
                nonlocal due
                bar.advance(task)
                times.append(time.monotonic())
                if self.progress and not live and times[-1] > due and len(times) > 3:
                    left = (total - len(times)) * (times[-1] - times[0]) / (len(times) - 1)
                    about = timedelta(seconds=round(left))
                    console.print(f"{stage}: {len(times)} of {total}, about {about} left")
                    due = times[-1] + _SECONDS_BETWEEN_LINES

            yield tick


def _plain(value: Any) -> Any:
    return value.tolist()
