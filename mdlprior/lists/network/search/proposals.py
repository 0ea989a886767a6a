"""Which new units and connections would most improve a network, by its loss's quadratic."""

from collections.abc import Callable

import numpy as np

from mdlprior.lists.network.net import OUTWARD, Net, activation
from mdlprior.lists.network.training import NetFit
from mdlprior.lists.network.training_set import TrainingSet
from mdlprior.runtime.arrays import Floats, slices

_BLOCK = 2048  # Distances only rank the proposals, so this many rows are enough for them.
# So many trial units, new connections and inputs to a unit are tried. More are surer and slower.
_TRIALS, _SHORTLIST, _WIDEST = 160, 96, 24
_EDGE_PRICE = 2.0  # Roughly the nats that code a connection, so that sparse units are preferred.


class Proposals:
    """Scores use every row. Distances from the network's own directions use the first block."""

    def __init__(self, data: TrainingSet, fit: NetFit, rng: np.random.Generator) -> None:
        self.data, self.fit, self.net, self.rng = data, fit, fit.net, rng
        derivatives = data.derivatives(data.predictor(self.net), fit.log_sigma)
        slopes, curvatures = derivatives * data.arrays[1]
        self.residuals = -slopes * data.guess.unit
        curvatures = np.maximum(curvatures, 0) * data.guess.unit**2
        x, some = data.x[:, :_BLOCK], curvatures[:_BLOCK]
        trace = self.net.trace(x)
        self.nodes, self.deltas = np.vstack([x, trace.units]), trace.deltas
        self.roots = np.sqrt(some * (curvatures.sum() / (some.sum() or 1)))
        jacobian = self.net.jacobian(x, trace) * self.roots
        hessian = jacobian @ jacobian.T + np.diag(fit.sds[self.net.kinds] ** -2)
        factor = np.linalg.cholesky(hessian + 1e-12 * np.diag(hessian.diagonal()))
        self.basis = np.linalg.inv(factor) @ jacobian

    def _sum(self, part: Callable[[Floats, Floats, Floats], Floats]) -> Floats:
        """Over the blocks of rows, of a function of the nodes, the deltas and the residuals."""
        total = part(self.nodes, self.deltas, self.residuals[:_BLOCK])
        for rows in slices(len(self.residuals), _BLOCK)[1:]:
            trace = self.net.trace(self.data.x[:, rows])
            nodes = np.vstack([self.data.x[:, rows], trace.units])
            total += part(nodes, trace.deltas, self.residuals[rows])
        return total

    def _pick(
        self, columns: Floats, scores: Floats, sds: Floats, prices: Floats, count: int, least: float
    ) -> list[tuple[int, float]]:
        """In turn, the columns that gain most, with their weights."""
        columns = columns * self.roots
        inside = columns @ self.basis.T
        outside = np.einsum("cr,cr->c", columns, columns) - np.einsum("cp,cp->c", inside, inside)
        precisions = np.maximum(outside, 0) + sds**-2
        picks: list[tuple[int, float]] = []
        axes = np.empty((0, len(scores)))
        for _ in range(min(count, len(scores))):
            gains = scores**2 / (2 * precisions) - np.log(precisions * sds**2) / 2 - prices
            gains[[each for each, _ in picks]] = -np.inf
            best = int(np.nan_to_num(gains, nan=-np.inf).argmax())
            if not gains[best] > least:
                break
            picks.append((best, scores[best] / precisions[best]))
            axis = columns @ columns[best] - inside @ inside[best] - axes[:, best] @ axes
            axis /= np.sqrt(precisions[best])
            scores = scores - axis * scores[best] / np.sqrt(precisions[best])
            precisions, axes = np.maximum(precisions - axis**2, sds**-2), np.vstack([axes, axis])
        return picks

    def connected(self, count: int) -> Net | None:
        """With up to so many more connections, if any promises to pay."""
        net = self.net
        scores = self._sum(lambda nodes, deltas, residuals: (deltas * residuals) @ nodes.T)
        sizes = np.square(self.deltas * self.roots) @ np.square(self.nodes).T + 1e-300
        targets, sources = np.nonzero(net.allowed & ~net.links)
        best = np.argsort(-(scores**2 / sizes)[targets, sources], kind="stable")[:_SHORTLIST]
        targets, sources = targets[best], sources[best]
        is_new = (sources < net.first_unit) & ~np.isin(sources, net.used)
        prices = is_new * np.log(net.first_unit) + 0.5
        sds = self.fit.sds[net.kinds_of(targets, sources)]
        columns = self.deltas[targets] * self.nodes[sources]
        picks = self._pick(columns, scores[targets, sources], sds, prices, count, 0.0)
        links, chosen = net.links.copy(), [each for each, _ in picks]
        links[targets[chosen], sources[chosen]] = True
        return net.relinked(links) if picks else None

    def widened(self, count: int, most_layer: int) -> Net:
        """With so many more units, from the best of many trial ones."""
        net, trials = self.net, self._trials(most_layer)

        def columns(nodes: Floats) -> Floats:
            sums = trials.astype(np.float32) @ nodes.astype(np.float32)
            return activation(sums, net.is_polynomial)

        scores = self._sum(lambda nodes, _, residuals: columns(nodes) @ residuals)
        prices = _EDGE_PRICE * np.count_nonzero(trials, axis=1) * self.rng.uniform(0, 1)
        sds = np.full(len(trials), self.fit.sds[OUTWARD])
        picks = self._pick(columns(self.nodes), scores, sds, prices, count, -np.inf)
        # Deep units go in first, since each new unit moves the columns of those after it.
        for row, weight in sorted(picks, key=lambda pick: -np.flatnonzero(trials[pick[0]]).max()):
            inward = np.pad(trials[row], (0, net.n_units - self.net.n_units))
            net = net.with_unit(inward, 0.02 * weight)
        return net

    def _trials(self, most_layer: int) -> Floats:
        """Rows of weights. Each unit is centred on a training row, with a random steepness."""
        rng, directions = self.rng, self._directions(most_layer)
        directions = directions[rng.permutation(np.resize(np.arange(len(directions)), _TRIALS))]
        some = self.nodes[:, rng.integers(min(self.data.n_rows, _BLOCK), size=64)]
        sums = directions @ some
        steepness = np.exp(rng.uniform(0, 2.2, len(sums))) / (6 if self.net.is_polynomial else 1)
        steepness /= np.maximum(sums.std(axis=1), 0.1 * np.abs(directions).max(axis=1)) + 1e-300
        directions[:, 0] = -sums[np.arange(len(sums)), rng.integers(64, size=len(sums))] + 1e-9
        return directions * steepness[:, None]

    def _directions(self, most_layer: int) -> Floats:
        """Lone inputs, pairs, the residual's own axes, and sums that the network already forms."""
        net, rng, first = self.net, self.rng, self.net.first_unit
        moments = self._sum(
            lambda nodes, _, residuals: (nodes[:first] * residuals) @ nodes[:first].T
        )
        slope, curvatures, axes = moments[0, 1:], moments[1:, 1:], np.eye(first - 1)
        interest = np.abs(slope) + np.abs(curvatures).max(axis=1)
        interest *= 1 + np.isin(np.arange(1, first), net.used)
        wide = np.sort(np.argsort(-interest, kind="stable")[:_WIDEST])
        values, vectors = np.linalg.eigh(curvatures[np.ix_(wide, wide)])
        vectors = vectors[:, np.argsort(-np.abs(values))[:3]].T
        vectors *= np.sign(vectors.sum(axis=1, keepdims=True) + 1e-9)
        dense = np.vstack([vectors, slope[wide], net.matrix[-1, 1:first][wide]]) @ axes[wide]
        sparse = dense * (np.abs(dense) > 0.35 * np.abs(dense).max(axis=1, keepdims=True))
        pairs = np.argsort(-np.abs(np.tril(curvatures, -1)), axis=None, kind="stable")[:4]
        i, j = np.unravel_index(pairs, curvatures.shape)
        active = net.used[1:] - 1 if len(net.used) > 2 else wide
        mixed = sum(axes[rng.choice(active, 12)] * rng.normal(size=(12, 1)) for _ in range(2))
        lone = axes[wide if len(wide) <= 10 else rng.choice(wide, 10)]
        flat = np.vstack([lone, dense, sparse, axes[i] + axes[j], axes[i] - axes[j], mixed])
        own = net.matrix[:-1][net.layers <= most_layer]
        parts = [np.pad(flat, [(0, 0), (1, net.n_units)]), own, own * rng.normal(1, 0.5, own.shape)]
        if net.n_units and most_layer > 1:  # A deeper unit takes in what the output now adds up.
            reach = np.append(np.ones(first), net.layers < most_layer)
            parts.append(np.eye(len(reach))[first:][net.layers < most_layer][:6])
            output = net.matrix[-1] * reach
            parts += [np.tile(output, (6, 1)), output * (rng.random((6, len(reach))) < 0.6)]
        directions = np.vstack(parts)
        directions[:, 0] = 0
        sizes = np.abs(directions).max(axis=1, keepdims=True)
        return (directions / np.maximum(sizes, 1e-300))[sizes[:, 0] > 1e-9]
