"""Splines, polynomials and trigonometric series."""

import contextlib
import io
import json
import time
from functools import partial

import numpy as np
import pandas as pd
from measure import ROOT, MissingPeerError, Row, as_frame, peak_megabytes, r_peer, seconds, show

import mdlprior as mp

ALL = [mp.Linear(), mp.Polynomial(), mp.Spline(), mp.Trigonometric()]


def friedman(rng, n, p=10):
    """Uniform inputs, a response with unit noise, and its mean."""
    X = rng.random((n, p))
    mean = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:5] @ [10, 5]
    return X, mean + rng.standard_normal(n), mean


def spline(X, y, **options):
    fit = mp.select(X, y, models=mp.Spline(), n_jobs=1, **options)
    fit.predict(X[:100])
    return fit


def error(predict, rng):
    X, _, mean = friedman(rng, 5000)
    return np.mean((predict(X) - mean) ** 2)


def accuracy(rng, fit=spline, targets=((1000, 0.07), (10_000, 0.009)), count=10):
    for n, most in targets:
        fits = [fit(*friedman(rng, n)[:2]) for _ in range(count)]
        errors = [error(each.predict, rng) for each in fits]
        yield Row(
            f"Friedman, n = {n:,}: error",
            f"Worst of {count}: {max(errors):.2g}",
            np.mean(errors),
            "",
            most=most,
        )
        idle = [each.inputs["inclusion"].values[5:].max() for each in fits]
        job = f"Friedman, n = {n:,}: the likeliest idle input"
        yield Row(job, f"Worst of {count}: {max(idle):.2g}", np.median(idle), "", most=0.1)


def against_pybass(rng):
    try:
        import pyBASS
    except ImportError:
        raise MissingPeerError("pyBASS") from None
    times = []
    for _ in range(5):
        X, y, _ = friedman(rng, 1000)
        with contextlib.redirect_stdout(io.StringIO()):
            theirs = seconds(partial(pyBASS.bass, X, y, verbose=False), 1)
        times.append((theirs, seconds(partial(spline, X, y), 1)))
    theirs, ours = np.median(times, axis=0)
    yield Row(
        "Friedman, n = 1,000, averaged",
        f"{show(ours)}; pyBASS {show(theirs)}",
        theirs / ours,
        least=5,
    )


def against_earth(rng, n, search):
    (X, y, _), (new, _, mean) = friedman(rng, n), friedman(rng, 2000)
    frame = pd.concat([as_frame(X, y), as_frame(new, np.nan)])
    theirs, predictions = r_peer("earth", frame, 0 if n > 10**4 else 3)
    ours, fit = seconds(partial(spline, X, y, search=search), 3), spline(X, y, search=search)
    errors = [np.mean((each - mean) ** 2) for each in (fit.predict(new), predictions)]
    assert errors[0] < errors[1]
    detail = f"{show(ours)}, error {errors[0]:.2g}; earth {show(theirs)}, error {errors[1]:.2g}"
    yield Row(
        f"Friedman, n = {n:,}, {'greedy' if search == 'greedy' else 'averaged'}",
        detail,
        theirs / ours,
        least=2,
    )


def many_rows(rng):
    start = time.perf_counter()
    table = f"series.friedman(numpy.random.default_rng({rng.integers(99)}), 10**6)"
    peak = peak_megabytes(f"import numpy, series\nseries.spline(*{table}[:2])")
    yield Row(
        "Friedman, n = 10^6: memory",
        f"{show(time.perf_counter() - start)} in all",
        peak,
        " MB",
        most=2000,
    )


def linear_truth(rng):
    errors = []
    for _ in range(20):
        X = rng.standard_normal((300, 6))
        new = rng.standard_normal((3000, 6))
        slopes = [1, -0.5, 0.3, 0, 0, 0]
        y = X @ slopes + rng.standard_normal(300)
        errors.append(
            [
                np.mean((mp.select(X, y, models=each).predict(new) - new @ slopes) ** 2)
                for each in (ALL, ALL[0])
            ]
        )
    ratio = np.divide(*np.mean(errors, axis=0))
    yield Row(
        "A linear truth: error of all four lists over `Linear`'s",
        "300 × 6, 20 tables",
        ratio,
        "",
        most=1.5,
    )


def coverage(rng):
    hits = []
    for n in (100, 300, 1000) * 3:
        (X, y, _), (new, outcomes, _) = friedman(rng, n), friedman(rng, 1000)
        lower, upper = spline(X, y).predict_interval(new).to_dataarray().values
        hits.append(100 * np.mean((lower < outcomes) & (outcomes < upper)))
    yield Row(
        "Friedman: coverage of 95% intervals", "n = 100, 300 and 1,000", np.mean(hits), "%", 92, 98
    )


def prediction_score(rng, models, most):
    ratios, over_glm = {}, []
    for name, entry in json.loads((ROOT / "benchmarks/prediction.json").read_text()).items():
        frame = pd.read_csv(next(ROOT.glob(f"*/data/{name}.csv"))).dropna()
        y, folds = frame.pop(entry["response"]).to_numpy(), np.arange(len(frame)) % 5
        predictions, options = np.empty(len(y)), {"models": models, "seed": int(rng.integers(99))}
        for held in (folds == fold for fold in range(5)):
            predictions[held] = mp.select(frame[~held], y[~held], **options).predict(frame[held])
        if entry["distortion"] == "logistic":
            chances = np.where(y == max(y), predictions, 1 - predictions)
            loss = -np.log(chances.clip(1e-6, 1 - 1e-6)).mean()
        else:
            loss = np.mean((y - predictions) ** 2)
        ratios[name] = loss / min(entry["loss"].values())
        over_glm.append(loss / entry["loss"]["glm"])
    detail = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    names = ", ".join(f"{type(each).__name__}()" for each in models)
    score = np.exp(np.log([*ratios.values()]).mean())
    yield Row(f"Prediction score of `[{names}]`", detail, score, "", most=most)
    yield Row("Its worst loss over `glm`'s", "The same seven tables", max(over_glm), "", most=1.15)


JOBS = [
    accuracy,
    against_pybass,
    partial(against_earth, n=10**4, search="greedy"),
    partial(against_earth, n=10**5, search="auto"),
    many_rows,
    linear_truth,
    coverage,
    partial(prediction_score, models=ALL[::2], most=1.05),
]
