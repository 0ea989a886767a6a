"""A network's graph."""

from typing import Any, NamedTuple

import numpy as np

from mdlprior.lists.network.net import Net
from mdlprior.lists.network.predictor import loaded_nets, with_nets
from mdlprior.plots.canvas import BLUE, GREY, ORANGE, axes, text
from mdlprior.storage.group import Group


class NetworkDiagram(NamedTuple):
    net: Net
    names: list[str]
    """One for each column of the net."""

    def draw(self, response: str, ax: Any) -> Any:
        return _draw(*self, response, ax)

    def saved(self) -> Group:
        return with_nets(Group.of(name=("node", np.array(self.names, dtype=object))), [self.net])

    @classmethod
    def loaded(cls, group: Group) -> NetworkDiagram:
        names = group.texts("name", "node")
        return cls(loaded_nets(group, len(names) - 1 - group.sizes["unit"])[0], names)


def _draw(net: Net, names: list[str], response: str, ax: Any) -> Any:
    from matplotlib.patches import FancyArrowPatch

    nodes = np.append(net.used[1:], np.arange(net.first_unit, net.links.shape[1] + 1))
    layers = np.concatenate([np.zeros(len(net.used) - 1, dtype=int), net.layers, [net.depth + 1]])
    ax, heights = axes(ax, max(int(1.3 * np.bincount(layers).max()), 14)), np.zeros(nodes[-1] + 1)
    for layer in range(net.depth + 2):  # Each node stands near its sources, so fewer lines cross.
        own = nodes[layers == layer]
        sizes = np.abs(net.matrix[own - net.first_unit, 1:]) if layer else None
        keys = own if sizes is None else -(sizes @ heights[1:-1]) / (sizes.sum(axis=1) + 1e-300)
        heights[own[np.argsort(keys, kind="stable")]] = 1 - (np.arange(len(own)) + 0.5) / len(own)
    places = {node: (layer, heights[node]) for node, layer in zip(nodes, layers, strict=True)}
    for row, source in zip(*net.edges, strict=True):
        if not source:
            continue
        start, end, weight = places[source], places[net.first_unit + row], net.matrix[row, source]
        width = 0.4 + 2.2 * abs(weight) / np.abs(net.matrix[row, 1:]).max()
        curve = (end[0] - start[0] > 1) * (-0.18 if start[1] > 0.5 else 0.18)
        line = FancyArrowPatch(start, end, arrowstyle="-", connectionstyle=f"arc3,rad={curve}")
        line.set(color=BLUE if weight > 0 else ORANGE, lw=width, alpha=0.65)
        line.set_linestyle("--" if curve else "-")
        ax.add_patch(line)
    ax.scatter(layers, heights[nodes], 110, "white", edgecolors=GREY, zorder=3)
    ax.set_yticks(heights[net.used[1:]], [text(names[each]) for each in net.used[1:]], fontsize=8)
    style = {"textcoords": "offset points", "ha": "center", "fontsize": 8, "zorder": 4}
    for node in nodes[layers > 0]:
        ax.annotate(response if node == nodes[-1] else names[node], places[node], (0, 8), **style)
    ax.set(xticks=[], xlim=(-0.08, net.depth + 1.3), ylim=(-0.03, 1.05))
    ax.set_xlabel("Blue: positive. Orange: negative. Dashed: skips a layer.")
    ax.spines[:].set_visible(False)
    ax.tick_params(left=False)
    return ax
