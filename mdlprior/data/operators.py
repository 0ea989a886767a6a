"""formulaic's parser, with interactions that are counted before they are multiplied out."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet

MOST_TERMS = 50_000  # formulaic builds each term as Python objects, which takes time and memory.


def parser() -> DefaultFormulaParser:
    return DefaultFormulaParser(operator_resolver=_Counting())


class _Counting(DefaultOperatorResolver):
    @property
    def operators(self) -> list[Operator]:
        ways: dict[str, Callable] = {"*": _product, ":": _product, "**": _power, "^": _power}
        return [
            Operator(
                each.symbol,
                arity=2,
                precedence=each.precedence,
                associativity=each.associativity,
                to_terms=partial(ways[each.symbol], each),
            )
            if each.symbol in ways
            else each
            for each in super().operators
        ]


def _product(operator: Operator, left: Any, right: Any) -> Any:
    _check_count(len(left) * len(right) - math.comb(len(left & right), 2))
    return operator.to_terms(left, right)


def _power(operator: Operator, terms: Any, exponent: Any) -> Any:
    """An order at a time. formulaic's own way takes 10¹⁰ steps for ten terms to the tenth."""
    text = str(next(iter(exponent)))
    if not text.isdigit() or int(text) < 1:
        raise ValueError(f"A formula's {operator.symbol} takes a whole number from 1 up.")
    orders, products = range(1, min(int(text), len(terms)) + 1), terms
    _check_count(sum(math.comb(len(terms), order) for order in orders[:20]))
    for _ in orders[1:]:
        products = OrderedSet(first * second for first in products for second in terms)
    return products


def _check_count(count: int) -> None:
    if count > MOST_TERMS:
        raise ValueError(
            f"The formula's interactions make {count:,} terms or more, and the limit is "
            f"{MOST_TERMS:,}. Lower their order, or let models=mp.Polynomial() search for them."
        )
