"""What the summary says of the best model's fit, for any distortion."""

import numpy as np

from mdlprior.data.terms import Terms
from mdlprior.data.variables import Variables
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import FittedValues, Loss
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.newton.problem import NewtonProblem
from mdlprior.fitting.newton.regression import NO_COLUMNS
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.newton.sums import Objective
from mdlprior.fitting.problem import Scales
from mdlprior.messages import quoted
from mdlprior.runtime.arrays import PAD, Ints
from mdlprior.search.result import SearchResult

_SEPARATION_WORK = 1e8


def gaussian_quality(findings: SearchResult, model: Ints) -> str:
    """The end of the sentence on the best model's weight."""
    problem = findings.problem
    assert isinstance(problem, GaussianProblem)
    unexplained = float(problem.fit(model[None])[1][0])
    if unexplained <= problem.reduction.floor:
        return ". The fit is exact: only rounding error is left."
    return f", and R² = {1 - unexplained:.3f}."


def quality(loss: Loss, fit: FittedValues) -> str:
    response = fit.response
    if isinstance(loss, Gaussian):
        unexplained = response.mean(((response.values - fit.f) / response.moments()[1]) ** 2)
        return f", and R² = {1 - unexplained:.3f}."
    nothing = Variables([], [], len(fit.f))
    rows = Rows.of(
        nothing,
        np.empty(0, dtype=bool),
        Scales(np.empty(0), np.empty(0)),
        response._replace(offset=fit.f),
    )
    params = np.array([[[np.log(fit.sigma or 1), 0]]])
    total = Objective(rows, loss.point_formula).losses(NO_COLUMNS, params)[0, 0]
    mean = (total + loss.constant(response)) / response.weights.sum()
    sigma = "" if fit.sigma is None else f", with {loss.sigma_name} = {fit.sigma:.3g}"
    return f", and its {loss.mean_name} is {mean:.4g}{sigma}."


def separation(findings: SearchResult, best: Ints, terms: Terms, has_prior: bool) -> list[str]:
    """Name the terms along which the likelihood rises for ever."""
    problem = findings.problem
    assert isinstance(problem, NewtonProblem)
    loss, space = problem.regression.loss, problem.space
    if not loss.is_discrete or loss.uses_root:
        return []
    inclusion = findings.inclusion[: space.n_terms]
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
        if has_prior
        else "Those shown are where the fit stopped. Under criterion='mdl' they are finite."
    )
    return [f"{who} {what}, so maximum likelihood has infinite estimates. {consequence}"]


def _needed(problem: NewtonProblem, model: Ints) -> Ints:
    """A subset that still separates, and that needs each of its terms to do so."""
    model = model[model != PAD]
    for term in model[::-1]:
        if problem.separates(model[None, model != term])[0]:
            model = model[model != term]
    return model
