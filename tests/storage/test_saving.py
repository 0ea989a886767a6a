"""Saved results, and pickles."""

import copy
import json
import math
import os
import pickle
import re
import stat

import families
import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot
from recorded import cases
from samples import HERE, correlated, load, mixed
from saved import write
from scipy import stats

import mdlprior as mp
from mdlprior.data.transforms import is_harmless
from mdlprior.regression.fit import RegressionFit
from mdlprior.storage import netcdf

LISTS = {
    "linear": mp.Linear(),
    "series": [mp.Spline(), mp.Polynomial(), mp.Trigonometric()],
    "others": [mp.Network(2), mp.Candidates(write.FUNCTIONS)],
}
# test_formulas.py opens those whose formulas have an old meaning.
OLD_FILES = sorted(set(HERE.glob("saved/format-*/*.nc")) - set(HERE.glob("saved/*/exp10*.nc")))


ROWLESS_PLOTS, ROW_PLOTS = ["models", "bits", "coefficients"], ["effects", "calibration", "qq"]
NEEDS_ROWS = r"save\(path, rows=True\).*mp\.load\(path, data="


def again(fit, folder, rows=False, **supplied):
    fit.save(folder / "fit.nc", rows)
    return mp.load(folder / "fit.nc", **supplied)


def groups(group, place=""):
    yield place, group
    for name, inner in group.groups.items():
        yield from groups(inner, f"{place}/{name}")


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
    assert (other.search, other.lam, other.n_obs) == (fit.search, fit.lam, fit.n_obs)
    for name in ("models", *fit.state.tables):
        xr.testing.assert_identical(getattr(other, name), getattr(fit, name))
    for model, own in [(other.map, fit.map), (other.quantized, fit.quantized)]:
        for name, value in vars(own).items():
            assert_equal = xr.testing.assert_identical if hasattr(value, "dims") else None
            (assert_equal or np.testing.assert_equal)(getattr(model, name), value)
    for name in plots:
        np.testing.assert_array_equal(picture(other, name), picture(fit, name))


def pytest_generate_tests(metafunc):
    """By default the first two distortions meet every list, and the others take them in turn."""
    if metafunc.function is test_every_list_and_distortion_comes_back_the_same:
        are_all = metafunc.config.getoption("--all-combinations")
        pairs = [
            (name, models)
            for i, name in enumerate(["gaussian", *families.FAMILIES])
            for j, models in enumerate(LISTS)
            if are_all or i < 2 or i % len(LISTS) == j
        ]
        metafunc.parametrize(("name", "models"), pairs)


def test_every_list_and_distortion_comes_back_the_same(name, models, tmp_path):
    rows = families.drawn("squared" if name == "gaussian" else name, 60, 2)
    distortion = name if name == "gaussian" else families.FAMILIES[name].distortion
    search = "auto" if name == "gaussian" else "greedy"
    fit = mp.select("y ~ .", data=rows, models=LISTS[models], distortion=distortion, search=search)
    supplied = {"functions": write.FUNCTIONS, "distortion": distortion}
    loaded, is_plotted = again(fit, tmp_path, **supplied), name in ("gaussian", "logistic")
    diagram = ["network"] * (models == "others")
    assert_same(fit, loaded, rows, [*ROWLESS_PLOTS, *diagram] * is_plotted)
    assert_same_without_rows(fit, loaded, rows, has_cdf=name != "exponential")
    assert_same(fit, again(loaded, tmp_path, **supplied), rows)
    assert_same(fit, mp.load(tmp_path / "fit.nc", rows, **supplied), rows, ROW_PLOTS * is_plotted)
    loaded = again(fit, tmp_path, True, **supplied)
    assert_same(fit, loaded, rows, ROW_PLOTS * is_plotted)
    xr.testing.assert_identical(loaded.to_datatree(10), fit.to_datatree(10))


def assert_same_without_rows(fit, loaded, rows, has_cdf=True):
    def truth(X):
        chances = np.full(len(X), 0.4)
        return stats.bernoulli(chances) if fit.state.loss.is_discrete else stats.norm(chances, 0.1)

    if has_cdf:
        xr.testing.assert_identical(*(each.predict_interval(rows[:5]) for each in (loaded, fit)))
        xr.testing.assert_identical(*(each.distance(truth, rows[:5]) for each in (loaded, fit)))
    with pytest.warns(mp.MDLWarning, match="rows are not at hand"):
        drawn = loaded.to_datatree(10)["posterior"]
    xr.testing.assert_identical(drawn.dataset, fit.to_datatree(10)["posterior"].dataset)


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
    loaded = again(fit, tmp_path)
    for other in (loaded, pickle.loads(pickle.dumps(loaded)), pickle.loads(pickle.dumps(fit))):
        assert_same(fit, other, rows)
    loaded = again(other, tmp_path, rows=True)
    xr.testing.assert_identical(loaded.compare_criteria(), fit.compare_criteria())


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
    assert_same(fit, again(fit, tmp_path, rows=True), rows, ["density", "models"])
    assert_same(fit, pickle.loads(pickle.dumps(fit)), rows)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("criterion", ["mdl", "bic"])
@pytest.mark.parametrize("case", ["exact", "separated", "no extra spread", "four rows", "wide"])
def test_degenerate_fits_come_back(case, criterion, tmp_path):
    rows = correlated(*{"four rows": (4, 2), "wide": (8, 12)}.get(case, (30, 2)))
    y = {"exact": 2 * rows.x0, "separated": rows.x0 > 1, "no extra spread": 3 + rows.index % 2}
    distortion = "negative-binomial" if case == "no extra spread" else "auto"
    rows["y"] = y.get(case, rows.y)
    fit = mp.select(rows, "y", distortion=distortion, criterion=criterion)
    assert_same(fit, again(fit, tmp_path), rows)


def test_a_loaded_result_has_its_risk_and_draws(tmp_path):
    fit = mp.select("y ~ .", data=correlated(40, 3, [1]))
    loaded = again(fit, tmp_path, rows=True)
    xr.testing.assert_identical(loaded.risk(4), fit.risk(4))
    xr.testing.assert_identical(loaded.to_datatree(20), fit.to_datatree(20))
    xr.testing.assert_identical(loaded.grid(), fit.grid())


def test_without_rows_it_says_how_to_supply_them(tmp_path):
    loaded = again(mp.select("y ~ .", data=mixed()), tmp_path)
    calls = loaded.risk, loaded.grid, loaded.compare_criteria, loaded.plot.calibration
    for call in (*calls, lambda: loaded.save(tmp_path / "other.nc", rows=True)):
        with pytest.raises(ValueError, match=NEEDS_ROWS):
            call()


DAYS = pd.date_range("2020-03-01", periods=80, tz="Europe/Paris", name="day")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(80)[::-1] * 3),
        pd.Index([f"row {i}" for i in range(80)], name="id"),
        DAYS,
        DAYS.tz_localize(None).to_period("D"),
        pd.MultiIndex.from_product([["a", "b"], range(40)], names=["site", None]),
    ],
)
def test_rows_keep_their_index(index, tmp_path):
    rows = mixed().assign(a=lambda own: own.a.mask(own.index == 3)).set_index(index)
    with pytest.warns(mp.DroppedRowsWarning):
        fit = mp.select("y ~ a + f", data=rows)
    for loaded in (again(fit, tmp_path, rows=True), again(fit, tmp_path, data=rows)):
        pd.testing.assert_index_equal(loaded.state.observed.table.index, index.delete(3))


def survey():
    rng = np.random.default_rng(1)
    rows = mixed().assign(w=rng.integers(3, size=80), m=rng.integers(1, 6, 80), unused=0.0)
    rows = rows.assign(k=rng.binomial(rows.m, 0.4), up=pd.Categorical(rows.y > 0, [True, False]))
    return rows.assign(a=rows.a.mask(rows.index == 5), word=np.where(rows.y > 0, "yes", "no"))


SURVEY, CUT = survey(), 9
ABF = SURVEY[["a", "b", "f"]]
# The arguments of select, and what to rename in the table so that it can stand for them.
CALLS = {
    "formula": ({"X": "log(y + CUT) ~ a*f + bs(b, df=4) + C(m)", "data": SURVEY}, {}),
    "other rows": ({"X": "y ~ a + I(b - b.mean())", "data": SURVEY}, {}),
    "named": ({"X": "y ~ a + f", "data": SURVEY, "sample_weight": "w", "offset": "d"}, {}),
    "vectors": (
        {"X": ABF, "y": SURVEY.y, "sample_weight": SURVEY.w, "offset": SURVEY.d},
        {"w": "sample_weight", "d": "offset"},
    ),
    "trials": ({"X": "k ~ a + b", "data": SURVEY, "distortion": mp.Binomial("m")}, {}),
    "both": (
        {"X": ABF, "y": SURVEY.k, "distortion": mp.Binomial(SURVEY.m), "sample_weight": SURVEY.w},
        {"w": "sample_weight", "m": "trials"},
    ),
    "words": ({"X": ABF, "y": SURVEY.word}, {}),
    "categories": ({"X": ABF, "y": SURVEY.up}, {}),
    "array": ({"X": SURVEY[["a", "b"]].values, "y": SURVEY.y.values}, {"a": "x0", "b": "x1"}),
    "series": ({"X": ABF, "y": SURVEY.y, "models": mp.Polynomial(2, 1)}, {}),
}


@pytest.mark.filterwarnings("ignore::mdlprior.DroppedRowsWarning")
@pytest.mark.parametrize("name", CALLS)
def test_the_same_data_in_another_order_serve_as_the_rows(name, tmp_path):
    arguments, names = CALLS[name]
    fit, rows = mp.select(**arguments), SURVEY.rename(columns=names)
    given = [rows.sample(frac=1, random_state=0).iloc[:, ::-1]]
    if "y" in arguments and "sample_weight" not in arguments:
        given.append((arguments["X"], arguments["y"]))
    for data in given:
        loaded = again(fit, tmp_path, data=data, trust=name == "other rows")
        xr.testing.assert_allclose(loaded.compare_criteria(), fit.compare_criteria())
        xr.testing.assert_allclose(loaded.grid(), fit.grid())
    loaded = again(loaded, tmp_path, rows=True, trust=True)
    xr.testing.assert_allclose(loaded.grid(), fit.grid())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], "79 complete rows, and the fit had 80"),
        (lambda rows: rows.assign(w=3), "weights sum to 240"),
        (lambda rows: rows.assign(b=rows.b + 0.001), "mean of 'b'"),
        (lambda rows: rows.assign(b=2 * rows.b - rows.b.mean()), "sd of 'b'"),
        (lambda rows: rows.assign(y=rows.y.values[::-1]), "correlation with the response of 'a'"),
        (lambda rows: rows.replace("lo", "low"), "'f' has a level that the fit never saw"),
        (lambda rows: rows.drop(columns="a"), "no column 'a'"),
        (lambda rows: rows.drop(columns="w"), "sample_weight.* no column 'w'"),
        (lambda rows: rows[:0], "no complete row"),
    ],
)
def test_other_data_are_refused_with_what_differs(change, message, tmp_path):
    rows = mixed().assign(w=2)
    with pytest.raises(ValueError, match=message) as caught:
        again(mp.select("y ~ .", data=rows, sample_weight="w"), tmp_path, data=change(rows))
    assert "damaged" not in str(caught.value)


def decoded(path):
    """Every number in the file, with those in its text, and all that text."""
    numbers, texts = [], []
    for _, group in groups(netcdf.read(path)):
        for values in [*(each.values for each in group.variables.values()), *group.attrs.values()]:
            values = np.ravel(values)
            (numbers if values.dtype.kind in "bif" else texts).extend(values.tolist())
    text = " ".join(texts)
    return np.array([*numbers, *re.findall(r"-?\d+\.\d+(?:e[-+]?\d+)?", text)], float), text


@pytest.mark.parametrize(
    "case", [*LISTS, "logistic", "absolute", "formula", "array in a formula", "wide", "dask"]
)
def test_a_file_holds_no_rows_and_no_unused_names(case, tmp_path):
    rows = correlated(*((12, 30) if case == "wide" else (200, 2)), [1])
    rows["y"] = 1.0 * (rows.y > 3) if case == "logistic" else rows.y + np.sin(3 * rows.x0)
    data, own = rows.assign(secret=0.0), rows.x1.values  # noqa: F841
    terms = {
        "formula": "bs(x0, df=4) + poly(x1, 2) + scale(x0):x1 + cr(x1, df=3)",
        "array in a formula": "x0 + I(x0 * own)",
        "dask": "x0 * x1 + I(x1**2)",
    }.get(case, " + ".join(rows.columns[:-1]))
    if case == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(data, 3)
    options = {"distortion": case} if case == "absolute" else {"models": LISTS.get(case)}
    fit = mp.select(f"y ~ {terms}", data=data, search="greedy", **options)
    fit.save(tmp_path / "fit.nc")
    numbers, text = decoded(tmp_path / "fit.nc")
    assert "secret" not in text
    is_found = np.isin(rows.values, numbers) & (rows.values % 1 != 0)
    # Knots and the ends of ranges are values of an input. The response has none.
    most = {"series": 100, "formula": 5}.get(case, 0)
    assert (is_found.sum(axis=0) <= [most] * (rows.shape[1] - 1) + [0]).all()
    if case != "dask":
        fit.save(tmp_path / "fit.nc", rows=True)
        assert np.isin(rows[["x0", "y"]], decoded(tmp_path / "fit.nc")[0]).all()


@pytest.mark.parametrize("slope", [1, 0, 0.0025], ids=["strong", "absent", "borderline"])
def test_a_million_rows_save_in_under_a_megabyte(slope, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10**6, 20))
    mp.select(X, slope * X.sum(axis=1) + rng.normal(size=10**6)).save(tmp_path / "fit.nc")
    assert (tmp_path / "fit.nc").stat().st_size < 10**6


def test_only_a_refused_search_leaves_an_estimator_out(tmp_path, monkeypatch):
    def refuse(*_):
        raise ValueError("Too many models.")

    fit = mp.select("y ~ .", data=(rows := mixed()), criterion="bic")
    with monkeypatch.context() as patch:
        patch.setattr(RegressionFit, "search", refuse)
        loaded = again(again(fit, tmp_path), tmp_path)
    np.testing.assert_array_equal(loaded.predict(rows), fit.predict(rows))
    with pytest.raises(ValueError, match=r"no quantized estimator.*Too many models"):
        loaded.predict(rows, "quantized")
    monkeypatch.setattr(RegressionFit, "best_point", property(refuse))
    with pytest.raises(ValueError, match="Too many models"):
        fit.save(tmp_path / "fit.nc")


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """Files that hold every kind of variable between them, with their rows."""
    folder, made = tmp_path_factory.mktemp("examples"), dict(write.regressions())
    rows = correlated(60, 6).assign(w=np.arange(60) % 2 + 1, m=3, k=np.arange(60) % 4)
    made["many models"] = mp.select(rows.iloc[:, :7], "y"), rows
    options = {"sample_weight": "w", "offset": "x2", "distortion": mp.Binomial("m")}
    made["vectors"] = mp.select("k ~ x0 + x1", data=rows, **options), rows
    rows = correlated(80, 2).assign(x1=lambda own: np.exp(2 * own.x1))
    rows["y"] += 4 * np.tanh(3 * rows.x0 - 3)
    for name, models in {"network": mp.Network(2), "spline": mp.Spline()}.items():
        made[name] = mp.select("y ~ .", data=rows, models=models, search="greedy"), rows
    for name, (fit, _) in made.items():
        fit.save(folder / f"{name}.nc", rows=True)
    return {folder / f"{name}.nc": rows for name, (_, rows) in made.items()}


def test_xarray_opens_every_file_and_the_docs_describe_all_that_it_holds(examples):
    pages = [path.read_text(encoding="utf-8") for path in HERE.parent.glob("docs/format*.md")]
    described = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", " ".join(pages)))))
    for path in [*examples, *HERE.glob("saved/format-2/*.nc")]:
        with xr.open_datatree(path) as tree:
            for node in tree.load().subtree:
                names = {*node.variables, *node.attrs, *node.children}
                assert {name for name in names - described if not name.isdigit()} == set(), path


def faults(values):
    """Other values for a variable: of other shapes, out of range, or not numbers."""
    for axis in range(values.ndim):
        if values.shape[axis]:
            yield np.delete(values, 0, axis)
            yield np.delete(values, slice(None), axis)
            yield np.concatenate([values, values], axis)
    for wrong in {"i": [-2, 10**9], "f": [np.nan]}.get(values.dtype.kind, []):
        yield np.full_like(values, wrong)


def forgeries(root, seen):
    """Changes the file's groups in each way in turn. It passes over the kinds already seen."""
    for place, group in groups(root):
        whole = dict(group.variables)
        kind = re.sub(r"\d+|median|map|quantized|observation", "", place), group.attrs.get("kind")
        for name, (dims, values) in whole.items():
            if (key := (*kind, name, values.size > 0)) in seen:
                continue
            seen.add(key)
            for wrong in faults(values):
                # A dimension has one length, so the others that lie along it must follow.
                sizes = dict(zip(dims, wrong.shape, strict=True))
                for other, (own, old) in whole.items():
                    shape = [sizes.get(dim, size) for dim, size in zip(own, old.shape, strict=True)]
                    group.add(**{other: (" ".join(own), np.resize(old, shape))})
                group.add(**{name: (" ".join(dims), wrong)})
                if wrong.shape == values.shape or (key := (*kind, dims, wrong.shape)) not in seen:
                    seen.add(key)
                    yield f"{place}/{name}, {wrong.shape}: {wrong.ravel()[:1]}"
                group.variables = dict(whole)
            group.add(**{name: (" ".join([*dims, "extra"]), values[..., None])})
            yield f"{place}/{name}, with another dimension"
            group.variables = dict(whole)


def use(path, rows):
    fit = mp.load(path, trust=True, **write.SUPPLIED)
    write.answers(fit, rows), fit.predict_interval(rows[:2]), fit.to_datatree(3, 1)


@pytest.mark.filterwarnings("ignore")
def test_a_forged_file_gives_an_answer_or_is_called_damaged(examples, tmp_path, monkeypatch):
    """Run this with NUMBA_BOUNDSCHECK=1 after a change to a kernel that predicts."""
    seen, failures, path = set(), [], tmp_path / "forged.nc"
    for source, rows in examples.items():
        root = netcdf.read(source)
        for count, fault in enumerate(forgeries(root, seen)):
            with monkeypatch.context() as patch:
                if count % 40:  # HDF5 takes most of the time, and gives back what it is given.
                    patch.setattr(netcdf, "read", lambda _, root=root: copy.deepcopy(root))
                else:
                    netcdf.write(path, root)
                try:
                    use(path, rows)
                except Exception as error:
                    if not (isinstance(error, ValueError) and "damaged" in str(error)):
                        failures.append(f"{source.stem}{fault}: {error!r}")
    assert not failures, "\n".join(failures)


def test_xarray_opens_the_file_alone_whatever_the_names(tmp_path):
    names = {"a": "a/b", "b": "größe <b>$", "c": "model", "d": "", "y": "y/z"}
    fit = mp.select(rows := mixed().rename(columns=names), "y/z")
    assert_same(fit, again(fit, tmp_path), rows)
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert (tree.attrs["format_version"], tree.attrs["summary"]) == (2, repr(fit))
        xr.testing.assert_equal(tree.to_dataset(), fit.models)
        xr.testing.assert_equal(tree["coefficients"]["estimate"], fit.coefficients["estimate"])
    nothing = mp.select("y ~ 1", data=mixed())
    assert_same(nothing, again(nothing, tmp_path), mixed())


@pytest.mark.parametrize("path", OLD_FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_format_version_open(path, tmp_path):
    fit = mp.load(path, trust=True, **write.SUPPLIED)
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    rows = families.drawn("squared", 40, 2) if path.stem == "dask" else write.rows_of(fit)
    found = cases.answers(fit, rows)
    assert cases.answers(again(fit, tmp_path, trust=True, **write.SUPPLIED), rows) == found
    if "grid" in expected:
        found["criteria"] = fit.compare_criteria()["bic"].values
        found["grid"] = fit.grid().values.ravel()[::13]
    cases.assert_answers(found, expected, 1e-5)
    with xr.open_datatree(path) as saved:
        np.testing.assert_allclose(fit.models["bits"], saved["bits"], 1e-7)
        assert fit.models["label"].values[0] in saved.attrs["summary"].replace("\n", " ")


def test_an_old_file_without_rows_takes_them_as_data():
    path, rows = HERE / "saved/format-1/dask.nc", families.drawn("squared", 40, 2)
    assert len(mp.load(path, rows).to_datatree(5)["observed_data"]["y"]) == 40
    with pytest.raises(ValueError, match="mean of 'x1'"):
        mp.load(path, rows.assign(x1=rows.x1 + 1))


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
    place = whole.index(fit.models["bits"].values.tobytes()[:32])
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
    scope = fit.state.data.layouts[0].encoder.expansion.scope
    assert scope.context.keys() == {"bump", "cut", "math"}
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
    fit = mp.select(X, y := X[:, 0] + np.sin(X[:, 1] * 99))
    X *= 2
    loaded = again(fit, tmp_path)
    assert_same(fit, loaded, X)
    with pytest.raises(ValueError, match="does not hold"):
        loaded.plot.calibration()
    with pytest.raises(ValueError, match="has changed"):
        fit.save(tmp_path / "fit.nc", rows=True)
    with pytest.raises(ValueError, match="differs in the mean of 'x0'"):
        mp.load(tmp_path / "fit.nc", (X, y))
    assert mp.load(tmp_path / "fit.nc", (X / 2, y)).state.observed.is_held
