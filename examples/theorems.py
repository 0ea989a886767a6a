"""Checks the claims of Barron (1991) by simulation, and compares MDL with BIC and AIC.

It prints each finding, and draws the figures of docs/theorems.md and docs/criteria.md. It takes
about four minutes on two cores.
"""

from itertools import product
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from scipy import special, stats

import mdlprior as mp

FIGURES = Path(__file__).parent.parent / "docs/figures"
SLOPES = np.array([1.5, -1, 0.7, 0, 0, 0])


def normal(p):
    return lambda n, rng: rng.standard_normal((n, p))


def uniform(d):
    return lambda n, rng: rng.random((n, d))


def panels(rows, columns):
    size = 3.3 * columns, 2.8 * rows
    return pyplot.subplots(rows, columns, figsize=size, layout="constrained")[1].ravel()


def save(axes, name):
    axes[0].figure.savefig(FIGURES / f"{name}.png", dpi=80)


def risk(study, estimator):
    return study[next(iter(study))].sel(estimator=estimator, criterion="mdl").mean("replication")


def bounds():
    def classes(X):
        return stats.bernoulli(special.expit(X @ SLOPES))

    def bounded(X):
        return stats.uniform(0.3 + 0.3 * np.tanh(X @ SLOPES / 2), 0.4)

    cases = {
        "Zero-one loss": (classes, {"distortion": "zero-one"}),
        "Squared error within [0, 1]": (bounded, {"distortion": mp.Squared((0, 1))}),
        "Logistic likelihood, λ = 2": (classes, {"lam": 2}),
    }
    for ax, (name, (truth, options)) in zip(axes := panels(1, 3), cases.items(), strict=True):
        study = mp.risk_study(
            truth, [100, 400, 1600, 6400], normal(6), 40, criteria="mdl", **options
        )
        mp.plot_study(study, "quantized", ax=ax).set_title(name)
        share = float((risk(study, "quantized") / study.bound).max())
        print(f"{name}: risk is at most {share:.2f} of its bound")
    save(axes, "bounds")


class Sobolev:
    """A cosine series on the unit cube, with r square-integrable derivatives but not r + 1."""

    def __init__(self, r, d):
        self.waves = np.array(list(product(range(200 if d == 1 else 24), repeat=d)))[1:]
        signs = np.random.default_rng(0).choice([-1, 1], len(self.waves))
        self.sizes = signs * np.linalg.norm(self.waves, axis=1) ** -(r + d / 2 + 0.25)
        grid = (np.array(list(product(range(4000 if d == 1 else 120), repeat=d))) + 0.5) / (
            4000 if d == 1 else 120
        )
        self.heights = np.exp(self.f(grid))

    def f(self, X):
        waves = np.cos(np.pi * X[..., None] * np.arange(self.waves.max() + 1))
        if X.shape[1] == 1:
            return waves[:, 0, 1:] @ self.sizes
        return ((waves[:, 0] @ np.append(0, self.sizes).reshape(24, 24)) * waves[:, 1]).sum(axis=1)

    def __call__(self, X):
        return stats.norm(self.f(X), 1)

    def logpdf(self, X):
        return self.f(X) - np.log(self.heights.mean())

    def rvs(self, size, random_state):
        ceiling = 1.1 * self.heights.max()
        X = random_state.random((int(1.3 * size * ceiling / self.heights.mean()) + 200, 2))
        return X[random_state.random(len(X)) * ceiling < np.exp(self.f(X))][:size]

    def density(self):
        if self.waves.shape[1] > 1:
            return self
        return stats.rv_histogram((self.heights, np.linspace(0, 1, len(self.heights) + 1)))


def rate(ax, name, study, promised):
    n = study.n.values
    x = np.log(n) / n
    powers = [
        np.polyfit(np.log(x), np.log(risk(study, each)), 1)[0] for each in ("quantized", "average")
    ]
    print(f"{name}: power {promised:.2f} promised; grid {powers[0]:.2f}, average {powers[1]:.2f}")
    mp.plot_study(study, "quantized", ax=ax)
    ax.plot(n, risk(study, "average"), "s-", color="#3a9655", ms=4, label="Average")
    ax.plot(
        n, float(risk(study, "quantized")[0]) * (x / x[0]) ** promised, "k--", label="Promised rate"
    )
    ax.set_title(name, fontsize=10)
    ax.legend(frameon=False, fontsize=7)


def rates():
    axes, sizes = panels(3, 4), [250, 1000, 4000, 16_000]
    study = mp.risk_study(lambda X: stats.norm(X @ SLOPES), sizes, normal(6), 60, criteria="mdl")
    rate(axes[0], "Regression in the list", study, 1)
    study = mp.risk_study(stats.gamma(3), sizes, replications=60, criteria="mdl", support=(0, None))
    rate(axes[1], "Density in the list", study, 1)
    for i, (d, r) in enumerate(product((1, 2), (1, 2))):
        truth, promised, options = (
            Sobolev(r, d),
            2 * r / (2 * r + d),
            {"criteria": "mdl", "models": mp.Polynomial()},
        )
        study = mp.risk_study(truth, sizes, uniform(d), 12, **options)
        rate(axes[4 + i], f"Regression, r = {r}, d = {d}", study, promised)
        study = mp.risk_study(
            truth.density(), sizes, None, 12, support=(0, 1), bases="uniform", **options
        )
        rate(axes[8 + i], f"Density, r = {r}, d = {d}", study, promised)
    units(axes[2])
    axes[3].remove()
    save(axes, "rates")


def units(ax):
    """The truth is a sum of 30 waves, so its Fourier transform has a finite first moment."""
    rng, counts, errors = np.random.default_rng(0), np.array([1, 2, 4, 8, 16]), []
    X, frequencies = rng.uniform(-1, 1, (12_000, 3)), rng.standard_normal((3, 30))
    f = np.cos(1.5 * X @ frequencies + rng.uniform(0, 6, 30)).mean(axis=1)
    for count in counts.tolist():
        y = f[:2000] + 0.002 * rng.standard_normal(2000)
        fit = mp.select(X[:2000], y, models=mp.Network(count, max_layers=1), search="greedy")
        errors.append(np.mean((fit.predict(X[2000:], "map") - f[2000:]) ** 2))
    power = np.polyfit(np.log(counts), np.log(errors), 1)[0]
    print(f"Greedy networks: the error falls as M^{power:.2f}")
    ax.loglog(counts, errors, "o-", ms=4, label="Greedy network")
    ax.loglog(counts, errors[0] / counts, "k--", label="1/M")
    ax.set(xlabel="Hidden units, M", ylabel="Mean squared error", title="Networks")
    ax.set_xticks(counts, counts)
    ax.legend(frameon=False, fontsize=7)


def criteria():
    cases = {
        "Sparse: 3 of 12 slopes are 0.5": [0.5] * 3 + [0] * 9,
        "Dense: all 12 are 0.15": [0.15] * 12,
        "Null: none of 12": [0] * 12,
        "Many: 3 of 40 are 0.5": [0.5] * 3 + [0] * 37,
    }
    print("| Truth | n | MDL | BIC | AIC | MDL | BIC | AIC |")
    for ax, (name, slopes) in zip(axes := panels(2, 2), cases.items(), strict=True):

        def truth(X, slopes=slopes):
            return stats.norm(X @ slopes)

        study = mp.risk_study(
            truth, [60, 200, 800], normal(len(slopes)), 100 if len(slopes) < 20 else 24
        )
        mp.plot_study(study, ax=ax).set_title(name, fontsize=10)
        for n in (60, 800):
            risks = study.hellinger2.sel(n=n, estimator=["average", "map"]).mean("replication")
            print(
                f"| {name} | {n} |",
                " | ".join(f"{1000 * each:.3g}" for each in risks.values.T.ravel()),
                "|",
            )
    save(axes, "criteria")


if __name__ == "__main__":
    bounds()
    rates()
    criteria()
