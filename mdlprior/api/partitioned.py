"""Gaussian linear regression on a Dask table, whose partitions are reduced to one triangle."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from mdlprior.api.training import (
    ModelList,
    Training,
    announce_left_out,
    constant_response,
    gaussian_linear,
)
from mdlprior.data.census import Census
from mdlprior.data.limits import check_reducible
from mdlprior.data.observed import Observed
from mdlprior.data.partitions import Partitions
from mdlprior.data.scope import FORMULA_VERSION
from mdlprior.data.table import Sources, Table
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.reduction import Blocks, centre_of, of_triangle
from mdlprior.lists.linear.subsets import Linear
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.workers import QUIET

_ONLY = "A Dask table can only be fitted by Gaussian regression with Linear models"


class _Share(NamedTuple):
    factor: Floats
    census: Census
    values: Floats
    """Up to three of the response's distinct values."""


def train_on_partitions(sources: Sources, loss: Loss | None, lists: list[ModelList]) -> Training:
    linear = [each for each in lists if isinstance(each, Linear)]
    if len(linear) < len(lists) or not isinstance(loss, Gaussian | None):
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
    designs = [gaussian_linear(models, sample, reduction) for models in linear]
    inputs = list(dict.fromkeys(name for each in designs for name in each.terms.input_names))
    return Training(
        designs,
        Gaussian(),
        sample.response_name,
        None,
        inputs,
        announce_left_out(designs),
        census.n_used,
        census.n_dropped,
        Observed.sharing([]),
        Gaussian(),
        FORMULA_VERSION,
    )


def _reduced(shift: Floats, table: Table | None, census: Census) -> _Share:
    if table is None:
        return _Share(np.zeros((len(shift) + 1,) * 2), census, np.empty(0))
    values = np.unique(table.response[:100])
    values = values if len(values) > 2 else np.unique(table.response)
    return _Share(Blocks(table, shift).triangle(QUIET), census, values[:3])


def _merged(shares: list[_Share]) -> _Share:
    factors, censuses, values = zip(*shares, strict=True)
    factor = np.asarray(np.linalg.qr(np.vstack(factors), mode="r"))
    return _Share(factor, reduce(Census.plus, censuses), np.unique(np.concatenate(values))[:3])
