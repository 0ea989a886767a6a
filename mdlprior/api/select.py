"""`select`: from a table to a weighed list of regression models."""

import sys
from collections import ChainMap
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cache, partial
from typing import Any

from mdlprior import distortions
from mdlprior.api.selection import Selection
from mdlprior.codes.prior import Prior
from mdlprior.data.frames import is_dask
from mdlprior.data.table import Sources, read_table
from mdlprior.distortions import Distortion, Loss
from mdlprior.lists.model_list import ModelList
from mdlprior.regression.fit import RegressionFit
from mdlprior.regression.options import RegressionOptions, read_lists
from mdlprior.regression.partitioned import fit_on_partitions
from mdlprior.runtime.workers import Workers
from mdlprior.search import Search
from mdlprior.search.result import Request


def select(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    models: ModelList | Sequence[ModelList] | None = None,
    distortion: str | Loss | Distortion = "auto",
    criterion: str = "mdl",
    prior: Prior | None = None,
    lam: float | None = None,
    integration: str = "auto",
    search: str | Search = "auto",
    sample_weight: Any = None,
    offset: Any = None,
    top: int = 100,
    seed: int = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool | str = "auto",
) -> Selection:
    """Weigh a list of regression models by description length.

    Parameters
    ----------
    X
        A formula such as `"y ~ ."`, with `data`; or the predictors, as an array, a pandas or
        Polars frame, or an xarray object. A text or categorical column is one term. Gaussian
        `Linear` regression also takes a Dask array or frame that is larger than memory.
    y
        The response, or the name of its column in `X`. Leave it out with a formula.
    data
        The table that a formula refers to.
    models
        `Linear`, `Polynomial`, `Spline`, `Trigonometric`, `Network` or `Candidates`, or a Python
        list of them for their union. The default is `Linear()`, every subset of the terms.
    distortion
        The loss: `"gaussian"`, `"logistic"`, `"poisson"`, `"negative-binomial"`, `"gamma"`,
        `"squared"`, `"absolute"` or `"zero-one"`; or `Binomial(trials)`, `Squared(bounds)`,
        `Absolute(bounds)` or a `Distortion` of your own. `"auto"` is logistic for two values, and
        else Gaussian.
    criterion
        `"mdl"`; or `"bic"` or `"aic"`, which weigh by exp(−criterion/2), use maximum
        likelihood, and have a uniform model prior unless `prior` is given.
    prior
        The codes for models and coefficients. The default is `Prior("sparse", "mixture")`.
    lam
        λ, the price of a nat of complexity in units of loss. For a likelihood the default is 1,
        which is Bayes' rule. Other losses have defaults of their own.
    integration
        `"auto"` sums each model's grid in closed form or by Laplace's method. `"grid"` sums
        the grid points themselves.
    search
        `"exhaustive"`, `"branch-and-bound"`, `"sample"` or `"greedy"`, or one of the objects
        `Exhaustive`, `BranchAndBound`, `Sampling` and `Greedy`, which carry options. `"auto"`
        enumerates when that takes a few seconds, and otherwise samples.
    sample_weight
        Frequencies, or the name of their column: weight 3 is the row three times.
    offset
        A known part of the linear predictor, such as the log of an exposure, or the name of
        its column.
    top
        How many models `models` lists.
    seed
        One seed gives one answer, whatever `n_jobs` is.
    n_jobs
        The number of threads. `None` uses the cores available, and -2 all cores but one.
    executor
        A `concurrent.futures.Executor` to run the chunks of work in their place.
    progress
        `"auto"` shows a bar, in a terminal or notebook, once work has lasted two seconds.
    """
    request = Request(top, seed, Workers(n_jobs, executor, progress))
    options = RegressionOptions(
        criterion, prior, lam, integration, search, request, read_lists(models)
    )
    options.check()

    loss = distortions.named(distortion)
    caller = sys._getframe(1)  # noqa: SLF001  # A formula may call the caller's own functions.
    namespace = ChainMap(caller.f_locals, caller.f_globals)
    sources = Sources(X, y, data, sample_weight, offset, getattr(loss, "trials", None), namespace)
    with request.workers.watched():
        return Selection(_fit(sources, loss, options))


def _fit(sources: Sources, loss: Loss | None, options: RegressionOptions) -> RegressionFit:
    if any(map(is_dask, sources)):
        return fit_on_partitions(sources, loss, options)
    takes_classes = loss is None or loss.takes_classes
    read = partial(read_table, sources, takes_classes, partial(options.check_size, loss))
    readings, shared = [each.reading(loss) for each in options.lists], cache(read)
    tables = [read(functions) if functions else shared() for functions in readings]
    loss = loss or distortions.choose(tables[0])
    for table in tables:  # Factors have now widened the design, and the loss is known.
        options.check_size(loss, table.columns.n_rows, len(table.terms.column_names))
    return RegressionFit.of(tables, loss, options)
