"""The index of resolvability, and the bounds on risk that rest on it. Every code sums to s ≤ 1."""

import math
from typing import NamedTuple

from mdlprior.distortions.loss import Loss


class Bound(NamedTuple):
    """On the grid estimator's squared Hellinger risk or regret; or why there is none."""

    value: float = math.nan
    l1: float = math.nan
    reason: str = ""


def resolvability(loss: Loss, lam: float, n: float, regret: float, nats: float) -> float:
    """The paper's [13] or [14], at a function with this regret and code length."""
    return regret + lam * (math.sqrt(nats / n) if loss.uses_root else nats / n)


def bound(loss: Loss, lam: float, n: float, index: float) -> Bound:
    width = loss.width
    if loss.is_likelihood:
        if lam <= 1:
            return Bound(
                reason=f"For a likelihood no bound holds unless lam > 1, and it is {lam:g}."
            )
        return Bound(max(1, 1 / (lam - 1)) * index, math.sqrt(2 * lam / (lam - 1) * index))
    if width is None:
        return Bound(reason="A bound needs a loss with a known range: give the distortion bounds.")
    if loss.uses_root:
        if lam < (least := width / math.sqrt(2)) * (1 - 1e-12):
            return Bound(reason=f"The bound needs lam ≥ {least:.4g}, and it is {lam:g}.")
        return Bound(index + 2 * width * math.sqrt(math.pi / (2 * n)))
    share = width**2 / lam
    if share >= 2:
        return Bound(reason=f"The bound needs lam > {width**2 / 2:.4g}, and it is {lam:g}.")
    values = [index * share / -math.expm1(-share * (1 - share / 2))]
    if share < 0.6:
        alpha = share / (1 - 2 * share / 3)
        values.append((index * (1 + alpha) + 4 * lam / n) / (1 - alpha))
    return Bound(min(values))
