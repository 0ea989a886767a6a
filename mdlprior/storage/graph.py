"""Writes a graph of objects as JSON and arrays, and builds it again.

Unlike a pickle, the data can name nothing but the listed kinds, so reading them runs no other code.
"""

import dataclasses
import io
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np


class Kind(NamedTuple):
    """`build(**fields(value))` gives the value back."""

    type: type
    fields: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]

    @classmethod
    def of(cls, record: Any) -> Kind:
        """For a dataclass or a named tuple. What it has cached is left behind."""
        is_tuple = issubclass(record, tuple)
        names = record._fields if is_tuple else [each.name for each in dataclasses.fields(record)]
        return cls(record, lambda value: {name: getattr(value, name) for name in names}, record)


def encode(root: Any, kinds: Mapping[str, Kind]) -> bytes:
    """An .npz archive. Its member `nodes` lists the objects, each after those that it holds."""
    names = {kind.type: name for name, kind in kinds.items()}
    nodes: list[tuple[str, Any]] = []
    arrays: dict[str, Any] = {}
    seen: dict[int, tuple[int, Any]] = {}  # The value is held so that its id stays its own.

    def plain(value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, float, str) or (kind is int and abs(value) < 2**63):
            return value
        if kind is list:
            return [plain(item) for item in value]
        if id(value) not in seen:
            nodes.append(node(value))
            seen[id(value)] = len(nodes) - 1, value
        return {"node": seen[id(value)][0]}

    def node(value: Any) -> tuple[str, Any]:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            arrays[str(len(nodes))] = _narrowed(np.asarray(value))
            is_scalar = isinstance(value, np.generic)
            return "scalar" if is_scalar else "array", value.dtype.kind == "i" and value.dtype.name
        if type(value) not in names:
            raise TypeError(
                f"{value!r} cannot be saved, since it is a {type(value).__name__}. If it is a "
                "factor's level, convert the column with .astype(str)."
            )
        name = names[type(value)]
        return name, {key: plain(each) for key, each in kinds[name].fields(value).items()}

    text = json.dumps({"root": plain(root), "nodes": nodes})
    np.savez(archive := io.BytesIO(), nodes=np.frombuffer(text.encode(), np.uint8), **arrays)
    return archive.getvalue()


def decode(data: bytes, kinds: Mapping[str, Kind]) -> Any:
    built: list[Any] = []

    def value(plain: Any) -> Any:
        if isinstance(plain, list):
            return [value(item) for item in plain]
        return built[plain["node"]] if isinstance(plain, dict) else plain

    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        document = json.loads(archive["nodes"].tobytes())
        for name, fields in document["nodes"]:
            if name in ("array", "scalar"):
                array = archive[str(len(built))]
                array = array.astype(fields) if fields else array
                built.append(array if name == "array" else array[()])
            else:
                built.append(
                    kinds[name].build(**{key: value(each) for key, each in fields.items()})
                )
    return value(document["root"])


def _narrowed(array: Any) -> Any:
    """Most integers are small, and most of a result is integers."""
    if array.dtype.kind != "i":
        return array
    return array.astype(np.min_scalar_type(min(array.min(initial=-1), ~array.max(initial=0))))
