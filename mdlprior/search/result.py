"""What a search hands back."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdlprior.fitting.posterior import Moments, Posteriors, pool
from mdlprior.fitting.problem import ModelScorer, Problem
from mdlprior.fitting.space import Space
from mdlprior.runtime.arrays import PAD, Floats, Ints, indicators, stack
from mdlprior.runtime.workers import Workers
from mdlprior.storage.group import Group

_DUST = 1e-11  # So small a share of the weight is below any digit that a result shows.
_COUNTS = "n_models", "n_evaluated", "n_skipped"


class Request(NamedTuple):
    """What the user asked of any search."""

    top: int
    seed: int
    workers: Workers
    starts: Ints | None = None
    """Good models to start from, where growing a pool of terms has found some."""


@dataclass(frozen=True, repr=False)
class SearchReport:
    """Which search ran, and how far its answer can be trusted."""

    method: str
    exact: bool
    """Whether the weights are exact shares of the whole list."""
    map_is_proven: bool
    n_models: int
    """The size of the list."""
    n_evaluated: int
    """The models that the search weighed, singly or under a bound."""
    n_skipped: int = 0
    """Those of them that an enumeration showed to have no weight without scoring each one."""
    chains: int = 0
    sweeps: int = 0
    """The number of passes over the terms that the estimates rest on, in all chains together."""
    r_hat: float | None = None
    """Gelman and Rubin's ratio, for the worst term. The chains agree when it is near 1."""
    max_error: float | None = None
    """The largest standard error of an inclusion probability."""
    converged: bool = True
    """False if a budget ended before the search did."""

    @property
    def covers_list(self) -> bool:
        """Whether weights are shares of the whole list, and not of just the models kept."""
        return self.exact or self.chains > 0

    def saved(self) -> Group:
        """The counts of models are in hexadecimal, since they can have thousands of digits."""
        return Group.of(**vars(self) | {name: hex(getattr(self, name)) for name in _COUNTS})

    @classmethod
    def loaded(cls, group: Group) -> SearchReport:
        flags = {name: bool(group.attrs[name]) for name in ("exact", "map_is_proven", "converged")}
        counts = {name: int(group.text(name), 16) for name in _COUNTS}
        fields: dict[str, Any] = group.attrs | flags | counts
        return cls(**fields)

    def __repr__(self) -> str:
        fields = {**vars(self), "n_models": readable(self.n_models)}
        fields["n_evaluated"] = readable(self.n_evaluated)
        return f"SearchReport({', '.join(f'{name}={value}' for name, value in fields.items())})"


def readable(count: int) -> str:
    """A count of any size."""
    return f"{count:,}" if count < 10**12 else f"{Decimal(count):.2e}"


class Scored(NamedTuple):
    models: Ints
    log_weights: Floats

    @classmethod
    def of(cls, problem: ModelScorer, models: Ints) -> Scored:
        return cls(models, problem.log_weights(models))

    def take(self, rows: Ints) -> Scored:
        return Scored(self.models[rows], self.log_weights[rows])

    def join(self, other: Scored) -> Scored:
        return Scored(
            stack([self.models, other.models]), np.append(self.log_weights, other.log_weights)
        )

    def heaviest(self, count: int) -> Scored:
        """At most `count` models that have any weight, heaviest first."""
        order = np.argsort(-self.log_weights, kind="stable")[:count]
        return self.take(order[self.log_weights[order] > -np.inf])

    def cut(self, top: int) -> float:
        """What a model must beat to be among the `top` best, where these are in order."""
        return self.log_weights[top - 1] if len(self.models) >= top else -np.inf

    def distinct(self, space: Space) -> Scored:
        return self.take(np.sort(np.unique(space.keys(self.models), return_index=True)[1]))

    @property
    def shares(self) -> Floats:
        return np.exp(self.log_weights - self.log_total)

    @property
    def log_total(self) -> float:
        peak = self.log_weights.max(initial=-np.inf)
        if peak > -np.inf:
            return float(peak + np.log(np.exp(self.log_weights - peak).sum()))
        return float(peak)


class Ensemble(NamedTuple):
    """Models, and weights summing to 1, that stand for the whole list."""

    models: Ints
    weights: Floats

    @classmethod
    def of_draws(cls, space: Space, models: Ints, shares: Floats) -> Ensemble:
        _, firsts, copies = np.unique(space.keys(models), return_index=True, return_inverse=True)
        return cls(models[firsts], np.bincount(copies, shares) / shares.sum())

    def without_dust(self) -> Ensemble:
        """Without the lightest members, which together weigh too little to move an average."""
        ordered = np.sort(self.weights)
        kept = self.weights >= ordered[np.searchsorted(np.cumsum(ordered), _DUST)]
        return Ensemble(self.models[kept], self.weights[kept] / self.weights[kept].sum())

    def matching(self, inclusion: Floats) -> Ensemble:
        """Tilt the weights so that the terms that often come and go have these shares.

        That passes the precision of Rao-Blackwellised inclusion on to every other average.
        """
        counts = np.bincount(self.models.ravel() - PAD, minlength=len(inclusion) + 1)[1:]
        varied = np.minimum(counts, len(self.weights) - counts)
        # Each term's tilt should rest on at least 8 models, and the system should stay small.
        n_tilted = min(np.count_nonzero(varied >= 8), len(self.weights) // 8, 64)
        terms = np.argsort(-varied, kind="stable")[:n_tilted]
        held = indicators(self.models, len(inclusion), terms).astype(float)
        shares = self.weights @ held
        held -= shares
        covariance = (held.T * self.weights) @ held
        # The ridge keeps terms that always come together from fighting over their small gaps.
        covariance += np.diag(0.01 * np.diagonal(covariance))
        tilt = np.linalg.solve(covariance, inclusion[terms] - shares)
        weights = self.weights * np.clip(1 + held @ tilt, 0.1, 10)
        return Ensemble(self.models, weights / weights.sum())

    def thinned(self, size: int) -> Ensemble:
        """About `size` of them: the heavy ones as they are, and an even sample of the rest."""
        if len(self.weights) <= size:
            return self
        ordered = np.sort(self.weights)[::-1]
        cuts = np.cumsum(ordered[::-1])[::-1][:size] / np.arange(size, 0, -1)
        cut = cuts[np.argmax(ordered[:size] <= cuts)]
        chances = np.minimum(self.weights / cut, 1)
        picked = np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0) > 0
        weights = np.maximum(self.weights[picked], cut)
        return Ensemble(self.models[picked], weights / weights.sum())


@dataclass(frozen=True)
class SearchResult[Scorer: ModelScorer = Problem]:
    """Its `posteriors` and `moments` are for regressions alone."""

    problem: Scorer
    report: SearchReport
    best: Scored
    log_total: float
    """ln of the weight that the models' weights are shares of."""
    inclusion: Floats
    """Over the terms, then the inputs."""
    inclusion_error: Floats
    members: Ensemble
    exact_moments: Moments | None = None
    """The whole list's moments, where it was enumerated."""
    work: float = 0.0
    """What sampling cost, in the nanoseconds of a typical core."""
    root_cost: float | None = None
    """Under criterion [11], the code length that the problem was priced at."""

    @cached_property
    def ensemble(self) -> Ensemble:
        """The members, less any that a sampler's Gram matrix could not tell were dependent."""
        if not self.report.chains:
            return self.members if self.exact_moments else self.members.without_dust()
        fits = self.problem.can_fit(self.members.models)
        weights = self.members.weights[fits]
        return Ensemble(self.members.models[fits], weights / weights.sum())

    @cached_property
    def posteriors(self: SearchResult) -> list[tuple[Ints, Posteriors]]:
        """The ensemble's, in batches, each with its rows."""
        return list(self.problem.posteriors(self.ensemble.models))

    @cached_property
    def moments(self: SearchResult) -> Moments:
        return self.exact_moments or pool(self.posteriors, self.ensemble.weights)

    def of_problem(self: SearchResult, problem: Problem) -> SearchResult:
        """A saved result, with its problem posed again."""
        cost = self.root_cost
        return replace(self, problem=problem if cost is None else problem.priced_at(cost))

    @classmethod
    def of_kept(cls, problem: Scorer, kept: Scored, report: SearchReport) -> SearchResult[Scorer]:
        """Averages over just these models."""
        space, weights = problem.space, kept.shares
        inclusion, errors = space.inclusion(kept.models, weights), np.full(space.n_terms, np.nan)
        members = Ensemble(kept.models[weights > 0], weights[weights > 0])
        return cls(problem, report, kept, kept.log_total, inclusion, errors, members)
