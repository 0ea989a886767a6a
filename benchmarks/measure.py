"""Workloads, timers and peers."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
ROOT = HERE.parent


class MissingPeerError(Exception):
    pass


class Row(NamedTuple):
    """A figure, and the range that its target allows."""

    job: str
    detail: str
    figure: float
    unit: str = "×"
    least: float | None = None
    most: float | None = None


def subsets(rng, n, p, n_true, size=0.5):
    """Columns with correlation 0.5^|i − j|, a response with unit noise, and its true slopes."""
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = 0.5 * X[:, j - 1] + np.sqrt(0.75) * X[:, j]
    slopes = np.zeros(p)
    signs = rng.choice([-size, size], n_true)
    slopes[rng.choice(p, n_true, replace=False)] = signs * rng.uniform(0.9, 1.1, n_true)
    return X, X @ slopes + rng.standard_normal(n), slopes


def as_frame(X, y, *_):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def seconds(call, repeats=5):
    """The median time, after one call to warm up."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def show(time_taken):
    return f"{time_taken:.3g} s" if time_taken >= 1 else f"{1000 * time_taken:.3g} ms"


def r_peer(job, frame, repeats=3):
    """An R package's time, measured inside R, and its answer."""
    if not shutil.which("Rscript"):
        raise MissingPeerError("R")
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(table := Path(folder) / "table.csv", index=False)
        command = ["Rscript", HERE / "peers.R", job, table, str(repeats)]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 3:
        raise MissingPeerError(job.split(":")[0])
    done.check_returncode()
    result = json.loads(done.stdout)
    return result["seconds"], np.array(result["answer"])


def new_process(code, environment=None):
    """Run Python code, and return what it prints."""
    command = [sys.executable, "-c", code]
    options = {"capture_output": True, "text": True, "check": True, "cwd": HERE}
    return subprocess.run(command, env=environment, **options).stdout


def peak_megabytes(code):
    """The largest resident size of a new process that runs this code, on Linux."""
    status = new_process(f"{code}\nprint(open('/proc/self/status').read())")
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
