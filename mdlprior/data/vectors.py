"""Reads the arguments that give one value for each row of a table."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from mdlprior.data.frames import as_series, pick_columns, row_labels
from mdlprior.messages import counted


def read_vector(vector: Any, argument: str, table: Any, frame: pd.DataFrame) -> pd.Series:
    """A column's name, a constant, or values that line up with the rows of `table`."""
    if isinstance(vector, str):
        return pick_columns(frame, [vector], f"For {argument}, the table")[vector]
    if isinstance(vector, numbers.Real):
        return pd.Series(np.full(len(frame), vector))
    series = as_series(vector, argument)
    if len(series) != len(frame):
        raise ValueError(
            f"The lengths differ: {argument} has {counted(len(series), 'value')}, but the table "
            f"has {counted(len(frame), 'row')}."
        )
    check_aligned(vector, argument, table, "the table")
    return series


def check_aligned(vector: Any, argument: str, other: Any, other_argument: str) -> None:
    """Refuse two inputs whose row labels disagree."""
    labels, others = row_labels(vector), row_labels(other, row_dimension(vector))
    if labels is not None and others is not None and not labels.equals(others):
        raise ValueError(
            f"The index of {argument} differs from the index of {other_argument}. Align them "
            f"with .loc, or pass {argument}.values to match rows by position."
        )


def row_dimension(vector: Any) -> object:
    """The name of an xarray vector's dimension, which tells a matrix's rows from its columns."""
    return next(iter(getattr(vector, "dims", ())), None)
