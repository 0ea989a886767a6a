"""Risk, certificates and draws for ArviZ."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from measure import ROOT, Row, seconds, show
from scipy import special, stats

import mdlprior as mp

SLOPES = np.array([1, -0.6, 0.3, 0.15, 0, 0, 0, 0])


def normal(n, rng):
    return rng.standard_normal((n, len(SLOPES)))


def closeness(rng):
    cases = {
        "linear": (lambda X: stats.norm(X @ SLOPES), normal, {}),
        "logistic": (lambda X: stats.bernoulli(special.expit(X @ SLOPES)), normal, {}),
        "spline": (
            lambda X: stats.norm(np.sin(2 * X[:, 0]), 0.5),
            lambda n, rng: rng.uniform(-2, 2, (n, 1)),
            {"models": mp.Spline()},
        ),
        "a named density": (stats.t(4), None, {}),
        "a density with two modes": (stats.dweibull(2), None, {}),
        "a density that a Gumbel nearly fits": (stats.exponnorm(2), None, {}),
    }
    for name, (truth, inputs, options) in cases.items():
        study = mp.risk_study(
            truth, [400], inputs, 40, criteria="mdl", seed=int(rng.integers(99)), **options
        )
        ratios = []
        for _ in range(7):
            if inputs:
                fit = mp.select(X := inputs(400, rng), truth(X).rvs(random_state=rng), **options)
            else:
                fit = mp.select_density(truth.rvs(400, rng))
            ratios.append(fit.risk(20).hellinger2 / study.hellinger2.mean("replication").squeeze())
        average, best, point = np.median(ratios, axis=0)
        detail = f"Median of 7 samples of 400; best model {best:.2f}, grid point {point:.2f}"
        yield Row(f"`risk()` over the true risk, {name}", detail, average, "", 0.5, 2)


def certificates(rng):
    def error(fit, X, y):
        return np.ceil(np.abs(fit.predict(X, "quantized") - y)).mean()

    fails = []
    for turn in range(100):
        X = rng.standard_normal((5100, 40 if turn % 2 else 6))
        y = rng.random(len(X)) < (0.5 if turn % 2 else special.expit(4 * X[:, 0]))
        fit = mp.select(X[:100], y[:100], distortion="zero-one", lam=0.25)
        fails.append(error(fit, X[100:], y[100:]) > fit.certificate().bound)
    detail = "100 samples of 100, with a lax λ; half have noise labels and 40 predictors"
    yield Row("Certificates that fail, at δ = 0.05", detail, 100 * np.mean(fails), "%", most=5)
    X = normal(55_000, rng)
    y = (X @ SLOPES > 0.2) ^ (rng.random(len(X)) < 0.05)
    fit = mp.select(X[:5000], y[:5000], distortion="zero-one")
    true = error(fit, X[5000:], y[5000:])
    yield Row(
        "A certificate above the true error",
        f"n = 5,000; the error is {true:.3f}",
        fit.certificate().bound - true,
        "",
        0,
        0.1,
    )


def speed(rng):
    import arviz

    crime = pd.read_csv(ROOT / "examples/data/uscrime_log.csv")
    fits = [mp.select("y ~ .", data=crime, n_jobs=count) for count in (1, 2)]
    # A short run stays in one process, and a long one includes the start of the second.
    for replications, repeats, most in ((200, 5, 1.1), (4000, 1, 0.6)):
        one, two = (seconds(partial(fit.risk, replications), repeats) for fit in fits)
        yield Row(
            f"`risk({replications})` on two cores, crime data",
            f"{show(two)}; one core {show(one)}",
            two / one,
            "× the time",
            most=most,
        )
    ours = seconds(lambda: mp.select("y ~ .", data=crime).to_datatree())
    with warnings.catch_warnings(action="ignore"):
        theirs = seconds(partial(arviz.summary, mp.select("y ~ .", data=crime).to_arviz()))
    yield Row(
        "Fit and `to_datatree()`, crime data",
        f"{show(ours)}; `az.summary` {show(theirs)}",
        ours / theirs,
        "× the time",
        most=1,
    )


JOBS = [speed, closeness, certificates]
