"""Neural networks."""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from measure import MissingPeerError, Row, as_frame, peak_megabytes, r_peer, seconds, show
from scipy.special import expit
from series import accuracy, friedman, prediction_score

import mdlprior as mp


def network(X, y, **options):
    fit = mp.select(X, y, models=mp.Network(**options), n_jobs=1)
    fit.predict(X[:100])
    return fit


def mlp_grid(X, y):
    """Three widths and three penalties, by three-fold cross-validation."""
    try:
        from sklearn import compose, model_selection, neural_network, pipeline, preprocessing
    except ImportError:
        raise MissingPeerError("scikit-learn") from None
    solver = {"solver": "lbfgs", "max_iter": 1000} if len(y) < 10**4 else {"early_stopping": True}
    mlp = neural_network.MLPRegressor(activation="tanh", random_state=0, **solver)
    grid = {"hidden_layer_sizes": [(8,), (16,), (32,)], "alpha": [0.003, 0.03, 0.3]}
    search = model_selection.GridSearchCV(mlp, grid, cv=3)
    search = compose.TransformedTargetRegressor(search, transformer=preprocessing.StandardScaler())
    with warnings.catch_warnings(action="ignore"):
        return pipeline.make_pipeline(preprocessing.StandardScaler(), search).fit(X, y)


def timed(call, *arguments):
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def speed(rng):
    figures = []
    for _ in range(5):
        (X, y, _), (new, _, mean) = friedman(rng, 1000), friedman(rng, 2000)
        ours, (grid, grid_time) = seconds(partial(network, X, y), 1), timed(mlp_grid, X, y)
        nnet_time, nnet = r_peer("nnet", pd.concat([as_frame(X, y), as_frame(new, np.nan)]), 0)
        predictions = np.array([network(X, y).predict(new), grid.predict(new), nnet])
        figures.append([[ours, grid_time, nnet_time], np.mean((predictions - mean) ** 2, axis=1)])
    times, errors = np.mean(figures, axis=0)
    results = [f"{show(t)}, error {e:.2g}" for t, e in zip(times, errors, strict=True)]
    for i, peer in ((1, "the MLP grid"), (2, "nnet")):
        detail = f"{results[0]}; {peer} {results[i]}"
        yield Row("Friedman, n = 1,000", detail, times[i] / times[0], least=5)


def many_rows(rng):
    (X, y, _), (new, _, mean) = friedman(rng, 10**5, 50), friedman(rng, 5000, 50)
    (fit, ours), (grid, theirs) = timed(network, X, y), timed(mlp_grid, X, y)
    errors = [np.mean((each.predict(new) - mean) ** 2) for each in (fit, grid)]
    assert errors[0] < errors[1]
    detail = (
        f"{show(ours)}, error {errors[0]:.2g}; the MLP grid {show(theirs)}, error {errors[1]:.2g}"
    )
    yield Row("Friedman, 10⁵ × 50", detail, theirs / ours, least=1)
    table = f"networks.friedman(numpy.random.default_rng({rng.integers(99)}), 10**5, 50)"
    peak = peak_megabytes(f"import numpy, networks\nnetworks.network(*{table}[:2])")
    yield Row("Friedman, 10⁵ × 50: memory", "Peak of the process", peak, " MB", most=2000)


def units(rng):
    found = []
    for _ in range(30):
        X, outward = rng.standard_normal((2000, 10)), rng.choice([-3, 3], 3)
        y = expit(X @ rng.standard_normal((10, 3)) + rng.standard_normal(3)) @ outward
        noise = 0.3 * rng.standard_normal(2000)
        found.append([network(X, each).models["units"][0] for each in (y + noise, noise)])
    shares = 100 * np.mean(np.equal(found, [3, 0]), axis=0)
    yield Row(
        "A 3-unit network gives 3 units", "30 networks in 10 inputs, n = 2,000", shares[0], "%", 80
    )
    yield Row("Pure noise gives no unit", "30 tables", shares[1], "%", 100)


def structure(rng):
    truths = {
        "A wave along a radius in 5 inputs: error over one layer's": (
            5,
            mp.Network(max_layers=1),
            lambda X: np.sin(2.5 * np.linalg.norm(X, axis=1)),
        ),
        "A single index in 20 inputs: error over `Spline`'s": (
            20,
            mp.Spline(),
            lambda X: np.log1p(X.mean(axis=1) ** 2 * 60),
        ),
    }
    for job, (p, rival, truth) in truths.items():
        ratios, gains = [], []
        for _ in range(5):
            X, new = rng.standard_normal((2, 1500, p))
            y = truth(X) + 0.3 * rng.standard_normal(1500)
            fits = network(X, y), mp.select(X, y, models=rival)
            ratios.append(
                np.divide(*(np.mean((fit.predict(new) - truth(new)) ** 2) for fit in fits))
            )
            gains.append(fits[1].map.bits - fits[0].map.bits)
        yield Row(
            job, f"Worst of 5; it saves at least {min(gains):,.0f} bits", max(ratios), "", most=1
        )


def classes(rng):
    X, is_flipped = rng.uniform(-1, 1, (21_000, 4)), rng.random(21_000) < 0.05
    xor = X, (X[:, 0] * X[:, 1] > 0) ^ is_flipped, X[:, 0] * X[:, 1] > 0
    arcs = np.exp(1j * np.linspace(0, np.pi, 200))
    arcs, y = np.array([arcs, 1 + 0.5j - arcs]), rng.integers(2, size=21_000)
    z = arcs[y, rng.integers(200, size=len(y))] + 0.25 * rng.standard_normal((len(y), 2)) @ [1, 1j]
    best = np.exp(-8 * np.abs(z[:, None, None] - arcs) ** 2).sum(axis=2).argmax(axis=1)
    tables = {"XOR": xor, "Two moons": (np.c_[z.real, z.imag], y, best)}
    for name, (X, y, ideal) in tables.items():
        wrong = np.mean((network(X[:1000], y[:1000]).predict(X[1000:]) > 0.5) != y[1000:])
        least = np.mean(ideal[1000:] != y[1000:])
        yield Row(
            f"{name}: error above the best possible",
            f"n = 1,000; the best is {least:.3f}",
            wrong - least,
            "",
            most=0.02,
        )


JOBS = [
    partial(accuracy, fit=network, targets=((200, 0.28), (1000, 0.065)), count=20),
    speed,
    many_rows,
    units,
    structure,
    classes,
    partial(prediction_score, models=[mp.Linear(), mp.Spline(), mp.Network()], most=1.0),
]
