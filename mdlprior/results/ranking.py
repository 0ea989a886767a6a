"""The heaviest models of a union. One that is in several lists has the mass of them all."""

from typing import NamedTuple

import numpy as np

from mdlprior.results.union import Union
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, Ragged, lookup, tidy


class Ranking(NamedTuple):
    owners: Ints
    """The simplest of the lists that have each model."""
    models: Ints
    """Over the owner's terms."""
    log_masses: Floats
    costs: Floats


def rank(union: Union, top: int) -> Ranking:
    if len(union.parts) == 1:
        findings = union.parts[0].findings
        (models, log_weights), problem = findings.best, findings.problem
        owners = np.zeros(len(models), dtype=int)
        return Ranking(owners, models, log_weights + problem.constant, problem.space.costs(models))
    listed = dict.fromkeys(
        (part.is_fixed, tuple(sorted(t for t in model if t != PAD)))
        for part, places in zip(union.parts, union.terms.places, strict=True)
        for model in lookup(places, part.findings.best.models, PAD).tolist()
    )
    are_fixed = np.array([is_fixed for is_fixed, _ in listed])
    shared = Ragged.of(terms for _, terms in listed).padded()
    weighed = [_weigh(union, i, shared, are_fixed) for i in range(len(union.parts))]
    own, masses, costs = map(np.array, zip(*weighed, strict=True))
    complexity = [union.family_names.index(part.family) for part in union.parts]
    order = np.argsort(complexity, kind="stable")
    totals = np.logaddexp.reduce(masses, axis=0)
    rows = np.argsort(-totals, kind="stable")[:top]
    owners = order[(masses[order] > -np.inf).argmax(axis=0)][rows]
    code = -np.logaddexp.reduce(-costs, axis=0)
    return Ranking(owners, tidy(own[owners, rows]), totals[rows], code[rows])


def _weigh(union: Union, i: int, shared: Ints, are_fixed: Flags) -> tuple[Ints, Floats, Floats]:
    """These models over one part's terms, with their log masses and code lengths there."""
    part, own = union.parts[i], np.full(len(union.terms.names), PAD)
    problem, space = part.findings.problem, part.findings.problem.space
    own[union.terms.places[i]] = np.arange(space.n_terms)
    models = lookup(own, shared, PAD)
    is_held = ((models == PAD) == (shared == PAD)).all(axis=1) & (are_fixed == part.is_fixed)
    is_held[is_held] = space.contains(models[is_held])
    if not part.findings.report.covers_list:
        is_held &= np.isin(space.keys(models), space.keys(part.findings.best.models))
    masses, costs = np.full(len(models), -np.inf), np.full(len(models), np.inf)
    if is_held.any():
        masses[is_held] = problem.log_weights(tidy(models[is_held])) + problem.constant
        costs[is_held] = space.costs(models[is_held])
    return models, masses, costs
