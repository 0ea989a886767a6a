"""`select_density`: from a sample to a weighed list of densities."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

from mdlprior.api.density_selection import DensitySelection
from mdlprior.codes.prior import Prior
from mdlprior.density.data.sample import read_sample
from mdlprior.density.fit import DensityFit
from mdlprior.density.options import DensityOptions, base_names, series_lists
from mdlprior.density.training import DensityTraining
from mdlprior.lists.series.series import Series
from mdlprior.runtime.workers import Workers
from mdlprior.search import Search
from mdlprior.search.result import Request


def select_density(
    x: Any,
    *,
    support: Any = (None, None),
    models: Series | Sequence[Series] | None = None,
    bases: str | Sequence[str] = "auto",
    resolution: Any = "auto",
    upper: Any = None,
    criterion: str = "mdl",
    prior: Prior | None = None,
    lam: float | None = None,
    integration: str = "auto",
    search: str | Search = "auto",
    sample_weight: Any = None,
    top: int = 100,
    seed: int = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool | str = "auto",
) -> DensitySelection:
    """Weigh a list of densities by description length.

    Each model is a parametric base density, alone or times the exponential of a series in the
    base's cdf. The arguments from `criterion` on are those of `select`.

    Parameters
    ----------
    x
        The values: a vector, or a table with a column for each variable.
    support
        Known bounds, as (low, high) with None for no bound. Several variables take one pair for
        all, one for each in order, or a mapping from name to pair.
    models
        `Spline`, `Polynomial` or `Trigonometric`, or a Python list of them. The default is all
        three, for up to three variables. `[]` leaves the bases alone.
    bases
        Some of `"uniform"`, `"normal"`, `"t"`, `"gennorm"`, `"gumbel"`, `"lognormal"`, `"gamma"`,
        `"weibull"`, `"burr"`, `"beta"` and `"normal-mixture"`. `"auto"` is all that suit the data.
    resolution
        The step that the values were rounded to, or 0 for none. `"auto"` reads it from ties.
    upper
        For censored values: observation i lies from `x[i]` to `upper[i]`. Ends may be infinite.
    """
    request = Request(top, seed, Workers(n_jobs, executor, progress))
    lists, names = series_lists(models), base_names(bases)
    options = DensityOptions(criterion, prior, lam, integration, search, request, lists, names)
    options.check()
    with request.workers.watched():
        sample = read_sample(x, support, resolution, upper, sample_weight)
        fit = DensityFit(DensityTraining.of(sample, seed), options)
        return DensitySelection(fit.searched(options))
