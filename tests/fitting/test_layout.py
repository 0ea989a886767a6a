"""Newton's method with several predictors or other parameters, against plain SciPy."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from families import drawn
from scipy import optimize, special, stats

import mdlprior as mp
from mdlprior.codes.predictor import LOG_SIGMA_SD, PredictorCode
from mdlprior.distortions.formula import Layout
from mdlprior.distortions.loss import Guess, Loss
from mdlprior.distortions.stirling import SHIFT, stirling
from mdlprior.fitting.newton import step
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.newton.solver import covariance_roots, g_prior
from mdlprior.runtime.arithmetic import exp, log, log1p
from mdlprior.runtime.arrays import PAD
from mdlprior.runtime.jit import anywhere
from mdlprior.runtime.vectors import where

N, MODELS = 1100, np.array([[0, 1, 3], [2, PAD, PAD], [PAD, PAD, PAD]])


class MultinomialFormula(NamedTuple):
    layout: Layout = Layout.of(2, 0)

    def derivatives(self, y, f, others, place):
        one, two = exp(f[0]), exp(f[1])
        total = one + two + 1.0
        p, q = one / total, two / total
        is_one, is_two = where(abs(y - 1.0) < 0.5, 1.0, 0.0), where(y > 1.5, 1.0, 0.0)
        loss = log(total) - is_one * f[0] - is_two * f[1]
        return loss, p - is_one, q - is_two, p - p * p, 0.0 - p * q, q - q * q


@anywhere
def log_gamma(x):
    """Up to a constant, and with its two derivatives."""
    product, series, digamma, trigamma = stirling(x)
    a = x + SHIFT
    return series - math.log(product) + (a - 0.5) * math.log(a) - a, digamma + math.log(a), trigamma


class StudentFormula(NamedTuple):
    """Its other parameters are ln σ and ln df."""

    layout: Layout = Layout.of(1, 2)

    def derivatives(self, y, f, others, place):
        df, miss = math.exp(others[1]), f[0] - y
        spread, half = df * math.exp(2 * others[0]), df / 2
        low, high = log_gamma(half), log_gamma(half + 0.5)
        logs, inverse = log1p(miss * miss / spread), 1.0 / (miss * miss + spread)
        share = miss * miss * inverse
        slope, turn = miss * inverse * (df + 1), share * (1.0 - share) * (df + 1)
        by_df = (logs + (low[1] - high[1])) * half
        return (
            logs * (half + 0.5) + (low[0] - high[0] + math.log(math.pi * spread) / 2),
            slope,
            inverse * (1.0 - share * 2.0) * (df + 1),
            1.0 - share * (df + 1),
            by_df - share * (half + 0.5) + 0.5,
            turn * 2.0,
            turn - share * df,
            by_df - share * df + turn * 0.5 + half * half * (low[2] - high[2]),
            slope * (1.0 - share) * -2.0,
            miss * inverse * df - slope * (1.0 - share),
        )


class TwoNormalsFormula(NamedTuple):
    """Two normal densities, each with its own predictor and σ, so that K and J are both 2."""

    layout: Layout = Layout.of(2, 2)

    def derivatives(self, y, f, others, place):
        a, b = math.exp(-2 * others[0]), math.exp(-2 * others[1])
        u, v, none = f[0] + f[1] - y, f[1] - abs(y), y * 0.0
        uu, vv = u * u * a, v * v * b
        by_f = u * a, u * a + v * b, none + a, none + a, none + (a + b)
        by_s = 1.0 - uu, 1.0 - vv, uu * 2.0, none, vv * 2.0
        crossed = u * a * -2.0, none, u * a * -2.0, v * b * -2.0
        return ((uu + vv) * 0.5 + (others[0] + others[1]),) + by_f + by_s + crossed  # noqa: RUF005


def multinomial(y, f, others):
    f = np.column_stack([np.zeros(len(y)), f])
    return -special.log_softmax(f, axis=1)[np.arange(len(y)), y.astype(int)]


def student(y, f, others):
    return -stats.t.logpdf(y, np.exp(others[1]), f[:, 0], np.exp(others[0]))


def two_normals(y, f, others):
    misses = np.column_stack([f.sum(axis=1) - y, f[:, 1] - np.abs(y)])
    return (np.square(misses / np.exp(others)) / 2 + others).sum(axis=1)


@dataclass(frozen=True)
class Trial(Loss):
    formula: object = None
    start: tuple = ()

    has_sigma = True

    def guess(self, response):
        return Guess(0.0, 1.0)

    def constant_params(self, guess):
        return np.array(self.start)


CASES = {
    "multinomial": (Trial(MultinomialFormula(), (0.0, 0.0)), multinomial),
    "student": (Trial(StudentFormula(), (0.0, 2.0, 0.0)), student),
    "two normals": (Trial(TwoNormalsFormula(), (0.0, -1.0, 0.0, 0.0)), two_normals),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    """A regression, and its total loss written the plain way."""
    (loss, by_row), frame = CASES[request.param], drawn("student", N, slopes=(0.5, -0.3))
    if request.param == "multinomial":
        frame["y"] = np.digitize(frame.y + np.random.default_rng(1).normal(size=N), [-0.3, 0.8])
    weights = 1.0 + np.arange(N) % 2
    fit = mp.select("y ~ .", data=frame, distortion="squared", sample_weight=weights)
    other = fit.state.training.designs[0].regression
    regression = Regression(loss, other.rows, other.reduction, other.pilot, is_narrow=True)
    y, n_others = regression.rows.response.values, len(loss.formula.layout.others)

    def total(params, columns):
        design = regression.rows.columns[[-1, *columns], :N].T
        f = design @ params[n_others:].reshape(len(columns) + 1, -1)
        return weights @ by_row(y, f, params[:n_others])

    return regression, total


def peak(function, start, units):
    """The minimum, and the Hessian there by differences."""
    best = optimize.minimize(lambda z: function(start + z * units), 0 * start, jac="3-point")
    mode, steps = start + best.x * units, np.diag(units) / 50

    def second(a, b):
        signs = (1, 1), (1, -1), (-1, 1), (-1, -1)
        return sum(i * j * function(mode + i * a + j * b) for i, j in signs) / 4 / a.sum() / b.sum()

    return mode, best.fun, np.array([[second(a, b) for a in steps] for b in steps])


def each_model(regression):
    layout = regression.loss.formula.layout
    for i, row in enumerate(MODELS):
        columns = row[row != PAD]
        size, shared = layout.size(len(columns)), layout.size(0)
        start = np.append(regression.loss.start, np.zeros(size - shared))
        yield i, columns, start, np.where(np.arange(size) < shared, regression.n**-0.5, 1.0)


def assert_same_fit(fits, penalty, i, mode, hessian):
    root = covariance_roots(fits, penalty)[i, : len(mode), : len(mode)]
    covariance = np.linalg.inv(hessian)
    sds = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose((fits.params[i, : len(mode)] - mode) / sds, 0, atol=1e-3)
    np.testing.assert_allclose((root.T @ root - covariance) / np.outer(sds, sds), 0, atol=2e-3)


def test_fits_by_maximum_likelihood(case):
    regression, total = case
    fits, likelihoods = regression.most_likely(MODELS)
    losses = regression.solver.objective.losses(MODELS, fits.params[:, None])[:, 0]
    assert (fits.states == step.CONVERGED).all()
    for i, columns, start, units in each_model(regression):
        mode, least, hessian = peak(lambda params, own=columns: total(params, own), start, units)
        assert [-likelihoods[i], losses[i]] == pytest.approx([least, least], abs=1e-5)
        assert_same_fit(fits, regression.flat, i, mode, hessian)


def test_laplaces_sum(case):
    (regression, total), g, lam = case, 30.0, 1.5
    layout, n = regression.loss.formula.layout, regression.n
    n_others, n_predictors = len(layout.others), len(layout.intercepts)
    penalty = regression.flat._replace(lam=lam, g_prior=g_prior(PredictorCode(n, 1, 0, 1, g=g)))
    fits = regression.solver.fit(MODELS, penalty)
    for i, columns, start, units in each_model(regression):
        x = regression.rows.columns[columns, :N]
        gram = x * regression.rows.response.weights @ x.T
        precision = np.kron(gram, np.eye(n_predictors)) / (g * penalty.unit**2)

        def height(params, columns=columns, precision=precision):
            slopes = params[layout.size(0) :]
            prior = stats.norm.logpdf(params[:n_others], penalty.centres, LOG_SIGMA_SD).sum()
            prior += np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
            return total(params, columns) / lam - prior + slopes @ precision @ slopes / 2

        mode, least, hessian = peak(height, start, units)
        # Each intercept has a density of 1/√(2π) for a step of unit/√n.
        intercepts = n_predictors * math.log(n / (2 * np.pi * penalty.unit**2)) / 2
        expected = intercepts - least - np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2
        assert fits.values[i, step.LOG_MASS] == pytest.approx(expected, abs=2e-3)
        assert_same_fit(fits, penalty, i, mode, hessian)
