"""The answers of R's packages on real tables."""

import numpy as np
import pytest
from samples import REFERENCE, load

import mdlprior as mp

CASES = [
    (table, key)
    for table, entry in REFERENCE.items()
    for key in entry
    if "," in key and table != "fls_growth"
]


def select(table, **options):
    formula = f"{REFERENCE[table]['response']} ~ " + " + ".join(
        REFERENCE[table]["bic, uniform"]["inclusion"]
    )
    frame = (
        load(table).dropna().astype(dict.fromkeys(REFERENCE[table].get("factors", []), "category"))
    )
    distortion = REFERENCE[table].get("distortion", "auto")
    return mp.select(formula, data=frame, distortion=distortion, **options)


@pytest.mark.parametrize(("table", "key"), CASES)
def test_weights_and_inclusion(table, key):
    expected, (g, code) = REFERENCE[table][key], key.split(", ")
    options, tolerance = {
        "bic": ({"criterion": "bic"}, 1e-6),
        "g=n": ({"prior": mp.Prior(code, g=REFERENCE[table]["n"])}, 1e-7),
        "g=mixture": ({} if code == "sparse" else {"prior": mp.Prior(code)}, 1e-5),
    }[g]
    fit = select(table, **options)
    assert fit.n_obs == REFERENCE[table]["n"]
    found = fit.terms["inclusion"].to_series().to_dict()
    assert found == pytest.approx(expected["inclusion"], abs=tolerance)
    for row, model in enumerate(expected.get("top", [])):
        assert fit.models["label"].values[row] == " + ".join(model["terms"])
        assert fit.models["weight"].values[row] == pytest.approx(model["weight"], abs=tolerance)


@pytest.mark.parametrize("table", [table for table in REFERENCE if table != "fls_growth"])
def test_best_bic(table):
    fit, expected = select(table, criterion="bic"), REFERENCE[table]["best_bic"]
    assert set(fit.map.terms) == set(expected["terms"])
    assert fit.models["bic"].values[0] == pytest.approx(expected["bic"], abs=1e-6)


def test_one_model_under_bic_is_rs_lm():
    """From R 4.2: lm(O3 ~ temp + ibh + humidity), with confint, logLik, AIC and predict."""
    ozone = load("ozone")
    only = mp.Linear(subsets=[["humidity", "temp", "ibh"]])
    fit = mp.select("O3 ~ humidity + temp + ibh", data=ozone, models=only, criterion="bic")
    table = fit.coefficients.to_dataframe().loc["temp"]
    np.testing.assert_allclose(
        table, [0.3296287335, 0.02109471565, 0.2881297845, 0.3711276825], rtol=1e-7
    )
    np.testing.assert_allclose(
        [fit.models["log_likelihood"][0], fit.models["aic"][0]], [-964.362166, 1938.724332]
    )
    for kind, ends in (
        ("observation", [-5.370257358, 9.675839503]),
        ("mean", [1.204658691, 3.100923454]),
    ):
        found = fit.predict_interval(ozone[:1], 0.9, kind)
        np.testing.assert_allclose([found["lower"][0], found["upper"][0]], ends, rtol=1e-7)
