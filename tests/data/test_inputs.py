"""Data as people have it gives the result of clean data, or a message that names the cause."""

import decimal
import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from matplotlib import pyplot
from samples import HERE, correlated, load, mixed, weights_by_terms

import mdlprior as mp

FRAME = mixed()
X, Y = FRAME.drop(columns="y"), FRAME["y"]
NUMBERS = correlated(40, 3, [1]).round(0)


def as_polars(frame):
    return pl.DataFrame({name: column.tolist() for name, column in frame.items()})


@pytest.mark.parametrize(
    "call",
    [
        lambda: mp.select(X, Y),
        lambda: mp.select(FRAME, "y"),
        lambda: mp.select(X, FRAME[["y"]]),
        lambda: mp.select(X.astype(object), Y.tolist()),
        lambda: mp.select("y ~ a + b + c + d + f + g", data=FRAME.convert_dtypes()),
        lambda: mp.select("y ~ . - z", data=FRAME.assign(z=np.nan)),
        lambda: mp.select(X.convert_dtypes(dtype_backend="pyarrow"), Y),
        lambda: mp.select(X.assign(f=X.f.to_numpy("S3")), Y),
        lambda: mp.select(X.assign(f=pd.Categorical(X.f, ["top", "no", "lo", "mid"], True)), Y),
        lambda: mp.select("y ~ .", data=FRAME.to_dict("list")),
        lambda: mp.select("y ~ .", data=FRAME.to_records(index=False)),
        lambda: mp.select("y ~ .", data=FRAME.to_xarray()),
        lambda: mp.select("y ~ .", data=as_polars(FRAME)),
        lambda: mp.select(
            "y ~ .", data=FRAME.assign(g=FRAME.g == "v", f=FRAME.f.astype("category"))
        ),
        lambda: mp.select("y ~ .", data=FRAME.assign(a=FRAME.a.map(decimal.Decimal))),
        lambda: mp.select(
            "y ~ .", data=FRAME.assign(a=pd.Timestamp("2020") + pd.to_timedelta(FRAME.a * 99, "D"))
        ),
        lambda: mp.select(
            as_polars(X).cast({"f": pl.Enum(["top", "lo", "mid"]), "g": pl.Categorical}),
            as_polars(FRAME)["y"],
        ),
    ],
)
def test_kinds_of_table(call):
    assert weights_by_terms(call()) == pytest.approx(
        weights_by_terms(mp.select("y ~ .", data=FRAME))
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(np.int8),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">f8"),
        lambda a: np.ma.masked_invalid(a),
        np.asfortranarray,
        np.ndarray.tolist,
        xr.DataArray,
    ],
)
def test_kinds_of_array(convert):
    values = NUMBERS.to_numpy()
    fit = mp.select(convert(values[:, :3]), convert(values[:, 3]))
    assert weights_by_terms(fit) == pytest.approx(
        weights_by_terms(mp.select("y ~ .", data=NUMBERS))
    )


@pytest.mark.parametrize("frequency", ["D", "M"])
def test_periods_are_their_first_days(frequency):
    periods = pd.period_range("2001-01", periods=len(X), freq=frequency)
    tables = [X.assign(a=periods), X.assign(a=periods.to_timestamp())]
    fits = [mp.select(table, Y + np.arange(len(Y)) / 20) for table in tables]
    assert "a" in fits[0].map.terms
    np.testing.assert_allclose(fits[0].predict(tables[0]), fits[1].predict(tables[1]))


def test_a_labelled_array_may_lie_either_way():
    array = xr.DataArray(X[["a", "b"]].to_numpy().T, {"feature": ["a", "b"], "obs": range(80)})
    fit = mp.select(array, xr.DataArray(Y.to_numpy(), {"obs": range(80)}))
    assert weights_by_terms(fit) == pytest.approx(
        weights_by_terms(mp.select("y ~ a + b", data=FRAME))
    )


def test_inputs_are_never_modified():
    values, weights = NUMBERS.to_numpy().copy(), np.full(40, 2.0)
    values.flags.writeable = weights.flags.writeable = False
    fit = mp.select(values[:, :3], values[:, 3], sample_weight=weights, offset=values[:, 0])
    fit.predict_interval(values[:, :3], offset=values[:, 0])
    frame = FRAME.copy()
    mp.select("y ~ a*f", data=frame).predict(frame)
    pd.testing.assert_frame_equal(frame, FRAME)


def test_odd_names():
    names = {
        "a": "price ($)",
        "b": "Sepal.Length",
        "c": "größe",
        "d": "Intercept",
        "f": "class",
        "g": 7,
    }
    frame = FRAME.rename(columns=names)
    plain = mp.select("y ~ .", data=FRAME).terms["inclusion"].values
    for formula in ("y ~ .", "I(y) ~ ."):
        fit = mp.select(formula, data=frame)
        assert fit.terms["term"].values.tolist() == [str(name) for name in names.values()]
        np.testing.assert_allclose(fit.terms["inclusion"], plain)
    assert fit.coefficients.indexes["coefficient"].is_unique
    fit = mp.select("y ~ `price ($)`*`class` + exp(Sepal.Length)", data=frame)
    assert fit.inputs["input"].values.tolist() == ["price ($)", "class", "Sepal.Length"]


@pytest.mark.parametrize("name", ["y.level", "1", "yield", "C", "m²", "µg", "a b"])
def test_no_name_confuses_a_formula(name):
    frame = FRAME.assign(k=np.arange(80) % 3, c=np.exp(FRAME.c))
    expected = mp.select("I(y) ~ . + log(c) + C(k) - k", data=frame).terms["inclusion"].values
    fit = mp.select(
        f"I(y) ~ . + log(`{name}`) + factor(k) - k", data=frame.rename(columns={"c": name})
    )
    assert {name, f"log({name})"} <= set(fit.terms["term"].values)
    np.testing.assert_allclose(fit.terms["inclusion"], expected)
    renamed = frame.rename(columns={"y": "a.total"})
    assert "a" in mp.select("sqrt(a.total + 9) ~ .", data=renamed).terms["term"]


def test_unused_columns_may_hold_anything():
    table = as_polars(FRAME).with_columns(nested=pl.struct("a", "b"), big=pl.lit(1, pl.Int128))
    assert mp.select("y ~ a", data=table).map.terms == ["a"]


def test_a_formula_may_use_the_callers_functions():
    def double(values):
        return 2 * values

    degree = 2  # noqa: F841
    fit = mp.select("np.exp(y/9) ~ double(a) + poly(b, degree)", data=FRAME)
    assert fit.coefficients.sizes["coefficient"] == 4


def test_missing_rows_are_dropped_once():
    hitters = load("hitters")[["Hits", "Walks", "Division", "Salary"]]
    hitters.loc[1, "Hits"], hitters.loc[2, "Division"] = np.nan, " "
    with pytest.warns(
        mp.DroppedRowsWarning, match="61 of 322 rows.*'Salary', 'Hits', 'Division'"
    ) as caught:
        fit = mp.select("Salary ~ .", data=hitters)
    assert [warning.filename for warning in caught] == [__file__]
    assert (fit.n_obs, fit.n_dropped) == (261, 61)
    clean = mp.select("Salary ~ .", data=hitters.drop(index=2).dropna())
    assert weights_by_terms(fit) == pytest.approx(weights_by_terms(clean))


@pytest.mark.parametrize("n", [80, 30_000])
@pytest.mark.parametrize("constant", [0.1, 0, "same", "rounded"])
def test_a_constant_column_is_left_out(constant, n):
    frame = mixed(n)
    flat = frame.assign(
        flat=np.resize(np.diff(np.arange(61) * 0.1), n) if constant == "rounded" else constant
    )
    with pytest.warns(mp.DroppedTermWarning, match="'flat'"):
        fit = mp.select("y ~ .", data=flat)
    clean = mp.select("y ~ .", data=frame)
    assert weights_by_terms(fit) == pytest.approx(weights_by_terms(clean))
    np.testing.assert_allclose(fit.predict(flat), clean.predict(frame))


def test_no_terms_at_all():
    fit = mp.select("y ~ 1", data=FRAME)
    np.testing.assert_allclose(fit.predict(FRAME), Y.mean())
    assert fit.families["weight"].values.tolist() == pytest.approx([1, 0])
    assert fit.quantized.terms == []
    assert "intercept only" in repr(fit)
    assert np.all(fit.predict_interval(FRAME)["lower"] < Y.mean())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a": FRAME.a.where(FRAME.index != 5, -np.inf)}, "'a' is infinite at row position '5'"),
        ({"y": np.inf}, "'y' is infinite"),
        ({"y": 0.1}, "'y' is constant"),
        ({"y": FRAME.f}, "'y' must hold numbers"),
        ({"y": None}, "Every value of 'y' is missing"),
        ({"a": FRAME.a.astype(str)}, "'a' holds numbers stored as text"),
        ({"a": np.resize(["1", "2", "?"], 80)}, "'a' holds numbers stored as text"),
        ({"a": ["0", "1"] * 39 + ["1", "#DIV/0!"]}, "stored as text.*beside '#DIV/0!'"),
        ({"f": np.resize(["m²", "m2", "no"], 80)}, "differ only"),
        ({"a": np.resize(["1,5", "$2", "3%"], 80)}, "'a' holds numbers stored as text"),
        ({"a": np.resize(["2020-01-02", "2020-01-03"], 80)}, "'a' holds dates stored as text"),
        ({"id": [f"row {i % 70}" for i in range(80)]}, "'id' looks like an identifier"),
        (
            {"f": np.resize(["Yes", "yes ", "no"], 80)},
            "'f' has levels that differ only in letter case",
        ),
        ({"f": np.resize(["Bern", "Bern.", "no"], 80)}, "differ only.*'Bern', 'Bern.'"),
        ({"f": np.resize(["Bern", "Bern\u200b", "no"], 80)}, "differ only"),
        ({"f": np.resize(["St Gallen", "St  Gallen", "no"], 80)}, "differ only"),
        ({"a": FRAME.a + 1j}, "'a' holds complex"),
        ({"a": [[1]] * 80}, "'a' holds lists"),
    ],
)
def test_bad_columns(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mp.select("y ~ .", data=FRAME.assign(**changes))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + B", "'B'.*Did you mean 'b'"),
        ("Y ~ .", "'Y'.*Did you mean 'y'"),
        ("y ~ . - aa", "'aa'.*Did you mean 'a'"),
        ("y ~ . - `a B`", "'a B'"),
        ("y ~ . - (a + bb)", "'bb'"),
        ("y ~ a*b - a:bb", "'bb'"),
        ("y ~ np.where(a > 0, 'hi', 'lo')", r"wrapped in C\(\)"),
        ("y ~ log(aa)", "'aa'"),
        ("y ~ lgo(a)", "lgo"),
        ("y ~ log(a)", r"'log\(a\)' is infinite or undefined"),
        ("y ~ I(a^2)", r"write \*\*"),
        ("y ~ a + y", "both sides"),
        ("y ~ a - 1", "intercept"),
        ("y ~ a + offset(b)", "offset="),
        ("a + b", "one response"),
        ("y ~ (a", "cannot be read"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(ValueError, match=message):
        mp.select(formula, data=FRAME)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mp.select(X[:2], Y[:2]), "Too few rows"),
        (lambda: mp.select(X[:0], Y[:0]), "Too few rows"),
        (lambda: mp.select(X, Y[1:]), "lengths differ: y has 79"),
        (lambda: mp.select(X, Y[::-1]), "index of y differs"),
        (lambda: mp.select(X.to_numpy(), Y, offset=Y[::-1]), "index of offset differs"),
        (lambda: mp.select(FRAME, Y), "also a column of X"),
        (
            lambda: mp.select(X.set_axis(list("aacdfg"), axis=1), Y),
            "more than one column named 'a'",
        ),
        (lambda: mp.select("y ~ a", data={"y": Y, "a": X.a[::-1]}), "index differs"),
        (lambda: mp.select(X.assign(id="r" + Y.astype(str)), Y, sample_weight=9), "identifier"),
        (lambda: mp.select(X), "a response"),
        (lambda: mp.select("y ~ .", FRAME), "data="),
        (lambda: mp.select(X, Y, sample_weight=X.a), "sample_weight is negative"),
        (lambda: mp.select(X, Y, sample_weight=np.full(80, 1 / 80)), "sums to 1"),
        (lambda: mp.select(X, Y, criterion="BIC"), "Did you mean 'bic'"),
        (lambda: mp.select(X, Y, distortion="gausian"), "Did you mean 'gaussian'"),
        (lambda: mp.select(X, Y, search="exhaustiv"), "Did you mean 'exhaustive'"),
        (lambda: mp.select(X, Y, integration="grids"), "Did you mean 'grid'"),
        (lambda: mp.select(X, Y, prior=mp.Prior("spars")), "Did you mean 'sparse'"),
        (lambda: mp.select(X, Y, prior="uniform"), "must be a Prior"),
        (lambda: mp.select(X, Y, prior=mp.Prior({"A": 0.2})), "'A'.*Did you mean 'a'"),
        (lambda: mp.select(X, Y, prior=mp.Prior({"a": 2})), "from 0 to 1"),
        (lambda: mp.select(X, Y, prior=mp.Prior(g=-1)), "g must be above 0"),
        (lambda: mp.select(X, Y, models=mp.Linear(always=["aa"])), "always names 'aa'"),
        (lambda: mp.select(X, Y, models=mp.Linear(["a", "b"], max_terms=1)), "too small"),
        (lambda: mp.select(X, Y, models=mp.Linear(subsets=["a", "b"])), "list of lists"),
        (
            lambda: mp.select(X.assign(b=X.a), Y, models=mp.Linear(["a", "b"])),
            "'a', 'b' must always be in",
        ),
        (lambda: mp.select(X, Y, models=mp.Linear), "model list"),
        (lambda: mp.select(X, Y, lam=0), "lam must be above"),
        (lambda: mp.select(X, Y, lam=30), "Too few rows for lam"),
        (lambda: mp.select(X, Y, lam=2, criterion="aic"), "lam applies"),
        (lambda: mp.select(X, Y, top=0), "top must be at least 1"),
        (lambda: mp.select(X, Y, n_jobs=0), "n_jobs"),
        (lambda: mp.select(X, Y, progress="yes"), "progress"),
        (lambda: mp.select(X, Y).predict(X, use="mean"), "use='mean'"),
        (lambda: mp.select(X, Y).predict_interval(X, level=95), "level must be"),
        (
            lambda: mp.select("y ~ .", data=correlated(99, 45), search="exhaustive"),
            "too many to enumerate",
        ),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("term", ["I(a - a[0])", "I(a / a[0])", "I(a - a @ a)"])
def test_a_term_that_reads_other_rows_by_any_means_cannot_predict(term):
    with pytest.raises(ValueError, match="depends on the other rows"):
        mp.select(f"y ~ {term}", data=FRAME).predict(FRAME.tail(2))


CODES = np.resize([10, 30, 20], 80)


@pytest.mark.parametrize("distortion", ["auto", "gaussian", "poisson", "absolute"])
@pytest.mark.parametrize(
    "y",
    [
        pd.Categorical(CODES),
        pd.Categorical(CODES, ordered=True),
        pd.Series(CODES / 4, dtype="category").to_frame("y"),
        pd.CategoricalIndex(CODES),
        pd.DataFrame({"y": pd.Categorical(CODES)}).to_xarray()["y"],
        pa.array(CODES).dictionary_encode(),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(CODES).dictionary_encode())),
        pl.Series(CODES.astype(str)).cast(pl.Categorical),
        pl.Series(CODES.astype(str)).cast(pl.Enum(["10", "20", "30"])),
    ],
)
def test_categories_are_not_fitted_as_amounts(y, distortion):
    with pytest.raises(ValueError, match=r"must hold numbers.*astype\(float\)"):
        mp.select(X, y, distortion=distortion)


def test_nor_by_a_formula_or_a_density():
    frame = FRAME.assign(y=pd.Categorical(CODES))
    for left, message in [("y", "3 classes"), ("I(y)", "two classes"), ("log(y)", "are labels")]:
        with pytest.raises(ValueError, match=message):
            mp.select(f"{left} ~ a", data=frame)
    with pytest.raises(ValueError, match="it is categorical"):
        mp.select_density(frame.y)
    np.testing.assert_array_equal(
        mp.select("I(y == 30) ~ a", data=frame).predict(X),
        mp.select(X[["a"]], CODES == 30).predict(X),
    )


def test_an_arrow_dictionary_of_numbers_is_a_factor():
    column = pd.arrays.ArrowExtensionArray(pa.array(CODES).dictionary_encode())
    arrow, plain = X.assign(k=column), X.assign(k=pd.Categorical(CODES))
    np.testing.assert_allclose(
        mp.select(arrow, Y).predict(arrow), mp.select(plain, Y).predict(plain)
    )


DURATIONS = pd.Series(pd.to_timedelta(X.a * 9 + 40, "D"), name="t").dt.round("s")
TIMES = {"durations": DURATIONS, "dates": pd.Timestamp(0) + DURATIONS}


@pytest.mark.parametrize(("kind", "other"), [("dates", "durations"), ("durations", "dates")])
def test_dates_and_durations_do_not_stand_for_each_other(kind, other, tmp_path):
    right, wrong, days = TIMES[kind], TIMES[other], DURATIONS / pd.Timedelta(days=1)
    mp.select("y ~ t + I(t**2)", data=FRAME.assign(t=right)).save(tmp_path / "fit.nc", rows=True)
    mp.select_density(right, models=[], bases="normal").save(tmp_path / "density.nc")
    fit, density = mp.load(tmp_path / "fit.nc"), mp.load(tmp_path / "density.nc")
    for convert in (pd.Series, pl.from_pandas, lambda each: each.astype(object), pd.Categorical):
        for call in (fit.predict, density.pdf):
            with pytest.raises(ValueError, match=f"'t' must hold {kind}, as it did"):
                call({"t": convert(wrong)} if call == fit.predict else convert(wrong))
        np.testing.assert_allclose(
            fit.predict({"t": convert(right)}),
            mp.select("y ~ t + I(t**2)", data=FRAME.assign(t=days)).predict({"t": days}),
        )
        np.testing.assert_allclose(density.pdf(convert(right)), density.pdf(days))
    line = fit.plot.effects("t").lines[0]
    assert line.get_xydata()[[0, -1], 0] == pytest.approx([days.min(), days.max()])
    pyplot.close(line.figure)


def test_an_old_file_does_not_know_which_it_had_and_takes_both():
    with pytest.warns(mp.MDLWarning, match="exp10"):
        fit = mp.load(HERE / "saved/format-1/exp10.nc")
    both = [fit.predict({"x": np.ones(80), "z": 0.5, "wait": each}) for each in TIMES.values()]
    np.testing.assert_allclose(*both)
    with pytest.raises(ValueError, match="must hold dates or durations"):
        fit.predict({"x": 1, "z": 0.5, "wait": 3})


def with_trailing(frame, ending=",", header=True):
    """As pandas reads a CSV file whose lines have this ending."""
    first, *lines = frame.to_csv(index=False).splitlines()
    return pd.read_csv(
        io.StringIO("\n".join([first + ending * header, *(a + ending for a in lines)]))
    )


@pytest.mark.parametrize("ending", [",", ",,", ", "])
@pytest.mark.parametrize(
    "call",
    [
        lambda frame: mp.select("y ~ .", data=frame),
        lambda frame: mp.select("y ~ . + exp(a) + b:c", data=frame),
        lambda frame: mp.select(frame, "y", distortion="absolute"),
        lambda frame: mp.select(frame, "y", models=mp.Polynomial(2)),
    ],
)
def test_an_empty_column_is_left_out(call, ending, tmp_path):
    frame, clean = with_trailing(FRAME, ending), call(FRAME)
    with pytest.warns(mp.DroppedTermWarning, match=f"{frame.columns[-1]!r}: empty"):
        fit = call(frame)
    assert weights_by_terms(fit) == pytest.approx(weights_by_terms(clean))
    assert "Left out as empty" in " ".join(repr(fit).split())
    fit.save(tmp_path / "fit.nc")
    for rows in (frame, FRAME):
        np.testing.assert_allclose(mp.load(tmp_path / "fit.nc").predict(rows), clean.predict(FRAME))


def test_an_empty_column_keeps_its_place_in_an_array_and_is_refused_by_name():
    values = NUMBERS.to_numpy()[:, :3]
    padded = np.insert(values, 1, np.nan, axis=1)
    with pytest.warns(mp.DroppedTermWarning, match="'x1'"):
        fit = mp.select(padded, NUMBERS.y)
    np.testing.assert_allclose(fit.predict(padded), mp.select(values, NUMBERS.y).predict(values))
    for formula in ("y ~ a + b", "y ~ . + log(a)"):
        with pytest.raises(ValueError, match="Every value of 'a' is missing"):
            mp.select(formula, data=FRAME.assign(a=None))


def test_polars_gives_the_empty_column_no_name():
    lines = NUMBERS.to_csv(index=False).replace("\n", ",\n")
    with pytest.warns(mp.DroppedTermWarning, match="'': empty"):
        fit = mp.select(pl.read_csv(lines.encode()), "y")
    assert weights_by_terms(fit) == pytest.approx(weights_by_terms(mp.select(NUMBERS, "y")))


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_a_density_leaves_out_an_empty_column(names):
    frame, options = with_trailing(FRAME[names]), {"models": [], "bases": "normal"}
    with pytest.warns(mp.DroppedTermWarning, match="'Unnamed: .': empty"):
        fit = mp.select_density(frame, **options)
    np.testing.assert_allclose(
        fit.pdf(frame), mp.select_density(FRAME[names], **options).pdf(frame)
    )


@pytest.mark.filterwarnings("ignore::mdlprior.DroppedTermWarning")
def test_columns_that_pandas_may_have_shifted_are_pointed_out():
    with pytest.warns(mp.MDLWarning, match="index_col=False"):
        mp.select("y ~ .", data=with_trailing(FRAME[["a", "y", "b", "c"]], header=False))


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_levels_that_differ_only_in_unicode_form_are_one(dtype):
    composed = FRAME.replace({"f": {"lo": "été", "mid": "fall", "top": "한"}})
    apart = composed.assign(f=[unicodedata.normalize("NFD", each) for each in composed.f])
    both = composed.assign(f=composed.f.where(FRAME.index % 2 == 0, apart.f))
    expected = mp.select("y ~ a*f", data=composed)
    for training in (composed, apart, both):
        fit = mp.select("y ~ a*f", data=training.astype({"f": dtype}))
        assert fit.coefficients.sizes == expected.coefficients.sizes
        for new in (composed, apart, both):
            np.testing.assert_allclose(fit.predict(new), expected.predict(composed))
