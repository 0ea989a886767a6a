"""What tied values say: the step that they were rounded to, or a point mass."""

from typing import NamedTuple

import numpy as np

from mdlprior.messages import PointMassWarning, counted, warn
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import kernel

FEWEST_VALUES = 3  # Two values would fix a base's place and spread, and leave nothing to fit.

_LARGE = 2**20  # So many counts of 1 are not worth their memory.
_GAPS = 2048  # A lattice shows in any gaps, so a large sample needs only some looked at.
# The least gap may span so many steps. More would fit unrounded values by chance.
_MOST_DIVISOR = 24
_CHANCE = 1e-4  # That unrounded values would fit a lattice as well.
# A point mass with this share would distort the fit, so it is refused. Fewer rows than the first
# count could be a chance tie, and fewer than the second are not worth a warning.
_HEAVY_SHARE, _HEAVY_COUNT, _NOTABLE_COUNT = 0.05, 6, 20


class Distinct(NamedTuple):
    """The different values in order, and how often each occurs."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> Distinct:
        if weights is None:
            values = np.sort(values)
            if len(values) > _LARGE and not (values[1:] == values[:-1]).any():
                return cls(values, np.broadcast_to(1.0, len(values)))
            counts = np.ones(len(values))
        else:
            order = np.argsort(values)
            values, counts = values[order], weights[order]
        size = _merge(values, counts)
        return cls(values[:size], counts[:size])


@kernel
def _merge(values: Floats, counts: Floats) -> int:
    last = 0
    for i in range(1, len(values)):
        if values[i] == values[last]:
            counts[last] += counts[i]
        else:
            last += 1
            values[last], counts[last] = values[i], counts[i]
    return min(last + 1, len(values))


def find_step(distinct: Distinct) -> float:
    """The coarsest lattice that tied values lie on, allowing for printed digits; or else 0."""
    values, counts = distinct
    if len(values) < 2 or counts.max() <= 1:
        return 0.0
    places = np.arange(0, len(values) - 1, -(-len(values) // _GAPS))
    gaps, size = values[places + 1] - values[places], np.abs(values[places])
    # Values may have been held in single precision, or computed in two ways.
    noise = np.minimum(3e-7 * (size + gaps), 0.02 * np.median(gaps))
    gaps, noise = gaps[gaps > noise], noise[gaps > noise]
    least, digit = gaps.min(), 0.0
    if least < 1e-6 * np.median(np.abs(values[places] - values[len(values) // 2])):
        return 0.0
    for divisor in range(1, _MOST_DIVISOR + 1):
        slacks = np.minimum(noise + 1e-6 * least, 0.05 * least / divisor)
        if digit := _fitted_step(gaps, least / divisor, slacks):
            break
    guess = gaps[gaps > 2.5 * digit].min(initial=np.inf)
    slack = 1.4 * digit or 2e-3 * guess
    if guess < np.inf and min(2 * slack / guess, 1) ** (len(gaps) - 1) < _CHANCE:
        return _fitted_step(gaps, guess, noise + slack) or digit
    return digit


def _fitted_step(gaps: Floats, step: float, slack: Floats) -> float:
    """The step near this one that all the gaps are multiples of, or else 0."""
    for reach in (1.5, 4, 16, 64, 256, 1024, 4096):  # Short gaps say how many steps long ones span.
        near = gaps <= max(reach * step, gaps.min())
        multiples = np.rint(gaps[near] / step)
        step = gaps[near].sum() / multiples.sum() if multiples.any() else step
        if (np.abs(gaps[near] - multiples * step) > slack[near]).any():
            return 0.0
        if near.all():
            return float(step)
    return float(step) if near.mean() > 0.5 else 0.0


def check_variety(name: str, values: Floats, may_refuse: bool) -> None:
    """Refuse too few distinct values."""
    if len(values) == 1:
        raise ValueError(f"{name!r} is constant: all its values equal {values[0]:g}.")
    if len(values) < FEWEST_VALUES:
        message = f"{name!r} has only two distinct values, {values[0]:g} and {values[-1]:g}"
        if may_refuse:
            raise ValueError(f"{message}, and a density needs at least {FEWEST_VALUES}.")
        warn(f"{message}, which are taken as rounded.", PointMassWarning)


def check_masses(name: str, distinct: Distinct, n: float, may_refuse: bool) -> None:
    """Name a value that is far commoner than rounding would make it."""
    values, counts = distinct
    if counts.max() < _HEAVY_COUNT:
        return
    places = np.flatnonzero(counts >= max(_HEAVY_COUNT, n / 4096))
    around = places + np.arange(-3, 4)[:, None]
    near = np.where((around >= 0) & (around < len(counts)), counts[around % len(counts)], 0)
    first, second = np.maximum(near[2], near[4]), np.maximum(near[1], near[5])
    # Beside a pole or a coarsely rounded peak, counts go on falling steeply.
    steepness = np.clip((first + 1) / (second + 1), 1, 30) ** 2
    beside = np.delete(near, 3, axis=0).max(axis=0)
    is_mass = near[3] > 3 * steepness * beside + 2 * np.sqrt(beside)
    if not is_mass.any():
        return
    place = places[(near[3] * is_mass).argmax()]
    share = counts[place] / n
    message = (
        f"{name!r} has a point mass: {share:.1%} of its values equal {values[place]:g}, far more "
        "than rounding explains."
    )
    if share >= _HEAVY_SHARE and may_refuse:
        raise ValueError(
            f"{message} A density cannot hold that. Estimate its share apart and fit the other "
            "values; or mark it as censored with upper=; or state resolution= to fit it as it is."
        )
    if share >= _HEAVY_SHARE or counts[place] >= _NOTABLE_COUNT:
        rows = counted(round(counts[place]), "row")
        warn(f"{message} The fit may show those {rows} as a narrow peak.", PointMassWarning)
