"""Shares a long run of Python-bound tasks between this process and new ones.

This process works throughout, and never waits for a helper. Once the tasks have all been handed
out, it runs any whose result has not come back. So a helper that is slow to start, cannot unpickle
the work or dies costs only time, and a task's exception is raised here.

Helpers are loky's processes. Each is a new interpreter, since a fork would inherit the locks of the
user's other threads, and loky does not run the user's script again. They end with the call.
"""

import logging
import multiprocessing
import pickle
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from mdlprior.runtime.cores import one_blas_thread

_TRIAL_SECONDS = 1.0  # Long enough that loading kernels does not distort the run's pace.
_START_SECONDS = 3.0  # About what a helper needs to import the libraries and load the kernels.
_BATCH_SECONDS = 0.25  # A message can wait some 10 ms for the GIL, which is then a small share.
_POLL_SECONDS = 0.05  # Too short for a person to notice after Ctrl-C.
_IDLE_SECONDS = 60  # A helper that hears nothing for so long has lost its parent, and exits.


def share[Result](
    work: Callable[[int], Result], count: int, cores: int
) -> Generator[tuple[int, Result]]:
    """Each `(task, work(task))` for the tasks in `range(count)`, as they finish."""
    run, start = _Run(work, count), time.monotonic()
    # A daemon, such as a Dask worker, may not have children.
    may_start = cores > 1 and not multiprocessing.current_process().daemon
    # The last bits of a matrix product depend on the number of threads, so all use one.
    with one_blas_thread(), ExitStack() as cleanup:
        for done, pair in enumerate(run.results(), 1):
            yield pair
            elapsed = time.monotonic() - start
            if may_start and elapsed >= _TRIAL_SECONDS:
                seconds_left = elapsed / done * (count - done)
                helpers = int(min(cores - 1, count - done - 1, seconds_left / _START_SECONDS))
                if helpers > 0:
                    may_start = False
                    with _optional():
                        cleanup.enter_context(run.helped(helpers))


class _Run[Result]:
    """The tasks and their results. The threads that feed the helpers share the two queues."""

    def __init__(self, work: Callable[[int], Result], count: int) -> None:
        self.work, self.count = work, count
        self.unclaimed = deque(range(count))
        self.returned: deque[tuple[int, Result]] = deque()
        self.finished: dict[int, Result] = {}
        self.ended = threading.Event()

    def results(self) -> Iterator[tuple[int, Result]]:
        missing = (task for task in range(self.count) if task not in self.finished)
        while len(self.finished) < self.count:
            if self.returned:
                task, result = self.returned.popleft()
            else:
                [task] = self._claim(1) or [next(missing)]
                result = self.work(task)
            if task not in self.finished:
                self.finished[task] = result
                yield task, result

    @contextmanager
    def helped(self, helpers: int) -> Iterator[None]:
        """The work travels in a file, so it is pickled once and no message can fill a pipe."""
        import cloudpickle

        with (
            tempfile.TemporaryDirectory(prefix="mdlprior-") as folder,
            ThreadPoolExecutor(helpers) as threads,
        ):
            path = Path(folder) / "work.pickle"
            with path.open("wb") as file:
                cloudpickle.dump(self.work, file)
            try:
                for _ in range(helpers):
                    threads.submit(self._feed_helper, path)
                yield
            finally:
                self.ended.set()

    def _feed_helper(self, path: Path) -> None:
        with _optional(), _helper() as helper:
            import joblib

            # Work that reads state which did not travel, such as a global generator, stays here.
            [(_, repeated)] = self._ask(helper, path, [0])
            if joblib.hash(repeated) != joblib.hash(self.finished[0]):
                raise RuntimeError("The work gives another result in another process.")
            size = 1
            while not self.ended.is_set() and (tasks := self._claim(size)):
                start = time.monotonic()
                self.returned.extend(self._ask(helper, path, tasks))
                if time.monotonic() - start < _BATCH_SECONDS:
                    size *= 2

    def _ask(self, helper: Executor, path: Path, tasks: list[int]) -> list[tuple[int, Result]]:
        future: Future[list[tuple[int, Result]]] = helper.submit(_run_batch, path, tasks)
        while not wait([future], _POLL_SECONDS).done:
            if self.ended.is_set():
                raise CancelledError
        return future.result()

    def _claim(self, most: int) -> list[int]:
        tasks: list[int] = []
        with suppress(IndexError):
            while len(tasks) < most:
                tasks.append(self.unclaimed.popleft())
        return tasks


@contextmanager
def _helper() -> Iterator[Executor]:
    """One process. It ignores Ctrl-C, which a terminal sends to it too, and is killed from here."""
    from joblib.externals.loky import ProcessPoolExecutor

    helper = ProcessPoolExecutor(
        1,
        timeout=_IDLE_SECONDS,
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    try:
        yield helper
    finally:
        helper.shutdown(kill_workers=True)


@contextmanager
def _optional() -> Iterator[None]:
    """Around a step that the run can do without."""
    try:
        yield
    except CancelledError:
        pass
    except Exception as error:
        logging.getLogger("mdlprior").info("The run goes on without a helper process: %r", error)


def _run_batch[Result](path: Path, tasks: list[int]) -> list[tuple[int, Result]]:
    """This is what a helper runs."""
    work = _load(path)
    with one_blas_thread():
        return [(task, work(task)) for task in tasks]


@cache
def _load(path: Path) -> Callable:
    with path.open("rb") as file:
        return pickle.load(file)
