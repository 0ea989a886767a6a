"""Each search against enumeration, and on lists too long for it."""

import tracemalloc

import families
import numpy as np
import pandas as pd
import pytest
from samples import REFERENCE, correlated, load, mixed, weights_by_terms

import mdlprior as mp
from mdlprior import search as searches
from mdlprior.fitting.problem import ModelScorer
from mdlprior.fitting.space import Space
from mdlprior.runtime.arrays import Ragged
from mdlprior.runtime.workers import QUIET
from mdlprior.search import exhaustive, listing
from mdlprior.search.bounding import search as bounding
from mdlprior.search.result import Request
from mdlprior.search.sampling import normaliser, walkers, weak
from mdlprior.search.sampling import search as sampling


def pair_only(seed):
    frame = correlated(120, 14, [0, 0, 0.5], seed, correlation=0.2)
    frame["x9"] = frame.x4 + 0.05 * frame.x9
    return frame.assign(y=frame.y + 12 * (frame.x9 - frame.x4))


def dependent(seed):
    frame = correlated(70, 13, [1, 0.5, 0, 0.4], seed)
    return frame.assign(x7=3 * frame.x0, x8=frame.x1 - frame.x3, x9=frame.x2 + 1e-4 * frame.x9)


def nearly_exact(seed):
    frame = correlated(50, 12, seed=seed)
    return frame.assign(y=1000 * frame.x1 + 0.004 * frame.x5 + 0.01 * frame.y)


def equivalent(seed):
    """An exact or nearly exact fit, which three different pairs of columns give."""
    frame = correlated(60, 10, seed=seed)
    return frame.assign(
        x2=frame.x0 + frame.x1, y=2 * frame.x0 + 5 * frame.x1 + 1e-8 * (seed % 2) * frame.y
    )


def wide_factor(seed):
    frame = correlated(200, 9, [0.3, 0.2], seed)
    groups = np.arange(200) % 20
    return frame.assign(k=pd.Categorical(groups), y=frame.y + 0.75 * np.sin(groups))


PROBLEMS = {
    "correlated": lambda seed: ("y ~ .", correlated(60, 15, [1, 0, -1, 0, 0.7], seed, 0.97), {}),
    "noise": lambda seed: ("y ~ .", correlated(50, 14, seed=seed), {}),
    "dense": lambda seed: ("y ~ .", correlated(60, 14, [0.3] * 14, seed, 0.2), {}),
    "pair": lambda seed: ("y ~ .", pair_only(seed), {}),
    "dependent": lambda seed: ("y ~ .", dependent(seed), {}),
    "nearly exact": lambda seed: ("y ~ .", nearly_exact(seed), {}),
    "few rows": lambda seed: ("y ~ .", correlated(12, 14, [2], seed), {}),
    "wide factor": lambda seed: ("y ~ .", wide_factor(seed), {}),
    "heredity": lambda seed: ("y ~ (a + b + f + g)**2 + a:b:g + c + d", mixed(120, seed), {}),
    "shared": lambda seed: ("y ~ a*f + b*g + c", mixed(90, seed), {"hierarchical": False}),
    "limits": lambda seed: ("y ~ a*b*c + f + d", mixed(90, seed), {"always": "c", "max_terms": 5}),
}
SETTINGS = [
    {},
    {"criterion": "bic"},
    {"criterion": "aic"},
    {"prior": mp.Prior("beta-binomial", g=50), "lam": 1.5},
]


def selector(name, seed, options):
    formula, frame, limits = PROBLEMS[name](seed)
    return lambda **more: mp.select(
        formula, data=frame, models=mp.Linear(**limits), **options, **more
    )


@pytest.mark.parametrize("seed", range(len(SETTINGS)))
@pytest.mark.parametrize("name", PROBLEMS)
def test_each_search_agrees_with_enumeration(name, seed, monkeypatch):
    select = selector(name, seed, SETTINGS[seed])
    exact = select(top=20)
    bits = exact.models["bits"].values

    greedy = select(search="greedy")
    assert greedy.map.bits == pytest.approx(bits[0])
    assert (greedy.search.exact, greedy.search.map_is_proven) == (False, False)

    sampled = select(search="sample", top=20, seed=seed)
    assert sampled.map.bits == pytest.approx(bits[0])
    assert sampled.terms["inclusion_error"].max() <= 0.0044
    np.testing.assert_allclose(sampled.terms["inclusion"], exact.terms["inclusion"], atol=0.015)
    np.testing.assert_allclose(sampled.inputs["inclusion"], exact.inputs["inclusion"], atol=0.02)
    assert sampled.models["weight"].values[0] == pytest.approx(
        exact.models["weight"].values[0], rel=0.05
    )
    gaps = abs(sampled.coefficients - exact.coefficients) / exact.coefficients["sd"]
    assert gaps["estimate"].max() < 0.08
    rows = PROBLEMS[name](seed)[1][:10]
    ends = exact.predict_interval(rows, kind="mean")
    assert np.all(
        abs(sampled.predict(rows) - exact.predict(rows)) < 0.015 * (ends["upper"] - ends["lower"])
    )

    if name not in (
        "few rows",
        "shared",
    ):  # Leave the bounds no help from a greedy or a full search.
        monkeypatch.setattr(bounding, "climb", start_from_nothing)
        monkeypatch.setattr(exhaustive.Exhaustive, "work", lambda _: np.inf)
    for top in (1, 20):
        bounded = select(search="branch-and-bound", top=top)
        np.testing.assert_allclose(bounded.models["bits"], bits[:top])
        assert (bounded.search.exact, bounded.search.map_is_proven) == (False, True)
        assert bounded.models["weight"].values.sum() == pytest.approx(1)
        assert np.isnan(bounded.terms["inclusion_error"]).all()


def start_from_nothing(problem, *_):
    smallest = problem.space.smallest
    return bounding.Scored(smallest, problem.log_weights(smallest)), 1


@pytest.mark.parametrize("seed", range(12))
def test_branch_and_bound_with_a_prior_for_each_term(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    frame = correlated(40, 13, rng.normal(size=6) / 2, seed, 0.8)
    prior = mp.Prior(dict(zip(frame.columns[:-1], rng.beta(0.6, 0.6, 13), strict=True)))
    exact = mp.select("y ~ .", data=frame, prior=prior, top=5)
    monkeypatch.setattr(bounding, "climb", start_from_nothing)
    monkeypatch.setattr(exhaustive.Exhaustive, "work", lambda _: np.inf)
    bounded = mp.select("y ~ .", data=frame, prior=prior, top=5, search="branch-and-bound")
    assert list(weights_by_terms(bounded)) == list(weights_by_terms(exact))
    assert bounded.quantized.bits == pytest.approx(exact_point(frame, prior, monkeypatch))


def exact_point(frame, prior, monkeypatch):
    monkeypatch.undo()
    return mp.select("y ~ .", data=frame, prior=prior).quantized.bits


@pytest.mark.parametrize("search", ["auto", "branch-and-bound"])
def test_the_growth_datas_best_bic_model(search):
    fit = mp.select("y ~ .", data=load("fls_growth"), criterion="bic", search=search)
    expected = REFERENCE["fls_growth"]["best_bic"]
    assert (fit.map.terms, fit.search.map_is_proven, fit.size_cap) == (
        expected["terms"],
        True,
        None,
    )
    assert fit.models["bic"].values[0] == pytest.approx(expected["bic"], abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_growth_datas_inclusion(seed):
    fit = mp.select("y ~ .", data=load("fls_growth"), prior=mp.Prior("uniform", 1681), seed=seed)
    expected = REFERENCE["fls_growth"]["g=1681, uniform"]["inclusion"]
    assert fit.terms["inclusion"].to_series().to_dict() == pytest.approx(expected, abs=0.015)
    assert (fit.search.method, fit.search.exact) == ("sample", False)
    assert fit.search.r_hat < 1.01
    assert fit.models["weight"].sum() < 0.3
    assert "sampled, by 8 chains" in " ".join(repr(fit).split())


@pytest.mark.parametrize("has_weak_terms", [False, True])
def test_stated_errors_are_honest(has_weak_terms, monkeypatch):
    chosen, choose = [], weak.WeakTerms.choose
    monkeypatch.setattr(
        weak.WeakTerms, "choose", lambda *given: chosen.append(choose(*given)) or chosen[-1]
    )
    if has_weak_terms:
        monkeypatch.setattr(weak, "_ALL_WORKING", 0)
        monkeypatch.setattr(weak, "_working_count", lambda _: 3)
        monkeypatch.setattr(sampling, "_KNOWN_MODELS", 1)
    frame = correlated(60, 18, [0.8, 0, -0.5, 0, 0.4], 1, 0.8)
    truth = mp.select("y ~ .", data=frame).terms["inclusion"].values
    fits = [
        mp.select("y ~ .", data=frame, search=mp.Sampling(0.01), seed=seed).terms
        for seed in range(25)
    ]
    assert has_weak_terms == (len(chosen[0].terms) > 4)
    scores = np.array([(fit["inclusion"] - truth) / fit["inclusion_error"] for fit in fits])
    assert 0.89 < np.mean(abs(scores) < 2) < 0.99


@pytest.mark.parametrize("name", ["dense", "heredity", "limits"])
def test_the_total_weight_where_no_model_recurs(name, monkeypatch):
    monkeypatch.setattr(normaliser, "_ENOUGH_HITS", np.inf)
    monkeypatch.setattr(normaliser, "_ENOUGH_SHARE", np.inf)
    select = selector(name, 0, {})
    weights = [
        select(search=search).models["weight"].values[0] for search in ("sample", "exhaustive")
    ]
    assert weights[0] == pytest.approx(weights[1], rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_sampling_moves_among_equivalent_exact_fits(seed):
    fit = mp.select("y ~ .", data=equivalent(seed), search="sample")
    np.testing.assert_allclose(fit.terms["inclusion"][:3], 2 / 3, atol=0.015)


@pytest.mark.parametrize("search", ["greedy", "sample"])
@pytest.mark.parametrize("gap", [0.02, 0.15, 0.4])
def test_a_pair_that_matters_only_together_among_many(gap, search):
    frame = correlated(200, 1500, seed=1)
    frame = frame.assign(x900=-frame.x3 - gap * frame.x900, y=frame.x900 + 0.7 * frame.y)
    assert {"x3", "x900"} <= set(mp.select("y ~ .", data=frame, search=search).map.terms)


def test_sampling_many_terms_at_a_size_limit():
    options = {
        "data": correlated(30, 900, [0.7], 1),
        "models": mp.Linear(max_terms=2),
        "prior": mp.Prior("uniform"),
    }
    exact, sampled = (
        mp.select("y ~ .", search=way, **options).terms for way in ("exhaustive", "sample")
    )
    assert (
        np.mean(abs(sampled["inclusion"] - exact["inclusion"]) < 2 * sampled["inclusion_error"])
        > 0.9
    )
    assert sampled["inclusion"].sum() == pytest.approx(float(exact["inclusion"].sum()), abs=0.03)


@pytest.mark.filterwarnings("ignore::mdlprior.SearchWarning")
def test_no_model_has_more_columns_than_the_distinct_rows_allow():
    frame = correlated(20, 40, [1])
    fit = mp.select("y ~ .", data=frame, sample_weight=3, search=mp.Sampling(max_sweeps=5000))
    ends = fit.predict_interval(frame)
    np.testing.assert_allclose((ends["lower"] + ends["upper"]) / 2, fit.predict(frame), atol=0.05)


@pytest.mark.parametrize("search", ["sample", "greedy", "branch-and-bound"])
def test_a_list_of_one_model(search):
    assert mp.select("y ~ 1", data=mixed(), search=search).models["weight"].values.tolist() == [1]


def test_one_seed_gives_one_answer():
    def inclusion(**options):
        fit = mp.select("y ~ .", data=correlated(80, 40, [0.5, 0.4]), **options)
        return [
            *fit.terms["inclusion"].values,
            *fit.coefficients["estimate"].values,
            fit.models["weight"].values[0],
        ]

    assert (
        inclusion(n_jobs=1) == inclusion(n_jobs=3, top=1) == inclusion(top=500) != inclusion(seed=1)
    )


def test_budgets_warn_and_say_what_to_set():
    growth = load("fls_growth")
    with pytest.warns(mp.SearchWarning, match=r"mp.Sampling\(max_sweeps=\d"):
        fit = mp.select("y ~ .", data=growth, search=mp.Sampling(max_sweeps=400))
    assert (fit.search.sweeps <= 400, fit.search.converged) == (True, False)
    with pytest.warns(mp.SearchWarning, match=r"mp.BranchAndBound\(max_nodes=\d"):
        fit = mp.select("y ~ .", data=growth, search=mp.BranchAndBound(max_nodes=5000))
    assert not fit.search.map_is_proven
    assert "not proven" in " ".join(repr(fit).split())
    assert "only the models kept" in " ".join(repr(fit).split())


@pytest.mark.parametrize("search", ["auto", "sample", "greedy", "branch-and-bound"])
@pytest.mark.parametrize("criterion", ["mdl", "bic", "aic"])
def test_more_predictors_than_rows(criterion, search):
    frame = correlated(14, 20, [3])
    fit = mp.select("y ~ .", data=frame, criterion=criterion, search=search)
    for table in (
        fit.coefficients,
        fit.predict_interval(frame),
        fit.predict_interval(frame, kind="mean"),
    ):
        assert np.isfinite(table.to_dataarray()).all()
    assert fit.size_cap == (None if criterion == "mdl" else 5)
    if fit.size_cap:
        assert fit.models["n_params"].max() == 5 + 2
        assert "capped at 5 columns" in " ".join(repr(fit).split())


@pytest.mark.parametrize("search", ["auto", "greedy"])
@pytest.mark.parametrize("slopes", [[], [2, -2, 0, 2, 0, 2, 2, 0, -2, 0, 2, -2, 0, 2, 2]])
def test_thousands_of_predictors(slopes, search):
    frame = correlated(500, 5000, slopes)
    X, y = frame.to_numpy()[:, :-1], frame["y"].to_numpy()
    tracemalloc.start()
    fit = mp.select(X, y, search=search)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.map.terms == [f"x{j}" for j in np.flatnonzero(slopes)]
    assert peak < 5000**2 * 8 / 2
    assert np.isfinite(fit.predict_interval(X[:3]).to_dataarray()).all()
    assert "4,970 more terms" in repr(fit)


@pytest.mark.parametrize("criterion", ["mdl", "bic"])
@pytest.mark.parametrize("name", ["logistic", "poisson"])
def test_bounds_skip_only_weightless_fits(name, criterion, monkeypatch):
    frame = families.drawn(name, 2000, 10, (1, -1, 0.1, 0.8))
    options = {"criterion": criterion, "top": 20, "formula": "y ~ . + x0:x5"}
    whole = families.select(name, frame, **options)
    monkeypatch.setattr(listing, "_PRUNED_WORK", 0)
    pruned = families.select(name, frame, **options)
    assert pruned.search.n_skipped > pruned.search.n_models / 2
    np.testing.assert_allclose(pruned.models["weight"], whole.models["weight"], rtol=1e-10)
    np.testing.assert_allclose(pruned.terms["inclusion"], whole.terms["inclusion"], atol=1e-11)


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (200, {}),
        (200, {"models": mp.Linear(max_terms=3, always="x3")}),
        (200, {"formula": "y ~ . + x0:x1 + x0:x2", "prior": mp.Prior("uniform")}),
        (6000, {}),
    ],
)
@pytest.mark.parametrize("has_stand_in", [True, False])
def test_logistic_sampling_agrees_with_enumeration(n, options, has_stand_in, monkeypatch):
    if not has_stand_in:
        monkeypatch.setattr(sampling, "by_stand_in", lambda *_: None)
    monkeypatch.setattr(walkers, "_STRANGERS", 1)
    monkeypatch.setattr(walkers, "_BOOST", 1)
    frame = families.drawn("logistic", n, 9, np.array([9, -3, 3, 0, 2]) / n**0.5)
    exact, sampled = (
        families.select("logistic", frame, search=way, **options)
        for way in ("exhaustive", "sample")
    )
    gaps = np.abs(sampled.terms["inclusion"] - exact.terms["inclusion"])
    assert (gaps <= 3.5 * sampled.terms["inclusion_error"] + 1e-12).all()
    assert sampled.models["weight"][0] == pytest.approx(float(exact.models["weight"][0]), rel=0.06)
    np.testing.assert_allclose(sampled.predict(frame), exact.predict(frame), atol=0.01)


def test_a_stand_in_that_misses_a_separating_term_is_not_used():
    frame = families.drawn("logistic", 8000, 8)
    frame["rare"] = (frame.y == 1) & (frame.index < 40)
    assert families.select("logistic", frame, search="sample").terms["inclusion"][-1] > 0.99


class IndependentTerms(ModelScorer):
    """No more than a scorer must have, as a density's is. Each term adds its own log odds."""

    log_odds = np.linspace(-2, 2, 6)
    column_range = range(7)

    def __init__(self):
        own, free = Ragged.runs(np.ones(6, dtype=int)), np.ones(6, dtype=bool)
        no_parents = Ragged.runs(np.zeros(6, dtype=int))
        self.space = Space(own, no_parents, own, ~free, free, np.zeros(7), -self.log_odds, 2**6)

    def work(self, width):
        return 1e3

    def batch_size(self, width):
        return 16

    def log_weights(self, models):
        return -self.space.costs(models)


@pytest.mark.parametrize("name", ["exhaustive", "sample"])
def test_a_bare_scorer_can_be_searched(name):
    scorer = IndependentTerms()
    request = Request(3, 0, QUIET, scorer.space.smallest)
    found = searches.choose(name, scorer).run(scorer, request)
    np.testing.assert_allclose(found.inclusion[:6], 1 / (1 + np.exp(-scorer.log_odds)), atol=1e-9)
    assert found.best.models[0].tolist()[:3] == [3, 4, 5]
    assert found.report.map_is_proven
