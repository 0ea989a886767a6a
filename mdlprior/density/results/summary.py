"""What the summary of a selection of densities says."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr

from mdlprior.density.data.single import Summary, Variable
from mdlprior.density.results.estimates import DensityModel
from mdlprior.density.results.members import Members
from mdlprior.messages import counted, quoted
from mdlprior.results import listings
from mdlprior.results.document import Document, TextTable
from mdlprior.results.summary import CRITERION_NAMES, notation, rows_used, weight_of_best
from mdlprior.runtime.arithmetic import LN2
from mdlprior.search.result import SearchReport, readable

_MOST_TERMS = 8
_VISIBLE = 5e-4


class Facts(NamedTuple):
    summary: Summary
    names: list[str]
    n_obs: int
    n_dropped: int
    found_steps: list[str]
    """The variables whose resolution was read from their ties."""
    criterion: str
    lam: float
    report: SearchReport
    best: DensityModel


def summarise(facts: Facts, members: Members, bases: xr.Dataset, families: xr.Dataset) -> Document:
    listed = members.heaviest(listings.MOST_MODELS)
    log_masses = np.array([each.log_mass for each in listed])
    weights, labels = np.exp(log_masses - members.log_total), [each.label for each in listed]
    weight, best = weights[0], facts.best
    advice = " No model dominates, so use the average." if weight < 0.5 else ""
    blocks: list[str | TextTable] = [
        " ".join(
            [*_data(facts), _search(facts.report), *[f"λ = {facts.lam:.4g}."] * (facts.lam != 1)]
        ),
        f"{weight_of_best(best.label, weight)}.{advice}",
    ]
    if len(best.terms) <= _MOST_TERMS:
        blocks.append(f"Its density is {best.equation}{', cut off at the support' * best.is_cut}.")
    if best.terms and len(best.terms) <= _MOST_TERMS:
        place = (
            "u is the base's cdf at x"
            if len(facts.names) == 1
            else "u[x] is the base's cdf of x, given any variables before it"
        )
        blocks.append(
            " ".join(
                [f"{place}, and ψ makes the density integrate to 1.", *notation(best.equation)]
            )
        )
    blocks.append(listings.of_models(True, "model", weights, -log_masses / LN2, labels))
    shares = bases["weight"]
    blocks.append(
        listings.of_shares("Bases, alone or under an expansion.", shares[shares > _VISIBLE])
    )
    shares = families["weight"]
    if not set(shares["family"].values) <= set(bases["base"].values):
        blocks.append(
            listings.of_shares(
                "Families. A base's name stands for it alone.", shares[shares > _VISIBLE]
            )
        )
    title = f"Density of {quoted(facts.names)}, with models weighed by "
    return Document(title + CRITERION_NAMES[facts.criterion], blocks)


def _data(facts: Facts) -> list[str]:
    summary = facts.summary
    censored = f", of which {summary.n_censored:,.10g} are censored" * bool(summary.n_censored)
    sentences = [f"{rows_used(facts.n_obs, summary.fine.n, facts.n_dropped)}{censored}."]
    by_name = {each.name: each for each in summary.variables}
    for variable in map(by_name.__getitem__, facts.names):
        if notes := _notes(variable, variable.name in facts.found_steps):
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
        models = (
            "The one model was"
            if report.n_models == 1
            else f"All {readable(report.n_models)} models were"
        )
        return f"{models} weighed."
    how = f", and {report.chains} chains sampled the expansions" * bool(report.chains)
    models = counted(report.n_evaluated, "model")
    return f"A search weighed {models}{how}. Weights cover those that it kept."
