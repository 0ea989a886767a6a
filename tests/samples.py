"""Real and simulated tables for the tests."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
REFERENCE = json.loads((HERE / "data/reference.json").read_text())


def load(name):
    return pd.read_csv(next(HERE.parent.glob(f"*/data/{name}.csv")))


def correlated(n, p, slopes=(), seed=0, correlation=0.5):
    """Columns x0, x1, … with correlation^|i − j|, and y from the first few with unit noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    y = 2 + X[:, : len(slopes)] @ np.array(slopes, dtype=float) + rng.normal(size=n)
    return pd.DataFrame(X + 1, columns=[f"x{j}" for j in range(p)]).assign(y=y)


def mixed(n=80, seed=0):
    """Numbers a, b, c and d, and text factors f and g."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    frame["f"] = rng.permutation(np.resize(["lo", "mid", "top"], n))
    frame["g"] = rng.permutation(np.resize(["u", "v"], n))
    signal = 0.5 * frame.a + 0.6 * (frame.f == "top") + 0.4 * frame.a * frame.b
    return frame.assign(y=signal + rng.normal(size=n))


def weights_by_terms(fit):
    names = fit.models["term"].values
    rows = zip(fit.models["includes"].values, fit.models["weight"].values, strict=True)
    return {frozenset(names[held].tolist()): weight for held, weight in rows}
