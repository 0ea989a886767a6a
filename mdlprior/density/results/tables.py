"""A selection of densities as labelled datasets."""

from collections import defaultdict
from collections.abc import Callable
from itertools import groupby

import numpy as np
import xarray as xr

from mdlprior.density.data.single import Summary
from mdlprior.density.fitting.expansion import Criterion, Expansion, uniforms_of
from mdlprior.density.fitting.likeliest import likeliest
from mdlprior.density.results.members import Member, Members
from mdlprior.density.search.branches import Branch
from mdlprior.results import tables
from mdlprior.runtime.arrays import PAD, Floats, Ragged, indicators


def models(
    members: Members, listed: list[Member], terms: list[str], summary: Summary
) -> xr.Dataset:
    """`summary` is not tempered."""
    losses, log_likelihoods = _assess(listed, summary)
    place = {name: t for t, name in enumerate(terms)}
    held = Ragged.of([place[name] for name in each.term_names(summary)] for each in listed)
    return tables.ranked(
        np.array([each.log_mass for each in listed]),
        members.log_total,
        losses,
        np.array([each.cost for each in listed]),
        np.array([each.base.n_params + len(each.model) for each in listed]),
        log_likelihoods,
        summary.fine.n,
        {
            "family": np.array([each.family for each in listed]),
            "base": np.array([each.base.name for each in listed]),
            "label": np.array([each.label for each in listed], dtype=object),
        },
        indicators(held.padded(), len(terms)),
        terms,
    )


def _assess(listed: list[Member], summary: Summary) -> Floats:
    """The loss at each mode, and the log-likelihood once the base and then the terms are fitted."""
    values, bases = np.empty((2, len(listed))), {}
    order = sorted(range(len(listed)), key=lambda i: id(listed[i].branch))
    for _, group in groupby(order, key=lambda i: id(listed[i].branch)):
        rows = list(group)
        root, expansion = listed[rows[0]].branch[:2]
        if id(root) not in bases:
            bases[id(root)] = likeliest(root.fitted.base, summary)
        base = bases[id(root)]
        values[:, rows] = [[-root.fitted.log_likelihood], [base.log_likelihood(summary.fine)]]
        if expansion:
            own = Ragged.of(listed[i].model for i in rows).padded()
            free = Expansion.of(
                expansion.bench, uniforms_of(base, summary.fine), Criterion(price=1.0)
            )
            values[:, rows] += [-expansion.gains(own), free.gains(own)]
    return values


def terms(members: Members, is_exact: bool) -> xr.Dataset:
    """Those of the models kept. A term counts alike on every base."""
    inclusion: dict[str, float] = defaultdict(float)
    variables = [each.name for each in members.summary.variables]
    for (_, expansion, found, _), share in zip(members.branches, members.shares, strict=True):
        if expansion:
            used = np.union1d(found.kept.models, found.members.models)
            used = used[used != PAD]
            shares = share * expansion.space.inclusion(*found.members)[used]
            for name, each in zip(
                expansion.bench.catalogue.names(used, variables), shares, strict=True
            ):
                inclusion[name] += each
    return tables.inclusions(
        np.array([*inclusion.values()]),
        np.full(len(inclusion), 0.0 if is_exact else np.nan),
        list(inclusion),
    )


def inputs(members: Members, names: list[str]) -> xr.Dataset:
    """The weight of the models that have a term in each variable."""
    inclusion = dict.fromkeys(names, 0.0)
    for (_, expansion, found, _), share in zip(members.branches, members.shares, strict=True):
        if expansion:
            shares = share * expansion.space.inclusion(*found.members)[expansion.space.n_terms :]
            for variable, each in zip(members.summary.variables, shares, strict=False):
                inclusion[variable.name] += each
    values = np.minimum([*inclusion.values()], 1)
    return xr.Dataset({"inclusion": ("input", values)}, {"input": np.array(names, dtype=str)})


def shares(members: Members, dimension: str, name_of: Callable[[Member], str]) -> xr.Dataset:
    weights: dict[str, float] = defaultdict(float)
    for branch, share in zip(members.branches, members.shares, strict=True):
        weights[name_of(_any_of(branch))] += share
    return xr.Dataset({"weight": (dimension, [*weights.values()])}, {dimension: list(weights)})


def _any_of(branch: Branch) -> Member:
    return Member(branch, branch.found.kept.models[0], branch.log_mass)
