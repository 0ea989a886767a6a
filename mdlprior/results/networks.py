"""Networks as users meet them: their names, their weights, their predictions and their spread."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from mdlprior.data.encoder import NewRows
from mdlprior.distortions.loss import Loss
from mdlprior.lists.network.fitting.problem import NetworkProblem
from mdlprior.lists.network.net import Net
from mdlprior.messages import counted
from mdlprior.results.estimates import Units
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints, slices
from mdlprior.runtime.workers import Workers
from mdlprior.search.result import Ensemble, SearchResult

_BLOCK_ROWS = 2**13
_MOST_AVERAGED = 12


def node_names(net: Net, problem: NetworkProblem, units: Units) -> list[str]:
    inputs, columns = problem.data.inputs, units.terms.column_names
    hidden = [
        f"h{layer}.{unit - np.searchsorted(net.layers, layer) + 1}"
        for unit, layer in enumerate(net.layers)
    ]
    return ["bias", *columns, *(f"asinh({columns[j]})" for j in inputs.squashed), *hidden]


def connection_names(net: Net, problem: NetworkProblem, units: Units) -> list[str]:
    sources = node_names(net, problem, units)
    targets = [*sources[net.first_unit :], "f"]
    return [f"{sources[s]} → {targets[t]}" for t, s in zip(*net.edges, strict=True)]


def weights(net: Net, problem: NetworkProblem, units: Units) -> xr.DataArray:
    """In the user's units, but for an input's asinh, which has mean 0 and sd 1."""
    (means, sds, centre, unit), matrix = problem.scales, net.matrix.copy()
    matrix[:, 1 : 1 + len(sds)] /= sds
    matrix[:, 0] -= matrix[:, 1 : 1 + len(sds)] @ means
    matrix[-1] *= unit
    matrix[-1, 0] += centre
    return xr.DataArray(
        matrix[net.links], {"coefficient": connection_names(net, problem, units)}, name="estimate"
    )


def equation(net: Net, named: xr.DataArray) -> str:
    sums: dict[str, list[str]] = {}
    for name, value in zip(
        named["coefficient"].values.tolist(), named.values.tolist(), strict=True
    ):
        source, _, target = name.rpartition(" → ")
        part = f" {'-' if value < 0 else '+'} {abs(value):.4g}·{source}"
        sums[target] = [*sums[target], part] if target in sums else [f"{value:.4g}"]
    output = "".join(sums.pop("f"))
    unit = "z²/2 + z³/6" if net.is_polynomial else "2/(1 + exp(-z)) - 1"
    hidden = "; ".join(f"{name} = s({''.join(parts)})" for name, parts in sums.items())
    return f"{output}, where {hidden}; and s(z) = {unit}"


def sizes(problem: NetworkProblem, models: Ints) -> Ints:
    """The layers, units and connections, over the models."""
    nets = (problem.data.pool.networks[i].net for i in models[:, 0])
    return np.array([(net.depth, net.n_units, net.n_connections) for net in nets]).T


def search_sentence(problem: NetworkProblem) -> str:
    pool = problem.data.pool
    gaps = (pool.heights[0] - np.array(pool.heights)) / LN2
    restarts, fits = counted(len(gaps), "restart"), counted(pool.n_fits, "fit")
    return (
        f"{restarts} grew and pruned networks in {fits}. Their spread, in bits above the best, was "
        f"{', '.join(f'{gap:,.1f}' for gap in gaps)}. The best is not a proven optimum."
    )


def averaged(findings: SearchResult) -> Ensemble:
    """The restarts' own best networks, with the differences between them damped."""
    problem, (models, log_weights) = findings.problem, findings.best
    assert isinstance(problem, NetworkProblem)
    if problem.temperature == 1:
        return findings.ensemble.thinned(_MOST_AVERAGED)
    is_end = np.isin(models[:, 0], problem.data.pool.ends) | (log_weights == log_weights[0])
    shares = np.exp((log_weights - log_weights[0]) / problem.temperature) * is_end
    is_kept = shares > 1e-3
    return Ensemble(models[is_kept], shares[is_kept] / shares[is_kept].sum())


class Nets(NamedTuple):
    """Networks, and their weights."""

    problem: NetworkProblem
    nets: list[Net]
    weights: Floats

    @classmethod
    def of_average(cls, findings: SearchResult) -> Nets:
        models, shares = averaged(findings)
        assert isinstance(findings.problem, NetworkProblem)
        return cls(findings.problem, [findings.problem.line(model).net for model in models], shares)

    def predict(self, rows: NewRows, units: Units, loss: Loss, workers: Workers) -> Floats:
        def predictions(block: slice) -> Floats:
            x, offset = self.problem.data.inputs(rows.columns, block), rows.offset[block]
            f = np.array([net(x)[: len(offset)] for net in self.nets]) * units.scales.unit
            return self.weights @ loss.mean(np.clip(f + units.scales.centre, *units.band) + offset)

        blocks = slices(rows.columns.n_rows, _BLOCK_ROWS)
        parts = workers.gather(predictions, blocks, "Predicting")
        return rows.place(np.concatenate([np.empty(0), *parts]))
