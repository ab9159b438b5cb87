"""Finished replicates on disk: a header line, then one line of JSON for each, appended."""

import json
from pathlib import Path
from typing import Any

from simkit.errors import SimkitError
from simkit.seeds import concrete

_FORMAT, _VERSION = "simkit-replicates", 1


class Journal:
    """The replicates of one study with one seed.

    A line that a kill or a full disk cut short is dropped when the file is opened again.

    Attributes:
        seed: The seed in use: the file's own if none was asked for.
        done: The rows of each finished job, by its key.
    """

    def __init__(self, path: str | Path, study: str, seed: int | None) -> None:
        self.path = Path(path)
        stored = self.path.read_bytes() if self.path.exists() else b""
        whole = stored[: stored.rfind(b"\n") + 1]
        opening = json.dumps({"format": _FORMAT})[:-1].encode()
        if not opening.startswith(stored[: len(opening)]):
            raise SimkitError(f"{self.path} is not a file of replicates. Choose another path.")
        try:
            lines = [json.loads(line) for line in whole.splitlines()]
        except ValueError:
            raise SimkitError(f"{self.path} is damaged. Move it away to start again.") from None
        header = {"format": _FORMAT, "version": _VERSION, "study": study, "seed": concrete(seed)}
        if lines:
            self._require_same(lines[0], header, seed)
        self.seed: int = (lines[0] if lines else header)["seed"]
        self.done: dict[str, Any] = dict(lines[1:])
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.truncate(len(whole))
        if not lines:
            self._append(header)

    def _require_same(self, old: dict[str, Any], new: dict[str, Any], seed: int | None) -> None:
        if old["version"] > _VERSION:
            raise SimkitError(f"{self.path} was written by a newer simkit. Upgrade to resume it.")
        if old["study"] != new["study"]:
            raise SimkitError(
                f"{self.path} holds replicates of a different study: its settings, the code of an "
                "agent or task, or simkit itself has changed. Choose another place for the "
                "results, or move that file away to start again."
            )
        if seed is not None and old["seed"] != seed:
            raise SimkitError(
                f"{self.path} was run with seed {old['seed']}, not {seed}. Use that seed to "
                "resume, or choose another place for the results."
            )

    def _append(self, entry: Any) -> None:
        try:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry) + "\n")
        except OSError as error:
            raise SimkitError(
                f"Cannot write to {self.path}: {error.strerror}. What is already there is safe; "
                "make room, then run the same command to resume."
            ) from None

    def add(self, key: str, rows: Any) -> None:
        """Save one finished job."""
        self._append([key, rows])
