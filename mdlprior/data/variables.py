"""Named columns of numbers and factors, which give the design matrix a block of rows at a time."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mdlprior.data.columns import Levels, level_codes, read_column, read_numbers, time_kind
from mdlprior.messages import counted, quoted
from mdlprior.runtime.arrays import Flags, Floats, Ints

_WIDE = 100  # Frames with more columns are read in bulk: pandas is slow to hand out each one.


@dataclass(frozen=True)
class Variables:
    """`values[j]` holds variable j: numbers, or a factor's level codes, with NaN where missing.

    The values may be views of the user's own data, and are never written to.
    """

    names: list[str]
    values: Floats | list[Floats]
    n_rows: int
    levels: dict[str, Levels] = field(default_factory=dict)
    times: frozenset[str] = frozenset()
    """The variables that were dates or durations."""
    durations: frozenset[str] | None = None
    """Those of them that were durations; None if that is not known, as in an old file."""

    @classmethod
    def read(cls, frame: pd.DataFrame, factors: Collection[str] = ()) -> Variables:
        """Training data, where text and categories are factors, and so are the named columns."""
        names = frame.columns.tolist()
        values, rest = _read_plain_numbers(frame, factors)
        levels, times = {}, {}
        for j in rest:
            column = frame[names[j]]
            values[j], found = read_column(column, names[j], names[j] in factors)
            if found is not None:
                levels[names[j]] = found
            elif kind := time_kind(column):
                times[names[j]] = kind
        return cls(names, values, len(frame), levels).with_times(times)

    @classmethod
    def read_new(
        cls,
        frame: pd.DataFrame,
        levels: dict[str, Levels],
        times: frozenset[str],
        durations: frozenset[str] | None,
    ) -> Variables:
        """New data, whose factors and levels must be those of the training data."""
        names = frame.columns.tolist()
        values, rest = _read_plain_numbers(frame, times.union(levels))
        for j in rest:
            name, column = names[j], frame[names[j]]
            if name not in levels:
                _check_kind(column, name, times, durations)
            values[j] = (
                level_codes(column, name, levels[name])
                if name in levels
                else read_numbers(column, name)
            )
        return cls(names, values, len(frame), levels)

    def complete_rows(self, rows: Flags | bool = True) -> Flags:
        """Which rows have no missing value. Infinity in any of the given rows is an error."""
        complete = np.ones(self.n_rows, dtype=bool)
        with np.errstate(all="ignore"):
            if isinstance(self.values, np.ndarray):
                totals = self.values @ np.ones(self.n_rows)
            else:
                totals = np.array([column.sum() for column in self.values])
        for j in np.flatnonzero(~np.isfinite(totals)):
            if len(infinite := np.flatnonzero(np.isinf(self.values[j]) & rows)):
                raise ValueError(
                    f"{self.names[j]!r} is infinite at row position {quoted(infinite, 3)}. "
                    "Fix those values, or set them to NaN."
                )
            complete &= ~np.isnan(self.values[j])
        return complete

    def defined(self, message: str) -> Variables:
        """Itself, if every value is finite. The message has places for a `name` and its `fault`."""
        for name, values in zip(self.names, self.values, strict=True):
            if count := int((~np.isfinite(values)).sum()):
                fault = f"infinite or undefined in {counted(count, 'row')}"
                raise ValueError(message.format(name=name, fault=fault))
        return self

    def gaps(self) -> dict[str, int]:
        """How many values each incomplete variable lacks."""
        counts = (int(np.isnan(column).sum()) for column in self.values)
        return {name: count for name, count in zip(self.names, counts, strict=True) if count}

    def copy(self) -> Variables:
        values = np.array(self.values).reshape(len(self.names), self.n_rows)
        return replace(self, values=list(values) if self.levels else values)

    def at(self, rows: Ints) -> Variables:
        if isinstance(self.values, np.ndarray):
            return replace(self, values=self.values[:, rows], n_rows=len(rows))
        return replace(self, values=[column[rows] for column in self.values], n_rows=len(rows))

    def take(self, rows: Flags | slice) -> Variables:
        places = np.arange(self.n_rows)[rows] if isinstance(rows, slice) or not rows.all() else None
        return self if places is None or len(places) == self.n_rows else self.at(places)

    def without_unused_levels(self) -> Variables:
        if not self.levels:
            return self
        values, levels = list(self.values), {}
        for j, name in enumerate(self.names):
            if name in self.levels:
                codes = values[j].astype(int)
                used = np.bincount(codes) > 0
                values[j] = (np.cumsum(used) - 1.0)[codes]
                levels[name] = [self.levels[name][i] for i in np.flatnonzero(used)]
        return replace(self, values=values, levels=levels)

    def with_levels(self, levels: dict[str, Levels]) -> Variables:
        """Coded by these levels, which include its own."""
        values = list(self.values) if self.levels else self.values
        for name, own in self.levels.items():
            j = self.names.index(name)
            codes = level_codes(pd.Series(own, dtype=object), name, levels[name])
            values[j] = codes[values[j].astype(int)]
        return replace(self, values=values, levels=levels)

    def with_times(self, kinds: Mapping[str, str]) -> Variables:
        """Told which variables were "dates", and which "durations"."""
        durations = frozenset(name for name, kind in kinds.items() if kind == "durations")
        return replace(self, times=frozenset(kinds), durations=durations)

    def to_frame(self) -> pd.DataFrame:
        columns = {
            name: pd.Categorical.from_codes(column.astype(int), self.levels[name])
            if name in self.levels
            else column
            for name, column in zip(self.names, self.values, strict=True)
        }
        return pd.DataFrame(columns, index=range(self.n_rows))

    def to_frame_with_times(self) -> pd.DataFrame:
        """With days as the dates and durations that they stand for."""
        frame = self.to_frame()
        for name in self.times:
            convert = pd.to_timedelta if name in (self.durations or ()) else pd.to_datetime
            frame[name] = convert(frame[name], unit="D")
        return frame

    @property
    def widths(self) -> Ints:
        """How many design columns each variable has. A factor's first level is its baseline."""
        if not self.levels:
            return np.ones(len(self.names), dtype=int)
        return np.array([len(self.levels.get(name, "xx")) - 1 for name in self.names])

    @property
    def column_names(self) -> list[str]:
        if not self.levels:
            return self.names
        dummies = {
            name: [f"{name}[T.{level}]" for level in levels[1:]]
            for name, levels in self.levels.items()
        }
        return [column for name in self.names for column in dummies.get(name, [name])]

    def subtract(self, rows: slice, shift: Floats, out: Floats) -> None:
        """Write these rows of the design matrix, less `shift`, to `out`, over (column, row)."""
        if isinstance(self.values, np.ndarray):
            block = self.values[:, rows]
            if len(block) > _WIDE:  # A plain copy transposes a wide block faster.
                out[:], block = block, out
            np.subtract(block, shift[:, None], out=out)
            return
        start = 0
        for name, column in zip(self.names, self.values, strict=True):
            block = column[None, rows]
            if name in self.levels:
                block = block == np.arange(1, len(self.levels[name]))[:, None]
            place = slice(start, start + len(block))
            np.subtract(block, shift[place, None], out=out[place])
            start = place.stop

    def matrix(self, rows: slice, shift: Floats) -> Floats:
        """These rows of the design matrix, less `shift`, over (column, row)."""
        out = np.empty((len(shift), len(range(self.n_rows)[rows])))
        self.subtract(rows, shift, out)
        return out


def _check_kind(
    column: pd.Series, name: str, times: frozenset[str], durations: frozenset[str] | None
) -> None:
    """Dates and durations are read as numbers, so nothing later could tell the three apart."""
    if name not in times:
        kinds = ["plain numbers"]
    elif durations is None:
        kinds = ["dates", "durations"]
    else:
        kinds = ["durations" if name in durations else "dates"]
    if (time_kind(column) or "plain numbers") not in kinds and column.notna().any():
        raise ValueError(f"{name!r} must hold {' or '.join(kinds)}, as it did in the fit.")


def _read_plain_numbers(
    frame: pd.DataFrame, factors: Collection[str]
) -> tuple[Floats | list[Floats], list[int]]:
    """Read in bulk the columns that need no care, and say which ones remain."""
    dtypes = frame.dtypes.tolist()
    simple = {
        dtype for dtype in set(dtypes) if isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    }
    if not factors and simple == set(dtypes) and (len(dtypes) > _WIDE or _is_one_array(frame)):
        return frame.to_numpy(float).T, []
    values: list[Floats] = [np.empty(0)] * len(dtypes)
    if len(dtypes) <= _WIDE:
        return values, list(range(len(dtypes)))
    plain = np.array([dtype in simple for dtype in dtypes]) & ~frame.columns.isin(list(factors))
    for j, column in zip(np.flatnonzero(plain), frame.loc[:, plain].to_numpy(float).T, strict=True):
        values[j] = column
    return values, np.flatnonzero(~plain).tolist()


def _is_one_array(frame: pd.DataFrame) -> bool:
    """Whether reading the frame as one array costs next to nothing."""
    if frame.size < 100_000:
        return True
    corner = frame.iloc[:1]
    return np.may_share_memory(corner.to_numpy(float), corner.iloc[:, 0].to_numpy())
