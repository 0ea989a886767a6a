"""Networks' share of a result: their names, their weights, and their average."""

import math
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import xarray as xr

from mdlprior.data.encoder import NewRows
from mdlprior.distortions.loss import FittedValues, Response
from mdlprior.lists.component import LOG_SIGMA, RegressionComponent, as_grid_point
from mdlprior.lists.network.diagram import NetworkDiagram
from mdlprior.lists.network.net import Net, NetFunction
from mdlprior.lists.network.predictor import NetworkPosterior, NetworkPredictor
from mdlprior.lists.network.problem import NetworkProblem
from mdlprior.lists.predictor import Estimator
from mdlprior.messages import counted
from mdlprior.results import points
from mdlprior.results.component import Inclusion
from mdlprior.results.estimates import Model, coefficient_array
from mdlprior.results.student import NORMAL_DOF
from mdlprior.risk.certificate import CONSTANT_BITS, Certificate, certify
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints, stack
from mdlprior.search.result import Ensemble, Request, SearchReport

_MOST_AVERAGED = 12  # Each network costs a pass over the rows in every prediction.
_LEAST_SHARE = 1e-3  # A lighter network cannot move an average by a visible amount.
_MOST_SHOWN = 40  # The weights that a summary can print and still be read.
_FEWEST_DOF = 5  # With fewer, a t has no finite kurtosis.


class NetworkComponent(RegressionComponent):
    is_curved = True
    size_names = "layers", "units", "connections"

    @property
    def problem(self) -> NetworkProblem:
        return cast(NetworkProblem, self.found.problem)

    @property
    def report(self) -> SearchReport:
        """Only the pool was enumerated, and a greedy search gathered that."""
        report = replace(self.found.report, method="greedy", exact=False, map_is_proven=False)
        return replace(report, n_evaluated=self.problem.pool.n_fits)

    @property
    def terms(self) -> Inclusion:
        return super().terms._replace(errors=math.nan)

    def sizes(self, models: Ints) -> dict[str, Ints]:
        nets = (self.problem.pool.fits[i].net for i in models[:, 0])
        sizes = np.array([(net.depth, net.n_units, net.n_connections) for net in nets]).T
        return dict(zip(self.size_names, sizes, strict=True), parameters=sizes[1] + sizes[2] + 1)

    def search_sentence(self) -> str:
        pool = self.problem.pool
        gaps = (pool.restart_log_masses[0] - np.array(pool.restart_log_masses)) / LN2
        restarts, fits = counted(len(gaps), "restart"), counted(pool.n_fits, "fit")
        return (
            f"{restarts} grew and pruned networks in {fits}. Their spread, in bits above the best, "
            f"was {', '.join(f'{gap:,.1f}' for gap in gaps)}. The best is not a proven optimum."
        )

    def equation_sentence(self, model: Model) -> str | None:
        if len(model.coefficients) <= _MOST_SHOWN:
            return None
        return "The best network's weights are in .map.coefficients and .map.equation."

    def diagram(self) -> NetworkDiagram:
        net = self.problem.function(self.found.best.models[0]).net
        return NetworkDiagram(net, self._node_names(net))

    def fitted(self, model: Ints) -> FittedValues:
        return self.problem.data.fitted(*self.problem.function(model))

    def estimator(self, model: Ints, bits: float) -> Estimator:
        return self._estimator(model, self.problem.function(model), bits)

    def _estimator(self, model: Ints, function: NetFunction, bits: float) -> Estimator:
        net, sigma = function
        names, weights = self._connection_names(net), self._weights(net)
        named, equation = coefficient_array(weights, names), _equation(net, names, weights)
        predictor = NetworkPredictor(self.features, 1, np.ones(1), self.problem.inputs, [net])
        described = Model(self.term_names(model), named, bits, equation, sigma)
        return Estimator([predictor], sigma, described)

    def _node_names(self, net: Net) -> list[str]:
        columns, heavy = self.features.column_names, self.problem.inputs.heavy_tailed
        firsts = np.searchsorted(net.layers, net.layers)
        hidden = [f"h{layer}.{unit - firsts[unit] + 1}" for unit, layer in enumerate(net.layers)]
        return ["bias", *columns, *(f"asinh({columns[j]})" for j in heavy), *hidden]

    def _connection_names(self, net: Net) -> list[str]:
        sources = self._node_names(net)
        targets = [*sources[net.first_unit :], "f"]
        return [f"{sources[s]} → {targets[t]}" for t, s in zip(*net.edges, strict=True)]

    def _weights(self, net: Net) -> Floats:
        """In the user's units, but for an input's asinh, which has mean 0 and sd 1."""
        (means, sds, centre, unit), matrix = self.features.scales, net.matrix.copy()
        matrix[:, 1 : 1 + len(sds)] /= sds
        matrix[:, 0] -= matrix[:, 1 : 1 + len(sds)] @ means
        matrix[-1] *= unit
        matrix[-1, 0] += centre
        return matrix[net.links]

    @cached_property
    def _averaged(self) -> Ensemble:
        """The restarts' own best networks, with the differences between them damped."""
        (models, log_weights), temperature = self.found.best, self.problem.temperature
        if temperature == 1:
            return self.found.ensemble.thinned(_MOST_AVERAGED)
        is_best = np.isin(models[:, 0], self.problem.pool.restart_bests)
        is_best |= log_weights == log_weights[0]
        shares = np.exp((log_weights - log_weights[0]) / temperature) * is_best
        is_kept = shares > _LEAST_SHARE
        return Ensemble(models[is_kept], shares[is_kept] / shares[is_kept].sum())

    @cached_property
    def _functions(self) -> list[NetFunction]:
        return [*map(self.problem.function, self._averaged.models)]

    def average(self, share: float) -> NetworkPredictor:
        inputs, nets = self.problem.inputs, [each.net for each in self._functions]
        return NetworkPredictor(self.features, share, self._averaged.weights, inputs, nets)

    def mean_sigma(self) -> float:
        return float(self._averaged.weights @ [each.sigma for each in self._functions])

    def posterior(self, share: float, count: int, has_noise: bool) -> NetworkPosterior:
        problem, (models, weights) = self.problem, self._averaged
        nets = [each.net for each in self._functions]
        sigmas = np.array([each.sigma or 0 for each in self._functions])
        dofs = np.maximum(problem.n - np.array([net.n_weights for net in nets]), _FEWEST_DOF)
        return NetworkPosterior(
            self.features,
            share,
            weights,
            problem.inputs,
            nets,
            models,
            stack([cast(Floats, problem.trained(i).root)[None] for i in models[:, 0].tolist()], 0),
            dofs if has_noise else np.full(len(nets), NORMAL_DOF),
            (sigmas * has_noise / self.features.scales.unit) ** 2,
            sigmas if self.loss.has_sigma else None,
            math.sqrt(problem.criterion.lam / (2 * problem.n)),
            problem.uses_root,
        )

    def best_point_model(self, request: Request) -> tuple[Ints, bool]:
        models = self.found.best.models
        bits = [grid.bits(grid.best)[0] for grid in map(self.problem.grid, models)]
        return models[np.argmin(bits)], False

    def grid_point(self, model: Ints) -> Estimator:
        grid = self.problem.grid(model)
        indices, rest = np.split(grid.best, [grid.net.n_weights])
        estimator = self._estimator(model, grid.decode(grid.best), math.nan)
        return as_grid_point(estimator, grid, indices, next(iter(rest.tolist()), None))

    def neighbourhood(self, model: Ints, axes: points.Axes) -> xr.DataArray:
        grid = self.problem.grid(model)
        names = self._connection_names(grid.net) + [LOG_SIGMA] * len(grid.shared)
        return points.neighbourhood(grid, names, axes)

    def certify(
        self, model: Ints, response: Response, rows: NewRows, bits: float, delta: float
    ) -> Certificate:
        grid = self.problem.grid(model)
        net = grid.decode(grid.best).net
        f = np.clip(self.problem.data.fitted(net).f - response.offset, *self.features.band)
        constants = net.n_weights + 6 * len(net.used) + 4  # With those that scale x and f.
        bits += CONSTANT_BITS * constants
        return certify(self.loss, response, f + response.offset, bits, delta)


def _equation(net: Net, names: list[str], weights: Floats) -> str:
    sums: dict[str, list[str]] = {}
    for name, value in zip(names, weights.tolist(), strict=True):
        source, _, target = name.rpartition(" → ")
        part = f" {'-' if value < 0 else '+'} {abs(value):.4g}·{source}"
        sums[target] = [*sums[target], part] if target in sums else [f"{value:.4g}"]
    output = "".join(sums.pop("f"))
    unit = "z²/2 + z³/6" if net.is_polynomial else "2/(1 + exp(-z)) - 1"
    hidden = "; ".join(f"{name} = s({''.join(parts)})" for name, parts in sums.items())
    return f"{output}, where {hidden}; and s(z) = {unit}"
