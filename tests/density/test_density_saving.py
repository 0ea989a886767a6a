"""A saved density: what it answers without its rows, and how it gets them back."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from recorded import cases
from scipy import stats

import mdlprior as mp
from mdlprior.api.density_selection import loaded
from mdlprior.density import training
from mdlprior.storage import netcdf
from mdlprior.storage.group import Array

OLD = Path(__file__).parents[1] / "saved" / "format-1"
USES = "average", "map", "quantized"
RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, 300))
WAVY, SHARES = stats.dweibull(2.5).rvs(300, RNG), RNG.beta(2, 5, 120).round(2)
COUNTS, UPPER = np.arange(300) % 3, np.where(WAVY < 1, WAVY, np.inf)
SAMPLES = {
    "wavy": (WAVY, {}),
    "rounded": (SHARES, {"support": (0, 1), "criterion": "bic", "models": mp.Polynomial(4)}),
    "bare": (SHARES, {"support": (0, 1), "bases": "uniform", "models": []}),
    "censored": (np.minimum(WAVY, 1), {"upper": UPPER, "sample_weight": COUNTS, "bases": "t"}),
    "dates": (pd.Series(pd.to_datetime(9000 + 90 * A, unit="D"), name="day"), {"models": []}),
    "bent": (pd.DataFrame({"b": A, "a": A * A / 2 + B / 2}), {"models": mp.Polynomial(2)}),
    "margins": (np.exp(np.c_[A, 0.6 * A + B]), {"support": (0, None), "models": []}),
}


@cache
def fitted(name):
    x, options = SAMPLES[name]
    return mp.select_density(x, **options)


@pytest.fixture(scope="module")
def path_of(tmp_path_factory):
    @cache
    def saved(name, rows=False):
        path = tmp_path_factory.mktemp("density") / "fit.nc"
        fitted(name).save(path, rows=rows)
        return path

    return saved


def assert_same(fit, other, x):
    for table in ("models", "terms", "inputs", "families", "bases", "coefficients"):
        xr.testing.assert_identical(getattr(other, table), getattr(fit, table))
    for name in ("search", "resolution", "lam", "n_obs", "n_dropped"):
        assert getattr(other, name) == getattr(fit, name)
    assert (repr(other), other._repr_html_()) == (repr(fit), fit._repr_html_())
    for first, second in ((other.map, fit.map), (other.quantized, fit.quantized)):
        for name, value in vars(second).items():
            np.testing.assert_equal(np.asarray(getattr(first, name)), np.asarray(value))
    calls = [("pdf", x), ("rvs", 5, 0)]
    if np.ndim(x) == 1:
        calls += [("cdf", x), ("ppf", [0, 0.1, 0.9]), ("mean",), ("var",)]
        xr.testing.assert_identical(other.band(x), fit.band(x))
    for name, *arguments in calls:
        for use in USES:
            answers = (getattr(each, name)(*arguments, use=use) for each in (other, fit))
            np.testing.assert_array_equal(*answers)
    first, second = other.to_datatree(10, pointwise=False), fit.to_datatree(10)
    for group in ("posterior", "spread"):
        xr.testing.assert_identical(first[group].dataset, second[group].dataset)


def groups_of(group):
    yield group
    for each in group.groups.values():
        yield from groups_of(each)


@pytest.mark.parametrize("name", SAMPLES)
def test_it_gives_the_same_answers_without_its_rows(name, path_of):
    assert_same(fitted(name), mp.load(path_of(name)), SAMPLES[name][0][:5])
    with xr.open_datatree(path_of(name)) as tree:
        np.testing.assert_array_equal(tree["bits"], fitted(name).models["bits"])
    assert path_of(name).stat().st_size < 10**6


def test_a_loaded_result_has_its_distances_and_can_be_saved_again(path_of, tmp_path):
    mp.load(path_of("wavy")).save(tmp_path / "again.nc")
    again, truth = mp.load(tmp_path / "again.nc"), stats.dweibull(2.5)
    assert_same(fitted("wavy"), again, WAVY[:5])
    xr.testing.assert_identical(again.distance(truth), fitted("wavy").distance(truth))


def test_the_file_holds_no_value_of_the_sample(path_of):
    for group in groups_of(netcdf.read(path_of("wavy"))):
        for values in [*group.attrs.values(), *(each.values for each in group.variables.values())]:
            assert np.asarray(values).dtype.kind != "f" or not np.isin(values, WAVY).any()


def test_what_needs_rows_says_how_to_supply_them(path_of, tmp_path):
    fit = mp.load(path_of("wavy"))
    calls = fit.grid, fit.compare_criteria, fit.risk, fit.plot.density, fit.plot.qq
    for call in (*calls, lambda: fit.save(tmp_path / "fit.nc", rows=True)):
        with pytest.raises(ValueError, match=r"rows=True.*data=x"):
            call()
    with pytest.warns(mp.MDLWarning, match="data="):
        assert "log_likelihood" not in fit.to_datatree(5)


@pytest.mark.parametrize("name", ["rounded", "censored", "dates", "bent", "margins"])
def test_rows_come_from_the_file_or_from_the_user(name, path_of):
    fit, (x, _) = fitted(name), SAMPLES[name]
    if name == "censored":
        x = pd.DataFrame({"upper": UPPER, "time": x, "sample_weight": COUNTS})
    data = x.iloc[::-1, ::-1] if name == "bent" else x[::-1]
    whole, tree = mp.load(path_of(name, True)), fit.to_datatree(5)
    np.testing.assert_array_equal(
        *(each["log_likelihood"].dataset.to_dataarray() for each in (whole.to_datatree(5), tree))
    )
    for other in (whole, mp.load(path_of(name), data=data)):
        xr.testing.assert_allclose(other.grid(), fit.grid())
    if name == "rounded":
        xr.testing.assert_allclose(whole.risk(2), fit.risk(2))


@pytest.mark.parametrize("data", [WAVY[1:], WAVY + 0.01, -WAVY, np.c_[WAVY, A], np.ones(300)])
def test_another_sample_is_refused(data, path_of):
    with pytest.raises(ValueError, match="data is not the sample"):
        mp.load(path_of("wavy"), data=data)


@pytest.mark.parametrize("name", ["rounded", "margins"])
def test_a_large_sample_is_saved_as_it_was_condensed(name, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_KEPT_CELLS", 10)
    x, options = SAMPLES[name]
    mp.select_density(x, **options).save(tmp_path / "fit.nc", rows=True)
    xr.testing.assert_allclose(mp.load(tmp_path / "fit.nc").grid(), fitted(name).grid())


@pytest.mark.parametrize("name", ["rounded", "bent"])
def test_each_shape_and_index_is_checked(name, path_of):
    root = netcdf.read(path_of(name, True))
    for top in ("sample", "estimators", "posteriors", "rows"):
        for group in groups_of(root[top]):
            for key, sound in list(group.variables.items()):
                dims, values = sound
                if not values.size or "equation" in group or key == "moment_value":
                    continue
                is_free = dims[0] in ("rim", "degree")  # No other variable has these.
                faults = [] if is_free else [np.concatenate([values, values])]
                is_index = values.dtype.kind == "i" and key != "labels"  # Any label is sound.
                faults += [values + 10**6] if is_index else []
                for fault in faults:
                    group.variables[key] = Array(dims, fault)
                    with pytest.raises(ValueError):  # noqa: PT011
                        loaded(root, None)
                group.variables[key] = sound


@pytest.mark.parametrize(
    "name", ["density", "density-censored", "density-mixture", "joint", "joint-series"]
)
def test_a_file_of_format_1_opens_whole_and_saves_as_format_2(name, tmp_path):
    fit = mp.load(OLD / f"{name}.nc")
    rows = np.column_stack([each.values for each in fit.state.training.sample.columns]).squeeze()
    found = cases.answers(fit, rows) | {
        "criteria": fit.compare_criteria()["bic"].values,
        "grid": fit.grid().values.ravel()[::13],
    }
    cases.assert_answers(found, json.loads((OLD / "answers.json").read_text())[name], 1e-5)
    fit.save(tmp_path / "fit.nc", rows=True)
    again = mp.load(tmp_path / "fit.nc")
    assert_same(fit, again, rows[:5])
    xr.testing.assert_allclose(again.grid(), fit.grid(), rtol=1e-5)
