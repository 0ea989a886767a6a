"""The options of a call as JSON. It names the public classes and arguments, which do not change."""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from fractions import Fraction
from typing import Any, cast

import numpy as np

from mdlprior import distortions, search
from mdlprior.codes.prior import Prior
from mdlprior.distortions import Distortion, Loss
from mdlprior.distortions.custom import Custom
from mdlprior.distortions.loss import Guess
from mdlprior.lists.linear.subsets import Linear
from mdlprior.lists.network.networks import Network
from mdlprior.lists.series.polynomial import Polynomial
from mdlprior.lists.series.spline import Spline
from mdlprior.lists.series.trigonometric import Trigonometric
from mdlprior.runtime.workers import Workers
from mdlprior.search.options import Options
from mdlprior.search.result import Request

_LISTS = Linear, Network, Polynomial, Spline, Trigonometric
_SEARCHES = search.Exhaustive, search.BranchAndBound, search.Sampling, search.Greedy
_CLASSES: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (Prior, *_LISTS, *_SEARCHES)
}


def as_json(options: Options, **own: object) -> str:
    """`own` are the arguments that only `select` or `select_density` has."""
    request = options.request
    shared = {
        "criterion": options.criterion_name,
        "prior": options.given_prior,
        "lam": options.given_lam,
        "integration": options.integration,
        "search": options.search,
        "top": request.top,
        "seed": request.seed,
        "n_jobs": request.workers.n_jobs,
        "progress": request.workers.progress,
    }
    return json.dumps(shared | own, default=_plain)


def saved_loss(loss: Loss) -> dict[str, Any]:
    """The fields that a loss does not show are those that a pilot fit sets."""
    shown = (each.name for each in fields(loss) if each.repr)
    return {"name": loss.name, "arguments": {name: getattr(loss, name) for name in shown}}


def loaded_loss(name: str, arguments: dict[str, Any]) -> Loss:
    if name == Custom.name:
        return Custom(arguments["own"], Guess(*arguments["start"]))
    return replace(cast(Loss, distortions.named(name)), **arguments)


def _plain(value: Any) -> Any:
    """A class becomes an object whose key `()` holds its name. A function is left out."""
    if isinstance(value, Distortion):
        return {"()": "Distortion", "arguments": {"name": type(value).__name__}}
    if is_dataclass(value):
        arguments = {each.name: getattr(value, each.name) for each in fields(value)}
        return {"()": type(value).__name__, "arguments": arguments}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Fraction | np.floating):
        return float(value)
    return None if callable(value) else np.asarray(value).tolist()


def of_json(text: str, **classes: Callable[..., Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The fields of `Options`, and the other arguments. `classes` builds what needs user code."""

    def built(plain: dict[str, Any]) -> Any:
        if plain.keys() != {"()", "arguments"} or not isinstance(plain["()"], str):
            return plain
        return (_CLASSES | classes)[plain["()"]](**plain["arguments"])

    given = json.loads(text, object_hook=built)
    workers = Workers(given.pop("n_jobs"), None, given.pop("progress"))
    request = Request(given.pop("top"), given.pop("seed"), workers)
    shared = map(given.pop, ("criterion", "prior", "lam", "integration", "search"))
    return (*shared, request), given
