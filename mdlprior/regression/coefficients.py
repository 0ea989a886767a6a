"""Each coefficient's mean, sd and central interval over all the models.

The posterior's shape comes from the ensemble, which is the whole list if that is short. Its
quantiles are then shifted and stretched to agree with the whole list's mean and variance.
"""

from typing import NamedTuple

import numpy as np

from mdlprior.results.student import Mixtures, stretch
from mdlprior.results.union import Names
from mdlprior.runtime.arrays import PAD, Floats, Ints
from mdlprior.search.result import SearchResult

WEIGHTLESS = 1e-12  # A list with a smaller share cannot move a number that anyone reads.


class _Marginals(NamedTuple):
    """A Student t for each coefficient of each model."""

    places: Ints
    weights: Floats
    means: Floats
    variances: Floats
    t_scales: Floats
    dofs: Floats


def summarise(lists: list[SearchResult], shares: Floats, columns: Names, level: float) -> Floats:
    """The estimates, sds, lower ends and upper ends, of the intercept and then the slopes."""
    # Sums are in the units of the heaviest list that has each coefficient, so none overflows.
    size, centre = len(columns.names) + 1, lists[shares.argmax()].problem.scales.centre
    units, parts = np.ones(size), []
    for i in np.argsort(shares):
        scales, places = lists[i].problem.scales, np.append(columns.places[i] + 1, 0)
        units[places] = own = scales.unit / np.append(scales.norms, 1)
        if shares[i] > WEIGHTLESS:
            parts.append((shares[i], lists[i], places, own))
    held, means, variances = np.zeros((3, len(parts), size))
    marginals = []
    for i, (share, found, places, own) in enumerate(parts):
        factors, shifts = own / units[places], np.zeros(len(places))
        shifts[-1] = (found.problem.scales.centre - centre) / units[0]
        each = _marginals(found)
        held[i, places] = _column_inclusion(
            found, np.bincount(each.places, each.weights, len(places))
        )
        means[i, places] = found.moments.mean * factors + shifts
        variances[i, places] = found.moments.variances(found.problem.n) * factors**2
        factor = factors[each.places]
        moved = each.means * factor + shifts[each.places], each.variances * factor**2
        marginals.append(_Marginals(places[each.places], share * each.weights, *moved, *each[4:]))
    shares = np.array([part[0] for part in parts])
    mean = shares @ means
    variance = shares @ (variances + (means - mean) ** 2)
    joined = _Marginals(*map(np.concatenate, zip(*marginals, strict=True)))
    ends = _ends(joined, np.minimum(shares @ held, 1), mean, variance, level)
    values = np.vstack([mean, np.sqrt(variance), *ends]) * units
    values[[0, 2, 3], 0] += centre
    return values


def _ends(
    marginals: _Marginals, held: Floats, mean: Floats, variance: Floats, level: float
) -> tuple[Floats, Floats]:
    """A slope is 0 with the weight of the models that lack it, and otherwise a mixture of t."""
    size = len(mean)
    order = np.argsort(marginals.places.astype(np.min_scalar_type(size)), kind="stable")
    places, weights, means, variances, t_scales, dofs = (part[order] for part in marginals)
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


def _marginals(found: SearchResult) -> _Marginals:
    """In the list's own places and units."""
    batches = []
    for rows, batch in found.posteriors:
        means, variances = batch.coefficients()
        variances[:, -1] += batch.noises / found.problem.n
        held = batch.places != PAD
        weights, dofs = (
            np.repeat(each, held.sum(axis=1)) for each in (found.ensemble.weights[rows], batch.dof)
        )
        t_scales = np.full(len(dofs), batch.t_scale)
        batches.append((batch.places[held], weights, means[held], variances[held], t_scales, dofs))
    return _Marginals(*map(np.concatenate, zip(*batches, strict=True)))


def _column_inclusion(found: SearchResult, sampled: Floats) -> Floats:
    """The weight of the models with each column: their term's, where no other term has it."""
    columns, inclusion = found.problem.space.columns, sampled.copy()
    alone = np.bincount(columns.items)[columns.items] == 1
    inclusion[columns.items[alone]] = found.inclusion[columns.owners[alone]]
    return np.where(sampled > 0, inclusion, 0)
