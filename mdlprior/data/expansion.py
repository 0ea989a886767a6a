"""Evaluates a formula's transforms and interactions, with formulaic."""

import math
import re
import threading
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mdlprior.data.columns import check_level_limit
from mdlprior.data.formula import Formula
from mdlprior.data.limits import check_cells
from mdlprior.data.scope import Scope
from mdlprior.data.terms import Terms
from mdlprior.data.transforms import is_harmless
from mdlprior.data.variables import Variables
from mdlprior.messages import quoted
from mdlprior.runtime.arrays import Floats, Ragged
from mdlprior.storage.group import Group
from mdlprior.storage.values import dumps

FactorSet = frozenset[Any]
TermCodes = list[list[list[str]]]
"""For each factor of each term, its code and the way to evaluate it."""

_WIDE_CALL = re.compile(r"(C|poly|bs|c[rsc])\(")
_NAMED = re.compile(r"\w+$|C\(\w+[,)]")
_MOST_SINGLE_ROWS = 20  # Each row that is tried alone costs an evaluation of the whole formula.
_PROBES = 16  # Made-up rows: enough to tell one function from another, and small in a file.
_UNDEFINED = "{name!r} is {fault}. Change the transform, or drop those rows."
_HINTS = {
    "^": "For a power inside I(), write ** and not ^.",
    "NameError": "Beside columns, it knows formulaic's transforms, np, and your own names.",
    "string": "A term must give numbers, or else be wrapped in C().",
    "TypeError": "In a term, Booleans and dates are numbers, and categories are labels, unordered.",
}
_WARNING_FILTERS = threading.RLock()  # They are global, so one thread at a time may change them.


@dataclass(frozen=True)
class Expansion:
    """Turns complete rows of the inputs into the formula's columns, as it did in training."""

    spec: Any
    scope: Scope
    probes: Variables
    """Made-up rows of the inputs, on which a saved formula is checked."""
    row_dependent: tuple[str, ...] = ()
    """Columns such as I(x - x.mean()), which would mean something else on other rows."""
    outdated: tuple[str, ...] = ()
    """The factors of an earlier release's formula that would have other values in a new fit."""

    reads_frame: ClassVar[bool] = False

    @property
    def column_names(self) -> list[str]:
        return [self.scope.readable(name) for name in self.spec.column_names[1:]]

    @property
    def learners(self) -> list[str]:
        """The transforms, such as center(x), that have learnt from the training rows."""
        states = self.spec.transform_state.items()
        return [self.scope.readable(code) for code, state in states if state]

    @property
    def needing_all_rows(self) -> list[str]:
        """With the factors, such as C(x > 0), whose levels are not a column's own."""
        codes = (part.expr for part in self.spec.factor_contrasts)
        computed = [self.scope.readable(code) for code in codes if not _NAMED.match(code)]
        return [*self.learners, *self.row_dependent, *computed]

    def __call__(self, variables: Variables, frame: pd.DataFrame | None = None) -> Variables:
        if self.row_dependent:
            raise ValueError(
                f"{quoted(self.row_dependent)} depends on the other rows, so it cannot be computed "
                "for new ones. Use center() or scale(), or make it a column of the data."
            )
        return _as_variables(_materialise(self.spec, variables, self.scope), self.scope)

    def of_training(self, variables: Variables, frame: pd.DataFrame) -> Variables:
        """For training rows, where no value may be missing."""
        return replace(self, row_dependent=())(variables).defined(_UNDEFINED)

    def probed(self) -> Floats | None:
        """Its columns on the probes. None if the user's functions refuse made-up values."""
        if not self.row_dependent:
            with suppress(ValueError):
                matrix = _materialise(self.spec, self.probes, self.scope, is_strict=False)
                return np.asarray(matrix, dtype=float).T[1:]
        return None

    def saved(self, n_rows: int) -> Group:
        terms, probed = list(self.spec.formula)[1:], self.probed()
        codes = [[[part.expr, part.eval_method.value] for part in term.factors] for term in terms]
        encodings = {
            code: [kind.value, _without_contrasts(state)]
            for code, (kind, state) in self.spec.encoder_state.items()
        }
        return Group.of(
            kind="formula",
            factors=dumps(codes),
            scope=dumps(self.scope.saved([code for term in codes for code, _ in term], n_rows)),
            transform_state=dumps(self.spec.transform_state),
            encoder_state=dumps(dict(sorted(encodings.items()))),
            row_dependent=dumps(list(self.row_dependent)),
            outdated=dumps(list(self.outdated)),
            probe_input=("input probe", np.reshape(self.probes.values, (-1, self.probes.n_rows))),
            probe_column=None if probed is None else ("design_column probe", probed),
        )


def spec_of(codes: TermCodes, transforms: dict[str, Any], encodings: dict[str, Any]) -> Any:
    """formulaic's description of a formula that has learnt these states."""
    from formulaic.parser.types import Factor, Term

    terms = [Term([Factor(code, eval_method=way) for code, way in term]) for term in codes]
    kinds = {code: (Factor.Kind(kind), state) for code, (kind, state) in encodings.items()}
    return _spec(terms, transform_state=transforms, encoder_state=kinds)


def learn(codes: TermCodes, variables: Variables, scope: Scope) -> Any:
    """formulaic's matrix of these terms, with the `model_spec` that has learnt from the rows."""
    return _materialise(spec_of(codes, {}, {}), variables, scope)


def _without_contrasts(state: Any) -> Any:
    """formulaic makes them again from the categories."""
    if not isinstance(state, dict):
        return state
    return {key: _without_contrasts(each) for key, each in state.items() if key != "contrasts"}


def made_up_rows(variables: Variables) -> Variables:
    """Each value is drawn by itself, from its variable's range or levels."""
    values = np.random.default_rng(0).random((len(variables.names), _PROBES))
    for name, column, own in zip(variables.names, variables.values, values, strict=True):
        levels = variables.levels.get(name)
        own[:] = np.floor(own * len(levels)) if levels else column.min() + own * np.ptp(column)
    return replace(variables, values=list(values), n_rows=_PROBES)


def expand_terms(formula: Formula, variables: Variables) -> tuple[Variables, Terms, Expansion]:
    """The design columns of the training rows, their terms, and the way to do the same again."""
    check_cells(variables.n_rows, _width(formula, variables), "a formula that builds columns")
    matrix = _materialise(_spec(formula.terms), variables, formula.scope)
    categorical = frozenset(matrix.model_spec.factor_contrasts)
    if shared := _shared_margins(formula.terms, categorical):
        matrix = _materialise(_spec([*formula.terms, *shared]), variables, formula.scope)
    _check_own_functions(matrix.model_spec, formula.scope)
    columns = _as_variables(matrix, formula.scope).defined(_UNDEFINED)
    expansion = Expansion(matrix.model_spec, formula.scope, made_up_rows(variables))
    terms = _describe(formula, matrix.model_spec, categorical, columns.names)
    unstable = _row_dependent(expansion, variables, columns)
    return columns, terms, replace(expansion, row_dependent=unstable)


def evaluate_response(formula: Formula, variables: Variables) -> Floats:
    """The values of a response such as log(y)."""
    matrix = learn([[[formula.response or "", "python"]]], variables, formula.scope)
    if matrix.shape[1] != 2:
        raise ValueError(
            f"The response {formula.response_name!r} must be one column of numbers, or two classes."
        )
    return _as_variables(matrix, formula.scope).defined(_UNDEFINED).values[0]


def _width(formula: Formula, variables: Variables) -> int:
    """How many columns the terms will have. Transforms that make many only count them."""
    scope, frame = formula.scope, _aliased(variables, formula.scope)
    widths = dict(zip(variables.names, variables.widths.tolist(), strict=True))
    counters: dict[str, Any] = {
        "C": lambda data, *_, **__: len(pd.unique(np.ravel(data))) - 1,
        "poly": lambda x, degree=1, *_, **__: degree,
        **dict.fromkeys(("bs", "cr", "cs", "cc"), lambda x, df=None, *_, **__: df or 1),
    }

    @cache
    def of_factor(code: str) -> int:
        if not (call := _WIDE_CALL.match(code)) or call[1] in scope.context:
            return widths.get(scope.aliases.get(code, ""), 1)
        try:
            with np.errstate(all="ignore"):
                width = int(eval(code, {**scope.known, **counters, **scope.context}, frame))  # type: ignore[arg-type]
        except Exception:  # The real evaluation will say what is wrong.
            return 1
        if code.startswith("C("):
            check_level_limit(scope.readable(code), width + 1)
        return width

    return sum(math.prod(of_factor(part.expr) for part in term.factors) for term in formula.terms)


def _spec(terms: list[Any], **states: Any) -> Any:
    import formulaic

    formula = formulaic.Formula(["1", *terms])
    return formulaic.ModelSpec(formula, output="numpy", na_action="ignore", **states)


def _aliased(variables: Variables, scope: Scope) -> pd.DataFrame:
    return variables.to_frame().rename(columns={name: key for key, name in scope.aliases.items()})


def _materialise(spec: Any, variables: Variables, scope: Scope, is_strict: bool = True) -> Any:
    """Turn formulaic's failures, and its coding of unseen levels as the baseline, into errors."""
    from formulaic.errors import DataMismatchWarning, FormulaicError

    frame = _aliased(variables, scope)
    with _WARNING_FILTERS, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", DataMismatchWarning)
        if not is_strict:
            warnings.simplefilter("ignore")
        try:
            return spec.get_model_matrix(frame, context={**scope.known, **scope.context})
        except DataMismatchWarning as error:
            raise ValueError(f"A factor has a level that the fit never saw. {error}") from None
        except (FormulaicError, TypeError, ValueError) as error:
            cause = f"{type(error).__name__} {error}"
            hint = next((hint for sign, hint in _HINTS.items() if sign in cause), "")
            hint = _hiding(scope.context, scope) or hint
            raise ValueError(
                f"The formula cannot be evaluated. {scope.readable(error)} {hint}"
            ) from error


def _hiding(own_names: Iterable[str], scope: Scope) -> str:
    """A sentence on those of the caller's names that are also known functions', if any are."""
    names = [name for name in own_names if name in scope.known]
    return f"Your own {quoted(names)} hides the formula's function of that name." * bool(names)


def _check_own_functions(spec: Any, scope: Scope) -> None:
    """A namesake, such as a `log` that prints, may return None, which formulaic passes over."""
    for term, places in spec.term_indices.items():
        codes = (part.expr for part in term.factors)
        if not places and (hint := _hiding(scope.own_in(codes), scope)):
            raise ValueError(f"{scope.readable(term)!r} gives no column. {hint}")


def _as_variables(matrix: Any, scope: Scope) -> Variables:
    """The matrix without its intercept."""
    names = [scope.readable(name) for name in matrix.model_spec.column_names[1:]]
    return Variables(names, np.asarray(matrix, dtype=float).T[1:], matrix.shape[0])


def _row_dependent(
    expansion: Expansion, variables: Variables, columns: Variables
) -> tuple[str, ...]:
    """The columns that come out differently when a row at their extremes is taken alone."""
    values, scope = np.asarray(columns.values), expansion.scope
    is_plain = cache(lambda code: is_harmless(code, scope.aliases) and not scope.own_in([code]))
    doubtful = [
        j - 1
        for term, places in expansion.spec.term_indices.items()
        if not all(is_plain(part.expr) for part in term.factors)
        for j in places
    ]
    extremes = np.append(values[doubtful].argmin(axis=1), values[doubtful].argmax(axis=1))
    changed = np.zeros(len(columns.names), dtype=bool)
    for row in (slice(i, i + 1) for i in np.unique(extremes)[:_MOST_SINGLE_ROWS]):
        try:
            alone = expansion(variables.take(row)).values
        except ValueError:
            return ("The formula",)
        reach = 1e-9 * np.abs(values).max(axis=1)
        changed |= ~(np.abs(alone - values[:, row])[:, 0] <= reach)
    return tuple(columns.names[j] for j in np.flatnonzero(changed))


def _shared_margins(terms: list[Any], categorical: FactorSet) -> list[Any]:
    """Margins that several terms span and the formula omits, as x is by x:f + x:g.

    Given columns of their own, they let every subset of the terms take its true span.
    """
    from formulaic.parser.types import Term

    known = {frozenset(term.factors): term for term in terms}
    pending = [factors for factors in known if len(factors) > 1 and factors & categorical]
    while True:
        margins = {
            first & second: first
            for first, second in combinations(pending, 2)
            if first - categorical == second - categorical and first & second not in known
        }
        margins.pop(frozenset(), None)
        if not margins:
            return list(known.values())[len(terms) :]
        for margin, source in margins.items():
            known[margin] = Term([part for part in known[source].factors if part in margin])
        pending += margins


def _describe(formula: Formula, spec: Any, categorical: FactorSet, names: list[str]) -> Terms:
    blocks = {
        frozenset(term.factors): [j - 1 for j in columns]
        for term, columns in spec.term_indices.items()
    }
    position = {frozenset(term.factors): i for i, term in enumerate(formula.terms)}
    input_position = {name: i for i, name in enumerate(formula.inputs)}
    borrowed, parents, inputs = [], [], []
    for factors in position:
        sizes = range(1, len(factors))
        within = [frozenset(part) for size in sizes for part in combinations(factors, size)]
        spanned = [part for part in within if part in blocks and factors - part <= categorical]
        borrowed.append(sorted(j for part in spanned for j in blocks[part]))
        parents.append(sorted(position[part] for part in within if part in position))
        used = {name for factor in factors for name in formula.scope.columns_in(factor.expr)}
        inputs.append(sorted(input_position[name] for name in used))
    codes = (":".join(part.expr for part in term.factors) for term in formula.terms)
    return Terms(
        [*map(formula.scope.readable, codes)],
        names,
        formula.inputs,
        columns=Ragged.of(blocks[factors] for factors in position),
        borrowed=Ragged.of(borrowed),
        parents=Ragged.of(parents),
        inputs=Ragged.of(inputs),
    )
