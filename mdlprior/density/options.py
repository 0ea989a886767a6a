"""The checked options of one call of `select_density`, and the search that they ask for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdlprior.api.choices import LEAST_LAM, Choices
from mdlprior.density.data.single import Summary, Variable
from mdlprior.density.fitting.bench import Bench, bench
from mdlprior.density.fitting.expansion import Criterion
from mdlprior.density.models.catalogue import MOST_VARIABLES, catalogue
from mdlprior.density.search.forest import Forest
from mdlprior.density.search.roots import BASES, Roots
from mdlprior.fitting.penalties import penalty
from mdlprior.lists.series.polynomial import Polynomial
from mdlprior.lists.series.series import Series
from mdlprior.lists.series.spline import Spline
from mdlprior.lists.series.trigonometric import Trigonometric
from mdlprior.messages import check_between, check_option, quoted, suggestion
from mdlprior.search import check_endless

_DEFAULT_LISTS = [Spline(), Polynomial(), Trigonometric()]


@dataclass(frozen=True)
class DensityOptions(Choices):
    lists: list[Series] | None
    bases: tuple[str, ...] | None

    def check(self) -> None:
        super().check()
        check_between("lam", self.lam, LEAST_LAM, math.inf)
        if isinstance(self.prior.models, Mapping):
            raise ValueError("A density's terms have codes of their own, so prior may set only g.")

    @property
    def lam(self) -> float:
        return float(self.given_lam or 1) if self.criterion == "mdl" else 1.0

    def drifts(self, uses_root: bool) -> bool:
        return not self.is_coded

    def tempered(self, summary: Summary) -> Summary:
        """Dividing the loss by λ is the same as dividing the weights by it."""
        return summary if self.lam == 1 else summary.tempered(self.lam)

    def forest(self, summary: Summary) -> Forest:
        n, tempered = summary.fine.n, self.tempered(summary)
        price = None if self.criterion == "mdl" else penalty(self.criterion, n) / 2
        g = self.prior.g if isinstance(self.prior.g, str) else self.prior.g / self.lam
        roots = Roots(
            tempered,
            self.bases,
            Criterion(g, price, self.is_coded, self.integration),
            self.request.seed,
        )
        with np.errstate(all="ignore"):  # A base that does not suit the data may overflow.
            return Forest(roots, self._benches(tempered), self.search, self.request)

    def _benches(self, summary: Summary) -> list[Bench]:
        count, log_n = len(summary.variables), max(round(math.log2(summary.fine.n)), 2)
        if count > MOST_VARIABLES and self.lists:
            raise ValueError(
                f"Expansions take at most {MOST_VARIABLES} variables, and x has {count}. Leave out "
                "models, for the bases alone."
            )
        lists = self.lists if self.lists is not None else _DEFAULT_LISTS * (count <= MOST_VARIABLES)
        lists = list(dict.fromkeys(_on_cube(each, summary.variables) for each in lists))
        catalogues = [catalogue(each, count, log_n) for each in lists]
        if any(each.space.listed is None and not each.space.is_whole for each in catalogues):
            check_endless(self.search_name, self.integration == "grid", self.drifts(False))
        return [bench(each, 2.0**log_n) for each in catalogues]


def _on_cube(series: Series, variables: list[Variable]) -> Series:
    """With any period as a share of the support."""
    if not isinstance(series, Trigonometric) or series.period is None:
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
    return replace(series, period=float(shares[0]))


def series_lists(models: Any) -> list[Series] | None:
    if models is None:
        return None
    lists = list(models) if isinstance(models, list | tuple) else [models]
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
