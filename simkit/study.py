"""The contract of a study: a frozen description that `run` turns into a `Result`."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import attrs

from simkit.results import Result
from simkit.running.fingerprint import fingerprint
from simkit.running.journal import Journal
from simkit.running.runner import Runner
from simkit.seeds import concrete


class Study(ABC):
    """A frozen description of a sweep. Subclasses check themselves when they are made."""

    __slots__ = ()

    @abstractmethod
    def conduct(self, runner: Runner) -> Result:
        """Do the work, through `runner.map` and from `runner.seed` alone."""

    def run(
        self,
        seed: int | None = None,
        *,
        workers: int | None = None,
        client: Any = None,
        checkpoint: str | Path | None = None,
        progress: bool = True,
    ) -> Result:
        """Run the study. One seed gives one result, however it is spread or interrupted.

        Args:
            seed: Fixes everything random. By default a fresh one, or the checkpoint's.
            workers: Local processes; every core by default. 0 runs in this process.
            client: A `dask.distributed.Client`, in place of local processes.
            checkpoint: A file that saves replicates as they finish. Running again resumes from
                it, and may ask for more replicates. A changed study is refused.
            progress: Whether to show progress and the time left.
        """
        journal = None
        if checkpoint is not None:
            settings = attrs.asdict(self, recurse=False)  # type: ignore[arg-type]
            settings.pop("replicates", None)
            journal = Journal(checkpoint, fingerprint([type(self), settings]), seed)
        seed = journal.seed if journal else concrete(seed)
        runner = Runner(
            seed=seed, workers=workers, client=client, journal=journal, progress=progress
        )
        return attrs.evolve(self.conduct(runner), seed=seed, study=self)
