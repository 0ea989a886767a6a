"""Logistic, Poisson and zero-one regression."""

from functools import partial

import numpy as np
from measure import MissingPeerError, Row, as_frame, r_peer, seconds, show, subsets
from scipy.special import expit

import mdlprior as mp

TRUTHS = {"pure noise": 0, "a third true": 1 / 3, "all terms true": 1}


def glm(rng, family, n, p, n_true):
    X, _, slopes = subsets(rng, n, p, n_true, size=0.5 if family == "logistic" else 0.25)
    f = X @ slopes
    return X, rng.binomial(1, expit(f)) if family == "logistic" else rng.poisson(np.exp(f)), slopes


def tables(X, y, **options):
    fit = mp.select(X, y, n_jobs=1, **options)
    return fit.models, fit.terms


def all_subsets(rng, family):
    for truth, share in TRUTHS.items():
        X, y, _ = glm(rng, family, 1000, 12, round(12 * share))
        theirs, answer = r_peer(f"BAS:{family}", as_frame(X, y))
        inclusion = tables(X, y, distortion=family, criterion="bic")[1]["inclusion"]
        np.testing.assert_allclose(inclusion, answer, atol=1e-4)
        for criterion in ("mdl", "bic"):
            ours = seconds(partial(tables, X, y, distortion=family, criterion=criterion), 9)
            job = f"All {family} subsets, 1,000 × 12, {truth}, {criterion.upper()}"
            yield Row(job, f"{show(ours)}; BAS {show(theirs)}", theirs / ours, least=10)


def many_rows(rng):
    try:
        from abess import LogisticRegression
    except ImportError:
        raise MissingPeerError("abess") from None
    for truth, share in TRUTHS.items():
        X, y, slopes = glm(rng, "logistic", 10**5, 30, round(30 * share))
        peer = LogisticRegression(thread=1)
        theirs = seconds(partial(peer.fit, X, y), 1)
        ours = seconds(lambda X=X, y=y: mp.select(X, y, n_jobs=1).coefficients, 3)
        chosen = mp.select(X, y).models["includes"].values[0]
        wrong = [np.count_nonzero(held != (slopes != 0)) for held in (chosen, peer.coef_ != 0)]
        detail = f"{show(ours)}, {wrong[0]} terms wrong; abess {show(theirs)}, {wrong[1]} wrong"
        yield Row(f"Logistic, 10^5 × 30, {truth}", detail, theirs / ours, least=2)


def rare_events(rng):
    def draw(n):
        X = rng.standard_normal((n, 23))
        return X, rng.binomial(1, expit(X[:, :3] @ [0.8, -0.6, 0.5] - 5.2))

    def log_loss(fit, X, y):
        chances = fit.predict(X)
        return -np.log(np.where(y == 1, chances, 1 - chances)).mean()

    ratios, truth = [], mp.Linear(subsets=[["x0", "x1", "x2"]])
    for _ in range(10):
        (X, y), new = draw(5000), draw(50_000)
        oracle = mp.select(X, y, models=truth, criterion="bic")
        ratios.append(log_loss(mp.select(X, y), *new) / log_loss(oracle, *new))
    job = "Log loss over the true model's, with 1% events and 20 idle terms"
    yield Row(job, f"n = 5,000; worst of 10: {max(ratios):.3f}", np.mean(ratios), "", most=1.03)


def flipped_labels(rng):
    def draw(n, slopes):
        X = subsets(rng, n, 10, 0)[0]
        return X, (X @ slopes + 0.3 > 0) ^ (rng.random(n) < 0.1)

    excesses = []
    for _ in range(10):
        slopes = subsets(rng, 1, 10, 4)[2]
        fit, (X, y) = mp.select(*draw(5000, slopes), distortion="zero-one"), draw(50_000, slopes)
        excesses.append(np.mean((fit.predict(X) > 0.5) != y) - 0.1)
    job = "Zero-one error above the best possible, with 10% of labels flipped"
    yield Row(job, f"Worst of 10; mean {np.mean(excesses):.4f}", max(excesses), "", most=0.02)


JOBS = [
    partial(all_subsets, family="logistic"),
    partial(all_subsets, family="poisson"),
    many_rows,
    rare_events,
    flipped_labels,
]
