"""The method written the slow, plain way, sharing no code with the package."""

import itertools
import math

import numpy as np
import pandas as pd
from scipy import optimize, special, stats


def subsets(names, keep=lambda model: True):
    sizes = range(len(names) + 1)
    return [m for k in sizes for m in itertools.combinations(names, k) if keep(set(m))]


def hierarchical(names):
    parts = {name: set(name.split(":")) for name in names}
    return lambda model: all(p in model for t in model for p in names if parts[p] < parts[t])


def term_columns(frame, term):
    """Products of treatment-coded factors and numbers."""
    block = np.ones((len(frame), 1))
    for name in term.split(":"):
        is_number = pd.api.types.is_numeric_dtype(frame[name])
        part = frame[[name]] if is_number else pd.get_dummies(frame[name], drop_first=True)
        block = (part.to_numpy(float)[:, :, None] * block[:, None, :]).reshape(len(frame), -1)
    return block


def g_values(n, g, lam):
    if g != "mixture":
        return np.array([float(g)]), np.ones(1)
    j = np.array([j for j in range(-80, 128) if n * 2.0**j >= 4 * lam])
    masses = 1 / ((abs(j) + 1) * (abs(j) + 2))
    return n * 2.0**j, masses / masses.sum()


def model_mass(model, names, code):
    k, p = len(model), len(names)
    if isinstance(code, dict):
        return math.prod(code.get(t, 0.5) if t in model else 1 - code.get(t, 0.5) for t in names)
    size = {"sparse": min(k, p // 2), "beta-binomial": k, "uniform": 0}[code]
    return 1 / math.comb(p, size)


class Average:
    """Every model fitted on its own. Coefficients are the intercept, then all the columns."""

    def __init__(self, frame, names, models=None, code="sparse", g="mixture", lam=1, always=()):
        self.names, self.lam = names, lam
        self.models = subsets(names) if models is None else models
        blocks = [term_columns(frame, name) for name in names]
        owners = np.repeat(names, [block.shape[1] for block in blocks])
        X, y = np.hstack(blocks), frame["y"].to_numpy()
        free = [name for name in names if name not in always]
        masses = [model_mass(set(model) - set(always), free, code) for model in self.models]
        self.priors = np.array(masses) / sum(masses)
        self.n, self.centre, self.level = len(y), X.mean(axis=0), y.mean()
        self.X, self.y = X - self.centre, y - self.level
        self.fits = [self._fit(np.isin(owners, model), g) for model in self.models]
        logs = [special.logsumexp(fit["logs"]) for fit in self.fits]
        self.weights = special.softmax(logs + np.log(self.priors))

    def _fit(self, held, g):
        X, n, lam = self.X[:, held], self.n, self.lam
        m, tss = X.shape[1], self.y @ self.y
        if m > n - 2 or (m and np.linalg.matrix_rank(X / np.linalg.norm(X, axis=0), 1e-9) < m):
            return {"logs": np.array([-np.inf])}
        inverse = np.linalg.pinv(X)
        slopes = inverse @ self.y
        rho = np.sum((self.y - X @ slopes) ** 2) / tss
        if g in ("bic", "aic"):
            logs = np.array([-n / 2 * np.log(rho) - m * (np.log(n) / 2 if g == "bic" else 1)])
            kept, dof, inflation = np.ones(1), n - m - 1, 1
            scale2 = np.array([rho * tss / dof])
        else:
            values, masses = g_values(n, g, lam)
            gamma, dof = values / lam, n / lam - 1
            logs = (
                np.log(masses) + (dof - m) / 2 * np.log1p(gamma) - dof / 2 * np.log1p(gamma * rho)
            )
            kept, inflation = gamma / (1 + gamma), dof / (dof - 2)
            scale2 = tss * (1 + gamma * rho) / (1 + gamma) / dof
        return locals()

    @property
    def inclusion(self):
        return (
            np.array([[name in model for model in self.models] for name in self.names])
            @ self.weights
        )

    def components(self, x, with_level=True, with_noise=False):
        """The t components of x·slopes: weights, centres, scales, dof and variance inflation."""
        rows = []
        for weight, fit in zip(self.weights, self.fits, strict=True):
            if weight > 0:
                point = x[fit["held"]]
                spread = fit["kept"] * np.sum((point @ fit["inverse"]) ** 2)
                spread = spread + with_level / self.n + with_noise / self.lam
                centres = with_level * self.level + fit["kept"] * (point @ fit["slopes"])
                shares = weight * special.softmax(fit["logs"])
                parts = (
                    shares,
                    centres,
                    np.sqrt(spread * fit["scale2"]),
                    fit["dof"],
                    fit["inflation"],
                )
                rows.append(np.array(np.broadcast_arrays(*parts)))
        return np.hstack(rows)

    def coefficient(self, j):
        if j == 0:
            return self.components(-self.centre)
        return self.components(np.eye(len(self.centre))[j - 1], with_level=False)

    def prediction(self, row, with_noise=False):
        return self.components(self.X[row], with_noise=with_noise)


def mean_and_sd(components):
    weights, centres, scales, _, inflation = components
    mean = weights @ centres
    return mean, np.sqrt(weights @ ((centres - mean) ** 2 + inflation * scales**2))


def quantile(components, probability):
    weights, centres, scales, dof, _ = components[:, components[0] > 1e-13]
    mean, sd = mean_and_sd(components)

    def excess(x):
        below = stats.t.cdf((x - centres) / np.maximum(scales, 1e-100), dof)
        return weights @ below - probability

    return optimize.brentq(excess, mean - 30 * sd, mean + 30 * sd, xtol=1e-7 * sd)
