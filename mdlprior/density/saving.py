"""A density's part of a file. `docs/format-density.md` describes each variable."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mdlprior.data.frames import as_frame, has_names
from mdlprior.data.saving import loaded_index, saved_index
from mdlprior.density.data.observations import Observations
from mdlprior.density.data.places import Places
from mdlprior.density.data.sample import Column, Sample, read_sample
from mdlprior.density.data.single import CondensedSample, Variable
from mdlprior.density.estimates import DensityEstimate, DensityModel, DensityPoint
from mdlprior.density.fit import DensityFit
from mdlprior.density.models.base import Base
from mdlprior.density.models.distribution import Distribution
from mdlprior.density.models.joint import Joint
from mdlprior.density.models.mixture import Mixture
from mdlprior.density.models.named import Named
from mdlprior.density.models.relative import RelativeDensity
from mdlprior.density.options import DensityOptions
from mdlprior.density.posterior import ModelPosterior
from mdlprior.density.training import DensityTraining
from mdlprior.density.union import POSTERIOR_MODELS
from mdlprior.lists.series.basis import loaded_products, saved_products
from mdlprior.lists.series.factors import FACTOR, Products
from mdlprior.messages import muted, quoted
from mdlprior.results.estimates import loaded_model, saved_model
from mdlprior.risk.replications import ESTIMATORS
from mdlprior.runtime.arrays import PAD, Floats, stack
from mdlprior.storage.group import Group

_TOLERANCE = 1e-6  # Of the moments. It lets a sample pass through single precision.


def saved(fit: DensityFit, has_rows: bool) -> Group:
    rows = _saved_rows(fit.training) if has_rows else {}
    return fit.saved().add(
        sample=fit.places.saved().add(moment_value=("moment", fit.moments)),
        estimators=Group.of(**{use: _saved_estimate(fit.estimate(use)) for use in ESTIMATORS}),
        posteriors=Group.of(
            **{kind: _saved_posterior(fit.posterior(kind)) for kind in POSTERIOR_MODELS}
        ),
        **rows,
    )


def loaded(root: Group, options: DensityOptions, data: Any) -> DensityFit:
    places, n_obs = Places.loaded(root["sample"]), int(root.number("n_obs"))
    training = DensityTraining(places, root.number("n"), n_obs, int(root.number("n_dropped")))
    seed = options.request.seed
    moments = root["sample"].floats("moment_value", "moment")
    if data is not None:
        training = _with_supplied(training, data, moments, seed)
    elif "rows" in root:
        training = _with_sample(training, _loaded_rows(root["rows"], training), seed)
    elif "condensed" in root:
        training = _with_condensed(training, root["condensed"])
    fit = DensityFit(training, options)
    fit.restore(root)
    fit.moments, variables = moments, places.variables
    models = None, DensityModel, DensityPoint
    for use, kind in zip(ESTIMATORS, models, strict=True):
        fit.estimates[use] = _loaded_estimate(root["estimators"][use], variables, kind)
    for name in POSTERIOR_MODELS:
        fit.posteriors[name] = _loaded_posterior(root["posteriors"][name], variables)
    return fit


def _loaded_base(group: Group, variables: list[Variable]) -> Base:
    if len(variables) > 1:
        return Joint.loaded(group, variables)
    kinds: dict[str, type[Named | Mixture]] = {Named.kind: Named, Mixture.kind: Mixture}
    return kinds[group.text("kind")].loaded(group, variables[0])


def _saved_estimate(estimate: DensityEstimate) -> Group:
    parts = [own.saved().add(base=base.saved()) for base, own in estimate.distribution.parts]
    return Group.of(parts=parts, function=estimate.model and saved_model(estimate.model))


def _loaded_estimate(
    group: Group, variables: list[Variable], kind: type[DensityModel] | None
) -> DensityEstimate:
    parts = [
        (_loaded_base(each["base"], variables), RelativeDensity.loaded(each, len(variables)))
        for each in group.numbered("parts")
    ]
    model = None
    if kind is not None:
        absent = {"sigma_index": None} if "index" in group["function"] else {}
        model = loaded_model(kind, group["function"], sigma=None, **absent)
    return DensityEstimate(Distribution.of(parts), model)


def _saved_posterior(models: list[ModelPosterior]) -> Group:
    """The models' terms stand end to end. Most of a large covariance factor is 0."""
    bases = {id(each.base): each.base for each in models}
    factors, terms = np.empty(0, FACTOR), np.empty((0, 0), dtype=int)
    for products in filter(None, (each.products for each in models)):
        terms = stack([terms, np.where(products.terms == PAD, PAD, products.terms + len(factors))])
        factors = np.append(factors, products.factors)
    entries = [np.nonzero(each.deviations) for each in models]
    values = [each.deviations[own] for each, own in zip(models, entries, strict=True)]
    return saved_products(factors, terms).add(
        bases=[base.saved() for base in bases.values()],
        weight=("member", [each.weight for each in models]),
        base_index=("member", [[*bases].index(id(each.base)) for each in models]),
        n_terms=("member", [len(each.coefficients) for each in models]),
        coefficient=("product", np.concatenate([each.coefficients for each in models])),
        entry_member=("entry", np.repeat(np.arange(len(models)), [*map(len, values)])),
        entry_index=("side entry", np.hstack(entries)),
        entry_value=("entry", np.concatenate(values)),
    )


def _loaded_posterior(group: Group, variables: list[Variable]) -> list[ModelPosterior]:
    bases = [_loaded_base(each, variables) for each in group.numbered("bases")]
    factors, terms = loaded_products(group, len(variables))
    weights, coefficients = group.floats("weight", "member"), group.floats("coefficient", "product")
    own_bases = [bases[i] for i in group.indices("base_index", "member", len(bases))]
    counts = group.indices("n_terms", "member", len(terms) + 1)
    if counts.sum() != len(terms) or not 0 < weights.sum() < math.inf or weights.min() < 0:
        raise ValueError("A posterior's terms or weights do not add up.")
    sizes = counts + [len(base.params) for base in own_bases]
    owners = group.indices("entry_member", "entry", len(weights))
    entries = group.indices("entry_index", "side entry", sizes.max(), side=2)
    values, models = group.floats("entry_value", "entry"), []
    for i, stop in enumerate(np.cumsum(counts)):
        own, deviations = slice(stop - counts[i], stop), np.zeros((sizes[i], sizes[i]))
        deviations[*entries[:, owners == i]] = values[owners == i]
        products = Products(factors, terms[own]) if counts[i] else None
        mode = own_bases[i], coefficients[own].copy()
        models.append(ModelPosterior(weights[i], *mode, products, deviations))
    return models


def _saved_rows(training: DensityTraining) -> dict[str, Group]:
    """Of a large sample, a result holds only the condensed form."""
    data, sample = training.data, training.sample
    if sample is None:
        group = Group.of(fine=data.fine.saved(), coarse=data.coarse.saved())
        group.add(n_censored=data.n_censored, can_be_joined=data.can_be_joined)
        return {"condensed": group.add(origin=("variable", training.origins))}
    vectors = {"upper": sample.upper, "sample_weight": sample.weights}
    group = Group.of(value=("variable row", [each.values for each in sample.columns]))
    group.add(index=saved_index(sample.labels))
    return {"rows": group.add(**{k: ("row", v) for k, v in vectors.items() if v is not None})}


def _loaded_rows(group: Group, training: DensityTraining) -> Sample:
    names = training.places.names
    table = group.floats("value", "variable row", variable=len(names), row=training.n_obs)
    upper, weights = (
        group.floats(name, "row") if name in group else None for name in ("upper", "sample_weight")
    )
    with muted():
        sample = read_sample(table.T, None, 0, upper, weights)
    return sample._replace(labels=loaded_index(group, training.n_obs))


def _with_condensed(training: DensityTraining, group: Group) -> DensityTraining:
    variables = training.places.variables
    fine, coarse = (Observations.loaded(group[name], len(variables)) for name in ("fine", "coarse"))
    facts = group.number("n_censored"), bool(group.number("can_be_joined"))
    origins = group.floats("origin", "variable", variable=len(variables)).tolist()
    data = CondensedSample(variables, fine, coarse, *facts)
    return replace(training, condensed=data, origins=origins)


def _with_sample(training: DensityTraining, sample: Sample, seed: int) -> DensityTraining:
    """The names, supports and resolutions are those that were saved."""
    columns = [
        Column(variable.name, column.values.copy(), variable.support, variable.step)
        for variable, column in zip(training.places.as_given, sample.columns, strict=True)
    ]
    sample = sample._replace(columns=columns)
    with muted(), np.errstate(all="ignore"):
        found = DensityTraining.of(sample, seed)
    return replace(training, condensed=found.data, sample=sample, origins=found.origins)


def _with_supplied(
    training: DensityTraining, data: Any, moments: Floats, seed: int
) -> DensityTraining:
    names, vectors = training.places.names, dict.fromkeys(("upper", "sample_weight"))
    if has_names(data):
        data = as_frame(data, "data")
        for name in set(vectors).intersection(data.columns).difference(names):
            vectors[name], data = data[name], data.drop(columns=name)
        data = data[names] if set(names) <= set(data.columns) else data
    with muted():
        sample = read_sample(data, None, 0, *vectors.values())
    fault = ValueError(
        f"data is not the sample that this result was fitted to, which has {training.n_obs:,} "
        f"rows of {quoted(names)}. Give any upper and sample_weight as columns of those names."
    )
    if (len(sample.columns), len(sample.columns[0].values)) != (len(names), training.n_obs):
        raise fault
    try:
        training = _with_sample(training, sample, seed)
    except ValueError as error:
        raise fault from error
    found = training.data._replace(variables=training.places.variables)
    is_same = np.allclose(found.moments(), moments, _TOLERANCE, _TOLERANCE)
    if not (is_same and math.isclose(found.fine.n, training.n, rel_tol=_TOLERANCE)):
        raise fault
    return training
