"""A table's part of a file: how its columns are read, and on request its rows."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from mdlprior.data.empty import with_zeros
from mdlprior.data.encoder import Encoder
from mdlprior.data.expansion import Expansion, spec_of
from mdlprior.data.formula import Formula
from mdlprior.data.frames import has_names
from mdlprior.data.functions import Functions
from mdlprior.data.scope import SavedScope, Scope
from mdlprior.data.table import Provenance, Raw, Sources, Table
from mdlprior.data.terms import Terms
from mdlprior.data.variables import Variables
from mdlprior.runtime.arrays import Floats
from mdlprior.storage.group import Group
from mdlprior.storage.values import dumps, loads

_VECTORS = "response", "weights", "offset", "trials"
_RELATIONS = "columns", "borrowed", "parents", "inputs"


class WithheldError(ValueError):
    """The file is sound, but needs something from the user."""


class UserCode(Protocol):
    """What the user supplies, since a file holds no code."""

    def named(self, names: Iterable[str]) -> dict[str, Callable]: ...
    def scope(self, codes: Iterable[str], saved: SavedScope) -> Scope: ...


def saved_layout(table: Table, n_rows: int) -> Group:
    encoder, terms = table.encoder, table.terms
    reading = {
        key: each for key, each in vars(encoder).items() if key not in ("inputs", "expansion")
    }
    return Group.of(
        input_name=("input", np.array(encoder.inputs, dtype=object)),
        column_name=("design_column", np.array(terms.column_names, dtype=object)),
        encoder=dumps(reading),
        response_name=table.response_name,
        classes=dumps(table.classes),
        vectors=dumps([name for name in _VECTORS if getattr(table, name) is not None]),
        provenance=dumps(table.provenance._asdict()),
        array_dimensions=table.array_dimensions,
        expansion=encoder.expansion and encoder.expansion.saved(n_rows),
        terms=encoder.expansion and _saved_terms(terms),
    )


def loaded_layout(group: Group, n_dropped: int, own: UserCode) -> Table:
    names, column_names = (
        group.texts("input_name", "input"),
        group.texts("column_name", "design_column"),
    )
    encoder = Encoder(names, expansion=None, **loads(group.text("encoder")))
    dimensions = int(group.number("array_dimensions")) if "array_dimensions" in group else None
    columns = inputs = no_inputs(encoder)
    terms = Terms.one_per_variable(inputs)
    if "expansion" in group:
        columns, saved = no_columns(column_names), group["expansion"]
        terms = _loaded_terms(group["terms"], column_names)
        expansion: Expansion | Functions
        if saved.text("kind") == "functions":
            expansion = Functions(
                own.named(column_names), bool(saved.number("are_votes")), dimensions
            )
        else:
            expansion = _loaded_formula(saved, inputs, len(column_names), own)
        encoder = replace(encoder, expansion=expansion)
    if len(terms.column_names) != len(column_names):
        raise ValueError("The inputs do not give the design's columns.")
    given = loads(group.text("vectors"))
    vectors: dict[str, Any] = {name: np.empty(0) if name in given else None for name in _VECTORS}
    return Table(
        columns=columns,
        terms=terms,
        response_name=group.text("response_name"),
        n_dropped=n_dropped,
        encoder=encoder,
        inputs=inputs,
        array_dimensions=dimensions,
        classes=loads(group.text("classes")),
        provenance=Provenance(**loads(group.text("provenance"))),
        **vectors,
    )


def no_columns(names: list[str]) -> Variables:
    return Variables(names, np.empty((len(names), 0)), 0)


def no_inputs(encoder: Encoder) -> Variables:
    """The inputs, without rows."""
    empty = no_columns(encoder.inputs)
    return replace(empty, levels=encoder.levels, times=encoder.times, durations=encoder.durations)


def _saved_terms(terms: Terms) -> Group:
    return Group.of(
        term_name=("own_term", np.array(terms.names, dtype=object)),
        input_name=("own_input", np.array(terms.input_names, dtype=object)),
        **{name: Group.of_ragged(getattr(terms, name)) for name in _RELATIONS},
    )


def _loaded_terms(group: Group, columns: list[str]) -> Terms:
    names, inputs = group.texts("term_name", "own_term"), group.texts("input_name", "own_input")
    items = zip(_RELATIONS, (columns, columns, names, inputs), strict=True)
    ragged: dict[str, Any] = {key: group[key].ragged(len(names), len(each)) for key, each in items}
    if (ragged["parents"].items >= ragged["parents"].owners).any():
        raise ValueError("A term must come after its parents.")
    return Terms(names, columns, inputs, **ragged)


def _loaded_formula(group: Group, inputs: Variables, width: int, own: UserCode) -> Expansion:
    fields = {name: loads(group.text(name)) for name in group.attrs.keys() - {"kind"}}
    scope = own.scope([code for term in fields["factors"] for code, _ in term], fields["scope"])
    spec = spec_of(fields["factors"], fields["transform_state"], fields["encoder_state"])
    probes = _filled(inputs, group.floats("probe_input", "input probe", input=len(inputs.names)))
    marks = tuple(fields["row_dependent"]), tuple(fields["outdated"])
    expansion = Expansion(spec, scope, probes, *marks)
    if "probe_column" in group:
        expected = group.floats("probe_column", "design_column probe", design_column=width)
        check_probes(expansion, expected)
    return expansion


def check_probes(expansion: Expansion, expected: Floats) -> None:
    """A column may differ by rounding, relative to its largest value."""
    found, sizes = expansion.probed(), np.abs(np.nan_to_num(expected, posinf=0, neginf=0))
    reach = 1e-9 * sizes.max(axis=1, initial=0, keepdims=True)
    is_alike = found is not None and found.shape == expected.shape
    if not (is_alike and np.allclose(found, expected, 0, reach, equal_nan=True)):  # type: ignore
        raise WithheldError(
            "The saved formula gives other values than it did when it was fitted. Check the "
            "functions that it calls. If they are the same, the file is damaged."
        )


def _filled(layout: Variables, values: Floats) -> Variables:
    for name, column in zip(layout.names, values, strict=True):
        if name in layout.levels and not np.isin(column, range(len(layout.levels[name]))).all():
            raise ValueError(f"{name!r} has a code that is not a level's.")
    filled = replace(
        layout, values=list(values) if layout.levels else values, n_rows=values.shape[1]
    )
    return filled.defined("{name!r} is {fault}.")


def saved_rows(table: Table) -> Group:
    vectors = {name: ("row", own) for name in _VECTORS if (own := getattr(table, name)) is not None}
    shape = -1, len(table.response)
    group = Group.of(input_value=("input row", np.reshape(table.inputs.values, shape)), **vectors)
    if table.encoder.expansion is not None:
        group.add(column_value=("design_column row", np.reshape(table.columns.values, shape)))
    return group.add(index=saved_index(table.index))


def loaded_rows(group: Group, layout: Table, count: int) -> Table:
    names = [name for name in _VECTORS if getattr(layout, name) is not None]
    vectors: dict[str, Any] = {name: group.floats(name, "row", row=count) for name in names}
    Variables(names, list(vectors.values()), count).defined("{name!r} is {fault}.")
    if np.any(vectors.get("weights", 1) <= 0):
        raise ValueError("The weights must be positive.")
    columns = inputs = _filled(layout.inputs, group.floats("input_value", "input row"))
    if layout.encoder.expansion is not None:
        columns = _filled(layout.columns, group.floats("column_value", "design_column row"))
    index = loaded_index(group, count)
    return replace(layout, columns=columns, inputs=inputs, index=index, **vectors)


def saved_index(index: pd.Index | None) -> list[Group] | None:
    if index is None:
        return None
    return [_saved_labels(index.get_level_values(i)) for i in range(index.nlevels)]


def loaded_index(rows: Group, count: int) -> pd.Index | None:
    if "index" not in rows:
        return None
    levels = [_loaded_labels(each, count) for each in rows.numbered("index")]
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]


def _saved_labels(labels: pd.Index) -> Group:
    group = Group.of(name=dumps(labels.name), label_type=str(labels.dtype))
    is_plain = isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "iuf"
    return group.add(labels=("row", labels.to_numpy()) if is_plain else dumps(labels.tolist()))


def _loaded_labels(group: Group, count: int) -> pd.Index:
    is_text = "labels" in group.attrs
    values = loads(group.text("labels")) if is_text else group.variables["labels"].values
    labels = pd.Index(values, name=loads(group.text("name")), tupleize_cols=False)
    if len(labels) != count:
        raise ValueError("The index does not have a label for each row.")
    with suppress(TypeError, ValueError):  # pandas cannot read the name of every time zone.
        labels = labels.astype(group.text("label_type"))
    return labels


def read_again(data: Any, layouts: list[Table], own: UserCode) -> list[Table]:
    """The user's table, or their pair (X, y), as each list first read it."""
    first = layouts[0]
    encoder, known, name = first.encoder, first.provenance, first.response_name
    vectors = (
        (known.sample_weight or "sample_weight") if known.has_sample_weight else None,
        (encoder.offset_column or "offset") if encoder.has_offset else None,
        (known.trials or "trials") if first.trials is not None else None,
    )
    formula = Formula(
        name, [name], encoder.inputs, factors=frozenset(encoder.levels), empty=encoder.empty
    )
    sources = Sources(name, None, data, *vectors, {})
    if isinstance(data, tuple) and len(data) == 2:
        X, y = data
        X = X if has_names(X) or first.array_dimensions else encoder.frame(X)
        sources = Sources(X, y, None, *vectors, {})
    elif known.response_code and known.response_scope:
        scope = own.scope([known.response_code], known.response_scope)
        outputs = scope.columns_in(known.response_code)
        formula = replace(
            formula, response_inputs=outputs, response=known.response_code, scope=scope
        )
    raw = Raw.of(sources)
    rows = raw._replace(frame=with_zeros(raw.frame, encoder.empty)).read(
        formula, bool(first.classes)
    )
    if not rows.census.n_used:
        raise ValueError("data has no complete row.")
    if first.classes and name in rows.outputs.levels:
        rows = rows._replace(outputs=rows.outputs.with_levels({name: first.classes}))
    tables = {id(each.encoder): each for each in layouts}
    tables = {key: rows.in_layout(each) for key, each in tables.items()}
    return [tables[id(each.encoder)] for each in layouts]
