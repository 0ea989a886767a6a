"""A file holds no code. These are the parts of a result that the user's own code goes into."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mdlprior.data.saving import WithheldError
from mdlprior.data.scope import ALIAS, SavedScope, Scope
from mdlprior.data.transforms import is_harmless
from mdlprior.distortions import Distortion
from mdlprior.lists.candidates.functions import Candidates
from mdlprior.messages import quoted


@dataclass(frozen=True)
class Supplied:
    functions: Mapping[Any, Any] = field(default_factory=dict)
    distortion: Distortion | None = None
    trust: bool = False

    def named(self, names: Iterable[str]) -> dict[str, Callable]:
        given = {str(name): function for name, function in self.functions.items()}
        if missing := [name for name in names if name not in given]:
            raise WithheldError(
                f"This result uses your own {quoted(missing)}, and a file holds no code. Pass "
                f"them by name: mp.load(path, functions={{{missing[0]!r}: ...}})."
            )
        return {name: given[name] for name in names}

    def candidates(self, functions: Iterable[str], bits: list[float] | None) -> Candidates:
        return Candidates(self.named(functions), bits)

    def own_distortion(self, name: str) -> Distortion:
        if type(self.distortion).__name__ != name or self.distortion is None:
            raise WithheldError(
                f"This result uses your own distortion, and a file holds no code. Pass it: "
                f"mp.load(path, distortion={name}())."
            )
        return self.distortion

    def scope(self, codes: Iterable[str], saved: SavedScope) -> Scope:
        """For a saved formula's factors, once it is known that they may run."""
        aliases, constants = saved["aliases"], saved["constants"]
        values = {*filter(str.isidentifier, constants), *filter(ALIAS.fullmatch, aliases)}
        if not self.trust and (risky := [code for code in codes if not is_harmless(code, values)]):
            shown = "; ".join(map(Scope(aliases).readable, dict.fromkeys(risky)))
            raise WithheldError(
                f"The saved formula would run code that is not on the list of transforms: "
                f"{shown!r}. If you trust the file, use mp.load(path, trust=True)."
            )
        return Scope(aliases, constants | self.named(saved["own_names"]), saved["version"])
