"""Simulations from a known truth: `risk_study` and `resolvability`."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from mdlprior.api.select import select
from mdlprior.api.select_density import select_density
from mdlprior.criteria import CRITERIA
from mdlprior.density.risk import DensitySimulation
from mdlprior.distortions.loss import Loss
from mdlprior.messages import check_integer, check_option, muted
from mdlprior.regression.risk import RegressionSimulation
from mdlprior.results.fit import Fit
from mdlprior.risk import bounds
from mdlprior.risk.replications import (
    ESTIMATORS,
    Simulation,
    check_replications,
    labelled,
    replicate,
)
from mdlprior.risk.truths import Truth, measures
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.workers import Workers

Inputs = Callable[[int, np.random.Generator], Any]
_MOST_ROWS = 10**7  # Each process holds a sample, at 80 MB a column.
_RETRIES = 10  # If half of the samples can be fitted, all of these fail once in a thousand times.
_DESIGNS = 3  # The index is a mean over so many draws of X.


@dataclass(frozen=True)
class _Study:
    truth: Any
    inputs: Inputs | None
    options: dict[str, Any]

    def __post_init__(self) -> None:
        if self.inputs is None and not all(hasattr(self.truth, each) for each in ("logpdf", "rvs")):
            raise TypeError(
                "Without inputs, truth must be a frozen, continuous SciPy distribution."
            )
        if self.inputs is not None and not (callable(self.inputs) and callable(self.truth)):
            raise TypeError(
                "inputs must be a function of (n, rng) that draws X, and truth then a function "
                "from X to a distribution. For a density, leave out inputs."
            )

    def simulation(self, n: int, rng: np.random.Generator) -> tuple[Fit[Any, Any], Simulation]:
        """A fit to a new sample, and the way to measure it against the truth."""
        options: dict[str, Any] = self.options | {"n_jobs": 1, "progress": False}
        if self.inputs is None:
            density = select_density(self.truth.rvs(size=n, random_state=rng), **options).state
            return density, DensitySimulation(density, self.truth)
        X = self.inputs(n, rng)
        fit = select(X, Truth.of(self.truth(X), n).draw(rng), **options).state
        return fit, RegressionSimulation(fit, self.truth)

    def trial(self, n: int, criteria: Sequence[str], rng: np.random.Generator) -> Floats:
        """Over (measure, criterion, estimator). The grid estimator is the same under each."""
        fit, simulation = self.simulation(n, rng)
        point = simulation.distances(fit, ESTIMATORS[2:])
        others = (simulation.distances(fit.under(each), ESTIMATORS[:2]) for each in criteria)
        return np.stack([np.hstack([each, point]) for each in others], axis=1)

    def index(self, n: int, seed: int) -> tuple[Loss, float, float]:
        """The loss, and the means of the index and of λ."""
        rng, pairs = np.random.default_rng([seed, n]), []
        with muted():
            for _ in range(_DESIGNS if self.inputs else 1):
                fit, simulation = self._first_simulation(n, rng)
                index = simulation.resolvability(fit.loss, fit.under("mdl").lam, fit.n)
                pairs.append((index, fit.lam))
        index, lam = np.mean(pairs, axis=0).tolist()
        return fit.loss, index, lam

    def _first_simulation(
        self, n: int, rng: np.random.Generator
    ) -> tuple[Fit[Any, Any], Simulation]:
        """A small sample may, by chance, have a single class."""
        for _ in range(_RETRIES):
            with suppress(ValueError):
                return self.simulation(n, rng)
        return self.simulation(n, rng)


def resolvability(truth: Any, n: int, inputs: Inputs | None = None, **options: Any) -> float:
    """The index of resolvability: the least, over the list, of regret plus λ·C/n or λ·√(C/n).

    It is found by selecting on a sample without noise, so it can only err upwards. The arguments
    are those of `risk_study`.
    """
    check_integer("n", n, 1, _MOST_ROWS)
    return _Study(truth, inputs, options).index(n, options.get("seed", 0))[1]


def risk_study(
    truth: Any,
    sizes: Iterable[int],
    inputs: Inputs | None = None,
    replications: int = 100,
    *,
    criteria: Sequence[str] = tuple(CRITERIA),
    **options: Any,
) -> xr.Dataset:
    """Simulate, select and score, under each criterion on the same samples.

    Parameters
    ----------
    truth
        A frozen SciPy distribution for a density; or a function from X to one.
    sizes
        The sample sizes.
    inputs
        `inputs(n, rng)` draws X, over whose rows distances are averaged. None for a density.
    options
        For `select` or `select_density`. `n_jobs`, `executor` and `progress` run the replications.
    """
    sizes = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    criteria = [criteria] if isinstance(criteria, str) else list(criteria)
    seed = options.get("seed", 0)
    for n in sizes:
        check_integer("Each of sizes", n, 1, _MOST_ROWS)
    for each in criteria:
        check_option("criteria", each, list(CRITERIA))
    check_replications(replications)
    if "criterion" in options or not sizes or not criteria:
        raise ValueError("A study needs some sizes, and compares criteria=: leave out criterion.")
    workers = Workers(
        options.pop("n_jobs", None), options.pop("executor", None), options.pop("progress", "auto")
    )
    plan, indices, limits = _Study(truth, inputs, options), [], []
    with workers.watched():
        for n in sizes:
            loss, index, lam = plan.index(n, seed)
            indices.append(index)
            limits.append(bounds.bound(loss, lam, n, index))
        trials = [partial(plan.trial, n, criteria) for n in sizes]
        values = replicate(trials, [[seed, n, 1] for n in sizes], replications, workers)
    dims = "criterion", "n", "estimator", "replication"
    study = labelled(np.stack(values, axis=2), measures(loss), dims, criterion=criteria, n=sizes)
    study = study.assign(resolvability=("n", indices), bound=("n", [each.value for each in limits]))
    return study.assign_attrs({"no_bound": limits[0].reason} if limits[0].reason else {})
