"""Draws for ArviZ, and plots."""

import io
from functools import cache
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from samples import load as table
from scipy import stats

import mdlprior as mp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # ArviZ's, on constant draws.
ROOT = Path(__file__).parent.parent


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
