"""Which changes to an expansion look promising, by the loss's quadratic at its mode."""

import math

import numpy as np

from mdlprior.density.fitting.expansion import ExpansionScorer
from mdlprior.density.fitting.poisson import add_intervals
from mdlprior.fitting.newton.rows import INTERCEPT, SLOPES
from mdlprior.runtime.arrays import PAD, Floats, Ints, tidy
from mdlprior.runtime.jit import inlined, kernel, routine

# The changes scored: the best new terms, the best stand-ins for each held term, and a run of
# forward steps. More find better models, but each that is kept costs a fit.
_ADDITIONS, _SWAPS, _PATH = 6, 2, 6
_RESOLVED = 1e-9  # A column with a smaller share of its square outside the model adds nothing.
_ROUNDING = 1e-14  # Of a sum of products over the nodes, with a margin.
_SLACK = 5.0  # A change is weighed if it promises to lose fewer nats than this.
_MOST_PROPOSALS = 14  # Of those, so many are fitted in a round.
_OPTIMISM = 2.5  # Later rounds may gain more, so the next one's promise counts so many times.
_LEAST_PRICE = 1.5  # In nats: a low guess at a coefficient's code, so that few changes are missed.
_SQUARES, _SPREADS, _FLOORS, _SCORES, _GAINS, _AXES = range(6)  # The rows of the work array.


class ExpansionScreen:
    def __init__(self, problem: ExpansionScorer, bar: float, budget: float) -> None:
        """It stops once no model is likely to reach a log weight of `bar`, or the work is spent."""
        self.budget = budget
        self.problem, self.bar, space = problem, bar, problem.space
        price = problem.criterion.parameter_nats or _LEAST_PRICE
        is_coded = problem.criterion.codes_models
        self.prices = price + space.term_costs * is_coded
        self.size_costs = np.append(0, space.size_costs[1:] * is_coded)

    def paths(self) -> list[Ints]:
        return [self._proposals(np.empty(0, dtype=int), np.zeros(SLOPES), 0.0)]

    def neighbours(self, model: Ints, count: int) -> Ints:
        return self._proposals(model, *self.problem.follow(model))

    def _proposals(self, model: Ints, params: Floats, height: float) -> Ints:
        rows, statistics, size = self.problem.rules[0], self.problem.statistics, len(model)
        masses = rows.weights * np.exp(params[INTERCEPT] + params[SLOPES:] @ rows.columns[model])
        pulls = -masses
        if len(statistics.counts):
            work = self.problem.interval_work(size)
            sums = np.zeros((SLOPES + size + 1, SLOPES + size))
            add_intervals(rows, statistics, model, params, sums[0], sums[1:], work)
            pulls[: rows.n_rows] += work[0, : rows.n_rows]
        n_terms, count = len(self.prices), _ADDITIONS + _PATH + (_SWAPS + 1) * size
        models, gains = np.full((count, size + _PATH), PAD), np.full(count, -np.inf)
        models[:, :size] = model
        work = np.empty((_AXES + size + 1 + _PATH, max(n_terms + 1, size + 1)))
        work[_SCORES, : n_terms + 1] = statistics.sums + rows.columns @ pulls
        spare = np.empty((2, max(len(masses), size + 1)))
        _propose(rows.columns, masses, self.prices, model, params, models, gains, work, spare)
        sizes = np.minimum((models != PAD).sum(axis=1), n_terms)
        gains -= self.size_costs[sizes] - self.size_costs[size]
        best = gains.max()
        is_kept = (gains > (0 if size else best) - _SLACK) & (sizes > 0)
        is_kept &= height + _OPTIMISM * max(best + _SLACK / 2, 0) > self.bar and self.budget > 0
        order = np.argsort(-gains, kind="stable")
        chosen = order[is_kept[order]][:_MOST_PROPOSALS]
        self.budget -= len(chosen) * self.problem.work(size + 1)
        return tidy(models[np.sort(chosen)])


@routine
def _take_in(
    columns: Floats, masses: Floats, column: int, axis: int, work: Floats, spare: Floats
) -> float:
    """Make a column the next axis, and project it out of all. Returns the score along it."""
    weighted, row = spare[0], work[_AXES + axis]
    for j in range(len(masses)):
        weighted[j] = masses[j] * columns[column, j]
    for c in range(len(columns)):
        along = 0.0
        for j in range(len(masses)):
            along += weighted[j] * columns[c, j]
        row[c] = along
    for earlier in range(_AXES, _AXES + axis):
        shared = work[earlier, column]
        for c in range(len(columns)):
            row[c] -= shared * work[earlier, c]
    scale = 1 / math.sqrt(max(work[_SPREADS, column], _RESOLVED * work[_SQUARES, column]))
    score = work[_SCORES, column] * scale
    # An axis that is a small remainder of its column magnifies rounding in all that lie along it.
    error = _ROUNDING * work[_SQUARES, column] * scale * scale
    for c in range(len(columns)):
        row[c] *= scale
        work[_SPREADS, c] -= row[c] * row[c]
        work[_FLOORS, c] += error * row[c] * row[c]
        work[_SCORES, c] -= row[c] * score
    return score


@routine
def _score_all(prices: Floats, work: Floats, freed: float) -> None:
    """`work[_GAINS]` comes with each column's part along an axis that is freed, with this score."""
    for c in range(len(prices)):
        along = work[_GAINS, c]
        spread, score = work[_SPREADS, c] + along * along, work[_SCORES, c] + along * freed
        is_new = work[_SPREADS, c] > work[_FLOORS, c]
        work[_GAINS, c] = score * score / (2 * spread) - prices[c] if is_new else -np.inf


@routine
def _pop_best(work: Floats, count: int) -> tuple[int, float]:
    best = 0
    for c in range(count):
        best = c if work[_GAINS, c] > work[_GAINS, best] else best
    gain, work[_GAINS, best] = work[_GAINS, best], -np.inf
    return best, gain


@inlined
def _free_axis(held: Ints, i: int, work: Floats, direction: Floats) -> float:
    """The axis that only the i-th held column reaches. Returns that column's length along it."""
    squares = 0.0
    for b in range(i, len(held)):
        entry = 1.0 * (b == i)
        for earlier in range(i, b):
            entry -= direction[earlier] * work[_AXES + 1 + earlier, held[b]]
        direction[b] = entry / work[_AXES + 1 + b, held[b]]
        squares += direction[b] ** 2
    for b in range(i, len(held)):
        for c in range(work.shape[1]):
            work[_GAINS, c] += direction[b] / math.sqrt(squares) * work[_AXES + 1 + b, c]
    return 1 / math.sqrt(squares)


@kernel
def _propose(
    columns: Floats,
    masses: Floats,
    prices: Floats,
    held: Ints,
    params: Floats,
    models: Ints,
    gains: Floats,
    work: Floats,
    spare: Floats,
) -> None:
    """Each row of `models` comes as the held model, and leaves as a change to it."""
    size, count, row = len(held), len(prices), 0
    for c in range(count + 1):
        squares = 0.0
        for j in range(len(masses)):
            squares += masses[j] * columns[c, j] ** 2
        work[_SQUARES, c] = work[_SPREADS, c] = squares
        work[_FLOORS, c] = _RESOLVED * squares
    for b in range(size + 1):
        _take_in(columns, masses, held[b - 1] if b else count, b, work, spare)
    for i in range(size + 1):
        freed = saved = 0.0
        for c in range(work.shape[1]):
            work[_GAINS, c] = 0.0
        if i < size:
            freed = params[SLOPES + i] * _free_axis(held, i, work, spare[1])
            saved = prices[held[i]] - freed * freed / 2
            models[row, i], gains[row], row = PAD, saved, row + 1
        _score_all(prices, work, freed)
        for _ in range(_SWAPS if i < size else _ADDITIONS):
            models[row, i], gain = _pop_best(work, count)
            gains[row], row = gain + saved, row + 1
    so_far = 0.0
    for k in range(_PATH):
        for c in range(count):
            work[_GAINS, c] = 0.0
        _score_all(prices, work, 0.0)
        best, gain = _pop_best(work, count)
        if gain == -np.inf:
            break
        so_far += gain
        gains[row + k] = so_far if k else -np.inf
        for later in range(row + k, len(models)):
            models[later, size + k] = best
        _take_in(columns, masses, best, size + 1 + k, work, spare)
