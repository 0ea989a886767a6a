"""Runs short chunks of work on threads or on a user's executor, with a progress bar.

Each call makes its own pool, so calls from several threads, and after a fork, are safe. Results
come back in order, so they do not depend on the number of workers. The calling thread only ever
waits for one short chunk, so Ctrl-C stops a run promptly.
"""

import multiprocessing
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import (
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from mdlprior.messages import check_integer
from mdlprior.runtime.progress import counting, watched

_EXECUTOR_BACKLOG = 256
_PARCELS, _LARGEST_PARCEL = 48, 32
_PARCEL_SECONDS = 0.04
_THREAD = threading.local()


@dataclass(frozen=True)
class Workers:
    """Where chunks run, and whether their progress shows."""

    n_jobs: int | None = None
    executor: Executor | None = None
    progress: bool | str = "auto"

    def __post_init__(self) -> None:
        if self.n_jobs not in (None, -1):
            check_integer("n_jobs", self.n_jobs, 1)
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor: {self.executor!r}.")
        if self.progress not in ("auto", True, False):
            raise ValueError(f"progress must be 'auto', True or False, not {self.progress!r}.")

    def local(self) -> Workers:
        """The same settings without the executor, for work whose data should not travel."""
        return Workers(self.n_jobs, None, self.progress)

    def silent(self) -> Workers:
        """The same without a bar, for the rounds of a job that has its own."""
        return Workers(self.n_jobs, self.executor, False)

    def map[Chunk, Result](
        self, work: Callable[[Chunk], Result], chunks: Iterable[Chunk], total: int, label: str
    ) -> Iterator[Result]:
        """`work(chunk)` for each of about `total` chunks, in order."""
        if total <= 1 and self.executor is None:
            return map(work, chunks)
        return self._shared(work, chunks, total, label)

    def _shared[Chunk, Result](
        self, work: Callable[[Chunk], Result], chunks: Iterable[Chunk], total: int, label: str
    ) -> Iterator[Result]:
        with ExitStack() as cleanup:
            threads = min(self._threads(), total)
            if self.executor is not None:
                size = min(total // _PARCELS + 1, _LARGEST_PARCEL)
                results = _in_parcels(self.executor, work, chunks, size, _EXECUTOR_BACKLOG)
            elif threads > 1:
                halt = threading.Event()
                pool = cleanup.enter_context(
                    ThreadPoolExecutor(
                        threads, initializer=setattr, initargs=(_THREAD, "halt", halt)
                    )
                )
                cleanup.callback(halt.set)
                results = _in_order(pool, work, chunks, 3 * threads)
            else:
                results = (work(chunk) for chunk in chunks)
            cleanup.enter_context(closing(results))
            yield from self.track(results, total, label)

    def forked[Chunk, Result](
        self, work: Callable[[Chunk], Result], chunks: Sequence[Chunk], label: str
    ) -> Iterator[Result]:
        """Like `map`, for work that spends its time in Python, which threads cannot share.

        The first chunk runs here, so that the forks inherit compiled kernels, and `work` itself.
        """
        count = min(self._threads(), len(chunks) - 1)
        if (
            self.executor
            or count < 2
            or sys.platform != "linux"
            or multiprocessing.current_process().daemon
        ):
            yield from self.map(work, chunks, len(chunks), label)
            return
        start, first = time.monotonic(), work(chunks[0])
        # Each message to a fork takes the cores' time too, so quick chunks travel together.
        size = min(_PARCEL_SECONDS / (time.monotonic() - start + 1e-6), len(chunks) / 16 / count)
        yield first
        context = multiprocessing.get_context("fork")
        with (
            ProcessPoolExecutor(count, context, _inherit, (work,)) as pool,
            closing(_in_parcels(pool, _inherited, chunks[1:], int(size), 2 * count)) as results,
        ):
            yield from self.track(results, len(chunks) - 1, label)

    def track[Result](
        self, steps: Iterator[Result], total: int | None, label: str
    ) -> Iterator[Result]:
        return counting(steps, total, label) if self.progress else steps

    def watched(self) -> AbstractContextManager[None]:
        return watched(self.progress)

    def gather[Chunk, Result](
        self, work: Callable[[Chunk], Result], chunks: Sequence[Chunk], label: str
    ) -> list[Result]:
        """`map`, for a call that is nothing more, and that is often a single quick chunk."""
        if len(chunks) <= 1:
            return list(map(work, chunks))
        with self.watched():
            return list(self.map(work, chunks, len(chunks), label))

    def _threads(self) -> int:
        if self.n_jobs is None or self.n_jobs == -1:
            return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return self.n_jobs


QUIET = Workers(1, progress=False)


def _inherit(work: Callable) -> None:
    """The forks already fill the cores, so their linear algebra keeps to one thread each."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    _THREAD.work = work


def _inherited(chunk: Any) -> Any:
    return _THREAD.work(chunk)


def checkpoint() -> None:
    """A long chunk calls this now and then, so that it ends soon after its caller has left."""
    if hasattr(_THREAD, "halt") and _THREAD.halt.is_set():
        raise CancelledError


def _in_order[Chunk, Result](
    executor: Executor, work: Callable[[Chunk], Result], chunks: Iterable[Chunk], backlog: int
) -> Generator[Result]:
    """Like `Executor.map`, but with a bounded number of chunks submitted at a time."""
    pending: deque[Future[Result]] = deque()
    try:
        for chunk in chunks:
            pending.append(executor.submit(work, chunk))
            if len(pending) >= backlog:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _in_parcels[Chunk, Result](
    executor: Executor,
    work: Callable[[Chunk], Result],
    chunks: Iterable[Chunk],
    size: int,
    backlog: int,
) -> Generator[Result]:
    """`work` travels with each submission, so about `size` chunks share one."""
    rest = iter(chunks)
    parcels = iter(lambda: list(islice(rest, max(size, 1))), [])
    with closing(_in_order(executor, partial(_each, work), parcels, backlog)) as results:
        for parcel in results:
            yield from parcel


def _each[Chunk, Result](work: Callable[[Chunk], Result], chunks: list[Chunk]) -> list[Result]:
    return [work(chunk) for chunk in chunks]
