"""Density estimation."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from measure import ROOT, Row, r_peer, seconds, show
from scipy import stats
from truths import FREE, IN_OUR_FAMILIES, OUTSIDE, PLANES

import mdlprior as mp

REPEATS = 20


def estimate(x, support=FREE):
    fit = mp.select_density(x, support=support, n_jobs=1)
    fit.pdf(x[:100])
    return fit


def peer(job, samples, places, support=FREE, repeats=0):
    """Its time for all the samples, and each one's density at the places."""
    tables = [pd.DataFrame(each).assign(y=i) for i, each in enumerate([places, *samples])]
    frame = pd.concat(tables).assign(low=support[0], high=support[1])
    time_taken, values = r_peer(job, frame, repeats)
    return time_taken, values.reshape(len(samples), -1)


def hellinger(truth, estimates, cells):
    """The mean over the fits that succeeded. Mass outside the cells counts in full."""
    errors = (np.sqrt(truth) - np.sqrt(estimates.clip(0))) ** 2 @ cells
    errors += np.maximum(1 - estimates @ cells - 1e-3, 0)
    return errors[estimates.max(axis=1) > 0].mean()


def accuracy(rng):
    errors = {}
    for name, (truth, support) in (IN_OUR_FAMILIES | OUTSIDE).items():
        many = np.sort(truth.rvs(10**5, rng))
        low, high = many[[0, -1]] + np.array([-3, 3]) * many.std()
        ends = [own if end is None else end for own, end in zip((low, high), support, strict=True)]
        edges = np.union1d(many[::200], np.linspace(*ends, 1000))
        x = (edges[1:] + edges[:-1]) / 2
        for n in (300, 3000):
            samples = [truth.rvs(n, rng) for _ in range(REPEATS)]
            fits = [np.array([estimate(each, support).pdf(x) for each in samples])]
            fits += [peer(job, samples, x, support)[1] for job in ("logspline", "mclust")]
            errors[name, n] = [hellinger(truth.pdf(x), each, np.diff(edges)) for each in fits]
    table = pd.DataFrame(errors, index=["ours", "logspline", "mclust"]).T
    ratios = table.ours / table[["logspline", "mclust"]].min(axis=1)
    detail = f"{len(IN_OUR_FAMILIES | OUTSIDE)} truths, n = 300 and 3,000"
    overall = stats.gmean(table.ours / table.logspline)
    yield Row("Squared Hellinger error over logspline's", detail, overall, "", most=0.4)
    job = "Over the better of logspline and mclust"
    outside = stats.gmean(ratios.loc[list(OUTSIDE)])
    yield Row(job, f"The {len(OUTSIDE)} truths outside our families", outside, "", most=0.8)
    yield Row(
        job, "The worst case: {}, n = {:,}".format(*ratios.idxmax()), ratios.max(), "", most=1.5
    )


def planes(rng):
    figures = []
    for name, plane in PLANES.items():
        many, ratios = plane.draw(rng, 20_000), []
        lines = np.linspace(
            *np.quantile(many, [1e-4, 1 - 1e-4], axis=0) + np.array([[-1], [1]]), 120
        ).T
        places = np.reshape(np.meshgrid(*lines), (2, -1)).T
        cells = np.full(len(places), np.prod(lines[:, 1] - lines[:, 0]))
        error = partial(hellinger, plane.pdf(*places.T), cells=cells)
        for n, count in ((300, 8), (1000, 4)):
            samples = [plane.draw(rng, n) for _ in range(count)]
            ours = error(np.array([estimate(each).pdf(places) for each in samples]))
            ratios.append([ours / error(peer(job, samples, places)[1]) for job in ("mclust", "ks")])
        detail = "n = 300: {:.2f} of mclust's, {:.2f} of ks's; n = 1,000: {:.2f}, {:.2f}"
        figures.append(stats.gmean(ratios).max())
        yield Row(f"Two variables, {name}", detail.format(*np.ravel(ratios)), figures[-1], "")
    job = "Two variables: error over the better of mclust and ks"
    yield Row(job, "Those above", stats.gmean(figures), "", most=1)


def log_scores(rng):
    for name, support in (("faithful", FREE), ("galaxies", FREE), ("danish", (1, None))):
        x = pd.read_csv(next(ROOT.glob(f"*/data/{name}.csv"))).iloc[:, 0].to_numpy(float)
        folds, scores = rng.permutation(len(x)) % 10, []
        for fold in range(10):
            known, new = x[folds != fold], x[folds == fold]
            theirs = peer("logspline", [known], new, support)[1][0]
            if theirs.any():  # A fold that logspline cannot fit counts for neither.
                scores.append([estimate(known, support).logpdf(new), np.log(theirs.clip(1e-12))])
        ours, theirs = np.hstack(scores)
        detail = f"Standard error of the paired differences {stats.sem(ours - theirs):.2g}"
        job = f"Cross-validated log score less logspline's, {name}"
        yield Row(job, detail, np.mean(ours - theirs), "", least=-round(stats.sem(theirs), 3))


def speed(rng):
    truths = IN_OUR_FAMILIES | OUTSIDE
    for job, n, repeats, least in (("mclust", 1000, 3, 4), ("logspline", 10**5, 1, 2)):
        times = {}
        for name, (truth, support) in truths.items():
            x = rng.permutation(truth.rvs(n, rng))
            times[name] = (
                peer(job, [x], x[:100], support, repeats)[0],
                seconds(partial(estimate, x, support), 3),
            )
        ratios = pd.Series({name: theirs / ours for name, (theirs, ours) in times.items()})
        theirs, ours = stats.gmean(list(times.values()))
        worst = f"the least is {ratios.min():.2g}× ({ratios.idxmin()})"
        detail = f"{show(ours)}; {job} {show(theirs)}; {worst}"
        yield Row(f"Fit and `pdf`, n = {n:,}", detail, theirs / ours, least=least)


def scale(rng):
    for name in ("normal", "two gammas"):
        x = rng.permutation((IN_OUR_FAMILIES | OUTSIDE)[name][0].rvs(10**7, rng))
        ours, theirs = seconds(partial(estimate, x), 3), seconds(partial(np.sort, x), 3)
        detail = f"{show(ours)}; `np.sort` {show(theirs)}"
        yield Row(f"n = 10⁷, {name}", detail, ours / theirs, "× the time", most=5)
        tracemalloc.start()
        estimate(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Row(
            f"n = 10⁷, {name}",
            "Peak, beside the data's own",
            peak / x.nbytes,
            "× the memory",
            most=3,
        )
        fits = iter([estimate(x[:1000]) for _ in range(4)])
        ours = seconds(lambda fits=fits, x=x: next(fits).logpdf(x[: 10**6]), 3)
        theirs = seconds(partial(stats.norm.logpdf, x[: 10**6]))
        detail = f"{show(ours)}, as a first call; `norm.logpdf` {show(theirs)}"
        yield Row(f"`logpdf` of 10⁶ points, {name}", detail, ours / theirs, "× the time", most=10)


JOBS = [speed, scale, log_scores, planes, accuracy]
