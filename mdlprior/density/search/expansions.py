"""Searches one series on one base."""

import math

import numpy as np

from mdlprior.density.component import ExpansionResult
from mdlprior.density.fitting.expansion import ExpansionScorer
from mdlprior.density.fitting.screen import ExpansionScreen
from mdlprior.runtime.arrays import PAD, Floats, tidy
from mdlprior.search import Exhaustive, Greedy, Sampling, choose
from mdlprior.search.greedy import climb
from mdlprior.search.options import Options
from mdlprior.search.result import Ensemble, Scored, SearchReport

_KEPT = 100  # As many as the default `top` could show.
_DEGREES = 8  # A nested list is weighed so many at a time, and one poor degree does not end it.
_CLIMB_WORK = 1.5e7  # For one variable, in the nanoseconds of a typical core.
_SPENT = 5.0  # A degree so many nats behind the best has under a hundredth of its weight.
_FEW_MODELS = 2**10  # Each takes a fit, so the default enumerates only a list this short.


@np.errstate(all="ignore")
def explore(
    options: Options, task: tuple[ExpansionScorer, float]
) -> tuple[ExpansionResult, Floats]:
    """A task is a problem, and the log weight that a model of it needs to matter.

    Also returns where the search left the start of its fits, which another process would keep.
    """
    return _search(options, *task), task[0].guide


def _search(options: Options, scorer: ExpansionScorer, bar: float) -> ExpansionResult:
    space, name, request = scorer.space, options.search_name, options.request
    is_small = space.is_whole and space.listed is None and space.n_models < _FEW_MODELS
    if options.is_greedy or (name == "auto" and not is_small and not scorer.sums_grid):
        return _quickly(scorer, bar, getattr(options.search, "patience", None) or 1)
    if name == Sampling.name and space.listed is None:
        known = _quickly(scorer, -math.inf, 1)
        if not len(known.kept.models) or known.log_total < bar:
            return known
        request = request._replace(starts=known.kept.models[:8])
    way = choose(options.search if name == Sampling.name else Exhaustive.name, scorer)
    found = way.run(scorer, request._replace(top=max(request.top, _KEPT)))  # type: ignore[arg-type]
    return ExpansionResult(found.best, found.log_total, found.members, found.report)


def _quickly(scorer: ExpansionScorer, bar: float, patience: int) -> ExpansionResult:
    """Up a nested list until its weights fall away, or else a greedy climb."""
    listed, n_models = scorer.space.listed, scorer.space.n_models
    n_variables = scorer.catalogue.n_variables
    if listed is None:
        screen = ExpansionScreen(scorer, bar, _CLIMB_WORK * patience * n_variables**4)
        return _of_kept(*climb(scorer, _KEPT, patience, screen), n_models, False)
    kept, stride = Scored(listed[:0, :0], np.empty(0)), _DEGREES // n_variables**2 or 1
    for start in range(0, len(listed), stride):
        models = tidy(listed[start : start + stride])
        kept = kept.join(Scored(models, scorer.log_weights(models)))
        is_spent = kept.log_weights[-1] < kept.log_weights.max() - _SPENT
        if is_spent and len(kept.models) >= min(_DEGREES, 3 * stride + 1):
            break
        best = models[kept.log_weights[start:].argmax()]
        scorer.follow(best[best != PAD])
    return _of_kept(kept.heaviest(_KEPT), len(kept.models), n_models, len(kept.models) == n_models)


def _of_kept(kept: Scored, n_evaluated: int, n_models: int, is_exact: bool) -> ExpansionResult:
    method = Exhaustive.name if is_exact else Greedy.name
    report = SearchReport(method, is_exact, is_exact, n_models, n_evaluated)
    return ExpansionResult(kept, kept.log_total, Ensemble(kept.models, kept.shares), report)
