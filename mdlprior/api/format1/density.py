"""The records of format 1 that only densities have, and their conversion."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from mdlprior.codes.normal import NormalCode
from mdlprior.density.component import (
    DensityComponent,
    ExpansionComponent,
    ExpansionResult,
    ScoredBase,
)
from mdlprior.density.data.observations import Observations
from mdlprior.density.data.places import Places
from mdlprior.density.data.sample import Column, Sample
from mdlprior.density.data.single import CondensedSample, Variable
from mdlprior.density.fit import DensityFit
from mdlprior.density.fitting.base_fit import BaseFit
from mdlprior.density.fitting.expansion import ExpansionScorer
from mdlprior.density.fitting.mixture import likeliest_mixture
from mdlprior.density.fitting.named import likeliest_named
from mdlprior.density.fitting.poisson import Statistics
from mdlprior.density.fitting.quadrature import quadrature
from mdlprior.density.models import catalogue, cores, joint, warps
from mdlprior.density.models.mixture import Mixture
from mdlprior.density.models.named import Named
from mdlprior.density.models.shear import Shear
from mdlprior.density.options import DensityOptions
from mdlprior.density.training import DensityTraining
from mdlprior.density.union import DensityUnion
from mdlprior.fitting.space import Space
from mdlprior.search.result import SearchReport

_MAXIMISERS: dict[str, Any] = {Named.kind: likeliest_named, Mixture.kind: likeliest_mixture}
RECORDS: dict[str, Callable[..., Any]] = {
    "density options": lambda criterion, **rest: DensityOptions(criterion, **rest),
    "sample": Sample,
    "column": Column,
    "summary": CondensedSample,
    "variable": Variable,
    "observations": Observations,
    "found": ExpansionResult,
    "fitted": lambda base, **rest: BaseFit(base, **rest, maximise=_MAXIMISERS.get(base.kind)),
    "normal code": NormalCode,
    "named": Named,
    "line": warps.WholeLine,
    "half-line": warps.HalfLine,
    "interval warp": lambda low, high, sign: warps.Interval(low, sign, high),
    "mixture": Mixture,
    "joint": joint.Joint,
    "standardiser": lambda bend, **rest: joint.Standardiser(**rest, shear=bend),
    "bend": Shear,
    "copula": cores.Copula,
    "elliptical": cores.Elliptical,
    "catalogue": catalogue.Catalogue,
    "unit axis": catalogue.UnitAxis,
    "space": Space,
    "bench": quadrature,
    "tally": Statistics,
    # These need the data or the options, so they wait for `converted`.
    **dict.fromkeys(
        ("density training", "density criterion", "root", "branch", "expansion"), SimpleNamespace
    ),
}


def converted(
    training: SimpleNamespace,
    options: DensityOptions,
    found: tuple[list[SimpleNamespace], SearchReport],
) -> DensityFit:
    (branches, report), data, names = found, training.summary, training.names
    places = Places(data.variables, names, training.times, getattr(training, "durations", None))
    counts, origins = (data.fine.n, training.n_obs, training.n_dropped), training.origins
    rows = data, training.sample, [origins[name] for name in names], training.found_steps
    fit = DensityFit(DensityTraining(places, *counts, *rows), options)
    criterion, bases, components = options.criterion(fit.n), {}, []
    samples = data, data.tempered(criterion.lam)
    for branch in branches:
        root, old = branch.root, branch.expansion
        if id(root) not in bases:
            bases[id(root)] = ScoredBase(
                root.fitted, root.log_mass, root.cost, root.header, *samples
            )
        if old is None:
            components.append(DensityComponent(bases[id(root)], branch.cost))
            continue
        scorer = ExpansionScorer(old.space, old.bench, old.tally, old.n, criterion, old.guide)
        components.append(ExpansionComponent(bases[id(root)], branch.cost, scorer, branch.found))
    fit.union = DensityUnion(components, names, fit.n, options.request.top, report)
    return fit
