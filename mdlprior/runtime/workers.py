"""Runs short chunks of work on threads or on a user's executor, with a progress bar.

Each call makes its own pool, so calls from several threads, and after a fork, are safe. Results
come back in order, so they do not depend on the number of workers. The calling thread only ever
waits for one short chunk, so Ctrl-C stops a run promptly.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import batched

from mdlprior.runtime import processes
from mdlprior.runtime.cores import check_n_jobs, count_cores
from mdlprior.runtime.progress import counting, watched

_EXECUTOR_BACKLOG = 256  # Submissions in flight: enough for a large cluster, in bounded memory.
_THREAD_BACKLOG = 3  # For each thread, so that one slow chunk does not leave the others idle.
_PARCELS = 48  # Each carries the data, so a job is cut only finely enough to balance its workers.
_LARGEST_PARCEL = 32  # Chunks. A parcel that has begun cannot be cancelled, so it stays short.
_THREAD = threading.local()


@dataclass(frozen=True)
class Workers:
    """Where chunks run, and whether their progress shows."""

    n_jobs: int | None = None
    executor: Executor | None = None
    progress: bool | str = "auto"

    def __post_init__(self) -> None:
        check_n_jobs(self.n_jobs)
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
            if self.executor is not None:
                size = min(total // _PARCELS + 1, _LARGEST_PARCEL)
                results = _in_parcels(self.executor, work, chunks, size)
            elif (threads := min(count_cores(self.n_jobs), total)) > 1:
                halt = threading.Event()
                share_halt = partial(setattr, _THREAD, "halt", halt)
                pool = cleanup.enter_context(ThreadPoolExecutor(threads, initializer=share_halt))
                cleanup.callback(halt.set)
                results = _in_order(pool, work, chunks, _THREAD_BACKLOG * threads)
            else:
                results = (work(chunk) for chunk in chunks)
            cleanup.enter_context(closing(results))
            yield from self.track(results, total, label)

    def in_processes[Result](
        self, work: Callable[[int], Result], count: int, label: str
    ) -> list[Result]:
        """`work` of each of `range(count)`, where it runs in Python, which threads cannot share."""
        if self.executor is not None:
            return list(self.map(work, range(count), count, label))
        with closing(processes.share(work, count, count_cores(self.n_jobs))) as pairs:
            results = dict(self.track(pairs, count, label))
        return [results[task] for task in range(count)]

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


QUIET = Workers(1, progress=False)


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
    executor: Executor, work: Callable[[Chunk], Result], chunks: Iterable[Chunk], size: int
) -> Generator[Result]:
    """`work` travels with each submission, so about `size` chunks share one."""
    parcels = batched(chunks, size, strict=False)
    with closing(_in_order(executor, partial(_each, work), parcels, _EXECUTOR_BACKLOG)) as results:
        for parcel in results:
            yield from parcel


def _each[Chunk, Result](work: Callable[[Chunk], Result], chunks: Iterable[Chunk]) -> list[Result]:
    return [work(chunk) for chunk in chunks]
