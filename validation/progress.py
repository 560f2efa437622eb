"""Progress on standard error: a bar in a terminal, and plain lines in a log."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich import progress as bars
from rich.console import Console

T = TypeVar("T")


class Progress:
    """Says what is being done, if `shown`, under a `label` such as the name of a network."""

    def __init__(self, shown: bool, label: str = "") -> None:
        self._shown, self._label = shown, label
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

    def under(self, label: str) -> "Progress":
        return Progress(self._shown, f"{self._label}{label}: ")

    def say(self, message: str) -> None:
        if self._shown:
            self._console.print(self._label + message)

    def notice(self, message: str) -> None:
        """Something that the user must hear of, with or without progress."""
        if self._shown:
            self._console.print(message)
        else:
            warnings.warn(message, stacklevel=2)

    @contextmanager
    def stage(self, text: str, total: int | None = None) -> Iterator[bars.Progress]:
        live = self._shown and self._console.is_terminal
        if self._shown and not live:
            self._console.print(self._label + text)
        columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn())
        bar = bars.Progress(*columns, console=self._console, transient=True, disable=not live)
        bar.add_task(self._label + text, total=total)
        if not live:
            yield bar
            return
        with bar:
            yield bar

    def track(self, text: str, items: Iterable[T], total: int) -> Iterator[T]:
        with self.stage(text, total) as bar:
            for item in items:
                yield item
                bar.advance(bar.task_ids[0])
