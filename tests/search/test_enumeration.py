"""Both enumerators against the naive twin, on every kind of list."""

import naive
import numpy as np
import pytest
from samples import correlated, mixed, weights_by_terms

import mdlprior as mp
from mdlprior.search import listing, tree
from mdlprior.search.tree import plan


@pytest.fixture(params=["tree", "split tree", "listing"])
def enumerator(request, monkeypatch):
    """Force one enumerator. The split tree has outer, lane and inner terms on a short list."""
    monkeypatch.setattr(listing if request.param == "listing" else tree, "work", lambda _: 0)
    if request.param == "split tree":
        for name, value in {"_LANE_TERMS": 1, "_CHUNK_TERMS": 7, "_SCOUTED_MODELS": 0}.items():
            monkeypatch.setattr(plan, name, value)


def assert_matches(fit, twin, frame):
    expected = {frozenset(m): w for m, w in zip(twin.models, twin.weights, strict=True)}
    found = weights_by_terms(fit)
    assert {m: found.get(m, 0) for m in expected} == pytest.approx(expected, abs=1e-9)
    assert found.keys() <= expected.keys()
    assert fit.search.n_models == len(twin.models)
    np.testing.assert_allclose(
        fit.terms["inclusion"].sel(term=twin.names), twin.inclusion, atol=1e-9
    )
    heaviest = twin.models.index(tuple(fit.map.terms))
    assert 2.0 ** -fit.models["model_bits"][0] == pytest.approx(twin.priors[heaviest])
    moments = np.array(
        [naive.mean_and_sd(twin.coefficient(j)) for j in range(len(twin.centre) + 1)]
    )
    np.testing.assert_allclose(fit.coefficients["estimate"], moments[:, 0], rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(fit.coefficients["sd"], moments[:, 1], rtol=1e-6, atol=1e-9)
    assert fit.predict(frame)[3] == pytest.approx(naive.mean_and_sd(twin.prediction(3))[0])


@pytest.mark.usefixtures("enumerator")
@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({}, {}),
        ({"lam": 2}, {"lam": 2}),
        (
            {"prior": mp.Prior("uniform", g=30), "lam": 0.5},
            {"code": "uniform", "g": 30, "lam": 0.5},
        ),
        ({"prior": mp.Prior({"x1": 0.9, "x6": 0.02})}, {"code": {"x1": 0.9, "x6": 0.02}}),
        ({"criterion": "bic"}, {"code": "uniform", "g": "bic"}),
        (
            {"criterion": "aic", "prior": mp.Prior("beta-binomial")},
            {"code": "beta-binomial", "g": "aic"},
        ),
    ],
)
def test_criteria_and_priors(options, settings):
    frame = correlated(40, 8, [0.9, 0, -0.5])
    fit = mp.select("y ~ .", data=frame, top=256, **options)
    assert_matches(fit, naive.Average(frame, list(frame)[:-1], **settings), frame)


@pytest.mark.usefixtures("enumerator")
@pytest.mark.parametrize("formula", ["a*b*c + d", "f*(a + g) + b*c", "a + f + b + g + c + d"])
@pytest.mark.parametrize(("always", "max_terms"), [((), None), (("b",), 4)])
def test_factors_heredity_and_limits(formula, always, max_terms):
    frame = mixed()
    fit = mp.select(f"y ~ {formula}", data=frame, models=mp.Linear(always, max_terms), top=999)
    names = fit.terms["term"].values.tolist()
    models = [
        model
        for model in naive.subsets(names, naive.hierarchical(names))
        if set(always) <= set(model) and len(model) <= (max_terms or 99)
    ]
    twin = naive.Average(frame, names, models, always=always)
    assert_matches(fit, twin, frame)
    for name, found in fit.inputs["inclusion"].to_series().items():
        uses = [any(name in term.split(":") for term in model) for model in models]
        assert found == pytest.approx(twin.weights @ uses)


@pytest.mark.usefixtures("enumerator")
@pytest.mark.parametrize("case", ["dependent", "few rows", "strong", "collinear"])
def test_hard_designs(case):
    frame = correlated(7 if case == "few rows" else 60, 8, [0.8, 0.5], seed=3)
    if case == "dependent":
        frame = frame.assign(x3=frame.x0, x4=frame.x1 - 2 * frame.x2, x7=-frame.x0)
    if case == "strong":
        frame["y"] += 1e5 * frame.x0 - 300 * frame.x5
    if case == "collinear":
        frame["x1"] = frame.x0 + 1e-4 * frame.x1
    fit = mp.select("y ~ .", data=frame, top=256)
    assert_matches(fit, naive.Average(frame, list(frame)[:-1]), frame)


@pytest.mark.usefixtures("enumerator")
def test_inputs_count_any_use():
    frame = mixed()
    fit = mp.select(
        "y ~ a*b*c + I(a**2)", data=frame, models=mp.Linear(hierarchical=False), top=256
    )
    uses = sum(w for model, w in weights_by_terms(fit).items() if any("a" in t for t in model))
    assert fit.search.n_models == 256
    assert fit.inputs["inclusion"].sel(input="a") == pytest.approx(uses)


@pytest.mark.parametrize("slopes", [[], [3, -2, 0, 0.2, 3, 3], [2] * 16])
def test_tree_agrees_with_listing_on_a_long_list(slopes, monkeypatch):
    """Here the table, the bounds and the sampled ensemble are all in use."""
    frame = correlated(300, 16, slopes, seed=5)
    monkeypatch.setattr(plan, "_CHUNK_TERMS", 14)
    monkeypatch.setattr(plan, "_SCOUTED_MODELS", 0)
    fast = mp.select("y ~ .", data=frame)
    monkeypatch.setattr(listing, "work", lambda _: 0)
    slow = mp.select("y ~ .", data=frame)
    assert (fast.search.n_skipped > 0) == bool(slopes)
    assert fast.models["label"].equals(slow.models["label"])
    np.testing.assert_allclose(fast.models["bits"], slow.models["bits"], atol=1e-8, rtol=0)
    np.testing.assert_allclose(fast.terms["inclusion"], slow.terms["inclusion"], atol=1e-9)
    gaps = abs(fast.coefficients - slow.coefficients) / slow.coefficients["sd"]
    assert max(gaps["estimate"].max(), gaps["sd"].max()) < 1e-7


def test_top_changes_nothing_else():
    frame = correlated(100, 15, [0.3, 0.3])
    few, many = (mp.select("y ~ .", data=frame, top=top) for top in (1, 5000))
    assert few.models["weight"].values[0] == pytest.approx(
        many.models["weight"].values[0], rel=1e-12
    )
    np.testing.assert_allclose(few.predict(frame), many.predict(frame), rtol=1e-12)
    np.testing.assert_allclose(
        few.coefficients.to_dataarray(), many.coefficients.to_dataarray(), atol=1e-10
    )
    assert few.quantized.bits == many.quantized.bits


def test_a_short_list_among_many_terms():
    frame = correlated(60, 90, [1.5, 0, 1.5])
    fit = mp.select("y ~ .", data=frame, models=mp.Linear(max_terms=2))
    assert (fit.search.n_models, fit.search.exact) == (1 + 90 + 90 * 89 // 2, True)
    assert fit.map.terms == ["x0", "x2"]
