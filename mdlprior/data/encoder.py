"""Reads new rows the way that the training rows were read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mdlprior.data.columns import Levels, read_numbers
from mdlprior.data.empty import with_zeros
from mdlprior.data.expansion import Expansion
from mdlprior.data.frames import as_frame, has_names, pick_columns, row_labels
from mdlprior.data.functions import Functions
from mdlprior.data.variables import Variables
from mdlprior.data.vectors import read_vector
from mdlprior.messages import counted, quoted
from mdlprior.runtime.arrays import Flags, Floats


@dataclass(frozen=True)
class NewRows:
    """The design columns and offsets of the complete rows, and which rows those are."""

    columns: Variables
    offset: Floats
    complete: Flags

    def among(self, complete: Flags) -> NewRows:
        """With only those of the complete rows that these flags keep too."""
        kept = complete[self.complete]
        return NewRows(self.columns.take(kept), self.offset[kept], complete)

    def place(self, values: Floats) -> Floats:
        """Put a value in each complete row, and NaN in the others."""
        placed = np.full(len(self.complete), np.nan)
        placed[self.complete] = values
        return placed


@dataclass(frozen=True)
class Encoder:
    inputs: list[str]
    levels: dict[str, Levels]
    times: frozenset[str]
    is_in_order: bool
    """Whether unnamed columns can only mean the inputs in order."""
    expansion: Expansion | Functions | None
    has_offset: bool
    offset_column: str | None
    durations: frozenset[str] | None = None
    """As in `Variables`."""
    empty: frozenset[str] = frozenset()
    """The inputs that had no values in training. New rows may lack them."""

    def read(self, X: Any, offset: Any) -> NewRows:
        if offset is None and self._takes_as_it_is(X):  # A frame takes long to build.
            return self._expanded(Variables(self.inputs, X.T, len(X)), None, None)
        frame = self.frame(X)
        inputs = pick_columns(with_zeros(frame, self.empty), self.inputs, "X")
        variables = Variables.read_new(inputs, self.levels, self.times, self.durations)
        return self._expanded(variables, self._offsets(offset, X, frame), inputs)

    @property
    def _reads_frame(self) -> bool:
        return self.expansion is not None and self.expansion.reads_frame

    def _takes_as_it_is(self, X: Any) -> bool:
        if type(X) is not np.ndarray or X.dtype != float or X.shape[1:] != (len(self.inputs),):
            return False
        needs_care = self.levels or self.times or self.empty or self.has_offset
        return self.is_in_order and not needs_care and not self._reads_frame

    def _expanded(self, variables: Variables, offsets: Floats | None, inputs: Any) -> NewRows:
        """`inputs` is the same rows as a frame, which only the user's own functions need."""
        complete = variables.complete_rows()
        if offsets is not None:
            complete &= Variables(["offset"], [offsets], len(offsets)).complete_rows()
        columns = variables.take(complete)
        if self.expansion is not None and columns.n_rows:
            columns = self.expansion(columns, inputs[complete] if self._reads_frame else inputs)
            defined = columns.complete_rows()
            complete[complete] = defined
            columns = columns.take(defined)
        offset = np.zeros(columns.n_rows) if offsets is None else offsets[complete]
        return NewRows(columns, offset, complete)

    def frame(self, X: Any) -> pd.DataFrame:
        """Named columns keep their names. Unnamed ones take the inputs' names in order."""
        if self._lies_across(X):
            X = X.to_pandas() if isinstance(X, xr.DataArray) else X
            return as_frame(pd.DataFrame(X).T.infer_objects(), "X")
        frame = as_frame(X, "X")
        if has_names(X):
            return frame
        if not self.is_in_order:
            raise ValueError(
                "X needs named columns, because the formula and its table had them in different "
                f"orders: {quoted(self.inputs)}."
            )
        if np.ndim(X) == 1 and len(frame) == len(self.inputs) > 1:
            frame = frame.T
        if frame.shape[1] != len(self.inputs):
            raise ValueError(
                f"X has {counted(frame.shape[1], 'column')} and no names, but the fit has "
                f"{counted(len(self.inputs), 'input')}: {quoted(self.inputs)}."
            )
        return frame.set_axis(self.inputs, axis=1)

    def _lies_across(self, X: Any) -> bool:
        """Whether the names run along the first axis, as they do in one row of a frame."""
        labels = row_labels(X) if isinstance(X, pd.Series | xr.DataArray) else None
        if labels is None or not self.inputs:
            return False
        is_named_row = X.ndim == 1 and len(self.inputs) > 1 and labels.inferred_type == "string"
        return is_named_row or set(self.inputs) <= set(map(str, labels))

    def _offsets(self, offset: Any, X: Any, frame: pd.DataFrame) -> Floats | None:
        offset = self.offset_column if offset is None else offset
        if offset is None and self.has_offset:
            raise ValueError("The fit has an offset, so pass offset= for the new rows, or 0.")
        if offset is None:
            return None
        return read_numbers(read_vector(offset, "offset", X, frame), "offset")
