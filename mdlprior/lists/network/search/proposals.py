"""Which new units and connections would most improve a network, by its loss's quadratic."""

from collections.abc import Callable

import numpy as np

from mdlprior.lists.network.fitting.task import TrainingSet
from mdlprior.lists.network.fitting.training import Trained
from mdlprior.lists.network.net import OUTWARD, Net, activation
from mdlprior.runtime.arrays import Floats, slices

_BLOCK = 2048
_TRIALS, _SHORTLIST = 160, 48
_WIDEST = 24
_EDGE_PRICE = 2.0


class Proposals:
    """Scores use every row. Distances from the network's own directions use the first block."""

    def __init__(self, task: TrainingSet, trained: Trained, rng: np.random.Generator) -> None:
        self.task, self.trained, self.net, self.rng = task, trained, trained.net, rng
        slopes, curvatures = (
            task.derivatives(task.predictor(self.net), trained.log_sigma) * task.arrays[1]
        )
        self.pulls, curvatures = (
            -slopes * task.guess.unit,
            np.maximum(curvatures, 0) * task.guess.unit**2,
        )
        x = task.x[:, :_BLOCK]
        trace, curvatures = (
            self.net.trace(x),
            curvatures[:_BLOCK] * (curvatures.sum() / (curvatures[:_BLOCK].sum() or 1)),
        )
        self.nodes, self.deltas, self.roots = (
            np.vstack([x, trace.units]),
            trace.deltas,
            np.sqrt(curvatures),
        )
        jacobian = self.net.jacobian(x, trace) * self.roots
        hessian = jacobian @ jacobian.T + np.diag(trained.sds[self.net.kinds] ** -2)
        self.basis = (
            np.linalg.inv(np.linalg.cholesky(hessian + 1e-12 * np.diag(hessian.diagonal())))
            @ jacobian
        )

    def _sum(self, part: Callable[[Floats, Floats, Floats], Floats]) -> Floats:
        """Over the blocks of rows, of a function of the nodes, the deltas and the pulls."""
        total = part(self.nodes, self.deltas, self.pulls[:_BLOCK])
        for rows in slices(len(self.pulls), _BLOCK)[1:]:
            trace = self.net.trace(self.task.x[:, rows])
            total += part(
                np.vstack([self.task.x[:, rows], trace.units]), trace.deltas, self.pulls[rows]
            )
        return total

    def _pick(
        self, columns: Floats, scores: Floats, sds: Floats, prices: Floats, count: int, bar: float
    ) -> list[tuple[int, float]]:
        """In turn, the columns that gain most, with their weights."""
        columns = columns * self.roots
        inside = columns @ self.basis.T
        spreads = (
            np.maximum(
                np.einsum("cr,cr->c", columns, columns) - np.einsum("cp,cp->c", inside, inside), 0
            )
            + sds**-2
        )
        picks: list[tuple[int, float]] = []
        axes = np.empty((0, len(scores)))
        for _ in range(min(count, len(scores))):
            gains = scores**2 / (2 * spreads) - np.log(spreads * sds**2) / 2 - prices
            gains[[each for each, _ in picks]] = -np.inf
            best = int(np.nan_to_num(gains, nan=-np.inf).argmax())
            if not gains[best] > bar:
                break
            picks.append((best, scores[best] / spreads[best]))
            axis = (
                columns @ columns[best] - inside @ inside[best] - axes[:, best] @ axes
            ) / np.sqrt(spreads[best])
            scores = scores - axis * scores[best] / np.sqrt(spreads[best])
            spreads, axes = np.maximum(spreads - axis**2, sds**-2), np.vstack([axes, axis])
        return picks

    def connected(self, count: int) -> Net | None:
        """With up to so many more connections, if any promises to pay."""
        net = self.net
        scores = self._sum(lambda nodes, deltas, pulls: (deltas * pulls) @ nodes.T)
        sizes = np.square(self.deltas * self.roots) @ np.square(self.nodes).T + 1e-300
        targets, sources = np.nonzero(net.allowed & ~net.links)
        best = np.argsort(-(scores**2 / sizes)[targets, sources], kind="stable")[: 2 * _SHORTLIST]
        targets, sources = targets[best], sources[best]
        is_new = (sources < net.first_unit) & ~np.isin(sources, net.used)
        prices = is_new * np.log(net.first_unit) + 0.5
        sds = self.trained.sds[net.kinds_of(targets, sources)]
        picks = self._pick(
            self.deltas[targets] * self.nodes[sources],
            scores[targets, sources],
            sds,
            prices,
            count,
            0.0,
        )
        links, chosen = net.links.copy(), [each for each, _ in picks]
        links[targets[chosen], sources[chosen]] = True
        return net.relinked(links) if picks else None

    def widened(self, count: int, most_layer: int) -> Net:
        """With so many more units, from the best of many trial ones."""
        net, trials = self.net, self._trials(most_layer)

        def columns(nodes: Floats) -> Floats:
            return activation(
                trials.astype(np.float32) @ nodes.astype(np.float32), net.is_polynomial
            )

        scores = self._sum(lambda nodes, _, pulls: columns(nodes) @ pulls)
        prices, sds = (
            _EDGE_PRICE * np.count_nonzero(trials, axis=1),
            np.full(len(trials), self.trained.sds[OUTWARD]),
        )
        picks = self._pick(
            columns(self.nodes), scores, sds, prices * self.rng.uniform(0, 1), count, -np.inf
        )
        # Deep units go in first, since each new unit moves the columns of those after it.
        for row, weight in sorted(picks, key=lambda pick: -np.flatnonzero(trials[pick[0]]).max()):
            inward = np.pad(trials[row], (0, net.n_units - self.net.n_units))
            net = net.with_unit(inward, 0.02 * weight)
        return net

    def _trials(self, most_layer: int) -> Floats:
        """Rows of weights. Each unit curvatures at a training row, with a random steepness."""
        rng, directions = self.rng, self._directions(most_layer)
        directions = directions[rng.permutation(np.resize(np.arange(len(directions)), _TRIALS))]
        some = self.nodes[:, rng.integers(min(self.task.n_rows, _BLOCK), size=64)]
        sums = directions @ some
        steepness = np.exp(rng.uniform(0, 2.2, len(sums))) / (6 if self.net.is_polynomial else 1)
        steepness /= np.maximum(sums.std(axis=1), 0.1 * np.abs(directions).max(axis=1)) + 1e-300
        directions[:, 0] = -sums[np.arange(len(sums)), rng.integers(64, size=len(sums))] + 1e-9
        return directions * steepness[:, None]

    def _directions(self, most_layer: int) -> Floats:
        """Lone inputs, pairs, the residual's own axes, and sums that the network already forms."""
        net, rng, first = self.net, self.rng, self.net.first_unit
        moments = self._sum(lambda nodes, _, pulls: (nodes[:first] * pulls) @ nodes[:first].T)
        slope, curvatures, axes = moments[0, 1:], moments[1:, 1:], np.eye(first - 1)
        interest = np.abs(slope) + np.abs(curvatures).max(axis=1)
        wide = np.sort(
            np.argsort(-interest * (1 + np.isin(np.arange(1, first), net.used)), kind="stable")[
                :_WIDEST
            ]
        )
        values, vectors = np.linalg.eigh(curvatures[np.ix_(wide, wide)])
        vectors = vectors[:, np.argsort(-np.abs(values))[:3]].T
        vectors *= np.sign(vectors.sum(axis=1, keepdims=True) + 1e-9)
        dense = np.vstack([vectors, slope[wide], net.matrix[-1, 1:first][wide]]) @ axes[wide]
        sparse = dense * (np.abs(dense) > 0.35 * np.abs(dense).max(axis=1, keepdims=True))
        i, j = np.unravel_index(
            np.argsort(-np.abs(np.tril(curvatures, -1)), axis=None, kind="stable")[:4],
            curvatures.shape,
        )
        active = net.used[1:] - 1 if len(net.used) > 2 else wide
        mixed = sum(axes[rng.choice(active, 12)] * rng.normal(size=(12, 1)) for _ in range(2))
        flat = np.vstack(
            [
                axes[wide[:10] if len(wide) <= 10 else rng.choice(wide, 10)],
                dense,
                sparse,
                axes[i] + axes[j],
                axes[i] - axes[j],
                mixed,
            ]
        )
        own = net.matrix[:-1][net.layers <= most_layer]
        parts = [np.pad(flat, [(0, 0), (1, net.n_units)]), own, own * rng.normal(1, 0.5, own.shape)]
        if net.n_units and most_layer > 1:  # A deeper unit curvatures what the output now adds up.
            reach = np.append(np.ones(first), net.layers < most_layer)
            parts.append(np.eye(len(reach))[first:][net.layers < most_layer][:6])
            parts += [
                np.tile(net.matrix[-1] * reach, (6, 1)),
                net.matrix[-1] * reach * (rng.random((6, len(reach))) < 0.6),
            ]
        directions = np.vstack(parts)
        directions[:, 0] = 0
        sizes = np.abs(directions).max(axis=1, keepdims=True)
        return (directions / np.maximum(sizes, 1e-300))[sizes[:, 0] > 1e-9]
