"""One bar for a whole call. A thread draws it, so it appears on time however long a step lasts."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

_QUIET_SECONDS = 2.0  # A shorter call ends before anyone wonders, so it shows no bar.
_REDRAW_SECONDS = 0.25  # Often enough to look alive, and seldom enough for a notebook's output.
_UNCOUNTED = "{desc}{elapsed}"


@dataclass(eq=False)
class _Stage:
    label: str
    total: int | None = None
    done: int = 0


class _Bar(threading.Thread):
    def __init__(self, delay: float) -> None:
        super().__init__(daemon=True)
        self.delay, self.ended = delay, threading.Event()
        self.stage = self.idle = _Stage("Working")

    def run(self) -> None:
        if self.delay and self.ended.wait(self.delay):
            return
        from tqdm import tqdm

        shown = self.idle
        with tqdm(desc=f"{shown.label}: ", leave=False, unit="chunk", bar_format=_UNCOUNTED) as bar:
            while not self.ended.is_set():
                if (stage := self.stage) is not shown:
                    shown, bar.total, bar.initial = stage, stage.total, stage.done
                    bar.bar_format = None if stage.total else _UNCOUNTED
                    bar.set_description(stage.label, refresh=False)
                    bar.reset()
                bar.n = stage.done
                bar.refresh()
                self.ended.wait(_REDRAW_SECONDS)


_BAR: ContextVar[_Bar | None] = ContextVar("bar", default=None)


@contextmanager
def watched(progress: bool | str) -> Iterator[None]:
    """Around a public call. One within another shares its bar."""
    is_auto = progress == "auto"
    if _BAR.get() or not (_has_viewer() if is_auto else progress):
        yield
        return
    bar = _Bar(_QUIET_SECONDS * is_auto)
    bar.start()
    token = _BAR.set(bar)
    try:
        yield
    finally:
        _BAR.reset(token)
        bar.ended.set()
        bar.join()


def counting[Step](steps: Iterator[Step], total: int | None, label: str) -> Iterator[Step]:
    """Pass steps on, and count them on the call's bar, if it has one."""
    if (bar := _BAR.get()) is None:
        yield from steps
        return
    outer, stage = bar.stage, _Stage(label, total)
    bar.stage = stage
    for step in steps:
        stage.done += 1
        yield step
    bar.stage = outer


def _has_viewer() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
