"""Sentences that the summaries of regressions and densities share."""

from mdlprior.messages import counted

_NOTATION = {
    "·h(": "h(v) is v where that is positive, and else 0.",
    "ramp(": "ramp(x, a, b) rises in a line from 0 at a to 1 at b, and is flat on both sides.",
    "clip(": "clip(x) holds a few far-out rows at the end of the others' range.",
}


def rows_used(n_obs: int, n: float, n_dropped: int) -> str:
    text = counted(n_obs, "row")
    if abs(n - n_obs) > 1e-10 * n:
        text += f" with total weight {n:,.10g}"
    return text + f" ({n_dropped:,} more dropped for missing values)" * bool(n_dropped)


def notation(equation: str) -> list[str]:
    return [note for mark, note in _NOTATION.items() if mark in equation]


def weight_of_best(label: str, weight: float) -> str:
    share = f"{100 * weight:.2g}%" if weight < 0.01 else f"{weight:.1%}"
    return f"Best model: {label}. It has {share} of the weight"
