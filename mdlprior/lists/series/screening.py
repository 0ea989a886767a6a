"""Which terms would most improve a model: its terms times one more factor, or with one changed."""

import numpy as np

from mdlprior.lists.series.dictionary import Dictionary
from mdlprior.lists.series.factors import Products
from mdlprior.lists.series.working import BLOCK_CELLS, WorkingResponse
from mdlprior.runtime.arrays import PAD, Floats, Ints, slices, stack, tidy

# A round draws so many parents, of which some are from outside the model; factors to multiply them
# by; factors to try alone; and variants of each factor. Its time is in proportion to these.
_PARENTS, _NEW_PARENTS, _FACTORS, _LONE_FACTORS, _VARIANTS = 32, 4, 160, 384, 12
_WAVE_CELLS = 10**6  # Waves × rows: a wave shows only near its own frequency, so many are tried.
_SAMPLE_ROWS = 1000  # Distances from the model's span only rank the terms, so they may be rough.
_LEAST_SUPPORT = 4.0  # In rows, counted by the spread of a term's squares. Fewer fit outliers.
_RESOLVED = 2e-5  # In single precision, of a term's squared length outside the model.
_NO_PARENT = np.full((1, 1), PAD)


class Screening:
    """Products with the residual use every row. Distances from the model's span use a sample."""

    def __init__(
        self,
        dictionary: Dictionary,
        working: WorkingResponse,
        model: Ints,
        rng: np.random.Generator,
    ) -> None:
        self.dictionary, self.working, self.model, self.rng = dictionary, working, model, rng
        members, count = Products(dictionary.factors, model), len(working.counts)
        gram, means = working.gram(members)
        lengths = gram.lengths
        scaled = gram.products / np.outer(lengths, lengths) + 1e-13 * np.eye(len(model))
        slopes = np.linalg.solve(scaled, gram.pulls / lengths) / lengths
        residuals = working.response - (means[-1] - slopes @ means[:-1])
        for rows in slices(count, BLOCK_CELLS // (len(model) + 1)):
            residuals[rows] -= slopes @ members(working.x[:, rows])
        variance = 1.0
        if gram.squares is not None:
            squares = max(working.weights @ residuals**2, 1e-11 * gram.squares)
            variance = squares / max(gram.n - len(model) - 1, 1)
        explained = float(slopes @ gram.pulls) / variance
        self.g = max(explained / len(model), 4.0) if len(model) else gram.n
        """About the best g."""
        unit = working.weights.mean()
        self.scores = (working.weights * residuals / np.sqrt(variance * unit)).astype(np.float32)

        size = max(_SAMPLE_ROWS, 16 * len(model))
        self.sample: Ints | slice = slice(None)
        if count > 1.5 * size:
            self.sample = np.sort(rng.choice(count, size, replace=False, shuffle=False))
        self.x = np.ascontiguousarray(working.x[:, self.sample])
        self.share = self.x.shape[1] / count
        roots = np.sqrt(working.weights[self.sample] / unit)
        span = np.vstack([roots, (members(self.x) - means[:-1, None]) * roots])
        self.roots = roots.astype(np.float32)
        self.basis = (np.linalg.qr(span.T)[0].T * roots).astype(np.float32, order="C")

    def gains(self, parents: Ints, others: Ints) -> Floats:
        """The nats of loss that each product would save, over (parent, other)."""
        first, second = (Products(self.dictionary.factors, terms) for terms in (parents, others))
        left, left_sizes = _unit(first(self.x, dtype=np.float32))
        right, right_sizes = _unit(second(self.x, dtype=np.float32))
        if self.share == 1:
            along = (left * self.scores) @ right.T
        else:
            along = np.zeros((len(parents), len(others)))
            for rows in slices(len(self.scores), BLOCK_CELLS // len(others)):
                x = self.working.x[:, rows]
                scored = first(x, dtype=np.float32) * self.scores[rows]
                along += scored @ second(x, dtype=np.float32).T
            along /= np.outer(left_sizes, right_sizes)
        spanned = (left[:, None] * self.basis).reshape(-1, self.x.shape[1]) @ right.T
        inside = np.square(spanned, out=spanned).reshape(len(parents), -1, len(others)).sum(axis=1)
        left, right = left**2, right**2
        counts = self.working.counts[self.sample].astype(np.float32)
        lengths = (left * self.roots**2) @ right.T
        support = ((left * counts) @ right.T) ** 2 / ((left**2 * counts) @ (right**2).T + 1e-30)
        outside = np.maximum(lengths - inside, 0) + _RESOLVED * lengths + 1e-30
        return np.where(support >= _LEAST_SUPPORT, along**2 * self.share / (2 * outside), -np.inf)

    def additions(self, count: int) -> Ints:
        """The best new terms: at most two for each parent and variable."""
        dictionary, model = self.dictionary, self.model
        inverse_masses, axes = dictionary.inverse_masses, dictionary.factors["axis"]
        n_waves = dictionary.has_waves * max(_WAVE_CELLS // len(self.scores), 2 * _LONE_FACTORS)
        lone = self._draw(inverse_masses, max(_LONE_FACTORS, 3 * dictionary.n_axes, n_waves))
        found = [self._products(_NO_PARENT, lone)]
        if dictionary.most_order > 1:
            boosts = np.ones(len(dictionary.axes), dtype=np.float32)
            boosts[axes[model[model != PAD]]] = dictionary.n_axes**-0.5
            chosen = self._draw(inverse_masses * boosts[axes], _FACTORS)
            found.append(self._products(self._parents(), chosen))
        terms = stack([part[0] for part in found])
        values = np.concatenate([part[1] for part in found])
        return terms[np.argsort(-values, kind="stable")[:count]]

    def _draw(self, inverse_masses: Floats, count: int) -> Ints:
        """Without replacement, with chances in inverse proportion."""
        keys = inverse_masses * self.rng.standard_exponential(len(inverse_masses), np.float32)
        return np.sort(np.argpartition(keys, min(count, len(keys) - 1))[:count])

    def _parents(self) -> Ints:
        """Terms of the model, whole or less a factor, and a few that it lacks."""
        dictionary = self.dictionary
        own = stack([self.model, *_less_one_factor(self.model)])
        orders = (own != PAD).sum(axis=1)
        own = np.unique(own[(orders > 0) & (orders < dictionary.most_order)], axis=0)
        own = own[self._draw(np.ones(len(own)), _PARENTS - _NEW_PARENTS)] if len(own) else own
        new = self._draw(dictionary.inverse_masses**3, max(_PARENTS // 2 - len(own), _NEW_PARENTS))
        return stack([own, new[:, None]])

    def _products(self, parents: Ints, chosen: Ints) -> tuple[Ints, Floats]:
        dictionary = self.dictionary
        values = self.gains(parents, chosen[:, None]) - dictionary.factor_costs[chosen]
        starts = np.flatnonzero(np.diff(dictionary.factors["axis"][chosen], prepend=PAD))
        groups, picks = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(chosen))), []
        for _ in range(max(2, 16 // len(starts))):
            best = np.maximum.reduceat(values, starts, axis=1)[:, groups]
            is_best = (values == best) & (values > -np.inf)
            picks.append((*np.nonzero(is_best), values[is_best]))
            values[is_best] = -np.inf
        rows, columns, found = map(np.concatenate, zip(*picks, strict=True))
        terms = tidy(np.column_stack([parents[rows], chosen[columns]]))
        is_new = (parents[rows] != chosen[columns, None]).all(axis=1) & dictionary.admits(terms)
        terms, found = terms[is_new], (found + dictionary.factor_costs[chosen[columns]])[is_new]
        return terms, found - dictionary.costs(terms)

    def variants(self, each: int) -> Ints:
        """For each factor of each term, the best `each` terms with a like factor in its place."""
        dictionary, model = self.dictionary, self.model
        rows, places = (np.repeat(part, _VARIANTS) for part in np.nonzero(model != PAD))
        if not len(rows):
            return model
        old, terms = model[rows, places], model[rows]
        steps = np.ceil(np.exp(self.rng.uniform(0, 5, len(rows))) - 1)
        steps *= self.rng.choice([-1, 1], len(rows))
        new = np.clip(old + steps.astype(int), 0, len(dictionary.factors) - 1)
        new = np.where(dictionary.factors["axis"][new] == dictionary.factors["axis"][old], new, old)
        terms[np.arange(len(rows)), places] = new
        values = self.gains(_NO_PARENT, terms)[0] - dictionary.factor_costs[new]
        values[(new == old) | ~dictionary.admits(terms)] = -np.inf
        best = np.argsort(-values.reshape(-1, _VARIANTS), axis=1)[:, :each]
        best = (best + np.arange(0, len(rows), _VARIANTS)[:, None]).T.ravel()
        shorter = stack(_less_one_factor(model))
        return stack([terms[best[values[best] > -np.inf]], shorter[dictionary.admits(shorter)]])


def _less_one_factor(terms: Ints) -> list[Ints]:
    return [tidy(np.delete(terms, place, axis=1)) for place in range(terms.shape[1])]


def _unit(values: Floats) -> tuple[Floats, Floats]:
    """Rows with a largest size of 1, and their former sizes."""
    sizes = np.maximum(np.maximum(values.max(axis=1), -values.min(axis=1)), 1e-30)
    values /= sizes[:, None]
    return values, sizes
