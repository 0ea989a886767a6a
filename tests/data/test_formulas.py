"""Each function that a formula knows means what it should, and gives way to the caller's own."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from samples import HERE
from scipy.interpolate import BSpline, CubicSpline

import mdlprior as mp
from mdlprior.data.transforms import TRANSFORMS

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.uniform(0.1, 0.9, (60, 3)), columns=list("xzw"))
ROWS = ROWS.assign(f=np.resize(list("pqrs"), 60), y=np.sin(5 * ROWS.x) + RNG.normal(0, 0.1, 60))
NEW = pd.DataFrame(
    {"x": [0.02, 0.33, 0.61, 0.97], "z": [0.7, 0.2, 0.8, 0.4], "w": [0.5, 0.1, 0.3, 0.6]}
).assign(f=list("pqrs"))
MEAN, SD = ROWS.x.mean(), ROWS.x.std()
LOW, HIGH = ROWS.x.min(), ROWS.x.max()


def fitted(term, rows=ROWS, **namespace):
    """Least squares on this one term, called from a notebook that holds these names."""
    call = "mp.select(f'y ~ {term}', data=rows, criterion='bic', models=mp.Linear([term]))"
    return eval(call, {"mp": mp, "term": term, "rows": rows, **namespace})


def assert_means(term, meaning, **namespace):
    """The coefficients, and predictions at new rows, are those of a regression on `meaning`."""
    design, new = (
        np.array([np.append(1, meaning(row)) for row in rows.itertuples()]) for rows in (ROWS, NEW)
    )
    fit, expected = fitted(term, **namespace), np.linalg.lstsq(design, ROWS.y)[0]
    np.testing.assert_allclose(fit.coefficients["estimate"], expected, 1e-7, 1e-9)
    np.testing.assert_allclose(fit.predict(NEW), new @ expected, 1e-7, 1e-9)


def orthonormal(x):
    """R's poly(x, 2), by QR."""
    r = np.linalg.qr(np.vander(ROWS.x, 3, increasing=True), "r")
    return (np.array([1, x, x * x]) @ np.linalg.inv(r) * np.sign(np.diag(r)))[1:]


def continued(spline, x, low=LOW, high=HIGH):
    end = np.clip(x, low, high)
    return spline(end) + (x - end) * spline(end, 1)


def b_splines(x, inner, degree=3, low=LOW, high=HIGH):
    knots = [*[low] * (degree + 1), *inner, *[high] * (degree + 1)]
    return continued(BSpline(knots, np.eye(len(knots) - degree - 1), degree), x, low, high)[1:]


SAME_IN_MATH = "log log2 log10 log1p exp exp2 sqrt sin cos tan"
ONLY_IN_NUMPY = "cbrt expm1 sinh cosh tanh arcsin arccos arctan arcsinh arctanh radians"


def from_math(name):
    return lambda row: getattr(math, name.replace("arc", "a"))(row.x)


MEANINGS = {
    **{f"{name}(x)": from_math(name) for name in SAME_IN_MATH.split()},
    **{f"np.{name}(x)": from_math(name) for name in f"{SAME_IN_MATH} {ONLY_IN_NUMPY}".split()},
    "exp10(x)": lambda row: 10**row.x,
    "log(x, 3)": lambda row: math.log(row.x, 3),
    "log(x, z)": lambda row: math.log(row.x, row.z),
    "abs(x - z)": lambda row: math.fabs(row.x - row.z),
    "floor(9 * x - 4)": lambda row: math.floor(9 * row.x - 4),
    "pmin(x, z, w)": lambda row: min(row.x, row.z, row.w),
    "pmax(x, 0.4, w)": lambda row: max(row.x, 0.4, row.w),
    "I(x ** 2 / z)": lambda row: row.x**2 / row.z,
    "center(x)": lambda row: row.x - MEAN,
    "scale(x)": lambda row: (row.x - MEAN) / SD,
    "scale(x, center=2, scale=3)": lambda row: (row.x - 2) / 3,
    "standardize(x)": lambda row: (row.x - MEAN) / ROWS.x.std(ddof=0),
    "I(center(x) + center(x) * center(x))": lambda row: row.x - MEAN + (row.x - MEAN) ** 2,
    "poly(x, 2)": lambda row: orthonormal(row.x),
    "poly(x, 2, raw=True)": lambda row: [row.x, row.x**2],
    "bs(x)": lambda row: b_splines(row.x, []),
    "bs(x, df=5)": lambda row: b_splines(row.x, ROWS.x.quantile([1 / 3, 2 / 3])),
    "bs(x, knots=[0.6, 0.4])": lambda row: b_splines(row.x, [0.4, 0.6]),
    "bs(x, df=2, degree=1)": lambda row: b_splines(row.x, [ROWS.x.median()], 1),
    "bs(x, lower_bound=0.2, upper_bound=1)": lambda row: b_splines(row.x, [], 3, 0.2, 1),
    "bs(x, extrapolation='clip')": lambda row: b_splines(np.clip(row.x, LOW, HIGH), []),
    "np.abs(x - z)": lambda row: math.fabs(row.x - row.z),
    "np.square(x)": lambda row: row.x**2,
    "np.power(x, z)": lambda row: row.x**row.z,
    "np.arctan2(x, z)": lambda row: math.atan2(row.x, row.z),
    "np.arccosh(x + 1)": lambda row: math.acosh(row.x + 1),
    "np.floor(9 * x)": lambda row: math.floor(9 * row.x),
    "np.ceil(9 * x)": lambda row: math.ceil(9 * row.x),
    "np.round(x, 1)": lambda row: round(row.x, 1),
    "np.rint(9 * x)": lambda row: round(9 * row.x),
    "np.sign(x - z)": lambda row: math.copysign(1, row.x - row.z),
    "np.minimum(x, z)": lambda row: min(row.x, row.z),
    "np.maximum(x, z)": lambda row: max(row.x, row.z),
    "np.clip(x, 0.4, np.inf)": lambda row: max(row.x, 0.4),
    "np.where(x > z, np.pi, np.e)": lambda row: math.pi if row.x > row.z else math.e,
    "np.hypot(x, z)": lambda row: math.hypot(row.x, row.z),
    "np.deg2rad(x)": lambda row: math.radians(row.x),
    "np.reciprocal(x)": lambda row: 1 / row.x,
}
# From R 4: contr.treatment(4), contr.sum(4) and so on, and MASS::contr.sdif(4).
CONTRASTS = {
    ("contr.treatment", "Treatment"): [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]],
    ("contr.SAS", "Treatment('s')"): [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]],
    ("contr.sum", "Sum"): [[1, 0, 0], [0, 1, 0], [0, 0, 1], [-1, -1, -1]],
    ("contr.helmert", "Helmert"): [[-1, -1, -1], [1, -1, -1], [0, 2, -1], [0, 0, 3]],
    ("contr.diff", "Diff"): np.array([[-3, -2, -1], [1, -2, -1], [1, 2, -1], [1, 2, 3]]) / 4,
    ("contr.poly", "Poly"): [
        [-0.6708203932, 0.5, -0.2236067977],
        [-0.2236067977, -0.5, 0.6708203932],
        [0.2236067977, -0.5, -0.6708203932],
        [0.6708203932, 0.5, 0.2236067977],
    ],
}
MEANINGS |= {
    f"C(f, {name})": lambda row, matrix=matrix: matrix["pqrs".index(row.f)]
    for names, matrix in CONTRASTS.items()
    for name in names
}
CUBIC_SPLINES = ["cr", "cs", "cc"]


@pytest.mark.parametrize("term", MEANINGS)
def test_each_function_has_its_meaning(term):
    assert_means(term, MEANINGS[term])


@pytest.mark.parametrize("name", CUBIC_SPLINES)
def test_cubic_splines_go_on_as_lines_or_repeat(name):
    knots = ROWS.x.quantile(np.linspace(0, 1, 5))
    if name == "cc":
        df, basis = 4, CubicSpline(knots, np.eye(4)[[0, 1, 2, 3, 0]], bc_type="periodic")
    else:
        df, natural = 5, CubicSpline(knots, np.eye(5), bc_type="natural")

        def basis(x):
            return continued(natural, x)

    far = [-3, 0.02, 0.5, 0.97, 4]
    design, new = (np.array([basis(x) for x in places]) for places in (ROWS.x, far))
    found = fitted(f"{name}(x, df={df})").predict({"x": far})
    np.testing.assert_allclose(found, new @ np.linalg.lstsq(design, ROWS.y)[0])


def test_no_listed_function_goes_unchecked():
    words = {
        word for term in MEANINGS for word in term.translate(str.maketrans("(),", "   ")).split()
    }
    assert words | set(CUBIC_SPLINES) >= TRANSFORMS


@pytest.mark.filterwarnings("ignore::mdlprior.DroppedTermWarning")
@pytest.mark.parametrize(
    "term", ["bs(x, df=8)", "bs(x, knots=[0.05, 0.5, 2])", "bs(x, 3, degree=0)"]
)
def test_bs_has_no_jump_at_its_ends_whatever_the_knots(term):
    fit = fitted(term, ROWS.assign(x=ROWS.x.clip(0.35, 0.65)))
    at, beyond = (fit.predict({"x": [0.35 - step, 0.65 + step]}) for step in (0, 1e-9))
    np.testing.assert_allclose(beyond, at, atol=1e-6)


@pytest.mark.parametrize(
    ("term", "message"),
    [("sqrt(x, z)", r"sqrt\(\) takes 1 positional"), ("cc(x, df=2)", "at least 2 inner knots")],
)
def test_calls_without_a_meaning_are_refused(term, message):
    with pytest.raises(ValueError, match=message):
        fitted(term)


def cube(x):
    return x**3


@pytest.mark.parametrize(
    "name", ["scale", "log", "sqrt", "exp10", "abs", "poly", "C", "I", "factor"]
)
def test_the_callers_own_function_wins(name, tmp_path):
    assert_means(f"{name}(x)", lambda row: row.x**3, **{name: cube})
    (fit := fitted(f"{name}(x)", **{name: cube})).save(path := tmp_path / "fit.nc")
    with pytest.raises(ValueError, match=f"your own '{name}'"):
        mp.load(path, trust=True)
    for other in (
        mp.load(path, functions={name: cube}, trust=True),
        pickle.loads(pickle.dumps(fit)),
    ):
        np.testing.assert_array_equal(other.predict(NEW), fit.predict(NEW))


def test_so_does_a_librarys_function_under_another_name():
    assert_means("log(x)", lambda row: math.log10(row.x), log=np.log10)


@pytest.mark.parametrize(
    "namespace",
    [
        vars(math),
        {name: getattr(np, name) for name in np.__all__},
        {
            "scale": 2.0,
            "C": 1.0,
            "I": np.eye(3),
            "log": [],
            "Sum": 0,
            "np": 4,
            "abs": "",
            "poly": 2,
        },
    ],
    ids=["math", "numpy", "variables"],
)
def test_what_notebooks_hold_leaves_the_known_functions_alone(namespace, tmp_path):
    terms = ["log(x)", "sqrt(x)", "abs(x - z)", "scale(x)", "poly(x, 2)", "I(x ** 2 / z)"]
    for term in [*terms, "C(f, Sum)", "np.log(x)"]:
        assert_means(term, MEANINGS[term], **namespace)
        fitted(term, **namespace).save(tmp_path / "fit.nc")
        mp.load(tmp_path / "fit.nc")


@pytest.mark.parametrize("name", ["scale", "floor", "C", "factor"])
def test_a_variable_that_is_not_called_is_the_callers(name, tmp_path):
    assert_means(f"pmax(x, {name})", lambda row: max(row.x, 0.4), **{name: 0.4})
    (fit := fitted(f"pmax(x, {name})", **{name: 0.4})).save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(mp.load(tmp_path / "fit.nc").predict(NEW), fit.predict(NEW))


@pytest.mark.parametrize(
    ("term", "namespace", "message"),
    [
        ("I(scale(x) * scale)", {"scale": 2}, "both as a function and as your variable"),
        ("poly(x, 2)", {"poly": np.poly1d([1, 2])}, "Your own 'poly' hides"),
        ("log(x)", {"log": lambda text: None}, "Your own 'log' hides"),
        ("factor(f)", {"C": cube}, "your own function C hides"),
        ("scale(x)", {"scale": lambda x: x / x.max()}, "depends on the other rows"),
    ],
)
def test_a_clash_of_names_is_named(term, namespace, message):
    with pytest.raises(ValueError, match=message):
        fitted(term, **namespace).predict(NEW)


def test_a_new_file_has_todays_meanings_and_loads_without_a_warning(tmp_path):
    formula = "exp10(y) ~ exp10(x) + pmin(x, z, w) + I(center(z) * center(z))"
    (fit := mp.select(formula, data=ROWS)).save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(mp.load(tmp_path / "fit.nc").predict(NEW), fit.predict(NEW))


OLD_ROWS = pd.DataFrame({"x": [0.3, 0.8, 1.1], "z": [0.2, 0.5, 0.7], "w": [0.1, 0.6, 0.3]}).assign(
    wait=pd.to_timedelta([2, 10, 20], "D")
)
# The first release wrote these files, and made these predictions at those rows.
OLD_FILES = {
    "exp10": (  # y ~ exp10(x) + bs(z, df=3) + wait
        "'exp10(x)'",
        [0.41072693007151617, 1.6141673277190824, 5.212156195349099],
    ),
    "exp10-response": (  # exp10(x) ~ z
        "'exp10(x)'",
        [0.7250250096992272, 0.8064077410468797, 0.860662895278648],
    ),
    "exp10-and-others": (  # The terms that the warning names, and log(x)
        "'exp10(x)', 'pmin(x, z, w)', 'I(center(z) * center(z))', 'cc(z, df=2)', "
        "'bs(x, knots=[0.8, 0.5])'",
        [2.6186931971690517, 2.923530265329232, 5.241059618477975],
    ),
}


@pytest.mark.parametrize("name", OLD_FILES)
def test_a_file_with_an_old_meaning_predicts_as_it_did_and_says_so(name, tmp_path):
    (named, expected), copy = OLD_FILES[name], tmp_path / "copy.nc"
    for path in (HERE / f"saved/format-1/{name}.nc", copy):
        with pytest.warns(mp.MDLWarning, match=r"exp10\(x\) was x\*\*10") as caught:
            fit = mp.load(path)
        assert [f"computed {named} wrongly" in str(each.message) for each in caught] == [True]
        np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).predict(OLD_ROWS), expected)
        fit.save(copy)
    with pytest.raises(mp.MDLWarning):  # As an error, the warning is not taken for damage.
        mp.load(copy)
