"""Lists, searches, distortions, criteria and tables, crossed as docs/limits.md says.

By default each list meets each search and each distortion once. `--all-combinations` runs them all.
"""

import itertools
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from families import FAMILIES, drawn
from scipy import stats

import mdlprior as mp

PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")
WAYS = ["auto", "greedy", "sample", "exhaustive", "branch-and-bound", "grid"]
TABLE = {
    name: dict(zip(WAYS, cells.split(" | "), strict=True))
    for name, cells in re.findall(r"^\| ([^|]+) \| (yes .*) \|$", PAGE, re.MULTILINE)
}
FUNCTIONS = {"flat": lambda X: 0.1 + 0 * first(X), "line": lambda X: 0.8 * first(X) - 2.2}
LISTS = {
    "Linear": [mp.Linear()],
    "Candidates": [mp.Candidates(FUNCTIONS)],
    "Short series": [mp.Polynomial(2), mp.Trigonometric(1, 1, period=20)],
    "Long series": [mp.Spline(), mp.Polynomial(15), mp.Trigonometric()],
    "Network": [mp.Network(2), mp.Network(2, activation="polynomial")],
}
DENSITY_LISTS = {
    "Density, bases alone": [],
    "Density, short series": mp.Polynomial(2),
    "Density, long series": mp.Spline(),
}
DISTORTIONS = ["gaussian", "binomial", *FAMILIES]
CRITERIA = ["mdl", "bic", "aic"]
INPUTS = {
    "frame": lambda X: X,
    "formula": lambda X: X,
    "array": lambda X: X.to_numpy(),
    "polars": lambda X: pl.DataFrame(X.to_dict("list")),
    "xarray": lambda X: X.to_xarray(),
}


def first(X):
    return np.asarray(X)[:, 0]


def cases(are_all):
    if are_all:
        crossed = itertools.product(LISTS, WAYS, DISTORTIONS, CRITERIA)
    else:
        crossed = (
            (name, WAYS[(i + j) % 6], distortion, CRITERIA[(i + j // 2) % 3])
            for (i, name), (j, distortion) in itertools.product(
                *map(enumerate, (LISTS, DISTORTIONS))
            )
        )
    kept = ((*case[:3], "mdl" if case[1] == "grid" else case[3]) for case in crossed)
    return [(*case, turn) for turn, case in enumerate(dict.fromkeys(kept))]


def pytest_generate_tests(metafunc):
    are_all = metafunc.config.getoption("--all-combinations")
    if "distortion" in metafunc.fixturenames:
        metafunc.parametrize(("name", "way", "distortion", "criterion", "turn"), cases(are_all))
    elif "n_variables" in metafunc.fixturenames:
        crossed = list(itertools.product(DENSITY_LISTS, WAYS, CRITERIA, [1, 2]))
        allowed = [case for case in crossed if case[1] != "grid" or case[2] == "mdl"]
        names = "name", "way", "criterion", "n_variables"
        metafunc.parametrize(names, allowed if are_all else allowed[::5])


def searched(way):
    return {"integration": "grid"} if way == "grid" else {"search": way}


def problem(distortion, seed):
    """A table, the distortion to ask for, and whether it uses criterion [11]."""
    if distortion == "gaussian":
        return drawn("squared", 120, 2, seed=seed), "gaussian", False
    if distortion == "binomial":
        counts = drawn("poisson", 120, 2, seed=seed)
        return counts.assign(y=counts["y"].clip(0, 6)), mp.Binomial(6), False
    family = FAMILIES[distortion]
    return drawn(distortion, 120, 2, seed=seed), family.distortion, family.uses_root


def check_shared_methods(fit, plots, path, **own_code):
    weights = fit.models["weight"].values
    assert 0 < weights.sum() < 1 + 1e-9
    assert (np.diff(weights) < 1e-12).all()
    assert fit.families["weight"].sum() == pytest.approx(1)
    assert np.isfinite([fit.map.bits, fit.quantized.bits]).all()
    assert np.isfinite(fit.coefficients["estimate"]).all()
    assert fit.compare_criteria().sizes["criterion"] == 3
    assert fit.to_datatree(draws=5)["posterior"].sizes["draw"] == 5
    assert "<table" in fit._repr_html_()
    for name in ("models", "inclusion", "size", "bits", "coefficients", *plots):
        assert getattr(fit.plot, name)() is not None
        plt.close("all")
    fit.save(path)
    assert str(mp.load(path, **own_code)) == str(fit)


def test_the_table_names_every_list():
    assert list(TABLE) == [*LISTS, *DENSITY_LISTS]


def test_regression(name, way, distortion, criterion, turn, tmp_path):
    frame, loss, uses_root = problem(distortion, turn)
    kind = list(INPUTS)[turn % len(INPUTS)]
    X = INPUTS[kind](frame.drop(columns="y"))
    data = {"X": "y ~ .", "data": frame} if kind == "formula" else {"X": X, "y": frame["y"].values}
    models = LISTS[name][turn // 3 % len(LISTS[name])]
    options = {"models": models, "distortion": loss, "criterion": criterion, **searched(way)}
    cell = TABLE[name][way]
    if cell == "no" or (cell == "yes*" and uses_root and criterion == "mdl"):
        with pytest.raises(ValueError, match=r"at most 100 terms|cannot cover|cannot be sampled"):
            mp.select(**data, **options)
        return

    fit = mp.select(**data, **options)
    own = {"functions": FUNCTIONS} if name == "Candidates" else {}
    own |= {"distortion": loss} if isinstance(loss, mp.Distortion) else {}
    check_shared_methods(fit, ["effects", "calibration", "qq"], tmp_path / "fit.nc", **own)
    for use in ("average", "map", "median", "quantized"):
        assert np.isfinite(fit.predict(X, use)).all()
    for interval in ("mean", "observation"):
        ends = fit.predict_interval(X, kind=interval)
        assert (ends["lower"] <= ends["upper"]).all()
    risk = fit.risk(2)
    assert (risk["hellinger2" if "l1" in risk else "regret"] > -1e-9).all()
    if distortion == "zero-one" or distortion.startswith("bounded"):
        assert fit.certificate().bound >= fit.certificate().empirical
    else:
        with pytest.raises(ValueError, match="bound"):
            fit.certificate()


def test_density(name, way, criterion, n_variables, tmp_path):
    truth = stats.gamma(3)
    x = truth.rvs((600, n_variables), random_state=len(way)).squeeze()
    options = {"models": DENSITY_LISTS[name], "criterion": criterion, **searched(way)}
    if TABLE[name][way] == "no" or (TABLE[name][way] == "yes†" and criterion != "mdl"):
        with pytest.raises(ValueError, match=r"at most 100 terms|cannot be sampled"):
            mp.select_density(x, **options)
        return

    fit = mp.select_density(x, **options)
    plots = ["density", "calibration", "qq"] if n_variables == 1 else ["density"]
    check_shared_methods(fit, plots, tmp_path / "fit.nc")
    best = truth.logpdf(x).sum() / len(x)
    for use in ("average", "map", "quantized"):
        assert fit.logpdf(x, use).mean() == pytest.approx(best, abs=0.1)
    assert fit.rvs(7, random_state=0).shape == x[:7].shape
    assert (fit.risk(2)["l1"] < 0.5).all()
    if n_variables == 1:
        assert fit.cdf(fit.ppf(0.3)) == pytest.approx(0.3)
        assert fit.distance(truth)["l1"].max() < 0.3
    else:
        with pytest.raises(ValueError, match="one variable"):
            fit.cdf(x)
