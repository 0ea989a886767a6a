"""The findings of a search as labelled datasets."""

import numpy as np
import xarray as xr

from mdlprior.fitting.penalties import penalty
from mdlprior.fitting.problem import Problem
from mdlprior.results.estimates import Units
from mdlprior.results.intervals import coefficient_ends
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Floats, indicators
from mdlprior.search.findings import Findings

CONSTANT_FAMILY = "constant"
COEFFICIENT_LEVEL = 0.95


def label(terms: list[str]) -> str:
    return " + ".join(terms) or "(intercept only)"


def total_bits(problem: Problem, log_weights: Floats) -> Floats:
    return -(log_weights + problem.constant) / LN2


def models(findings: Findings, units: Units, family: str) -> xr.Dataset:
    problem, (listed, log_weights) = findings.problem, findings.best
    n_params, losses, log_likelihood = problem.assess(listed)
    bits = total_bits(problem, log_weights)
    loss_bits = losses / LN2
    model_bits = problem.space.costs(listed) / LN2
    columns = {
        "weight": np.exp(log_weights - findings.log_total),
        "bits": bits,
        "loss_bits": loss_bits,
        "model_bits": model_bits,
        "parameter_bits": bits - loss_bits - model_bits,
        "n_params": n_params,
        "log_likelihood": log_likelihood,
        "bic": n_params * penalty("bic", problem.n) - 2 * log_likelihood,
        "aic": n_params * penalty("aic", problem.n) - 2 * log_likelihood,
        "family": np.where((listed != PAD).any(axis=1), family, CONSTANT_FAMILY),
        "label": np.array([label(units.term_names(model)) for model in listed], dtype=object),
    }
    return xr.Dataset(
        {name: ("model", values) for name, values in columns.items()}
        | {"includes": (("model", "term"), indicators(listed, problem.space.n_terms))},
        {"model": np.arange(len(listed)), "term": _names(units.terms.names)},
    )


def terms(findings: Findings, units: Units) -> xr.Dataset:
    names = units.terms.names
    columns = {
        "inclusion": ("term", findings.inclusion[: len(names)].copy()),
        "inclusion_error": ("term", findings.inclusion_error.copy()),
    }
    return xr.Dataset(columns, {"term": _names(names)})


def inputs(findings: Findings, units: Units) -> xr.Dataset:
    inclusion = findings.inclusion[len(units.terms.names) :].copy()
    return xr.Dataset(
        {"inclusion": ("input", inclusion)}, {"input": _names(units.terms.input_names)}
    )


def families(findings: Findings, family: str) -> xr.Dataset:
    problem, space = findings.problem, findings.problem.space
    # Weights are shares of the list, or else of just the models that the search kept.
    members = findings.best.models if not findings.report.covers_list else space.listed
    if not np.isfinite(space.size_costs[: space.smallest.shape[1] + 1]).any():
        return xr.Dataset({"weight": ("family", [1.0])}, {"family": [family]})
    constant_weight = 0.0
    if not space.forced.any() and (members is None or (members == PAD).all(axis=1).any()):
        constant_weight = min(
            np.exp(problem.log_weights(space.smallest)[0] - findings.log_total), 1
        )
    weights = ("family", [constant_weight, 1 - constant_weight])
    return xr.Dataset({"weight": weights}, {"family": [CONSTANT_FAMILY, family]})


def coefficients(findings: Findings, units: Units) -> xr.Dataset:
    moments, data = findings.moments, units.scales
    lower, upper = coefficient_ends(findings, COEFFICIENT_LEVEL)
    columns = {
        "estimate": units.rescale(moments.mean, data.centre),
        "sd": units.rescale(np.sqrt(moments.variances(findings.problem.n)), 0),
        "lower": units.rescale(lower, data.centre),
        "upper": units.rescale(upper, data.centre),
    }
    return xr.Dataset(
        {name: ("coefficient", values) for name, values in columns.items()},
        {"coefficient": _names(units.coefficient_names(np.arange(len(data.means))))},
        {"level": COEFFICIENT_LEVEL},
    )


def comparison(by_criterion: dict[str, tuple[xr.Dataset, xr.Dataset]]) -> xr.Dataset:
    """Each criterion's pick and inclusion, from its `models` and `terms`."""
    fields = ["label", "weight", "n_params", "log_likelihood", "bic", "aic", "includes"]
    rows = [
        ranked[fields].isel(model=0, drop=True).rename(label="pick").merge(inclusion)
        for ranked, inclusion in by_criterion.values()
    ]
    return xr.concat(rows, "criterion").assign_coords(criterion=list(by_criterion))


def _names(names: list[str]) -> Floats:
    return np.array(names, dtype=str)
