"""What every model list tells the rest of the package."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mdlprior.codes.grids import InterceptCode
from mdlprior.criteria import Criterion
from mdlprior.data.encoder import Encoder
from mdlprior.data.functions import Functions
from mdlprior.data.limits import check_cells
from mdlprior.data.table import Table
from mdlprior.data.terms import Terms
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.problem import Problem
from mdlprior.fitting.reduction import Reduction
from mdlprior.fitting.space import Space
from mdlprior.lists.component import RegressionComponent
from mdlprior.runtime.arrays import Flags, Floats, Ints
from mdlprior.search.options import Options
from mdlprior.search.result import SearchResult

_MARGIN = 0.2  # A curve may pass the range of its training values by this share of that range.


@dataclass(frozen=True)
class Design(ABC):
    """One model list on the training rows, before any criterion."""

    terms: Terms
    kept: Flags
    """Which columns the models may use."""
    encoder: Encoder
    loss: Loss
    """With the practical λ of its own pilot fit, if the loss needs one."""

    @property
    def input_names(self) -> list[str]:
        return self.terms.input_names

    @property
    def starts(self) -> Ints | None:
        """Good models for a search to start from."""
        return None

    @property
    def linear(self) -> Reduction | None:
        """Its columns' moments, if those columns are the table's own."""
        return None

    def under(self, loss: Loss) -> Self:
        return replace(self, loss=loss)

    @abstractmethod
    def space(self, criterion: Criterion) -> Space: ...

    @abstractmethod
    def problem(self, space: Space, criterion: Criterion, code: InterceptCode | None) -> Problem:
        """`code` is that of an earlier list, for one that has none of its own."""

    @abstractmethod
    def component(self, found: SearchResult) -> RegressionComponent: ...


class ModelList(ABC):
    family: ClassVar[str]
    extends: ClassVar[ModelList | None] = None
    """A list that this one builds on. A union holds one of that family, and puts it earlier."""
    takes_prior: ClassVar[bool] = True

    def check(self, options: Options) -> None:  # noqa: B027
        """Refuse the options that it cannot follow."""

    def check_size(self, n_rows: int, n_columns: int) -> None:
        check_cells(n_rows, n_columns, "any list but Linear")

    def reading(self, loss: Loss | None) -> Functions | None:
        """Any functions whose values take the place of the table's columns."""
        return None

    def from_products(self, table: Table, reduction: Reduction) -> Design:
        """Its design from the columns' products alone, if it `needs_no_rows`."""
        raise NotImplementedError

    @property
    def needs_no_rows(self) -> bool:
        return False

    @abstractmethod
    def design(
        self, table: Table, loss: Loss, options: Options, earlier: Sequence[Design]
    ) -> Design | None:
        """None if it has no models on this table."""


def band_around(values: Floats, noise: float) -> tuple[float, float]:
    """Terms that nearly cancel on the training rows need not on others, so a curve is bounded."""
    margin = _MARGIN * float(np.ptp(values)) + noise
    return float(values.min()) - margin, float(values.max()) + margin
