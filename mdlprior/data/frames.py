"""Turns each kind of table that users bring into a pandas frame, without copying its numbers."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mdlprior.messages import quoted, suggestion


def as_frame(table: Any, argument: str, row_dim: object = None) -> pd.DataFrame:
    """`table` as a frame with text names. Unnamed columns become x0, x1, …."""
    frame = _convert(table, argument, row_dim)
    if frame.columns.inferred_type != "string" or frame.columns.hasnans:
        frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    return frame


def as_series(vector: Any, argument: str) -> pd.Series:
    """One value for each row, as a series."""
    if isinstance(vector, pd.Series):
        return vector
    if type(vector) is np.ndarray and vector.ndim == 1:
        return pd.Series(vector, copy=False)
    frame = _convert(vector, argument, None)
    if frame.shape[1] != 1:
        raise ValueError(f"{argument} must have one column, but its shape is {frame.shape}.")
    return frame.iloc[:, 0].rename(frame.columns[0] if has_names(vector) else None)


def has_names(table: Any) -> bool:
    """Whether the columns carry names of their own."""
    if isinstance(table, xr.DataArray) and table.ndim == 2:
        return table.dims[1] in table.indexes
    if isinstance(table, np.ndarray):
        return table.dtype.names is not None
    if isinstance(table, list | tuple):
        return bool(table) and isinstance(table[0], Mapping)
    return hasattr(table, "columns") or isinstance(table, Mapping) or bool(_name_of(table))


def is_dask(table: Any) -> bool:
    return type(table).__module__.startswith("dask")


def row_labels(table: Any, row_dim: object = None) -> pd.Index | None:
    """The labels of the rows, where the table has any."""
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.index
    if isinstance(table, xr.DataArray | xr.Dataset) and table.sizes:
        return table.indexes.get(row_dim if row_dim in table.sizes else next(iter(table.sizes)))
    return None


def pick_columns(frame: pd.DataFrame, names: list[str], argument: str) -> pd.DataFrame:
    """The named columns, each of which must stand in the frame exactly once."""
    present = frame.columns.tolist()
    if names == present and len(set(present)) == len(present):
        return frame
    known = {name: j for j, name in enumerate(present)}
    if missing := [name for name in names if name not in known]:
        spare = sorted(known.keys() - set(names))
        advice = suggestion(missing[0], spare, "Add it, or check its spelling.")
        raise ValueError(f"{argument} has no column {quoted(missing)}. {advice}")
    if len(known) < len(present):
        repeated = set(frame.columns[frame.columns.duplicated()]).intersection(names)
        if repeated:
            raise ValueError(
                f"{argument} has more than one column named {quoted(sorted(repeated))}. "
                "Rename or drop the duplicates."
            )
    return frame.take([known[name] for name in names], axis=1)


def _convert(table: Any, argument: str, row_dim: object) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, xr.Dataset | xr.DataArray):
        return _from_xarray(table, argument, row_dim)
    if is_dask(table):
        raise TypeError(
            f"{argument} is on Dask, and only select's Gaussian Linear regression reads such a "
            f"table. Pass {argument}.compute(), or map this call over its partitions."
        )
    if type(table).__module__.startswith("polars"):
        return _from_polars(table, argument)
    if isinstance(table, pd.Series | pd.Index | pd.Categorical):
        return pd.Series(table).to_frame(_name_of(table) or "x0")
    if hasattr(table, "toarray"):
        raise TypeError(f"{argument} is a sparse matrix. Pass {argument}.toarray().")
    if isinstance(table, Mapping) and all(np.ndim(value) == 0 for value in table.values()):
        return pd.DataFrame([table])
    if isinstance(table, Mapping):
        indexes = [column.index for column in table.values() if isinstance(column, pd.Series)]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise ValueError(f"The index differs among the columns of {argument}. Align them.")
    if hasattr(table, "to_pandas"):
        return pd.DataFrame(table.to_pandas())
    if has_names(table):
        return pd.DataFrame(table)
    return _from_array(table, argument)


def _name_of(vector: Any) -> str:
    name = getattr(vector, "name", None)
    return "" if name is None else str(name)


def _from_array(table: Any, argument: str) -> pd.DataFrame:
    array = np.asanyarray(table)
    if array.dtype.kind in "US" and isinstance(table, list | tuple):
        array = np.array(table, dtype=object)  # Keep numbers beside text as numbers.
    if array.ndim not in (1, 2):
        found = f"shape {array.shape}" if array.ndim else type(table).__name__
        raise TypeError(f"{argument} must be a table or an array of 1 or 2 dimensions: {found}.")
    array = array[:, None] if array.ndim == 1 else array
    return pd.DataFrame(array, columns=_numbered(array.shape[1]), copy=False)


@lru_cache(maxsize=1)
def _numbered(count: int) -> pd.Index:
    return pd.Index([f"x{j}" for j in range(count)], dtype=object)


def _from_xarray(table: xr.Dataset | xr.DataArray, argument: str, row_dim: object) -> pd.DataFrame:
    if isinstance(table, xr.Dataset):
        if len(table.sizes) != 1:
            raise ValueError(
                f"{argument} must lie along one dimension, but it has {quoted(table.sizes)}. "
                "Stack them, or select one."
            )
        return table.to_dataframe()[list(table.data_vars)]
    if isinstance(table.dtype, pd.CategoricalDtype):  # Its `values` would be plain numbers.
        return _convert(pd.Series(table.data, name=table.name), argument, None)
    if row_dim in table.dims:
        table = table.transpose(row_dim, ...)
    frame = _from_array(table.values, argument)
    if not has_names(table):
        return frame
    return frame.set_axis(table.indexes[table.dims[1]] if table.ndim == 2 else [table.name], axis=1)


def _from_polars(table: Any, argument: str) -> pd.DataFrame:
    import polars as pl

    if isinstance(table, pl.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame. Pass {argument}.collect().")

    def convert(column: pl.Series) -> Any:
        if isinstance(column.dtype, pl.Enum):
            return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list())
        if column.dtype.is_nested():
            return pd.Series(column.to_list(), dtype=object)
        values = (column.cast(pl.Float64) if "128" in str(column.dtype) else column).to_numpy()
        return pd.Categorical(values) if column.dtype == pl.Categorical else values

    if isinstance(table, pl.Series):
        table = table.alias(table.name or "x0").to_frame()
    columns = table.get_columns()
    return pd.DataFrame({column.name: convert(column) for column in columns}, copy=False)
