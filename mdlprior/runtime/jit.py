"""How kernels are compiled.

Kernels release the GIL and allocate nothing: their callers hand them every array. That lets
plain threads run them in parallel, and spares the reference counting on each inner call.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import overload, register_jitable

from mdlprior.runtime.cache import KernelCache

_njit: Any = numba.njit  # Its type hints omit the lower-level options.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},  # Infinities keep their meaning.
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and keep it on disk where that is possible."""
    dispatcher = _njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable.
        dispatcher._cache = KernelCache(function)  # noqa: SLF001 (Numba has no setter)
    return cast(Function, dispatcher)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, _njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Paste a routine into its callers. Nested routines are compiled again at every depth."""
    return cast(Function, _njit(inline="always", **_OPTIONS)(function))


def anywhere[Function: Callable[..., Any]](function: Function) -> Function:
    """Leave a formula as plain Python, for arrays, and let kernels use it too."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def dispatched[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call the method of this name on a named tuple, their first argument.

    A kernel is then compiled, and cached, once for each class of tuple. The function's own body
    serves when the JIT is off.
    """

    options: Any = {"forceinline": True, **_OPTIONS}

    @overload(function, jit_options=options, strict=False)
    def _(owner: Any, *arguments: Any) -> Any:
        return getattr(owner.instance_class, function.__name__)

    return function


class _CompileNotice(event.Listener):
    """Says, once in a process, why a call that compiles is slow."""

    given = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("mdlprior.") and not self.given:
            self.given = True
            logging.getLogger("mdlprior").warning(
                "mdlprior is compiling its kernels for this machine. "
                "That takes a few seconds, and later runs reuse them."
            )

    def on_end(self, ended: event.Event) -> None:
        """Nothing is said when compiling ends."""


event.register("numba:compile", _CompileNotice())
