"""A list of models, the data and a criterion: what a search is asked to weigh."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from mdlprior.codes.grids import InterceptCode
from mdlprior.data.variables import Variables
from mdlprior.fitting.gaussian.evidence import Evidence
from mdlprior.fitting.least_squares import SLOPES
from mdlprior.fitting.posterior import Moments, Posteriors
from mdlprior.fitting.reduction import Reduction
from mdlprior.fitting.space import Space
from mdlprior.runtime.arrays import Flags, Floats, Ints


class Scales(NamedTuple):
    """Standard units: f = centre + unit·(intercept + slopes·(x − means)/norms)."""

    means: Floats
    norms: Floats
    centre: float = 0.0
    unit: float = 1.0

    def centred(self, design: Variables, kept: Flags, rows: slice) -> Floats:
        """Some rows of the kept columns less their means, over (column, row)."""
        shift = np.zeros(len(kept))
        shift[kept] = self.means
        block = design.matrix(rows, shift)
        return block if kept.all() else block[kept]


class LinearFunction(NamedTuple):
    """One function, in standard units, with the distortion's σ if it has one."""

    columns: Ints
    slopes: Floats
    intercept: float
    sigma: float | None


class Assessment(NamedTuple):
    """For each model, what the tables show beside its weight."""

    n_params: Ints
    loss: Floats
    """At the model's mode, in the nats of its log weight."""
    log_likelihood: Floats


class Grid(Protocol):
    """One model's quantized parameters. A point is an integer for each."""

    @property
    def best(self) -> Ints: ...
    @property
    def g(self) -> float: ...
    @property
    def spacing(self) -> float: ...
    def bits(self, points: Ints) -> tuple[Floats, Floats]:
        """The points' criterion, and their code length with the model's."""


class LinearGrid(Grid, Protocol):
    """A point's indices are its slopes', then those of the `shared` axes."""

    @property
    def columns(self) -> Ints: ...
    @property
    def shared(self) -> tuple[str, ...]:
        """Those of "intercept" and "sigma" that the grid has."""

    def decode(self, point: Ints) -> LinearFunction: ...


class Proposer(Protocol):
    """It suggests models to a greedy search, which then weighs them."""

    def paths(self) -> list[Ints]:
        """Batches of models, such as stepwise fits, the best of each of which is a start."""

    def neighbours(self, model: Ints, count: int) -> Ints: ...


class ModelScorer(ABC):
    """All that a search needs. Log weights include the model's code.

    The abstract methods suffice to enumerate. The rest offer shortcuts, and by default decline.
    """

    space: Space

    @property
    def uses_root(self) -> bool:
        """Whether the criterion is the paper's [11]."""
        return False

    @property
    def sums_grid(self) -> bool:
        """Whether weights are sums over the grid points themselves."""
        return False

    @property
    def least_error(self) -> float:
        """What the weights' own roughness leaves in an inclusion probability."""
        return 0.0

    @property
    @abstractmethod
    def column_range(self) -> range:
        """The numbers of columns that models may have."""

    @abstractmethod
    def work(self, width: float) -> float:
        """What weighing a model with this many columns costs, in nanoseconds of a typical core."""

    @abstractmethod
    def batch_size(self, width: int) -> int:
        """How many models with this many columns make a short, small piece of work."""

    @abstractmethod
    def log_weights(self, models: Ints) -> Floats: ...

    def can_fit(self, models: Ints) -> Flags:
        return self.log_weights(models) > -np.inf

    def moments(self, models: Ints, weights: Floats) -> Moments | None:
        """Averages over these models, where they cost little beside the weights."""
        return None

    @property
    def least_squares(self) -> LeastSquaresProblem | None:
        """The problem itself, where the least-squares kernels apply to it."""
        return None

    def stand_in(self) -> LeastSquaresProblem | None:
        """A problem with nearly the same weights, which is far quicker to sample."""
        return None

    def screen(self) -> Proposer:
        raise NotImplementedError("A climb on this problem must bring its own screen or starts.")

    @property
    def has_ceilings(self) -> bool:
        return False

    def ceilings(self, models: Ints) -> Floats:
        """For each model, a bound on the log weight of its subsets.

        It leaves out their model code, and `column_price` for each of their columns.
        """
        return np.full(len(models), np.inf)

    @property
    def column_price(self) -> float:
        return 0.0

    def separates(self, models: Ints) -> Flags:
        """Whether each model's likelihood goes on rising as its slopes grow without limit."""
        return np.zeros(len(models), dtype=bool)


class Problem(ModelScorer):
    """A regression. Its log weights leave out `constant`."""

    @property
    @abstractmethod
    def n(self) -> float:
        """The number of rows, counting each as often as its weight says."""

    @property
    @abstractmethod
    def scales(self) -> Scales: ...

    @property
    @abstractmethod
    def constant(self) -> float: ...

    @property
    @abstractmethod
    def max_columns(self) -> int: ...

    @property
    def size_cap(self) -> int | None:
        return None

    @cached_property
    def column_range(self) -> range:
        space = self.space
        fewest = space.model_columns(space.smallest).shape[1]
        widest = np.sort(space.columns.lengths[space.free])[::-1]
        most = fewest + int(widest[: space.max_terms - space.smallest.shape[1]].sum())
        return range(fewest, min(most, self.max_columns, len(self.scales.means)) + 1)

    @property
    def temperature(self) -> float:
        """What predictions divide its log weights' differences by, where those are rough."""
        return 1.0

    def root_cost(self, model: Ints) -> float:
        """Under criterion [11], the code length of the model's point."""
        return 0.0

    def priced_at(self, cost: float) -> Problem:
        """Under criterion [11], the problem whose τ suits a winner of this code length."""
        return self

    @abstractmethod
    def assess(self, models: Ints) -> Assessment: ...

    @abstractmethod
    def posteriors(self, models: Ints, detail: int = SLOPES) -> Iterator[tuple[Ints, Posteriors]]:
        """The models' posteriors, a batch at a time, each with its rows of `models`."""

    @property
    def intercept_code(self) -> InterceptCode | None:
        """How it sends the intercept and any σ, for a list that must be on the same scale."""
        return None

    def grid(self, model: Ints) -> Grid:
        raise NotImplementedError("Only description lengths have grids.")

    def unrounded(self, models: Ints) -> Floats | None:
        """Floors, to within a nat, for the criterion on the models' grids.

        Without them, the heaviest model is taken to hold the best point.
        """
        return None


class LinearProblem(Problem):
    """One whose models are linear predictors."""

    @property
    def lam(self) -> float:
        return 1.0

    def function(self, model: Ints) -> LinearFunction:
        """A model's estimate."""
        posterior = next(self.posteriors(model[None]))[1]
        columns, slopes = posterior.places[0, :-1], posterior.coefficients()[0][0, :-1]
        sigma = None if posterior.sigmas is None else float(posterior.sigmas[0] * self.scales.unit)
        return LinearFunction(columns, slopes, float(posterior.intercepts[0]), sigma)

    def grid(self, model: Ints) -> LinearGrid:
        raise NotImplementedError("Only description lengths have grids.")


class LeastSquaresProblem(LinearProblem):
    """One whose weights depend only on a model's code, its number of columns and ρ = RSS/TSS."""

    evidence: Evidence

    @property
    def least_squares(self) -> LeastSquaresProblem:
        return self

    @property
    @abstractmethod
    def reduction(self) -> Reduction: ...

    @abstractmethod
    def fit(self, models: Ints) -> tuple[Ints, Floats]:
        """Each model's number of columns, and its floored ρ."""

    @abstractmethod
    def tabulated(
        self, least_rho: float, uses: int, most_columns: int | None = None
    ) -> LeastSquaresProblem:
        """The same problem, made ready to weigh many models whose ρ is at least `least_rho`."""

    @abstractmethod
    def with_term_costs(self, costs: Floats) -> LeastSquaresProblem: ...

    @abstractmethod
    def best_point_masses(self, models: Ints) -> Floats:
        """ln of the mass of each model's best grid point, on the scale of the log weights."""

    @abstractmethod
    def best_point_bounds(self) -> LeastSquaresProblem:
        """The problem whose log weights are upper bounds on `best_point_masses`."""
