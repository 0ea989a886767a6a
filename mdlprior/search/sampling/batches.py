"""Means of the chains' credits, with their standard errors by batch means."""

import numpy as np

from mdlprior.runtime.arrays import Floats, Ints

N_BATCHES = 64  # In all chains: few enough to be long, and enough to know an error to 10%.
_DISAGREEMENT = 4.0  # Chain means this many times more variable than their batches imply are real.


class Batches:
    def __init__(self, n_chains: int, n_terms: int) -> None:
        self.per_chain = max(N_BATCHES // n_chains, 4)
        self.sums = np.empty((n_chains, 0, n_terms))
        self.sweeps = np.empty(0, dtype=int)

    def add(self, credits: Floats, sweeps: int) -> None:
        """Take in sums over (chain, batch, term), each from this many sweeps."""
        self.sums = np.concatenate([self.sums, credits], axis=1)
        self.sweeps = np.append(self.sweeps, np.full(credits.shape[1], sweeps))
        if len(self.sweeps) > 8 * self.per_chain:
            self.sums, self.sweeps = self._regrouped(4 * self.per_chain)

    def _regrouped(self, count: int) -> tuple[Floats, Ints]:
        """The same sums in at most `count` batches of about equal length."""
        middles = np.cumsum(self.sweeps) - self.sweeps / 2
        starts = np.unique(middles * count // self.sweeps.sum(), return_index=True)[1]
        return np.add.reduceat(self.sums, starts, axis=1), np.add.reduceat(self.sweeps, starts)

    @property
    def length(self) -> int:
        """The sweeps of each chain."""
        return int(self.sweeps.sum())

    @property
    def chain_means(self) -> Floats:
        return self.sums.sum(axis=1) / self.length

    @property
    def errors(self) -> Floats:
        sums, sweeps = self._regrouped(self.per_chain)
        means, total = self.chain_means, len(sums) * self.length
        gaps = sums - means.mean(axis=0) * sweeps[:, None]
        squares = (gaps**2 / sweeps[:, None]).sum(axis=(0, 1))
        variances = squares / (len(sums) * len(sweeps) - 1) / total
        between = means.var(axis=0, ddof=1) / len(means)
        dof = max(len(sums) * (len(sweeps) - 1), 1)
        within = (squares / total - between * (len(means) - 1)) / dof
        variances = np.where(between > _DISAGREEMENT * within, between, variances)
        return np.hypot(np.sqrt(variances), self.least_error)

    @property
    def least_error(self) -> float:
        """A state rarer than one sweep in all may have gone unseen."""
        return 0.5 / (len(self.sums) * self.length)


def r_hat(means: Floats) -> float:
    """Gelman and Rubin's ratio for the worst term, from inclusion over (chain, term).

    A small floor steadies it for sure terms.
    """
    within = (means * (1 - means)).mean(axis=0) + 1e-3
    return float(np.sqrt(1 + (means.var(axis=0, ddof=1) / within).max(initial=0)))
