"""Weighing every subset."""

import os
import signal
import tempfile
import threading
import time
from unittest import mock

import numpy as np
import pandas as pd
from measure import ROOT, Row, as_frame, new_process, peak_megabytes, r_peer, seconds, show, subsets

import mdlprior as mp
from mdlprior.lists.linear import component
from mdlprior.regression.fit import POSTERIOR_MODELS
from mdlprior.search import tally

CRIME = ROOT / "examples/data/uscrime_log.csv"


def check_against(inclusion, frame):
    ours = mp.select("y ~ .", data=frame, prior=mp.Prior("uniform", len(frame))).terms["inclusion"]
    np.testing.assert_allclose(ours, inclusion, atol=1e-7)


def rate_per_model(rng, peer):
    small = as_frame(*subsets(rng, 500, 15, 5))
    theirs, answer = r_peer(peer, small)
    check_against(answer, small)
    for truth, n_true in (("pure noise", 0), ("10 true terms", 10), ("all terms true", 26)):
        X, y, _ = subsets(rng, 500, 26, n_true)
        ours = seconds(lambda X=X, y=y: mp.select(X, y, n_jobs=1).terms, 3) / 2**26
        detail = f"{1e9 * ours:.2g} ns a model; {peer} {1e6 * theirs / 2**15:.3g} µs"
        target = {"BMS": 2500, "BAS": 200}[peer]
        yield Row(f"All subsets, p = 26, {truth}", detail, theirs / 2**15 / ours, least=target)


def two_threads(rng):
    for truth, n_true, target in (("pure noise", 0, 1.8), ("10 true terms", 10, None)):
        X, y, _ = subsets(rng, 500, 26, n_true)
        fits = [mp.select(X, y, n_jobs=n_jobs) for n_jobs in (1, 2)]
        assert fits[0].terms.equals(fits[1].terms)
        assert fits[0].coefficients.equals(fits[1].coefficients)
        one, two = (seconds(lambda X=X, y=y, j=j: mp.select(X, y, n_jobs=j)) for j in (1, 2))
        detail = f"{show(two)}; one thread {show(one)}"
        yield Row(f"Two threads, p = 26, {truth}", detail, one / two, least=target)


def crime(rng, peer):
    frame = pd.read_csv(CRIME)
    theirs, answer = r_peer(peer, frame, 5)
    check_against(answer, frame)

    def tables(*names):
        fit = mp.select("y ~ .", data=frame, n_jobs=1)
        return [getattr(fit, name) for name in names]

    for names in (["models", "terms"], ["models", "terms", "coefficients"]):
        ours = seconds(lambda names=names: tables(*names), 25)
        job = f"Crime data, to {', '.join(f'`{name}`' for name in names)}"
        yield Row(
            job,
            f"{show(ours)}; {peer} {show(theirs)}",
            theirs / ours,
            least=50 if peer == "BMS" else 2,
        )


def many_rows(rng):
    X, y, _ = subsets(rng, 10**6, 20, 8)
    frame, floor = as_frame(X, y), seconds(lambda: X.T @ X)
    calls = {
        "array": lambda: mp.select(X, y, n_jobs=1).coefficients,
        "frame": lambda: mp.select("y ~ .", data=frame, n_jobs=1).coefficients,
    }
    for name, call in calls.items():
        ours = seconds(call)
        detail = f"{show(ours)}; `X.T @ X` {show(floor)}"
        yield Row(f"n = 10⁶, p = 20, {name}", detail, ours / floor, "× the time", most=5)


def memory(rng):
    peak = peak_megabytes(
        "import mdlprior as mp, measure, numpy as np\n"
        f"X, y, _ = measure.subsets(np.random.default_rng({rng.integers(2**32)}), 500, 30, 0)\n"
        "assert mp.select(X, y).search.exact"
    )
    yield Row("All subsets, p = 30, pure noise", "peak of the process", peak, " MB", most=400)


def start_up(rng):
    floor = seconds(lambda: new_process("import xarray, numba, scipy.linalg"))
    fit = f"import mdlprior as mp, pandas as pd; crime = pd.read_csv(r'{CRIME}')\n"
    fit += "repr(mp.select('y ~ .', data=crime))"

    def from_nothing():
        with tempfile.TemporaryDirectory() as cache:
            new_process(fit, os.environ | {"NUMBA_CACHE_DIR": cache})

    for job, ours, target in (
        ("New process: import, fit and summary", seconds(lambda: new_process(fit)), 2.5),
        ("The same, compiling", seconds(from_nothing, 3), 15),
    ):
        detail = f"{show(ours)}; `import xarray, numba, scipy.linalg` {show(floor)}"
        yield Row(job, detail, ours / floor, "× the time", most=target)


def interrupt(rng):
    X, y, _ = subsets(rng, 500, 34, 0)
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    start = time.perf_counter()
    try:
        mp.select(X, y, search="exhaustive", progress=False)
    except KeyboardInterrupt:
        yield Row("Ctrl-C at p = 34", "time to stop", time.perf_counter() - start - 1, " s", most=1)


def interval_accuracy(rng):
    """The interval ends from the sampled ensemble, against those from every model."""
    frames = [pd.read_csv(CRIME), *(as_frame(*subsets(rng, 100, 19, k, 0.3)) for k in (0, 4, 12))]
    gaps = []
    for frame in frames:

        def ends(frame=frame):
            fit = mp.select("y ~ .", data=frame)
            kinds = ("observation", "mean")
            return [fit.coefficients, *(fit.predict_interval(frame[:10], kind=k) for k in kinds)]

        sampled, everything = ends(), {"mean": 2**20, "observation": 2**20}
        with (
            mock.patch.object(tally, "WHOLE_ENSEMBLE", 2**20),
            mock.patch.dict(POSTERIOR_MODELS, everything),
            mock.patch.object(component, "_MOST_CELLS", 2**40),
        ):
            exact = ends()
        sds = [table.get("sd", (table["upper"] - table["lower"]) / 3.92) for table in exact]
        triples = zip(sampled, exact, sds, strict=True)
        gaps.append([float((abs(a - b) / sd).to_dataarray().max()) for a, b, sd in triples])
    names = ("coefficients", "new observations", "means")
    for name, gap, target in zip(names, np.max(gaps, axis=0), (1, None, None), strict=True):
        yield Row(
            f"Interval ends of {name}",
            "worst error on four tables",
            100 * gap,
            "% of sd",
            most=target,
        )


def coverage(rng):
    covered = []
    for _ in range(400):
        n, p = rng.integers(25, 150), rng.integers(4, 13)
        X, y, _ = subsets(rng, n + 25, p, rng.integers(p + 1))
        ends = mp.select(X[:n], y[:n]).predict_interval(X[n:])
        covered.append((ends["lower"].values < y[n:]) & (y[n:] < ends["upper"].values))
    yield Row(
        "95% intervals", "coverage of 10,000 new observations", 100 * np.mean(covered), "%", 93, 97
    )


JOBS = [
    lambda rng: rate_per_model(rng, "BMS"),
    lambda rng: rate_per_model(rng, "BAS"),
    two_threads,
    lambda rng: crime(rng, "BMS"),
    lambda rng: crime(rng, "BAS"),
    many_rows,
    memory,
    start_up,
    interrupt,
    interval_accuracy,
    coverage,
]
