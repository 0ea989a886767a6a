"""What a summary says of terms along which the likelihood rises for ever."""

import numpy as np

from mdlprior.data.terms import Terms
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.problem import LinearProblem
from mdlprior.messages import quoted
from mdlprior.runtime.arrays import PAD, Floats, Ints

_SEPARATION_WORK = 1e8  # In nanoseconds, so that a summary does not wait for it.


def separation(
    problem: LinearProblem, inclusion: Floats, best: Ints, terms: Terms, loss: Loss
) -> list[str]:
    if not loss.is_discrete or loss.uses_root:
        return []
    space = problem.space
    count = max(int(_SEPARATION_WORK / problem.work(space.mean_width)), 16)
    likely = np.argsort(-inclusion, kind="stable")[:count]
    likely = likely if space.is_whole else best[best != PAD]  # A pool has many narrow terms.
    alone = np.zeros(space.n_terms, dtype=bool)
    alone[likely] = problem.separates(
        np.column_stack([likely, terms.parents.take(likely).padded()])
    )
    alone[terms.parents.owners[alone[terms.parents.items]]] = False
    named = likely[alone[likely]]
    verb = "separates" if len(named) == 1 else "each separate"
    who = f"{quoted(terms.names[t] for t in named)} {verb}"
    if not np.isin(named, best).any() and problem.separates(best[None])[0]:
        who = f"{quoted(terms.names[t] for t in _needed(problem, best))} together separate"
    elif not len(named):
        return []
    what = (
        "the classes, in some rows or all" if loss.takes_classes else "rows whose counts are all 0"
    )
    consequence = (
        "The prior keeps them finite here, so their size owes much to it."
        if problem.intercept_code
        else "Those shown are where the fit stopped. Under criterion='mdl' they are finite."
    )
    return [f"{who} {what}, so maximum likelihood has infinite estimates. {consequence}"]


def _needed(problem: LinearProblem, model: Ints) -> Ints:
    """A subset that still separates, and that needs each of its terms to do so."""
    model = model[model != PAD]
    for term in model[::-1]:
        if problem.separates(model[None, model != term])[0]:
            model = model[model != term]
    return model
