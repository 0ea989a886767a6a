"""One variable's values as observations. Those rounded, tied or censored become intervals."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdlprior.density.data.observations import NOTHING, Observations
from mdlprior.density.data.sample import Column, Support
from mdlprior.density.data.ties import (
    FEWEST_VALUES,
    Distinct,
    check_masses,
    check_variety,
    find_step,
)
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.storage.group import Group

# A fit is scored on the fine cells, and takes its many steps on the few coarse ones.
_FINE_CELLS, _COARSE_CELLS = 4096, 12  # The latter is times n^¼.
_NARROW = 0.05  # An interval that is a smaller share of the scale counts as its midpoint,
_LIGHT = 1 / 256  # unless it holds more than this share of the sample.
_NOTABLE = 0.05  # Times √n: an expansion could take a larger tie at a point for a peak.
_LARGEST = 1e150  # The square of a larger range would overflow.
NORMAL_IQR = 1.349  # In sds.


class Variable(NamedTuple):
    """What the bases may know of a variable. A header sends the part that the data give."""

    name: str
    support: Support
    quartiles: Floats
    sign: int
    """1 or −1 if no value has the other sign, and else 0."""
    lean: int
    """1 or −1, towards the longer tail."""
    step: float
    """The resolution, or 0."""
    rims: tuple[tuple[float, float, float], ...]
    """Each bound, and 0 if values of one sign reach it, with the interval that it stands for."""

    @property
    def centre(self) -> float:
        return float(self.quartiles[1])

    @property
    def edges(self) -> list[float]:
        """Where a base may end."""
        return [end for end in self.support if math.isfinite(end)] + [0.0] * abs(self.sign)

    @property
    def scale(self) -> float:
        """The sd of a normal with these quartiles."""
        return float(self.quartiles[2] - self.quartiles[0]) / NORMAL_IQR

    def saved(self) -> Group:
        fields = {name: getattr(self, name) for name in ("name", "sign", "lean", "step")}
        return Group.of(
            support=("end", self.support),
            quartiles=("quartile", self.quartiles),
            rims=("rim part", np.reshape(self.rims, (-1, 3))),
            **fields,
        )

    @classmethod
    def loaded(cls, group: Group) -> Variable:
        low, high = group.floats("support", "end", end=2).tolist()
        quartiles = group.floats("quartiles", "quartile", quartile=3)
        if not (low < high and 0 < quartiles[2] - quartiles[0] < math.inf):
            raise ValueError("A variable's support or quartiles are out of order.")
        signs = int(group.number("sign")), int(group.number("lean"))
        rims = tuple(map(tuple, group.floats("rims", "rim part", part=3).tolist()))
        return cls(group.text("name"), (low, high), quartiles, *signs, group.number("step"), rims)


class CondensedSample(NamedTuple):
    variables: list[Variable]
    fine: Observations
    """The sample itself, unless it is large."""
    coarse: Observations
    """For the steps of a fit."""
    n_censored: float = 0.0
    can_be_joined: bool = True
    """Whether there are enough rows to say how several variables depend on each other."""

    @classmethod
    def of(
        cls, variable: Variable, whole: Observations, n_censored: float = 0.0
    ) -> CondensedSample:
        fine = whole.condensed(_FINE_CELLS, variable.centre, variable.scale)
        n_cells = round(_COARSE_CELLS * min(max(whole.n, 500), 1e6) ** 0.25)
        coarse = _without_narrow(fine, variable).condensed(n_cells, variable.centre, variable.scale)
        return cls([variable], fine, coarse, n_censored)

    def tempered(self, lam: float) -> CondensedSample:
        """Dividing the loss by λ is the same as dividing the weights by it."""
        if lam == 1:
            return self
        return self._replace(fine=self.fine.tempered(lam), coarse=self.coarse.tempered(lam))

    def moments(self) -> Floats:
        """Means that the order of the rows cannot move, and that far values cannot swamp."""
        x, weights = self.fine.as_points()
        centres, scales = np.array([(each.centre, each.scale) for each in self.variables]).T
        z = np.arcsinh((np.atleast_2d(x) - centres[:, None]) / scales[:, None])
        shares, n_censored = weights / self.fine.n, [self.n_censored / self.fine.n]
        products = ((z * shares) @ z.T)[np.tril_indices(len(z))]
        return np.concatenate([n_censored, z @ shares, products, z**3 @ shares])


def condense(
    column: Column, upper: Floats | None, weights: Floats | None, is_margin: bool = False
) -> CondensedSample:
    """A margin's rounded values will be spread over their cells, so they may be as tied as any."""
    values, censored = column.values, Observations(NOTHING, NOTHING)
    if upper is not None:
        values, weights, censored = _part_censored(column, upper, weights)
    distinct = Distinct.of(values, weights)
    n = float(distinct.counts.sum()) + censored.n
    step = find_step(distinct) if column.resolution is None else column.resolution
    is_spread = is_margin and step > 0
    if len(distinct.values) >= FEWEST_VALUES:
        check_masses(column.name, distinct, n, column.resolution is None and not is_spread)
    variable = _describe(column, step, distinct, censored, is_spread)
    rounded = _with_intervals(variable, distinct, n)
    lows, highs, counts = map(np.append, rounded[2:5], censored[2:5], strict=True)
    whole = rounded._replace(lows=lows, highs=highs, counts=counts)
    return CondensedSample.of(variable, whole, censored.n)


def _part_censored(
    column: Column, upper: Floats, weights: Floats | None
) -> tuple[Floats, Floats, Observations]:
    """The exact values and their weights, and the distinct intervals that say anything."""
    (low, high), weights = column.support, np.ones(len(upper)) if weights is None else weights
    lows, highs = np.maximum(column.values, low), np.minimum(upper, high)
    is_exact = highs - lows <= 1e-9 * np.minimum(np.abs(lows), np.abs(highs))
    is_exact &= np.isfinite(highs - lows)
    is_open = ~is_exact & ((lows > low) | (highs < high))
    pairs = lows[is_open].astype(complex)
    pairs.imag = highs[is_open]
    pairs, places = np.unique(pairs, return_inverse=True)
    counts = np.bincount(places, weights[is_open]).astype(float)
    if not is_exact.any() and ((pairs.real == low).all() or (pairs.imag == high).all()):
        raise ValueError(
            f"Every value of {column.name!r} is censored on the same side, so nothing places its "
            "density. For an exact value, upper must equal x."
        )
    censored = Observations(NOTHING, NOTHING, pairs.real.copy(), pairs.imag.copy(), counts)
    return lows[is_exact], weights[is_exact], censored


def _describe(
    column: Column, step: float, distinct: Distinct, censored: Observations, is_spread: bool
) -> Variable:
    values, counts = distinct
    least, most = values[:1].min(initial=np.inf), values[-1:].max(initial=-np.inf)
    is_positive = least >= 0 and (censored.highs > 0).all()
    is_negative = most <= 0 and (censored.lows < 0).all()
    if len(censored.counts):
        middles, weights = censored.as_points()
        values, counts = Distinct.of(np.append(values, middles), np.append(counts, weights))
    check_variety(column.name, values, not is_spread)
    if not 1 / _LARGEST < values[-1] - values[0] < _LARGEST:
        raise ValueError(
            f"{column.name!r} has a range of {values[-1] - values[0]:.3g}, and the limits are "
            f"{1 / _LARGEST:g} and {_LARGEST:g}. Rescale it."
        )
    rims = tuple(_rims(values, column.support, step, 0 in (least, most)))
    if len(values) > 2 * _FINE_CELLS:
        starts = np.linspace(0, len(values), _FINE_CELLS, endpoint=False).astype(int)
        middles = (starts + np.append(starts[1:], len(values))) // 2
        values, counts = values[middles], np.add.reduceat(counts, starts)
    # Each value's share is spread up to its neighbours, so that ties cannot merge the quartiles.
    edges = np.concatenate([values[:1], (values[1:] + values[:-1]) / 2, values[-1:]])
    ranks = np.append(0, np.cumsum(counts))
    quartiles = np.interp(ranks[-1] * np.array([0.25, 0.5, 0.75]), ranks, edges)
    spread = np.arcsinh((values - quartiles[1]) / (4 * (quartiles[2] - quartiles[0])))
    spread -= counts @ spread / ranks[-1]
    lean = 1 if counts @ (spread * spread * spread) >= -1e-9 * (counts @ spread**2) else -1
    sign = 1 if is_positive and quartiles[0] > 0 else -1 if is_negative and quartiles[2] < 0 else 0
    return Variable(column.name, column.support, quartiles, sign, lean, step, rims)


def _rims(
    values: Floats, support: Support, step: float, ends_at_zero: bool
) -> Iterator[tuple[float, float, float]]:
    (low, high), places = support, [end for end in support if math.isfinite(end)]
    for place in places or [0.0] * ends_at_zero:
        at = np.searchsorted(values, place)
        gaps = np.abs(values[max(at - 1, 0) : at + 2] - place)
        half = (step or gaps[gaps > 0].min()) / 2
        yield place, max(place - half, low), min(place + half, high)


def _with_intervals(variable: Variable, distinct: Distinct, n: float) -> Observations:
    """The chance of each interval is divided by its width, so that it counts as a density."""
    values, counts = distinct
    if not len(values):
        return Observations(values, counts)
    (low, high), places = variable.support, _interval_places(variable, distinct, n)
    if not len(places):
        return Observations(values, counts)
    centres, held = values[places], counts[places]
    widths = np.full(len(places), variable.step)
    if not variable.step:
        before, after = (values[np.clip(places + k, 0, len(values) - 1)] for k in (-1, 1))
        gaps = np.stack([centres - before, after - centres])
        widths = np.where(gaps > 0, gaps, np.inf).min(axis=0).clip(max=variable.scale)
        # A chance is a difference of two values of the cdf, which must not be lost to rounding.
        widths = np.maximum(widths, 1e-6 * np.abs(centres - variable.centre))
        widths = np.maximum(widths, 1e-4 * variable.scale * (low < centres) * (centres < high))
    lows, highs = np.maximum(centres - widths / 2, low), np.minimum(centres + widths / 2, high)
    constant = -float(held @ np.log(highs - lows))
    points, weights = _without(places, values, np.require(counts, requirements="W"))
    return Observations(points, weights, lows, highs, held, constant)


def _interval_places(variable: Variable, distinct: Distinct, n: float) -> Ints:
    values, counts = distinct
    reach = variable.step / _NARROW
    heavy = max(_LIGHT * n, 1)
    places = np.flatnonzero(counts > min(2 + _NOTABLE * math.sqrt(n), heavy))
    places = places if len(places) < _FINE_CELLS else places[counts[places] > heavy]
    anchors = np.array(variable.edges + [variable.centre] * (reach > variable.scale))
    firsts = np.searchsorted(values, anchors - reach)
    lasts = np.searchsorted(values, anchors + reach, "right")
    near = np.concatenate([places, *map(np.arange, firsts, lasts, strict=True)])
    return np.unique(near) if len(near) <= 2 * _FINE_CELLS else places


def _without_narrow(observations: Observations, variable: Variable) -> Observations:
    """Light intervals that are narrow beside the scale and the nearest edge become points."""
    points, weights, lows, highs, counts, constant = observations
    room = np.full(len(lows), variable.scale)
    for edge in variable.edges:
        room = np.minimum(room, np.maximum(lows - edge, edge - highs))
    is_narrow = (highs - lows < _NARROW * room) & (counts <= max(_LIGHT * observations.n, 1))
    if not is_narrow.any():
        return observations
    points = np.append(points, (lows[is_narrow] + highs[is_narrow]) / 2)
    order, rest = np.argsort(points), (each[~is_narrow] for each in (lows, highs, counts))
    constant += counts[is_narrow] @ np.log((highs - lows)[is_narrow])
    weights = np.append(weights, counts[is_narrow])[order]
    return Observations(points[order], weights, *rest)._replace(constant=constant)  # type: ignore[arg-type]


def _without(places: Ints, *arrays: Floats) -> tuple[Floats, Floats]:
    """Closes the gaps in place, since a copy of a large sample would double its memory."""
    if len(arrays[0]) < 2**16:
        return np.delete(arrays[0], places), np.delete(arrays[1], places)
    stops = np.append(places[1:], len(arrays[0]))
    for gone, (place, stop) in enumerate(zip(places.tolist(), stops.tolist(), strict=True)):
        for array in arrays:
            array[place - gone : stop - gone - 1] = array[place + 1 : stop]
    return arrays[0][: -len(places)], arrays[1][: -len(places)]
