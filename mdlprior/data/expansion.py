"""Evaluates a formula's transforms and interactions, with formulaic."""

import math
import re
import threading
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mdlprior.data.columns import check_level_limit
from mdlprior.data.formula import Formula
from mdlprior.data.limits import check_cells
from mdlprior.data.scope import FORMULA_VERSION, Scope, with_distinct_calls
from mdlprior.data.terms import Terms
from mdlprior.data.transforms import is_harmless
from mdlprior.data.variables import Variables
from mdlprior.messages import counted, quoted
from mdlprior.runtime.arrays import Floats, Ragged

Factors = frozenset[Any]

_WIDE_CALL = re.compile(r"(C|poly|bs|c[rsc])\(")
_NAMED = re.compile(r"\w+$|C\(\w+[,)]")
_MOST_PROBES = 20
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
    inputs: Variables
    """A copy of the training rows, from which a saved formula learns its state again."""
    row_dependent: tuple[str, ...] = ()
    """Columns such as I(x - x.mean()), which would mean something else on other rows."""

    @classmethod
    def of_factors(
        cls, terms: list[list[list[str]]], scope: Scope, inputs: Variables, row_dependent: Any
    ) -> Expansion:
        from formulaic.parser.types import Factor, Term

        parsed = [Term([Factor(code, eval_method=way) for code, way in term]) for term in terms]
        return cls(_evaluate(parsed, inputs, scope).model_spec, scope, inputs, row_dependent)

    @property
    def factors(self) -> list[list[list[str]]]:
        """For each factor of each term, its code and the way to evaluate it."""
        terms = list(self.spec.formula)[1:]
        return [[[part.expr, part.eval_method.value] for part in term.factors] for term in terms]

    @property
    def learners(self) -> list[str]:
        """The transforms, such as center(x), that have learnt from the training rows."""
        states = self.spec.transform_state.items()
        return [self.scope.readable(code) for code, state in states if state]

    @property
    def computed_factors(self) -> list[str]:
        """Those, such as C(x > 0), whose levels are not a column's own."""
        codes = (part.expr for part in self.spec.factor_contrasts)
        return [self.scope.readable(code) for code in codes if not _NAMED.match(code)]

    @property
    def outdated(self) -> list[str]:
        """The factors of a saved formula that would have other values in a new fit."""
        if self.scope.version == FORMULA_VERSION:
            return []
        calls = dict.fromkeys(code for term in self.factors for code, _ in term if "(" in code)
        return [self.scope.readable(code) for code in calls if self._has_changed(code)]

    def _has_changed(self, code: str) -> bool:
        from formulaic.parser.types import Factor, Term

        if with_distinct_calls(code) != code:
            return True
        terms = [Term([Factor(code, eval_method="python")])]
        try:
            today = _evaluate(terms, self.inputs, replace(self.scope, version=FORMULA_VERSION))
        except ValueError:  # A new fit would refuse it.
            return True
        return not np.array_equal(today, _evaluate(terms, self.inputs, self.scope))

    def __call__(self, variables: Variables) -> Variables:
        if self.row_dependent:
            raise ValueError(
                f"{quoted(self.row_dependent)} depends on the other rows, so it cannot be computed "
                "for new ones. Use center() or scale(), or make it a column of the data."
            )
        return _as_variables(_materialise(self.spec, variables, self.scope), self.scope)

    def defined_on(self, variables: Variables) -> Variables:
        """For more training rows, where no value may be missing."""
        return _defined(self(variables))


def expand_terms(formula: Formula, variables: Variables) -> tuple[Variables, Terms, Expansion]:
    """The design columns of the training rows, their terms, and the way to do the same again."""
    check_cells(variables.n_rows, _width(formula, variables), "a formula that builds columns")
    matrix = _evaluate(formula.terms, variables, formula.scope)
    categorical = frozenset(matrix.model_spec.factor_contrasts)
    if shared := _shared_margins(formula.terms, categorical):
        matrix = _evaluate([*formula.terms, *shared], variables, formula.scope)
    _check_own_functions(matrix.model_spec, formula.scope)
    columns = _defined(_as_variables(matrix, formula.scope))
    expansion = Expansion(matrix.model_spec, formula.scope, variables.copy())
    terms = _describe(formula, matrix.model_spec, categorical, columns.names)
    unstable = _row_dependent(expansion, variables, columns)
    return columns, terms, replace(expansion, row_dependent=unstable)


def evaluate_response(formula: Formula, variables: Variables) -> Floats:
    """The values of a response such as log(y)."""
    from formulaic.parser.types import Term

    matrix = _evaluate([Term([formula.response])], variables, formula.scope)
    if matrix.shape[1] != 2:
        raise ValueError(
            f"The response {formula.response_name!r} must be one column of numbers, or two classes."
        )
    return _defined(_as_variables(matrix, formula.scope)).values[0]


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


def _evaluate(terms: list[Any], variables: Variables, scope: Scope) -> Any:
    import formulaic

    spec = formulaic.ModelSpec(formulaic.Formula(["1", *terms]), output="numpy", na_action="ignore")
    return _materialise(spec, variables, scope)


def _aliased(variables: Variables, scope: Scope) -> pd.DataFrame:
    return variables.to_frame().rename(columns={name: key for key, name in scope.aliases.items()})


def _materialise(spec: Any, variables: Variables, scope: Scope) -> Any:
    """Turn formulaic's failures, and its coding of unseen levels as the baseline, into errors."""
    from formulaic.errors import DataMismatchWarning, FormulaicError

    frame = _aliased(variables, scope)
    with _WARNING_FILTERS, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", DataMismatchWarning)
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
        if not places and (
            hint := _hiding(scope.own_in(part.expr for part in term.factors), scope)
        ):
            raise ValueError(f"{scope.readable(term)!r} gives no column. {hint}")


def _as_variables(matrix: Any, scope: Scope) -> Variables:
    """The matrix without its intercept."""
    names = [scope.readable(name) for name in matrix.model_spec.column_names[1:]]
    return Variables(names, np.asarray(matrix, dtype=float).T[1:], matrix.shape[0])


def _defined(columns: Variables) -> Variables:
    for name, values in zip(columns.names, columns.values, strict=True):
        if count := int((~np.isfinite(values)).sum()):
            raise ValueError(
                f"{name!r} is infinite or undefined in {counted(count, 'row')}. "
                "Change the transform, or drop those rows."
            )
    return columns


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
    for row in (slice(i, i + 1) for i in np.unique(extremes)[:_MOST_PROBES]):
        try:
            alone = expansion(variables.take(row)).values
        except ValueError:
            return ("The formula",)
        reach = 1e-9 * np.abs(values).max(axis=1)
        changed |= ~(np.abs(alone - values[:, row])[:, 0] <= reach)
    return tuple(columns.names[j] for j in np.flatnonzero(changed))


def _shared_margins(terms: list[Any], categorical: Factors) -> list[Any]:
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


def _describe(formula: Formula, spec: Any, categorical: Factors, names: list[str]) -> Terms:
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
    return Terms(
        [
            formula.scope.readable(":".join(part.expr for part in term.factors))
            for term in formula.terms
        ],
        names,
        formula.inputs,
        columns=Ragged.of(blocks[factors] for factors in position),
        borrowed=Ragged.of(borrowed),
        parents=Ragged.of(parents),
        inputs=Ragged.of(inputs),
    )
