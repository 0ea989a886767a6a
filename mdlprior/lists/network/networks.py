"""The list of networks, and its pool of trained ones on the training rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mdlprior.codes.grids import InterceptCode
from mdlprior.criteria import Criterion
from mdlprior.data.limits import check_cells
from mdlprior.data.table import Table
from mdlprior.distortions.loss import Loss, Response
from mdlprior.fitting.space import Space
from mdlprior.lists.linear.subsets import Linear
from mdlprior.lists.model_list import Design, ModelList, band_around
from mdlprior.lists.network.code import architecture_nats
from mdlprior.lists.network.component import NetworkComponent
from mdlprior.lists.network.fitting import problem as problems
from mdlprior.lists.network.fitting.pool import Networks
from mdlprior.lists.network.fitting.task import TrainingSet
from mdlprior.lists.network.inputs import Inputs
from mdlprior.lists.network.search.race import grow_networks
from mdlprior.lists.network.terms import network_terms
from mdlprior.lists.predictor import Features
from mdlprior.messages import check_integer, check_option
from mdlprior.search.options import Options
from mdlprior.search.result import SearchResult

# A search copies the inputs a few times, and holds the square matrix of their products.
_MOST_CELLS, _MOST_COLUMNS = 3 * 10**8, 2000


@dataclass(frozen=True)
class Network(ModelList):
    """Feed-forward networks, with a direct linear path beside their hidden units.

    Those with no hidden unit are the models of `Linear()`.

    Parameters
    ----------
    max_units
        The most hidden units, in all the layers together. By default it is 64.
    max_layers
        The most hidden layers.
    activation
        `"logistic"`, or `"polynomial"` for cubic units.
    """

    max_units: int | None = None
    max_layers: int = 2
    activation: str = "logistic"

    family = "network"
    extends = Linear()

    def __post_init__(self) -> None:
        if self.max_units is not None:
            check_integer("max_units", self.max_units, 1)
        check_integer("max_layers", self.max_layers, 1)
        check_option("activation", self.activation, ["logistic", "polynomial"])

    def check(self, options: Options) -> None:
        name = options.search_name
        if name in ("exhaustive", "branch-and-bound") or options.sums_grid:
            asked = "integration='grid'" if options.sums_grid else f"search={name!r}"
            raise ValueError(
                f"{asked} cannot cover a Network, whose list has no end. Use the default."
            )

    def check_size(self, n_rows: int, n_columns: int) -> None:
        check_cells(n_rows, n_columns, "a Network", _MOST_CELLS, _MOST_COLUMNS)

    def design(
        self, table: Table, loss: Loss, options: Options, earlier: Sequence[Design]
    ) -> NetworkDesign | None:
        linear, reduction = next((each, each.linear) for each in earlier if each.linear)
        if not len(reduction.means):
            return None
        response, sds = Response.of(table), reduction.norms / math.sqrt(reduction.n)
        inputs = Inputs.of(table.columns, linear.kept, reduction.means, sds, response.weights)
        task = TrainingSet.of(inputs(table.columns, slice(None)), response, loss)
        shape = self.max_units, self.max_layers, self.activation == "polynomial"
        pool = grow_networks(task, *shape, options.request, options.is_greedy)
        if not pool.networks:
            return None
        networks = Networks(loss, inputs, pool).piloted()
        terms = network_terms([each.net for each in pool.networks], linear.terms, inputs)
        if pool.task.is_scale:
            band = band_around(response.values - response.offset, 0)
        else:
            band = band_around(networks.values, 2 * pool.task.guess.unit)
        return NetworkDesign(terms, linear.kept, table.encoder, networks.loss, networks, band)


@dataclass(frozen=True)
class NetworkDesign(Design):
    networks: Networks
    band: tuple[float, float]

    @property
    def input_names(self) -> list[str]:
        return []  # They are among those of the linear models.

    def under(self, loss: Loss) -> Self:
        return replace(self, loss=loss, networks=replace(self.networks, loss=loss))

    def space(self, criterion: Criterion) -> Space:
        fits = self.networks.pool.networks
        costs = np.array([architecture_nats(each.net) - each.log_copies for each in fits])
        costs = costs if criterion.codes_models else np.full(len(fits), math.log(len(fits)))
        return Space.of_singles(self.terms.columns, self.terms.inputs, costs, is_whole=False)

    def problem(
        self, space: Space, criterion: Criterion, code: InterceptCode | None
    ) -> problems.NetworkProblem:
        kind: Callable[..., problems.NetworkProblem] = criterion.pick(
            summed=problems.SummedNetworkProblem,
            best_point=problems.RootNetworkProblem,
            penalised=problems.PenalisedNetworkProblem,
        )
        return kind(space, self.networks, criterion, code)

    def component(self, found: SearchResult) -> NetworkComponent:
        terms, units = self.terms, (self.kept, found.problem.scales, self.band)
        features = Features(self.encoder, terms.names, terms.column_names, *units)
        return NetworkComponent(found, terms, features, self.loss, Network.family)
