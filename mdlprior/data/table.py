"""From the arguments of `select` to complete, checked training rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdlprior.data.census import Census
from mdlprior.data.columns import (
    Levels,
    check_level_count,
    check_not_categorical,
    is_categorical,
    read_numbers,
    read_response,
    time_kind,
)
from mdlprior.data.empty import empty_columns, warn_if_shifted, with_zeros
from mdlprior.data.encoder import Encoder
from mdlprior.data.expansion import Expansion, evaluate_response, expand_terms
from mdlprior.data.formula import Formula, parse
from mdlprior.data.frames import as_frame, has_names, pick_columns
from mdlprior.data.functions import Functions
from mdlprior.data.scope import SavedScope
from mdlprior.data.terms import Terms
from mdlprior.data.variables import Variables
from mdlprior.data.vectors import check_aligned, read_vector, row_dimension
from mdlprior.messages import quoted
from mdlprior.runtime.arrays import Flags, Floats, Ints


class Provenance(NamedTuple):
    """How the user's table gave the response, the weights and the trials."""

    has_sample_weight: bool = False
    sample_weight: str | None = None
    trials: str | None = None
    """Their columns, if they had any."""
    response_code: str | None = None
    response_scope: SavedScope | None = None
    """For a response such as log(y)."""
    is_outdated: bool = False
    """Whether an earlier release computed the response, by a meaning that has since changed."""


@dataclass(frozen=True)
class Table:
    columns: Variables
    terms: Terms
    response: Floats
    response_name: str
    weights: Floats | None
    offset: Floats | None
    n_dropped: int
    encoder: Encoder
    inputs: Variables
    """Before any formula or function has made the columns from them."""
    array_dimensions: int | None
    """Those of X, if its columns had no names."""
    classes: Levels | None = None
    """What the response's codes stand for, if it does not hold numbers."""
    trials: Floats | None = None
    """`weights` already counts each row once for each of its trials."""
    index: pd.Index | None = None
    """The labels that these rows had in the user's table."""
    provenance: Provenance = Provenance()  # noqa: RUF009

    @cached_property
    def variable_inputs(self) -> list[list[int]]:
        """For each of the variables in `columns`, the inputs that it comes from."""
        if self.encoder.expansion is None:
            return [[j] for j in range(len(self.columns.names))]
        inputs: list[list[int]] = [[] for _ in self.columns.names]
        for spans in (self.terms.borrowed, self.terms.columns):
            for term, column in zip(spans.owners, spans.items, strict=True):
                inputs[column] = self.terms.inputs.row(term).tolist()
        return inputs

    @property
    def n(self) -> float:
        """The number of rows, counting each as often as its weight says."""
        return float(self.columns.n_rows if self.weights is None else self.weights.sum())

    def at(self, rows: Ints) -> Table:
        """These rows, which may repeat."""
        names = "response", "weights", "offset", "trials", "index"
        vectors = {name: each[rows] for name in names if (each := getattr(self, name)) is not None}
        return replace(self, columns=self.columns.at(rows), inputs=self.inputs.at(rows), **vectors)

    def without_rows(self) -> Table:
        """All that it says of the columns and the response."""
        return replace(self.at(np.empty(0, dtype=int)), index=None)

    def merged(self) -> Table:
        """With equal rows as one, in sorted order. It is for fitting, so `inputs` is left alone."""
        count, offset = self.columns.n_rows, 0 if self.offset is None else self.offset
        rows = np.vstack([*self.columns.values, self.response, np.broadcast_to(offset, count)])
        _, firsts, groups = np.unique(rows, return_index=True, return_inverse=True, axis=1)
        return replace(
            self,
            columns=self.columns.at(firsts),
            response=self.response[firsts],
            weights=np.bincount(groups.ravel(), self.weights).astype(float),
            offset=None if self.offset is None else self.offset[firsts],
        )


class Sources(NamedTuple):
    """The arguments that hold data."""

    X: Any
    y: Any
    data: Any
    sample_weight: Any
    offset: Any
    trials: Any
    namespace: Mapping[str, Any]

    @property
    def table(self) -> Any:
        """The argument that holds the table."""
        if isinstance(self.X, str):
            if self.data is None or self.y is not None:
                raise TypeError(
                    "A formula takes its table as data=, and no y: select(f, data=table)."
                )
            return self.data
        if self.y is None or self.data is not None:
            raise TypeError(
                "Pass predictors and a response, select(X, y), or a formula with data=."
            )
        return self.X

    @property
    def vectors(self) -> dict[str, Any]:
        """Those given of the arguments with a value for each row."""
        given = {name: getattr(self, name) for name in ("y", "sample_weight", "offset", "trials")}
        return {name: vector for name, vector in given.items() if vector is not None}


class Raw(NamedTuple):
    """A table and the vectors that go with it, lined up but not yet read."""

    frame: pd.DataFrame
    vectors: dict[str, pd.Series]

    @classmethod
    def of(cls, sources: Sources) -> Raw:
        source, y = sources.table, sources.y
        frame = as_frame(source, "data" if source is sources.data else "X", row_dimension(y))
        given = sources.vectors
        vectors = {name: read_vector(vector, name, source, frame) for name, vector in given.items()}
        for argument, vector in given.items():
            check_aligned(vector, argument, y, "y")
        return cls(frame, vectors)

    def formula(self, sources: Sources) -> Formula:
        reserved = [vector for vector in sources.vectors.values() if isinstance(vector, str)]
        if isinstance(sources.X, str):
            return parse(sources.X, self.frame.columns.tolist(), reserved, sources.namespace)
        return _every_column(self.frame, self.vectors["y"], reserved)

    def read(self, formula: Formula, takes_classes: bool) -> Complete:
        frame, vectors = self.frame, dict(self.vectors)
        if "y" in vectors:
            responses = {formula.response_name: vectors.pop("y")}
        else:
            responses = dict(pick_columns(frame, formula.response_inputs, "data").items())
        input_frame = pick_columns(frame, formula.inputs, "The table")
        inputs = Variables.read(with_zeros(input_frame, formula.empty), formula.factors)
        read_outputs = _classes if takes_classes or formula.response else amounts
        outputs, extras = read_outputs(responses, len(frame)), number_columns(vectors, len(frame))
        census, used, weights = Census.take([outputs, inputs], extras)
        inputs, outputs = (part.take(used).without_unused_levels() for part in (inputs, outputs))
        extra = dict(zip(extras.names, extras.take(used).values, strict=True))
        return Complete(formula, input_frame, used, inputs, outputs, weights, extra, census)


class Complete(NamedTuple):
    """The rows that have weight and no missing value, as numbers and codes."""

    formula: Formula
    input_frame: pd.DataFrame
    used: Flags
    inputs: Variables
    outputs: Variables
    weights: Floats | None
    extra: dict[str, Floats]
    census: Census

    @property
    def response(self) -> Floats:
        formula, outputs = self.formula, self.outputs
        return evaluate_response(formula, outputs) if formula.response else outputs.values[0]

    def check_levels(self, n: float) -> None:
        for name, levels in self.inputs.levels.items():
            declared = name in self.formula.factors or is_categorical(self.input_frame[name])
            check_level_count(name, levels, self.inputs.n_rows, n, declared)

    def table(self, sources: Sources, functions: Functions | None = None) -> Table:
        formula, inputs = self.formula, self.inputs
        expansion: Expansion | Functions | None = None
        dimensions = None if has_names(sources.table) else np.ndim(sources.table)
        if functions is not None:
            expansion = replace(functions, array_dimensions=dimensions)
            columns = expansion.of_training(inputs, self.input_frame[self.used])
            terms = Terms.one_per_function(columns)
        elif formula.terms is None:
            columns, terms = inputs, Terms.one_per_variable(inputs)
        else:
            columns, terms, expansion = expand_terms(formula, inputs)
            inputs = inputs.copy()  # The columns are a copy, and the two must stay in step.
        named = {name: each for name, each in sources.vectors.items() if isinstance(each, str)}
        code, counts = formula.response, (named.get("sample_weight"), named.get("trials"))
        scope = formula.scope.saved([code], inputs.n_rows) if code else None
        encoder = Encoder(
            inputs.names,
            inputs.levels,
            inputs.times,
            formula.is_in_order,
            expansion,
            "offset" in self.extra,
            named.get("offset"),
            inputs.durations,
            formula.empty,
        )
        return Table(
            columns=columns,
            terms=terms,
            response_name=formula.response_name,
            n_dropped=self.census.n_dropped,
            encoder=encoder,
            inputs=inputs,
            array_dimensions=dimensions,
            classes=None if code else self.outputs.levels.get(formula.response_name),
            provenance=Provenance("sample_weight" in self.extra, *counts, code, scope),
            **self._vectors(),
        )

    def in_layout(self, layout: Table) -> Table:
        """These rows, with the levels and the columns of a table that was read before."""
        encoder = layout.encoder
        if changed := self.inputs.levels.keys() ^ encoder.levels.keys():
            raise ValueError(f"{quoted(changed)} holds text in some rows, and numbers in others.")
        columns = inputs = self.inputs.with_levels(encoder.levels)
        if encoder.expansion is not None:
            columns = encoder.expansion.of_training(inputs, self.input_frame[self.used])
        return replace(layout, columns=columns, inputs=inputs, **self._vectors())

    def _vectors(self) -> dict[str, Any]:
        """The fields of a `Table` that have one value for each row."""
        index = self.input_frame.index
        return {
            "response": self.response,
            "weights": self.weights,
            "offset": self.extra.get("offset"),
            "trials": self.extra.get("trials"),
            "index": index[self.used] if self.census.n_used < len(index) else index,
        }


def read_table(
    sources: Sources,
    takes_classes: bool,
    check_size: Callable[[int, int], None],
    functions: Functions | None = None,
) -> Table:
    """With `functions`, their values take the place of the design's columns."""
    raw = Raw.of(sources)
    formula = raw.formula(sources)
    check_size(len(raw.frame), len(formula.inputs))
    if len(raw.frame):
        formula = formula.with_empty(empty_columns(raw.frame))
        warn_if_shifted(raw.frame, formula.empty)
    complete = raw.read(formula, takes_classes)
    complete.census.check()
    if functions is None:
        complete.check_levels(complete.census.n)
    return complete.table(sources, functions)


def _every_column(frame: pd.DataFrame, y: pd.Series, reserved: list[str]) -> Formula:
    name = "y" if y.name is None else str(y.name)
    inputs = [column for column in frame.columns.tolist() if column not in reserved]
    if name in inputs and np.array_equal(frame[name].dropna(), y.dropna()):
        raise ValueError(f"The response {name!r} is also a column of X. Drop it from X.")
    return Formula(name, [name], inputs)


def number_columns(columns: Mapping[str, pd.Series], n_rows: int) -> Variables:
    values = [read_numbers(column, name) for name, column in columns.items()]
    return Variables(list(columns), values, n_rows)


def amounts(columns: Mapping[str, pd.Series], n_rows: int) -> Variables:
    """Numbers whose distribution is to be fitted."""
    for name, column in columns.items():
        check_not_categorical(column, name)
    kinds = {name: kind for name, column in columns.items() if (kind := time_kind(column))}
    return number_columns(columns, n_rows).with_times(kinds)


def _classes(columns: Mapping[str, pd.Series], n_rows: int) -> Variables:
    read = {name: read_response(column, name) for name, column in columns.items()}
    levels = {name: classes for name, (_, classes) in read.items() if classes is not None}
    return Variables(list(read), [values for values, _ in read.values()], n_rows, levels)
