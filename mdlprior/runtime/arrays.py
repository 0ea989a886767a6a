"""Array types, and the two ways in which lists of integers are packed for kernels."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[Any]

PAD = -1  # An empty place in a row of indices.


class Ragged(NamedTuple):
    """Lists of integers, end to end: list i is `items[starts[i]:starts[i + 1]]`."""

    starts: Ints
    items: Ints

    @classmethod
    def of(cls, lists: Iterable[Iterable[int]]) -> Ragged:
        rows = [list(row) for row in lists]
        items = np.array([item for row in rows for item in row], dtype=np.int64)
        return cls.split(items, [len(row) for row in rows])

    @classmethod
    def split(cls, items: Ints, lengths: Ints | Sequence[int]) -> Ragged:
        return cls(np.concatenate(([0], np.cumsum(lengths, dtype=np.int64))), items)

    @classmethod
    def where(cls, flags: Flags) -> Ragged:
        """For each row of a Boolean matrix, the places that are true."""
        return cls.split(np.nonzero(flags)[1], flags.sum(axis=1))

    @classmethod
    def runs(cls, lengths: Ints) -> Ragged:
        """Consecutive runs of the integers from 0."""
        return cls.split(np.arange(lengths.sum()), lengths)

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Ints:
        """The list that each item is in."""
        return np.repeat(np.arange(len(self.starts) - 1), self.lengths)

    def row(self, i: int | np.integer) -> Ints:
        return self.items[self.starts[i] : self.starts[i + 1]]

    def take(self, rows: Ints) -> Ragged:
        lengths = self.lengths[rows]
        shifts = np.repeat(self.starts[rows] - np.cumsum(lengths) + lengths, lengths)
        return Ragged.split(self.items[shifts + np.arange(len(shifts))], lengths)

    def among(self, kept: Flags) -> Ragged:
        """The same lists with only the `kept` items, which are numbered afresh."""
        stays = kept[self.items]
        lengths = np.bincount(self.owners[stays], minlength=len(self.starts) - 1)
        return Ragged.split((np.cumsum(kept) - 1)[self.items[stays]], lengths)

    def inverse(self, n_items: int) -> Ragged:
        """For each item, the lists that hold it."""
        order = np.argsort(self.items, kind="stable")
        return Ragged.split(self.owners[order], np.bincount(self.items, minlength=n_items))

    def padded(self) -> Ints:
        """One list in each row, with PAD after it."""
        lengths = self.lengths
        rows = np.full((len(lengths), lengths.max(initial=0)), PAD)
        rows[np.arange(rows.shape[1]) < lengths[:, None]] = self.items
        return rows


def tidy(rows: Ints) -> Ints:
    """Padded rows as sets: each one's distinct items in increasing order, then PAD."""
    ordered = np.sort(np.ascontiguousarray(rows, dtype=np.int64).view(np.uint64), axis=1)
    repeats = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:].view(np.int64) != PAD)
    if repeats.any():
        ordered[:, 1:].view(np.int64)[repeats] = PAD
        ordered.sort(axis=1)
    signed = ordered.view(np.int64)
    return np.ascontiguousarray(signed[:, : (signed != PAD).any(axis=0).sum()])


def stack(batches: Sequence[Ints], fill: float = PAD) -> Ints:
    """Batches of padded rows as one."""
    widths = map(max, zip(*(batch.shape[1:] for batch in batches), strict=True))
    rows = np.full((sum(map(len, batches)), *widths), fill, np.result_type(*batches))
    start = 0
    for batch in batches:
        rows[slice(start, start + len(batch)), *map(slice, batch.shape[1:])] = batch
        start += len(batch)
    return rows


def row_sizes(rows: Ints) -> Ints:
    """How many items each padded row has."""
    return (rows != PAD).sum(axis=1)


def least_onward(values: Floats) -> Floats:
    """At each place, the least of the values from there on."""
    return np.minimum.accumulate(values[::-1])[::-1]


def indicators(rows: Ints, n_items: int, wanted: Ints | None = None) -> Flags:
    """Padded rows as a Boolean matrix over (row, item), for all the items or the wanted ones."""
    if wanted is not None:
        places = np.full(n_items + 1, PAD)
        places[wanted] = np.arange(len(wanted))
        rows, n_items = places[rows], len(wanted)
    flags = np.zeros((len(rows), n_items + 1), dtype=bool)
    flags[np.arange(len(rows))[:, None], rows] = True
    return flags[:, :n_items]


def lookup(values: Floats, rows: Ints, fill: float = 0) -> Floats:
    """`values[rows]`, with `fill` in the place of each PAD."""
    return np.append(values, fill)[rows]


def slices(length: int, step: int) -> list[slice]:
    """Cut a range into pieces of at most `step`."""
    step = max(step, 1)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def renumbered(rows: Ints) -> tuple[Ints, Ints]:
    """The items that padded rows use, and the rows as places among those."""
    used = np.unique(rows[rows != PAD])
    return used, np.where(rows == PAD, PAD, np.searchsorted(used, rows))


def spread_out(rows: Ints, values: Floats) -> tuple[Ints, Floats]:
    """The items that padded rows use, and each row's values over all those items."""
    used, places = renumbered(rows)
    dense = np.zeros((len(rows), len(used) + 1))
    np.put_along_axis(dense, places, values, axis=1)
    return used, dense[:, :-1]


def log_sum(logs: Floats) -> Floats:
    """ln Σ exp, along the first axis."""
    peak = np.clip(logs.max(axis=0), -1e308, 1e308)
    with np.errstate(divide="ignore"):
        return peak + np.log(np.exp(logs - peak).sum(axis=0))
