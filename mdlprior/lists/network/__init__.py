"""Feed-forward networks: the list, one network, its inputs, and the code for its architecture."""

from dataclasses import dataclass
from typing import ClassVar

from mdlprior.messages import check_integer, check_option


@dataclass(frozen=True)
class Network:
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

    family: ClassVar[str] = "network"

    def __post_init__(self) -> None:
        if self.max_units is not None:
            check_integer("max_units", self.max_units, 1)
        check_integer("max_layers", self.max_layers, 1)
        check_option("activation", self.activation, ["logistic", "polynomial"])
