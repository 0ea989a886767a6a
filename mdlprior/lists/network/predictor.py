"""The fitted numbers of networks. For its uncertainty, each is taken as linear in its weights."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mdlprior.data.encoder import NewRows
from mdlprior.lists.network.inputs import Inputs
from mdlprior.lists.network.net import Net
from mdlprior.lists.predictor import DrawBatch, Features, Posterior, Predictor, Spread
from mdlprior.runtime.arrays import PAD, Floats, Ints, stack
from mdlprior.storage.group import Group

_MOST_UNITS = (
    2**12
)  # Far above what a search can train, so that a file cannot ask for a huge matrix.


@dataclass(frozen=True)
class NetworkPredictor(Predictor):
    inputs: Inputs
    nets: list[Net]

    kind = "network"
    block_rows = 2**13  # A few dozen inputs of so many rows stay in the cache.

    def values(self, rows: NewRows, block: slice) -> Floats:
        x, count = self.inputs(rows.columns, block), block.stop - block.start
        return self.features.in_users_units(np.array([net(x)[:count] for net in self.nets]))

    def saved(self) -> Group:
        return _with_inputs(with_nets(super().saved(), self.nets), self.inputs)

    @classmethod
    def loaded(cls, group: Group, features: Features) -> NetworkPredictor:
        inputs = _loaded_inputs(group, features)
        nets = loaded_nets(group, len(inputs.columns))
        return cls(*cls.shared_fields(group, features), inputs, nets)


@dataclass(frozen=True)
class NetworkPosterior(Posterior):
    inputs: Inputs
    nets: list[Net]
    models: Ints
    roots: Floats
    """Over (network, basis vector, connection): each covariance is rootᵀ·root."""
    t_dofs: Floats
    noises: Floats
    """What each network adds to the variance of f."""
    sigmas: Floats | None
    log_sigma_sd: float
    is_point: bool
    """Whether each network is one grid point, so that draws do not vary its weights."""

    kind = "network"

    @property
    def dofs(self) -> Floats:
        return self.t_dofs

    @property
    def cells(self) -> int:
        return 4 * self.roots.shape[2]

    def _root(self, i: int) -> Floats:
        size = len(self.nets[i].kinds)
        return self.roots[i, :size, :size]

    def spread(self, rows: NewRows, block: slice, centre: float, unit: float) -> Spread:
        x, scales, parts = self.inputs(rows.columns, block), self.features.scales, []
        low, high = (np.array(self.features.band) - scales.centre) / scales.unit
        for i, net in enumerate(self.nets):
            trace = net.trace(x)
            variances = np.square(self._root(i) @ net.jacobian(x, trace)).sum(axis=0)
            variances = variances.clip(1e-24, (high - low) ** 2) + self.noises[i]
            parts.append([trace.output.clip(low, high), variances])
        means, variances = np.array(parts).swapaxes(0, 1)[..., : block.stop - block.start]
        factor = scales.unit / unit
        return Spread(
            means * factor + (scales.centre - centre) / unit, *[variances * factor**2] * 2
        )

    def draw(self, count: int, rng: np.random.Generator) -> list[DrawBatch]:
        counts = rng.multinomial(count, self.weights)
        return [self._draw(i, some, rng) for i, some in enumerate(counts.tolist()) if some]

    def _draw(self, i: int, count: int, rng: np.random.Generator) -> DrawBatch:
        net, root, sigmas = self.nets[i], self._root(i), None
        steps = rng.standard_normal((count, len(root))) @ root * (not self.is_point)
        direct = net.direct(len(self.features.column_names))
        weights, columns = (net.weights + steps)[:, direct], net.edges[1][direct[1:]] - 1
        if self.sigmas is not None:
            sigmas = self.sigmas[i] * np.exp(rng.standard_normal(count) * self.log_sigma_sd)
        models, columns = (np.tile(each, (count, 1)) for each in (self.models[i], columns))
        values = partial(self._near, net, steps)
        return DrawBatch(models, columns, weights[:, 1:], weights[:, 0], sigmas, values)

    def _near(self, net: Net, steps: Floats, rows: NewRows, block: slice) -> Floats:
        x = self.inputs(rows.columns, block)
        trace = net.trace(x)
        return (trace.output + steps @ net.jacobian(x, trace))[:, : block.stop - block.start]

    def saved(self) -> Group:
        return _with_inputs(with_nets(super().saved(), self.nets), self.inputs).add(
            term_index=("member term_slot", self.models),
            covariance_root=("member basis connection", self.roots),
            dof=("member", self.t_dofs),
            added_variance=("member", self.noises),
            sigma=None if self.sigmas is None else ("member", self.sigmas),
            log_sigma_sd=self.log_sigma_sd,
            is_point=self.is_point,
        )

    @classmethod
    def loaded(cls, group: Group, features: Features) -> NetworkPosterior:
        inputs = _loaded_inputs(group, features)
        return cls(
            *cls.shared_fields(group, features),
            inputs,
            loaded_nets(group, len(inputs.columns)),
            group.padded("term_index", "member term_slot", len(features.term_names)),
            group.floats("covariance_root", "member basis connection"),
            group.floats("dof", "member"),
            group.floats("added_variance", "member"),
            group.defined("sigma", "member") if "sigma" in group else None,
            group.number("log_sigma_sd"),
            bool(group.number("is_point")),
        )


def with_nets(group: Group, nets: list[Net]) -> Group:
    return group.add(
        is_polynomial=nets[0].is_polynomial,
        layer=("member unit", stack([net.layers[None] for net in nets])),
        target=("member connection", stack([net.edges[0][None] for net in nets])),
        source=("member connection", stack([net.edges[1][None] for net in nets])),
        strength=("member connection", stack([net.weights[None] for net in nets], fill=0)),
    )


def loaded_nets(group: Group, n_inputs: int) -> list[Net]:
    nets, strengths = [], group.floats("strength", "member connection")
    layers = group.padded("layer", "member unit", _MOST_UNITS)[:, :_MOST_UNITS]
    targets = group.padded("target", "member connection", layers.shape[1] + 1)
    sources = group.padded("source", "member connection", 1 + n_inputs + layers.shape[1])
    for own, target, source, strength in zip(layers, targets, sources, strengths, strict=True):
        own, is_held = own[own != PAD], target != PAD
        links = np.zeros((len(own) + 1, 1 + n_inputs + len(own)), dtype=bool)
        links[target[is_held], source[is_held]] = True
        net = Net(np.zeros(links.shape), links, own, bool(group.number("is_polynomial")))
        if (links & ~net.allowed).any() or not links[:, 0].all():
            raise ValueError("A network's connections do not follow its layers.")
        nets.append(net.at(strength[is_held]))
    return nets


def _with_inputs(group: Group, inputs: Inputs) -> Group:
    constants = "constant squashed", inputs.asinh_constants[..., 0]
    return group.add(squashed_column=("squashed", inputs.heavy_tailed), squash=constants)


def _loaded_inputs(group: Group, features: Features) -> Inputs:
    means, sds, *_ = features.scales
    squashed = group.indices("squashed_column", "squashed", len(means))
    squashes = group.floats("squash", "constant squashed", constant=4)
    return Inputs(features.kept, means, sds, squashed, squashes[..., None])
