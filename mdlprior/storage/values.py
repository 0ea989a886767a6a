"""Python's, NumPy's and pandas's own values as JSON: levels, row labels and a formula's constants.

Unlike a pickle, the text can name nothing but the listed types, so reading it runs no other code.
"""

import datetime
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_TAG = "()"


class ValueType(NamedTuple):
    """`build(**fields(value))` gives the value back."""

    type: type
    fields: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]


def _collection(kind: type) -> ValueType:
    return ValueType(kind, lambda value: {"items": list(value)}, lambda items: kind(items))


def _text(kind: type, write: Any, read: Any) -> ValueType:
    return ValueType(kind, lambda value: {"text": write(value)}, lambda text: read(text))


def _iso(kind: Any) -> ValueType:
    return _text(kind, kind.isoformat, kind.fromisoformat)


def _attributes(kind: type, *names: str) -> ValueType:
    return ValueType(kind, lambda value: {name: getattr(value, name) for name in names}, kind)


TYPES = {
    "tuple": _collection(tuple),
    "frozenset": _collection(frozenset),
    "dict": ValueType(
        dict,
        lambda value: {"keys": list(value), "items": list(value.values())},
        lambda keys, items: dict(zip(keys, items, strict=True)),
    ),
    "range": ValueType(
        range,
        lambda value: {"ends": [value.start, value.stop, value.step]},
        lambda ends: range(*ends),
    ),
    "array": ValueType(
        np.ndarray,
        lambda value: {"items": value.tolist(), "dtype": value.dtype.str},
        lambda items, dtype: np.array(items, dtype)[()],
    ),
    "integer": _text(int, hex, lambda text: int(text, 16)),
    "bytes": _text(bytes, bytes.hex, bytes.fromhex),
    "decimal": _text(Decimal, str, Decimal),
    "date": _iso(datetime.date),
    "time": _iso(datetime.time),
    "datetime": _iso(datetime.datetime),
    "duration": _attributes(datetime.timedelta, "days", "seconds", "microseconds"),
    "timestamp": _text(pd.Timestamp, pd.Timestamp.isoformat, pd.Timestamp),
    "timedelta": _text(pd.Timedelta, str, pd.Timedelta),
    "interval": _attributes(pd.Interval, "left", "right", "closed"),
    "period": ValueType(
        pd.Period, lambda value: {"ordinal": value.ordinal, "freq": value.freqstr}, pd.Period
    ),
    "NaT": ValueType(type(pd.NaT), lambda _: {}, lambda: pd.NaT),
    "NA": ValueType(type(pd.NA), lambda _: {}, lambda: pd.NA),
}
_NAMES = {each.type: name for name, each in TYPES.items()}


def dumps(value: object) -> str:
    """A value that JSON lacks becomes an object, whose key `()` holds the name of its type."""
    return json.dumps(_plain(value))


def loads(text: str) -> Any:
    return json.loads(text, object_hook=_built)


def _plain(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, float | np.longdouble):
        return float(value)
    if value is None or kind in (bool, str) or (kind is int and abs(value) < 2**63):
        return value
    if kind is list:
        return [_plain(item) for item in value]
    if kind is dict and all(type(key) is str and key != _TAG for key in value):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        value, kind = np.asarray(value), np.ndarray
    if kind not in _NAMES:
        raise TypeError(
            f"{value!r} cannot be saved, since it is a {kind.__name__}. If it is a factor's level "
            "or a row's label, convert the column or the index with .astype(str)."
        )
    return {_TAG: _NAMES[kind], **_plain(TYPES[_NAMES[kind]].fields(value))}


def _built(fields: dict[str, Any]) -> Any:
    return TYPES[fields.pop(_TAG)].build(**fields) if _TAG in fields else fields
