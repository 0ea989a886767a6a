"""The losses. Each file holds one, and `named` and `choose` pick among them."""

from pkgutil import resolve_name

import numpy as np

from mdlprior.data.table import Table
from mdlprior.distortions.absolute import Absolute
from mdlprior.distortions.custom import Custom, Distortion
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.logistic import Binomial, Logistic
from mdlprior.distortions.loss import Loss
from mdlprior.distortions.squared import Squared
from mdlprior.messages import check_option, quoted

__all__ = ["Absolute", "Binomial", "Distortion", "Loss", "Squared", "choose", "named"]

# Each is a file here, and a class in it. Its `name` is what the user asks for.
_REGISTERED = (
    "gaussian.Gaussian",
    "logistic.Logistic",
    "poisson.Poisson",
    "negative_binomial.NegativeBinomial",
    "gamma.GammaLoss",
    "squared.Squared",
    "absolute.Absolute",
    "zero_one.ZeroOne",
)
_CLASSES = [resolve_name(f"{__name__}.{path}") for path in _REGISTERED]
_LOSSES: dict[str, Loss] = {each.name: each() for each in _CLASSES}


def named(distortion: object) -> Loss | None:
    """The loss that the user's option means, or None if the response is to decide."""
    if isinstance(distortion, Loss):
        return distortion
    if isinstance(distortion, Distortion):
        return Custom(distortion)
    if isinstance(distortion, type) and issubclass(distortion, Loss | Distortion):
        raise TypeError(f"distortion must be an object, not a class: {distortion.__name__}().")
    if distortion == "binomial":
        raise ValueError(
            "For two classes, use distortion='logistic'. For counts of successes, use "
            "distortion=mp.Binomial(trials)."
        )
    check_option("distortion", distortion, ["auto", *_LOSSES])
    return _LOSSES.get(str(distortion))


def choose(table: Table) -> Loss:
    values = table.response
    if table.classes and len(table.classes) > 2:
        raise ValueError(
            f"The response {table.response_name!r} must hold numbers or two classes, but it has "
            f"{len(table.classes):,} classes: {quoted(table.classes, 4)}. Merge some, or set one "
            "against the rest. If the classes are amounts, convert them with .astype(float)."
        )
    has_two = len(np.unique(values[:100])) <= 2 and len(np.unique(values)) == 2
    return Logistic() if has_two else Gaussian()
