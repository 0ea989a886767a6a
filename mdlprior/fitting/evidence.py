"""A Gaussian model's log weight, as a function of its m columns and ρ = RSS/TSS.

Every criterion takes one form, a sum over components j:

    Σ_j exp(log_prior_j − m·column_cost_j) · (ρ + t_j·(1 − ρ))^−power.

Under MDL there is a component for each g, which shrinks the least-squares slopes by the share
t = 1/(1 + g/λ). BIC and AIC have one component, with t = 0.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from mdlprior.runtime.arithmetic import MANTISSA_BITS, exp, log
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import kernel, routine

# The rows of a sheet, which holds one model in each column. The caller fills the first two.
COLUMNS, RHO, LOG_WEIGHT, SHRINK, SHRINK_VARIANCE, _TOTAL, _ODDS = range(7)
SHEET_ROWS = 7

_F_SHIFT = 32.0  # The table's cells are evenly spaced in each octave of F + _F_SHIFT.
_FIRST_CELL_BITS = int(np.float64(_F_SHIFT).view(np.int64))
_NODES = 6
_NEGLIGIBLE = 42.0
_MOST_CELLS = 2**17


class Evidence(NamedTuple):
    power: float
    log_priors: Floats
    column_costs: Floats
    shrinks: Floats
    floor: float
    max_columns: int
    dof: float
    dof_per_column: float
    """Sums of squares become variances on division by dof − m·dof_per_column."""
    table: Floats = np.empty((0, 0, 3 * _NODES))
    """Polynomials for the log weight, E[t] and Var[t], over (m − table_start, cell of F)."""
    table_start: int = 0
    cell_shift: int = 0

    def weigh(self, n_columns: Ints, rho: Floats) -> Floats:
        """The filled sheet for these models."""
        sheet = np.empty((SHEET_ROWS, len(rho)))
        sheet[COLUMNS], sheet[RHO] = n_columns, rho
        fill_sheet(self, sheet, len(rho))
        return sheet

    def tabulated(self, sizes: range, least_rho: float, uses: int) -> "Evidence":
        """The same function with a table, accurate to about 1e-9, if `uses` calls repay one."""
        sizes = range(sizes.start, min(sizes.stop, self.max_columns + 1))
        if len(self.shrinks) == 1 or not sizes:
            return self
        # The more columns, the more sharply one g gives way to the next.
        shift = MANTISSA_BITS - max(4, (sizes[-1] - 1).bit_length() - 1)
        reach = 2 * self.power * (1 / max(least_rho, self.floor) - 1) * 1.001 + _F_SHIFT + 1
        n_cells = ((int(np.float64(reach).view(np.int64)) - _FIRST_CELL_BITS) >> shift) + 1
        if n_cells * len(sizes) > min(uses / _NODES / 2, _MOST_CELLS):
            return self
        edges = (_FIRST_CELL_BITS + (np.arange(n_cells + 1) << shift)).view(np.float64)
        nodes = (1 - np.cos(np.pi * (np.arange(_NODES) + 0.5) / _NODES)) / 2
        f_values = (edges[:-1, None] + np.diff(edges)[:, None] * nodes).ravel() - _F_SHIFT
        rho = 1 / (1 + f_values / (2 * self.power))
        unfloored = self._replace(floor=0.0)
        values = np.stack([unfloored.weigh(np.full(len(rho), m), rho) for m in sizes])
        values = values[:, LOG_WEIGHT : SHRINK_VARIANCE + 1]
        values[:, 0] += self.power * np.log(rho)
        polynomials = values.reshape(len(sizes), 3, n_cells, _NODES) @ np.linalg.inv(np.vander(nodes)).T
        table = np.ascontiguousarray(polynomials.transpose(0, 2, 1, 3)).reshape(len(sizes), n_cells, -1)
        return self._replace(table=table, table_start=sizes.start, cell_shift=shift)


@kernel
def fill_sheet(evidence: Evidence, sheet: Floats, count: int) -> None:
    """Weigh the first `count` models on the sheet.

    ρ is floored in place. A model with infinite ρ or too many columns gets log weight −∞.
    """
    columns, rho, odds = sheet[COLUMNS], sheet[RHO], sheet[_ODDS]
    log_weight = sheet[LOG_WEIGHT]
    floor, most, twice_power = evidence.floor, evidence.max_columns, 2 * evidence.power
    n_sizes, n_cells = evidence.table.shape[0], evidence.table.shape[1]
    last_edge = np.int64(_FIRST_CELL_BITS + (n_cells << evidence.cell_shift)).view(np.float64)
    first, outside = evidence.table_start, 0
    for i in range(count):
        value = rho[i] if rho[i] > floor else floor
        allowed = (rho[i] < np.inf) & (columns[i] <= most)
        rho[i] = value = value if value < 1.0 and allowed else 1.0
        columns[i] = columns[i] if allowed else -1.0
        odds[i] = (1.0 - value) / value
        beyond = (columns[i] < first) | (columns[i] >= first + n_sizes)
        outside += allowed & (beyond | (odds[i] * twice_power + _F_SHIFT >= last_edge))

    # Each way leaves out −power·ln(ρ + t·(1 − ρ)), where t is 0 in a mixture.
    t = 0.0
    if len(evidence.shrinks) == 1:
        t = evidence.shrinks[0]
        for i in range(count):
            log_weight[i] = evidence.log_priors[0] - evidence.column_costs[0] * columns[i]
            sheet[SHRINK, i], sheet[SHRINK_VARIANCE, i] = t, 0.0
    elif outside or not n_sizes:
        _sum_components(evidence, sheet, count)
    else:
        _look_up(evidence, sheet, count)
    for i in range(count):
        value = log_weight[i] - evidence.power * log(rho[i] + t * (1.0 - rho[i]))
        log_weight[i] = value if columns[i] >= 0 else -np.inf


@routine
def _sum_components(evidence: Evidence, sheet: Floats, count: int) -> None:
    columns, odds, total = sheet[COLUMNS], sheet[_ODDS], sheet[_TOTAL]
    peak, first = sheet[LOG_WEIGHT], sheet[SHRINK]
    second = sheet[SHRINK_VARIANCE]
    for i in range(count):
        peak[i], total[i], first[i], second[i] = -np.inf, 0.0, 0.0, 0.0
    for j in range(len(evidence.shrinks)):
        t, log_prior, cost = evidence.shrinks[j], evidence.log_priors[j], evidence.column_costs[j]
        alive = 0
        for i in range(count):
            value = log_prior - abs(columns[i]) * cost - evidence.power * log(1.0 + t * odds[i])
            gap = value - peak[i]
            ratio = exp(-abs(gap))
            old, new = (ratio, 1.0) if gap > 0 else (1.0, ratio)
            peak[i] = value if gap > 0 else peak[i]
            total[i] = total[i] * old + new
            first[i] = first[i] * old + new * t
            second[i] = second[i] * old + new * t * t
            alive += (gap > -_NEGLIGIBLE) & (columns[i] >= 0)
        if not alive:  # The likelihood has one peak in g, and every model is well past it.
            break
    for i in range(count):
        peak[i] += log(total[i])
        first[i] /= total[i]
        second[i] = second[i] / total[i] - first[i] * first[i]


@routine
def _look_up(evidence: Evidence, sheet: Floats, count: int) -> None:
    table, shift = evidence.table, evidence.cell_shift
    within, cell_width = (1 << shift) - 1, 1.0 / (1 << shift)
    for i in range(count):
        shifted = sheet[_ODDS, i] * 2 * evidence.power + _F_SHIFT
        bits = np.float64(shifted).view(np.int64) - _FIRST_CELL_BITS
        size = max(int(sheet[COLUMNS, i]) - evidence.table_start, 0)
        cell, x = table[np.uint64(size), np.uint64(bits >> shift)], (bits & within) * cell_width
        for k in range(3):
            value = cell[k * _NODES]
            for node in range(1, _NODES):
                value = value * x + cell[k * _NODES + node]
            sheet[LOG_WEIGHT + k, i] = value


@register_jitable(forceinline=True, error_model="numpy")
def variances(evidence: Evidence, m: Any, rho: Any, t: Any, t_variance: Any) -> tuple[Any, Any]:
    """Posterior means of the factors on (XᵀX)⁻¹ and on 1/n, as shares of TSS.

    They give the variance of the slopes at a fixed g, and of the mean level.
    """
    scale = 1.0 / (evidence.dof - m * evidence.dof_per_column)
    noise = rho + (1.0 - rho) * t
    return ((1.0 - t) * noise - (1.0 - rho) * t_variance) * scale, noise * scale
