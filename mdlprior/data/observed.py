"""The training rows, kept for risk, plots and ArviZ. A large table is not copied."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mdlprior.data.encoder import Encoder, NewRows
from mdlprior.data.table import Table
from mdlprior.data.variables import Variables
from mdlprior.runtime.arrays import Floats, Ints

_COPIED_CELLS = 2**19  # 4 MB. A larger copy would slow a fit, and double its memory.
_MOST_REPEATED = 4 * 10**6  # Each replication of a simulation holds and fits so many rows.
_PROBES = 61  # The rows and columns in a mark, which is read at each use of the rows.


@dataclass(frozen=True)
class Observed:
    _tables: list[Table]
    """One for each list, or none if the rows are not in memory."""
    _mark: bytes
    moments: list[Floats] | None = None
    """A file's record of each list's rows, by which they are known again."""

    @classmethod
    def sharing(cls, tables: list[Table], moments: list[Floats] | None = None) -> Observed:
        return cls(tables, _mark(tables[0]) if tables else b"", moments)

    @classmethod
    def of(cls, tables: list[Table]) -> Observed:
        copies: dict[int, Variables] = {}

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
                "That needs the training rows, which this result does not hold. Keep them with "
                "save(path, rows=True), or supply them with mp.load(path, data=...). For a fit on "
                "Dask, save it and then load it with the table in memory."
            )
        if not self.is_held:
            raise ValueError(
                "The training table has changed since the fit, and was too large to copy. Fit "
                "again, or pass select a copy. Or save the result, and supply the first rows with "
                "mp.load(path, data=...)."
            )
        return self._tables

    @property
    def table(self) -> Table:
        return self.tables[0]

    @property
    def weights(self) -> Floats:
        table = self.table
        return np.ones(len(table.response)) if table.weights is None else table.weights

    @property
    def offset(self) -> Floats:
        table = self.table
        return np.zeros(len(table.response)) if table.offset is None else table.offset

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
        table = next(each for each in self.tables if each.encoder.expansion is encoder.expansion)
        return NewRows(table.columns, self.offset, np.ones(len(table.response), dtype=bool))

    def take(self, rows: Ints, weights: Floats | None, response: Floats | None = None) -> Observed:
        """These rows, which may repeat, with new weights and perhaps a new response."""
        response = self.table.response[rows] if response is None else response
        own: dict[str, Any] = {"response": response, "weights": weights, "trials": None}
        return Observed.sharing([replace(each.at(rows), **own) for each in self.tables])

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
        rows = np.repeat(np.arange(len(copies)), copies)
        return self.take(rows, (weights / copies)[rows])


def _mark(table: Table) -> bytes:
    """A sample of the values, which shows nearly any change to a whole column or table."""
    rows = slice(None, None, len(table.response) // _PROBES + 1)
    columns = table.inputs.values[:: len(table.inputs.names) // _PROBES + 1]
    return b"".join(column[rows].tobytes() for column in [table.response, *columns])
