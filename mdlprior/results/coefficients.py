"""Each coefficient's mean, sd and central interval over all the models.

The posterior's shape comes from the ensemble, which is the whole list if that is short. Its
quantiles are then shifted and stretched to agree with the whole list's mean and variance.
"""

from typing import NamedTuple

import numpy as np

from mdlprior.results.student import Mixtures, stretch
from mdlprior.results.union import WEIGHTLESS, Part, Union
from mdlprior.runtime.arrays import PAD, Floats, Ints
from mdlprior.search.result import SearchResult


class _Components(NamedTuple):
    """A Student t for each coefficient of each model."""

    places: Ints
    weights: Floats
    means: Floats
    variances: Floats
    t_scales: Floats
    dofs: Floats


def summarise(union: Union, level: float) -> Floats:
    """The estimates, sds, lower ends and upper ends, of the intercept and then the slopes."""
    # Sums are in the units of the heaviest part that has each coefficient, so none overflows.
    size, centre = len(union.columns.names) + 1, union.parts[union.heaviest].units.scales.centre
    units, parts = np.ones(size), []
    for i in np.argsort(union.shares):
        scales, places = union.parts[i].units.scales, np.append(union.columns.places[i] + 1, 0)
        units[places] = own = scales.unit / np.append(scales.norms, 1)
        if union.shares[i] > WEIGHTLESS:
            parts.append((union.shares[i], union.parts[i], places, own))
    held, means, variances = np.zeros((3, len(parts), size))
    components = []
    for i, (share, part, places, own) in enumerate(parts):
        factors, shifts = own / units[places], np.zeros(len(places))
        shifts[-1] = (part.units.scales.centre - centre) / units[0]
        findings, each = part.findings, _components(part)
        held[i, places] = _column_inclusion(
            findings, np.bincount(each.places, each.weights, len(places))
        )
        means[i, places] = findings.moments.mean * factors + shifts
        variances[i, places] = findings.moments.variances(findings.problem.n) * factors**2
        factor = factors[each.places]
        moved = each.means * factor + shifts[each.places], each.variances * factor**2
        components.append(_Components(places[each.places], share * each.weights, *moved, *each[4:]))
    shares = np.array([part[0] for part in parts])
    mean = shares @ means
    variance = shares @ (variances + (means - mean) ** 2)
    joined = _Components(*map(np.concatenate, zip(*components, strict=True)))
    ends = _ends(joined, np.minimum(shares @ held, 1), mean, variance, level)
    values = np.vstack([mean, np.sqrt(variance), *ends]) * units
    values[[0, 2, 3], 0] += centre
    return values


def _ends(
    components: _Components, held: Floats, mean: Floats, variance: Floats, level: float
) -> tuple[Floats, Floats]:
    """A slope is 0 with the weight of the models that lack it, and otherwise a mixture of t."""
    size = len(mean)
    order = np.argsort(components.places.astype(np.min_scalar_type(size)), kind="stable")
    places, weights, means, variances, t_scales, dofs = (part[order] for part in components)
    reciprocal = 1 / np.maximum(held, 1e-100)
    weights /= np.bincount(places, weights, size)[places]
    means -= np.bincount(places, weights * means, size)[places]

    centres = mean * reciprocal
    exact = variance * reciprocal - centres**2 * (1 - held)
    approximate = np.bincount(places, weights * (means**2 + variances), size)
    is_resolved = approximate > 1e-9 * centres**2  # Else rounding in 1 − held swamps `exact`.
    factors = stretch(np.where(is_resolved, exact, approximate), approximate)
    starts = np.searchsorted(places, np.arange(size + 1))
    mixtures = Mixtures.of(starts, weights, means, np.sqrt(variances * t_scales), dofs)

    def end(below: float) -> Floats:
        if_negative = centres + factors * mixtures.quantiles(below * reciprocal)
        chances = np.where(if_negative < 0, 0, (below - (1 - held)) * reciprocal)
        if_positive = centres + factors * mixtures.quantiles(chances)
        return np.where(if_negative < 0, if_negative, np.maximum(if_positive, 0))

    return end((1 - level) / 2), end((1 + level) / 2)


def _components(part: Part) -> _Components:
    """In the part's own places and units."""
    findings, batches = part.findings, []
    for rows, batch in findings.posteriors:
        means, variances = batch.coefficients()
        variances[:, -1] += batch.noises / findings.problem.n
        held = batch.places != PAD
        weights, dofs = (
            np.repeat(each, held.sum(axis=1))
            for each in (findings.ensemble.weights[rows], batch.dof)
        )
        t_scales = np.full(len(dofs), batch.t_scale)
        batches.append((batch.places[held], weights, means[held], variances[held], t_scales, dofs))
    return _Components(*map(np.concatenate, zip(*batches, strict=True)))


def _column_inclusion(findings: SearchResult, sampled: Floats) -> Floats:
    """The weight of the models with each column: their term's, where no other term has it."""
    columns, inclusion = findings.problem.space.columns, sampled.copy()
    alone = np.bincount(columns.items)[columns.items] == 1
    inclusion[columns.items[alone]] = findings.inclusion[columns.owners[alone]]
    return np.where(sampled > 0, inclusion, 0)
