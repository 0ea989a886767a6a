"""A file holds no code. These are the parts of a result that the user's own code goes into."""

import numbers
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mdlprior.api.training import Training
from mdlprior.data.expansion import Expansion
from mdlprior.data.functions import Functions
from mdlprior.data.scope import FORMULA_VERSION, Scope
from mdlprior.data.transforms import is_harmless
from mdlprior.data.variables import Variables
from mdlprior.distortions.custom import Callback, Custom, Distortion
from mdlprior.distortions.loss import Guess
from mdlprior.lists.candidates.functions import Candidates
from mdlprior.messages import MDLWarning, quoted, warn
from mdlprior.runtime.arrays import Floats
from mdlprior.storage.graph import Kind

_CONSTANTS = numbers.Real | np.generic | str | list | tuple | dict | range | np.ndarray
_PROBES = 16


class WithheldError(ValueError):
    """The file is sound, but needs something from the user."""


@dataclass(frozen=True)
class Supplied:
    functions: Mapping[Any, Any] = field(default_factory=dict)
    distortion: Distortion | None = None
    trust: bool = False

    @property
    def kinds(self) -> dict[str, Kind]:
        return {
            "training": Kind.of(Training)._replace(build=_training),
            "formula": Kind(Expansion, _formula_fields, self._formula),
            "candidates": Kind(
                Candidates,
                lambda own: {"names": list(own.functions), "bits": own.bits},
                lambda names, bits: Candidates(self._named(names), bits),
            ),
            "functions": Kind(Functions, _functions_fields, self._functions),
            "custom": Kind(
                Custom,
                lambda own: {"name": type(own.own).__name__, "start": own.start},
                lambda name, start: Custom(self._own(name), start),
            ),
            "custom formula": Kind(
                Callback,
                lambda own: {"has_sigma": own.has_sigma, "guess": own.guess},
                self._callback,
            ),
        }

    def _named(self, names: Iterable[str]) -> dict[str, Callable]:
        given = {str(name): function for name, function in self.functions.items()}
        if missing := [name for name in names if name not in given]:
            raise WithheldError(
                f"This result uses your own {quoted(missing)}, and a file holds no code. Pass "
                f"them by name: mp.load(path, functions={{{missing[0]!r}: ...}})."
            )
        return {name: given[name] for name in names}

    def _own(self, name: str) -> Distortion:
        if type(self.distortion).__name__ != name or self.distortion is None:
            raise WithheldError(
                f"This result uses your own distortion, and a file holds no code. Pass it: "
                f"mp.load(path, distortion={name}())."
            )
        return self.distortion

    def _callback(self, has_sigma: bool, guess: Guess) -> Callback:
        return Callback(self._own(type(self.distortion).__name__).loss, has_sigma, guess)

    def _functions(self, names: list[str], are_votes: bool, dimensions: int | None) -> Functions:
        return Functions(self._named(names), are_votes, dimensions)

    def _formula(
        self,
        terms: list[list[list[str]]],
        aliases: dict[str, str],
        constants: dict[str, Any],
        own_names: list[str],
        inputs: Variables,
        row_dependent: tuple[str, ...],
        probes: Floats,
        version: int = 1,
    ) -> Expansion:
        parts, scope = [code for term in terms for code, _ in term], Scope(aliases)
        values = {*constants, *(f"_column{j}_" for j in range(len(aliases)))}
        if not self.trust and (risky := [code for code in parts if not is_harmless(code, values)]):
            shown = "; ".join(map(scope.readable, dict.fromkeys(risky)))
            raise WithheldError(
                f"The saved formula would run code that is not on the list of transforms: "
                f"{shown!r}. If you trust the file, use mp.load(path, trust=True)."
            )
        scope = Scope(aliases, constants | self._named(own_names), version)
        expansion = Expansion.of_factors(terms, scope, inputs, row_dependent)
        found, reach = _probes(expansion), 1e-9 * np.abs(probes).max(initial=0, axis=-1)
        if found.shape != probes.shape or (np.abs(found - probes) > reach[..., None]).any():
            raise WithheldError(
                "The saved formula gives other values than it did when it was fitted. Check the "
                "functions that it calls."
            )
        if outdated := expansion.outdated:
            _warn_of_old_meaning(outdated)
        return expansion


def _training(**fields: Any) -> Training:
    """A file holds the response's values and name, but not its formula."""
    training = Training(**fields)
    name = training.response_name
    if training.formula_version < FORMULA_VERSION and re.search(r"\bexp10\(", name):
        _warn_of_old_meaning([name])
    return training


def _warn_of_old_meaning(factors: list[str]) -> None:
    example = " There exp10(x) was x**10, not 10**x." * any("exp10(" in each for each in factors)
    warn(
        f"This result comes from a release that computed {quoted(factors)} wrongly.{example} "
        "It still predicts as it did. Fit it again to get the right values.",
        MDLWarning,
    )


def _formula_fields(expansion: Expansion) -> dict[str, Any]:
    terms, scope = expansion.factors, expansion.scope
    own = scope.own_in(code for term in terms for code, _ in term)
    constants = {name: value for name, value in own.items() if isinstance(value, _CONSTANTS)}
    return {
        "terms": terms,
        "aliases": scope.aliases,
        "constants": constants,
        "own_names": [name for name in own if name not in constants],
        "inputs": expansion.inputs,
        "row_dependent": expansion.row_dependent,
        "probes": _probes(expansion),
        "version": scope.version,
    }


def _probes(expansion: Expansion) -> Floats:
    """Its columns on a few of the training rows."""
    if expansion.row_dependent:
        return np.empty((0, 0))
    count = expansion.inputs.n_rows
    return np.asarray(
        expansion(expansion.inputs.at(np.arange(0, count, count // _PROBES + 1))).values
    )


def _functions_fields(functions: Functions) -> dict[str, Any]:
    return {
        "names": list(functions.by_name),
        "are_votes": functions.are_votes,
        "dimensions": functions.array_dimensions,
    }
