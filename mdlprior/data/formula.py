"""Parses formulas, and finds the columns that they use."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from mdlprior.messages import suggestion

_NAME = r"[^\W\d][\w.]*"
_EVERYTHING = re.compile(rf"\s*({_NAME})\s*~\s*\.\s*")
_REMOVED = re.compile(rf"-\s*({_NAME})\s*(?=$|[-+])")
_ENCLOSED = re.compile(r"`.*?`|{.*?}|\(.*\)")
_TOKEN = re.compile(
    rf"""`(?P<quoted>[^`]*)` | \bQ\(\s*['"](?P<looked_up>.*?)['"]\s*\) | '[^']*' | "[^"]*"
    | (?<![\w.])(?P<bare>{_NAME})(?P<not_a_value>\s*(\(|=(?!=)))?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Formula:
    """A response and terms. `response` and `terms` are None where they are just columns."""

    response_name: str
    response_inputs: list[str]
    inputs: list[str]
    response: Any = None
    terms: Any = None
    factors: frozenset[str] = frozenset()
    """The inputs that are only ever used as `C(name)`."""
    context: Mapping[str, Any] | None = None
    """The caller's own functions and constants that the formula names."""


def parse(
    text: str, columns: list[str], reserved: Collection[str], namespace: Mapping[str, Any]
) -> Formula:
    """Read a formula. Its `.` stands for the columns that are neither response nor reserved."""
    if (everything := _EVERYTHING.fullmatch(text)) and everything[1] in columns:
        taken = {everything[1], *reserved}  # The commonest formula need not wait for formulaic.
        return Formula(everything[1], [everything[1]], [c for c in columns if c not in taken])

    known = set(columns)
    response, terms = _parse_sides(_quote_dotted_names(text, known), columns, reserved)
    factors = list(dict.fromkeys(factor for term in terms for factor in term.factors))
    response_inputs = inputs_of(response, known)
    inputs = list(dict.fromkeys(name for factor in factors for name in inputs_of(factor, known)))
    if len(response_inputs) == 1 and response_inputs[0] in inputs:
        raise ValueError(f"The response {response_inputs[0]!r} is on both sides of {text!r}.")
    plain = all(len(term.factors) == 1 for term in terms) and all(map(_is_column, factors))
    mentioned = {match["bare"].split(".")[0] for match in _TOKEN.finditer(text) if match["bare"]}
    return Formula(
        name_of(response),
        response_inputs,
        inputs,
        response=None if _is_column(response) else response,
        terms=None if plain else terms,
        factors=frozenset() if plain else _declared_factors(factors, known),
        context=_own_names(mentioned - known, namespace),
    )


def name_of(part: Any) -> str:
    """What users see of a factor of the formula."""
    return part.expr if _is_column(part) else part.expr.replace("`", "")


def inputs_of(factor: Any, columns: Collection[str]) -> list[str]:
    """The columns that a factor of the formula reads."""
    names = [factor.expr] if _is_column(factor) else _values_named(factor.expr, columns)
    if found := [name for name in dict.fromkeys(names) if name in columns]:
        return found
    culprit = names[0] if names else factor.expr
    raise ValueError(
        f"The formula names {culprit!r}, which is not a column of data. "
        + suggestion(culprit, sorted(columns))
    )


def _parse_sides(text: str, columns: list[str], reserved: Collection[str]) -> tuple[Any, list[Any]]:
    import formulaic

    shape = f"A formula has one response, then ~, then the terms, as in 'y ~ a + b': {text!r}."
    taken = {*_values_named(text.partition("~")[0], columns), *reserved}
    context = {"__formulaic_variables_available__": [c for c in columns if c not in taken]}
    try:
        parsed = formulaic.Formula(text, _context=context)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"The formula cannot be read. {shape} {error}") from None
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
        raise ValueError(shape)
    left, right = (list(side) for side in sides)  # type: ignore[arg-type]
    if len(left) != 1 or len(left[0].factors) != 1:
        raise ValueError(shape)
    if not right or str(right[0]) != "1":
        raise ValueError(f"The intercept is always in the model: take 0 or -1 out of {text!r}.")
    if re.search(r"\boffset\(", text):
        raise ValueError("Pass the offset as offset=, not inside the formula.")
    for name in _REMOVED.findall(
        _ENCLOSED.sub("()", text)
    ):  # formulaic would ignore a misspelling.
        if name not in columns:
            raise ValueError(
                f"The formula removes {name!r}, which is not a column of data. "
                + suggestion(name, columns)
            )
    return left[0].factors[0], right[1:]


def _is_column(factor: Any) -> bool:
    return bool(factor.eval_method.value == "lookup")


def _values_named(code: str, columns: Collection[str]) -> list[str]:
    """The names in Python code that might be columns."""
    names = []
    for match in _TOKEN.finditer(code):
        if (name := match["quoted"] or match["looked_up"]) is not None:
            names.append(name)
        elif (name := match["bare"]) and not (match["not_a_value"] and "." not in name):
            owner = name.split(".")[0]
            if name in columns or owner in columns or not match["not_a_value"]:
                names.append(owner if name not in columns and owner in columns else name)
    return names


def _quote_dotted_names(text: str, columns: Collection[str]) -> str:
    """Let R's names, as in log(Sepal.Length), mean the column."""

    def quote(match: re.Match[str]) -> str:
        name = match["bare"] or ""
        is_dotted_column = "." in name and name in columns and not match["not_a_value"]
        return f"`{name}`" if is_dotted_column else match[0]

    return _TOKEN.sub(quote, text)


def _declared_factors(factors: list[Any], columns: Collection[str]) -> frozenset[str]:
    wrapped: set[str] = set()
    other: set[str] = set()
    for factor in factors:
        names = inputs_of(factor, columns)
        is_wrapped = re.match(rf"C\(`?{re.escape(names[0])}`?[,)]", factor.expr)
        (wrapped if is_wrapped else other).update(names)
    return frozenset(wrapped - other)


def _own_names(names: set[str], namespace: Mapping[str, Any]) -> dict[str, Any]:
    from formulaic.transforms import TRANSFORMS

    return {name: namespace[name] for name in names if name in namespace and name not in TRANSFORMS}
