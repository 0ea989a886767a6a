"""Columns with no values, such as the one that a trailing separator leaves in a CSV file."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mdlprior.data.columns import is_blank
from mdlprior.messages import DroppedTermWarning, MDLWarning, quoted, warn
from mdlprior.runtime.arrays import Flags

_PROBES = 8  # So many rows clear nearly every column, which then need not be read in full.


def empty_columns(frame: pd.DataFrame) -> frozenset[str]:
    """Those with nothing but missing values and blank text. In a frame with no rows, all are."""
    probes = frame.iloc[:: len(frame) // _PROBES + 1]
    suspects = np.flatnonzero(_gaps(probes).all(axis=0))
    return frozenset(frame.columns[j] for j in suspects if _is_empty(frame.iloc[:, j]))


def with_zeros(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """As constants, these columns keep their places, drop no rows, and enter no model."""
    if names:
        frame = frame.copy(deep=False)
        frame[sorted(names)] = 0.0
    return frame


def without_empty_columns(frame: pd.DataFrame, names: list[str]) -> list[str]:
    """Those of the names that have values, if any do, with a warning for the others."""
    empty = empty_columns(frame).intersection(names)
    if len(empty) in (0, len(names)):
        return names
    warn_if_shifted(frame, empty)
    warn(f"Left out {quoted(name for name in names if name in empty)}: empty.", DroppedTermWarning)
    return [name for name in names if name not in empty]


def warn_if_shifted(frame: pd.DataFrame, empty: Collection[str]) -> None:
    """If the rows end with a separator and the header does not, pandas shifts every column."""
    if not empty or (last := frame.columns[-1]) not in empty or last.startswith("Unnamed: "):
        return
    if frame.index.name is None and not frame.index.equals(pd.RangeIndex(len(frame))):
        warn(
            f"The last column, {last!r}, is empty. If the table is from a CSV file whose rows end "
            "with a separator, then pandas has made the first column the index, and put each other "
            "under the wrong name. In that case read it with index_col=False.",
            MDLWarning,
        )


def _is_empty(column: pd.Series) -> bool:
    return all(map(is_blank, column.dropna()))


def _gaps(rows: pd.DataFrame) -> Flags:
    values = rows.to_numpy()
    gaps = pd.isna(values)
    return gaps | np.vectorize(is_blank, otypes=[bool])(values) if values.dtype == object else gaps
