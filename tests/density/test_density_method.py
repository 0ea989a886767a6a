"""The codes, kernels and weights of densities, against plain versions."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import mdlprior as mp
from mdlprior.codes.grids import ExpansionCode
from mdlprior.codes.normal import NormalCode, stepped
from mdlprior.density.data.observations import Observations
from mdlprior.density.fitting.ellipses import PaddedRows, fit_normals
from mdlprior.density.fitting.mixture import MixtureFitter
from mdlprior.density.models.catalogue import catalogue
from mdlprior.density.models.cores import Ellipses, Elliptical
from mdlprior.density.models.mixture import Mixture, mixture_nats

RNG = np.random.default_rng(0)
X = RNG.beta(2, 4, 300)


def test_krafts_inequality():
    assert 0.99 < sum(np.exp(-stepped(j, 1.0)[1]) for j in range(-999, 1000)) <= 1
    assert 0.99 < 2 * sum(np.exp(-mixture_nats(size)) for size in range(2, 999)) <= 1
    assert 0.9 < np.exp2(-ExpansionCode(100).g_code[1]).sum() <= 1
    code = NormalCode(np.array([0.3]), np.array([0.7]))
    for information in (1e-9, 1, 1e4):
        spacings = code.spacings(np.array([information]), 5)[0]
        assert np.exp(
            -code.nats(np.arange(-9999, 10_000)[:, None], spacings)
        ).sum() == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(
    "series", [mp.Spline(), mp.Polynomial(), mp.Polynomial(hierarchical=False), mp.Trigonometric()]
)
@pytest.mark.parametrize("n_variables", [1, 2, 3])
def test_krafts_inequality_for_the_sets_of_terms(series, n_variables):
    space = catalogue(series, n_variables, 9).space
    by_size = np.append(1.0, np.zeros(min(space.n_terms, 80)))
    for mass in np.exp(-space.term_costs):
        by_size[1:] += mass * by_size[:-1]
    total = by_size @ np.exp(-space.size_costs[: len(by_size)])
    assert 0.1 < (total if space.listed is None else np.exp(-space.costs(space.listed)).sum()) <= 1


def test_the_papers_estimator_against_a_plain_fit():
    fit = mp.select_density(X, support=(0, 1), bases="uniform", models=mp.Polynomial(5))
    nodes, weights = np.polynomial.legendre.leggauss(200)
    for row in range(6):
        model = fit.models.isel(model=row)
        degree = int(model.n_params)
        at_data, at_nodes = (
            np.polynomial.legendre.legvander(t, degree)[:, 1:] for t in (2 * X - 1, nodes)
        )

        def loss(theta, at_data=at_data, at_nodes=at_nodes):
            return (
                len(X) * special.logsumexp(at_nodes @ theta, b=weights / 2)
                - (at_data @ theta).sum()
            )

        least = optimize.minimize(loss, np.zeros(degree)).fun if degree else 0
        assert float(model.log_likelihood) == pytest.approx(-least, abs=1e-3)
    assert fit.search.exact
    assert fit.quantized.complexity_bits < 40  # It sends no header.


@pytest.mark.parametrize("x", [X, X.round(1)])
def test_laplaces_weights_are_the_sums_over_the_grids(x):
    options = {
        "support": (0, 1),
        "bases": ["uniform", "beta", "normal"],
        "models": mp.Polynomial(3),
    }
    fits = (mp.select_density(x, integration=way, **options).models for way in ("auto", "grid"))
    first, second = (each.bits.assign_coords(model=each.label.values) for each in fits)
    assert len(first - second) >= 4
    assert 0 < float(abs(first - second).max()) < 0.3


def test_lambda_divides_the_loss():
    doubled = mp.select_density(
        np.repeat(X.round(2), 2), lam=2, support=(0, 1), models=[], bases=["beta", "normal"]
    )
    plain = mp.select_density(X.round(2), support=(0, 1), models=[], bases=["beta", "normal"])
    np.testing.assert_allclose(doubled.models.bits, plain.models.bits, atol=0.05)


@pytest.mark.parametrize("log_sds", [[-0.5], [-0.2, -1.0, -0.6]])
def test_a_mixtures_derivatives_with_points_intervals_and_a_cut(log_sds):
    variable = mp.select_density(X, support=(0, 1), models=[]).state.places.variables[0]
    ends = np.array([[0.0, 0.2, 0.5], [0.1, 0.3, 1.0]])
    observations = Observations(np.sort(X), np.ones(len(X)), *ends, np.array([3.0, 20, 9]))
    start = Mixture.of(
        variable, np.array([0.1, -0.3, 0.2]), np.array([-1.0, 0, 1]), np.array(log_sds)
    )
    mode = MixtureFitter(variable, observations).descend(start, tolerance=1e-10)

    def loss(params):
        log_weights, means, sds = params[start.places]
        parts = stats.norm(variable.centre + variable.scale * means, variable.scale * np.exp(sds))
        pdf, cdf = (
            lambda x, f=f: f(x[:, None]) @ np.exp(log_weights) for f in (parts.pdf, parts.cdf)
        )
        kept = np.diff(cdf(np.array([0.0, 1.0])))
        return -np.log(pdf(X) / kept).sum() - observations.counts @ np.log(
            (cdf(ends[1]) - cdf(ends[0])) / kept
        )

    assert -start.at(mode.params).log_likelihood(observations) == pytest.approx(loss(mode.params))
    slopes = optimize.approx_fprime(mode.params, loss, 1e-7)
    np.testing.assert_allclose(
        slopes, (start.code.centres - mode.params) / start.code.sds**2, atol=2e-3
    )
    curvatures = optimize.approx_fprime(
        mode.params, lambda p: optimize.approx_fprime(p, loss, 1e-5), 1e-5
    )
    np.testing.assert_allclose(np.tril(mode.hessian), np.tril(curvatures), atol=0.05, rtol=1e-3)


def test_a_step_of_em_and_a_mixtures_scores():
    z, weights = RNG.normal(size=(3, 700)), RNG.uniform(0.5, 2, 700)
    start = Ellipses(
        np.log([0.3, 0.7]), RNG.normal(size=(2, 3)), (np.eye(3) + 0.3 * np.tri(3))[None]
    )
    covariance = start.factors[0] @ start.factors[0].T
    joint = np.exp(start.log_weights)[:, None] * [
        stats.multivariate_normal(m, covariance).pdf(z.T) for m in start.means
    ]
    shares = weights * joint / joint.sum(axis=0)
    stepped_once, value = fit_normals(PaddedRows.of(z, weights), start, 1, 0.0)
    assert value == pytest.approx(weights @ np.log(joint.sum(axis=0)))
    np.testing.assert_allclose(
        stepped_once.means, shares @ z.T / shares.sum(axis=1)[:, None], atol=1e-9
    )
    pooled = (
        sum(each.sum() * np.cov(z, aweights=each, bias=True) for each in shares) / weights.sum()
    )
    np.testing.assert_allclose(stepped_once.factors[0], np.linalg.cholesky(pooled), atol=1e-9)
    for core in (Elliptical(3, 2, True), Elliptical(3, 2)):
        params = RNG.normal(0, 0.3, 2 + 6 + (6 if core.is_pooled else 12))
        slopes = optimize.approx_fprime(params, lambda p, core=core: core.ellipses(p).logpdf(z))
        np.testing.assert_allclose(
            core.scores(core.ellipses(params), z), slopes.T, atol=1e-4, rtol=1e-4
        )


def test_condensing_keeps_the_first_four_moments():
    x, weights = np.sort(RNG.standard_t(3, 5000)), RNG.uniform(1, 3, 5000)
    few = Observations(x, weights).condensed(40, 0.0, 1.0)
    assert len(few.points) <= 90
    for power in range(4):
        assert few.weights @ few.points**power == pytest.approx(weights @ x**power)


def test_components_that_cannot_be_told_apart_earn_no_credit():
    fit = mp.select_density(
        np.random.default_rng(1).laplace(size=1000), bases="normal-mixture", models=[]
    )
    assert int(fit.models.n_params[0]) <= 14
