"""The spikes of one trial, and their counts in windows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import checks
from .checks import Floats
from .units import without_unit

Counts = NDArray[np.signedinteger[Any]]

_ROUNDING = 4 * float(np.finfo(np.float64).eps)


def rounded_up(times: Floats) -> checks.Floats:
    """Return the latest value that each time may have had before it was rounded to its dtype, such as float32."""
    times = np.asarray(times)
    rounding = max(_ROUNDING, float(np.finfo(times.dtype).eps) if times.dtype.kind == "f" else 0.0)
    return times + np.abs(times, dtype=np.float64) * rounding


def window_index(times: Any, window: float, start: float = 0.0) -> NDArray[np.int64]:
    """Return the index of the window that each time falls in.

    A time that lies on an edge, to within its rounding error, belongs to the later window.

    >>> window_index([0.3, 0.6, 0.7], 0.1)
    array([3, 6, 7])
    """
    return np.floor((rounded_up(times) - (start - abs(start) * _ROUNDING)) / window).astype(np.int64)


@dataclass(frozen=True, kw_only=True, eq=False)
class Spikes:
    """The spikes of one trial: neuron `neuron[k]`, counted from 0, fired at `time_ms[k]`, from 0 to `duration_ms`.

    Attributes:
        neuron: The neuron that fired each spike.
        time_ms: The time of each spike.
        n_neurons: The number of neurons in the network, silent ones included.
        duration_ms: The length of the trial.
    """

    neuron: NDArray[np.int32]
    time_ms: NDArray[np.floating]
    n_neurons: int
    duration_ms: float

    def __post_init__(self) -> None:
        for name in ("time_ms", "duration_ms"):
            object.__setattr__(self, name, without_unit(name, getattr(self, name)))

    def counts_before(self, ends_ms: Any, window_ms: float) -> Counts:
        """Spike counts, `[window, neuron]`, in windows that end at the rising times `ends_ms` and do not overlap."""
        ends = np.append(checks.real_array("ends_ms", ends_ms), np.inf)
        window_ms = without_unit("window_ms", window_ms)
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
