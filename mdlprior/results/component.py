"""One list's share of a result, for regressions and densities alike."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from mdlprior.fitting.problem import Assessment
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.search.result import Scored


class Inclusion(NamedTuple):
    """The weight, within one list, of the models that have each of some terms or inputs."""

    names: list[str]
    shares: Floats
    errors: Floats | float = 0.0


class Component(ABC):
    """Its models are padded rows of positions among its own `terms`."""

    @property
    @abstractmethod
    def log_mass(self) -> float:
        """ln of the sum of 2^−bits over its models. Every component of a result is on one scale."""

    @property
    @abstractmethod
    def best(self) -> Scored:
        """Its heaviest models, with their log masses on that scale."""

    @property
    @abstractmethod
    def terms(self) -> Inclusion: ...

    @property
    @abstractmethod
    def inputs(self) -> Inclusion: ...

    @abstractmethod
    def costs(self, models: Ints) -> Floats:
        """The models' own code lengths, in nats."""

    @abstractmethod
    def assess(self, models: Ints) -> Assessment: ...

    @abstractmethod
    def labels(self, models: Ints) -> list[str]: ...
