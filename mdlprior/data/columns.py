"""Reads one column as numbers or as a factor, and refuses what would be misread."""

import re
import reprlib
import unicodedata
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from mdlprior.messages import quoted
from mdlprior.runtime.arrays import Floats

Levels = list[Any]

MOST_LEVELS = 2000
_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_TIME_KINDS = {"date", "datetime", "period", "timedelta"}
_WRITTEN_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%$€£)]?")
_WRITTEN_DATE = re.compile(r"\d{1,4}[-/]\d{1,2}[-/]\d{1,4}([ T][\d:.+Z-]+)?")
_WRITTEN_GAPS = {"na", "n/a", "nan", "null", "none", "missing", "?", ".", "-", "--"}
_DAY = pd.Timedelta(days=1)


def read_column(column: pd.Series, name: str, as_factor: bool) -> tuple[Floats, Levels | None]:
    """The column's numbers, or its level codes and levels. Missing values are NaN."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories.tolist()
    elif not as_factor and (numbers := _as_numbers(column, name)) is not None:
        return numbers, None
    else:
        levels = _distinct_values(column, name)
        if not as_factor:
            counts = (column.astype(object) if column.dtype.kind == "S" else column).value_counts()
            _check_text(counts[counts.index.isin(levels)], name)
    return level_codes(column, name, levels), levels


def read_numbers(column: pd.Series, name: str) -> Floats:
    """The numbers in a column that may not be a factor."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    numbers = _as_numbers(column, name)
    if numbers is None:
        values = _distinct_values(column, name)
        values.sort(key=lambda value: bool(_WRITTEN_NUMBER.fullmatch(str(value))))
        raise ValueError(
            f"{name!r} must hold numbers, but it holds text: {quoted(values, 3)}. "
            "Convert it with pd.to_numeric."
        )
    return numbers


def read_response(column: pd.Series, name: str) -> tuple[Floats, Levels | None]:
    """The column's numbers; or, for text and for a pair of categories, its codes and classes."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.nunique() > 2 and column.cat.categories.inferred_type in _NUMBER_KINDS:
            return read_numbers(column, name), None
    elif (numbers := _as_numbers(column, name)) is not None:
        return numbers, None
    return read_column(column, name, as_factor=len(_distinct_values(column, name)) == 2)


def level_codes(column: pd.Series, name: str, levels: Levels) -> Floats:
    """The position of each value among the levels."""
    codes, values = pd.factorize(column)
    position = {level: float(i) for i, level in enumerate(levels)}
    if unseen := [
        value for value in values.tolist() if value not in position and not _is_blank(value)
    ]:
        raise ValueError(
            f"{name!r} has a level that the fit never saw: {reprlib.repr(unseen)}. "
            f"Its levels are {reprlib.repr(levels)}."
        )
    return np.array([*(position.get(value, np.nan) for value in values), np.nan])[codes]


def check_level_count(name: str, levels: Levels, n_rows: float, n: float, declared: bool) -> None:
    """Refuse a factor that names the rows more than it groups them."""
    if len(levels) > max(n - 2 if declared else min(n - 2, max(n_rows / 2, 10)), 2):
        raise ValueError(
            f"{name!r} looks like an identifier: it has {len(levels):,} different values in "
            f"{n_rows:,} rows, such as {quoted(levels[:3])}. Drop it, or make it the index."
            + ("" if declared else " If it is a factor, convert it with .astype('category').")
        )
    check_level_limit(name, len(levels))


def check_level_limit(name: str, count: int) -> None:
    if count > MOST_LEVELS:
        raise ValueError(
            f"{name!r} has {count:,} levels, and the limit is {MOST_LEVELS:,}. "
            "Drop it, or merge its rare levels."
        )


def holds_times(column: pd.Series) -> bool:
    """Whether the column holds dates or durations, which are read as days."""
    kind = column.dtype.kind
    return kind in "mM" or (kind == "O" and pd.api.types.infer_dtype(column) in _TIME_KINDS)


def _as_numbers(column: pd.Series, name: str) -> Floats | None:
    """Numbers, with times in days; None for text."""
    kind = column.dtype.kind
    if kind == "c":
        raise TypeError(f"{name!r} holds complex numbers. Pass their real and imaginary parts.")
    if kind in "biuf":
        if isinstance(column.dtype, np.dtype):
            return np.asarray(column.to_numpy(), dtype=float)
        return column.to_numpy(float, na_value=np.nan)
    contents = pd.api.types.infer_dtype(column, skipna=True)
    if contents == "period":
        column, kind = pd.Series(pd.PeriodIndex(column).to_timestamp()), "M"
    if kind == "M" or contents in ("date", "datetime"):
        column, kind = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC"), "m"
    if kind == "m" or contents == "timedelta":
        return (pd.to_timedelta(column) / _DAY).to_numpy(float, na_value=np.nan)
    if contents in _NUMBER_KINDS or column.isna().all():
        return column.astype(object).to_numpy(object, na_value=np.nan).astype(float)
    return None


def _distinct_values(column: pd.Series, name: str) -> Levels:
    try:
        values = [value for value in column.dropna().unique().tolist() if not _is_blank(value)]
    except TypeError, NotImplementedError:
        raise TypeError(f"{name!r} holds lists or other containers. Drop or unpack it.") from None
    return sorted(values, key=lambda value: (isinstance(value, str), value))


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def _check_text(counts: pd.Series, name: str) -> None:
    """Refuse text that is really numbers or dates, or that spells one level in two ways."""
    spellings: dict[str, Levels] = {}
    rows: Counter[str] = Counter()
    for level, count in counts.items():
        text = unicodedata.normalize("NFKC", str(level)).strip().casefold()
        spellings.setdefault(text, []).append(level)
        rows[text] += count
    written = [text for text in spellings if text not in _WRITTEN_GAPS]
    otherwise = "If it is a factor as it stands, convert it with .astype('category')."
    for pattern, meaning, reader in (
        (_WRITTEN_NUMBER, "numbers", "pd.to_numeric"),
        (_WRITTEN_DATE, "dates", "pd.to_datetime"),
    ):
        matches = dict.fromkeys(filter(pattern.fullmatch, written))
        if matches and sum(map(rows.__getitem__, matches)) >= 0.8 * sum(
            map(rows.__getitem__, written)
        ):
            strays = [variants[0] for text, variants in spellings.items() if text not in matches]
            beside = f", beside {quoted(strays, 3)}" if strays else ""
            raise ValueError(
                f"{name!r} holds {meaning} stored as text, such as {quoted(list(matches)[:3])}"
                f"{beside}. Convert it with {reader}. {otherwise}"
            )
    for variants in spellings.values():
        if len(variants) > 1:
            raise ValueError(
                f"{name!r} has levels that differ only in letter case, spaces or encoding: "
                f"{quoted(variants)}. Merge them with .str.strip().str.lower(). {otherwise}"
            )
