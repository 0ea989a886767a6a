"""Parses formulas, and finds the columns that they use.

formulaic sees each column under a plain alias, so that no name can be mistaken for Python or for
a part of the formula.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mdlprior.data.scope import ALIAS, Scope, context_of, is_own_function, with_distinct_calls
from mdlprior.messages import suggestion

_NAME = r"[^\W\d][\w.]*"
_EVERYTHING = re.compile(rf"\s*({_NAME})\s*~\s*\.\s*")
_TOKEN = re.compile(
    rf"""`(?P<quoted>[^`]*)` | \bQ\(\s*['"](?P<looked_up>.*?)['"]\s*\) | '[^']*' | "[^"]*"
    | (?<![\w.])(?P<bare>{_NAME})(?=(?P<is_not_value>\s*(\(|=(?!=)))?)""",
    re.VERBOSE,
)
_R_SPELLINGS = {"as.factor": "C", "TRUE": "True", "FALSE": "False"}


@dataclass(frozen=True)
class Formula:
    """A response and terms. `response` and `terms` are None where they are just columns."""

    response_name: str
    response_inputs: list[str]
    inputs: list[str]
    response: str | None = None
    terms: Any = None
    factors: frozenset[str] = frozenset()
    """The inputs that are only ever used as `C(name)`."""
    scope: Scope = field(default_factory=Scope)
    is_in_order: bool = True
    """Whether the formula and the table agree on the order of the inputs."""
    named: frozenset[str] = frozenset()
    """The columns that the formula names, rather than takes in by `.`."""
    empty: frozenset[str] = frozenset()
    """Those of the other inputs that have no values."""

    def with_empty(self, columns: frozenset[str]) -> Formula:
        """Told which of the table's columns have no values."""
        return replace(self, empty=columns.intersection(self.inputs) - self.named)


def parse(
    text: str, columns: list[str], reserved: Collection[str], namespace: Mapping[str, Any]
) -> Formula:
    """Read a formula. Its `.` stands for the columns that are neither response nor reserved."""
    if (everything := _EVERYTHING.fullmatch(text)) and everything[1] in columns:
        taken = {everything[1], *reserved}  # The commonest formula need not wait for formulaic.
        return Formula(everything[1], [everything[1]], [c for c in columns if c not in taken])

    alias_of = {name: f"_column{j}_" for j, name in enumerate(columns)}
    code = _TOKEN.sub(lambda token: _aliased(token, alias_of, namespace), text)
    scope = Scope({alias: name for name, alias in alias_of.items()})
    taken = {*scope.columns_in(code.partition("~")[0]), *reserved}
    response, terms = _parse_sides(
        text, code, scope, [alias_of[c] for c in columns if c not in taken]
    )

    parts = list(dict.fromkeys(factor.expr for term in terms for factor in term.factors))
    for part in (response.expr, *parts):
        if not scope.columns_in(part):
            names = [token["bare"] for token in _TOKEN.finditer(part) if not token["is_not_value"]]
            raise _no_column(next(filter(None, names), part), columns)
    response_inputs, inputs = scope.columns_in(response.expr), scope.columns_in(" ".join(parts))
    if len(response_inputs) == 1 and response_inputs[0] in inputs:
        raise ValueError(f"The response {response_inputs[0]!r} is on both sides of {text!r}.")
    scope = Scope(scope.aliases, context_of([response.expr, *parts], namespace))
    is_plain = all(len(term.factors) == 1 for term in terms) and all(map(ALIAS.fullmatch, parts))
    used = set(inputs)
    written = [name for name in scope.columns_in(code) if name in used]
    return Formula(
        scope.readable(response.expr),
        response_inputs,
        inputs,
        response=None if ALIAS.fullmatch(response.expr) else response.expr,
        terms=None if is_plain else terms,
        factors=_declared_factors(parts, scope),
        scope=scope,
        is_in_order=inputs == [c for c in columns if c in used]
        and (len(written) < len(inputs) or written == inputs),
        named=frozenset(written),
    )


def _no_column(name: str, columns: Collection[str]) -> ValueError:
    problem = f"The formula names {name!r}, which is not a column of data."
    return ValueError(f"{problem} {suggestion(name, columns)}")


def _aliased(
    token: re.Match[str], alias_of: Mapping[str, str], namespace: Mapping[str, Any]
) -> str:
    """A token of the formula, with any column that it names under its alias."""
    if (name := token["quoted"] or token["looked_up"]) is not None:
        if name not in alias_of:
            raise _no_column(name, alias_of)
        return alias_of[name]
    name = token["bare"] or ""
    if name in alias_of and not token["is_not_value"]:
        return alias_of[name]
    owner, dot, method = name.rpartition(".")
    if owner in alias_of and token["is_not_value"]:
        return alias_of[owner] + dot + method
    spelling = _R_SPELLINGS.get(name, token[0])
    if name == "factor" and token["is_not_value"] and not is_own_function(name, namespace):
        spelling = "C"
    if spelling == "C" != name and is_own_function("C", namespace):
        raise ValueError(f"{name}() stands for C(), which your own function C hides. Rename yours.")
    return spelling


def _parse_sides(text: str, code: str, scope: Scope, others: list[str]) -> tuple[Any, list[Any]]:
    """The response's factor, and the terms without the intercept."""
    import formulaic
    from formulaic.parser.algos.tokenize import tokenize

    from mdlprior.data.operators import parser

    shape = f"A formula has one response, then ~, then the terms, as in 'y ~ a + b': {text!r}."
    try:
        for token in tokenize(code):  # formulaic ignores an unknown name that is only removed.
            if token.kind is token.Kind.NAME and not ALIAS.fullmatch(token.token):
                raise _no_column(scope.readable(token.token), scope.aliases.values())
        context = {"__formulaic_variables_available__": others}
        parsed = formulaic.Formula(code, _parser=parser(), _context=context)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"The formula cannot be read. {shape} {scope.readable(error)}") from None
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
        raise ValueError(shape)
    left, right = (list(side) for side in sides)  # type: ignore[arg-type]
    if len(left) != 1 or len(left[0].factors) != 1:
        raise ValueError(shape)
    if not right or str(right[0]) != "1":
        raise ValueError(f"The intercept is always in the model: take 0 or -1 out of {text!r}.")
    if re.search(r"\boffset\(", code):
        raise ValueError("Pass the offset as offset=, not inside the formula.")
    return left[0].factors[0], [_with_distinct_calls(term) for term in right[1:]]


def _with_distinct_calls(term: Any) -> Any:
    from formulaic.parser.types import Factor, Term

    if not any("(" in part.expr for part in term.factors):
        return term
    return Term(
        Factor(with_distinct_calls(part.expr), eval_method=part.eval_method)
        for part in term.factors
    )


def _declared_factors(parts: list[str], scope: Scope) -> frozenset[str]:
    wrapped: set[str] = set()
    other: set[str] = set()
    for part in parts:
        is_wrapped = "C" not in scope.context and re.match(rf"C\({ALIAS.pattern}[,)]", part)
        (wrapped if is_wrapped else other).update(scope.columns_in(part))
    return frozenset(wrapped - other)
