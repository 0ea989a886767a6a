"""Densities of one variable: the answers that they must give."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from samples import load as table
from scipy import integrate, stats

import mdlprior as mp
from mdlprior.density.models.named import Named
from mdlprior.runtime.interpolant import MANY_POINTS

FREE, POSITIVE, UNIT = (None, None), (0, None), (0, 1)
TRUTHS = {
    "normal": (stats.norm(3, 2), FREE),
    "cauchy": (stats.cauchy(), FREE),
    "skew": (stats.skewnorm(8), FREE),
    "positive, undeclared": (stats.invgauss(1), FREE),
    "pareto": (stats.pareto(1.5), (1, None)),
    "reflected": (stats.weibull_max(2, 5), (None, 5)),
    "cut normal": (stats.halfnorm(), POSITIVE),
    "arcsine": (stats.beta(0.5, 0.5), UNIT),
    "triangle": (stats.triang(0.2), UNIT),
    "sharp edges": (stats.uniform(-1, 3), FREE),
    "two modes": (stats.dweibull(2.5), FREE),
}


@cache
def fitted(name):
    truth, support = TRUTHS[name]
    x = truth.rvs(2000, np.random.default_rng(1))
    return mp.select_density(x, support=support), x


def l1(fit, truth):
    x = truth.ppf((np.arange(4000) + 0.5) / 4000)
    return 2 * np.mean(np.maximum(1 - fit.pdf(x) / truth.pdf(x), 0))


def integral(function, edges):
    nodes, weights = np.polynomial.legendre.leggauss(8)
    halves = np.diff(edges) / 2
    return function((edges[:-1] + halves)[:, None] + halves[:, None] * nodes) @ weights * halves


@pytest.mark.parametrize("name", TRUTHS)
@pytest.mark.parametrize("use", ["average", "map", "quantized"])
def test_it_is_a_distribution(name, use):
    fit, _ = fitted(name)
    chances = 1 / (1 + np.exp(-np.linspace(-12, 12, 6001)))
    edges = fit.ppf(chances, use)
    np.testing.assert_allclose(fit.cdf(edges, use), chances, atol=1e-9)
    np.testing.assert_allclose(fit.sf(edges, use), chances[::-1], rtol=1e-5)
    masses = integral(lambda x: fit.pdf(x, use), edges)
    assert masses.sum() + 2 * chances[0] == pytest.approx(1, abs=1e-6)
    low, high = fit.ppf([0, 1], use)
    assert (low, high) == tuple(
        e if e is not None else s * np.inf for e, s in zip(TRUTHS[name][1], (-1, 1), strict=True)
    )
    outside = np.array([low - 1e-9, high + 1e-9])
    assert fit.pdf(outside, use).tolist() == [0, 0]
    assert fit.cdf(outside, use).tolist() == [0, 1]


@pytest.mark.parametrize("name", TRUTHS)
def test_it_is_near_the_truth_and_its_tables_add_up(name):
    fit, x = fitted(name)
    assert l1(fit, TRUTHS[name][0]) < 0.08
    models = fit.models
    np.testing.assert_allclose(
        models.weight, models.weight[0] * 2 ** (models.bits[0] - models.bits), atol=1e-12
    )
    assert float(fit.families.weight.sum()) == pytest.approx(1)
    assert float(fit.bases.weight.sum()) == pytest.approx(1)
    assert -fit.logpdf(x, "map").sum() / np.log(2) == pytest.approx(
        float(models.loss_bits[0]), abs=0.05
    )
    point = fit.quantized
    assert -fit.logpdf(x, "quantized").sum() / np.log(2) == pytest.approx(
        point.bits - point.complexity_bits, abs=1e-3
    )
    assert point.bits > fit.map.bits


@pytest.mark.parametrize(
    "name", ["normal", "positive, undeclared", "arcsine", "sharp edges", "two modes"]
)
@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_rescaling_only_rescales(name, factor):
    fit, x = fitted(name)
    support = [end and end * factor for end in TRUTHS[name][1]]
    scaled = mp.select_density(x * factor, support=support)
    np.testing.assert_allclose(scaled.pdf(x * factor) * factor, fit.pdf(x), rtol=1e-6)


def test_rounding_does_not_decide_whether_a_dependent_term_is_proposed():
    fit, x = fitted("two modes")
    for factor in np.random.default_rng(0).lognormal(size=12):
        assert mp.select_density(x * factor).search.n_evaluated == fit.search.n_evaluated


@pytest.mark.parametrize("name", TRUTHS)
def test_many_points_get_the_answers_of_few(name):
    fit, _ = fitted(name)
    rng = np.random.default_rng(0)
    q = np.append(rng.random(MANY_POINTS), [0, 1e-30, 1, np.nan])
    x = fit.ppf(q)
    np.testing.assert_allclose(x[-500:], fit.ppf(q[-500:]), rtol=1e-8, atol=1e-9)
    for method in (fit.logpdf, fit.logcdf, fit.logsf):
        np.testing.assert_allclose(method(x)[-500:], method(x[-500:]), rtol=1e-8, atol=1e-8)


def test_tails():
    assert 1 / 3 < fitted("cauchy")[0].sf(1000) / stats.cauchy.sf(1000) < 3
    assert 1 / 3 < fitted("pareto")[0].sf(200) / stats.pareto.sf(200, 1.5) < 3
    assert np.isfinite(fitted("normal")[0].logpdf([-500, 500])).all()
    assert fitted("cauchy")[0].cdf(fitted("cauchy")[0].ppf(1e-100)) == pytest.approx(
        1e-100, rel=1e-9, abs=0
    )
    assert not np.isfinite(fitted("cauchy")[0].var())
    for use in ("average", "map", "quantized"):
        assert np.isfinite(fitted("positive, undeclared")[0].logpdf([-1e3, -1, 0], use)).all()


@pytest.mark.parametrize("name", ["skew", "arcsine", "two modes"])
def test_moments_and_draws(name):
    fit, _ = fitted(name)
    mean, square = (
        integrate.quad(lambda q, k=k: fit.ppf(q) ** k, 0, 1, epsabs=1e-4, limit=8, full_output=1)[0]
        for k in (1, 2)
    )
    assert fit.mean() == pytest.approx(mean, abs=2e-3)
    assert fit.var() == pytest.approx(square - mean**2, rel=3e-3)
    draws = fit.rvs((50, 40), random_state=3)
    assert draws.shape == (50, 40)
    assert stats.kstest(draws.ravel(), fit.cdf).pvalue > 0.01
    assert fit.rvs(random_state=1) == fit.rvs(1, np.random.default_rng(1))[0]


@pytest.mark.parametrize(
    ("base", "family", "shapes", "fixed"),
    [
        ("normal", stats.norm, (), {}),
        ("t", stats.t, (3,), {}),
        ("gennorm", stats.gennorm, (4,), {}),
        ("gumbel", stats.gumbel_r, (), {}),
        ("gumbel", stats.gumbel_l, (), {}),
        ("lognormal", stats.lognorm, (0.7,), {"floc": 0}),
        ("gamma", stats.gamma, (3,), {"floc": 0}),
        ("weibull", stats.weibull_min, (2,), {"floc": 0}),
        ("burr", stats.burr12, (3, 0.5), {"floc": 0}),
        ("beta", stats.beta, (0.7, 1.4), {"floc": 0, "fscale": 1}),
    ],
)
def test_a_named_family_is_found_and_agrees_with_scipy(base, family, shapes, fixed):
    x = family(*shapes).rvs(5000, np.random.default_rng(2))
    support = UNIT if base == "beta" else POSITIVE if fixed else FREE
    fit, theirs = (
        mp.select_density(x, support=support, models=[]),
        family(*family.fit(x, *shapes, **fixed)),
    )
    assert fit.map.base == base
    best, likelihood = fit.models.isel(model=0), theirs.logpdf(x).sum()
    assert float(best.log_likelihood) == pytest.approx(likelihood, abs=0.01)
    assert float(best.bic) == pytest.approx(
        -2 * likelihood + np.log(5000) * (2 + len(shapes) - len(fixed)), abs=0.02
    )
    places = theirs.ppf([0.01, 0.3, 0.9, 0.999])
    np.testing.assert_allclose(fit.sf(places, "map"), theirs.sf(places), rtol=0.03)


@pytest.mark.parametrize("step", [0.5, 0.1, 2.0])
def test_rounded_values(step):
    x = np.round(np.random.default_rng(0).normal(size=1000) / step) * step
    fit = mp.select_density(x)
    assert fit.resolution == pytest.approx(step)
    assert f"resolution of {step:g}" in " ".join(repr(fit).split())
    assert l1(fit, stats.norm()) < 0.08


def test_a_large_and_finely_rounded_sample_shows_no_ripple():
    x = np.random.default_rng(0).gamma(2, size=200_000).round(2)
    assert mp.select_density(x, support=POSITIVE).map.label == "gamma"


def test_a_sample_of_millions_is_not_mistaken_for_what_nearly_dependent_terms_can_fake():
    x = stats.triang(0.25).rvs(3 * 10**6, np.random.default_rng(0))
    fit = mp.select_density(x, support=UNIT)
    assert l1(fit, stats.triang(0.25)) < 0.005
    assert float(fit.models.parameter_bits.min()) > 0


@pytest.mark.parametrize("factor", [1, 1e-6, 3.7e6])
def test_resolution_allows_for_printed_digits(factor):
    assert mp.select_density(table("faithful").eruptions * factor).resolution == pytest.approx(
        factor / 60, rel=1e-3
    )
    assert mp.select_density(table("danish") * factor).resolution == 0


def test_censored_values_agree_with_scipy():
    rng = np.random.default_rng(0)
    times, ends = 3 * rng.weibull(1.5, 1500), rng.exponential(3, 1500)
    lows, highs = np.minimum(times, ends), np.where(times < ends, times, np.inf)
    lows[:300], highs[:300] = np.floor(times[:300]), np.floor(times[:300]) + 1
    data = stats.CensoredData.interval_censored(np.where(lows > 0, lows, -np.inf), highs)
    shape, _, scale = stats.weibull_min.fit(data, floc=0)
    fit = mp.select_density(lows, upper=highs, support=POSITIVE, bases=["weibull", "lognormal"])
    assert fit.map.label == "weibull"
    np.testing.assert_allclose(fit.map.coefficients, [shape, scale], rtol=3e-3)


def test_censored_values_reach_expansions_and_mixtures():
    rng = np.random.default_rng(0)
    truth = stats.dweibull(2.5)
    x, limits = truth.rvs(4000, rng), rng.uniform(-1, 3, 4000)
    for options in ({"bases": "normal"}, {"bases": "normal-mixture", "models": []}):
        fit = mp.select_density(
            np.minimum(x, limits), upper=np.where(x < limits, x, np.inf), **options
        )
        assert l1(fit, truth) < 0.09


def test_weights_are_frequencies():
    rng = np.random.default_rng(0)
    x, weights = rng.gumbel(size=300), rng.integers(0, 4, 300)
    weighted, repeated = (
        mp.select_density(x, sample_weight=weights),
        mp.select_density(np.repeat(x, weights)),
    )
    np.testing.assert_allclose(weighted.models.bits, repeated.models.bits, rtol=1e-12)
    np.testing.assert_allclose(weighted.pdf(x), repeated.pdf(x), rtol=1e-9)


def test_values_on_a_bound():
    x = np.append(np.random.default_rng(0).beta(0.8, 2, 500), [0, 0, 1])
    fit = mp.select_density(x, support=UNIT)
    assert np.isfinite(fit.logpdf([0, 1])).all()
    assert l1(fit, stats.beta(0.8, 2)) < 0.1


def test_the_band_covers_the_truth():
    rng, truth, covered = np.random.default_rng(0), stats.gamma(2, -2), []
    places = np.array([-1.4, -0.9, -0.5, 0.7, 1.2])
    for _ in range(12):
        fit = mp.select_density(truth.rvs(600, rng))
        band = fit.band(places)
        assert ((band.lower < fit.pdf(places)) & (fit.pdf(places) < band.upper)).all()
        assert float((band.upper / band.lower).max()) < 2.5
        covered.append((band.lower < truth.pdf(places)) & (truth.pdf(places) < band.upper))
    assert np.mean(covered) > 0.85


def test_coefficients_have_the_textbook_errors():
    x = np.random.default_rng(0).normal(10, 2, 2000)
    found = mp.select_density(x, bases="normal", models=[]).coefficients
    np.testing.assert_allclose(found.estimate, [x.mean(), x.std()], rtol=1e-3)
    np.testing.assert_allclose(found.sd, x.std() / np.sqrt([2000, 4000]), rtol=0.06)


def test_labels_criteria_grid_and_pickling():
    fit, x = fitted("two modes")
    assert fit.models.label.str.contains(
        r"^\w+ × (?:spline|polynomial|trigonometric), \d+ terms?$"
    ).any()
    compared = fit.compare_criteria()
    assert float(compared.aic.sel(criterion="aic")) <= float(compared.aic.sel(criterion="mdl"))
    grid = fit.grid()
    assert float(grid.min()) > float(grid[5, 5]) - 1
    assert float(grid[0, 0]) > float(grid[5, 5]) + 5
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).pdf(x), fit.pdf(x))


def test_the_searches_agree():
    x = np.random.default_rng(0).beta(2, 3, 400)
    options = {"support": UNIT, "bases": "uniform", "models": mp.Trigonometric(5, period=1)}
    exact = mp.select_density(x, search="exhaustive", **options)
    assert (exact.search.exact, exact.search.n_models) == (True, 2**10)
    for search in (mp.Sampling(0.01), "greedy"):
        found = mp.select_density(x, search=search, **options)
        assert found.map.terms == exact.map.terms
        gaps = found.terms.inclusion - exact.terms.inclusion
        assert float(abs(gaps).max()) < (0.3 if search == "greedy" else 0.04)


def test_data_as_people_have_them():
    x = np.random.default_rng(0).gamma(3, size=200).round(1)
    expected = mp.select_density(x).pdf(2.0)
    for given in (
        list(x),
        x[::-1, None],
        pd.Series(x, dtype="Float64"),
        {"loss": x},
        x.astype(object),
    ):
        assert mp.select_density(given).pdf(2.0) == pytest.approx(expected, rel=1e-9)
    assert mp.select_density(x.astype("f4")).pdf(2.0) == pytest.approx(expected, rel=1e-4)
    with pytest.warns(mp.DroppedRowsWarning):
        fit = mp.select_density(pd.Series([*x, None], name="<b>$x$"))
    assert (fit.n_obs, fit.n_dropped, fit.pdf(2.0)) == (200, 1, pytest.approx(expected))
    assert "<b>" not in fit._repr_html_()
    dates = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(30 * x, "D"))
    fit = mp.select_density(dates)
    assert fit.cdf(dates[:3]) == pytest.approx(fit.cdf(18262 + 30 * x[:3]))


X = np.random.default_rng(0).exponential(size=500)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X, {"support": (0.5, None)}, "outside the support"),
        (X, {"support": (3, 1)}, "low below high"),
        (np.append(X, np.inf), {}, "infinite"),
        (np.full(50, 2.0), {}, "all its values equal 2"),
        (X[:3], {}, "Too few rows"),
        (X > 1, {}, "only two distinct"),
        (X * (X > 0.35), {}, "point mass"),
        ((X * (np.arange(500) > 150)).round(1), {"support": POSITIVE}, "point mass"),
        (np.minimum(X, 2), {}, "equal 2"),
        (X, {"upper": X - 1}, "above upper"),
        (X, {"upper": np.inf}, "censored on the same side"),
        (X, {"bases": ["gama"]}, "Did you mean 'gamma'"),
        (X, {"bases": ["beta"]}, "support"),
        (X - 1, {"bases": ["lognormal"]}, "one sign"),
        (X, {"search": "exhaustive"}, "at most 100 terms"),
        (X, {"models": mp.Polynomial(500)}, "max_degree"),
        (X, {"resolution": -1}, "resolution"),
        (["a", "b", "c", "d", "e"], {}, "text"),
    ],
)
def test_refusals_name_their_cause(x, options, message):
    with pytest.raises(ValueError, match=message):
        mp.select_density(x, **options)


def test_a_point_mass_that_is_fitted_is_named():
    with pytest.warns(mp.PointMassWarning):
        mp.select_density(X * (X > 0.35), resolution=0.01)


@pytest.mark.parametrize("counts", [[5, 20, 10, 30, 3, 8], [10, 5, 40, 8, 30, 6, 20]])
def test_no_mode_hides_between_coarsely_rounded_values(counts):
    values = np.arange(len(counts))
    fit = mp.select_density(values, sample_weight=np.divide(counts, max(counts)) * 3000)
    assert (fit.pdf(values) > 0.35 * np.divide(counts, sum(counts))).all()


def test_a_base_whose_curvature_overflows_drops_out(monkeypatch):
    plain = Named.log_likelihoods

    def with_a_cliff(base, observations, params):
        values = plain(base, observations, params)
        values[1:2] = -1e308 if base.name == "gennorm" else values[1:2]
        return values

    monkeypatch.setattr(Named, "log_likelihoods", with_a_cliff)
    x = np.random.default_rng(0).normal(size=200)
    assert mp.select_density(x, bases=["normal", "gennorm"], models=[]).map.label == "normal"


@pytest.mark.parametrize("seed", range(4))
def test_a_steep_pole_at_an_undeclared_bound_is_no_spike_of_rounding(seed):
    truth = stats.gamma(0.05)
    fit = mp.select_density(truth.rvs(1000, random_state=seed))
    assert fit.map.label == "gamma"
    assert fit.mean() == pytest.approx(0.05, rel=0.3)
