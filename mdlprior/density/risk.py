"""A density beside a truth: its distances, and its refits on simulated samples."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from mdlprior.density.data.sample import Column, Sample
from mdlprior.density.training import summarise
from mdlprior.risk.distances import Cells, Cloud, log_odds
from mdlprior.risk.replications import ESTIMATORS
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats

if TYPE_CHECKING:
    from mdlprior.api.density_selection import DensitySelection

_FINE_CELLS, _QUICK_CELLS, _QUICK_DRAWS = 12_001, 601, 2**12
_KEENNESSES = (0.45, 0.6, 0.8)
_MOST_ROWS, _IDEAL_ROWS = 10**7, 2**16


def distances(fit: DensitySelection, truth: Any, uses: tuple[str, ...] = ESTIMATORS) -> Floats:
    """Over (measure, estimator)."""
    is_joint = len(fit._training.names) > 1
    needed = ("logpdf", "rvs") if is_joint else ("logpdf", "ppf", "isf", "cdf", "sf")
    if not all(hasattr(truth, name) for name in needed):
        raise TypeError(f"truth must be a frozen, continuous SciPy distribution, not {truth!r}.")
    if is_joint:
        return _by_draws(fit, truth, Cloud.of(truth), uses)
    own = fit.ppf(special.expit(log_odds(_QUICK_CELLS)))
    own = np.linspace(own[:-1], own[1:], 8).ravel()
    return _by_cells(fit, Cells.of(truth, _FINE_CELLS, own), uses)


def _by_cells(fit: DensitySelection, cells: Cells, uses: tuple[str, ...]) -> Floats:
    found = []
    for use in uses:
        odds, logs = fit._line(use).log_odds(cells.edges), fit.logpdf(cells.edges, use)
        found.append(cells.distances(special.log_expit(odds), special.log_expit(-odds), logs))
    return np.array(found).T


def _by_draws(fit: DensitySelection, truth: Any, cloud: Cloud, uses: tuple[str, ...]) -> Floats:
    found = []
    for use in uses:
        own = fit.rvs(len(cloud.logs), 1, use)
        found.append(
            cloud.distances(fit.logpdf(cloud.points, use), fit.logpdf(own, use) - truth.logpdf(own))
        )
    return np.array(found).T


def _size(fit: DensitySelection) -> float:
    return float(np.average(fit.models["n_params"], weights=fit.models["weight"]))


class Simulation:
    """New samples of the same size, rounded alike, and the whole selection on them."""

    def __init__(self, fit: DensitySelection, truth: Any = None) -> None:
        """The truth is by default a keener fit, which shows what this one is near to missing."""
        self.rows = fit._training
        self.options, self.kind, self.n = (
            fit._options.quiet(),
            type(fit),
            round(self.rows.summary.fine.n),
        )
        if self.rows.summary.n_censored:
            raise ValueError(
                "Censored data cannot be simulated, since what censored them is not known."
            )
        if self.n > _MOST_ROWS:
            raise ValueError(
                f"The sample stands for {self.n:,} rows, and a simulation takes {_MOST_ROWS:,}."
            )
        self.truth = self._keener(fit) if truth is None else truth
        self.is_joint = len(self.rows.names) > 1
        self.places = (
            Cloud.of(self.truth, _QUICK_DRAWS)
            if self.is_joint
            else Cells.of(self.truth, _QUICK_CELLS)
        )

    def _keener(self, fit: DensitySelection) -> DensitySelection:
        """Below λ = 1, a few rows can be overfitted without limit. Then λ is raised."""
        most = _size(fit) + self.n**0.5 / 1.5
        options = (replace(self.options, given_lam=share * fit.lam) for share in _KEENNESSES)
        fits = (self.kind(self.rows, each) for each in options)
        return next((each for each in fits if _size(each) <= most), fit)

    def __call__(self, rng: np.random.Generator) -> Floats:
        fit = self._select(self.truth.rvs(size=self.n, random_state=rng), None, self.options)
        return self.distances(fit, ESTIMATORS)

    def ideal(self) -> tuple[float, float]:
        """The regret and the code length of the grid point that a sample without noise selects."""
        if self.is_joint:
            count = max(min(20 * self.n, _IDEAL_ROWS), self.n)
            x = self.truth.rvs(size=count, random_state=np.random.default_rng(0))
        else:
            count = self.n
            x = self.truth.ppf((np.arange(count) + 0.5) / count)
        weights = None if count == self.n else np.full(count, self.n / count)
        fit = self._select(x, weights, replace(self.options, criterion="mdl"))
        return float(
            self.distances(fit, ("quantized",))[-1, 0]
        ), fit.quantized.complexity_bits * LN2

    def _select(self, x: Floats, weights: Floats | None, options: Any) -> DensitySelection:
        variables, columns = {each.name: each for each in self.rows.summary.variables}, []
        for name, values in zip(self.rows.names, x.reshape(len(x), -1).T, strict=True):
            support, step = variables[name].support, variables[name].step
            origin = self.rows.origins[name]
            values = origin + np.rint((values - origin) / step) * step if step else values
            columns.append(Column(name, values.clip(*support), support, step))
        summary = summarise(Sample(columns, None, weights, 0, frozenset()), options.request.seed)
        return self.kind(self.rows._replace(summary=summary, sample=None), options)

    def distances(self, fit: DensitySelection, uses: tuple[str, ...]) -> Floats:
        if isinstance(self.places, Cloud):
            return _by_draws(fit, self.truth, self.places, uses)
        return _by_cells(fit, self.places, uses)
