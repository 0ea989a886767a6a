"""From checked rows to what a result keeps of them."""

from typing import NamedTuple

import numpy as np

from mdlprior.codes.prior import Prior
from mdlprior.data.encoder import Encoder
from mdlprior.data.table import Table
from mdlprior.data.terms import Terms
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import Loss, Response
from mdlprior.distortions.residual import ResidualLoss
from mdlprior.fitting.fixed import Fixed
from mdlprior.fitting.gaussian.criteria import DescriptionLength
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.newton.setting import Setting, full_columns
from mdlprior.fitting.problem import Scales
from mdlprior.fitting.reduction import Reduction, informative_columns, reduce_table
from mdlprior.messages import DroppedTermWarning, quoted, warn
from mdlprior.models.candidates import Candidates
from mdlprior.models.linear import Linear
from mdlprior.runtime.arrays import Flags, Ints
from mdlprior.runtime.workers import Workers
from mdlprior.search.greedy import climb


class Training(NamedTuple):
    terms: Terms
    kept: Flags
    """Which columns of the design the models may use."""
    data: Reduction | Setting | Fixed
    """Gaussian regression keeps only a reduction of the rows."""
    loss: Loss
    encoder: Encoder
    response_name: str
    event: object
    """The class that predictions speak of, if there are two."""
    n_obs: int
    n_dropped: int


def train(table: Table, loss: Loss, models: Linear | Candidates, workers: Workers) -> Training:
    loss, table = loss.prepare(table)
    data: Reduction | Setting | Fixed
    if isinstance(models, Candidates):
        terms, kept = table.terms, np.ones(len(table.terms.names), dtype=bool)
        data = _functions(table, loss, kept)
    else:
        reduction = reduce_table(table, workers)
        _check_varies(table, loss, reduction.response_norm)
        kept = informative_columns(reduction, table.terms, models.needs_parents)
        terms, data = table.terms.keeping(kept), reduction.keeping(kept)
        if terms.left_out:
            cause = "constant, or adding nothing to lower-order terms"
            warn(f"Left out {quoted(terms.left_out)}: {cause}.", DroppedTermWarning)
        if not isinstance(loss, Gaussian):
            data = _setting(table, loss, terms, kept, data)
    event = table.classes[-1] if table.classes else None
    counts = table.columns.n_rows, table.n_dropped
    return Training(terms, kept, data, loss, table.encoder, table.response_name, event, *counts)


def _check_varies(table: Table, loss: Loss, spread: float) -> None:
    if spread == 0 and not loss.is_discrete:
        less = "" if table.offset is None else ", less the offset,"
        raise ValueError(f"The response {table.response_name!r}{less} is constant.")


def _functions(table: Table, loss: Loss, kept: Flags) -> Fixed:
    response, scales = Response.of(table), Scales(np.zeros(len(kept)), np.ones(len(kept)))
    _check_varies(table, loss, float(np.ptp(response.values - response.offset)))
    functions = Fixed(loss, Rows.of(table.columns, kept, scales, response))
    return functions.piloted() if isinstance(loss, ResidualLoss) else functions


def _setting(table: Table, loss: Loss, terms: Terms, kept: Flags, reduction: Reduction) -> Setting:
    rows = Rows.of(
        table.columns, kept, Scales(reduction.means, reduction.norms), Response.of(table)
    )
    full = full_columns(reduction)
    pilot = _best_columns(terms, reduction) if full is None else full
    setting = Setting(loss, rows, reduction, pilot, is_narrow=full is not None)
    return setting.piloted() if isinstance(loss, ResidualLoss) else setting


def _best_columns(terms: Terms, reduction: Reduction) -> Ints:
    """Those of a good Gaussian model, for a pilot fit where there are too many for all."""
    if reduction.response_norm == 0:
        return np.empty(0, dtype=int)
    space = Linear().space(terms, Prior())
    problem = GaussianProblem.of(space, DescriptionLength(reduction, 1.0, "mixture"))
    return space.model_columns(climb(problem, 1)[0].models)[0]
