"""A cross of lists, distortions, criteria and searches, whose answers `answers.json` records.

A change that is meant to move an answer records them again: `python tests/recorded/cases.py`.
"""

import itertools
import json
import sys
import warnings
from functools import partial
from pathlib import Path

import numba
import numpy as np
import scipy
from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_info

import mdlprior as mp

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
import families  # noqa: E402
import samples  # noqa: E402

FUNCTIONS = {"flat": lambda X: 0.1, "line": lambda X: 0.8 * X["x0"] - 2.2}
LISTS = {
    "linear": (mp.Linear(), ["auto", "sample", "branch-and-bound", "greedy"]),
    "candidates": ([mp.Linear(), mp.Candidates(FUNCTIONS)], ["auto"]),
    "polynomial": (mp.Polynomial(2, 2), ["greedy", "auto"]),
    "series": ([mp.Spline(), mp.Trigonometric()], ["auto", "greedy"]),
    "network": (mp.Network(2), ["greedy"]),
}
CRITERIA = ["mdl", "bic", "mdl", "aic"]


def regression(name, models, **options):
    frame = families.drawn("squared" if name == "gaussian" else name, 150, 3)
    frame["x0"] += 1.5 * np.sin(frame["x0"])  # So that a curve is worth its bits.
    distortion = name if name == "gaussian" else families.FAMILIES[name].distortion
    return mp.select("y ~ .", data=frame, models=models, distortion=distortion, **options), frame


def formula(**options):
    text = "y ~ a*f + poly(b, 2) + C(g, contr.sum) + I(c > 0)"
    return mp.select(text, data=samples.mixed(), **options), samples.mixed()


def table(n, p, **options):
    frame = samples.correlated(n, p, [1, 0.5, 0.3])
    return mp.select("y ~ .", data=frame, **options), frame


def density(name, **options):
    rows = samples.load(name).squeeze()
    return mp.select_density(rows, **options), rows


def cases():
    for j, name in enumerate(["gaussian", *families.FAMILIES]):
        for i, (label, (models, searches)) in enumerate(LISTS.items()):
            crossed = itertools.product(searches, ["mdl", "bic", "aic"])
            turn = searches[j % len(searches)], CRITERIA[(i + j) % 4]
            for search, criterion in crossed if name in ("gaussian", "logistic") else [turn]:
                if not (search == "sample" and name == "bounded absolute"):
                    call = partial(regression, name, models, search=search, criterion=criterion)
                    yield f"{name}, {label}, {search}, {criterion}", call
    for name in ("gaussian", "poisson", "negative-binomial"):
        yield f"{name}, grid", partial(regression, name, mp.Linear(max_terms=1), integration="grid")
    yield "formula", formula
    yield "weights and offset", partial(formula, sample_weight=np.arange(80) % 3, offset="d", lam=2)
    yield "fixed g", partial(formula, prior=mp.Prior({"a": 0.9}, g=50))
    yield "many models", partial(table, 80, 18)
    yield "wide", partial(table, 40, 120)
    for name, criterion in itertools.product(["galaxies", "faithful"], ["mdl", "bic"]):
        yield f"density, {name}, {criterion}", partial(density, name, criterion=criterion)
    yield "density, support", partial(density, "danish", support=(1, None))
    yield "density, bases", partial(density, "galaxies", models=[], bases=["t", "gamma"], lam=2)
    for search in ("sample", "greedy"):
        options = {"models": mp.Spline(), "bases": "normal", "search": search}
        yield f"density, {search}", partial(density, "galaxies", **options)


def answers(fit, rows):
    """What a result gives without its training rows, as lists of numbers or of text."""
    models, rows = fit.models.head(model=4), rows[:3]
    found = {
        "labels": models["label"].values,
        "models": models[["weight", "bits", "loss_bits", "model_bits", "bic"]].to_dataarray(),
        "terms": np.sort(fit.terms["inclusion"].values)[-6:],
        "inputs": fit.inputs["inclusion"][:6],
        "families": fit.families["weight"],
        "coefficients": fit.coefficients.head(coefficient=4).to_dataarray(),
        "map": [fit.map.bits, *fit.map.coefficients.values[:4]],
        "quantized": [fit.quantized.bits, fit.quantized.complexity_bits],
    }
    if isinstance(fit, mp.DensitySelection):
        found["logpdf"] = [fit.logpdf(rows, use) for use in ("average", "map", "quantized")]
        if rows.ndim == 1:
            found |= {"band": fit.band(rows).to_dataarray(), "ppf": fit.ppf([0.1, 0.9])}
    else:
        offset = {"offset": 0.5} if "offset" in repr(fit) else {}
        uses = "average", "map", "median", "quantized"
        found["predictions"] = [fit.predict(rows, use, **offset) for use in uses]
        for kind in ("mean", "observation"):
            found[kind] = fit.predict_interval(rows, kind=kind, **offset).to_dataarray()
        found["sigma"] = fit.sigma or 0
    return {name: [*map(rounded, np.ravel(values).tolist())] for name, values in found.items()}


def arithmetic():
    """What decides the last bits of a sum."""
    pools = (each for each in threadpool_info() if "architecture" in each)
    kernels = {f"{each['architecture']}×{each['num_threads']}" for each in pools}
    versions = (each.__version__ for each in (np, scipy, numba))
    return " ".join([get_host_cpu_name(), *sorted(kernels), *versions])


def rounded(value):
    return value if isinstance(value, str) else float(f"{value:.8g}")


def assert_answers(found, expected, tolerance=1e-6):
    for name, values in expected.items():
        if name == "labels":
            assert found[name] == values
        else:
            np.testing.assert_allclose(found[name], values, tolerance, tolerance / 10, err_msg=name)


def write(path, recorded):
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in recorded.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    recorded = {name: answers(*call()) for name, call in cases()}
    write(HERE / "answers.json", {"arithmetic": arithmetic(), **recorded})
