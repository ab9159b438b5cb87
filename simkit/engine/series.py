"""Trials regrouped for the likelihood: a row a person, their contexts laid end to end."""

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
        columns: Arrays of people by trials. `_first` marks where the learner starts afresh, and
            `_scored` is false for padding.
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
        order = order[codes["choice"][order] >= 0]
        if not len(order):
            raise DataError("The data holds no answered trials.")
        first = np.zeros(len(order), dtype=bool)
        for key in (person, *contexts):
            first[1:] |= np.diff(key[order]) != 0
        # Missed trials count towards the width, so that it stays the same across a study.
        width = np.bincount(person).max()
        scored = np.arange(width) < np.bincount(person[order], minlength=people)[:, None]
        rows = np.full((people, width), -1)
        rows[scored] = order
        # Padding repeats a real trial from a fresh state, so that it stays finite.
        filled = np.where(scored, rows, order[0])
        columns = {name: values[filled] for name, values in codes.items()}
        columns["_first"] = ~scored
        columns["_first"][scored] = first
        columns["_first"][:, 0] = True
        return cls(columns | {"_scored": scored}, rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def answered(self) -> NDArray[Any]:
        """How many trials each person answered."""
        return np.asarray(self.columns["_scored"].sum(axis=1))

    def take(self, people: NDArray[Any]) -> "Series":
        """The series of the people at these positions."""
        return Series({k: v[people] for k, v in self.columns.items()}, self.rows[people])
