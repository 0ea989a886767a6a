"""One restart: rounds that add units, refit, and then connect and prune while the code shortens."""

import math
from dataclasses import dataclass, field

import numpy as np

from mdlprior.lists.network.fitting.task import TrainingSet
from mdlprior.lists.network.fitting.training import Trained, train
from mdlprior.lists.network.net import Net
from mdlprior.lists.network.search.proposals import Proposals
from mdlprior.lists.network.search.pruning import pruned, without_unit

_STEPS, _TOLERANCE = 30, 0.1
_PATIENCE = 3
_GAIN, _CLEAR = 1.0, 20.0
_MOST_WEIGHTS = 600
_SETTLINGS = 8


@dataclass
class Restart:
    rng: np.random.Generator
    most_units: int
    most_layers: int
    current: Trained
    best: Trained | None = None
    """It has a hidden unit."""
    met: dict[tuple, Trained] = field(default_factory=dict)
    """The best of each number of units and of connections."""
    rival: float = math.inf
    """A whole start goes on only if its fair loss comes to be clearly below this."""
    patience: int = _PATIENCE
    n_idle: int = 0
    n_fits: int = 0
    n_rounds: int = 0

    has_given_up: bool = False

    @property
    def is_done(self) -> bool:
        return (
            self.has_given_up or self.n_idle >= self.patience or self.n_rounds > self.most_units + 8
        )

    @property
    def height(self) -> float:
        return self.best.log_mass if self.best else -math.inf

    @property
    def size(self) -> int:
        return len(self.current.net.kinds)

    def afresh(self) -> Restart:
        """From its best network, for other rows."""
        start = Trained(self.current.net, self.current.log_sigma, self.current.sds)
        return Restart(self.rng, self.most_units, self.most_layers, start, patience=2)

    @np.errstate(all="ignore")  # A trial unit may overflow, and is then passed over.
    def advance(self, task: TrainingSet) -> Restart:
        if self.current.hessian is None and self.current.net.n_units:
            return self._settled(task)
        before = self.height
        here = (
            self.current
            if self.current.hessian is not None
            else self._train(task, self.current.net, self.current)
        )
        if here.hessian is None:
            self.has_given_up = True
            return self
        is_full = len(here.net.kinds) > min(_MOST_WEIGHTS, task.n / 2, task.n_rows / 3)
        if here.net.n_units and (is_full or here.net.n_units >= self.most_units):
            here = self._train(
                task, without_unit(here, int(self.rng.integers(here.net.n_units))), here
            )
        # Units may pay only in pairs or threes, so each failure adds more at once.
        count = min(
            1 if is_full else 1 + here.net.n_units // 4 + self.n_idle,
            self.most_units - here.net.n_units,
        )
        if here.hessian is not None:
            wider = self._train(
                task, Proposals(task, here, self.rng).widened(count, self.most_layers), here
            )
            self._tidy(task, wider)
        self.current = self.best or here
        self.n_idle, self.n_rounds = (
            0 if self.height > before + _GAIN else self.n_idle + 1,
            self.n_rounds + 1,
        )
        return self

    def _settled(self, task: TrainingSet) -> Restart:
        """A network that was given is trained until it stops gaining."""
        here = self.current
        for _ in range(_SETTLINGS):
            before, here = here, self._train(task, here.net, here)
            if here.hessian is None or here.log_mass < before.log_mass + 5 * _GAIN:
                break
        if here.fair_loss > self.rival - _CLEAR:
            self.best, self.met = None, {}
        else:
            self._tidy(task, here)
        self.current, self.has_given_up = self.best or self.current, self.best is None
        return self

    def _tidy(self, task: TrainingSet, here: Trained) -> None:
        if here.hessian is None:
            return
        net = Proposals(task, here, self.rng).connected(4 + len(here.net.kinds) // 3)
        linked = self._train(task, net or here.net, here)
        here = self._pruned(task, linked if linked.hessian is not None else here)
        while here.net.n_units > 1:
            fewer = self._train(task, without_unit(here, int(here.scores.argmin())), here)
            if not fewer.log_mass > here.log_mass - 3:
                break
            fewer = self._pruned(task, fewer)
            if not fewer.log_mass > here.log_mass:
                break
            here = fewer

    def _pruned(self, task: TrainingSet, here: Trained) -> Trained:
        most = len(here.net.kinds)
        for _ in range(6):
            net, n_gone = pruned(here, most)
            if not n_gone:
                break
            trial = self._train(task, net, here)
            if trial.log_mass > here.log_mass:
                here = trial
            elif not (most := n_gone // 3):
                break
        return here

    def _train(self, task: TrainingSet, net: Net, last: Trained) -> Trained:
        trained, self.n_fits = train(task, net, last, _STEPS, _TOLERANCE), self.n_fits + 1
        if net.n_units and trained.log_mass > -math.inf:
            if self.best is None or trained.log_mass > self.best.log_mass:
                self.best = trained
            size = net.n_units, net.n_connections
            if size not in self.met or trained.log_mass > self.met[size].log_mass:
                self.met[size] = trained
        return trained
