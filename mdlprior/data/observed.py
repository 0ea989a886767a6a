"""The training rows, kept for risk, plots and ArviZ. A large table is not copied."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mdlprior.data.encoder import Encoder, NewRows
from mdlprior.data.expansion import Expansion
from mdlprior.data.table import Table
from mdlprior.data.variables import Variables
from mdlprior.runtime.arrays import Floats, Ints

_COPIED_CELLS = 2**19
_MOST_REPEATED = 4 * 10**6
_PROBES = 61


@dataclass(frozen=True)
class Observed:
    _tables: list[Table]
    """One for each list, or none if the rows were never in memory."""
    _mark: bytes

    @classmethod
    def sharing(cls, tables: list[Table]) -> Observed:
        return cls(tables, _mark(tables[0]) if tables else b"")

    @classmethod
    def of(cls, tables: list[Table]) -> Observed:
        owners = (each for each in tables if isinstance(each.encoder.expansion, Expansion))
        copies = {id(each.inputs): each.inputs for each in owners}

        def kept(variables: Variables) -> Variables:
            is_small = variables.n_rows * len(variables.names) <= _COPIED_CELLS
            if is_small and id(variables) not in copies:
                copies[id(variables)] = variables.copy()
            return copies.get(id(variables), variables)

        def own(vector: Any) -> Any:
            return vector if vector is None or len(vector) > _COPIED_CELLS else vector.copy()

        tables = [
            replace(
                each,
                columns=kept(each.columns),
                inputs=kept(each.inputs),
                response=own(each.response),
                offset=own(each.offset),
                trials=own(each.trials),
            )
            for each in tables
        ]
        return cls.sharing(tables)

    @property
    def is_held(self) -> bool:
        return bool(self._tables) and _mark(self._tables[0]) == self._mark

    @property
    def tables(self) -> list[Table]:
        if not self._tables:
            raise ValueError(
                "That needs the training rows, which this result does not hold: they were on Dask, "
                "or had changed by the time it was saved."
            )
        if not self.is_held:
            raise ValueError(
                "The training table has changed since the fit, and was too large to copy. Fit "
                "again, or pass select a copy."
            )
        return self._tables

    @property
    def table(self) -> Table:
        return self.tables[0]

    @property
    def weights(self) -> Floats:
        return (
            np.ones(len(self.table.response)) if self.table.weights is None else self.table.weights
        )

    @property
    def offset(self) -> Floats:
        return (
            np.zeros(len(self.table.response)) if self.table.offset is None else self.table.offset
        )

    def frame(self) -> pd.DataFrame:
        return self.table.inputs.to_frame_with_times()

    def as_given(self) -> Any:
        """The inputs as a frame, or as an array if they came as one."""
        dimensions = self.table.array_dimensions
        if dimensions is None:
            return self.frame()
        return self.frame().to_numpy()[(slice(None), 0) if dimensions == 1 else ...]

    def rows(self, encoder: Encoder) -> NewRows:
        """As one of the lists reads them."""
        columns = next(
            each for each in self.tables if each.encoder.expansion is encoder.expansion
        ).columns
        return NewRows(
            columns,
            self.offset,
            np.ones(columns.n_rows, dtype=bool),
        )

    def take(self, rows: Ints, weights: Floats | None, response: Floats | None = None) -> Observed:
        """These rows, which may repeat, with new weights and perhaps a new response."""
        tables = [
            replace(
                each,
                columns=each.columns.at(rows),
                inputs=each.inputs.at(rows),
                response=each.response[rows] if response is None else response,
                weights=weights,
                offset=None if each.offset is None else each.offset[rows],
                trials=None,
                index=None if each.index is None else each.index[rows],
            )
            for each in self.tables
        ]
        return Observed.sharing(tables)

    def repeated(self) -> Observed:
        """A row for each observation that a weight or a number of trials stands for."""
        if (weights := self.table.weights) is None:
            return self
        copies = np.ceil(weights - 1e-9).clip(1).astype(int)
        if copies.sum() > _MOST_REPEATED:
            raise ValueError(
                f"The weights stand for {copies.sum():,} rows, and the limit for a simulation is "
                f"{_MOST_REPEATED:,}."
            )
        return self.take(
            np.repeat(np.arange(len(copies)), copies), np.repeat(weights / copies, copies)
        )


def _mark(table: Table) -> bytes:
    """A sample of the values, which shows nearly any change to a whole column or table."""
    rows = slice(None, None, len(table.response) // _PROBES + 1)
    columns = table.inputs.values[:: len(table.inputs.names) // _PROBES + 1]
    return b"".join(column[rows].tobytes() for column in [table.response, *columns])
