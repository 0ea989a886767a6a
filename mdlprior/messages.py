"""Warnings, and the wording that error messages share."""

import difflib
import inspect
import math
import numbers
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

_IS_MUTED = ContextVar("is_muted", default=False)
_RAISED: ContextVar[type | None] = ContextVar("raised", default=None)


class MDLWarning(UserWarning):
    """The base of every warning that mdlprior gives."""


class DroppedRowsWarning(MDLWarning):
    """Rows with a missing value were left out."""


class DroppedTermWarning(MDLWarning):
    """Terms that carry no information were left out."""


class PointMassWarning(MDLWarning):
    """One value is far commoner than a density would make it."""


class SearchWarning(MDLWarning):
    """A search's budget ended before it reached its goal."""


def muted() -> AbstractContextManager[None]:
    """For refits, which would repeat the fit's own warnings."""
    return _setting(_IS_MUTED, True)


def raising(category: type[MDLWarning]) -> AbstractContextManager[None]:
    """For callers to whom this warning is an error."""
    return _setting(_RAISED, category)


@contextmanager
def _setting(variable: ContextVar, value: object) -> Iterator[None]:
    """Unlike a warnings filter, it holds in this thread alone."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def warn(message: str, category: type[MDLWarning]) -> None:
    """Warn, pointing at the user's own line."""
    if category is _RAISED.get():
        raise category(message)
    if _IS_MUTED.get():
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("mdlprior.", "functools")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def quoted(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted and joined."""
    shown = [repr(str(name)) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(count: int, noun: str) -> str:
    """A count with its noun: '1 row', '2 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: object, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers the nearest known name. By default, it otherwise lists them."""
    by_key = {option.strip().casefold(): option for option in known}
    near = difflib.get_close_matches(str(name).strip().casefold(), by_key, n=1)
    if near:
        return f"Did you mean {by_key[near[0]]!r}?"
    return otherwise or f"Use {quoted(by_key.values())}."


def check_option(argument: str, value: object, options: Sequence[str]) -> None:
    """Refuse a value that is not one of the named options."""
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{argument}={value!r} is not an option. {suggestion(value, options)}")


def check_flag(argument: str, value: object) -> None:
    """Refuse a value that is neither true nor false."""
    if value not in (True, False):
        raise TypeError(f"{argument} must be True or False, not {value!r}.")


def check_integer(argument: str, value: object, least: int, most: float = math.inf) -> None:
    """Refuse a value that is not a whole number within these ends."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{argument} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{argument} must be at least {least}, not {value}.")
    if int(value) > most:
        raise ValueError(f"{argument} must be at most {most:,}, not {int(value):,}.")


def check_between(argument: str, value: object, low: float, high: float) -> None:
    """Refuse a value that is not a number strictly between the two ends."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{argument} must be a number, not {value!r}.")
    if not low < float(value) < high:
        raise ValueError(f"{argument} must be above {low:g} and below {high:g}, not {value}.")
