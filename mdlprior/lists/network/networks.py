"""The list of networks, and its pool of trained ones on the training rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mdlprior.codes.grids import InterceptCode
from mdlprior.criteria import Criterion
from mdlprior.data.limits import check_cells
from mdlprior.data.table import Table
from mdlprior.data.terms import Terms
from mdlprior.distortions.loss import Loss, Response
from mdlprior.fitting.space import Space
from mdlprior.lists.linear.subsets import Linear
from mdlprior.lists.model_list import Design, ModelList, band_around
from mdlprior.lists.network import problem as problems
from mdlprior.lists.network.code import architecture_nats
from mdlprior.lists.network.component import NetworkComponent
from mdlprior.lists.network.inputs import Inputs
from mdlprior.lists.network.net import Net
from mdlprior.lists.network.search.multistart import NetworkPool, grow_networks
from mdlprior.lists.network.training_set import TrainingSet
from mdlprior.lists.predictor import Features
from mdlprior.lists.series.pool import generated_terms
from mdlprior.messages import check_integer, check_option, counted
from mdlprior.runtime.arrays import Ragged
from mdlprior.search.options import Options
from mdlprior.search.result import SearchResult

# A search copies the inputs a few times, and holds the square matrix of their products.
_MOST_CELLS, _MOST_COLUMNS = 3 * 10**8, 2000
_MOST_UNITS = 64  # By default. It bounds the rounds of a restart, and so its time.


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
        data = TrainingSet.of(inputs(table.columns, slice(None)), response, loss)
        shape = self.max_units or _MOST_UNITS, self.max_layers, self.activation == "polynomial"
        pool = grow_networks(data, *shape, options.request, options.is_greedy)
        if not pool.fits:
            return None
        best = data.fitted(pool.fits[0].net)
        terms = _terms([fit.net for fit in pool.fits], linear.terms, inputs)
        if data.is_scale:
            band = band_around(response.values - response.offset, 0)
        else:
            band = band_around(best.f - response.offset, 2 * data.guess.unit)
        loss = loss.piloted(best)
        return NetworkDesign(terms, linear.kept, table.encoder, loss, inputs, pool, band)


@dataclass(frozen=True)
class NetworkDesign(Design):
    inputs: Inputs
    pool: NetworkPool
    band: tuple[float, float]

    @property
    def input_names(self) -> list[str]:
        return []  # They are among those of the linear models.

    def space(self, criterion: Criterion) -> Space:
        fits = self.pool.fits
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
        return kind(space, self.loss, self.inputs, self.pool, criterion, code)

    def component(self, found: SearchResult) -> NetworkComponent:
        terms, units = self.terms, (self.kept, found.problem.scales, self.band)
        features = Features(self.encoder, terms.names, terms.column_names, *units)
        return NetworkComponent(found, terms, features, self.loss, Network.family)


def _terms(nets: list[Net], linear: Terms, inputs: Inputs) -> Terms:
    """Each network is a term, whose columns are those of its direct path."""
    count, owners = len(inputs.means), np.zeros(len(inputs.means), dtype=int)
    owners[linear.columns.items] = linear.columns.owners
    used = (linear.inputs.take(owners[inputs.columns[net.used[1:] - 1]]).items for net in nets)
    columns = Ragged.of(np.flatnonzero(net.links[-1, 1 : 1 + count]) for net in nets)
    return generated_terms(linear, [*map(_name, nets)], columns, Ragged.of(map(np.unique, used)))


def _name(net: Net) -> str:
    """Such as 'network 5-6-1, 19 connections': its inputs, each layer's units, and its output."""
    widths = "-".join(map(str, [len(net.used) - 1, *np.bincount(net.layers)[1:], 1]))
    kind = "polynomial network" if net.is_polynomial else "network"
    return f"{kind} {widths}, {counted(net.n_connections, 'connection')}"
