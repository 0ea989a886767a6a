"""The kinds of Python's and pandas's own values: containers, and what a factor's levels may be."""

import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from mdlprior.storage.graph import Kind


def _collection(kind: type) -> Kind:
    return Kind(kind, lambda value: {"items": list(value)}, lambda items: kind(items))


def _text(kind: type, write: Any, read: Any) -> Kind:
    return Kind(kind, lambda value: {"text": write(value)}, lambda text: read(text))


def _iso(kind: Any) -> Kind:
    return _text(kind, kind.isoformat, kind.fromisoformat)


def _attributes(kind: type, *names: str) -> Kind:
    return Kind(kind, lambda value: {name: getattr(value, name) for name in names}, kind)


VALUES = {
    "tuple": _collection(tuple),
    "frozenset": _collection(frozenset),
    "dict": Kind(
        dict,
        lambda value: {"keys": list(value), "items": list(value.values())},
        lambda keys, items: dict(zip(keys, items, strict=True)),
    ),
    "range": Kind(
        range,
        lambda value: {"ends": [value.start, value.stop, value.step]},
        lambda ends: range(*ends),
    ),
    "objects": Kind(
        np.ndarray, lambda value: {"items": value.tolist()}, lambda items: np.array(items, object)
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
    "period": Kind(
        pd.Period, lambda value: {"ordinal": value.ordinal, "freq": value.freqstr}, pd.Period
    ),
}
