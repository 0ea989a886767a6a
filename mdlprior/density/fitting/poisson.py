"""The kernel that fits log-density expansions.

With a free intercept, the loss n·∫exp(f) − Σ f(uᵢ) has the same minimum as the density's own. It is
a Poisson regression on the nodes of a quadrature, so regression's sums and Newton steps serve.
"""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.distortions.poisson import PoissonFormula
from mdlprior.fitting.newton import step
from mdlprior.fitting.newton.rows import INTERCEPT, SLOPES, Rows
from mdlprior.fitting.newton.step import NewtonFits, Penalty, take_steps
from mdlprior.fitting.newton.sums import add_losses, add_sums
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import inlined, kernel

_MOST_STEPS = 60  # It bounds a fit that does not settle, which then gets no weight.


class Statistics(NamedTuple):
    """All that an expansion needs of the observations, once a base has mapped them to the cube."""

    sums: Floats
    """Of each column over the points, and last their count."""
    counts: Floats
    widths: Floats
    """The count that the base alone expects in each interval."""
    nodes: Ints
    """Over (end, interval): the node whose share of [0, 1] holds that end."""
    fractions: Floats
    """How much of that share lies below the end."""


@kernel
def fit_each(
    formula: PoissonFormula,
    rules: tuple[Rows, Rows],
    statistics: Statistics,
    penalty: Penalty,
    columns: Ints,
    fits: NewtonFits,
    works: tuple[Floats, Floats, Floats],
    indices: Ints,
    guide: Floats,
    shortfalls: Floats,
) -> None:
    """`shortfalls` gets what the second, finer rule adds to each fit's loss.

    Fits start from `guide`, over the columns and the intercept; or from the last that they extend.
    """
    for model in range(len(columns)):
        active, size, params = indices[model : model + 1], fits.sizes[model], fits.params[model]
        extends = model > 0 and fits.states[model - 1] == step.CONVERGED
        extends = extends and _extends(columns, model, fits.sizes[model - 1])
        for i in range(INTERCEPT, SLOPES + size):
            guess = guide[-1 if i == INTERCEPT else columns[model, i - SLOPES]]
            params[i] = fits.steps[model, i] = fits.params[model - 1, i] if extends else guess
        for _ in range(_MOST_STEPS):
            if fits.states[model] > step.RUNNING:
                break
            add_sums(formula, rules[0], columns, fits.params, active, False, fits.sums, works[0])
            gradient, hessian = fits.sums.gradient[model], fits.sums.hessian[model]
            for i in range(INTERCEPT, SLOPES + size):
                observed = statistics.sums[-1 if i == INTERCEPT else columns[model, i - SLOPES]]
                fits.sums.loss[model] -= observed * params[i]
                gradient[i] -= observed
            if len(statistics.counts):
                held = columns[model, :size]
                fits.sums.loss[model] += add_intervals(
                    rules[0], statistics, held, params, gradient, hessian, works[2]
                )
            take_steps(penalty, fits, active, works[1])
    points = fits.params[:, None]
    add_losses(formula, rules[0], columns, points, shortfalls)
    for model in range(len(columns)):
        shortfalls[model, 0] *= -1
    add_losses(formula, rules[1], columns, points, shortfalls)


@inlined
def _extends(columns: Ints, model: int, size: int) -> bool:
    is_shared = True
    for c in range(size):
        is_shared &= columns[model, c] == columns[model - 1, c]
    return is_shared


@kernel
def add_intervals(
    rows: Rows,
    statistics: Statistics,
    held: Ints,
    params: Floats,
    gradient: Floats,
    hessian: Floats,
    work: Floats,
) -> float:
    """Their loss, and its derivatives. `work[0]` is left with the count that each node expects."""
    nodes, size, loss = range(np.uint64(rows.n_rows)), len(held) + 1, 0.0
    expected, masses, means, below = work[0], work[1], work[2], work[3:]
    for j in nodes:
        masses[j] = params[INTERCEPT]
    for c in range(len(held)):
        for j in nodes:
            masses[j] += params[SLOPES + c] * rows.columns[held[c], j]
    for j in nodes:
        masses[j], expected[j] = rows.weights[j] * math.exp(min(masses[j], 300.0)), 0.0
    for c in range(size):
        values, running = rows.columns[held[c - 1] if c else -1], 0.0
        for j in nodes:
            below[c, j] = running
            running += masses[j] * values[j]
    for i in range(len(statistics.counts)):
        first, last, count = statistics.nodes[0, i], statistics.nodes[1, i], statistics.counts[i]
        lacking, having = statistics.fractions[0, i], statistics.fractions[1, i]
        for c in range(size):
            values = rows.columns[held[c - 1] if c else -1]
            ends = having * masses[last] * values[last] - lacking * masses[first] * values[first]
            means[c] = below[c, last] - below[c, first] + ends
        mass = max(means[0], 1e-300)
        loss -= count * math.log(mass / statistics.widths[i])
        for c in range(size):
            gradient[INTERCEPT + c] -= count * means[c] / mass
            for other in range(c + 1):
                hessian[INTERCEPT + c, INTERCEPT + other] += (
                    count * (means[c] / mass) * (means[other] / mass)
                )
        for j in range(np.uint64(first), np.uint64(last)):
            expected[j] += masses[j] * (count / mass)
        expected[first] -= lacking * masses[first] * (count / mass)
        expected[last] += having * masses[last] * (count / mass)
    for c in range(size):
        for j in nodes:
            masses[j] = expected[j] * rows.columns[held[c - 1] if c else -1, j]
        for other in range(c + 1):
            values, along = rows.columns[held[other - 1] if other else -1], 0.0
            for j in nodes:
                along += masses[j] * values[j]
            hessian[INTERCEPT + c, INTERCEPT + other] -= along
    return loss
