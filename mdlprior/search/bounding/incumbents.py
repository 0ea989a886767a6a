"""The best models so far, and the limits on ρ that another must beat."""

import numpy as np

from mdlprior.fitting.problem import LeastSquaresProblem
from mdlprior.runtime.arrays import Floats, Ints, least_onward
from mdlprior.search.bounding.descent import Limits
from mdlprior.search.result import Scored

# The kernel's ρ comes from an inverse Gram matrix, so its limits leave room for rounding.
_RELATIVE_SLACK, _ROOT_SLACK = 1e-6, 1e-11


class Incumbents:
    def __init__(self, problem: LeastSquaresProblem, kept: Scored, top: int) -> None:
        self.problem, self.kept, self.top = problem, kept, top
        space, evidence = problem.space, problem.evidence
        # A cost of c nats lowers the limit on ρ by a factor of at least exp(−c/power).
        costs = np.where(space.free, space.term_costs, 0)
        self.hold_factors = np.exp(-np.maximum(costs, 0) / evidence.power)
        self.drop_factors = np.exp(np.minimum(costs, 0) / evidence.power)
        self._rebate = -np.minimum(costs, 0).sum()
        self._size_costs = self._least_size_costs()
        self._by_terms = np.exp(-(self._size_costs - self._size_costs.min()) / evidence.power)
        self._limits: tuple[float, Limits] | None = None

    def _least_size_costs(self) -> Floats:
        """The least that each size or a larger one costs, with the price of its extra columns."""
        space, price = self.problem.space, self.problem.evidence.column_costs.min()
        ramp = np.arange(space.n_terms + 1) * max(price, 0) * (not space.shares_columns)
        return least_onward(space.size_costs + ramp) - ramp

    def offer(self, models: Ints) -> None:
        scored = Scored.of(self.problem, models)
        self.kept = self.kept.join(scored).distinct(self.problem.space).heaviest(self.top)

    @property
    def limits(self) -> Limits:
        cut = self.kept.cut(self.top)
        if self._limits is None or self._limits[0] != cut:
            self._limits = cut, self._limits_at(cut)
        return self._limits[1]

    def _limits_at(self, cut: float) -> Limits:
        problem, space, evidence = self.problem, self.problem.space, self.problem.evidence
        sizes = np.array(problem.column_range)
        # Work out each limit at the cost of the fewest terms that have so many columns.
        widest = np.cumsum(np.sort(space.columns.lengths[space.free])[::-1])
        fewest = space.smallest.shape[1] + np.searchsorted(np.append(0, widest), sizes - sizes[0])
        costs = least_onward(self._size_costs)[fewest]
        rho = evidence.largest_rho(sizes, cut + costs - self._rebate)
        rho = np.where(rho > 0, (np.sqrt(rho) + _ROOT_SLACK) ** 2 * (1 + _RELATIVE_SLACK), 0)
        by_columns = np.zeros(len(problem.reduction.means) + 1)
        excess = (costs - self._size_costs.min()) / evidence.power
        by_columns[sizes] = rho * np.exp(np.minimum(excess, 200))
        return Limits(by_columns, self._by_terms, self._least_steps(by_columns, sizes))

    def _least_steps(self, by_columns: Floats, sizes: Ints) -> Floats:
        """From each number of columns on, the least share by which one more lowers a limit."""
        space = self.problem.space
        by_terms = self._by_terms[space.smallest.shape[1] : space.max_terms + 1]
        limits, discount = by_columns[sizes], 1.0
        if (space.columns.lengths[space.free] == 1).all():
            limits = limits * by_terms[: len(sizes)]
        else:
            discount = (by_terms[:-1] / by_terms[1:]).min(initial=1)
        # Sizes that even the fit of all the columns cannot reach do not count.
        is_reached = limits[1:] > self.problem.reduction.least_rho
        ratios = np.divide(limits[:-1], limits[1:], np.full(len(sizes) - 1, 2.0), where=is_reached)
        steps = np.ones(len(by_columns))
        steps[sizes[:-1]] = np.maximum(least_onward(ratios) * discount - 1, 0)
        return steps
