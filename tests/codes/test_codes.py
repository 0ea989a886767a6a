"""Kraft's inequality, for each code and for whole lists."""

import itertools
import math

import naive
import numpy as np
import pytest
from samples import correlated, mixed

import mdlprior as mp
from mdlprior import codes
from mdlprior.codes import counting
from mdlprior.codes.predictor import SigmaCode


def test_integer_codes_sum_to_one():
    k = np.arange(1000)
    assert (2.0 ** -codes.integer_bits(k)).sum() == pytest.approx(1 - 1 / 1001)
    signed = 2.0 ** -codes.signed_integer_bits(np.arange(-999, 1000))
    assert signed.sum() == pytest.approx(1 - 2 / 1001 / 1.5)


@pytest.mark.parametrize("code", ["sparse", "beta-binomial", "uniform"])
@pytest.mark.parametrize("p", [0, 1, 6, 41])
def test_subset_codes_sum_to_one(code, p):
    bits = codes.subset_bits(np.arange(p + 1), p, code)
    assert sum(math.comb(p, k) * 2.0**-b for k, b in enumerate(bits)) == pytest.approx(1)
    assert code != "sparse" or np.all(np.diff(bits) >= 0)


@pytest.mark.parametrize("g", [4, 5, 47, 1e4])
def test_grid_code_sums_to_one(g):
    assert (2.0 ** -codes.grid_bits(np.arange(-999, 1000), g)).sum() == pytest.approx(1, abs=1e-12)


def test_g_mixture():
    values, bits = codes.g_mixture(47, lam=2)
    expected, masses = naive.g_values(47, "mixture", 2)
    np.testing.assert_allclose([values, 2.0**-bits], [expected, masses])


@pytest.mark.parametrize(
    "call",
    [
        lambda: codes.grid_bits(0, g=3),
        lambda: codes.integer_bits(-1),
        lambda: codes.signed_integer_bits(0.5),
        lambda: codes.subset_bits(4, 3),
    ],
)
def test_values_outside_a_code_are_refused(call):
    with pytest.raises(ValueError, match="must"):
        call()


@pytest.mark.parametrize("g", [0.5, 4, 20])
def test_every_grid_point_of_a_small_list_together_obeys_kraft(g):
    """The models on two terms, with all of their slopes, levels and σ."""
    code = codes.GaussianCode(n=5, header=codes.Header(0, 0), g=g)
    line, total = np.arange(-20, 21), 0.0
    shared = 0.0
    for index in range(code.sigma_indices.start - 2, code.sigma_indices.stop + 2):
        # The levels are equally likely, so find the last one that has a code, and count them.
        reach = math.floor(16 / code.level_step(code.sigma(index)) - 0.5)
        assert np.isinf(code.shared_bits(max(reach, 0) * (1 + 1e-12) + 1, index))
        shared += max(2 * reach + 1, 0) * 2.0 ** -code.shared_bits(0, index)
    for k in (0, 1, 1, 2):
        slopes = np.array(list(itertools.product(line, repeat=k)))
        bits = code.bits(slopes, 0, 0, 0) - code.shared_bits(0, 0) + codes.subset_bits(k, 2)
        total += shared * (2.0**-bits).sum()
    assert 0.9 < total * 2**code.header.bits <= 1


@pytest.mark.parametrize(
    ("formula", "models", "prior", "count"),
    [
        ("a*b*c", mp.Linear(), "sparse", 19),
        ("f*(a + b)", mp.Linear(), "beta-binomial", 13),
        ("(a + b + c + d)**2", mp.Linear(max_terms=6), {"a": 0.9, "b:c": 0.1}, 71),
        ("a*b*c", mp.Linear(hierarchical=False), "uniform", 128),
        ("(a + b + c + d)**2", mp.Linear(), "sparse", 113),
        ("a*b*c", mp.Linear(always="b:a"), "sparse", 6),
        ("a*b + c", mp.Linear(), {"a": 0, "c": 1}, 2),
        ("a*b + c", mp.Linear("c", subsets=[["a:b"], [], ["a", "c"], ["a"]]), "sparse", 3),
    ],
)
def test_a_lists_model_code_sums_to_one(formula, models, prior, count):
    fit = mp.select(f"y ~ {formula}", data=mixed(), models=models, prior=mp.Prior(prior), top=999)
    assert fit.search.n_models == fit.models.sizes["model"] == count
    assert (2.0 ** -fit.models["model_bits"].values).sum() == pytest.approx(1)
    assert fit.models["weight"].values.sum() == pytest.approx(1)


def test_forced_terms_are_free_of_charge():
    options = {"models": mp.Linear(always=["x0", "x2"]), "prior": mp.Prior("beta-binomial")}
    models = mp.select("y ~ .", data=correlated(30, 4), **options).models.sortby("n_params")
    np.testing.assert_allclose(2.0 ** -models["model_bits"], [1 / 3, 1 / 6, 1 / 6, 1 / 3])


def test_all_the_pairs_of_many_variables_are_counted_exactly():
    few = mp.Linear(max_terms=3)
    fit = mp.select("y ~ (.)**2", data=correlated(60, 50, [2]), models=few, search="greedy")
    assert fit.search.n_models == 1 + 50 + 2 * math.comb(50, 2) + math.comb(50, 3)
    everything = mp.select("y ~ (.)**2", data=correlated(60, 50, [2]), search="greedy")
    count = sum(math.comb(50, k) * 2 ** math.comb(k, 2) for k in range(51))
    assert everything.search.n_models / count == pytest.approx(1)


def test_heredity_too_tangled_to_count_still_obeys_kraft(monkeypatch):
    monkeypatch.setattr(counting, "_MOST_STEPS", 10)
    fit = mp.select("y ~ a*b*c", data=mixed())
    assert (2.0 ** -fit.models["model_bits"].values).sum() < 1
    assert fit.models.sizes["model"] == 19


@pytest.mark.parametrize(("lam", "g", "halvings"), [(1, 4, 0), (2, 0.5, 0), (1, 30, 2)])
def test_the_predictor_code_obeys_kraft(lam, g, halvings):
    sigma = SigmaCode.of(1, 50, lam)
    code = codes.PredictorCode(50, 0.7, 0.3, 2.0, 0.0, lam, g, sigma, halvings)
    indices = np.arange(-400, 401)
    squares = np.add.outer(indices**2, indices**2)
    assert np.exp2(-code.slope_bits(2, squares)).sum() == pytest.approx(1, abs=1e-7)
    assert np.exp2(-code.shared_bits(indices[:, None], indices)).sum() == pytest.approx(1, abs=1e-7)
