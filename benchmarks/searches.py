"""Lists too long to enumerate."""

import importlib.util
import json
import warnings

import numpy as np
import pandas as pd
from measure import (
    ROOT,
    MissingPeerError,
    Row,
    as_frame,
    peak_megabytes,
    r_peer,
    seconds,
    show,
    subsets,
)

import mdlprior as mp

GROWTH = pd.read_csv(ROOT / "tests/data/fls_growth.csv")
GROWTH_PRIOR = mp.Prior("uniform", g=1681)
REFERENCE = json.loads((ROOT / "tests/data/reference.json").read_text())
GROWTH_INCLUSION = list(REFERENCE["fls_growth"]["g=1681, uniform"]["inclusion"].values())


def against(peer, job, ours, theirs, target):
    """The median ratio over several tables."""
    detail = f"{show(np.median(ours))}; {peer} {show(np.median(theirs))}"
    return Row(job, detail, np.median(np.divide(theirs, ours)), least=target)


def best_subset(rng, peer, p, target):
    frames = [GROWTH] if p is None else [as_frame(*subsets(rng, 500, p, 10)) for _ in range(3)]
    ours, theirs = [], []
    for frame in frames:

        def select(frame=frame):
            return mp.select("y ~ .", data=frame, criterion="bic", search="branch-and-bound", top=1)

        taken, answer = r_peer(peer, frame)
        assert select().search.map_is_proven
        np.testing.assert_array_equal(select().models["includes"][0], answer)
        ours.append(seconds(lambda select=select: select().map))
        theirs.append(taken)
    job = f"Proven best BIC subset, {'growth data' if p is None else f'p = {p}'}"
    yield against(peer, job, ours, theirs, target)


def sample_growth(rng):
    seed = int(rng.integers(2**32))
    return mp.select("y ~ .", data=GROWTH, prior=GROWTH_PRIOR, seed=seed, n_jobs=1).terms


def growth_speed(rng):
    theirs, answer = r_peer("BMS:sample", GROWTH)
    peer = f"BMS, 10⁶ iterations, with error {np.abs(answer - GROWTH_INCLUSION).max():.3f},"
    ours = seconds(lambda: sample_growth(rng), 15)
    yield against(peer, "Sampled inclusion, growth data", [ours], [theirs], 100)


def growth_accuracy(rng):
    gaps = [
        float(abs(sample_growth(rng)["inclusion"] - GROWTH_INCLUSION).max()) for _ in range(100)
    ]
    detail = f"of 100 seeds; the worst error is {max(gaps):.3f}"
    yield Row(
        "Growth data, inclusion within 0.015", detail, 100 * np.mean(np.less(gaps, 0.015)), "%", 95
    )


def stated_errors(rng):
    inside = []
    for seed in range(200):
        X, y, _ = subsets(rng, rng.integers(40, 200), 20, rng.integers(12), 0.3)
        exact, sampled = (
            mp.select(X, y, search=way, seed=seed).terms for way in ("exhaustive", "sample")
        )
        inside.append(
            abs(sampled["inclusion"] - exact["inclusion"]) <= 2 * sampled["inclusion_error"]
        )
    yield Row(
        "True inclusion within two stated errors",
        "200 tables with p = 20",
        100 * np.mean(inside),
        "%",
        93,
        98,
    )


def wide_speed(rng):
    if not importlib.util.find_spec("abess"):
        raise MissingPeerError("abess")
    from abess import LinearRegression

    times = []
    for _ in range(7):
        X, y, slopes = subsets(rng, 500, 5000, 10)
        assert {f"x{j}" for j in np.flatnonzero(slopes)} <= set(
            mp.select(X, y, search="greedy").map.terms
        )
        calls = (
            lambda X=X, y=y: LinearRegression(thread=1).fit(X, y),
            lambda X=X, y=y: mp.select(X, y, search="greedy", n_jobs=1).map,
            lambda X=X, y=y: mp.select(X, y, n_jobs=1).terms,
        )
        times.append([seconds(call, 3) for call in calls])
    theirs, greedy, sampled = np.transpose(times)
    yield against("abess", "500 × 5,000, greedy MAP", greedy, theirs, 2)
    ratios = sampled / theirs
    detail = f"{show(np.median(sampled))}; the worst of 7 tables takes {ratios.max():.2g}×"
    yield Row("500 × 5,000, sampled weights", detail, np.median(ratios), "× abess's time", most=5)


def wide_truth(rng):
    for truth, n_true, size in (
        ("pure noise", 0, 0),
        ("10 slopes near 0.5", 10, 0.5),
        ("10 near 2", 10, 2),
    ):
        hits, n_beaten, n_unfinished = 0, 0, 0
        for _ in range(40):
            X, y, slopes = subsets(rng, 500, 5000, n_true, size)
            with warnings.catch_warnings(action="ignore", category=mp.SearchWarning):
                fit = mp.select(X, y)
            names, found = [f"x{j}" for j in np.flatnonzero(slopes)], fit.map.terms
            n_unfinished += not fit.search.converged
            hits += found == names
            if found != names:
                pair = mp.select(X, y, models=mp.Linear(subsets=[names, found]))
                n_beaten += pair.map.terms == found
        detail = f"of 40 tables; sampling ended at its budget on {n_unfinished}"
        if hits < 40:
            detail += f"; the MAP outweighs the truth on {n_beaten} of the other {40 - hits}"
        yield Row(f"500 × 5,000, {truth}: the MAP is the truth", detail, 100 * hits / 40, "%")


def very_wide(rng):
    code = (
        "import mdlprior as mp, measure, numpy as np\n"
        f"rng = np.random.default_rng({rng.integers(2**32)})\n"
        "X, y, _ = measure.subsets(rng, 1000, 50_000, 10)\n"
        "repr(mp.select(X, y))"
    )
    peak_megabytes(code)  # Compiling would add its own memory.
    peak = peak_megabytes(code)
    yield Row(
        "1,000 × 50,000",
        f"the process peaks at {peak:,.0f} MB, X included",
        peak / 400,
        "× X",
        most=3,
    )


JOBS = [
    lambda rng: best_subset(rng, "leaps", 40, 200),
    lambda rng: best_subset(rng, "lmSubsets", 40, None),
    lambda rng: best_subset(rng, "lmSubsets", 80, 2),
    lambda rng: best_subset(rng, "lmSubsets", None, 2),
    growth_speed,
    growth_accuracy,
    stated_errors,
    wide_speed,
    wide_truth,
    very_wide,
]
