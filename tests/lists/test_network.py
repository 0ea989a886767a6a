"""Neural networks."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import mdlprior as mp
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.logistic import Logistic
from mdlprior.distortions.loss import Response
from mdlprior.lists.network.code import architecture_nats
from mdlprior.lists.network.net import Net
from mdlprior.lists.network.training import NetFit, train
from mdlprior.lists.network.training_set import TrainingSet


def friedman(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 10))
    f = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:5] @ [10, 5]
    return X, f + rng.standard_normal(n), f


@cache
def fitted():
    return mp.select(*friedman(1000)[:2], models=mp.Network())


def plain_output(net, x):
    nodes = list(x)
    for row in net.matrix[:-1]:
        z = row[: len(nodes)] @ nodes
        nodes.append(z**2 / 2 + z**3 / 6 if net.is_polynomial else 2 * special.expit(z) - 1)
    return net.matrix[-1] @ nodes


def from_names(weights, X):
    """A network evaluated from nothing but its named weights."""
    values, sums = {"bias": 1.0} | {f"x{j}": column for j, column in enumerate(X.T)}, {}
    for name, weight in weights.to_series().items():
        source, target = name.split(" → ")
        value = values[source] if source in values else np.tanh(sums[source] / 2)
        sums[target] = sums.get(target, 0) + weight * value
    return sums["f"]


@pytest.mark.parametrize("is_polynomial", [False, True])
@pytest.mark.parametrize("loss", [Gaussian(), Logistic()])
def test_derivatives_against_finite_differences(is_polynomial, loss):
    rng = np.random.default_rng(0)
    x, net = np.vstack([np.ones(640), rng.normal(size=(3, 640))]), Net.constant(3, is_polynomial)
    for inward in ([0.2, 1, 0, -1], [-0.3, 0, 0.5, 1, 0], [0.1, 0.4, 0, 0, 0.7, -0.5]):
        net = net.with_unit(np.array(inward), 0.3)
    np.testing.assert_allclose(net(x), plain_output(net, x), atol=1e-12)
    slopes = optimize.approx_fprime(net.weights, lambda w: plain_output(net.at(w), x), 1e-8)
    np.testing.assert_allclose(net.jacobian(x, net.trace(x)), slopes.T, rtol=1e-4, atol=1e-5)

    y, weights = 1.0 * (net(x) + rng.logistic(size=640) > 0)[:600], rng.uniform(1, 2, 600)
    data = TrainingSet.of(x, Response(y, weights, np.zeros(600)), loss)
    start = NetFit.start(data, is_polynomial)
    fit = train(data, net, start, 2000, 1e-10)

    def objective(w):
        f = (data.guess.intercept + data.guess.unit * plain_output(net.at(w), x))[:600]
        each = (
            np.logaddexp(0, f) - y * f
            if isinstance(loss, Logistic)
            else ((y - f) / data.guess.unit) ** 2 / 2
        )
        return weights @ each + np.square(w / start.sds[net.kinds]).sum() / 2

    assert np.abs(optimize.approx_fprime(fit.net.weights, objective, 1e-8)).max() < 0.02
    if isinstance(loss, Logistic):
        chances = special.expit(data.predictor(fit.net))[:600]
        jacobian = data.guess.unit * fit.net.jacobian(x, fit.net.trace(x))[:, :600]
        expected = (jacobian * weights * chances * (1 - chances)) @ jacobian.T
        np.testing.assert_allclose(
            fit.hessian, expected + np.diag(fit.sds[net.kinds] ** -2), rtol=1e-8, atol=1e-6
        )


def test_krafts_inequality_for_architectures():
    total = 0.0
    for layers in map(np.array, ([1], [1, 1], [1, 2], [1, 1, 1], [1, 1, 2], [1, 2, 2])):
        shape = len(layers) + 1, len(layers) + 3
        is_free = Net(np.zeros(shape), np.zeros(shape, bool), layers, False).allowed.copy()
        fixed = np.zeros(shape, bool)
        fixed[:, 0], fixed[-1, 3:] = True, layers == layers[-1]
        is_free &= ~fixed
        share = 0.0
        for choice in product([False, True], repeat=is_free.sum()):
            links = fixed.copy()
            links[is_free] = choice
            if links[:-1, 1:].any(axis=1).all():
                share += math.exp(-architecture_nats(Net(np.zeros(shape), links, layers, False)))
        counts = np.bincount(layers)[1:]
        assert 0.3 < share / (0.5 ** len(counts) / np.prod(counts * (counts + 1))) <= 1
        total += share
    assert total < 1


def test_krafts_inequality_for_a_networks_integers_and_laplaces_sum():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    fit = mp.select(
        x, 2 * np.tanh(2 * x) + rng.normal(size=400) / 2, models=mp.Network(max_units=1)
    )
    found = fit.state.union.components[1].found
    grid = found.problem.grid(found.best.models[0])
    centre = grid.score(grid.best)[1]
    total = math.exp(grid.cost - centre)
    for axis in np.flatnonzero(grid.net.kinds < 5):
        points = np.tile(grid.best, (1201, 1))
        points[:, axis] = np.arange(-600, 601)
        total *= np.exp(centre - np.array([grid.score(point)[1] for point in points])).sum()
    shared = float(grid.code.shared_bits(grid.best[:-1][grid.net.kinds == 5][0], grid.best[-1]))
    assert total * 2**shared == pytest.approx(1, abs=1e-6)

    # Importance sampling, of the weights and ln σ, against Laplace's method.
    problem, trained = found.problem, found.problem.trained(int(found.best.models[0, 0]))
    proposal = stats.multivariate_t(
        np.append(trained.net.weights, trained.log_sigma),
        np.pad(trained.root.T @ trained.root, (0, 1))
        + np.diag([0] * len(trained.net.kinds) + [1 / 800]),
        df=5,
    )
    draws, data, is_coded = proposal.rvs(4000, rng), problem.data, trained.net.kinds < 5
    logs = [
        stats.norm.logpdf(
            data.rows[0, :400], data.predictor(trained.net.at(each[:-1]))[:400], np.exp(each[-1])
        ).sum()
        for each in draws
    ]
    logs += stats.norm.logpdf(draws[:, :-1], 0, trained.sds[trained.net.kinds])[:, is_coded].sum(
        axis=1
    )
    estimate = (
        special.logsumexp(logs - proposal.logpdf(draws), b=data.guess.unit / 4000)
        - trained.scale_nats
    )
    assert trained.log_evidence == pytest.approx(estimate, abs=0.3)


def test_friedman():
    fit, (X, y, f) = fitted(), friedman(3000, 1)
    assert np.mean((fit.predict(X) - f) ** 2) < 0.065
    assert (fit.inputs.inclusion[:5] > 0.99).all()
    assert (fit.inputs.inclusion[5:] < 0.1).all()
    assert float(fit.coefficients.estimate.sel(coefficient="x3")) == pytest.approx(10, abs=0.4)
    for kind, truth, least in (("observation", y, 0.93), ("mean", f, 0.85)):
        ends = fit.predict_interval(X, kind=kind)
        assert least < float(((ends.lower < truth) & (truth < ends.upper)).mean()) < 0.995


def test_the_tables_and_the_summary():
    fit = fitted()
    best = fit.models.isel(model=0)
    assert len(set(fit.models.label.values)) == fit.models.sizes["model"]
    assert (best.layers > 0, best.family) == (True, "network")
    assert best.n_params == len(fit.map.coefficients) + 1 == best.connections + best.units + 2
    assert (fit.search.exact, fit.search.map_is_proven) == (False, False)
    text = " ".join(repr(fit).split())
    assert "spread" in text
    assert "not a proven optimum" in text
    X = friedman(20)[0]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(X), fit.predict(X))


def test_the_named_weights_are_the_network_and_the_quantized_bits_are_its_own():
    fit, (X, y, _) = fitted(), friedman(1000)
    for use in ("map", "quantized"):
        np.testing.assert_allclose(
            from_names(getattr(fit, use).coefficients, X), fit.predict(X, use), atol=1e-4
        )
    point = fit.quantized
    loss = -stats.norm.logpdf(y, fit.predict(X, "quantized"), point.sigma).sum() / np.log(2)
    assert point.bits == pytest.approx(loss + point.complexity_bits)
    outward = point.coefficients.coefficient.str.contains(r"^h.* → f$")
    steps = (point.coefficients / point.indices)[outward]
    assert point.indices.dtype.kind == "i"
    np.testing.assert_allclose(steps, float(steps[0]))
    assert 0 < point.bits - fit.map.bits < 5 * len(point.indices)
    assert fit.grid().shape == (11, 11)


def test_three_units_are_found_and_noise_or_a_line_gives_none():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(2000, 10)), 0.3 * rng.normal(size=2000)
    signal = special.expit(X @ rng.normal(size=(10, 3))) @ [3, -3, 3]
    units = [
        int(mp.select(X, y + noise, models=mp.Network()).models.units[0])
        for y in (signal, 0, X[:, 0])
    ]
    assert units == [3, 0, 0]


def test_depth_pays_on_a_composed_truth():
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-1, 1, (2, 800, 5))
    truth = [np.sin(5 * np.linalg.norm(each, axis=1)) for each in (X, new)]
    y = truth[0] + 0.2 * rng.normal(size=800)
    deep, shallow = (mp.select(X, y, models=mp.Network(max_layers=depth)) for depth in (2, 1))
    assert (deep.models.layers[0], shallow.models.layers.max()) == (2, 1)
    assert deep.map.bits < shallow.map.bits
    assert np.var(deep.predict(new) - truth[1]) < np.var(shallow.predict(new) - truth[1]) / 2


@pytest.mark.parametrize("activation", ["logistic", "polynomial"])
def test_xor(activation):
    X = np.random.default_rng(0).uniform(-1, 1, (5000, 3))
    y = X[:, 0] * X[:, 1] > 0
    fit = mp.select(X[:600], y[:600], models=mp.Network(activation=activation))
    assert np.mean((fit.predict(X) > 0.5) != y) < 0.02


def test_units_order_weights_and_workers_leave_the_predictions_alone():
    X, y, _ = friedman(1000)
    expected, rng = fitted().predict(X), np.random.default_rng(0)
    frame = pd.DataFrame(X * np.exp(rng.normal(0, 5, 10))).add_prefix("x")
    rows, options = rng.permutation(1000), {"models": mp.Network(), "n_jobs": 1}
    with ThreadPoolExecutor(3) as executor:
        fit = mp.select(frame.iloc[rows, ::-1], 1000 * y[rows] + 5, executor=executor, **options)
    np.testing.assert_allclose((fit.predict(frame) - 5) / 1000, expected, atol=1e-6)
    counts = rng.integers(0, 3, 1000)
    weighted = mp.select(X, y, sample_weight=counts, **options)
    repeated = mp.select(np.repeat(X, counts, axis=0), np.repeat(y, counts), **options)
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)


class Student(mp.Distortion):
    def loss(self, y, f, sigma):
        return 2.5 * np.log1p(((y - f) / sigma) ** 2 / 4) + np.log(sigma * 8 / 3)


@pytest.mark.parametrize(
    ("distortion", "options"),
    [
        ("gaussian", {"lam": 2}),
        ("gaussian", {"criterion": "bic"}),
        ("squared", {}),
        ("absolute", {}),
        (mp.Squared((-3, 3)), {"lam": 1}),
        (mp.Absolute((-3, 3)), {"lam": 0.5}),
        (Student(), {}),
        ("logistic", {}),
        (mp.Binomial(5), {}),
        ("zero-one", {}),
        ("poisson", {"offset": 0.5}),
        ("negative-binomial", {}),
    ],
)
def test_every_distortion(distortion, options):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "a": rng.uniform(-2, 2, 1500),
            "b": rng.normal(size=1500),
            "c": rng.choice(list("pqr"), 1500),
        }
    )
    f = 3 * np.exp(-2 * frame.a.to_numpy() ** 2) - 1.2
    mean, y = f, (f + 0.3 * rng.normal(size=1500)).clip(-3, 3)
    if distortion in ("logistic", "zero-one"):
        mean = special.expit(4 * f) if distortion == "logistic" else f > 0
        y = rng.random(1500) < special.expit(4 * f)
    elif distortion in ("poisson", "negative-binomial"):
        mean = np.exp(f + 1)
        y = rng.poisson(mean * (rng.gamma(10, 0.1, 1500) if distortion != "poisson" else 1))
    elif isinstance(distortion, mp.Binomial):
        mean = special.expit(f)
        y = rng.binomial(5, mean)
    fit = mp.select(frame, y, distortion=distortion, models=mp.Network(), **options)
    offset = {"offset": 0.5} if "offset" in options else {}
    assert fit.models.family[0] == "network"
    assert (fit.inputs.inclusion.values > 0.5).tolist() == [True, False, False]
    for use in ("average", "map", "quantized"):
        assert np.mean((fit.predict(frame, use, **offset) - mean) ** 2) < 0.15 * np.var(mean)
    ends = fit.predict_interval(frame[:50], kind="mean", **offset)
    assert (ends.lower <= ends.upper).all()
    assert np.isfinite(fit.compare_criteria().bic).all()
    assert "restarts" in repr(fit)


def test_a_network_is_on_the_scale_of_the_other_lists():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    for distortion, y in (
        ("gaussian", x + rng.normal(size=500)),
        ("logistic", x + rng.logistic(size=500) > 0),
    ):
        fit = mp.select(x, y, distortion=distortion, models=[mp.Spline(), mp.Network()])
        assert set(fit.families.family.values) == {"constant", "linear", "spline", "network"}
        assert fit.models.family[0] == "linear"
        masses = [part.log_mass for part in fit.state.union.components]
        assert 0 < masses[0] - masses[-1] < 12  # A nearly straight unit costs a few nats.


def test_refusals_and_tiny_tables():
    X, y, _ = friedman(50)
    with pytest.raises(ValueError, match="no end"):
        mp.select(X, y, models=mp.Network(), search="exhaustive")
    with pytest.raises(ValueError, match="activation"):
        mp.Network(activation="relu")
    with pytest.raises(ValueError, match="max_layers"):
        mp.Network(max_layers=0)
    assert np.isfinite(mp.select(X[:5], y[:5], models=mp.Network()).predict(X)).all()
    assert mp.select(X, y, models=mp.Network(max_units=2), search="greedy").models.units.max() <= 2


@pytest.mark.parametrize("activation", ["logistic", "polynomial"])
@pytest.mark.parametrize("distortion", ["gaussian", "absolute", "zero-one"])
def test_an_exact_fit_with_huge_weights_has_every_result(distortion, activation):
    u = np.random.default_rng(0).normal(size=200)
    y = np.exp(u) > 3 if distortion == "zero-one" else np.exp(u)
    fit = mp.select(
        np.c_[u, np.exp(4 * u)], y, distortion=distortion, models=mp.Network(4, 2, activation)
    )
    assert np.mean(abs(fit.predict(np.c_[u, np.exp(4 * u)]) - y)) < 0.05
    assert np.isfinite(fit.quantized.bits)
    assert np.isfinite(fit.to_datatree(5, 1)["posterior"]["coefficients"]).all()


def test_of_two_columns_that_differ_only_in_units_one_is_used():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = np.sin(2 * X[:, 0] - X[:, 1]) + X[:, 2] + rng.normal(0, 0.3, 400)
    both = np.column_stack([X, 1.8 * X[:, 0] + 32])
    fit, alone = (mp.select(each, y, models=mp.Network()) for each in (both, X))
    assert fit.inputs["inclusion"].values[[0, 3]].sum() == pytest.approx(1)
    np.testing.assert_allclose(fit.predict(both), alone.predict(X), atol=0.1)
