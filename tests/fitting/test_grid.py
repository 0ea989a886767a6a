"""The quantized grid, against a point-by-point evaluation on the raw rows."""

import itertools

import naive
import numpy as np
import pytest
from samples import correlated, load, weights_by_terms
from scipy import linalg, special, stats

import mdlprior as mp


def brute_force(frame, model, g, lam, reach=6):
    """The bits, coefficients and indices of every point near a model's best, without its name."""
    y, n, spacing = frame["y"].to_numpy(), len(frame), 2 * np.sqrt(lam)
    X = frame[list(model)].to_numpy()
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    whiten = linalg.fractional_matrix_power(standard.T @ standard / n, -0.5) if model else np.eye(0)
    basis = standard @ whiten
    exponent = round(np.log2(y.std()))
    scale = 2.0**exponent
    steps = round(y.mean() / scale)
    header = sum(np.log(1.5 * (abs(k) + 1) * (abs(k) + 2)) for k in (exponent, steps))
    offsets = np.array(list(itertools.product(range(-reach, reach + 1), repeat=len(model) + 1)))
    sigma_step, rows = spacing / np.sqrt(2 * n), []
    for sigma_index in range(round(-2.5 / sigma_step), round(2.5 / sigma_step)):
        sigma = scale * np.exp(sigma_index * sigma_step)
        step = spacing * sigma / np.sqrt(n)
        centres = np.append(y.mean() - steps * scale, basis.T @ y / n * g / (g + lam)) / step
        indices = np.rint(centres) + offsets
        levels, slopes = steps * scale + indices[:, :1] * step, indices[:, 1:] * step
        loss = -stats.norm.logpdf(y, levels + slopes @ basis.T, sigma).sum(axis=1)
        code = header - np.log(sigma_step / 40) - np.log(step / (32 * scale))
        code -= (stats.norm.logpdf(indices[:, 1:] * spacing, 0, np.sqrt(g)) + np.log(spacing)).sum(
            1
        )
        raw = slopes @ whiten / X.std(axis=0)
        bits = (loss / lam + code) / np.log(2)
        rows.append(np.column_stack([bits, levels[:, 0] - raw @ X.mean(axis=0), raw, indices]))
    return np.vstack(rows)


@pytest.mark.parametrize(("seed", "lam"), [(0, 1), (1, 1), (2, 2), (3, 1)])
def test_grid_sums_and_the_best_point(seed, lam):
    frame, g = correlated(30, 2, [0.7, 0.4], seed), 30
    options = {"prior": mp.Prior("uniform", g), "lam": lam, "integration": "grid"}
    fit = mp.select("y ~ .", data=frame, **options)
    grids = {model: brute_force(frame, model, g, lam) for model in naive.subsets(["x0", "x1"])}
    for model, bits in zip(weights_by_terms(fit), fit.models["bits"].values, strict=True):
        points = grids[tuple(sorted(model))][:, 0] + 2
        assert bits == pytest.approx(-special.logsumexp(-points * np.log(2)) / np.log(2), abs=1e-6)

    winner = min(grids, key=lambda model: grids[model][:, 0].min())
    bits, *rest = grids[winner][grids[winner][:, 0].argmin()]
    point = fit.quantized
    assert (point.terms, point.is_proven) == (list(winner), True)
    assert point.bits == pytest.approx(bits + 2, abs=1e-6)
    np.testing.assert_allclose([*point.coefficients, *point.indices], rest, atol=1e-9)
    loss = -stats.norm.logpdf(frame["y"], fit.predict(frame, "quantized"), point.sigma).sum()
    assert point.bits - point.complexity_bits == pytest.approx(loss / lam / np.log(2))


@pytest.mark.parametrize("options", [{}, {"lam": 2}, {"prior": mp.Prior(g=1)}])
def test_the_closed_form_is_near_the_grid_sum(options):
    frame = correlated(60, 6, [1, 0, 0.5])
    closed, summed = (
        mp.select("y ~ .", data=frame, integration=way, **options).models.sortby("label")
        for way in ("auto", "grid")
    )
    gaps = abs(closed["bits"].values - summed["bits"].values) * np.log(2)
    assert gaps.max() > 0
    assert np.all(
        gaps < (0.015 if not options.get("prior") else 0.02) * (closed["n_params"].values + 1)
    )


def test_the_best_point_is_the_least_over_all_models():
    differences = 0
    for seed in range(8):
        fit = mp.select("y ~ .", data=correlated(40, 5, [0.5, 0.4, 0.3], seed), top=32)
        least = [float(fit.grid(model).min()) for model in range(32)]
        assert fit.quantized.bits == pytest.approx(min(least))
        assert np.all(least > fit.models["bits"].values)
        differences += fit.quantized.terms != fit.map.terms
    assert differences


def test_grid_shows_the_points_around_the_best():
    fit = mp.select("y ~ Ed + Po1 + Ineq", data=load("uscrime_log"))
    grid = fit.grid(axes=["Ineq", "log(sigma)"])
    assert grid.dims == ("Ineq", "log(sigma)")
    assert grid.values[5, 5] == grid.values.min()
    assert fit.grid().dims == tuple(fit.map.terms[:2])
    for arguments, message in [
        ((99,), "row of"),
        ((0, (0, 9)), "position 9"),
        ((0, ["ed"]), "'Ed'"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.grid(*arguments)


def test_the_best_point_of_a_trillion_rows():
    fit = mp.select("y ~ .", data=correlated(30, 3, [1]), sample_weight=1e11)
    np.testing.assert_allclose(fit.quantized.coefficients, fit.map.coefficients, atol=1e-5)


def test_bits_add_up_and_set_the_weights():
    for criterion in ("mdl", "bic"):
        models = mp.select("y ~ .", data=correlated(50, 5, [1]), criterion=criterion).models
        masses = 2.0 ** -(models["bits"] - models["bits"][0])
        np.testing.assert_allclose(models["weight"], masses / masses.sum())
        assert np.all(models["loss_bits"] >= -models["log_likelihood"] / np.log(2) - 1e-9)
        assert np.all(models["parameter_bits"] > 0)
    np.testing.assert_allclose(models["bits"], models["bic"] / 2 / np.log(2) + 5)
