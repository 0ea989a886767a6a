"""Polynomials in any number of variables."""

import math
from dataclasses import dataclass

import numpy as np

from mdlprior.lists.series import factors
from mdlprior.lists.series.axes import Axis
from mdlprior.lists.series.factors import Factors
from mdlprior.lists.series.series import FrequencyBound, Series
from mdlprior.messages import check_flag


@dataclass(frozen=True)
class Polynomial(Series):
    """Sets of products of Legendre polynomials.

    Parameters
    ----------
    max_degree
        The bound on a term's total degree. By default it is 2·n^⅓.
    max_interaction
        The most variables in a term. By default it is (ln n)/2, and at least 2.
    hierarchical
        Whether a term enters only beside all those of lower degrees within it.
    """

    max_degree: int | None = None
    max_interaction: int | None = None
    hierarchical: bool = True

    family = "polynomial"

    def __post_init__(self) -> None:
        self.check_bounds(max_degree=self.max_degree)
        check_flag("hierarchical", self.hierarchical)

    @property
    def frequency_bound(self) -> FrequencyBound:
        return FrequencyBound("max_degree", self.max_degree)

    def most_degree(self, n: float) -> float:
        return self.max_degree or math.ceil(2 * n ** (1 / 3))

    def factors(self, axis: Axis, n: float, n_axes: int) -> Factors:
        degrees = np.arange(1, min(self.most_degree(n), len(axis.values)) + 1)
        return factors.powers(axis, 1 / (degrees * (degrees + 1)), axis.inlier_ends)
