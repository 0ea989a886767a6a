"""A Gaussian model's log weight, as a function of its m columns and ρ = RSS/TSS.

Every criterion takes one form, a sum over components j:

    Σ_j exp(log_prior_j − m·column_cost_j) · (ρ + t_j·(1 − ρ))^−power.

Under MDL there is a component for each g, which shrinks the least-squares slopes by the share
t = 1/(1 + g/λ). BIC and AIC have one component, with t = 0.
"""

from typing import Any, NamedTuple

import numpy as np

from mdlprior.runtime.arithmetic import MANTISSA_BITS, exp, log
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import anywhere, inlined, kernel, routine
from mdlprior.runtime.vectors import LANES, as_bits, count, load, load_four, store, to_float, where

# The rows of a sheet, which holds one model in each lane. The caller fills the first two.
COLUMNS, RHO, LOG_WEIGHT, SHRINK, SHRINK_VARIANCE = range(5)
SHEET_ROWS = 5

_F_SHIFT = 32.0  # The table's cells are evenly spaced in each octave of F + _F_SHIFT.
_FIRST_CELL_BITS = int(np.float64(_F_SHIFT).view(np.int64))
_NODES = 6  # For each cell's polynomial. With the cells' width, they give about 1e-9.
_NEGLIGIBLE = 42.0  # In nats: e⁻⁴² of a sum is below its rounding.
_MOST_CELLS = 2**17  # The table then takes 25 MB.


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
    table: Floats = np.zeros((_NODES, 4))
    """Polynomials for the log weight, E[t] and Var[t]: a row for each m, cell of F and power."""
    first_size: int = 0
    n_sizes: int = 0
    n_cells: int = 0
    cell_shift: int = 0

    def weigh(self, n_columns: Ints, rho: Floats) -> Floats:
        """The rows of a filled sheet, for any number of models."""
        n_sheets = -(-len(rho) // LANES)
        given = np.full((2, n_sheets * LANES), np.inf)
        given[COLUMNS, : len(rho)], given[RHO, : len(rho)] = n_columns, rho
        sheets = np.empty((n_sheets, SHEET_ROWS, LANES))
        sheets[:, :2] = given.reshape(2, n_sheets, LANES).swapaxes(0, 1)
        _fill_sheets(self, sheets)
        return sheets.swapaxes(0, 1).reshape(SHEET_ROWS, -1)[:, : len(rho)]

    def largest_rho(self, n_columns: Ints, log_weights: Floats) -> Floats:
        """For each number of columns, a ρ from which on no model exceeds the given log weight.

        Past ρ = 1 it goes on growing as exp(−log weight/power), the fastest that it ever does.
        """
        ends = self.weigh(np.repeat(n_columns, 2), np.tile([0.0, 1.0], len(n_columns)))[LOG_WEIGHT]
        most, least = ends.reshape(-1, 2).T - log_weights
        beyond = np.exp(np.minimum(least / self.power, 200))
        if len(self.shrinks) == 1:
            within = (beyond - self.shrinks[0]) / (1 - self.shrinks[0])
        else:
            low, width = np.full(len(n_columns), np.log(self.floor)), -np.log(self.floor)
            while width * self.power > 0.02:
                width /= 8
                trials = np.exp(low[:, None] + width * np.arange(1, 8))
                values = self.weigh(np.repeat(n_columns, 7), trials.ravel())[LOG_WEIGHT]
                low += width * (values.reshape(-1, 7) > log_weights[:, None]).sum(axis=1)
            within = np.exp(low + width)
        return np.where(least > 0, beyond, np.maximum(within, 0) * (most > 0))

    def tabulated(self, sizes: range, least_rho: float, uses: int) -> Evidence:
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
        values = unfloored.weigh(np.repeat(sizes, len(rho)), np.tile(rho, len(sizes)))
        values[LOG_WEIGHT] += self.power * np.log(values[RHO])
        polynomials = values[LOG_WEIGHT:].reshape(3, -1, _NODES) @ np.linalg.inv(np.vander(nodes)).T
        table = np.zeros((polynomials[0].size, 4))
        table[:, :3] = polynomials.reshape(3, -1).T
        return self._replace(
            table=table,
            first_size=sizes.start,
            n_sizes=len(sizes),
            n_cells=n_cells,
            cell_shift=shift,
        )


@kernel
def _fill_sheets(evidence: Evidence, sheets: Floats) -> None:
    for i in range(len(sheets)):
        fill_sheet(evidence, sheets[i])


@routine
def fill_sheet(evidence: Evidence, sheet: Floats) -> None:
    """Weigh a sheet's models. One with infinite ρ or too many columns gets log weight −∞."""
    columns, rho = load(sheet, COLUMNS), load(sheet, RHO)
    allowed = (rho < np.inf) & (columns <= evidence.max_columns)
    columns = where(allowed, columns, evidence.first_size)
    rho = where(allowed & (rho < 1.0), where(rho > evidence.floor, rho, evidence.floor), 1.0)
    store(sheet, COLUMNS, columns)
    store(sheet, RHO, rho)

    # Each branch leaves out −power·ln(ρ + t·(1 − ρ)), where t is 0 for a mixture.
    t = 0.0
    if len(evidence.shrinks) == 1:
        t = evidence.shrinks[0]
        store(sheet, LOG_WEIGHT, evidence.log_priors[0] - evidence.column_costs[0] * columns)
        store(sheet, SHRINK, t)
        store(sheet, SHRINK_VARIANCE, 0.0)
    else:
        odds = (1.0 - rho) / rho
        bits = as_bits(odds * (2 * evidence.power) + _F_SHIFT) - _FIRST_CELL_BITS
        cell = to_float(bits) * (1.0 / (1 << evidence.cell_shift))
        size = columns - evidence.first_size
        if count((cell < evidence.n_cells) & (size >= 0.0) & (size < evidence.n_sizes)) == LANES:
            store(sheet, LOG_WEIGHT, size * evidence.n_cells + cell)
            _look_up(evidence.table, sheet)
        else:
            store(sheet, SHRINK, odds)
            store(sheet, LOG_WEIGHT, where(allowed, -np.inf, 0.0))
            _sum_components(evidence, sheet)
    rho = load(sheet, RHO)
    log_weight = load(sheet, LOG_WEIGHT) - evidence.power * log(rho + t * (1.0 - rho))
    store(sheet, LOG_WEIGHT, where(allowed, log_weight, -np.inf))


@inlined
def _sum_components(evidence: Evidence, sheet: Floats) -> None:
    """On entry, SHRINK holds (1 − ρ)/ρ, and LOG_WEIGHT is 0 in the lanes that do not matter."""
    columns, odds, peak = load(sheet, COLUMNS), load(sheet, SHRINK), load(sheet, LOG_WEIGHT)
    wanted = peak < 0.0
    mass = first = second = columns * 0.0
    for j in range(len(evidence.shrinks)):
        t, cost = evidence.shrinks[j], evidence.column_costs[j]
        value = evidence.log_priors[j] - columns * cost - evidence.power * log(1.0 + t * odds)
        gap = value - peak
        ratio = exp(0.0 - abs(gap))
        old, new = where(gap > 0.0, ratio, 1.0), where(gap > 0.0, 1.0, ratio)
        peak = where(gap > 0.0, value, peak)
        mass = mass * old + new
        first = first * old + new * t
        second = second * old + new * (t * t)
        if not count(wanted & (gap > -_NEGLIGIBLE)):
            break  # The likelihood has one peak in g, and every model is well past it.
    mass = where(wanted, mass, 1.0)
    first = first / mass
    store(sheet, LOG_WEIGHT, peak + log(mass))
    store(sheet, SHRINK, first)
    store(sheet, SHRINK_VARIANCE, second / mass - first * first)


@inlined
def _look_up(table: Floats, sheet: Floats) -> None:
    """On entry, LOG_WEIGHT holds each model's place in the table, in cells."""
    for lane in range(LANES):
        place = sheet[LOG_WEIGHT, lane]
        cell = int(place)
        values = load_four(table, cell * _NODES)
        for node in range(1, _NODES):
            values = values * (place - cell) + load_four(table, cell * _NODES + node)
        for k in range(3):
            sheet[LOG_WEIGHT + k, lane] = values[k]


@anywhere
def variances(evidence: Evidence, m: Any, rho: Any, t: Any, t_variance: Any) -> tuple[Any, Any]:
    """Posterior means of the factors on (XᵀX)⁻¹ and on 1/n, as shares of TSS.

    They give the variance of the slopes at a fixed g, and of the mean intercept.
    """
    scale = 1.0 / (evidence.dof - m * evidence.dof_per_column)
    noise = rho + (1.0 - rho) * t
    return ((1.0 - t) * noise - (1.0 - rho) * t_variance) * scale, noise * scale
