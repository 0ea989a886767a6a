"""A netCDF group in memory. Reading from it checks each shape and index, as kernels do not."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, Ragged


class Array(NamedTuple):
    dims: tuple[str, ...]
    values: np.ndarray


@dataclass
class Group:
    """A dimension has one length in a group, and xarray needs the same in the groups below it."""

    variables: dict[str, Array] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)

    @classmethod
    def of(cls, **entries: Any) -> Group:
        return cls().add(**entries)

    def add(self, **entries: Any) -> Group:
        """A pair such as ("row column", values) is a variable, and text or a number an attribute.

        A group goes below this one, and so does a list of them, numbered from 0. None is left out.
        """
        for name, entry in entries.items():
            if isinstance(entry, tuple):
                self.variables[name] = Array(tuple(entry[0].split()), np.asarray(entry[1]))
            elif isinstance(entry, str | int | float | np.generic):
                self.attrs[name] = entry
            elif isinstance(entry, list):
                self.groups[name] = Group(groups={str(i): each for i, each in enumerate(entry)})
            elif entry is not None:
                self.groups[name] = entry
        return self

    @classmethod
    def of_dataset(cls, table: xr.Dataset) -> Group:
        variables = {
            str(name): Array(tuple(map(str, each.dims)), each.values)
            for name, each in table.variables.items()
        }
        return cls(variables, dict(table.attrs))

    @classmethod
    def of_ragged(cls, lists: Ragged) -> Group:
        return cls.of(length=("list", lists.lengths), member=("item", lists.items))

    @property
    def sizes(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for name, (dims, values) in self.variables.items():
            for dim, size in zip(dims, values.shape, strict=True):
                if sizes.setdefault(dim, size) != size:
                    raise ValueError(f"{name!r} does not have the length of {dim!r}.")
        return sizes

    def __contains__(self, name: str) -> bool:
        return name in self.variables or name in self.attrs or name in self.groups

    def __getitem__(self, name: str) -> Group:
        return self.groups[name]

    def numbered(self, name: str) -> list[Group]:
        return [self[name][str(i)] for i in range(len(self[name].groups))]

    def number(self, name: str) -> float:
        return float(self.attrs[name])

    def optional(self, name: str) -> float | None:
        return self.number(name) if name in self else None

    def text(self, name: str) -> str:
        return str(self.attrs[name])

    def json(self, name: str) -> Any:
        return json.loads(self.text(name))

    def floats(self, name: str, dims: str, **sizes: int) -> Floats:
        """The variable must have these dimensions, and any that are named these lengths."""
        return self._checked(name, dims, "f", sizes).astype(float, order="C")

    def defined(self, name: str, dims: str, **sizes: int) -> Floats:
        """As `floats`, for those that must be there and cannot be NaN, such as a draw's scale."""
        values = self.floats(name, dims, **sizes)
        if not len(values) or np.isnan(values).any():
            raise ValueError(f"{name!r} is empty, or not a number.")
        return values

    def flags(self, name: str, dims: str, **sizes: int) -> Flags:
        return self._checked(name, dims, "b", sizes).astype(bool, order="C")

    def texts(self, name: str, dims: str, **sizes: int) -> list[str]:
        return [*map(str, self._checked(name, dims, "OU", sizes).tolist())]

    def indices(self, name: str, dims: str, below: int, least: int = 0, **sizes: int) -> Ints:
        values = self._checked(name, dims, "i", sizes).astype(np.int64, order="C")
        if values.size and not least <= values.min() <= values.max() < below:
            raise ValueError(f"{name!r} must lie from {least} to {below - 1}.")
        return values

    def padded(self, name: str, dims: str, below: int, **sizes: int) -> Ints:
        """Rows of indices, each of which may end in PAD."""
        rows = self.indices(name, dims, below, PAD, **sizes)
        if ((rows[:, :-1] == PAD) & (rows[:, 1:] != PAD)).any():
            raise ValueError(f"{name!r} has a gap within a row.")
        return rows

    def ragged(self, count: int, below: int) -> Ragged:
        items = self.indices("member", "item", below)
        lengths = self.indices("length", "list", len(items) + 1, list=count)
        if lengths.sum() != len(items):
            raise ValueError("The lengths of some lists do not add up.")
        return Ragged.split(items, lengths)

    def dataset(self) -> xr.Dataset:
        """Its variables alone. Text comes back as NumPy's, but for labels, which may be long."""
        variables = {}
        for name, (dims, values) in self.variables.items():
            is_short_text = values.dtype == object and name != "label"
            variables[name] = dims, values.astype(str) if is_short_text else values
        return xr.Dataset(variables)

    def _checked(self, name: str, dims: str, kinds: str, sizes: dict[str, int]) -> np.ndarray:
        own, values = self.variables[name]
        is_sized = all(self.sizes[dim] == size for dim, size in sizes.items())
        is_typed = not values.size or values.dtype.kind in kinds
        if not (own == tuple(dims.split()) and is_sized and is_typed):
            raise ValueError(f"{name!r} has the wrong shape or type.")
        return values
