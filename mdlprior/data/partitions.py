"""A Dask array or frame, read a partition at a time as a table in memory would be."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mdlprior.data.census import Census
from mdlprior.data.columns import check_level_count
from mdlprior.data.empty import empty_columns
from mdlprior.data.formula import Formula
from mdlprior.data.frames import as_series, is_dask
from mdlprior.data.table import Raw, Sources, Table
from mdlprior.messages import quoted
from mdlprior.runtime.arrays import slices

# The sample only has to show each column's type and each level, and it travels with every task.
_FIRST_ROWS, _ROWS_PER_LEVEL = 100, 3
_FAN_IN = 8  # Results merged by one task: more make fewer tasks, and fewer hold less memory.
_NUMBERS = "biufmM"


@dataclass(frozen=True)
class Partitions:
    parts: list[Any]
    """Each one's `Raw` rows, delayed."""
    formula: Formula
    sample: Table
    """A few complete rows that have every level. Its terms and encoder are the whole table's."""

    @classmethod
    def of(cls, sources: Sources) -> Partitions:
        from dask import delayed

        parts = _split(sources)
        head = delayed(_take)(parts[0], slice(_FIRST_ROWS)).compute()
        formula = head.formula(sources)
        if formula.with_empty(empty_columns(head.frame)).empty:  # The other rows may have values.
            formula = formula.with_empty(_folded(parts, _empty_columns, _shared))
        dtypes = head.frame.dtypes[head.frame.columns.isin(formula.inputs)]
        has_factors = formula.factors or any(each.kind not in _NUMBERS for each in dtypes)
        if has_factors or not (rows := head.read(formula, False)).inputs.n_rows:
            few = partial(_representatives, formula)
            raw = _folded(parts, few, lambda some: few(_joined(some)))
            rows = raw.read(formula, False)
        if not rows.inputs.n_rows:
            _folded(parts, partial(_census, formula), _total).check()
        rows.check_levels(math.inf)
        sample = rows.table(sources)
        if (expansion := sample.encoder.expansion) and (names := expansion.needing_all_rows):
            raise ValueError(
                f"{quoted(names)} depends on the other rows, and a Dask table is read a partition "
                "at a time. Give the transform its constants, or make it a column."
            )
        return cls(parts, formula, sample)

    def fold(
        self, each: Callable[[Table | None, Census], Any], merge: Callable[[list], Any]
    ) -> Any:
        """`merge` combines what `each` makes of the partitions, and then its own results."""
        return _folded(self.parts, partial(_apply, each, self.formula, self.sample), merge)


def _folded(parts: list[Any], each: Callable, merge: Callable[[list], Any]) -> Any:
    from dask import delayed

    results = [delayed(_in_partition)(each, number, part) for number, part in enumerate(parts)]
    while len(results) > 1:
        results = [delayed(merge)(results[some]) for some in slices(len(results), _FAN_IN)]
    return results[0].compute()


def _in_partition(each: Callable, number: int, raw: Raw) -> Any:
    try:
        return each(raw)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def _apply(each: Callable, formula: Formula, sample: Table, raw: Raw) -> Any:
    rows = raw.read(formula, False)
    return each(rows.in_layout(sample) if rows.inputs.n_rows else None, rows.census)


def _empty_columns(raw: Raw) -> frozenset[str]:
    return empty_columns(raw.frame)


def _shared(names: list[frozenset[str]]) -> frozenset[str]:
    return frozenset.intersection(*names)


def _census(formula: Formula, raw: Raw) -> Census:
    return raw.read(formula, False).census


def _total(censuses: list[Census]) -> Census:
    return reduce(Census.plus, censuses)


def _representatives(formula: Formula, raw: Raw) -> Raw:
    """The first complete rows, and a few for each level of each factor."""
    rows = raw.read(formula, False)
    inputs, is_kept = rows.inputs, np.arange(rows.inputs.n_rows) < _FIRST_ROWS
    for name, levels in inputs.levels.items():
        check_level_count(name, levels, math.inf, math.inf, declared=True)
        codes = pd.Series(inputs.values[inputs.names.index(name)])
        is_kept |= codes.groupby(codes).cumcount().to_numpy() < _ROWS_PER_LEVEL
    return _take(raw, np.flatnonzero(rows.used)[is_kept])


def _take(raw: Raw, rows: Any) -> Raw:
    vectors = {name: each.iloc[rows].copy() for name, each in raw.vectors.items()}
    return Raw(raw.frame.iloc[rows].copy(), vectors)


def _joined(raws: Sequence[Raw]) -> Raw:
    raws = [raw for raw in raws if len(raw.frame)] or raws[:1]
    vectors = {name: pd.concat([raw.vectors[name] for raw in raws]) for name in raws[0].vectors}
    return Raw(pd.concat([raw.frame for raw in raws]), vectors)


def _split(sources: Sources) -> list[Any]:
    from dask import delayed

    table, argument = sources.table, "data" if isinstance(sources.X, str) else "X"
    if not is_dask(table):
        lazy = next(name for name, vector in sources.vectors.items() if is_dask(vector))
        raise TypeError(f"{lazy} is on Dask, but {argument} is not. Pass {lazy}.compute().")
    if not hasattr(table, "to_delayed") or getattr(table, "ndim", 0) not in (1, 2):
        raise TypeError(f"{argument} must be a Dask frame, or an array of 1 or 2 dimensions.")
    if hasattr(table, "numblocks") and table.numblocks[1:] > (1,):
        table = table.rechunk({1: -1} if np.isnan(table.shape[0]) else {0: "auto", 1: -1})
    columns = {argument: _pieces(table)}
    columns |= {name: _alongside(each, name, table) for name, each in sources.vectors.items()}
    bare = sources._replace(**dict.fromkeys(columns), namespace={})
    return [
        delayed(_raw)(bare, **dict(zip(columns, pieces, strict=True)))
        for pieces in zip(*columns.values(), strict=True)
    ]


def _raw(bare: Sources, **pieces: Any) -> Raw:
    return Raw.of(bare._replace(**pieces))


def _pieces(collection: Any) -> list[Any]:
    """Unoptimised, so that a response that is made from the table shares its partitions."""
    return np.ravel(collection.to_delayed(optimize_graph=False)).tolist()


def _alongside(vector: Any, argument: str, table: Any) -> list[Any]:
    """The vector's piece for each partition of the table."""
    if np.isscalar(vector):
        return [vector] * table.npartitions
    lengths = getattr(table, "chunks", [[np.nan]])[0]
    if not np.isnan(sum(lengths)) and not hasattr(vector, "map_partitions"):
        values = vector if is_dask(vector) else as_series(vector, argument).array
        if values.shape[0] == sum(lengths):
            ends = np.cumsum([0, *lengths]).tolist()
            if is_dask(values):
                whole = dict.fromkeys(range(1, values.ndim), -1)
                return _pieces(values.rechunk({0: lengths, **whole}))
            return [pd.Series(values[start:stop]) for start, stop in pairwise(ends)]
        raise ValueError(
            f"The lengths differ: {argument} has {values.shape[0]:,} values, but the table has "
            f"{sum(lengths):,} rows."
        )
    if not is_dask(vector) or vector.npartitions != table.npartitions:
        raise ValueError(
            f"{argument} must be the name of a column, or be on Dask with the table's own "
            f"{table.npartitions:,} partitions."
        )
    return _pieces(vector)
