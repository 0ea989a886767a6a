"""What every criterion tells the rest of the package."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from mdlprior.codes.prior import Prior
from mdlprior.runtime.arrays import Floats


@dataclass(frozen=True)
class Criterion(ABC):
    n: float
    """The number of rows, counting each as often as its weight says."""
    prior: Prior
    lam: float = 1.0
    sums_grid: bool = False
    """Whether a sum is over the grid points themselves, and not their limit."""

    name: ClassVar[str]
    title: ClassVar[str]
    default_prior: ClassVar[Prior]
    codes_parameters: ClassVar[bool]
    """Whether parameters lie on a grid with a code, so that λ and g have a meaning."""
    uses_root: ClassVar[bool] = False
    """Whether it is the paper's [11], under which a long list's weight lies in its huge models."""

    @abstractmethod
    def pick[Way](self, *, summed: Way, best_point: Way, penalised: Way) -> Way:
        """One of the three ways to weigh a model, each of which every list supplies.

        They are the sum of exp(−`nats`) over the model's grid; that at its best point alone; and
        its largest likelihood, less `parameter_nats` for each parameter.
        """

    @property
    def codes_models(self) -> bool:
        """Whether the models' own code lengths count. If not, every model counts alike."""
        return self.codes_parameters or self.prior.models != "uniform"

    @property
    def parameter_nats(self) -> float:
        """The price of a parameter that has no code."""
        return 0.0

    def nats(self, losses: Floats, costs: Floats) -> Floats:
        """The criterion of a single function, from its total loss and its code length."""
        return losses / self.lam + costs

    def size_cap(self, n_columns: float) -> int | None:
        """The most of so many columns that a model may have, if the criterion needs a cap."""
        return None

    def priced_at(self, cost: float) -> Self:
        """On the scale that suits a best model of this code length."""
        return self

    def with_root(self) -> Criterion:
        """Its form for a loss that is bounded but not smooth."""
        return self
