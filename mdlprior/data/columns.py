"""Reads one column as numbers or as a factor, and refuses what would be misread."""

import re
import reprlib
import unicodedata
from collections import Counter
from typing import Any, Literal

import numpy as np
import pandas as pd

from mdlprior.messages import quoted
from mdlprior.runtime.arrays import Floats

Levels = list[Any]

MOST_LEVELS = 2000  # Each level is a column, and the columns' products grow as their square.
_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATE_KINDS = {"date", "datetime", "datetime64", "period"}
_DURATION_KINDS = {"timedelta", "timedelta64"}
_WRITTEN_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%$€£)]?")
_WRITTEN_DATE = re.compile(r"\d{1,4}[-/]\d{1,2}[-/]\d{1,4}([ T][\d:.+Z-]+)?")
_WRITTEN_GAPS = {"na", "n/a", "nan", "null", "none", "missing", "?", ".", "-", "--"}
_MOSTLY = 0.8  # Numbers may have a few typing errors, and a factor a few numbers as levels.
_DAY = pd.Timedelta(days=1)


def read_column(column: pd.Series, name: str, as_factor: bool) -> tuple[Floats, Levels | None]:
    """The column's numbers, or its level codes and levels. Missing values are NaN."""
    if is_categorical(column):
        levels = _merged(column.astype("category").cat.categories.tolist())
    elif not as_factor and (numbers := _as_numbers(column, name)) is not None:
        return numbers, None
    else:
        levels = _distinct_values(column, name)
        if not as_factor:
            counts = (column.astype(object) if column.dtype.kind == "S" else column).value_counts()
            _check_text(counts[[not is_blank(value) for value in counts.index]], name)
    return level_codes(column, name, levels), levels


def read_numbers(column: pd.Series, name: str) -> Floats:
    """The numbers in a column that may not be a factor."""
    if is_categorical(column):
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
    """The column's numbers; or, for text and categories, its codes and classes."""
    if not is_categorical(column) and (numbers := _as_numbers(column, name)) is not None:
        return numbers, None
    return read_column(column, name, as_factor=len(_distinct_values(column, name)) == 2)


def check_not_categorical(column: pd.Series, name: str) -> None:
    """For a column to be fitted as amounts. Categories are labels, even if they are numbers."""
    if is_categorical(column):
        raise ValueError(
            f"{name!r} must hold numbers, but it is categorical. If its values are amounts, "
            "convert it with .astype(float). If they are classes, fit one against the rest, with "
            "distortion='logistic'."
        )


def is_categorical(column: pd.Series) -> bool:
    """In pandas's own way, or as an Arrow dictionary."""
    dtype = column.dtype
    return isinstance(dtype, pd.CategoricalDtype) or (
        isinstance(dtype, pd.ArrowDtype) and dtype.name.startswith("dictionary")
    )


def level_codes(column: pd.Series, name: str, levels: Levels) -> Floats:
    """The position of each value among the levels, which must hold them all."""
    codes = level_positions(column, levels)
    if (codes < 0).any():
        unseen = pd.factorize(column[codes < 0])[1].tolist()
        raise ValueError(
            f"{name!r} has a level that the fit never saw: {reprlib.repr(unseen)}. "
            f"Its levels are {reprlib.repr(levels)}."
        )
    return codes


def level_positions(column: pd.Series, levels: Levels) -> Floats:
    """With NaN for a missing value, and −1 for one that is not a level."""
    codes, values = pd.factorize(column)
    exact = {level: float(i) for i, level in enumerate(levels)}
    position = {_composed(level): i for level, i in exact.items()} | exact
    found = [
        position.get(value, position.get(_composed(value), np.nan if is_blank(value) else -1))
        for value in values.tolist()
    ]
    return np.array([*found, np.nan])[codes]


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


def time_kind(column: pd.Series) -> Literal["dates", "durations"] | None:
    """Both are read as days. None for any other column."""
    kind = column.dtype.kind
    if kind != "O":
        return "dates" if kind == "M" else "durations" if kind == "m" else None
    contents = pd.api.types.infer_dtype(column.astype(object) if is_categorical(column) else column)
    if contents in _DATE_KINDS:
        return "dates"
    return "durations" if contents in _DURATION_KINDS else None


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
    if kind == "M" or contents in _DATE_KINDS:
        column, kind = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC"), "m"
    if kind == "m" or contents in _DURATION_KINDS:
        return (pd.to_timedelta(column) / _DAY).to_numpy(float, na_value=np.nan)
    if contents in _NUMBER_KINDS or column.isna().all():
        return column.astype(object).to_numpy(object, na_value=np.nan).astype(float)
    return None


def _distinct_values(column: pd.Series, name: str) -> Levels:
    try:
        values = [value for value in column.dropna().unique().tolist() if not is_blank(value)]
    except TypeError, NotImplementedError:
        raise TypeError(f"{name!r} holds lists or other containers. Drop or unpack it.") from None
    return sorted(_merged(values), key=lambda value: (isinstance(value, str), _composed(value)))


def _composed(value: Any) -> Any:
    """Unicode can write é as one character, or as e and an accent. This picks the first."""
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def _merged(values: Levels) -> Levels:
    """One level for each text. It keeps the data's own form, unless they have several."""
    levels = {}
    for value in values:
        composed = _composed(value)
        levels[composed] = composed if composed in levels else value
    return list(levels.values())


def is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def _plain_spelling(level: object) -> str:
    """Without the differences that typing and exports bring in by accident."""
    words = unicodedata.normalize("NFKC", str(level)).casefold().split()
    text = "".join(filter(str.isprintable, " ".join(words)))
    return text.removesuffix(".") or text


def _check_text(counts: pd.Series, name: str) -> None:
    """Refuse text that is really numbers or dates, or that spells one level in two ways."""
    spellings: dict[str, Levels] = {}
    rows: Counter[str] = Counter()
    for level, count in counts.items():
        text = _plain_spelling(level)
        spellings[text] = _merged([*spellings.get(text, []), level])
        rows[text] += count
    written = [text for text in spellings if text not in _WRITTEN_GAPS]
    least = _MOSTLY * sum(rows[text] for text in written)
    otherwise = "If it is a factor as it stands, convert it with .astype('category')."
    for pattern, meaning, reader in (
        (_WRITTEN_NUMBER, "numbers", "pd.to_numeric"),
        (_WRITTEN_DATE, "dates", "pd.to_datetime"),
    ):
        matches = dict.fromkeys(filter(pattern.fullmatch, written))
        if matches and sum(rows[text] for text in matches) >= least:
            strays = [variants[0] for text, variants in spellings.items() if text not in matches]
            beside = f", beside {quoted(strays, 3)}" if strays else ""
            raise ValueError(
                f"{name!r} holds {meaning} stored as text, such as {quoted(list(matches)[:3])}"
                f"{beside}. Convert it with {reader}. {otherwise}"
            )
    for variants in spellings.values():
        if len(variants) > 1:
            raise ValueError(
                f"{name!r} has levels that differ only in letter case, spaces, encoding or a last "
                f"period: {quoted(variants)}. Merge them with .replace(), or with "
                f".str.strip().str.lower(). {otherwise}"
            )
