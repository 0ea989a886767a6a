"""The networks that a search has gathered, and the distortion that they are to be weighed under."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from mdlprior.distortions.loss import Fitted, Loss
from mdlprior.distortions.residual import ResidualLoss
from mdlprior.fitting.network.task import Task
from mdlprior.fitting.network.training import Trained
from mdlprior.models.network.inputs import Inputs
from mdlprior.models.network.net import Net
from mdlprior.runtime.arrays import Floats


class NetPool(NamedTuple):
    task: Task
    networks: list[Trained]
    """One for each architecture, heaviest first."""
    ends: list[int]
    """The architecture that each restart ended at."""
    heights: list[float]
    """The log mass that each reached."""
    n_fits: int


@dataclass(frozen=True)
class Networks:
    loss: Loss
    inputs: Inputs
    pool: NetPool

    def fitted(self, net: Net, sigma: float | None) -> Fitted:
        task = self.pool.task
        return Fitted(task.response, task.predictor(net)[: task.n_rows], sigma, len(net.kinds))

    def piloted(self) -> Networks:
        """With the practical λ of squared or absolute error, from the best network."""
        if not isinstance(self.loss, ResidualLoss):
            return self
        return replace(self, loss=self.loss.piloted(self.fitted(self.pool.networks[0].net, None)))

    @property
    def values(self) -> Floats:
        """The best network's on the training rows, less any offset."""
        fit = self.fitted(self.pool.networks[0].net, None)
        return fit.f - fit.response.offset
