"""Estimates the weight of the whole list, so that a model's weight is its share of that."""

import numpy as np

from mdlprior.fitting.problem import ModelScorer
from mdlprior.runtime.arrays import Floats, Ints, Ragged, indicators, lookup, tidy
from mdlprior.search.result import Scored

_ENOUGH_HITS, _ENOUGH_SHARE = 1000, 0.8  # Either gives the share to within a few per cent.
_LEAST_SHARE = 0.002  # It keeps a series' total finite where the halves never meet.
_BRIDGE_WORK = 5e6  # In nanoseconds: less than the chains' own least work.


def log_total(
    problem: ModelScorer,
    known: Scored,
    halves: list[tuple[Scored, Floats]],
    inclusion: Floats,
    seed: int,
) -> float:
    """From models known beforehand, and two independent halves of the draws, with their shares.

    The weight of the models that one half found, over the share of the other half that falls among
    them, estimates the total. Where the halves hardly overlap, bridge sampling takes over.
    """
    space, masses, shares, n_hits = problem.space, [], [], 0
    for (found, _), (draws, weights) in zip(halves, halves[::-1], strict=True):
        found = known.join(found).distinct(space)
        hits = np.isin(space.keys(draws.models), space.keys(found.models))
        masses.append(found.log_total)
        shares.append(weights[hits].sum() / weights.sum())
        n_hits += int(hits.sum())
    # A series' terms stand in for each other, so no independent proposal resembles its draws.
    if n_hits >= _ENOUGH_HITS or min(shares) > _ENOUGH_SHARE or space.is_redundant:
        return float(np.logaddexp.reduce(masses) - np.log(max(sum(shares), _LEAST_SHARE)))
    draws = halves[0][0].join(halves[1][0])
    work = problem.work(draws.models.shape[1])
    count = min(int(np.clip(_BRIDGE_WORK / work, 400, 4000)), len(draws.models))
    evenly = np.arange(count) * len(draws.models) // count
    return _bridge(problem, draws.take(evenly), inclusion, seed)


def _bridge(problem: ModelScorer, draws: Scored, inclusion: Floats, seed: int) -> float:
    """Meng and Wong's estimate, between the draws and as many from an independent proposal."""
    proposal = _IndependentProposal(problem, inclusion)
    proposed = proposal.draw(len(draws.models), np.random.default_rng(seed))
    ratios = draws.log_weights - proposal.log_chances(draws.models)
    other_ratios = problem.log_weights(proposed) - proposal.log_chances(proposed)
    estimate = float(np.median(ratios))
    for _ in range(200):
        numerator = np.logaddexp.reduce(other_ratios - np.logaddexp(other_ratios, estimate))
        step = numerator - np.logaddexp.reduce(-np.logaddexp(ratios, estimate)) - estimate
        if not 1e-6 < abs(step) < np.inf:
            break
        estimate += step / 2
    return estimate


class _IndependentProposal:
    """Terms enter independently, once their parents have, at about their rates of inclusion."""

    def __init__(self, problem: ModelScorer, inclusion: Floats) -> None:
        self.space = space = problem.space
        rarest_parent = np.ones(space.n_terms)
        np.minimum.at(rarest_parent, space.parents.owners, inclusion[space.parents.items])
        chances = np.clip(inclusion / np.maximum(rarest_parent, 1e-9), 1e-9, 1 - 1e-6)
        self.chances = np.where(space.free, chances, space.forced)
        self.children = np.flatnonzero(space.parents.lengths).tolist()

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        """Scatter each term over the models a Poisson number of times: rare ones are cheap."""
        space = self.space
        rates = -np.log1p(-self.chances * space.free)
        terms = np.repeat(np.arange(space.n_terms), rng.poisson(count * rates))
        rows = rng.integers(count, size=len(terms))
        models = Ragged.split(terms[np.argsort(rows)], np.bincount(rows, minlength=count)).padded()
        models = tidy(np.hstack([np.tile(space.smallest, (count, 1)), models]))
        if len(self.children):
            held = indicators(models, space.n_terms)
            for t in self.children:
                held[:, t] &= held[:, space.parents.row(t)].all(axis=1)
            models = Ragged.where(held).padded()
        return models

    def log_chances(self, models: Ints) -> Floats:
        space = self.space
        chances = np.where(space.free, self.chances, 0.5)
        staying, odds = np.log1p(-chances) * space.free, np.log(chances / (1 - chances))
        values = staying.sum() + lookup(odds, models).sum(axis=1)
        if len(self.children):
            held = indicators(models, space.n_terms)
            for t in self.children:  # A term without its parents had no chance to stay out.
                values -= staying[t] * ~held[:, space.parents.row(t)].all(axis=1)
        return values
