"""The spikes of one trial, and their counts in windows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import checks

Counts = NDArray[np.int32]


def window_index(times: Any, window: float) -> NDArray[np.int64]:
    """The window that each time falls in. A time on an edge, within its own rounding, opens the next.

    >>> window_index([0.3, 0.6, 0.7], 0.1)
    array([3, 6, 7])
    """
    times = np.asarray(times)
    rounding = 4 * np.finfo(np.float64).eps
    if times.dtype.kind == "f":
        rounding = max(rounding, np.finfo(times.dtype).eps)
    return np.floor(times.astype(np.float64) / window * (1 + float(rounding))).astype(np.int64)


@dataclass(frozen=True, kw_only=True, eq=False)
class Spikes:
    """Neuron `neuron[k]`, counted from 0, fired at `time_ms[k]`, between 0 and `duration_ms`."""

    neuron: NDArray[np.int32]
    time_ms: NDArray[np.floating]
    n_neurons: int
    duration_ms: float

    def counts_before(self, ends_ms: Any, window_ms: float) -> Counts:
        """Spike counts, `[window, neuron]`, in windows that end at the rising times `ends_ms` and do not overlap."""
        ends = np.append(ends_ms, np.inf)
        window = np.searchsorted(ends, self.time_ms, side="right")
        return self._tally(window, self.time_ms >= ends[window] - window_ms, len(ends) - 1)

    def _tally(self, window: Any, kept: Any, n_windows: int) -> Counts:
        counts = np.bincount((window * self.n_neurons + self.neuron)[kept], minlength=n_windows * self.n_neurons)
        return counts.reshape(n_windows, self.n_neurons).astype(np.int32)

    def counts(self, window_ms: float) -> Counts:
        """Spike counts, `[window, neuron]`. An incomplete last window is left out."""
        window_ms = checks.positive("window_ms", window_ms)
        n_windows = int(window_index(self.duration_ms, window_ms))
        window = window_index(self.time_ms, window_ms)
        return self._tally(window, window < n_windows, n_windows)
