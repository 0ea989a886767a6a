"""A real cluster of worker processes, as an executor and as the holder of a table."""

import dask.array as da
import dask.dataframe as dd
import families
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from samples import correlated, load, mixed

import mdlprior as mp


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


class Counted:
    def __init__(self, client):
        self.executor, self.count = client.get_executor(), 0

    def submit(self, *task):
        self.count += 1
        return self.executor.submit(*task)


WAVY = correlated(300, 3, [1]).eval("y = y + 2 * sin(2 * x1)")
JOBS = {
    "enumeration": (correlated(80, 24, [0.4, 0.4]), {}),
    "listing": (families.drawn("logistic", 200, 12), {}),
    "chains": (correlated(80, 35, [0.4, 0.4]), {}),
    "logistic chains": (families.drawn("logistic", 300, 8), {"search": "sample"}),
    "growths": (WAVY, {"models": mp.Spline()}),
    "restarts": (WAVY, {"models": mp.Network(3)}),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_cluster_gives_the_local_answer(client, job):
    (rows, options), executor = JOBS[job], Counted(client)
    # The local fit goes first, so that the workers find its kernels compiled.
    local, fit = (mp.select(rows, "y", executor=each, **options) for each in (None, executor))
    assert executor.count > 1
    xr.testing.assert_identical(fit.models, local.models)
    np.testing.assert_array_equal(fit.predict(rows), local.predict(rows))


def test_densities_and_replications_too(client):
    faithful, executor = load("faithful"), Counted(client)
    local, fit = (mp.select_density(faithful, executor=each) for each in (None, executor))
    np.testing.assert_array_equal(fit.logpdf(faithful), local.logpdf(faithful))
    fit, executor = mp.select("y ~ a + log(b + 9)", data=mixed()), Counted(client)
    xr.testing.assert_identical(fit.risk(6, executor=executor), fit.risk(6))
    assert executor.count == 6


def assert_close(fit, local, rows):
    assert (fit.n_obs, fit.n_dropped) == (local.n_obs, local.n_dropped)
    for name in ("models", "terms", "coefficients"):
        xr.testing.assert_allclose(getattr(fit, name), getattr(local, name), rtol=1e-6)
    np.testing.assert_allclose(fit.predict(rows, offset=0), local.predict(rows, offset=0))
    assert repr(fit) == repr(local)


@pytest.mark.parametrize("chunks", [(700, 5), (30_000, 2), (-1, -1)])
def test_an_array_gives_the_answer_in_memory(client, chunks, tmp_path):
    rows = correlated(40_000, 5, [0.02, 0.01]).values + 1e4
    X, y, weights = rows[:, :-1], rows[:, -1], np.arange(40_000) % 3
    fit = mp.select(da.from_array(X, chunks), da.from_array(y, 999), sample_weight=weights)
    assert_close(fit, mp.select(X, y, sample_weight=weights), X[:9])
    fit.save(tmp_path / "fit.nc")
    assert_close(mp.load(tmp_path / "fit.nc"), fit, X[:9])
    with pytest.raises(ValueError, match="on Dask"):
        fit.risk()
    with pytest.warns(mp.MDLWarning, match="left out"):
        assert "posterior" in fit.to_datatree(10)


@pytest.mark.filterwarnings("ignore::mdlprior.DroppedRowsWarning")
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ a + b", "exp(y) ~ a*f + I(b**2) + C(k)"])
def test_so_does_a_frame_whose_partitions_lack_levels_or_rows(client, formula):
    rows = mixed(900).sort_values("f", ascending=False, ignore_index=True)
    rows = rows.assign(k=np.arange(900) // 400, w=np.arange(900) % 4)
    rows["g"] = rows["g"].astype("category").cat.reorder_categories(["v", "u"])
    rows.loc[:120, "a"], rows.loc[5, "f"] = np.nan, "aardvark"
    lazy, options = dd.from_pandas(rows, npartitions=11), {"sample_weight": "w", "offset": "d"}
    with pytest.warns(mp.DroppedRowsWarning, match="Dropped 90 of 675 rows.*'a'"):
        fit = mp.select(formula, data=lazy, **options)
    assert_close(fit, local := mp.select(formula, data=rows, **options), rows[200:])
    if formula == "y ~ .":
        assert_close(mp.select(lazy.drop(columns="y"), lazy["y"], **options), local, rows[200:])


def test_other_jobs_and_bad_tables_are_refused(client):
    rows = dd.from_pandas(mixed(300), npartitions=3)
    X = da.ones((40, 2), chunks=10).cumsum(axis=0)
    for call, message in [
        (lambda: mp.select(rows, "y", models=mp.Spline()), "only be fitted by Gaussian"),
        (lambda: mp.select(rows, "y", distortion="absolute"), "only be fitted by Gaussian"),
        (lambda: mp.select(rows.assign(y=rows["y"] > 0), "y"), "has two values"),
        (lambda: mp.select("y ~ center(a)", data=rows), r"center\(a\).*other rows"),
        (lambda: mp.select("y ~ a", data=rows.assign(a=np.nan)), "Every value of 'a'"),
        (lambda: mp.select(rows.astype({"y": "category"}), "y"), "it is categorical"),
        (lambda: mp.select(rows.assign(y=1.0), "y"), "constant"),
        (lambda: mp.select(rows, "y", offset=np.ones(300)), "name of a column"),
        (lambda: mp.select(X, np.ones(39)), "lengths differ"),
        (lambda: mp.select(X.compute(), X[:, 0]), r"y\.compute"),
        (lambda: mp.select_density(X[:, 0]), r"x\.compute"),
        (lambda: mp.select(mixed(), "y").predict(rows), r"X\.compute"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_a_computed_factor_is_refused_and_a_bad_row_is_placed():
    frame = mixed(400)
    with pytest.raises(ValueError, match=r"'C\(a > 2\)' depends on the other rows"):
        mp.select("y ~ C(a > 2)", data=dd.from_pandas(frame, npartitions=4))
    frame.loc[350, "a"] = np.inf
    with pytest.raises(ValueError, match="In partition 3: 'a' is infinite at row position '50'"):
        mp.select("y ~ a", data=dd.from_pandas(frame, npartitions=4))


def test_predictions_are_mapped_over_partitions():
    frame, meta = mixed(400), np.empty(0)
    fit, lazy = mp.select(frame, "y"), dd.from_pandas(frame, npartitions=4)
    np.testing.assert_allclose(lazy.map_partitions(fit.predict, meta=meta), fit.predict(frame))
    X = frame[["a", "b"]].to_numpy()
    fit = mp.select(X, frame["y"])
    mapped = da.from_array(X, (99, -1)).map_blocks(fit.predict, drop_axis=1, meta=meta)
    np.testing.assert_allclose(mapped, fit.predict(X))


@pytest.mark.filterwarnings("ignore::mdlprior.DroppedRowsWarning")
def test_only_a_column_that_is_empty_in_every_partition_is_left_out():
    frame = mixed(600).assign(nothing=np.nan)
    frame.loc[:199, "b"] = np.nan
    frame["f"] = frame.f.mask(frame.f == "lo", np.where(frame.index < 400, "é", "e\u0301"))
    with pytest.warns(mp.DroppedTermWarning, match="Left out 'nothing':"):
        fits = [mp.select(each, "y") for each in (dd.from_pandas(frame, npartitions=3), frame)]
    assert_close(*fits, frame[200:])


def test_duplicates_are_found_without_the_rows():
    lazy = dd.from_pandas(mixed(600).eval("twice = 2 * a"), npartitions=3)
    assert "'a', 'twice' duplicate each other" in repr(mp.select(lazy, "y"))
