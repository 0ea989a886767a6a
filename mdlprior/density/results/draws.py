"""Independent draws of a density, each seen at points that stand for the average."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from mdlprior.density.models.law import LineLaw
from mdlprior.density.results.members import Member, Members
from mdlprior.runtime.arrays import Floats, log_sum

_NODES, _JOINT_NODES, _MODELS = 1024, 4096, 64


class Draw(NamedTuple):
    member: Member
    log_ratios: Floats
    """Of its density to the average's, at the nodes."""
    logs: Floats
    """Its log density at the other places."""


def nodes_of(members: Members, rng: np.random.Generator) -> Floats:
    """Each has an equal share of the average."""
    if isinstance(average := members.average, LineLaw):
        return average.quantiles(special.logit((np.arange(_NODES) + 0.5) / _NODES))
    return average.draw(_JOINT_NODES, rng)


def draws(
    members: Members, nodes: Floats, others: Floats, count: int, rng: np.random.Generator
) -> Iterator[Draw]:
    """In the order of their models. The nodes normalise each."""
    weighted = members.standing_for_all(_MODELS)
    x, size = np.concatenate([nodes, others], axis=-1), nodes.shape[-1]
    average = members.average.logpdf(nodes)
    weights = np.array([weight for weight, _ in weighted])
    for (_, member), some in zip(
        weighted, rng.multinomial(count, weights / weights.sum()), strict=True
    ):
        grid = member.grid(members.summary)
        products = member.catalogue and member.catalogue.some(member.model)
        for _ in range(some):
            base, coefficients = grid.decode(
                grid.mode + rng.standard_normal(len(grid.mode)) @ grid.deviations
            )
            with np.errstate(all="ignore"):
                logs = base.logpdf(x) + (
                    coefficients @ products(base.uniforms(x)) if products else 0
                )
            logs = np.fmax(logs, -1e300)
            logs -= log_sum(logs[:size] - average) - np.log(size)
            yield Draw(member, logs[:size] - average, logs[size:])
