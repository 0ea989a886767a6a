"""Distances, risk, bounds and certificates."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import mdlprior as mp
from mdlprior.density.risk import DensitySimulation
from mdlprior.risk.distances import of_normals

BETA = np.array([1.0, -0.7, 0.4, 0, 0, 0])
TRUTHS = {
    "gaussian": lambda X: stats.norm(X @ BETA, 1),
    "logistic": lambda X: stats.bernoulli(special.expit(X @ BETA)),
    "poisson": lambda X: stats.poisson(np.exp(X @ BETA / 2)),
    "negative-binomial": lambda X: stats.nbinom(3, 3 / (3 + np.exp(1 + X @ BETA / 2))),
}


def inputs(n, rng):
    return rng.standard_normal((n, 6))


def sample(name, n=300, seed=0):
    rng = np.random.default_rng(seed)
    X = inputs(n, rng)
    return X, TRUTHS[name](X).rvs(random_state=rng)


def by_quadrature(p, q, low=-np.inf, high=np.inf):
    kinds = (
        lambda x: (np.sqrt(p.pdf(x)) - np.sqrt(q.pdf(x))) ** 2,
        lambda x: abs(p.pdf(x) - q.pdf(x)),
        lambda x: special.rel_entr(p.pdf(x), max(q.pdf(x), 1e-300)),
    )
    return [
        integrate.quad(each, low, high, epsabs=1e-10, limit=200, full_output=1)[0] for each in kinds
    ]


@pytest.mark.parametrize(
    ("mean", "sd"), [(0, 1), (0.3, 1), (0, 2), (-1, 0.5), (2, 1 + 1e-9), (1e-4, 1.0001)]
)
def test_the_closed_forms_for_normals(mean, sd):
    expected = by_quadrature(stats.norm(), stats.norm(mean, sd), -14, 14)
    np.testing.assert_allclose(of_normals(0.0, 1.0, np.array(mean), sd), expected, atol=1e-8)


@pytest.mark.parametrize("name", TRUTHS)
def test_a_regressions_distance_against_plain_sums(name):
    X, y = sample(name)
    fit, new = mp.select(X, y, distortion=name), X[:3] + 1
    found = fit.distance(TRUTHS[name], new)
    assert list(found.estimator) == ["average", "map", "quantized"]
    for use in found.estimator.values:
        means, sigma, rows = (
            fit.predict(new, use),
            (fit if use == "average" else getattr(fit, use)).sigma,
            [],
        )
        for x, mean in zip(new, means, strict=True):
            if name == "gaussian":
                rows.append(by_quadrature(TRUTHS[name](x), stats.norm(mean, sigma), -15, 15))
                continue
            family = (
                stats.nbinom(1 / sigma, 1 / (1 + mean * sigma)) if sigma else stats.poisson(mean)
            )
            p, q = (
                each.pmf(np.arange(300))
                for each in (
                    TRUTHS[name](x),
                    stats.bernoulli(mean) if name == "logistic" else family,
                )
            )
            rows.append(
                [
                    ((p**0.5 - q**0.5) ** 2).sum(),
                    abs(p - q).sum(),
                    special.rel_entr(p, q + 1e-300).sum(),
                ]
            )
        np.testing.assert_allclose(
            found.sel(estimator=use).to_dataarray(), np.mean(rows, axis=0), atol=1e-7
        )
    found = fit.distance(TRUTHS[name])
    assert (found.l1 <= 2 * np.sqrt(found.hellinger2)).all()
    assert (found.hellinger2 <= found.kl).all()


def test_a_truth_of_another_shape_and_named_inputs():
    X, y = sample("gaussian")
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(y=y, c=list("pq") * 150)
    fit = mp.select("y ~ a + b + c", data=frame)
    found = fit.distance(lambda rows: stats.laplace(rows["a"] + (rows["c"] == "p")), frame[:1]).sel(
        estimator="map"
    )
    estimate = stats.norm(fit.predict(frame[:1], "map")[0], fit.map.sigma)
    np.testing.assert_allclose(
        found.to_dataarray(),
        by_quadrature(stats.laplace(frame.a[0] + 1), estimate, -30, 30),
        atol=1e-4,
    )
    assert fit.distance(lambda rows: stats.norm(rows["a"])).equals(
        fit.distance(lambda rows: stats.norm(rows["a"]), frame)
    )
    with pytest.raises(ValueError, match="discrete"):
        fit.distance(lambda rows: stats.poisson(3))


def test_a_densitys_distance_against_closed_forms():
    rng = np.random.default_rng(0)
    fit = mp.select_density(rng.normal(size=200), bases="normal", models=[])
    for truth in ((0.0, 1.0), (1.0, 0.5)):
        expected = of_normals(*truth, *fit.map.coefficients.values)
        np.testing.assert_allclose(
            fit.distance(stats.norm(*truth)).sel(estimator="map").to_dataarray(),
            expected,
            atol=1e-6,
        )
    fit = mp.select_density(rng.beta(0.4, 0.6, 300), support=(0, 1), bases="beta", models=[])
    a, b = fit.map.coefficients.values
    overlap = special.beta((a + 0.5) / 2, (b + 0.5) / 2) / math.sqrt(special.beta(a, b) * math.pi)
    assert float(fit.distance(stats.beta(0.5, 0.5)).hellinger2[1]) == pytest.approx(
        2 - 2 * overlap, abs=1e-6
    )
    for truth in (stats.cauchy(), stats.uniform(5, 1), stats.gamma(0.2)):
        found = fit.distance(truth)
        assert (found.l1 <= 2 * np.sqrt(found.hellinger2) + 1e-12).all()
        assert ((found.hellinger2 <= found.kl) & (found.hellinger2 <= 2 + 1e-12)).all()
    fit = mp.select_density(rng.normal(size=(4000, 2)), bases="normal", models=[])
    found = fit.distance(stats.multivariate_normal([1, 0])).sel(estimator="average")
    np.testing.assert_allclose(
        found.to_dataarray(), of_normals(0.0, 1.0, np.array(1.0), 1.0), rtol=0.08
    )


def test_regret():
    X, y = sample("gaussian")
    for name in ("squared", "absolute"):
        fit = mp.select(X, y, distortion=name)
        gaps = fit.predict(X, "map") - X @ BETA
        expected = (
            gaps**2 if name == "squared" else stats.foldnorm.mean(abs(gaps)) - stats.halfnorm.mean()
        )
        assert float(fit.distance(TRUTHS["gaussian"]).regret[1]) == pytest.approx(
            expected.mean(), rel=0.01
        )
    X, y = sample("logistic")
    fit, chances = mp.select(X, y, distortion="zero-one"), special.expit(X @ BETA)
    errors = np.where(fit.predict(X, "map") > 0.5, 1 - chances, chances) - np.minimum(
        chances, 1 - chances
    )
    assert float(fit.distance(TRUTHS["logistic"]).regret[1]) == pytest.approx(errors.mean())


@pytest.mark.parametrize("name", ["gaussian", "logistic", "density"])
def test_risk_is_near_the_true_risk(name):
    if name == "density":
        options = {"support": (0, None), "models": [], "bases": ["gamma", "weibull"]}
        true = mp.risk_study(stats.gamma(3), [300], replications=40, criteria="mdl", **options)
        fit = mp.select_density(stats.gamma(3).rvs(300, 0), **options)
    else:
        true, fit = (
            mp.risk_study(TRUTHS[name], [300], inputs, 40, criteria="mdl"),
            mp.select(*sample(name)),
        )
    risk = fit.risk(40)
    ratios = risk.hellinger2 / true.hellinger2.mean("replication").squeeze()
    assert (abs(np.log2(ratios)) < 1).all()
    assert ((risk.l1_error > 0) & (risk.l1_error < risk.l1 / 4)).all()
    assert float(risk.resolvability) == pytest.approx(float(true.resolvability[0]), rel=0.3)
    assert "bound" not in risk
    assert "lam > 1" in risk.attrs["no_bound"]


def test_risk_is_seeded_whatever_the_workers():
    X, y = sample("gaussian", 60)
    assert mp.select(X, y, n_jobs=1).risk(6).identical(mp.select(X, y, n_jobs=2).risk(6))
    assert not mp.select(X, y, seed=1).risk(6).equals(mp.select(X, y).risk(6))


def test_weights_and_trials_count_as_rows_in_a_simulation():
    X, y = sample("logistic", 80)
    repeated = mp.select(np.repeat(X, 5, axis=0), np.repeat(y, 5)).risk(5)
    for fit in (mp.select(X, y, sample_weight=5), mp.select(X, 5 * y, distortion=mp.Binomial(5))):
        np.testing.assert_allclose(fit.risk(5).to_dataarray(), repeated.to_dataarray(), rtol=1e-4)


class Own(mp.Distortion):
    def loss(self, y, f, sigma):
        return -stats.logistic.logpdf(y, f, sigma)


@pytest.mark.parametrize(
    "options",
    [
        {"distortion": "absolute"},
        {"distortion": Own()},
        {"distortion": "negative-binomial"},
        {"models": [mp.Linear(), mp.Spline()]},
        {"models": mp.Network()},
        {"models": mp.Candidates({"true": lambda X: X @ BETA, "first": lambda X: X[:, 0]})},
        {"criterion": "bic", "offset": 0.5},
    ],
    ids=lambda each: next(iter(each)),
)
def test_every_kind_of_fit_has_a_risk(options):
    X, y = sample(
        "negative-binomial" if options.get("distortion") == "negative-binomial" else "gaussian", 150
    )
    risk = mp.select(X, y, **options).risk(2)
    first = risk["regret" if "regret" in risk else "hellinger2"]
    assert ((first > 0) & (first < 0.3)).all()
    assert risk.resolvability > first.min()


@pytest.mark.parametrize(
    ("truth", "options"),
    [
        (TRUTHS["logistic"], {"lam": 2}),
        (TRUTHS["logistic"], {"distortion": "zero-one"}),
        (
            lambda X: stats.uniform(np.tanh(X[:, 0]) / 3 + 0.35, 0.3),
            {"distortion": mp.Squared((0, 1))},
        ),
    ],
)
def test_the_bounds_hold(truth, options):
    study = mp.risk_study(truth, [100, 1000], inputs, 6, criteria=["mdl"], **options)
    risk = study[next(iter(study))].sel(estimator="quantized", criterion="mdl").mean("replication")
    assert ((risk < study.bound) & (study.resolvability <= study.bound)).all()
    assert study.bound[1] < study.bound[0] / 1.8


def test_resolvability_of_a_fixed_function_is_its_code_over_n():
    models = mp.Candidates({"true": lambda X: X @ BETA, "zero": lambda X: 0}, bits=[5, 1])
    index = mp.resolvability(TRUTHS["logistic"], 500, inputs, models=models, lam=2)
    assert index == pytest.approx(2 * 5 * math.log(2) / 500)


def test_a_study_compares_criteria_on_the_same_samples():
    study = mp.risk_study(TRUTHS["gaussian"], [40, 400], inputs, 30)
    assert study.hellinger2.dims == ("criterion", "n", "estimator", "replication")
    means = study.hellinger2.mean("replication").sel(estimator="map", n=400)
    assert means.sel(criterion="mdl") < means.sel(criterion="aic")
    assert np.corrcoef(study.hellinger2.sel(estimator="map", n=400))[0, 1] > 0.7
    assert study.bound.isnull().all()


def test_certificates():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((55_000, 8)) * 30 + 1000
    y = (X[:, 0] - X[:, 1] + 0.5 * X[:, 2] > 500) ^ (rng.random(len(X)) < 0.05)
    fit = mp.select(X[:5000], y[:5000], distortion="zero-one")
    wrong, certificate = np.ceil(abs(fit.predict(X, "quantized") - y)), fit.certificate()
    assert certificate.empirical == pytest.approx(wrong[:5000].mean())
    assert wrong[5000:].mean() < certificate.bound < wrong[5000:].mean() + 0.1
    assert fit.certificate(1e-6).bound > certificate.bound
    for _ in range(5):  # A lax λ overfits noise, whose true error is ½.
        fit = mp.select(
            rng.standard_normal((60, 10)), rng.random(60) < 0.5, distortion="zero-one", lam=0.05
        )
        assert fit.certificate().empirical < 0.4 < 0.5 < fit.certificate().bound
    with pytest.raises(ValueError, match="bounded loss"):
        mp.select(X[:99], y[:99]).certificate()


@pytest.mark.parametrize(
    "models", [mp.Spline(), mp.Network(), mp.Candidates({"a": lambda X: X**2, "b": lambda X: X})]
)
def test_certificates_of_other_lists(models):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 4000)
    y = (x**2 + rng.uniform(-0.1, 0.1, 4000)).clip(0, 1)
    fit = mp.select(x, y, distortion=mp.Squared((0, 1)), models=models)
    certificate = fit.certificate()
    assert certificate.empirical == pytest.approx(np.mean((fit.predict(x, "quantized") - y) ** 2))
    assert certificate.empirical < certificate.bound < 0.5


def test_the_rows_are_kept_or_their_change_is_noticed():
    for n in (200, 100_000):
        X, y = sample("gaussian", n)
        fit = mp.select(X, y)
        before = fit.distance(TRUTHS["gaussian"])
        X *= 2
        if n == 200:
            assert fit.distance(TRUTHS["gaussian"]).equals(before)
        else:
            with pytest.raises(ValueError, match="has changed"):
                fit.distance(TRUTHS["gaussian"])


def plain_fit(distortion="gaussian"):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y = x + rng.normal(size=400) if distortion == "gaussian" else rng.binomial(5, special.expit(x))
    return mp.select(x, y, distortion=distortion)


@pytest.mark.parametrize(
    ("noise", "n_rows", "error"),
    [
        (stats.laplace, 1, 2e-6),
        (stats.laplace, 50_000, 1e-3),
        (partial(stats.dweibull, 2), 1, 4e-3),
    ],
)
def test_kinks_gaps_and_many_rows(noise, n_rows, error):
    fit, places = plain_fit(), np.linspace(-30, 30, 10**6 + 1)
    p, q = noise(0).pdf(places), stats.norm(fit.predict([0.0]), fit.sigma).pdf(places)
    expected = 2 - 2 * np.array([np.sqrt(p * q).sum(), np.minimum(p, q).sum()]) * 6e-5
    found = fit.distance(noise, np.zeros(n_rows)).sel(estimator="average")
    np.testing.assert_allclose([found["hellinger2"], found["l1"]], expected, atol=error)


class TwoModes(stats.rv_continuous):
    """Two copies of a distribution, about −1 and 1, which hardly overlap. The first has 0.3."""

    def _pdf(self, x):
        return 0.3 * self.part.pdf(x + 1) + 0.7 * self.part.pdf(x - 1)

    def _cdf(self, x):
        return 0.3 * self.part.cdf(x + 1) + 0.7 * self.part.cdf(x - 1)

    def _ppf(self, q):
        return np.where(q <= 0.3, self.part.ppf(q / 0.3) - 1, self.part.isf((1 - q) / 0.7) + 1)


class TwoNormals(TwoModes):
    part = stats.norm(0, 0.12)


class TwoBlocks(TwoModes):
    part = stats.uniform(-0.5, 1)


AWKWARD = {
    "dweibull": stats.dweibull(2),
    "dgamma": stats.dgamma(8, scale=0.12),
    "two normals": TwoNormals()(),
    "two blocks": TwoBlocks()(),
    "uniform": stats.uniform(-1.5, 3),
    "pole": stats.gamma(0.5, -0.5),
    "heavy tails": stats.t(5),
}


def by_pieces(truth, logpdf):
    """Adaptive quadrature, between all the places where those truths have a jump, dip or peak."""

    def parts(x):
        p, log_q = truth.pdf(x), np.maximum(logpdf(x), -1e300)
        p, q = np.nan_to_num(p, posinf=0), np.exp(log_q)  # A pole is a single point.
        return np.array([(p**0.5 - q**0.5) ** 2, abs(p - q), special.xlogy(p, p) - p * log_q])

    return integrate.quad_vec(parts, -200, 200, 1e-6, 1e-4, points=np.arange(-3, 3, 0.5))[0]


@pytest.mark.parametrize("name", AWKWARD)
def test_a_regressions_distance_from_dips_gaps_and_ends(name):
    fit, truth = plain_fit(), AWKWARD[name]
    expected = by_pieces(truth, stats.norm(fit.predict([0.0])[0], fit.sigma).logpdf)
    for n_rows in (1, 3, 70_000) if name in ("dweibull", "two blocks") else (1, 3, 300):
        found = fit.distance(lambda _: truth, np.zeros(n_rows)).sel(estimator="average")
        np.testing.assert_allclose(found.to_dataarray(), expected, rtol=0.01)


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("bases", ["normal", "normal-mixture"])
def test_a_densitys_distance_from_dips_gaps_and_ends(name, bases):
    truth = AWKWARD[name]
    fit = mp.select_density(truth.rvs(size=500, random_state=0), bases=bases, models=[])
    expected = by_pieces(truth, partial(fit.logpdf, use="map"))
    found = fit.distance(truth).sel(estimator="map").to_dataarray()
    np.testing.assert_allclose(found, expected, rtol=0.01)
    in_a_study = DensitySimulation(fit.state, truth).distances(fit.state, ["map"])[:, 0]
    np.testing.assert_allclose(in_a_study, expected, rtol=0.01)


def test_a_binomial_truth_stands_for_one_trial():
    fit = plain_fit(mp.Binomial(5))
    counts = fit.distance(lambda x: stats.binom(5, special.expit(x)))
    single = fit.distance(lambda x: stats.bernoulli(special.expit(x)))
    np.testing.assert_allclose(counts.to_dataarray(), single.to_dataarray())
    assert counts["hellinger2"].max() < 0.01


def test_the_divergence_to_a_thin_tail_is_finite():
    truth = stats.t(10)
    fit = mp.select_density(truth.rvs(300, random_state=1), bases="normal", models=[])
    expected = -truth.entropy() - truth.expect(lambda x: fit.logpdf(x, "map"))
    assert fit.distance(truth)["kl"].sel(estimator="map") == pytest.approx(expected, rel=1e-3)


def test_a_small_sample_is_not_simulated_from_an_overfit():
    fit = mp.select_density(stats.cauchy().rvs(50, random_state=5))
    assert fit.risk(8)["hellinger2"].max() < 0.06  # The true risk is 0.017.


def test_samples_with_one_class_are_left_out_with_a_warning():
    def truth(x):
        return stats.bernoulli(special.expit(x - 3))

    with pytest.warns(mp.MDLWarning, match="Left out . of 30 simulated"):
        study = mp.risk_study(truth, 30, lambda n, rng: rng.normal(size=n), 30, criteria="mdl")
    assert np.isfinite(study["resolvability"]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plain_fit(mp.Binomial(5)).distance(stats.norm), "two classes needs a truth"),
        (lambda: plain_fit().distance(lambda x: stats.norm(x, -1)), "out of their range"),
        (lambda: plain_fit().distance(stats.norm, np.empty(0)), "no rows"),
        (lambda: mp.risk_study(stats.poisson(20), [50]), "continuous"),
        (lambda: mp.risk_study(stats.norm(), [50], 3), "inputs must be a function"),
        (lambda: mp.select_density(np.arange(9.0) ** 2).certificate(), "bounded loss"),
    ],
)
def test_truths_that_do_not_suit(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
