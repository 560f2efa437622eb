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
"""Routine steps are reported no more often than this, so a quick job leaves no line."""


class _Relay(logging.Handler):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show(record.getMessage())


class Progress:
    """Reports what is being done, if `shown`. Each line begins with the `label`, such as the name of a network."""

    def __init__(self, shown: bool, label: str = "", job: bars.Progress | None = None) -> None:
        self.shown, self._label, self._job = shown, label, job
        self._console = job.console if job else Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._quiet_since = time.monotonic()

    def under(self, label: str) -> "Progress":
        return Progress(self.shown, f"{self._label}{label}: ", self._job)

    @contextmanager
    def one_job(self) -> Iterator["Progress"]:
        """Yield a `Progress` whose stages take turns in one bar, and leave no line in a log."""
        with self._bar("", None) as bar:
            yield Progress(self.shown, self._label, bar)

    @property
    def announces(self) -> bool:
        """Whether a simulation prints its plan. In a terminal, the networks of one job show only the bar."""
        return self.shown and not (self._job and self._label and self._console.is_terminal)

    def say(self, message: str) -> None:
        if self.shown:
            self._console.print(self._label + message)

    def say_now_and_then(self, message: str) -> None:
        """Print the message, unless the last such line, or the start of the stage, was only a few seconds ago."""
        if time.monotonic() > self._quiet_since + _SECONDS_A_LINE:
            self.say(message)
            self._quiet_since = time.monotonic()

    def notice(self, message: str) -> None:
        """Print a message that the user must see. If progress is not shown, it becomes a Python warning."""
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
        self._quiet_since = time.monotonic()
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
        """Show the steps that the theories log."""
        if not self.shown:
            yield
            return
        level = _THEORY_LOG.level

        def show(step: str) -> None:
            if self._console.is_terminal:
                bar.update(bar.task_ids[0], description=f"{self._label}predicting: {step}")
            elif not self._job:
                self.say_now_and_then(f"predicting: {step}")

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
    """Put a range of seconds into words. Either end may be NaN, if it is unknown."""

    def text(seconds: float) -> str:
        size, unit = (1, "s") if seconds < 100 else (60, "min") if seconds < 6000 else (3600, "h")
        return f"{float(f'{seconds / size:.2g}'):,g} {unit}"

    if math.isnan(most):
        return "unknown" if math.isnan(least) else f"more than {text(least)}"
    return f"about {text(least)}" if text(least) == text(most) else f"about {text(least)} to {text(most)}"
