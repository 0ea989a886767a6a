"""Gaussian linear regression on a Dask table, whose partitions are reduced to one triangle."""

from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from mdlprior.data.census import Census
from mdlprior.data.limits import check_reducible
from mdlprior.data.observed import Observed
from mdlprior.data.partitions import Partitions
from mdlprior.data.table import Sources, Table
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.reduction import Blocks, centre_of, of_triangle
from mdlprior.lists.linear.design import constant_response
from mdlprior.regression.fit import RegressionData, RegressionFit
from mdlprior.regression.options import RegressionOptions
from mdlprior.regression.training import Training
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.workers import QUIET

_ONLY = "A Dask table can only be fitted by Gaussian regression with Linear models"


class _Reduced(NamedTuple):
    factor: Floats
    census: Census
    values: Floats
    """Up to three of the response's distinct values."""


def fit_on_partitions(
    sources: Sources, loss: Loss | None, options: RegressionOptions
) -> RegressionFit:
    lists = options.lists
    if not all(each.needs_no_rows for each in lists) or (loss and not loss.is_least_squares):
        raise ValueError(f"{_ONLY}. For any other, pass .compute() of it, or of a sample.")
    partitions = Partitions.of(sources)
    sample, shift = partitions.sample, centre_of(partitions.sample)
    check_reducible(np.inf, len(shift))
    factor, census, values = partitions.fold(partial(_reduced, shift), _merged)
    census.check()
    if loss is None and len(values) == 2:
        raise ValueError(
            f"{_ONLY}, and {sample.response_name!r} has two values. For logistic regression, pass "
            ".compute() of it. Or else set distortion='gaussian'."
        )
    reduction = of_triangle(factor, shift, census.n)
    if reduction.response_norm == 0:
        raise constant_response(sample)
    layouts = [replace(sample.without_rows(), n_dropped=census.n_dropped)] * len(lists)
    data = RegressionData(layouts, Observed.sharing([]), Gaussian(), census.n, census.n_used)
    fit = RegressionFit(data, options)
    fit.training = Training([each.from_products(sample, reduction) for each in lists])
    fit.training.announce_left_out()
    return fit.searched(options)


def _reduced(shift: Floats, table: Table | None, census: Census) -> _Reduced:
    if table is None:
        return _Reduced(np.zeros((len(shift) + 1,) * 2), census, np.empty(0))
    values = np.unique(table.response[:100])
    values = values if len(values) > 2 else np.unique(table.response)
    return _Reduced(Blocks(table, shift).triangle(QUIET), census, values[:3])


def _merged(parts: list[_Reduced]) -> _Reduced:
    factors, censuses, values = zip(*parts, strict=True)
    factor = np.asarray(np.linalg.qr(np.vstack(factors), mode="r"))
    return _Reduced(factor, reduce(Census.plus, censuses), np.unique(np.concatenate(values))[:3])
