"""scikit-learn's interface, saved results, and Dask."""

import importlib.util
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from measure import MissingPeerError, Row, as_frame, seconds, show, subsets

import mdlprior as mp


def needs(module):
    if not importlib.util.find_spec(module):
        raise MissingPeerError(module)


def in_turn(calls, repeats):
    """Their median times, taken alternately so that drift falls on each alike."""
    times = [[seconds(call, 1) for call in calls] for _ in range(repeats)]
    return map(statistics.median, zip(*times, strict=True))


def estimators(rng):
    needs("sklearn")
    from sklearn.linear_model import LinearRegression

    from mdlprior.sklearn import MDLClassifier, MDLDensity, MDLRegressor

    small, large = subsets(rng, 500, 12, 4)[:2], subsets(rng, 10**6, 20, 5)[:2]
    frame = as_frame(*small).drop(columns="y")
    for name, model, call, data in [
        ("`MDLRegressor`, 500 × 12", MDLRegressor(), mp.select, small),
        ("`MDLRegressor`, the same as a frame", MDLRegressor(), mp.select, (frame, small[1])),
        ("`MDLRegressor`, 10⁶ × 20", MDLRegressor(), mp.select, large),
        ("`MDLClassifier`, 500 × 12", MDLClassifier(), mp.select, (small[0], small[1] > 0)),
        ("`MDLDensity`, 10⁶ values", MDLDensity(), mp.select_density, (large[1][:, None],)),
    ]:
        ours, plain = in_turn([partial(model.fit, *data), partial(call, *data)], 15)
        detail, most = f"{show(ours)}; the function {show(plain)}", max(2, 100 * plain)
        yield Row(
            f"What `fit` adds: {name}", detail, 1000 * (ours - plain), " ms", most=round(most, 1)
        )
    for name, X in [("an array", small[0]), ("a frame", frame)]:
        models = MDLRegressor().fit(X, small[1]), LinearRegression().fit(X, small[1])
        ours, theirs = in_turn([partial(each.predict, X[:1]) for each in models], 500)
        detail = f"{1e6 * ours:.0f} µs; `LinearRegression` {1e6 * theirs:.0f} µs"
        yield Row(f"One-row `predict`, from {name}", detail, ours / theirs, "× the time", most=1)


def saving(rng):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fit.nc"
        for n in (500, 10**6):
            fit = mp.select(*subsets(rng, n, 20, 5)[:2])
            times = seconds(partial(fit.save, path)), seconds(partial(mp.load, path))
            detail = "`save` {}; `load` {}".format(*map(show, times))
            size = path.stat().st_size / 1e6
            yield Row(f"A saved result, {n:,} × 20", detail, size, " MB", most=1)


def cluster(rng):
    needs("distributed")
    import dask.array as da
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, memory_limit="1GB", **options) as local, Client(local) as client:
        X, y, _ = subsets(rng, 500, 32, 0)
        call = partial(mp.select, X, y, search="exhaustive", n_jobs=2)
        ours, threads = seconds(partial(call, executor=client.get_executor()), 1), seconds(call, 1)
        detail = f"{show(ours)}; two threads {show(threads)}"
        yield Row(
            "All subsets, p = 32, pure noise, two workers",
            detail,
            ours / threads,
            "× the time",
            most=1.25,
        )

        lazy, slopes = da.random.default_rng(int(rng.integers(99))), np.repeat([0.01, 0], 10)
        X = lazy.standard_normal((5 * 10**7, 20), chunks=(500_000, 20))
        y = X @ slopes + lazy.standard_normal(len(X), chunks=500_000)
        start, workers = time.perf_counter(), client.run(_peak).keys()
        fit = mp.select(X, y)
        taken, peaks = time.perf_counter() - start, client.run(_peak)
        assert peaks.keys() == workers, "A worker was restarted."
        np.testing.assert_allclose(fit.coefficients["estimate"][1:], slopes, atol=1e-3)
        detail = f"Peak of either of two workers; {show(taken)} with the drawing"
        yield Row("A lazy table of 8 GB", detail, max(peaks.values()), " MB", most=1000)


def _peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


JOBS = [estimators, saving, cluster]
