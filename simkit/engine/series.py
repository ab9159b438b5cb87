"""Trials regrouped for the likelihood: one series for each person and context."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from simkit.dataset import Dataset, encode, label_codes, net_outcome
from simkit.errors import DataError


@attrs.frozen(eq=False)
class Series:
    """Answered trials, padded at the end. Missed trials are left out.

    Attributes:
        columns: Arrays of people by contexts by trials. `_scored` is false for padding.
        rows: Each cell's row in the trial table, or -1.
    """

    columns: dict[str, NDArray[Any]]
    rows: NDArray[Any]

    @classmethod
    def of(cls, data: Dataset) -> "Series":
        """Regroup a dataset, in the order of its `subjects`."""
        task, people = data.task, len(data.subjects)
        codes = encode(task, data.trials)
        codes["net"] = np.asarray(net_outcome(task, codes), dtype=float)
        person = label_codes(data.trials["subject"], data.subjects.index)
        contexts = [codes[name] for name in task.context if name in codes]
        order = np.lexsort([data.trials["trial"].to_numpy(), *contexts, person])
        answered = codes["choice"][order] >= 0
        if not answered.any():
            raise DataError("The data holds no answered trials.")
        first = np.arange(len(order)) == 0
        for key in (person, *contexts):
            first[1:] |= np.diff(key[order]) != 0
        series, owner = np.cumsum(first) - 1, person[order][first]
        context = np.arange(len(owner)) - np.searchsorted(owner, owner)
        lengths = np.zeros((people, context.max() + 1), dtype=int)
        lengths[owner, context] = np.bincount(series[answered], minlength=len(owner))
        # Missed trials count towards the width, so that it stays the same across a study.
        scored = np.arange(np.bincount(series).max()) < lengths[..., None]
        rows = np.full(scored.shape, -1)
        rows[scored] = order[answered]
        # Padding repeats real trials, so that an agent meets nothing that the task cannot produce.
        filled = np.where(scored, rows, order[answered][0])
        return cls({k: v[filled] for k, v in codes.items()} | {"_scored": scored}, rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def answered(self) -> NDArray[Any]:
        """How many trials each person answered."""
        return np.asarray(self.columns["_scored"].sum(axis=(1, 2)))

    def take(self, people: NDArray[Any]) -> "Series":
        """The series of the people at these positions."""
        return Series({k: v[people] for k, v in self.columns.items()}, self.rows[people])
