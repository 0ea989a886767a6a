"""A density beside a truth: its distances, and its refits on simulated samples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from mdlprior.density.data.sample import Column, Sample
from mdlprior.density.fit import DensityFit
from mdlprior.density.frozen import FrozenDensity
from mdlprior.density.options import DensityOptions
from mdlprior.density.training import DensityTraining
from mdlprior.risk.distances import Cells, Cloud, log_odds
from mdlprior.risk.replications import ESTIMATORS, Simulation
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats

# One distance can afford many cells. A simulation takes hundreds, and its own noise is larger.
_FINE_CELLS, _QUICK_CELLS, _QUICK_DRAWS = 12_001, 601, 2**12
_LAM_SHARES = (0.45, 0.6, 0.8)  # For undersmoothing, from the most to the least.
_MOST_ROWS = 10**7  # Each process holds a sample, at 80 MB a column.
_IDEAL_ROWS = 2**16  # Several variables have no quantiles, so many draws stand in for them.


def distances(fit: DensityFit, truth: Any) -> Floats:
    """Over (measure, estimator)."""
    is_joint = fit.places.is_joint
    needed = ("logpdf", "rvs") if is_joint else ("logpdf", "ppf", "isf", "cdf", "sf")
    if not all(hasattr(truth, name) for name in needed):
        raise TypeError(f"truth must be a frozen, continuous SciPy distribution, not {truth!r}.")
    if is_joint:
        return _by_draws(truth, Cloud.of(truth), fit, ESTIMATORS)
    own = FrozenDensity(fit).ppf(special.expit(log_odds(_QUICK_CELLS)))
    own = np.linspace(own[:-1], own[1:], 8).ravel()
    return _by_cells(Cells.of(truth, _FINE_CELLS, own), fit, ESTIMATORS)


def _by_cells(cells: Cells, fit: DensityFit, uses: Sequence[str]) -> Floats:
    found = []
    for distribution in (fit.distribution(use).univariate for use in uses):
        odds, logs = distribution.log_odds(cells.edges), distribution.log_heights(cells.edges)
        found.append(cells.distances(special.log_expit(odds), special.log_expit(-odds), logs))
    return np.array(found).T


def _by_draws(truth: Any, cloud: Cloud, fit: DensityFit, uses: Sequence[str]) -> Floats:
    frozen, found = FrozenDensity(fit), []
    for use in uses:
        own = frozen.rvs(len(cloud.logs), 1, use)
        log_ratios = frozen.logpdf(own, use) - truth.logpdf(own)
        found.append(cloud.distances(frozen.logpdf(cloud.points, use), log_ratios))
    return np.array(found).T


def _size(fit: DensityFit) -> float:
    return float(np.average(fit.models["n_params"], weights=fit.models["weight"]))


class DensitySimulation(Simulation[DensityFit]):
    """New samples of the same size, rounded alike, and the whole selection on them."""

    def __init__(self, fit: DensityFit, truth: Any = None) -> None:
        """The default truth is undersmoothed, to show what this fit is near to missing."""
        self.training, self.options, self.n = fit.training, fit.options.quiet(), round(fit.n)
        if self.training.data.n_censored:
            raise ValueError(
                "Censored data cannot be simulated, since what censored them is not known."
            )
        if self.n > _MOST_ROWS:
            raise ValueError(
                f"The sample stands for {self.n:,} rows, and a simulation takes {_MOST_ROWS:,}."
            )
        self.truth = truth = FrozenDensity(self._undersmoothed(fit)) if truth is None else truth
        if fit.places.is_joint:
            self._measure = partial(_by_draws, truth, Cloud.of(truth, _QUICK_DRAWS))
        else:
            self._measure = partial(_by_cells, Cells.of(truth, _QUICK_CELLS))

    def _undersmoothed(self, fit: DensityFit) -> DensityFit:
        """Below λ = 1, a few rows can be overfitted without limit. Then λ is raised."""
        most = _size(fit) + self.n**0.5 / 1.5
        options = (replace(self.options, given_lam=share * fit.lam) for share in _LAM_SHARES)
        fits = (DensityFit(self.training, each).searched() for each in options)
        return next((each for each in fits if _size(each) <= most), fit)

    def __call__(self, rng: np.random.Generator) -> Floats:
        fit = self._select(self.truth.rvs(size=self.n, random_state=rng), None, self.options)
        return self.distances(fit, ESTIMATORS)

    def distances(self, fit: DensityFit, uses: Sequence[str]) -> Floats:
        return self._measure(fit, uses)

    def ideal(self) -> tuple[float, float]:
        if self.training.places.is_joint:
            count = max(min(20 * self.n, _IDEAL_ROWS), self.n)
            x = self.truth.rvs(size=count, random_state=np.random.default_rng(0))
        else:
            count = self.n
            x = self.truth.ppf((np.arange(count) + 0.5) / count)
        weights = None if count == self.n else np.full(count, self.n / count)
        fit = self._select(x, weights, self.options.under("mdl"))
        regret = float(self.distances(fit, ("quantized",))[-1, 0])
        return regret, fit.quantized.complexity_bits * LN2

    def _select(self, x: Floats, weights: Floats | None, options: DensityOptions) -> DensityFit:
        variables, origins, columns = self.training.places.as_given, self.training.origins, []
        for variable, origin, values in zip(
            variables, origins, x.reshape(len(x), -1).T, strict=True
        ):
            support, step = variable.support, variable.step
            values = origin + np.rint((values - origin) / step) * step if step else values
            columns.append(Column(variable.name, values.clip(*support), support, step))
        sample = Sample(columns, None, weights, 0, frozenset())
        return DensityFit(DensityTraining.of(sample, options.request.seed), options).searched()
