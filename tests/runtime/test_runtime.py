"""Threads, executors, interrupts and compilation."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numba
import numpy as np
import pytest
from fresh import run_python
from samples import correlated

import mdlprior as mp
from mdlprior.runtime import arithmetic, progress, vectors, workers

FRAME = correlated(80, 23, [0.4, 0.4])


def answer(**options):
    fit = mp.select("y ~ .", data=FRAME, **options)
    tables = fit.models["weight"], fit.terms["inclusion"], fit.coefficients.to_dataarray()
    return [table.values.tobytes() for table in tables]


def test_the_answer_is_the_same_wherever_it_runs():
    expected = answer(n_jobs=1)
    assert answer(n_jobs=3) == expected
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(lambda _: answer(n_jobs=2), range(2))) == [expected] * 2
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert answer(executor=executor) == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_select():
    expected = answer(n_jobs=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(answer, kwds={"n_jobs": 2}).get(120) == expected


def test_an_interrupt_leaves_the_remaining_chunks_unrun():
    started = []

    def work(chunk):
        started.append(chunk)
        if chunk == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(workers.Workers(2).map(work, range(1000), 1000, ""))
    assert len(started) < 20


def test_progress(capsys, monkeypatch):
    answer()
    assert not capsys.readouterr().err
    answer(progress=True)
    assert "Working" in capsys.readouterr().err
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_has_viewer", lambda: True)
    mp.select_density(FRAME["y"])
    assert "Working" in capsys.readouterr().err
    answer(progress=False)
    assert not capsys.readouterr().err


def test_the_bar_shows_during_a_step_and_ends_with_an_interrupt(capsys):
    crew, seen, threads = workers.Workers(1, progress=True), [], []

    def work(chunk):
        while chunk == 2 and "2/4" not in "".join(seen) and len(seen) < 1000:
            time.sleep(0.02)
            seen.append(capsys.readouterr().err)
        threads.append(progress._BAR.get())
        if chunk == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        crew.gather(work, range(4), "Weighing")
    assert "2/4" in "".join(seen)
    assert not threads[0].is_alive()


def test_vector_exp_and_log():
    @numba.njit
    def apply(rows):
        vectors.store(rows, 0, arithmetic.exp(vectors.load(rows, 0)))
        vectors.store(rows, 1, arithmetic.log(vectors.load(rows, 1)))

    rng = np.random.default_rng(0)
    for reach in (1e-3, 1, 299):
        powers = rng.uniform(-reach, reach, vectors.LANES)
        rows = np.stack([powers, np.exp(powers)])
        apply(rows)
        np.testing.assert_allclose(rows[0], np.exp(powers), rtol=1e-15 * (1 + reach))
        np.testing.assert_allclose(rows[1], np.log(np.exp(powers)), rtol=1e-15)


SMALL_FIT = """
import mdlprior as mp, samples, sys
fit = mp.select("y ~ .", data=samples.correlated(30, 11, [1, 0.5]))
print(*fit.terms["inclusion"].values, *fit.coefficients["upper"].values)
assert not {"formulaic", "scipy.stats", "matplotlib", "arviz", "tqdm", "joblib"} & set(sys.modules)
"""


SMALL_SEARCHES = """
import mdlprior as mp, samples, warnings
from mdlprior.search.sampling import search, weak
warnings.simplefilter("ignore")
weak._ALL_WORKING, weak._working_count, search._KNOWN_MODELS = 0, lambda _: 2, 1
wide = samples.mixed().join(samples.correlated(80, 8).drop(columns="y"))
for way in (mp.Sampling(chains=2, max_sweeps=20), "branch-and-bound"):
    fit = mp.select("y ~ . + a:f", data=wide, search=way, top=3)
    print(*fit.terms["inclusion"].values, fit.quantized.bits)
"""


SMALL_DISTORTIONS = """
import families, mdlprior as mp
for name in families.FAMILIES:
    fit = families.select(name, families.drawn(name, 70, 3))
    print(*fit.coefficients["upper"].values, *fit.models["bic"].values, fit.quantized.bits)
lists = [mp.Polynomial(2), mp.Trigonometric(1, period=9), mp.Spline(1, 1)]
frame = families.drawn("poisson", 8, 1, [1])
print(*mp.select("y ~ .", data=frame, models=lists).predict(frame))
"""


SMALL_DENSITIES = """
import mdlprior as mp, numpy as np
x = np.random.default_rng(0).gamma(2, size=(2, 60))
lists = [mp.Polynomial(2), mp.Trigonometric(1, period=20)]
bases = ["gamma", "normal-mixture"]
fit = mp.select_density(x[0].round(), support=(0, 20), bases=bases, models=lists)
print(*fit.models["bits"].values[:4], *fit.logpdf(np.linspace(1, 9, 2**14))[::4000])
print(*mp.select_density(x.T, bases="normal-mixture", models=[]).models["bits"].values[:2])
fit = mp.select(x[0], np.tanh(3 * x[0] - 6) + x[1] / 9, models=mp.Network(1), search="greedy")
print(fit.map.bits, *fit.predict(x[0, :3]))
"""


@pytest.mark.parametrize(
    "code",
    [SMALL_SEARCHES, SMALL_DISTORTIONS, SMALL_DENSITIES],
    ids=["searches", "losses", "densities and networks"],
)
def test_the_kernels_agree_with_the_jit_off(code):
    runs = run_python(code), run_python(code, NUMBA_DISABLE_JIT="1")
    np.testing.assert_allclose(*(np.array(run.stdout.split(), float) for run in runs), rtol=1e-6)


def test_the_first_run_says_why_it_waits_and_agrees_with_the_jit_off(tmp_path):
    first, second = (run_python(SMALL_FIT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert "compiling" in first.stderr
    assert not second.stderr
    plain = run_python(SMALL_FIT, NUMBA_DISABLE_JIT="1")
    np.testing.assert_allclose(*(np.array(run.stdout.split(), float) for run in (first, plain)))
