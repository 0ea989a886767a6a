"""What the summary of a selection of densities says."""

import math

import numpy as np
import xarray as xr

from mdlprior.criteria import Criterion
from mdlprior.density.data.single import Variable
from mdlprior.density.estimates import DensityModel
from mdlprior.density.training import DensityTraining
from mdlprior.density.union import DensityUnion
from mdlprior.messages import counted, quoted
from mdlprior.results import listings
from mdlprior.results.document import Document, TextTable
from mdlprior.results.summary import notation, rows_used, weight_of_best
from mdlprior.runtime.arithmetic import LN2
from mdlprior.search.result import SearchReport, readable

_MOST_TERMS = 8  # A longer equation would not fit on a line or two.
_VISIBLE = 5e-4  # A smaller weight would show as 0.000.


def summarise(
    training: DensityTraining, union: DensityUnion, criterion: Criterion, best: DensityModel
) -> Document:
    bits, members = zip(*union.heaviest(listings.MOST_MODELS), strict=True)
    weights = np.exp(-np.array(bits) * LN2 - union.log_mass)
    models = {"weight": weights, "bits": [*bits], "label": [each.label for each in members]}
    lam = [f"λ = {criterion.lam:.4g}."] * (criterion.lam != 1)
    advice = " No model dominates, so use the average." if weights[0] < 0.5 else ""
    bases, families = union.bases()["weight"], union.families()["weight"]
    blocks: list[str | TextTable] = [
        " ".join([*_data(training), _search(union.report()), *lam]),
        f"{weight_of_best(best.label, weights[0])}.{advice}",
        *_equation(best, training.places.is_joint),
        listings.of_models(True, "model", xr.Dataset(models)),
        listings.of_shares("Bases, alone or under an expansion.", bases[bases > _VISIBLE]),
    ]
    if not set(families["family"].values) <= set(bases["base"].values):
        caption = "Families. A base's name stands for it alone."
        blocks.append(listings.of_shares(caption, families[families > _VISIBLE]))
    names = quoted(training.places.names)
    return Document(f"Density of {names}, with models weighed by {criterion.title}", blocks)


def _equation(best: DensityModel, is_joint: bool) -> list[str]:
    if len(best.terms) > _MOST_TERMS:
        return []
    place = "u is the base's cdf at x"
    if is_joint:
        place = "u[x] is the base's cdf of x, given any variables before it"
    legend = [f"{place}, and ψ makes the density integrate to 1.", *notation(best.equation)]
    density = f"Its density is {best.equation}{', cut off at the support' * best.is_cut}."
    return [density, " ".join(legend)] if best.terms else [density]


def _data(training: DensityTraining) -> list[str]:
    n_censored = training.data.n_censored
    censored = f", of which {n_censored:,.10g} are censored" * bool(n_censored)
    sentences = [f"{rows_used(training.n_obs, training.n, training.n_dropped)}{censored}."]
    for variable in training.places.as_given:
        if notes := _notes(variable, variable.name in training.found_steps):
            sentences.append(f"{variable.name!r} {' and '.join(notes)}.")
    return sentences


def _notes(variable: Variable, was_found: bool) -> list[str]:
    (low, high), notes = variable.support, []
    if math.isfinite(low) or math.isfinite(high):
        notes.append(f"has the support ({low:g}, {high:g})")
    if variable.step:
        why = ", as its ties show" * was_found
        notes.append(f"is taken as rounded to a resolution of {variable.step:.4g}{why}")
    return notes


def _search(report: SearchReport) -> str:
    if report.exact:
        size = readable(report.n_models)
        return "The one model was weighed." if size == "1" else f"All {size} models were weighed."
    how = f", and {report.chains} chains sampled the expansions" * bool(report.chains)
    models = counted(report.n_evaluated, "model")
    return f"A search weighed {models}{how}. Weights cover those that it kept."
