"""The networks that a search has gathered, and the distortion that they are to be weighed under."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from mdlprior.distortions.loss import FittedValues, Loss
from mdlprior.lists.network.fitting.task import TrainingSet
from mdlprior.lists.network.fitting.training import Trained
from mdlprior.lists.network.inputs import Inputs
from mdlprior.lists.network.net import Net
from mdlprior.runtime.arrays import Floats


class NetFunction(NamedTuple):
    """A network, with the distortion's σ if it has one."""

    net: Net
    sigma: float | None


class NetPool(NamedTuple):
    task: TrainingSet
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

    def fitted(self, net: Net, sigma: float | None) -> FittedValues:
        task = self.pool.task
        return FittedValues(
            task.response, task.predictor(net)[: task.n_rows], sigma, len(net.kinds)
        )

    def piloted(self) -> Networks:
        """With the practical λ of squared or absolute error, from the best network."""
        return replace(self, loss=self.loss.piloted(self.fitted(self.pool.networks[0].net, None)))

    @property
    def values(self) -> Floats:
        """The best network's on the training rows, less any offset."""
        fit = self.fitted(self.pool.networks[0].net, None)
        return fit.f - fit.response.offset
