"""The checked options of one call of `select_density`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mdlprior.criteria import Criterion
from mdlprior.density.data.single import Variable
from mdlprior.density.fitting.quadrature import Quadrature, quadrature
from mdlprior.density.models.catalogue import MOST_VARIABLES, catalogue
from mdlprior.density.search.bases import BASES
from mdlprior.lists.series.polynomial import Polynomial
from mdlprior.lists.series.series import Series
from mdlprior.lists.series.spline import Spline
from mdlprior.lists.series.trigonometric import Trigonometric
from mdlprior.messages import check_between, check_option, quoted, suggestion
from mdlprior.search import check_endless
from mdlprior.search.options import LEAST_LAM, Options

_DEFAULT_LISTS = [Spline(), Polynomial(), Trigonometric()]


@dataclass(frozen=True)
class DensityOptions(Options):
    lists: list[Series] | None
    bases: tuple[str, ...] | None

    def check(self) -> None:
        super().check()
        if self.given_lam is not None and self.codes_parameters:
            check_between("lam", float(self.given_lam), LEAST_LAM, math.inf)
        if self.given_prior and isinstance(self.given_prior.models, Mapping):
            raise ValueError("A density's terms have codes of their own, so prior may set only g.")

    def quadratures(self, variables: list[Variable], criterion: Criterion) -> list[Quadrature]:
        """One for each series."""
        count, log_n = len(variables), max(round(math.log2(criterion.n / criterion.lam)), 2)
        if count > MOST_VARIABLES and self.lists:
            raise ValueError(
                f"Expansions take at most {MOST_VARIABLES} variables, and x has {count}. Leave out "
                "models, for the bases alone."
            )
        lists = self.lists if self.lists is not None else _DEFAULT_LISTS * (count <= MOST_VARIABLES)
        lists = list(dict.fromkeys(_on_cube(each, variables) for each in lists))
        catalogues = [catalogue(each, count, log_n) for each in lists]
        if any(each.space.listed is None and not each.space.is_whole for each in catalogues):
            check_endless(self.search_name, criterion.sums_grid, not criterion.codes_models)
        return [quadrature(each, 2.0**log_n) for each in catalogues]


def _on_cube(series: Series, variables: list[Variable]) -> Series:
    """The user's list, with any period as a share of the support."""
    if series.period is None:
        return series
    period, names = series.period, [each.name for each in variables]
    periods = period if isinstance(period, Mapping) else dict.fromkeys(names, period)
    for name in periods.keys() - names:
        raise ValueError(
            f"period names {name!r}, which is not a variable. {suggestion(name, names)}"
        )
    shares = [periods.get(each.name, 0) / (each.support[1] - each.support[0]) for each in variables]
    if not 0 < min(shares) > (1 - 1e-9) * max(shares):
        raise ValueError(
            f"For a density, period needs support=(low, high), and must be the same share of it "
            f"for each of {quoted(names)}."
        )
    return replace(series, period=float(shares[0]))  # type: ignore[type-var]


def series_lists(models: Series | Sequence[Series] | None) -> list[Series] | None:
    if models is None:
        return None
    lists = list(models) if isinstance(models, Sequence) else [models]
    if not all(isinstance(each, Series) for each in lists):
        raise TypeError(
            "For a density, models must be mp.Spline(), mp.Polynomial() or mp.Trigonometric(), or "
            f"a Python list of them, which may be empty. It is {models!r}."
        )
    return lists


def base_names(bases: Any) -> tuple[str, ...] | None:
    if isinstance(bases, str) and bases == "auto":
        return None
    names = [bases] if isinstance(bases, str) or not hasattr(bases, "__iter__") else list(bases)
    if not names:
        raise ValueError(f"bases must name at least one of {quoted(BASES, len(BASES))}.")
    names = [name.strip().lower() if isinstance(name, str) else name for name in names]
    for name in names:
        check_option("bases", name, BASES)
    return tuple(dict.fromkeys(names))
