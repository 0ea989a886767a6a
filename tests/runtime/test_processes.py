"""Replications in helper processes, and the number of cores."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import psutil
import pytest
from samples import correlated
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import mdlprior as mp
from mdlprior.runtime import cores, processes
from mdlprior.runtime.workers import Workers

PATIENCE = 120  # Seconds, after which a wait is taken for a hang.


@pytest.fixture
def eager(monkeypatch):
    """Helpers start after the first task, and no fork is allowed."""
    monkeypatch.setattr(processes, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr(processes, "_START_SECONDS", 1e-9)
    monkeypatch.delattr(os, "fork", raising=False)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def helpers_of(process):
    return [each for each in process.children() if "popen_loky" in " ".join(each.cmdline())]


@pytest.fixture
def helped(eager, monkeypatch):
    """This process pauses until a helper has sent results. It lists the runs where one did."""
    results, runs = processes._Run.results, []

    def patient_results(run):
        for done, pair in enumerate(results(run)):
            yield pair
            if done == 0 and threading.active_count() > threads:
                wait_for(lambda: run.returned)
                runs.append(run)

    threads = threading.active_count()
    monkeypatch.setattr(processes._Run, "results", patient_results)
    return runs


def test_a_short_run_starts_no_process(monkeypatch):
    monkeypatch.setattr(processes._Run, "helped", lambda *_: pytest.fail("A helper started."))
    assert Workers(2).in_processes(abs, 50, "") == list(range(50))


def test_a_study_on_polars_is_the_same_with_a_helper(helped):
    import polars as pl

    def inputs(n, rng):
        table = pl.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n)})
        return table.lazy().with_columns(c=pl.col("a") * pl.col("b")).sort("a").collect()

    one, two = (
        mp.risk_study(lambda X: stats.norm(X["a"].to_numpy()), [30, 50], inputs, 4, n_jobs=count)
        for count in (1, 2)
    )
    assert len(helped) == 1
    assert one.identical(two)
    assert not helpers_of(psutil.Process())


def test_risk_is_the_same_with_a_helper(helped):
    rows = correlated(60, 4, [1])
    one, two = (mp.select("y ~ np.sin(x1) + .", data=rows, n_jobs=n).risk(8) for n in (1, 2))
    assert len(helped) == 1
    assert one.identical(two)


class Unloadable:
    def __reduce__(self):
        return int, ("It pickles, and then fails to load.",)


@pytest.mark.parametrize(
    "trouble", ["TypeError", "fails to load", "another result", "Terminated", "ZeroDivision"]
)
def test_work_that_a_helper_cannot_do_is_done_here(trouble, eager, caplog):
    caplog.set_level(logging.INFO, "mdlprior")
    parent, given_up = os.getpid(), lambda: trouble in caplog.text
    baggage = {"TypeError": threading.Lock(), "fails to load": Unloadable()}.get(trouble)

    def work(task, baggage=baggage):
        if os.getpid() == parent:
            return task
        if task and trouble == "Terminated":
            os._exit(1)
        return -1 if trouble == "another result" else task and task / 0

    found = []
    for pair in processes.share(work, 6, 2):
        found.append(pair)
        if len(found) == 2:
            wait_for(given_up)
    assert sorted(found) == [(task, task) for task in range(6)]


def test_a_tasks_exception_is_raised_and_ends_the_helpers(eager):
    with pytest.raises(ZeroDivisionError):
        Workers(2).in_processes(lambda task: 1 / (task - 3), 9, "")
    assert not helpers_of(psutil.Process())


UNGUARDED_SCRIPT = """
import os, pathlib, signal, sys, time
from mdlprior.runtime.workers import Workers
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
print("started", flush=True)
parent, flag = os.getpid(), pathlib.Path(sys.argv[1])

def work(task):
    if task and os.getpid() != parent:
        flag.touch()
        time.sleep(1000)
    time.sleep(0.05)

try:
    Workers(2).in_processes(work, 10**5, "")
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_ctrl_c_ends_a_busy_helper_of_a_script_without_a_main_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    command = [sys.executable, script, tmp_path / "busy"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            wait_for((tmp_path / "busy").exists)
            [helper] = helpers_of(psutil.Process(process.pid))
        finally:
            os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
        assert process.communicate(timeout=PATIENCE) == ("started\ninterrupted\n", "")
    assert not helper.is_running()


def nested_run():
    """The default number of cores, and the answer of a run that would like a helper."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processes, "_TRIAL_SECONDS", 0)
        patch.setattr(processes, "_START_SECONDS", 1e-9)
        return cores.count_cores(None), Workers(2).in_processes(lambda task: task**2, 4, "")


def test_a_joblib_worker_keeps_to_its_share_of_the_cores(monkeypatch):
    for name in cores._THREAD_LIMITS:
        monkeypatch.delenv(name, raising=False)
    share = max(joblib.cpu_count() // 2, 1)
    assert joblib.Parallel(2)([joblib.delayed(nested_run)()]) == [(share, [0, 1, 4, 9])]
    joblib.externals.loky.get_reusable_executor().shutdown()


def test_a_dask_worker_can_replicate():
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        assert client.submit(nested_run).result(PATIENCE)[1] == [0, 1, 4, 9]


@pytest.mark.parametrize(
    ("n_jobs", "limit", "expected"),
    [
        (None, "", 8),
        (None, "3", 3),
        (None, "99", 8),
        (None, "0", 8),
        (-1, "3", 8),
        (-2, "", 7),
        (-99, "", 1),
        (12, "3", 12),
    ],
)
def test_the_number_of_cores(n_jobs, limit, expected, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)  # As under a quota.
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert cores.count_cores(Workers(n_jobs).n_jobs) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity")
def test_affinity_limits_the_cores():
    def pinned():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Of this thread alone.
        return cores.count_cores(None), cores.count_cores(-1)

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(pinned).result() == (1, 1)


def test_overlapping_runs_restore_the_blas_threads():
    def counts():
        np.ones((2, 2)) @ np.ones(2)
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = counts()
        first, second = (processes.share(abs, 2, 1) for _ in range(2))
        next(first), next(second), first.close()
        assert counts() <= {1}
        second.close()
        assert counts() == before
