"""From the arguments of `select` to complete, checked training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdlprior.data.columns import Levels, check_level_count, read_numbers, read_response
from mdlprior.data.encoder import Encoder
from mdlprior.data.expansion import Expansion, evaluate_response, expand_terms
from mdlprior.data.formula import Formula, parse
from mdlprior.data.frames import as_frame, has_names, pick_columns
from mdlprior.data.functions import Functions
from mdlprior.data.terms import Terms
from mdlprior.data.variables import Variables
from mdlprior.data.vectors import check_aligned, read_vector, row_dimension
from mdlprior.messages import DroppedRowsWarning, counted, quoted, warn
from mdlprior.runtime.arrays import Flags, Floats

FEWEST_ROWS = 4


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
        return _total(self.weights, self.columns.n_rows)


class Sources(NamedTuple):
    """The arguments that hold data."""

    X: Any
    y: Any
    data: Any
    sample_weight: Any
    offset: Any
    trials: Any
    namespace: Mapping[str, Any]


def read_table(sources: Sources, takes_classes: bool, functions: Functions | None = None) -> Table:
    """With `functions`, their values take the place of the design's columns."""
    X, y, data, sample_weight, offset, trials, namespace = sources
    source = _source(X, y, data)
    frame = as_frame(source, "data" if source is data else "X", row_dimension(y))
    given = {"y": y, "sample_weight": sample_weight, "offset": offset, "trials": trials}
    given = {argument: vector for argument, vector in given.items() if vector is not None}
    vectors = {name: read_vector(vector, name, source, frame) for name, vector in given.items()}
    for argument, vector in given.items():
        check_aligned(vector, argument, y, "y")

    reserved = [vector for vector in given.values() if isinstance(vector, str)]
    if isinstance(X, str):
        formula = parse(X, frame.columns.tolist(), reserved, namespace)
        responses = dict(pick_columns(frame, formula.response_inputs, "data").items())
    else:
        formula = _every_column(frame, vectors["y"], reserved)
        responses = {formula.response_name: vectors.pop("y")}
    input_frame = pick_columns(frame, formula.inputs, "The table")
    inputs = Variables.read(input_frame, formula.factors)
    read_outputs = _classes if takes_classes or formula.response else number_columns
    outputs, extras = read_outputs(responses, len(frame)), number_columns(vectors, len(frame))

    weights = frequencies(extras)
    used, n_dropped = usable_rows([outputs, inputs, extras], weights)
    inputs, outputs = (part.take(used).without_unused_levels() for part in (inputs, outputs))
    extra = dict(zip(extras.names, extras.take(used).values, strict=True))
    weights = None if weights is None else weights[used]
    expansion: Expansion | Functions | None = None
    dimensions = None if has_names(source) else np.ndim(source)
    if functions is not None:
        expansion = replace(functions, array_dimensions=dimensions)
        columns = expansion.of_training(input_frame[used])
        terms = Terms.one_per_function(columns)
    else:
        for name, levels in inputs.levels.items():
            declared = name in formula.factors or input_frame[name].dtype == "category"
            check_level_count(name, levels, inputs.n_rows, _total(weights, inputs.n_rows), declared)
        if formula.terms is None:
            columns, terms = inputs, Terms.one_per_variable(inputs)
        else:
            columns, terms, expansion = expand_terms(formula, inputs)
    return Table(
        columns,
        terms,
        evaluate_response(formula, outputs) if formula.response else outputs.values[0],
        formula.response_name,
        weights,
        extra.get("offset"),
        n_dropped,
        Encoder(
            inputs.names,
            inputs.levels,
            inputs.times,
            formula.is_in_order,
            expansion,
            offset is not None,
            offset if isinstance(offset, str) else None,
        ),
        inputs,
        dimensions,
        None if formula.response else outputs.levels.get(formula.response_name),
        extra.get("trials"),
    )


def _source(X: Any, y: Any, data: Any) -> Any:
    """The argument that holds the table."""
    if isinstance(X, str):
        if data is None or y is not None:
            raise TypeError("A formula takes its table as data=, and no y: select(f, data=table).")
        return data
    if y is None or data is not None:
        raise TypeError("Pass predictors and a response, select(X, y), or a formula with data=.")
    return X


def _every_column(frame: pd.DataFrame, y: pd.Series, reserved: list[str]) -> Formula:
    name = "y" if y.name is None else str(y.name)
    inputs = [column for column in frame.columns.tolist() if column not in reserved]
    if name in inputs and np.array_equal(frame[name].dropna(), y.dropna()):
        raise ValueError(f"The response {name!r} is also a column of X. Drop it from X.")
    return Formula(name, [name], inputs)


def number_columns(columns: Mapping[str, pd.Series], n_rows: int) -> Variables:
    values = [read_numbers(column, name) for name, column in columns.items()]
    return Variables(list(columns), values, n_rows)


def _classes(columns: Mapping[str, pd.Series], n_rows: int) -> Variables:
    read = {name: read_response(column, name) for name, column in columns.items()}
    levels = {name: classes for name, (_, classes) in read.items() if classes is not None}
    return Variables(list(read), [values for values, _ in read.values()], n_rows, levels)


def usable_rows(parts: list[Variables], weights: Floats | None) -> tuple[Flags, int]:
    """The rows that have weight and no missing value, and how many a missing value cost."""
    present = np.ones(parts[0].n_rows, dtype=bool) if weights is None else weights != 0
    used = present.copy()
    for part in parts:
        used &= part.complete_rows(present)
    n_dropped = int(np.count_nonzero(present) - np.count_nonzero(used))
    cause = ""
    if n_dropped:
        gaps = {name: count for part in parts for name, count in part.take(present).gaps().items()}
        cause = (
            f"Dropped {n_dropped:,} of {counted(int(present.sum()), 'row')} for missing values in "
            f"{quoted(sorted(gaps, key=lambda name: -gaps[name]))}."
        )
        if empty := [name for name, count in gaps.items() if count == present.sum()]:
            raise ValueError(f"Every value of {quoted(empty)} is missing. Leave it out.")
    n = np.count_nonzero(used) if weights is None else weights[used].sum()
    if n < FEWEST_ROWS:
        counting = "" if weights is None else ", counting each by its sample_weight"
        raise ValueError(
            f"Too few rows: there are {n:g}{counting}, and at least {FEWEST_ROWS} are needed. "
            + cause
        )
    if n_dropped:
        warn(cause, DroppedRowsWarning)
    return used, n_dropped


def frequencies(extras: Variables) -> Floats | None:
    """How many observations each row stands for: its weight times its trials."""
    given = dict(zip(extras.names, extras.values, strict=True))
    given.pop("offset", None)
    for name, values in given.items():
        if len(negative := np.flatnonzero(values < 0)):
            raise ValueError(f"{name} is negative at row position {quoted(negative, 3)}.")
    if abs(np.nansum(given.get("sample_weight", 0)) - 1) < 1e-3:
        raise ValueError(
            "sample_weight sums to 1, but weights are frequencies: weight 3 is the row three "
            "times. Scale them to sum to the number of observations."
        )
    trials = given.get("trials", np.zeros(0))
    if len(broken := np.flatnonzero(trials > np.floor(trials))):
        raise ValueError(f"trials is not a whole number at row position {quoted(broken, 3)}.")
    with np.errstate(invalid="ignore"):
        return np.prod(list(given.values()), axis=0) if given else None


def _total(weights: Floats | None, n_rows: int) -> float:
    return float(n_rows if weights is None else weights.sum())
