"""How many cores a call may use."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from mdlprior.messages import check_integer

# joblib sets both in its workers, to each one's share of the cores. Dask sets the second.
_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")
_MOST_JOBS = 2**31  # Beyond any machine.


def check_n_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None:
        check_integer("n_jobs", n_jobs, -_MOST_JOBS)
    if n_jobs == 0:
        raise ValueError("n_jobs cannot be 0. Use 1 for one core, or -1 for all of them.")


def count_cores(n_jobs: int | None) -> int:
    """A number means what it does in joblib. None is as many as the environment allows."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    import joblib  # Only now, since a small fit never asks.

    available = joblib.cpu_count()  # It knows of affinity and of cgroup quotas.
    if n_jobs is not None:
        return max(available + 1 + n_jobs, 1)
    limits = [os.environ.get(name, "") for name in _THREAD_LIMITS]
    return min([available, *(int(limit) for limit in limits if limit.isdecimal() and int(limit))])


class _BlasLimit:
    """The limit holds for the whole process, so the last of its holders to leave lifts it."""

    def __init__(self) -> None:
        self.lock, self.holders, self.limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        from threadpoolctl import threadpool_limits

        with self.lock:
            if not self.holders:
                self.limit.enter_context(threadpool_limits(1, "blas"))
            self.holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if not self.holders:
                    self.limit.close()


one_blas_thread = _BlasLimit().held
