"""Several model lists on one scale."""

import families
import numpy as np
import pytest
from samples import correlated, weights_by_terms

import mdlprior as mp

ALL = [mp.Linear(), mp.Polynomial(), mp.Spline(), mp.Trigonometric()]
TRUTHS = {
    "constant": lambda x: 0 * x,
    "linear": lambda x: 2 * x,
    "polynomial": lambda x: 1 + x - x**2 + x**3,
    "trigonometric": lambda x: np.sin(3 * x) + 0.6 * np.cos(7 * x),
    "spline": lambda x: 2 * np.abs(x - 0.4),
}


@pytest.mark.parametrize("family", TRUTHS)
@pytest.mark.parametrize(("n", "p"), [(300, 1), (1000, 3)])
def test_the_truths_family_wins(family, n, p):
    rng = np.random.default_rng(n)
    X = rng.uniform(-2, 2, (n, p))
    fit = mp.select(X, TRUTHS[family](X[:, 0]) + 0.3 * rng.normal(size=n), models=ALL)
    weights = fit.families["weight"].to_series()
    assert weights.sum() == pytest.approx(1)
    assert weights[family] > 0.5
    assert fit.models["family"][0] == family
    assert len(set(fit.models["label"].values)) == fit.models.sizes["model"]


@pytest.mark.parametrize(
    "name", ["gaussian", "logistic", "negative-binomial", "squared", "zero-one"]
)
@pytest.mark.parametrize("criterion", ["mdl", "bic"])
def test_two_halves_of_a_list_are_the_whole(name, criterion):
    frame = families.drawn("squared" if name == "gaussian" else name, 80, 3, (0.4, 0.2))
    halves = [[[], ["x0"], ["x1", "x2"]], [["x1"], ["x0", "x1"], ["x0", "x2"]]]
    options = {
        "data": frame,
        "distortion": name,
        "criterion": criterion,
        "prior": mp.Prior("uniform"),
    }
    union = mp.select("y ~ .", models=[mp.Linear(subsets=half) for half in halves], **options)
    whole = mp.select("y ~ .", models=mp.Linear(subsets=[*halves[0], *halves[1]]), **options)
    for table in ("models", "terms", "inputs", "families", "coefficients"):
        for field, values in getattr(whole, table).items():
            if values.dtype.kind == "f":
                np.testing.assert_allclose(getattr(union, table)[field], values, 1e-5, 1e-7)
    for use in ("average", "map", "quantized", "median"):
        np.testing.assert_allclose(union.predict(frame, use), whole.predict(frame, use), atol=1e-7)
    for kind in ("mean", "observation"):
        ends = [fit.predict_interval(frame, kind=kind).to_dataarray() for fit in (union, whole)]
        np.testing.assert_allclose(*ends, atol=1e-5)
    np.testing.assert_allclose(union.grid(3), whole.grid(3))


def test_a_model_in_two_lists_has_the_weight_of_both():
    frame = correlated(40, 2, [0.5])
    lists = [mp.Polynomial(2), mp.Linear()]
    union = mp.select("y ~ .", data=frame, models=lists)
    masses = {}
    for fit in (mp.select("y ~ .", data=frame, models=each) for each in lists):
        for terms, bits in zip(weights_by_terms(fit), fit.models["bits"].values, strict=True):
            masses[terms] = masses.get(terms, 0) + 2**-bits / 2
    assert weights_by_terms(union) == pytest.approx(
        {t: mass / sum(masses.values()) for t, mass in masses.items()}
    )
    by_family = union.models["weight"].groupby(union.models["family"]).sum()
    np.testing.assert_allclose(
        by_family.sel(family=union.families["family"]), union.families["weight"]
    )
    assert (2 ** -union.models["model_bits"]).sum() <= 1


def test_a_fixed_function_competes_with_fitted_ones():
    frame = correlated(200, 3, [1])
    for slope, family in ((1, "candidates"), (2, "linear")):
        theory = mp.Candidates({"theory": lambda X, slope=slope: 2 + slope * (X["x0"] - 1)})
        fit = mp.select("y ~ .", data=frame, models=[mp.Linear(), theory])
        assert fit.models["family"][0] == family
        np.testing.assert_allclose(fit.predict(frame), frame.x0 + 1, atol=0.4)
        assert 3.5 < np.ptp(fit.predict_interval(frame).to_dataarray().values, axis=0).mean() < 4.5
        assert "theory" in repr(fit)
