"""One restart: rounds that add units, refit, and then connect and prune while the code shortens."""

import math
from dataclasses import dataclass, field

import numpy as np

from mdlprior.lists.network.net import Net
from mdlprior.lists.network.search.proposals import Proposals
from mdlprior.lists.network.search.pruning import pruned, without_unit
from mdlprior.lists.network.training import NetFit, train
from mdlprior.lists.network.training_set import TrainingSet

_STEPS, _TOLERANCE = 30, 0.1  # Fits here only rank networks, and the next fit carries on from them.
_PATIENCE, _GAIN = 3, 1.0  # New units are random, so a few rounds may gain less than so many nats.
_CLEAR_LEAD = 20.0  # In nats. A dense start is slow to prune, so a narrow lead is not worth it.
_MOST_WEIGHTS = 600  # A step takes time in proportion to their square, for each row.
_MOST_REFITS = 8  # A dense start begins far from its mode, so one fit's steps are too few.


@dataclass
class Restart:
    rng: np.random.Generator
    most_units: int
    most_layers: int
    current: NetFit
    loss_to_beat: float = math.inf
    """A whole start goes on only if its corrected loss comes to be clearly below this."""
    best: NetFit | None = None
    """It has a hidden unit."""
    best_by_size: dict[tuple[int, int], NetFit] = field(default_factory=dict)
    """For each number of units and of connections."""
    patience: int = _PATIENCE
    n_idle: int = 0
    n_fits: int = 0
    n_rounds: int = 0
    has_given_up: bool = False

    @property
    def is_done(self) -> bool:
        is_spent = self.n_idle >= self.patience or self.n_rounds > self.most_units + 8
        return self.has_given_up or is_spent

    @property
    def log_mass(self) -> float:
        return self.best.log_mass if self.best else -math.inf

    @property
    def size(self) -> int:
        return self.current.net.n_weights

    def afresh(self) -> Restart:
        """From its best network, for other rows."""
        start = NetFit(self.current.net, self.current.log_sigma, self.current.sds)
        return Restart(self.rng, self.most_units, self.most_layers, start, patience=2)

    @np.errstate(all="ignore")  # A trial unit may overflow, and is then passed over.
    def advance(self, data: TrainingSet) -> Restart:
        here, before = self.current, self.log_mass
        if here.hessian is None and here.net.n_units:
            return self._converged(data)
        if here.hessian is None:
            here = self._train(data, here.net, here)
        if here.hessian is None:
            self.has_given_up = True
            return self
        is_full = here.net.n_weights > min(_MOST_WEIGHTS, data.n / 2, data.n_rows / 3)
        if here.net.n_units and (is_full or here.net.n_units >= self.most_units):
            unit = int(self.rng.integers(here.net.n_units))
            here = self._train(data, without_unit(here, unit), here)
        # Units may pay only in pairs or threes, so each failure adds more at once.
        count = 1 if is_full else 1 + here.net.n_units // 4 + self.n_idle
        count = min(count, self.most_units - here.net.n_units)
        if here.hessian is not None:
            wider = Proposals(data, here, self.rng).widened(count, self.most_layers)
            self._refine(data, self._train(data, wider, here))
        self.current = self.best or here
        self.n_idle = 0 if self.log_mass > before + _GAIN else self.n_idle + 1
        self.n_rounds += 1
        return self

    def _converged(self, data: TrainingSet) -> Restart:
        """A network that was given is fit until it stops gaining."""
        here = self.current
        for _ in range(_MOST_REFITS):
            before, here = here, self._train(data, here.net, here)
            if here.hessian is None or here.log_mass < before.log_mass + 5 * _GAIN:
                break
        if here.corrected_loss > self.loss_to_beat - _CLEAR_LEAD:
            self.best, self.best_by_size = None, {}
        else:
            self._refine(data, here)
        self.current, self.has_given_up = self.best or self.current, self.best is None
        return self

    def _refine(self, data: TrainingSet, here: NetFit) -> None:
        if here.hessian is None:
            return
        net = Proposals(data, here, self.rng).connected(4 + here.net.n_weights // 3)
        linked = self._train(data, net or here.net, here)
        here = self._pruned(data, linked if linked.hessian is not None else here)
        while here.net.n_units > 1:
            fewer = self._train(data, without_unit(here, int(here.scores.argmin())), here)
            if not fewer.log_mass > here.log_mass - 3:
                break
            fewer = self._pruned(data, fewer)
            if not fewer.log_mass > here.log_mass:
                break
            here = fewer

    def _pruned(self, data: TrainingSet, here: NetFit) -> NetFit:
        most = here.net.n_weights
        for _ in range(6):
            net, n_gone = pruned(here, most)
            if not n_gone:
                break
            trial = self._train(data, net, here)
            if trial.log_mass > here.log_mass:
                here = trial
            elif not (most := n_gone // 3):
                break
        return here

    def _train(self, data: TrainingSet, net: Net, last: NetFit) -> NetFit:
        fit = train(data, net, last, _STEPS, _TOLERANCE)
        self.n_fits += 1
        if net.n_units and fit.log_mass > -math.inf:
            if fit.log_mass > self.log_mass:
                self.best = fit
            size = net.n_units, net.n_connections
            if size not in self.best_by_size or fit.log_mass > self.best_by_size[size].log_mass:
                self.best_by_size[size] = fit
        return fit
