"""Squared Hellinger distance, with no factor ½; L¹ distance; and Kullback–Leibler divergence."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mdlprior.runtime.arrays import Floats, Ints

NAMES = ("hellinger2", "l1", "kl")
_REACH = 30.0  # In log-odds. Past it, each tail is one cell.
_DRAWS = 2**16  # The Monte Carlo error is then about 1/256 of the integrand's sd.
_ROUGH = 0.4  # A cell whose log density varies by less hides under 0.4²/48 of its mass as distance.
_SLIGHT = 1e-10  # A cell with less mass can hide at most twice its root.
_SPLITS = 12  # Each quarters the rough cells, so a jump is found to 1e-7 of a cell.


def of_masses(p: Floats, log_ratios: Floats, is_whole: bool = True) -> Floats:
    """From the truth's masses along the first axis, and ln(q/p) at each.

    If they are its whole support, what the estimate has elsewhere counts too.
    """
    with np.errstate(all="ignore"):
        log_ratios = np.where(p > 0, log_ratios, 0)
        q = np.exp(np.log(p) + log_ratios)
        if is_whole:  # These forms need no sum of q, which quadrature could get wrong.
            parts = 2 * (p - np.sqrt(p) * np.sqrt(q)), 2 * np.maximum(p - q, 0), -p * log_ratios
        else:
            parts = np.square(np.sqrt(p) - np.sqrt(q)), np.abs(p - q), q - p - p * log_ratios
        return np.array([part.sum(axis=0) for part in parts]).clip(0)


def of_normals(mean: Floats, sd: Floats, other_mean: Floats, other_sd: Any) -> Floats:
    """In closed form, from the first to the other."""
    gap, ratio = np.broadcast_arrays(np.abs(other_mean - mean) / sd, other_sd / sd)
    log_ratio, squares = np.log(ratio), 1 + ratio * ratio
    hellinger2 = -2 * np.expm1(
        np.log1p(-((ratio - 1) ** 2) / squares) / 2 - gap * gap / (4 * squares)
    )
    kl = log_ratio + np.expm1(-2 * log_ratio) / 2 + (gap / ratio) ** 2 / 2
    # The densities cross twice. With equal sds the second crossing is infinitely far.
    sum_ = gap + ratio * np.sqrt(gap * gap + 2 * (ratio * ratio - 1) * log_ratio) + 1e-300
    with np.errstate(divide="ignore", over="ignore"):
        crossings = np.array(
            [(gap * gap + 2 * ratio * ratio * log_ratio) / sum_, sum_ / (1 - ratio * ratio)]
        )
    differences = special.ndtr(crossings) - special.ndtr((crossings - gap) / ratio)
    return np.array([hellinger2, 2 * np.abs(differences[0] - differences[1]), kl])


class Cells(NamedTuple):
    """A partition of the line, and a distribution's masses in it. Tails and poles need no care."""

    edges: Floats
    masses: Floats
    logs: Floats
    """Its log density at the edges."""

    @classmethod
    def of(cls, truth: Any, count: int, others: Floats | None = None) -> Cells:
        """Between so many of its quantiles, and any other places.

        Quantiles leap over a dip or a gap, so cells are split until the density is even in each.
        """
        chances = special.expit(log_odds(count))
        edges = np.append(truth.ppf(chances[chances < 0.5]), truth.isf(chances[chances <= 0.5]))
        cells = cls._at(truth, np.append(edges, [] if others is None else others))
        for _ in range(_SPLITS):
            rough = cells.rough()
            if not 0 < len(rough) < count:  # So many would mean that the cdf itself is rough.
                break
            quarters = np.linspace(cells.edges[rough], cells.edges[rough + 1], 5)[1:-1]
            cells = cls._at(truth, np.append(cells.edges, quarters))
        return cells

    @classmethod
    def _at(cls, truth: Any, edges: Floats) -> Cells:
        edges = np.unique(edges[np.isfinite(edges)])
        return cls(edges, masses_between(truth.cdf(edges), truth.sf(edges)), truth.logpdf(edges))

    def rough(self) -> Ints:
        """The left edges of the cells whose mean density is not near that at both their ends."""
        masses = self.masses[1:-1]
        with np.errstate(all="ignore"):
            logs = [self.logs[:-1], self.logs[1:], np.log(masses / np.diff(self.edges))]
            return np.flatnonzero((np.ptp(logs, axis=0) > _ROUGH) & (masses > _SLIGHT))

    def distances(self, log_cdf: Floats, log_sf: Floats, logs: Floats) -> Floats:
        """To an estimate with these values at the edges. The last is its log density."""
        q = masses_between(np.exp(log_cdf), np.exp(log_sf))
        with np.errstate(all="ignore"):  # Where a mass underflows, the densities' ratio serves.
            at_edges = np.where(self.logs < np.inf, np.fmin(logs - self.logs, 0), 0)
            least = np.minimum(np.append(0, at_edges), np.append(at_edges, 0))
            return of_masses(self.masses, np.where(q > 0, np.log(q) - np.log(self.masses), least))


def log_odds(count: int) -> Floats:
    """Evenly about 0, and the closer the more mass they part."""
    return log_odds_at(np.linspace(0, 1, count))


def log_odds_at(places: Floats) -> Floats:
    """Those at places from 0 to 1 along that sequence."""
    return 2 * np.sinh((2 * places - 1) * np.arcsinh(_REACH / 2))


def masses_at(odds: Floats) -> Floats:
    """In proportion, the masses that these members of the sequence stand for."""
    chances = special.expit(-np.abs(odds))
    return chances * (1 - chances) * np.hypot(odds, 2)  # The last is their spacing.


def masses_between(below: Floats, above: Floats) -> Floats:
    """With the two tails. Each comes from whichever side loses less to rounding."""
    rises, falls = np.diff(below, prepend=0, append=1), -np.diff(above, prepend=1, append=0)
    return np.maximum(np.where(np.append(below, 1) < 0.5, rises, falls), 0)


class Cloud(NamedTuple):
    """Draws from a truth of several variables, over (row, variable), and its log density there."""

    points: Floats
    logs: Floats

    @classmethod
    def of(cls, truth: Any, count: int = _DRAWS) -> Cloud:
        points = truth.rvs(size=count, random_state=np.random.default_rng(0))
        return cls(points, truth.logpdf(points))

    def distances(self, logs: Floats, own_ratios: Floats) -> Floats:
        """From the estimate's log density at the points, and ln(q/p) at its own draws."""
        log_ratios = np.append(logs - self.logs, own_ratios.clip(max=600))
        return of_masses(special.expit(-log_ratios) / len(logs), log_ratios, is_whole=False)
