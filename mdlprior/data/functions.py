"""Evaluates the user's own functions of the inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mdlprior.data.columns import read_numbers
from mdlprior.data.frames import as_series
from mdlprior.data.variables import Variables
from mdlprior.messages import counted
from mdlprior.runtime.arrays import Floats
from mdlprior.storage.group import Group


@dataclass(frozen=True)
class Functions:
    """Each function gets the inputs as they came in training: a frame, or an unnamed array."""

    by_name: Mapping[str, Callable[[Any], Any]]
    are_votes: bool
    """Whether only the sign of a value counts, with 0 as negative."""
    array_dimensions: int | None = None

    reads_frame: ClassVar[bool] = True
    learners = needing_all_rows = outdated = ()  # As in `Expansion`.

    @property
    def column_names(self) -> list[str]:
        return list(self.by_name)

    def __call__(self, variables: Variables, inputs: pd.DataFrame) -> Variables:
        values = np.stack([self._evaluate(name, inputs) for name in self.by_name])
        if self.are_votes:
            values = np.where(values > 0, 1.0, np.where(np.isnan(values), np.nan, -1.0))
        return Variables(self.column_names, values, len(inputs))

    def of_training(self, variables: Variables, inputs: pd.DataFrame) -> Variables:
        return self(variables, inputs).defined("The function {name!r} is {fault}.")

    def saved(self, n_rows: int) -> Group:
        return Group.of(kind="functions", are_votes=self.are_votes)

    def _evaluate(self, name: str, inputs: pd.DataFrame) -> Floats:
        given: Any = inputs.copy()  # A function may write to its argument.
        if self.array_dimensions is not None:
            given = inputs.to_numpy(copy=True)
            given = given[:, 0] if self.array_dimensions == 1 else given
        try:
            result = self.by_name[name](given)
        except Exception as error:
            error.add_note(f"This came from the candidate function {name!r}.")
            raise
        if np.ndim(result) == 0:
            result = np.full(len(inputs), result)
        label = f"The function {name!r}"
        column = as_series(result, label)
        if len(column) != len(inputs):
            raise ValueError(
                f"{label} gave {counted(len(column), 'value')} for {counted(len(inputs), 'row')}."
            )
        return read_numbers(column, name)
