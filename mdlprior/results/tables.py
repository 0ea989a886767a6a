"""The findings of the searches as labelled datasets."""

import numpy as np
import xarray as xr

from mdlprior.fitting.penalties import penalty
from mdlprior.lists.network import Network
from mdlprior.lists.network.fitting.problem import NetworkProblem
from mdlprior.results import networks
from mdlprior.results.coefficients import summarise
from mdlprior.results.ranking import Ranking
from mdlprior.results.union import Union
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, indicators, lookup, tidy

COEFFICIENT_LEVEL = 0.95


def label(terms: list[str]) -> str:
    return " + ".join(terms) or "(intercept only)"


def models(union: Union, ranking: Ranking) -> xr.Dataset:
    owners, listed, log_masses, costs = ranking
    losses, log_likelihood = np.empty((2, len(listed)))
    n_params, families = np.empty((2, len(listed)), dtype=int)
    shared, sizes = listed.copy(), np.zeros((3, len(listed)), dtype=int)
    for i in np.unique(owners):
        part, rows = union.parts[i], owners == i
        own = listed if rows.all() else tidy(listed[rows])
        n_params[rows], losses[rows], log_likelihood[rows] = part.findings.problem.assess(own)
        if isinstance(problem := part.findings.problem, NetworkProblem):
            sizes[:, rows] = networks.sizes(problem, own)
        else:
            sizes[2, rows] = (problem.space.model_columns(own) != PAD).sum(axis=1)
        families[rows] = union.families(part, own)
        shared[rows] = lookup(union.terms.places[i], listed[rows], PAD)
    n, names = union.parts[0].findings.problem.n, union.terms.names
    labels = [label([names[t] for t in model if t != PAD]) for model in shared.tolist()]
    text = {
        "family": np.array(union.family_names)[families],
        "label": np.array(labels, dtype=object),
    }
    if Network.family in union.family_names:
        text |= dict(zip(("layers", "units", "connections"), sizes, strict=True))
    numbers = losses, costs, n_params, log_likelihood, n
    return ranked(log_masses, union.log_mass, *numbers, text, indicators(shared, len(names)), names)


def ranked(
    log_masses: Floats,
    log_total: float,
    losses: Floats,
    costs: Floats,
    n_params: Ints,
    log_likelihood: Floats,
    n: float,
    own: dict[str, Floats],
    includes: Flags,
    names: list[str],
) -> xr.Dataset:
    bits, loss_bits, model_bits = -log_masses / LN2, losses / LN2, costs / LN2
    total = max(log_total, np.logaddexp.reduce(log_masses))  # A sampler may have missed some.
    columns = {
        "weight": np.exp(log_masses - total),
        "bits": bits,
        "loss_bits": loss_bits,
        "model_bits": model_bits,
        "parameter_bits": bits - loss_bits - model_bits,
        "n_params": n_params,
        "log_likelihood": log_likelihood,
        "bic": n_params * penalty("bic", n) - 2 * log_likelihood,
        "aic": n_params * penalty("aic", n) - 2 * log_likelihood,
    }
    return xr.Dataset(
        {name: ("model", values) for name, values in (columns | own).items()}
        | {"includes": (("model", "term"), includes)},
        {"model": np.arange(len(bits)), "term": _names(names)},
    )


def terms(union: Union) -> xr.Dataset:
    pairs = [(share, part.findings) for share, part in zip(union.shares, union.parts, strict=True)]
    inclusion = union.terms.total(
        [share * found.inclusion[: len(found.inclusion_error)] for share, found in pairs]
    )
    variances = union.terms.total([(share * found.inclusion_error) ** 2 for share, found in pairs])
    return inclusions(inclusion, np.sqrt(variances), union.terms.names)


def inclusions(inclusion: Floats, errors: Floats, names: list[str]) -> xr.Dataset:
    columns = {"inclusion": ("term", np.minimum(inclusion, 1)), "inclusion_error": ("term", errors)}
    return xr.Dataset(columns, {"term": _names(names)})


def inputs(union: Union) -> xr.Dataset:
    pairs = zip(union.shares, union.parts, strict=True)
    inclusion = union.inputs.total(
        [share * part.findings.inclusion[len(part.ranks) :] for share, part in pairs]
    )
    return xr.Dataset(
        {"inclusion": ("input", np.minimum(inclusion, 1))}, {"input": _names(union.inputs.names)}
    )


def families(union: Union) -> xr.Dataset:
    weights = np.zeros(len(union.family_names))
    for share, part in zip(union.shares, union.parts, strict=True):
        findings, space = part.findings, part.findings.problem.space
        # The constant is weighed by itself, since a sample may miss it.
        nothing, constant = space.smallest[:, :0], 0.0
        is_kept = findings.report.covers_list or (findings.best.models == PAD).all(axis=1).any()
        if space.contains(nothing)[0] and is_kept:
            constant = min(np.exp(findings.problem.log_weights(nothing)[0] - findings.log_total), 1)
            weights[0] += share * constant
        members, shares = findings.members
        rest = np.bincount(
            union.families(part, members), shares * (members != PAD).any(axis=1), len(weights)
        )
        rest[union.family_names.index(part.family)] += 1e-300
        weights += share * (1 - constant) * (rest / rest.sum())
    return xr.Dataset({"weight": ("family", weights)}, {"family": union.family_names})


def coefficients(union: Union) -> xr.Dataset:
    return estimates(summarise(union, COEFFICIENT_LEVEL), union.coefficient_names)


def estimates(values: Floats, names: list[str]) -> xr.Dataset:
    return xr.Dataset(
        {
            name: ("coefficient", row)
            for name, row in zip(("estimate", "sd", "lower", "upper"), values, strict=True)
        },
        {"coefficient": _names(names)},
        {"level": COEFFICIENT_LEVEL},
    )


def comparison(by_criterion: dict[str, tuple[xr.Dataset, xr.Dataset]]) -> xr.Dataset:
    """Each criterion's pick and inclusion, from its `models` and `terms`."""
    fields = ["label", "weight", "n_params", "log_likelihood", "bic", "aic", "includes"]
    rows = [
        listed[fields].isel(model=0, drop=True).rename(label="pick").merge(inclusion)
        for listed, inclusion in by_criterion.values()
    ]
    absent = {"includes": False, "inclusion": 0.0}  # Each search of densities meets its own terms.
    table = xr.concat(rows, "criterion", join="outer", fill_value=absent)
    return table.assign_coords(criterion=list(by_criterion))


def _names(names: list[str]) -> Floats:
    return np.array(names, dtype=str)
