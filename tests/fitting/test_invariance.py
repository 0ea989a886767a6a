"""What must not change the weights, and designs that strain the arithmetic."""

import numpy as np
import pandas as pd
import pytest
from samples import correlated, mixed, weights_by_terms

import mdlprior as mp

CHANGES = {
    "rows": lambda frame: frame.sample(frac=1, random_state=0),
    "columns": lambda frame: frame[frame.columns[::-1]],
    "units": lambda frame: frame.assign(a=frame.a * 1e6, b=frame.b * 1e-6, y=frame.y * 1e6),
    "extreme units": lambda frame: frame.assign(a=frame.a * 1e120, y=frame.y * 1e-170),
    "shifts": lambda frame: frame.assign(a=frame.a + 1e6, y=frame.y - 1e6),
    "baseline": lambda frame: frame.assign(f=pd.Categorical(frame.f, ["top", "none", "lo", "mid"])),
}


@pytest.mark.parametrize("n", [80, 30_000])
@pytest.mark.parametrize("change", CHANGES)
def test_the_same_weights(change, n):
    frame = mixed(n)
    before, after = (mp.select("y ~ .", data=data) for data in (frame, CHANGES[change](frame)))
    assert weights_by_terms(after) == pytest.approx(weights_by_terms(before), abs=1e-7)


@pytest.mark.parametrize("formula", ["a*f", "f*g", "a:f + a:g", "f/a"])
@pytest.mark.parametrize("hierarchical", [True, False])
def test_each_model_is_the_fit_of_its_own_formula(formula, hierarchical):
    """Slicing one design matrix would make `a:f` alone depend on the baseline of f."""
    import formulaic

    frame = mixed()
    fit = mp.select(f"y ~ {formula}", data=frame, models=mp.Linear(hierarchical=hierarchical))
    for row, model in enumerate(weights_by_terms(fit)):
        X = np.asarray(formulaic.model_matrix(" + ".join(["1", *model]), frame))
        rss = np.sum((frame.y - X @ np.linalg.lstsq(X, frame.y)[0]) ** 2)
        assert fit.models["log_likelihood"][row] == pytest.approx(
            -40 * np.log(2 * np.pi * np.e * rss / 80)
        )
        assert fit.models["n_params"][row] == X.shape[1] + 1


@pytest.mark.parametrize("criterion", ["mdl", "bic"])
def test_frequency_weights_are_repeated_rows(criterion):
    frame = mixed()
    counts = np.random.default_rng(0).integers(0, 4, len(frame))
    repeated = mp.select("y ~ .", data=frame.loc[frame.index.repeat(counts)], criterion=criterion)
    frame.loc[counts == 0, "a"] = np.inf
    weighted = mp.select(
        "y ~ .", data=frame.assign(w=counts), sample_weight="w", criterion=criterion
    )
    assert (weighted.n_obs, weighted.n_dropped) == (np.count_nonzero(counts), 0)
    for name in ("weight", "bits", "bic"):
        np.testing.assert_allclose(weighted.models[name], repeated.models[name])
    np.testing.assert_allclose(
        weighted.coefficients.to_dataarray(), repeated.coefficients.to_dataarray()
    )


def test_an_offset_is_taken_from_the_response():
    frame = mixed()
    known = 3 * frame.d.to_numpy() ** 2
    plain = mp.select("y ~ .", data=frame)
    shifted = frame.assign(y=frame.y + known)
    by_value = mp.select("y ~ .", data=shifted, offset=known)
    by_name = mp.select("y ~ .", data=shifted.assign(k=known), offset="k")
    assert weights_by_terms(by_value) == pytest.approx(weights_by_terms(plain))
    np.testing.assert_allclose(by_value.predict(frame, offset=known), plain.predict(frame) + known)
    ends = by_name.predict_interval(frame.assign(k=known))["upper"]
    np.testing.assert_allclose(ends, plain.predict_interval(frame)["upper"] + known)
    with pytest.raises(ValueError, match="offset="):
        by_value.predict(frame)


@pytest.mark.parametrize("n", [50, 20_000])
def test_a_small_term_beside_a_huge_one(n):
    frame = correlated(n, 6)
    frame["y"] = 1000 * frame.x1 + 0.1 * frame.x2 + 0.01 * frame.y
    fit = mp.select("y ~ .", data=frame)
    assert fit.map.terms == fit.quantized.terms == ["x1", "x2"]
    assert fit.coefficients["sd"].sel(coefficient="x1") == pytest.approx(0.011 / n**0.5, rel=0.4)


@pytest.mark.parametrize("criterion", ["mdl", "bic"])
@pytest.mark.parametrize("seed", range(6))
def test_an_exact_fit_selects_its_own_terms(seed, criterion):
    frame = correlated([20, 200, 20_000][seed % 3], 15 if seed else 6, seed=seed)
    frame["x3"] += 1e6 * (seed > 2)
    frame["y"] = 0.3 * frame.x0 - 1.7 * frame.x3 + 1e6 * (seed > 2) * 1.7
    fit = mp.select("y ~ .", data=frame, criterion=criterion, models=mp.Linear(max_terms=15))
    assert fit.map.terms == fit.quantized.terms == ["x0", "x3"]
    assert "exact: only rounding" in " ".join(repr(fit).split())
    for table in (
        fit.coefficients,
        fit.predict_interval(frame[:5]),
        fit.models[["weight", "bits", "bic"]],
    ):
        assert np.isfinite(table.to_dataarray()).all()
    np.testing.assert_allclose(fit.predict(frame), frame.y, atol=1e-7)


def test_an_interpolating_model_does_not_win():
    for seed in range(30):
        fit = mp.select("y ~ .", data=correlated(6, 5, seed=seed))
        assert fit.models["includes"].sum("term").max() == 4
        assert np.isfinite(fit.coefficients.to_dataarray()).all()


def test_duplicate_columns_share_the_weight():
    frame = correlated(60, 4, [2.0])
    fit = mp.select("y ~ .", data=frame.assign(twin=5 - 2.54 * frame.x0))
    np.testing.assert_allclose(fit.terms["inclusion"].sel(term=["x0", "twin"]), 0.5, atol=1e-6)
    assert not fit.models["includes"].sel(term=["x0", "twin"]).all("term").any()


def test_an_interaction_with_an_empty_cell_can_enter():
    frame = mixed(300).query("not (f == 'top' and g == 'v')")
    frame = frame.assign(y=frame.y + 3 * ((frame.f == "mid") & (frame.g == "v")))
    fit = mp.select("y ~ f*g", data=frame)
    assert fit.map.terms == ["f", "g", "f:g"]
    assert fit.models["n_params"][0] == 6
