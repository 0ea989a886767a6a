"""Draws for ArviZ, and plots."""

import io
import tracemalloc
from functools import cache
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot
from samples import load as table
from scipy import special, stats

import mdlprior as mp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # ArviZ's, on constant draws.
ROOT = Path(__file__).parents[2]


@cache
def fitted(name):
    if name == "density":
        return mp.select_density(table("faithful").eruptions)
    if name == "joint":
        return mp.select_density(table("faithful"))
    if name == "network":
        return mp.select("accel ~ times", data=table("mcycle"), models=mp.Network())
    if name == "logistic":
        frame = table("pima_train").rename(columns={"glu": "$glu_{<b>$", "type": "a/b"})
        return mp.select(frame, "a/b")
    if name == "counts":
        return mp.select(table("nmes1988")[:400], "visits", distortion="negative-binomial")
    if name == "absolute":
        return mp.select(table("ozone").iloc[:, :5], "O3", distortion="absolute")
    return mp.select("y ~ .", data=table("uscrime_log"))


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_the_draws_have_the_moments_of_the_whole_list():
    for name in ("crime", "logistic"):
        fit = fitted(name)
        posterior = fit.to_datatree(5000)["posterior"]
        draws, expected = posterior["coefficients"], fit.coefficients
        assert (abs(draws.mean(["chain", "draw"]) - expected.estimate) < 0.04 * expected.sd).all()
        np.testing.assert_allclose(draws.std(["chain", "draw"]), expected.sd, rtol=0.08)
        np.testing.assert_allclose(
            posterior["included"].mean(["chain", "draw"]), fit.terms.inclusion, atol=0.02
        )


def test_the_log_likelihood_and_the_spread_are_those_of_the_draws():
    fit, crime = fitted("crime"), table("uscrime_log")
    tree = fit.to_datatree(10, 2)
    draw = tree["posterior"].to_dataset().isel(chain=1, draw=3)
    means = (
        float(draw.coefficients[0])
        + crime[draw.coefficient.values[1:]].to_numpy() @ draw.coefficients.values[1:]
    )
    np.testing.assert_allclose(
        tree["log_likelihood"]["y"][1, 3], stats.norm.logpdf(crime.y, means, float(draw.sigma))
    )
    distance = fit.distance(lambda _: stats.norm(means, float(draw.sigma))).sel(estimator="average")
    assert float(tree["spread"]["hellinger2"][1, 3]) == pytest.approx(float(distance.hellinger2))
    assert "risk" not in tree


@pytest.mark.parametrize("name", ["crime", "density", "network"])
def test_arviz_reads_every_group(name):
    fit = fitted(name)
    data = fit.to_arviz(100, 2, replications=8)
    for group in ("posterior", "spread", "risk"):
        assert np.isfinite(pd.to_numeric(az.summary(data, group=group)["mean"])).all()
        own = data[group].to_dataset()
        own = own[[next(iter(own.data_vars))]].head(
            dict.fromkeys(set(own[next(iter(own.data_vars))].dims) - {"chain", "draw"}, 3)
        )
        assert az.plot_forest(own) is not None
        assert az.plot_trace(own) is not None
        assert az.plot_dist(own) is not None
    assert (az.plot_ppc_dist(data, num_samples=10)) is not None
    loo = az.loo(data)
    best = float(fit.models.log_likelihood[0])
    assert best - 25 < loo.elpd < best + 3


def test_arviz_compares_fits():
    poor = mp.select("y ~ M + So", data=table("uscrime_log"))
    ranked = az.compare({"poor": poor.to_arviz(200), "full": fitted("crime").to_arviz(200)})
    assert list(ranked.index) == ["full", "poor"]


@pytest.mark.parametrize("name", ["logistic", "counts", "absolute", "joint", "network", "density"])
def test_the_predictive_draws_are_like_the_data(name):
    tree = fitted(name).to_datatree(50, 2)
    (observed,), (simulated,) = (
        tree[group].data_vars.values() for group in ("observed_data", "posterior_predictive")
    )
    gaps = simulated.mean(["chain", "draw", "row"]) - observed.mean("row")
    assert (abs(gaps) < 0.15 * observed.std("row")).all()
    assert all(0 < float(each.mean()) < 0.5 for each in tree["spread"].data_vars.values())


def test_a_large_table_does_not_silently_take_gigabytes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 3))
    fit = mp.select(X, X[:, 0] + rng.normal(size=len(X)))
    with pytest.warns(mp.MDLWarning, match="3.2 GB"):
        tree = fit.to_datatree()
    assert "log_likelihood" not in tree
    assert tree.nbytes < 1e7
    assert "log_likelihood" in fit.to_datatree(20, 1)


def grouped(n=60):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=n), "trials": rng.integers(15, 25, n)})
    return frame.assign(y=rng.binomial(frame.trials, special.expit(1 + frame.x)))


@pytest.mark.parametrize("copies", [1, 2])
def test_binomial_groups_are_of_the_counts_of_successes(copies):
    frame = grouped()
    fit = mp.select("y ~ x", data=frame, distortion=mp.Binomial("trials"), sample_weight=copies)
    tree, frame = fit.to_datatree(200, 1), frame.loc[frame.index.repeat(copies)]
    intercepts, slopes = tree["posterior"]["coefficients"].values[0].T[..., None]
    truth = stats.binom(frame.trials.values, special.expit(intercepts + slopes * frame.x.values))
    np.testing.assert_allclose(tree["log_likelihood"]["y"][0], truth.logpmf(frame.y.values))
    np.testing.assert_array_equal(tree["observed_data"]["y"], frame.y)
    np.testing.assert_array_equal(tree["constant_data"]["trials"], frame.trials)
    scores = (tree["posterior_predictive"]["y"].values[0] - truth.mean()) / truth.std()
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.04)


def test_arviz_prefers_the_binomial_on_binomial_data():
    losses = {"poisson": "poisson", "binomial": mp.Binomial("trials")}
    fits = {name: mp.select("y ~ x", data=grouped(), distortion=losses[name]) for name in losses}
    ranked = az.compare({name: fit.to_arviz(200) for name, fit in fits.items()})
    assert list(ranked.index) == ["binomial", "poisson"]


@pytest.mark.parametrize(
    "distortion", ["poisson", "negative-binomial", "logistic", "zero-one", mp.Binomial("trials")]
)
def test_counts_and_classes_are_integers(distortion):
    frame = grouped()
    if distortion in ("logistic", "zero-one"):
        frame["y"] = frame.y > 13
    tree = mp.select("y ~ x", data=frame, distortion=distortion).to_datatree(10)
    assert tree["observed_data"]["y"].dtype == tree["posterior_predictive"]["y"].dtype == int
    np.testing.assert_array_equal(tree["observed_data"]["y"], frame.y)


def fit_of(kind, frame, **options):
    if kind == "density":
        return mp.select_density(frame.x, bases="normal", models=[], resolution=0, **options)
    if kind == "joint":
        columns = frame[["x", "y"]]
        return mp.select_density(columns, bases="normal", models=[], resolution=0, **options)
    return mp.select("y ~ x", data=frame, distortion=kind, **options)


@pytest.mark.parametrize("kind", ["gaussian", "poisson", mp.Binomial("trials"), "density", "joint"])
def test_loo_with_weights_is_loo_on_the_repeated_rows(kind):
    frame, weights = grouped(), np.arange(60) % 5
    weighted = fit_of(kind, frame, sample_weight=weights).to_arviz(500)
    repeated = fit_of(kind, frame.loc[frame.index.repeat(weights)]).to_arviz(500)
    xr.testing.assert_identical(weighted["observed_data"], repeated["observed_data"])
    found, expected = (az.loo(each) for each in (weighted, repeated))
    assert found.n_data_points == weights.sum()
    assert (found.elpd, found.se, found.p) == pytest.approx(
        (expected.elpd, expected.se, expected.p), abs=0.2
    )


def test_residuals_are_drawn_as_often_as_their_weights_say():
    frame = grouped()
    weights = np.where(abs(frame.y - 13 - 3 * frame.x) < 1, 20, 1)
    weighted = fit_of("squared", frame, sample_weight=weights)
    repeated = fit_of("squared", frame.loc[frame.index.repeat(weights)])
    found, expected = (
        float(each.to_arviz(100)["posterior_predictive"]["y"].std("draw").mean())
        for each in (weighted, repeated)
    )
    assert found == pytest.approx(expected, rel=0.03)


def test_the_copies_of_a_row_share_a_fractional_weight():
    frame = grouped(8)
    tree = fit_of("gaussian", frame, sample_weight=[0.3, 2.4, 2.7, 1, 1, 1, 1, 0]).to_arviz(5, 1)
    rows, shares = [0, 1, 1, 2, 2, 2, 3, 4, 5, 6], [0.3, 1.2, 1.2, 0.9, 0.9, 0.9, 1, 1, 1, 1]
    np.testing.assert_array_equal(tree["observed_data"]["row"], rows)
    np.testing.assert_allclose(tree["constant_data"]["sample_weight"], shares)
    draw = tree["posterior"].to_dataset().isel(chain=0, draw=0)
    means = np.polyval(draw.coefficients.values[::-1], frame.x[rows])
    logs = stats.norm.logpdf(frame.y[rows], means, float(draw.sigma))
    np.testing.assert_allclose(tree["log_likelihood"]["y"][0, 0], logs * shares)


@pytest.mark.parametrize("kind", ["gaussian", "density"])
def test_the_size_guard_counts_every_copy(kind):
    fit = fit_of(kind, grouped(50), sample_weight=10**6)
    with pytest.warns(mp.MDLWarning, match="40 GB"):
        tree = fit.to_datatree(100, 1)
    assert "log_likelihood" not in tree
    np.testing.assert_array_equal(tree["constant_data"]["sample_weight"], [10**6] * 50)
    with pytest.raises(ValueError, match="50,000,000 rows"):
        fit.to_datatree(100, 1, pointwise=True)


DAYS = pd.date_range("2020-01-01", periods=20)
PAIRS = pd.MultiIndex.from_product([["a", "b"], range(10)], names=["site", None])
LABELS = {
    "text": (pd.Index([f"r{i}" for i in range(20)]),) * 2,
    "dates": (DAYS, DAYS),
    "zoned": (DAYS.tz_localize("Asia/Tokyo"), DAYS - pd.Timedelta(hours=9)),
    "periods": (DAYS.to_period(), DAYS.astype(str)),
    "duplicates": (pd.Index([7, 5] * 10),) * 2,
    "categories": (pd.CategoricalIndex([7, 5] * 10), [7, 5] * 10),
    "pairs": (PAIRS, [f"{site}, {i}" for site, i in PAIRS]),
}


@pytest.mark.parametrize("kind", ["gaussian", "density"])
@pytest.mark.parametrize("name", LABELS)
def test_rows_keep_the_tables_index(kind, name, tmp_path):
    index, labels = LABELS[name]
    frame = grouped(20).set_axis(index)
    frame.iloc[3, 0] = np.nan
    with pytest.warns(mp.DroppedRowsWarning):
        tree = fit_of(kind, frame).to_datatree(100, 2)
    assert az.loo(tree, pointwise=True).elpd_i.shape == (19,)
    assert az.plot_ppc_dist(tree, num_samples=2) is not None
    tree.to_netcdf(tmp_path / "tree.nc")
    for each in (tree, xr.load_datatree(tmp_path / "tree.nc")):
        for group in ("observed_data", "log_likelihood", "posterior_predictive"):
            assert list(each[group].indexes["row"]) == [*labels[:3], *labels[4:]]
    if name == "pairs":
        assert list(tree["observed_data"]["row_site"]) == ["a"] * 9 + ["b"] * 10


@pytest.mark.parametrize("kind", ["gaussian", "density"])
def test_a_loaded_result_keeps_its_rows_labels(kind, tmp_path):
    fit = fit_of(kind, grouped(20).set_axis(DAYS))
    fit.save(tmp_path / "fit.nc", rows=True)
    tree = mp.load(tmp_path / "fit.nc").to_datatree(5)
    np.testing.assert_array_equal(tree["log_likelihood"]["row"], DAYS)


def test_rows_that_are_taken_keep_their_labels():
    observed = fit_of("gaussian", grouped(20).set_axis(DAYS)).state.observed
    assert observed.take(np.array([4, 4, 1]), None).table.index.equals(DAYS[[4, 4, 1]])


def one_factor(n_levels, n_rows, distortion="gaussian"):
    rng = np.random.default_rng(0)
    levels = np.arange(n_rows) % n_levels
    f = 2 + rng.normal(size=n_levels)[levels]
    y = rng.poisson(np.exp(f)) if distortion == "poisson" else f + rng.normal(size=n_rows) / 3
    frame = pd.DataFrame({"g": pd.Categorical(levels), "y": y})
    return mp.select("y ~ g", data=frame, distortion=distortion, n_jobs=1)


def large_counts():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    return mp.select(x, rng.poisson(2e4 * np.exp(x / 9)), distortion="poisson", n_jobs=1)


@pytest.mark.parametrize(
    ("make", "draws", "pointwise"),
    [
        (lambda: one_factor(500, 5000), 4000, False),
        (lambda: one_factor(150, 1500, "poisson"), 4000, False),
        (lambda: one_factor(300, 60_000), 4, True),
        (large_counts, 200, True),
        (lambda: fitted("network"), 4000, True),
        (lambda: fitted("density"), 4000, True),
        (lambda: fitted("joint"), 1000, True),
    ],
    ids=["factor", "counts by factor", "many rows", "large counts", "network", "density", "joint"],
)
def test_memory_is_about_that_of_the_draws(make, draws, pointwise):
    fit = make()
    fit.to_datatree(1, 1, pointwise=False)  # What a fit builds once is not the draws' cost.
    tracemalloc.start()
    try:
        tree = fit.to_datatree(draws, 1, pointwise=pointwise)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * tree.nbytes + 4e7


@pytest.mark.parametrize("distortion", ["gaussian", "poisson"])
def test_the_draws_of_a_wide_model_have_its_moments(distortion):
    fit = one_factor(100, 2000, distortion)
    draws, expected = (
        fit.to_datatree(pointwise=False)["posterior"]["coefficients"],
        fit.coefficients,
    )
    assert (abs(draws.mean(["chain", "draw"]) - expected.estimate) < 0.07 * expected.sd).all()
    np.testing.assert_allclose(draws.std(["chain", "draw"]), expected.sd, rtol=0.05)


SHARED = ["models", "inclusion", "size", "bits", "coefficients"]


@pytest.mark.parametrize(
    ("name", "plots"),
    [
        ("crime", [*SHARED, "effects", "calibration", "qq"]),
        ("logistic", [*SHARED, "effects", "calibration", "qq"]),
        ("counts", ["effects", "qq"]),
        ("absolute", ["qq"]),
        ("network", [*SHARED, "effects", "network"]),
        ("density", [*SHARED, "density", "calibration", "qq"]),
        ("joint", [*SHARED, "density"]),
    ],
)
def test_every_plot_draws_on_the_axes_that_it_is_given(name, plots):
    for plot in plots:
        ax = pyplot.subplots(figsize=(3, 2), dpi=40)[1]
        assert getattr(fitted(name).plot, plot)(ax=ax) is ax
        assert ax.has_data() or (name, plot) == ("joint", "inclusion")
        ax.figure.savefig(io.BytesIO())  # A name read as mathematics would fail here.


def test_plots_show_the_results_own_numbers():
    fit = fitted("crime")
    widths = [bar.get_width() for bar in fit.plot.inclusion().patches]
    np.testing.assert_allclose(widths, np.sort(fit.terms.inclusion)[::-1])
    bars = fit.plot.size().patches
    assert sum(bar.get_center()[0] * bar.get_height() for bar in bars) == pytest.approx(
        float(fit.terms.inclusion.sum()) + 2, abs=0.03
    )
    x, y = fit.plot.effects("Ed").lines[0].get_data()
    assert np.polyfit(x, y, 1)[0] == pytest.approx(
        float(fit.coefficients.estimate.sel(coefficient="Ed"))
    )
    with pytest.raises(ValueError, match="select_density"):
        fit.plot.density()
    study = mp.risk_study(stats.norm(), [50, 200], replications=3, bases="normal", models=[])
    np.testing.assert_allclose(
        mp.plot_study(study).lines[0].get_xydata()[:, 1],
        study.hellinger2[0, :, 0].mean("replication"),
    )
