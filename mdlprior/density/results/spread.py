"""Posterior intervals, for the density itself and for its parameters."""

from collections import defaultdict

import numpy as np
import xarray as xr

from mdlprior.density.results.estimates import values_at
from mdlprior.density.results.members import Members
from mdlprior.results import tables
from mdlprior.results.student import Mixtures
from mdlprior.runtime.arrays import Floats

_NORMAL_DOF = np.array([1e9])
_NUDGE = 0.25  # Of an sd, for the differences that carry the covariance over.
_DEEPEST = 60.0


def band(members: Members, x: Floats, level: float) -> Floats:
    """At each x, ln p is a mixture over the models of normals, by the delta method."""
    average = members.average
    middle = average.log_heights(x)
    is_live = np.isfinite(middle)
    ends, x, centres, sds = np.tile(np.exp(middle), (2, 1)), x[is_live], [], []
    for _, _, grid in members.spread:
        laws = (grid.law(grid.mode + _NUDGE * step) for step in [0, *grid.deviations])
        logs = (np.array([law.log_heights(x) for law in laws]) - middle[is_live]).clip(
            -_DEEPEST, _DEEPEST
        )
        centres.append(logs[0])
        sds.append(np.linalg.norm(logs[1:] - logs[0], axis=0) / _NUDGE + 1e-9)
    weights = np.array([weight for weight, *_ in members.spread])
    if len(x):
        starts = np.arange(len(x) + 1) * len(weights)
        parts = np.tile(weights, len(x)), np.ravel(centres, "F"), np.ravel(sds, "F")
        logs = _ends(Mixtures.of(starts, *parts, _NORMAL_DOF), level)
        # Far out, one light model may hold up the average, which the band must still contain.
        ends[:, is_live] *= np.exp([np.minimum(logs[0], 0), logs[1].clip(0, _DEEPEST)])
    return ends


def coefficients(members: Members) -> xr.Dataset:
    """A base's parameters are given that base. A term's coefficient is 0 where the term is out."""
    normals: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
    terms: set[str] = set()
    for weight, member, grid in sorted(members.spread, key=lambda each: -each[0]):
        values = [
            values_at(member, grid, grid.mode + _NUDGE * step) for step in [0, *grid.deviations]
        ]
        table = np.array([[*own.values(), *slopes] for own, slopes in values])
        own_terms = member.term_names(members.summary)
        names = [*(f"{member.base.label}: {name}" for name in values[0][0]), *own_terms]
        sds = np.hypot.reduce(table[1:] - table[0], axis=0, initial=0) / _NUDGE
        for name, mean, sd in zip(names, table[0], sds, strict=True):
            normals[name].append((weight, mean, sd))
        terms.update(own_terms)
    names = sorted(normals, key=lambda name: name in terms)
    rows = [_summarised(np.array(normals[name]), name in terms) for name in names]
    return tables.estimates(np.reshape(rows, (-1, 4)).T, names)


def _summarised(normals: Floats, counts_zero: bool) -> Floats:
    if counts_zero:
        normals = np.vstack([normals, [max(1 - normals[:, 0].sum(), 0), 0, 0]])
    unit = np.abs(normals[:, 1:]).max() or 1
    weights, means, sds = (
        normals[:, 0] / normals[:, 0].sum(),
        normals[:, 1] / unit,
        normals[:, 2] / unit,
    )
    mean = weights @ means
    sd = np.sqrt(weights @ (sds**2 + (means - mean) ** 2))
    mixture = Mixtures.of(np.array([0, len(means)]), weights, means, sds + 1e-15, _NORMAL_DOF)
    ends = _ends(mixture, tables.COEFFICIENT_LEVEL)[:, 0]
    return unit * np.array([mean, sd, *np.where(np.abs(ends) < 1e-12, 0, ends)])


def _ends(mixtures: Mixtures, level: float) -> Floats:
    count = len(mixtures.starts) - 1
    return np.array(
        [mixtures.quantiles(np.full(count, (1 + side * level) / 2)) for side in (-1, 1)]
    )
