"""What the names in a formula stand for: columns, the caller's own values, and known functions."""

import ast
import importlib
import inspect
import numbers
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import length_hint
from typing import Any, TypedDict

import numpy as np

FORMULA_VERSION = 2
"""Which of `meanings.MEANINGS` a new formula has."""

ALIAS = re.compile(r"\b_column(\d+)_")
_LEARNERS = {"center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc"}
_NO_ARGUMENTS = "*()"
# Formulas use these without calling them, as in C(f, Sum) and np.pi.
_USED_UNCALLED = {"np", "contr", "Treatment", "Sum", "Helmert", "Diff", "Poly"}
# Notebooks import namesakes of the known functions from these, often by `import *`.
_LIBRARIES = """builtins math cmath numpy scipy.special sympy sklearn.preprocessing patsy
    patsy.builtins formulaic.transforms"""
_SEQUENCES = list | tuple | dict | range | np.ndarray


class SavedScope(TypedDict):
    """A scope as plain data. The values of `own_names` must come from the user again."""

    aliases: dict[str, str]
    constants: dict[str, Any]
    own_names: list[str]
    version: int


@dataclass(frozen=True)
class Scope:
    aliases: Mapping[str, str] = field(default_factory=dict)
    """From alias to column."""
    context: Mapping[str, Any] = field(default_factory=dict)
    """The caller's own functions and constants."""
    version: int = FORMULA_VERSION

    def __reduce__(self) -> tuple[Any, ...]:
        """A module cannot be pickled, so its name is."""
        modules = {
            key: each.__name__ for key, each in self.context.items() if inspect.ismodule(each)
        }
        others = {key: each for key, each in self.context.items() if key not in modules}
        return _imported, (self.aliases, others, modules, self.version)

    @property
    def known(self) -> Mapping[str, Any]:
        """The functions that need no definition by the caller."""
        from mdlprior.data.meanings import MEANINGS  # formulaic is slow to import.

        return MEANINGS[self.version]

    def readable(self, text: object) -> str:
        text = str(text).replace(f", {_NO_ARGUMENTS}", "")
        return ALIAS.sub(lambda alias: self.aliases.get(alias[0], alias[0]), text)

    def columns_in(self, code: str) -> list[str]:
        return list(dict.fromkeys(self.aliases[alias[0]] for alias in ALIAS.finditer(code)))

    def own_in(self, parts: Iterable[str]) -> dict[str, Any]:
        """The caller's own values that these factors use."""
        return {name: self.context[name] for name in _uses(parts) if name in self.context}

    def saved(self, parts: list[str], n_rows: int) -> SavedScope:
        """Only what these factors use. An array with a value for each row is no constant."""
        own, used = self.own_in(parts), set(self.columns_in(" ".join(parts)))
        constants = {
            name: value
            for name, value in own.items()
            if isinstance(value, numbers.Real | np.generic | str)
            or (isinstance(value, _SEQUENCES) and length_hint(value) != n_rows)
        }
        return SavedScope(
            aliases={alias: name for alias, name in self.aliases.items() if name in used},
            constants=constants,
            own_names=[name for name in own if name not in constants],
            version=self.version,
        )


def _imported(
    aliases: Mapping[str, str], others: dict[str, Any], modules: dict[str, str], version: int
) -> Scope:
    imported = {key: importlib.import_module(at) for key, at in modules.items()}
    return Scope(aliases, others | imported, version)


def context_of(parts: list[str], namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The caller's values that these factors mean.

    Where a known function has the same name, the caller's own function wins. Any other value wins
    only if the formula does not call it, so `scale = 2.0` leaves `scale(x)` alone.
    """
    known, uses = Scope().known, _uses(parts)
    calls = Counter(ast.unparse(call.func) for part in parts for call in _calls(ast.parse(part)))
    context = {}
    for name in sorted(uses.keys() & namespace.keys()):
        if name not in known or is_own_function(name, namespace):
            context[name] = namespace[name]
        elif not callable(namespace[name]) and name not in _USED_UNCALLED:
            if not calls[name]:
                context[name] = namespace[name]
            elif calls[name] < uses[name]:
                raise ValueError(
                    f"The formula uses {name!r} both as a function and as your variable. "
                    "Rename the variable."
                )
    return context


def is_own_function(name: str, namespace: Mapping[str, Any]) -> bool:
    """Whether the caller has such a function, other than a library's under its usual name."""
    value = namespace.get(name)
    namesakes = (getattr(sys.modules.get(each), name, None) for each in _LIBRARIES.split())
    return callable(value) and not any(value is each for each in namesakes)


def with_distinct_calls(code: str) -> str:
    """The same factor, in which no two calls that learn from the training rows read alike.

    Of equal calls, as in I(center(x) * center(x)), formulaic lets only one remember what it learnt.
    So the later ones unpack empty tuples, which `Scope.readable` hides.
    """
    tree, seen = ast.parse(code), Counter[str]()
    for call in _calls(tree):
        if ast.unparse(call.func) in _LEARNERS:
            text = ast.unparse(call)
            call.args += [ast.Starred(ast.Tuple())] * seen[text]
            seen[text] += 1
    return ast.unparse(tree) if seen.total() > len(seen) else code


def _uses(parts: Iterable[str]) -> Counter[str]:
    nodes = (node for part in parts for node in ast.walk(ast.parse(part)))
    return Counter(sorted(node.id for node in nodes if isinstance(node, ast.Name)))


def _calls(tree: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
