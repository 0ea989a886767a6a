"""Several variables as observations. Each rounded value is moved to a random place in its cell."""

import numpy as np

from mdlprior.density.data import single
from mdlprior.density.data.observations import Observations
from mdlprior.density.data.sample import Sample
from mdlprior.density.data.single import CondensedSample, Variable
from mdlprior.messages import quoted
from mdlprior.runtime.arrays import Floats

_COPIED_ROWS = 2**16  # More copies spread tied rows more evenly, but slow every fit.
_COARSE_ROWS = 4096  # Enough to steer a fit, whose last steps then use all the rows.
_DEPENDENT = 1e-6  # A singular value that the rounding of single precision could leave.


def condense(sample: Sample, seed: int) -> CondensedSample:
    """The variables come in an order of their own, so that the columns' order cannot matter."""
    columns, rng = sample.columns, np.random.default_rng(seed)
    weights = np.ones(len(columns[0].values)) if sample.weights is None else sample.weights
    variables = [
        single.condense(column, None, sample.weights, is_margin=True).variables[0]
        for column in columns
    ]
    x = np.array([column.values for column in columns])
    tails = [_tail_weight(*pair, weights) for pair in zip(variables, x, strict=True)]
    order = np.argsort(tails, kind="stable")
    variables, x = [variables[j] for j in order], x[order]
    x, weights = _copies(*_distinct_rows(x, weights), any(each.step for each in variables))
    if can_be_joined := bool(min(weights.sum(), len(weights)) >= len(x) + 3):
        _check_rank(variables, x)
    for variable, values in zip(variables, x, strict=True):
        values[:] = _dithered(variable, values, rng)
    fine = coarse = Observations(x, weights)
    count = _COARSE_ROWS * max(len(x) // 4, 1)
    if len(weights) > 2 * count:
        rows = rng.choice(len(weights), count, replace=False)
        coarse = Observations(x[:, rows].copy(), weights[rows] * (fine.n / weights[rows].sum()))
    return CondensedSample(variables, fine, coarse, can_be_joined=can_be_joined)


def _tail_weight(variable: Variable, values: Floats, weights: Floats) -> float:
    return round(weights @ np.abs(values - variable.centre) / (variable.scale * weights.sum()), 8)


def _distinct_rows(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    order = np.argsort(x[0])
    if (np.diff(x[0, order]) == 0).any():
        order = np.lexsort(x[::-1])
    x = x[:, order]
    starts = np.flatnonzero(np.append(True, (x[:, 1:] != x[:, :-1]).any(axis=0)))
    return x[:, starts], np.add.reduceat(weights[order], starts)


def _copies(x: Floats, weights: Floats, is_rounded: bool) -> tuple[Floats, Floats]:
    """Rounded rows that are tied each get a place of their own, as far as there is room."""
    if not is_rounded:
        return np.ascontiguousarray(x), weights
    room = max(_COPIED_ROWS, 2 * len(weights))
    copies = np.ceil(weights * min(room / weights.sum(), 1)).astype(int)
    return np.ascontiguousarray(np.repeat(x, copies, axis=1)), np.repeat(weights / copies, copies)


def _check_rank(variables: list[Variable], x: Floats) -> None:
    some = x[:, :: -(-x.shape[1] // 2**16)]
    centred = some - some.mean(axis=1, keepdims=True)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
    _, sizes, directions = np.linalg.svd(np.linalg.qr(centred.T, "r"))
    if sizes[-1] < _DEPENDENT:
        names = [variables[j].name for j in np.flatnonzero(np.abs(directions[-1]) > 1e-3)]
        raise ValueError(
            f"{quoted(sorted(names))} are linear functions of each other, so they have no joint "
            "density. Drop one of them."
        )


def _dithered(variable: Variable, values: Floats, rng: np.random.Generator) -> Floats:
    (low, high), half = variable.support, variable.step / 2
    lows, highs = np.maximum(values - half, low), np.minimum(values + half, high)
    for place, *ends in variable.rims:
        lows[values == place], highs[values == place] = ends
    if variable.sign:
        lows, highs = (each * (each * variable.sign > 0) for each in (lows, highs))
    return lows + (highs - lows) * rng.uniform(1e-3, 1 - 1e-3, len(values))
