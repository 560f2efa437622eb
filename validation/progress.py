"""Progress on standard error: a bar in a terminal, and plain lines in a log."""

import logging
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from rich import progress as bars
from rich.console import Console

T = TypeVar("T")

_THEORY_LOG = logging.getLogger("spikemoments.mnn")
_SECONDS_A_LINE = 3.0
"""A log gets the theory's steps no more often than this, so a quick prediction leaves none."""


class _Relay(logging.Handler):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show(record.getMessage())


class Progress:
    """Says what is being done, if `shown`, under a `label` such as the name of a network."""

    def __init__(self, shown: bool, label: str = "", job: bars.Progress | None = None) -> None:
        self.shown, self._label, self._job = shown, label, job
        self._console = job.console if job else Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

    def under(self, label: str) -> "Progress":
        return Progress(self.shown, f"{self._label}{label}: ", self._job)

    @contextmanager
    def one_job(self) -> Iterator["Progress"]:
        """The stages of a job take turns in one bar, and leave no line in a log."""
        with self._bar("", None) as bar:
            yield Progress(self.shown, self._label, bar)

    @property
    def announces(self) -> bool:
        """Whether a plan is said. In a terminal, the parts of a job have the bar alone."""
        return self.shown and not (self._job and self._label and self._console.is_terminal)

    def say(self, message: str) -> None:
        if self.shown:
            self._console.print(self._label + message)

    def notice(self, message: str) -> None:
        """Something that the user must hear of, with or without progress."""
        if self.shown:
            self._console.print(message)
        else:
            warnings.warn(message, stacklevel=2)

    def stage(self, text: str, total: int | None = None) -> AbstractContextManager[bars.Progress]:
        if not self._console.is_terminal and not self._job:
            self.say(text)
        return self._bar(text, total)

    @contextmanager
    def _bar(self, text: str, total: int | None) -> Iterator[bars.Progress]:
        if self._job:
            self._job.remove_task(self._job.task_ids[0])
            self._job.add_task(self._label + text, total=total)
            yield self._job
            return
        live = self.shown and self._console.is_terminal
        columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn())
        bar = bars.Progress(*columns, console=self._console, transient=True, disable=not live)
        bar.add_task(self._label + text, total=total)
        if not live:
            yield bar
            return
        with bar:
            yield bar

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """Shows the steps that the theories log."""
        if not self.shown:
            yield
            return
        last_line, level = time.monotonic(), _THEORY_LOG.level

        def show(step: str) -> None:
            nonlocal last_line
            if self._console.is_terminal:
                bar.update(bar.task_ids[0], description=f"{self._label}predicting: {step}")
            elif not self._job and time.monotonic() > last_line + _SECONDS_A_LINE:
                self.say(f"predicting: {step}")
                last_line = time.monotonic()

        with self._bar("predicting", None) as bar:
            _THEORY_LOG.addHandler(relay := _Relay(show))
            _THEORY_LOG.setLevel(logging.INFO)
            try:
                yield
            finally:
                _THEORY_LOG.removeHandler(relay)
                _THEORY_LOG.setLevel(level)

    def track(self, text: str, items: Iterable[T], total: int) -> Iterator[T]:
        with self.stage(text, total) as bar:
            for item in items:
                yield item
                bar.advance(bar.task_ids[0])


def time_span(least: float, most: float) -> str:
    """For a range of seconds, of which either end may be NaN."""

    def text(seconds: float) -> str:
        size, unit = (1, "s") if seconds < 100 else (60, "min") if seconds < 6000 else (3600, "h")
        return f"{float(f'{seconds / size:.2g}'):,g} {unit}"

    if math.isnan(most):
        return "unknown" if math.isnan(least) else f"more than {text(least)}"
    return f"about {text(least)}" if text(least) == text(most) else f"about {text(least)} to {text(most)}"
