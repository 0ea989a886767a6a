"""One battery of tests, for every distortion."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from families import FAMILIES, drawn, predictor, select
from samples import weights_by_terms
from scipy import optimize

import mdlprior as mp

LN2 = np.log(2)
every = pytest.mark.parametrize("name", FAMILIES)
summed = pytest.mark.parametrize("name", [n for n in FAMILIES if not FAMILIES[n].uses_root])
likelihoods = pytest.mark.parametrize("name", [n for n in FAMILIES if FAMILIES[n].is_likelihood])


def inclusion(fit):
    return fit.terms["inclusion"].values


@every
def test_the_tables_hold_together(name):
    fit = select(name, drawn(name, 1500))
    models = fit.models
    assert models["weight"].sum() == pytest.approx(1)
    odds = 2 ** (models["bits"][0] - models["bits"])
    np.testing.assert_allclose(models["weight"] / models["weight"][0], odds, atol=1e-12)
    np.testing.assert_allclose(inclusion(fit), models["weight"] @ models["includes"], atol=1e-12)
    assert (models["parameter_bits"] > 0).all()
    assert fit.families["weight"].sum() == pytest.approx(1)
    assert fit.map.bits == pytest.approx(models["bits"][0])
    assert "x0" in fit.map.terms
    assert not {"x2", "x3"} & set(fit.map.terms)
    table = fit.coefficients
    assert np.isfinite(table.to_dataarray()).all()
    assert 0 < table["lower"][1] <= table["estimate"][1] <= table["upper"][1]
    assert f"Best model: {' + '.join(fit.map.terms)}" in repr(fit)
    assert (fit.compare_criteria()["inclusion"].sel(term="x0") > 0.99).all()


@every
@pytest.mark.parametrize("criterion", ["mdl", "bic"])
def test_the_average_is_that_of_the_predictions(name, criterion):
    frame, new = drawn(name, 120, 3), drawn(name, 9, 3, seed=1)
    new.loc[0, "x0"] = 40
    fit, family = select(name, frame, criterion=criterion), FAMILIES[name]
    for use in ("map", "quantized"):
        expected = family.mean(predictor(getattr(fit, use), new))
        np.testing.assert_allclose(fit.predict(new, use), expected, rtol=1e-9)
    if family.uses_root and criterion == "mdl":  # A model's point depends on its code.
        assert fit.quantized.coefficients.equals(fit.map.coefficients)
        return
    singles = {
        terms: select(name, frame, criterion=criterion, models=mp.Linear(subsets=[terms]))
        for terms in weights_by_terms(fit)
    }
    expected = sum(w * singles[terms].predict(new) for terms, w in weights_by_terms(fit).items())
    np.testing.assert_allclose(fit.predict(new), expected, rtol=1e-6, atol=1e-9)
    median = frozenset(fit.terms["term"].values[inclusion(fit) > 0.5])
    np.testing.assert_allclose(fit.predict(new, "median"), singles[median].predict(new))


@every
def test_weights_are_repeated_rows(name):
    frame = drawn(name, 100)
    counts = np.random.default_rng(0).integers(0, 4, len(frame))
    weighted = select(name, frame, sample_weight=counts)
    repeated = select(name, frame.loc[frame.index.repeat(counts)])
    for field in ("weight", "bits", "bic"):
        np.testing.assert_allclose(weighted.models[field], repeated.models[field], rtol=1e-5)
    np.testing.assert_allclose(weighted.predict(frame), repeated.predict(frame), atol=1e-5)


@every
def test_the_units_and_order_of_the_columns_change_nothing(name):
    frame = drawn(name)
    changed = frame.assign(x0=frame.x0 * -1e6, x1=frame.x1 * 1e-6 + 0.01).iloc[::-1, ::-1]
    fit, other = select(name, frame), select(name, changed)
    np.testing.assert_allclose(inclusion(fit), inclusion(other)[::-1], atol=1e-5)
    np.testing.assert_allclose(fit.predict(frame), other.predict(changed)[::-1], atol=1e-5)


@every
def test_an_offset_is_added_to_f(name):
    frame = drawn(name).assign(known=lambda frame: 0.1 * frame.x1)
    fit = select(name, frame, "y ~ x0 + x2", offset="known")
    expected = FAMILIES[name].mean(predictor(fit.map, frame) + frame.known.values)
    np.testing.assert_allclose(fit.predict(frame, "map"), expected, rtol=1e-9)
    f = predictor(fit.map, frame) + frame.known.values
    total = FAMILIES[name].loss(frame.y.values, f, fit.map.sigma).sum()
    if name != "bounded squared" and not FAMILIES[name].uses_root:
        assert fit.models["loss_bits"][0] * LN2 * fit.lam == pytest.approx(total, rel=1e-8)


@likelihoods
def test_bic_uses_the_largest_likelihood(name):
    frame, family = drawn(name, 200, 2), FAMILIES[name]
    fit = select(name, frame, criterion="bic", models=mp.Linear(subsets=[["x0", "x1"]]))
    design = np.column_stack([np.ones(200), frame.x0, frame.x1])
    size = int(fit.models["n_params"][0])
    assert size == 3 + (fit.map.sigma is not None)
    best = optimize.minimize(
        lambda b: family.loss(frame.y.values, design @ b[:3], np.exp(b[-1])).sum(), np.zeros(size)
    )
    assert fit.models["log_likelihood"][0] == pytest.approx(-best.fun, abs=1e-6)
    assert fit.models["bic"][0] == pytest.approx(2 * best.fun + size * np.log(200), abs=1e-5)
    np.testing.assert_allclose(fit.map.coefficients, best.x[:3], atol=1e-4)


@every
@pytest.mark.parametrize("seed", range(3))
def test_the_quantized_point_has_the_bits_that_it_claims(name, seed):
    frame, family = drawn(name, 400, seed=seed), FAMILIES[name]
    fit = select(name, frame)
    point = fit.quantized
    total = family.loss(frame.y.values, predictor(point, frame), point.sigma).sum()
    complexity = point.complexity_bits * LN2
    nats = total / fit.lam + complexity
    if family.uses_root:
        tau = fit.lam / (2 * np.sqrt(400 * complexity))
        nats = (total / 400 + fit.lam * np.sqrt(complexity / 400)) / tau
    assert point.bits * LN2 == pytest.approx(nats, rel=1e-9)
    assert point.indices.dtype.kind == "i"

    # On orthonormal columns, its slopes are its indices times one step.
    columns = frame[point.terms] - frame[point.terms].mean()
    left, _, right = np.linalg.svd(columns / columns.std(), full_matrices=False)
    slopes, indices = (left @ right).T @ predictor(point, frame), point.indices.values[1:]
    np.testing.assert_allclose(slopes * indices[0], indices * slopes[0], atol=1e-7)

    grids = [fit.grid(row, (0, 1)) for row in range(4)]
    assert min(grid.min() for grid in grids) >= point.bits - (3 if family.uses_root else 1e-9)
    assert point.bits >= fit.map.bits - 1e-9


@summed
def test_the_sum_over_the_grid_is_near_laplaces(name):
    frame = drawn(name, 400, 2, (0.8, -0.1))
    auto, grid = (select(name, frame, integration=way) for way in ("auto", "grid"))
    by_label = [
        dict(zip(f.models["label"].values, f.models["bits"].values, strict=True))
        for f in (auto, grid)
    ]
    for label in auto.models["label"].values[:2]:
        assert by_label[0][label] == pytest.approx(
            by_label[1][label], abs=1.5 if name == "absolute" else 0.15
        )
    assert (auto.models["bits"][0] != grid.models["bits"][0]).all()


@every
def test_intervals_cover(name):
    fit, new = select(name, drawn(name, 1000)), drawn(name, 2000, seed=1)
    new.loc[0, "x1"] = np.nan
    wide, narrow = (fit.predict_interval(new, 0.9, kind) for kind in ("observation", "mean"))
    assert np.isnan([wide["lower"][0], narrow["upper"][0], fit.predict(new)[0]]).all()
    y, lower, upper = new.y.values[1:], wide["lower"].values[1:], wide["upper"].values[1:]
    assert np.mean((lower <= y) & (y <= upper)) > 0.87
    assert np.mean((lower < y) & (y < upper)) < 0.93
    ends = narrow["lower"].values[1:], fit.predict(new, "map")[1:], narrow["upper"].values[1:]
    assert np.mean((ends[0] - 1e-9 <= ends[1]) & (ends[1] <= ends[2] + 1e-9)) > 0.99


@likelihoods
def test_intervals_for_the_mean_are_calibrated(name):
    new, hits = drawn(name, 30, 2, seed=99), []
    truth = FAMILIES[name].mean(0.2 + 0.8 * (new.x0 - 3) - 0.5 * (new.x1 - 3) / 2)
    truth = truth * 3 if name == "negative-binomial" else truth
    truth = truth**2 / (truth**2 + (1 - truth) ** 2) if name == "logistic" else truth
    for seed in range(60):
        ends = select(name, drawn(name, 400, 2, (0.8, -0.5), seed)).predict_interval(
            new, 0.8, "mean"
        )
        hits.append(np.mean((ends["lower"].values < truth) & (truth < ends["upper"].values)))
    assert 0.7 < np.mean(hits) < 0.9


@every
@pytest.mark.parametrize("criterion", ["mdl", "bic"])
def test_the_searches_agree(name, criterion):
    frame = drawn(name, 150, 6, (0.7, -0.3, 0, 0.2))
    frame["f"] = np.resize(["a", "b", "c"], 150)
    fits = {
        search: select(name, frame, "y ~ . + x0:x1", criterion=criterion, search=search, top=5)
        for search in ("exhaustive", "branch-and-bound", "greedy", mp.Sampling(0.01))
    }
    exact, bounded, greedy, sampled = fits.values()
    assert bounded.search.map_is_proven
    np.testing.assert_allclose(bounded.models["bits"], exact.models["bits"], rtol=1e-9)
    assert greedy.map.terms == sampled.map.terms == exact.map.terms
    errors = sampled.terms["inclusion_error"].values
    assert (np.abs(inclusion(sampled) - inclusion(exact)) < 4 * errors + 1e-3).all()
    assert sampled.models["weight"][0] == pytest.approx(float(exact.models["weight"][0]), rel=0.15)


@every
def test_threads_and_pickling_change_nothing(name):
    frame = drawn(name, 200, 7)
    one, two = (select(name, frame, n_jobs=n_jobs, search=mp.Sampling(0.02)) for n_jobs in (1, 2))
    assert one.terms.equals(two.terms)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(two)).predict(frame), one.predict(frame)
    )


@every
@pytest.mark.parametrize("criterion", ["mdl", "bic"])
def test_dependent_columns_never_enter_together(name, criterion):
    frame = drawn(name, 200, 2).assign(copy=lambda frame: 2 * frame.x0)
    fit = select(name, frame, criterion=criterion)
    assert not (fit.models["includes"].sel(term=["x0", "copy"]).sum("term") > 1).any()
    assert inclusion(fit)[0] == pytest.approx(inclusion(fit)[2])


@every
def test_more_columns_than_rows(name):
    frame = drawn(name, 150, 400, (1.5,))
    fit = select(name, frame, search="greedy", top=10)
    assert fit.map.terms == ["x0"]
    assert np.isfinite(fit.predict(frame)).all()


@pytest.mark.parametrize("name", [*FAMILIES, "gaussian"])
def test_candidates(name):
    family = FAMILIES.get(name) or FAMILIES["student"]._replace(
        distortion="gaussian",
        loss=lambda y, f, s: ((y - f) / s) ** 2 / 2 + np.log(s * np.sqrt(2 * np.pi)),
    )
    frame = drawn(name if name in FAMILIES else "student", 60, 2)
    functions = {f"slope {b}": lambda X, b=b: 0.3 + b * (X["x0"] - 3) for b in (0.5, 0.7, 0.9)}
    bits = np.array([1.0, 3.0, 2.0])
    fit = mp.select(
        "y ~ .", data=frame, models=mp.Candidates(functions, bits), distortion=family.distortion
    )
    values = np.array([function(frame) for function in functions.values()])
    log_sigmas = np.linspace(-4, 2, 601) if fit.map.sigma else np.zeros(1)
    totals = np.array(
        [family.loss(frame.y.values, values, s).sum(axis=1) for s in np.exp(log_sigmas)]
    )
    logs = np.logaddexp.reduce(-totals / fit.lam, axis=0) - bits * LN2
    if family.uses_root:
        criteria = totals[0] / 60 + fit.lam * np.sqrt(bits * LN2 / 60)
        logs = -criteria * 2 * np.sqrt(60 * bits[criteria.argmin()] * LN2) / fit.lam
    weights = np.exp(logs - np.logaddexp.reduce(logs))
    np.testing.assert_allclose(inclusion(fit), weights, atol=0.01 if fit.map.sigma else 1e-9)
    np.testing.assert_allclose(fit.predict(frame), inclusion(fit) @ family.mean(values), atol=1e-9)
    assert fit.map.terms == [list(functions)[weights.argmax()]]
    assert fit.models["model_bits"][0] == pytest.approx(bits[weights.argmax()])
    assert fit.grid().min() >= fit.quantized.bits >= fit.map.bits - 1e-9
    np.testing.assert_array_equal(fit.predict(frame, "median"), fit.predict(frame, "map"))
    ends = fit.predict_interval(frame)
    assert np.mean((ends["lower"].values <= frame.y) & (frame.y <= ends["upper"].values)) > 0.8
    assert fit.families["weight"].values.tolist() == [1]
    assert fit.compare_criteria()["pick"].shape == (3,)
    assert np.isfinite(fit.coefficients.to_dataarray()).all()
    assert fit.map.terms[0] in repr(fit)


@pytest.mark.parametrize("name", ["logistic", "poisson"])
@pytest.mark.parametrize(("seed", "g", "lam"), [(0, "mixture", 1), (1, "mixture", 2), (2, 200, 1)])
def test_laplace_is_near_a_direct_sum(name, seed, g, lam):
    frame, family = drawn(name, 200, 2, (0.4, -0.25), seed), FAMILIES[name]
    fit = select(name, frame, prior=mp.Prior("uniform", g), lam=lam)
    y, mean = frame.y.values, frame.y.mean()
    unit = 1 / np.sqrt(200 * (mean * (1 - mean) if name == "logistic" else mean))
    exponents = np.arange(np.ceil(np.log2(4 * lam / 200)), 128)
    gs, masses = 200 * 2**exponents, 1 / (np.abs(exponents) + 1) / (np.abs(exponents) + 2)
    gs, masses = (gs, masses / masses.sum()) if g == "mixture" else (np.array([g]), np.ones(1))
    logs = {}
    for terms in weights_by_terms(fit):
        columns = frame[sorted(terms)] - frame[sorted(terms)].mean()
        basis = np.column_stack([np.ones(200), np.linalg.qr(columns)[0] * np.sqrt(200)]) * unit
        mode = optimize.minimize(
            lambda z, b=basis: family.loss(y, b @ z, 0).sum(), np.zeros(len(terms) + 1)
        ).x
        z = mode + np.array(list(itertools.product(np.arange(-10, 10.1, 0.8), repeat=len(mode))))
        squares = (z[:, 1:] ** 2).sum(axis=1, keepdims=True)
        prior = np.exp(-squares / (2 * gs)) * (0.8 / np.sqrt(2 * np.pi * gs)) ** len(terms) @ masses
        logs[terms] = np.logaddexp.reduce(
            np.log(prior) - family.loss(y, z @ basis.T, 0).sum(axis=1) / lam
        )
    gaps = pd.Series(logs) - np.log(pd.Series(weights_by_terms(fit)))
    assert np.ptp(gaps) < 0.06
