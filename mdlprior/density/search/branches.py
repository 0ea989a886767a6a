"""A list of densities as branches: each base alone, and each base with each series."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.density.fitting.expansion import Expansion
from mdlprior.density.fitting.fitted import Fitted
from mdlprior.density.fitting.screen import ExpansionScreen
from mdlprior.runtime.arrays import PAD, tidy
from mdlprior.search import Exhaustive, Greedy, Sampling, Search, choose
from mdlprior.search.greedy import climb
from mdlprior.search.result import Ensemble, Request, Scored, SearchReport

KEPT = 100
_RUNGS = 8
_CLIMB_WORK = 1.5e7  # For one variable, in the nanoseconds of a typical core.
_SPENT = 5.0
_FEW_MODELS = 2**10


class Root(NamedTuple):
    """A fitted base in the list."""

    fitted: Fitted
    log_mass: float
    """Under the criterion, with the base's own code and the header."""
    cost: float
    """The length of that code."""
    header: float


class Found(NamedTuple):
    """What a search makes of an `Expansion`."""

    kept: Scored
    log_total: float
    members: Ensemble
    report: SearchReport

    @classmethod
    def of_kept(cls, kept: Scored, n_models: int, n_evaluated: int, is_exact: bool) -> Found:
        method, total = Exhaustive.name if is_exact else Greedy.name, kept.log_total
        report = SearchReport(method, is_exact, is_exact, n_models, n_evaluated)
        return cls(kept, total, Ensemble(kept.models, np.exp(kept.log_weights - total)), report)


ALONE = Found.of_kept(Scored(np.empty((1, 0), dtype=int), np.zeros(1)), 1, 1, True)


class Branch(NamedTuple):
    root: Root
    expansion: Expansion | None
    found: Found
    cost: float
    """Of naming this branch, given its root."""

    @property
    def shift(self) -> float:
        """What its search's log weights lack."""
        return self.root.log_mass - self.cost

    @property
    def log_mass(self) -> float:
        return self.shift + self.found.log_total


def explore(search: str | Search, request: Request, task: tuple[Expansion, float]) -> Found:
    """A task is a problem, and the log weight that a model of it needs to matter."""
    (expansion, bar), space = task, task[0].space
    name = getattr(search, "name", search)
    is_small = space.is_whole and space.listed is None and space.n_models < _FEW_MODELS
    if name == Greedy.name or (name == "auto" and not is_small and not expansion.sums_grid):
        return _quickly(expansion, bar, getattr(search, "patience", None) or 1)
    if name == Sampling.name and space.listed is None:
        known = _quickly(expansion, -math.inf, 1)
        if not len(known.kept.models) or known.log_total < bar:
            return known
        request = request._replace(starts=known.kept.models[:8])
    way = choose(search if name == Sampling.name else Exhaustive.name, expansion)
    findings = way.run(expansion, request._replace(top=max(request.top, KEPT)))  # type: ignore[arg-type]
    return Found(findings.best, findings.log_total, findings.members, findings.report)


def _quickly(expansion: Expansion, bar: float, patience: int) -> Found:
    """Up a nested list until its weights fall away, or else a greedy climb."""
    listed, n_models = expansion.space.listed, expansion.space.n_models
    if listed is None:
        budget = _CLIMB_WORK * patience * len(expansion.bench.catalogue.dictionary.axes) ** 4
        screen = ExpansionScreen(expansion, bar, budget)
        kept, n_evaluated = climb(expansion, KEPT, patience, screen)
        return Found.of_kept(kept, n_models, n_evaluated, False)
    kept, stride = (
        Scored(listed[:0, :0], np.empty(0)),
        _RUNGS // len(expansion.bench.catalogue.dictionary.axes) ** 2 or 1,
    )
    for start in range(0, len(listed), stride):
        models = tidy(listed[start : start + stride])
        kept = kept.join(Scored(models, expansion.log_weights(models)))
        if (
            len(kept.models) >= min(_RUNGS, 3 * stride + 1)
            and kept.log_weights[-1] < kept.log_weights.max() - _SPENT
        ):
            break
        best = models[kept.log_weights[start:].argmax()]
        expansion.follow(best[best != PAD])
    return Found.of_kept(
        kept.heaviest(KEPT), n_models, len(kept.models), len(kept.models) == n_models
    )
