"""Saved results, and pickles."""

import io
import json
import math
import os
import pickle
import stat

import families
import h5netcdf
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from recorded import cases
from samples import HERE, correlated, load, mixed
from saved import write

import mdlprior as mp
from mdlprior.api.saved.kinds import kinds
from mdlprior.api.saved.supplied import Supplied
from mdlprior.data.transforms import is_harmless
from mdlprior.storage import netcdf

LISTS = {
    "linear": mp.Linear(),
    "series": [mp.Spline(), mp.Polynomial(), mp.Trigonometric()],
    "others": [mp.Network(2), mp.Candidates(write.FUNCTIONS)],
}
# test_formulas.py opens those whose formulas have an old meaning.
OLD_FILES = sorted(set(HERE.glob("saved/format-*/*.nc")) - set(HERE.glob("saved/*/exp10*.nc")))


def again(fit, folder, **supplied):
    fit.save(folder / "fit.nc")
    return mp.load(folder / "fit.nc", **supplied)


def picture(fit, name):
    figure = np.ravel(getattr(fit.plot, name)())[0].figure
    figure.set_dpi(30)
    figure.canvas.draw()
    pixels = np.array(figure.canvas.buffer_rgba())
    pyplot.close(figure)
    return pixels


def assert_same(fit, other, rows, plots=()):
    assert write.answers(other, rows) == write.answers(fit, rows)
    assert (repr(other), other._repr_html_()) == (repr(fit), fit._repr_html_())
    for name in fit._TABLES:
        xr.testing.assert_identical(getattr(other, name), getattr(fit, name))
    for name in plots:
        np.testing.assert_array_equal(picture(other, name), picture(fit, name))


@pytest.mark.parametrize("models", LISTS)
@pytest.mark.parametrize("name", ["gaussian", *families.FAMILIES])
def test_every_list_and_distortion_comes_back_the_same(name, models, tmp_path):
    rows = families.drawn("squared" if name == "gaussian" else name, 60, 2)
    distortion = name if name == "gaussian" else families.FAMILIES[name].distortion
    search = "auto" if name == "gaussian" else "greedy"
    fit = mp.select("y ~ .", data=rows, models=LISTS[models], distortion=distortion, search=search)
    loaded = again(fit, tmp_path, functions=write.FUNCTIONS, distortion=distortion)
    plots = ["models", "bits", "effects", "calibration", "qq"] * (name in ("gaussian", "logistic"))
    assert_same(fit, loaded, rows, plots)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"search": "sample"},
        {"search": "branch-and-bound", "criterion": "bic"},
        {"distortion": "absolute", "search": "sample", "models": mp.Linear(max_terms=3)},
        {"sample_weight": np.arange(80) % 3, "offset": "d", "lam": 2},
    ],
)
def test_searches_and_options_come_back_and_pickle(options, tmp_path):
    rows = mixed()
    fit = mp.select("y ~ a*f + poly(b, 2) + C(g, contr.sum) + I(c > 0)", data=rows, **options)
    for other in (again(fit, tmp_path), pickle.loads(pickle.dumps(fit))):
        assert_same(fit, other, rows)
    xr.testing.assert_identical(again(other, tmp_path).compare_criteria(), fit.compare_criteria())


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("danish", {"support": (1, None)}),
        ("galaxies", {"lam": 2, "search": "sample", "models": mp.Spline(), "bases": "normal"}),
        ("galaxies", {"criterion": "bic"}),
        ("faithful", {}),
    ],
)
def test_densities_come_back_the_same(table, options, tmp_path):
    rows = load(table)
    fit = mp.select_density(rows, **options)
    assert_same(fit, again(fit, tmp_path), rows, ["density", "models"])
    assert_same(fit, pickle.loads(pickle.dumps(fit)), rows)


def test_a_loaded_result_has_its_risk_and_draws(tmp_path):
    fit = mp.select("y ~ .", data=correlated(40, 3, [1]))
    loaded = again(fit, tmp_path)
    xr.testing.assert_identical(loaded.risk(4), fit.risk(4))
    xr.testing.assert_identical(loaded.to_datatree(20), fit.to_datatree(20))


def test_xarray_opens_the_file_alone_whatever_the_names(tmp_path):
    names = {"a": "a/b", "b": "größe <b>$", "c": "model", "d": "", "y": "y/z"}
    fit = mp.select(rows := mixed().rename(columns=names), "y/z")
    assert_same(fit, again(fit, tmp_path), rows)
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert (tree.attrs["format_version"], tree.attrs["summary"]) == (1, repr(fit))
        xr.testing.assert_equal(tree.to_dataset(), fit.models)
        xr.testing.assert_equal(tree["coefficients"]["estimate"], fit.coefficients["estimate"])
    nothing = mp.select("y ~ 1", data=mixed())
    assert_same(nothing, again(nothing, tmp_path), mixed())


@pytest.mark.parametrize("path", OLD_FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_format_version_open(path):
    fit = mp.load(path, trust=True, **write.SUPPLIED)
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    rows = families.drawn("squared", 40, 2) if path.stem == "dask" else write.rows_of(fit)
    found = cases.answers(fit, rows) | {
        "criteria": fit.compare_criteria()["bic"].values,
        "grid": fit.grid().values.ravel()[::13],
    }
    cases.assert_answers(found, expected, 1e-5)
    with xr.open_dataset(path) as saved:
        np.testing.assert_allclose(fit.models["bits"], saved["bits"], 1e-7)
        assert fit.models["label"].values[0] in saved.attrs["summary"].replace("\n", " ")


def test_those_files_hold_every_kind_of_record():
    held = {}
    for path in HERE.glob(f"saved/format-{netcdf.VERSION}/*.nc"):
        nodes = np.load(io.BytesIO(netcdf.read(path)))["nodes"]
        held |= dict(json.loads(nodes.tobytes())["nodes"])
    assert held.keys() - {"array", "scalar"} == kinds(Supplied()).keys()


def test_a_failed_write_leaves_the_old_file_and_a_good_one_its_mode(tmp_path, monkeypatch):
    path = tmp_path / "fit.nc"
    mp.select("y ~ a", data=mixed()).save(path)
    path.chmod(0o600)
    before, fit = path.read_bytes(), mp.select("y ~ .", data=mixed())

    def full_disk(_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            fit.save(path)
    assert (path.read_bytes(), [*tmp_path.iterdir()]) == (before, [path])
    fit.save(str(path))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(FileNotFoundError, match="folder that exists"):
        fit.save(tmp_path / "absent" / "fit.nc")


def test_truncated_damaged_foreign_and_newer_files(tmp_path, monkeypatch):
    path, other = tmp_path / "fit.nc", tmp_path / "other.nc"
    (fit := mp.select("y ~ .", data=mixed())).save(path)
    whole = path.read_bytes()
    place = whole.index(fit._training.observed.table.response.tobytes()[:32])
    flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
    for content in (b"", whole[:100], whole[:-100], flipped, b"a,b\n1,2", pickle.dumps(fit)):
        other.write_bytes(content)
        with pytest.raises(ValueError, match=r"other\.nc.* damaged"):
            mp.load(other)
    xr.Dataset({"a": ("x", [1])}).to_netcdf(other, engine="h5netcdf")
    with pytest.raises(ValueError, match="not a result that mdlprior saved"):
        mp.load(other)
    with h5netcdf.File(path, "a") as file:
        file.attrs["summary"] = "Edited"
    with pytest.raises(ValueError, match="checksum"):
        mp.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(netcdf, "VERSION", netcdf.VERSION + 1)
        fit.save(path)
    with pytest.raises(ValueError, match="newer mdlprior"):
        mp.load(path)
    with pytest.raises(FileNotFoundError):
        mp.load(tmp_path / "absent.nc")


def test_a_formula_off_the_list_runs_only_with_consent(tmp_path, capsys):
    rows = mixed()
    fit = mp.select("y ~ a + I(b * (print('ran') or 1))", data=rows)
    fit.save(path := tmp_path / "fit.nc")
    capsys.readouterr()
    with pytest.raises(ValueError, match=r"print.*trust=True"):
        mp.load(path)
    assert not capsys.readouterr().out
    assert_same(fit, mp.load(path, trust=True), rows)


@pytest.mark.parametrize(
    "code",
    [
        "open('f')",
        "x.tofile('f')",
        "np.load('f')",
        "np.log.__self__",
        "I([x for x in x])",
        "I(lambda: 0)",
        "I(x[0])",
        "x(1)",
        "center(x, '\"')",
        'center(x, "\'")',
        "I(`x`)",
        "I(f'{x}')",
        "I(y := x)",
        "I(",
    ],
)
def test_what_is_not_on_the_list(code):
    assert is_harmless("bs(np.log1p(-x**2) > 1, knots=[1, 2.5], extrapolation='clip')", {"x"})
    assert not is_harmless(code, {"x"})


def test_the_users_own_code_is_asked_for_and_their_constants_are_kept(tmp_path):
    df, cut = mixed(), 0.3  # noqa: F841

    def bump(x):
        return np.exp(-(x**2))

    fit = mp.select("y ~ bump(a) + I(b > cut) + cr(c, df=3) + I(d * math.pi)", data=df)
    assert fit._training.designs[0].encoder.expansion.scope.context.keys() == {
        "bump",
        "cut",
        "math",
    }
    with pytest.raises(ValueError, match="'bump', 'math'"):
        again(fit, tmp_path, trust=True)
    with pytest.raises(ValueError, match="other values"):
        again(fit, tmp_path, trust=True, functions={"bump": np.tanh, "math": math})
    assert_same(fit, again(fit, tmp_path, trust=True, functions={"bump": bump, "math": math}), df)
    pickle.loads(pickle.dumps(mp.select("y ~ I(d * math.pi)", data=df))).predict(df)
    with pytest.raises(ValueError, match=r"distortion=StudentT\(\)"):
        again(mp.select("y ~ a", data=df, distortion=families.StudentT()), tmp_path)


def test_a_large_table_that_has_changed_is_not_saved_as_the_training_rows(tmp_path):
    X = np.random.default_rng(0).normal(size=(200_000, 3))
    fit = mp.select(X, X[:, 0] + np.sin(X[:, 1] * 99))
    X *= 2
    loaded = again(fit, tmp_path)
    assert_same(fit, loaded, X)
    with pytest.raises(ValueError, match="does not hold"):
        loaded.plot.calibration()
