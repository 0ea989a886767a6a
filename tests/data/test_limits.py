"""Sizes past the limits are refused before their memory is asked for."""

import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import pytest
from samples import correlated
from scipy import stats

import mdlprior as mp
from mdlprior.search.sampling import working_set

FRAME = correlated(2000, 30, [1])
LEVELS = pd.DataFrame(np.random.default_rng(0).integers(1500, size=(20_000, 3)), columns=[*"fgy"])


def on_huge(n, p, **options):
    """A table of bytes that takes no memory until it is converted."""
    return mp.select(np.broadcast_to(np.int8(1), (n, p)), np.arange(n) % 3 * 1.0, **options)


def on_frame(formula="y ~ x0 + x1", **options):
    return mp.select(formula, data=FRAME, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: on_huge(40_000, 40_000), "40,000 columns, which is too many"),
        (lambda: on_huge(10**6, 1001, distortion="poisson"), "For this distortion the limit"),
        (lambda: on_huge(10**6, 1001, models=mp.Spline()), "any list but Linear"),
        (lambda: on_huge(10**6, 301, models=mp.Network()), "For a Network"),
        (lambda: on_huge(10, 2001, models=mp.Network()), "2,000 columns"),
        (lambda: on_frame("y ~ (.)**8"), "8,656,936 terms"),
        (lambda: on_frame("y ~ (.)**3 : (.)**2"), "limit is 50,000"),
        (lambda: on_frame("y ~ bs(x0, df=1000000)"), "1,000,000 columns"),
        (lambda: on_frame("y ~ poly(x0, 1000):poly(x1, 1000)"), "1,000,000 columns"),
        (lambda: mp.select("y ~ C(f)*C(g)", data=LEVELS), "a formula that builds columns"),
        (lambda: mp.select("y ~ C(f // 2):C(g // 2)", data=LEVELS), "that builds columns"),
        (lambda: mp.select("y ~ C(f + 2 * g)", data=LEVELS), "the limit is 2,000"),
        (lambda: on_frame("y ~ bs(x0, 10**6)"), "1,000,000 columns"),
        (lambda: on_frame("y ~ .", top=10**10), "too many rows"),
        (lambda: mp.Sampling(chains=10**8), "at most 1,024"),
        (lambda: on_frame().to_datatree(draws=10**9), "draws × chains"),
        (lambda: on_frame().risk(10**10), "at most 1,000,000"),
        (lambda: mp.risk_study(stats.norm(), [10**10]), "at most 10,000,000"),
        (lambda: mp.select_density(np.broadcast_to(1.0, (10**5, 5000))), "from 1 to 100"),
    ],
)
def test_a_refusal_allocates_little(call, message):
    on_frame("y ~ x0*x1")  # Imports and compilation do not count.
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("terms", ["(x0 + x1 + x2 + x3)**3", "(x2 + x0:x1 + x3)^2*x4 - x2:x3"])
def test_powers_of_terms_are_formulaics_own(terms):
    fit = on_frame(f"y ~ {terms}", search="greedy")
    assert fit.terms["term"].values.tolist() == [*map(str, formulaic.Formula(terms))][1:]


def test_a_high_power_of_few_terms():
    assert on_frame("y ~ (x0 + x1 + x2)**40").terms.sizes["term"] == 7
    with pytest.raises(ValueError, match="whole number"):
        on_frame("y ~ (x0 + x1)**x2")


def test_too_many_interactions_to_sample_are_searched_greedily(monkeypatch):
    monkeypatch.setattr(working_set, "MOST_COLUMNS", 100)
    fit = on_frame("y ~ (.)**2")
    assert (fit.search.method, fit.map.terms) == ("greedy", ["x0"])
    with pytest.raises(ValueError, match="100 columns in play"):
        on_frame("y ~ (.)**2", search="sample")
