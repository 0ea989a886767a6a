"""Axes, colours and labels that the plots share."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

BLUE, ORANGE, GREY, PALE = "#2a6fb0", "#d9701e", "#555555", "#d9d9d9"
SQUARE = 4.6, 4.4  # In inches, with room for the y label.
PANELS_ACROSS = 3  # More would be too narrow on a page.
MOST_ROWS = 50  # More labelled rows would not fit on a page.
_LONGEST = 42  # A longer label would take over half of the figure.


def axes(ax: Any, rows: int = 0, size: tuple[float, float] = (6.4, 4)) -> Any:
    """The user's, or new ones with room for so many labelled rows."""
    if ax is None:
        from matplotlib import pyplot

        size = (7.5, 1.3 + 0.2 * max(rows, 5)) if rows else size
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def panels(count: int) -> Any:
    """New axes that share their y axis: one, or an array of them."""
    from matplotlib import pyplot

    width, height = min(count, PANELS_ACROSS), math.ceil(count / PANELS_ACROSS)
    figure = pyplot.figure(figsize=(1 + 3 * width, 0.6 + 2.4 * height), layout="constrained")
    grid = figure.subplots(height, width, sharey=True, squeeze=False).ravel()
    for spare in grid[count:]:
        spare.remove()
    return grid[0] if count == 1 else grid[:count]


def text(name: object) -> str:
    """A user's name, shortened in the middle, and never read as mathematics."""
    name = " ".join(str(name).split())
    name = name if len(name) <= _LONGEST else f"{name[: _LONGEST // 2]}…{name[1 - _LONGEST // 2 :]}"
    return name.replace("$", r"\$")


def label_rows(ax: Any, names: Iterable[object], total: int) -> None:
    """The first at the top."""
    labels = [*map(text, names)]
    ax.set_yticks(np.arange(len(labels)), labels, fontsize=8)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    if total > len(labels):
        ax.set_title(f"The first {len(labels)} of {total:,}", fontsize=9, loc="right")
