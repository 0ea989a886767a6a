"""Writes the files of the current format version. Run it once for each new version."""

import datetime
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

import mdlprior as mp
from mdlprior.storage.netcdf import VERSION

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
import families  # noqa: E402
from recorded import cases  # noqa: E402

FUNCTIONS = {"line": lambda X: X["x0"] - 3, "flat": lambda X: 0.1}
SUPPLIED = {"functions": FUNCTIONS, "distortion": families.StudentT()}


def odd_levels(n):
    """A factor for each kind of level, with two levels each."""
    days = pd.to_datetime(["2020-01-01", "2021-06-30"])
    pairs = [
        days,
        days.date,
        days.to_period("M"),
        pd.Index(days.to_pydatetime(), object),
        days - days[0],
        pd.Index((days - days[0]).to_pytimedelta(), object),
        pd.interval_range(0.0, 1.0, 2),
        [datetime.time(1), datetime.time(2)],
        [Decimal("0.1"), Decimal("2")],
        [b"a", b"\xff"],
        [1, 2**70],
    ]
    codes = np.random.default_rng(0).integers(2, size=(len(pairs), n))
    columns = (pd.Categorical.from_codes(*pair) for pair in zip(codes, pairs, strict=True))
    return pd.DataFrame(dict(enumerate(columns))).add_prefix("f")


def regression(name, formula="y ~ .", **options):
    rows = families.drawn("squared" if name == "gaussian" else name, 40, 2)
    distortion = name if name == "gaussian" else families.FAMILIES[name].distortion
    return mp.select(formula, data=rows, distortion=distortion, top=5, **options), rows


def formula():
    rows = families.drawn("squared", 40, 2).join(odd_levels(40))
    knots, weights = range(3, 4), np.array([1, 2], object)  # noqa: F841
    text = "y ~ . + bs(x0, knots=knots) + I(x1**2 * weights[1]) + x1:C(x0 > 3)"
    linear, search = mp.Linear(max_terms=2), mp.BranchAndBound()
    return mp.select(text, data=rows, models=linear, search=search, top=5), rows


def density(x, **options):
    return mp.select_density(x, top=5, **options), x


def regressions():
    """Between them they hold every kind of group."""
    greedy = {"search": mp.Greedy()}
    yield "plain", regression("gaussian")
    series = [mp.Spline(1, 1), mp.Polynomial(2), mp.Trigonometric(1, period=9)]
    yield "series", regression("gaussian", models=[*series, mp.Network(1)], **greedy)
    yield "formula", formula()
    for name in ("negative-binomial", "absolute", "student"):
        yield name, regression(name, models=mp.Network(1), **greedy)
    lists = [mp.Linear(), mp.Candidates(FUNCTIONS)]
    yield "zero-one", regression("zero-one", models=lists, search=mp.Exhaustive())
    sampling, prior = mp.Sampling(0.1, 2), mp.Prior({"x0": 0.7}, g=40)
    yield "squared", regression("squared", search=sampling, prior=prior)


def densities():
    rng = np.random.default_rng(0)
    x = rng.beta(2, 5, 60).round(2)
    yield "density", density(x, support=(0, 1), models=mp.Polynomial(3))
    yield "joint", density(np.column_stack([x + rng.random(60), rng.gamma(2, size=60)]), models=[])


def answers(fit, rows):
    """Unrounded, for results that must agree exactly."""
    if isinstance(fit, mp.DensitySelection):
        return [fit.logpdf(rows[:5], use).tolist() for use in ("average", "map", "quantized")]
    values = [fit.predict(rows[:5], use) for use in ("average", "map", "median", "quantized")]
    return np.vstack([*values, fit.predict_interval(rows[:5], kind="mean").to_dataarray()]).tolist()


def rows_of(fit):
    """Those that the file holds."""
    if isinstance(fit, mp.DensitySelection):
        columns = fit.state.training.sample.columns
        return np.column_stack([each.values for each in columns]).squeeze()
    return fit.state.observed.frame()


if __name__ == "__main__":
    folder, expected = HERE / f"format-{VERSION}", {}
    folder.mkdir()
    for name, (fit, rows) in (*regressions(), *densities()):
        fit.save(folder / f"{name}.nc", rows=True)
        # A later release may search otherwise, so only the answers that the file holds are kept.
        expected[name] = cases.answers(fit, rows)
    cases.write(folder / "answers.json", expected)
