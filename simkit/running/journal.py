"""Finished replicates on disk: a header line, then one line of JSON for each, appended."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simkit.errors import SimkitError
from simkit.seeds import concrete

_FORMAT, _VERSION = "simkit-replicates", 1


class Journal:
    """The replicates of one study with one seed.

    A line that a kill or a full disk cut short is dropped when the file is opened again. The
    header is written with the first replicate, so a study that fails at once can be mended.

    Attributes:
        seed: The seed in use: the file's own if none was asked for.
        done: The rows of each finished job, by its key.
    """

    def __init__(self, path: str | Path, study: str, seed: int | None) -> None:
        self.path = Path(path)
        with self._writing():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            stored = self.path.read_bytes() if self.path.exists() else b""
        whole = stored[: stored.rfind(b"\n") + 1]
        opening = json.dumps({"format": _FORMAT})[:-1].encode()
        if not opening.startswith(stored[: len(opening)]):
            raise SimkitError(f"{self.path} is not a file of replicates. Choose another path.")
        try:
            lines = [json.loads(line) for line in whole.splitlines()]
            self.done: dict[str, Any] = dict(lines[1:])
        except (TypeError, ValueError):
            raise SimkitError(f"{self.path} is damaged. Move it away to start again.") from None
        header: dict[str, Any] = {
            "format": _FORMAT,
            "version": _VERSION,
            "study": study,
            "seed": concrete(seed),
        }
        if lines:
            self._require_same(lines[0], header, seed)
        self.seed: int = (lines[0] if lines else header)["seed"]
        self._unwritten: list[Any] = [] if lines else [header]
        with self._writing(), self.path.open("ab") as file:
            file.truncate(len(whole))

    def _require_same(self, old: dict[str, Any], new: dict[str, Any], seed: int | None) -> None:
        if old["version"] > _VERSION:
            raise SimkitError(f"{self.path} was written by a newer simkit. Upgrade to resume it.")
        if old["study"] != new["study"]:
            raise SimkitError(
                f"{self.path} holds replicates of a different study: its settings, the code of an "
                "agent or task, or simkit itself has changed. Choose another place for the "
                "results, or start again by moving that file away or adding --overwrite."
            )
        if seed is not None and old["seed"] != seed:
            raise SimkitError(
                f"{self.path} was run with seed {old['seed']}, not {seed}. Use that seed to "
                "resume, or choose another place for the results."
            )

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SimkitError(
                f"Cannot write to {self.path}: {error.strerror}. What is already there is safe; "
                "mend that, then run the same command to resume."
            ) from None

    def add(self, key: str, rows: Any) -> None:
        """Save one finished job."""
        with self._writing(), self.path.open("a", encoding="utf-8") as file:
            file.write("".join(json.dumps(line) + "\n" for line in [*self._unwritten, [key, rows]]))
        self._unwritten = []
