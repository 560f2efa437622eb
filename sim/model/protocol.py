"""A trial in time: cues, and the windows in which counts are read."""

from dataclasses import dataclass

import numpy as np

from .. import checks
from ..checks import Floats, PerNeuron
from ..errors import InputError
from .part import Part


@dataclass(frozen=True, kw_only=True, eq=False)
class Cue(Part):
    """Extra `mean` input from `start_ms` to `stop_ms`: a number, one value a neuron, or one such row a condition."""

    start_ms: float
    stop_ms: float
    mean: PerNeuron

    def __post_init__(self) -> None:
        self._set("start_ms", checks.non_negative("start_ms", self.start_ms))
        self._set("stop_ms", checks.number("stop_ms", self.stop_ms))
        checks.require("stop_ms", self.stop_ms, self.stop_ms > self.start_ms, f"after start_ms ({self.start_ms:g})")
        mean = checks.frozen_array("mean", self.mean)
        if mean.ndim > 2 or mean.size == 0:
            raise InputError(f"mean has shape {mean.shape}, but must be a number, a row, or one row a condition")
        self._set("mean", mean if mean.ndim else float(mean))


@dataclass(frozen=True, kw_only=True, eq=False)
class Protocol(Part):
    """A trial in time. The neurons fire on their own until the synapses start, `settle_ms` before time 0.

    The `cues` add input for a while, and counts are read in windows that end at each of `read_ms`. A delay is the time
    between a cue and a read.
    """

    read_ms: Floats
    cues: tuple[Cue, ...] = ()
    settle_ms: float = 0.0

    def __post_init__(self) -> None:
        self._set("settle_ms", checks.non_negative("protocol.settle_ms", self.settle_ms))
        reads = np.atleast_1d(checks.frozen_array("protocol.read_ms", self.read_ms))
        if reads.ndim > 1 or not reads.size:
            raise InputError("protocol.read_ms must be a time, or a list of times")
        checks.require("protocol.read_ms", reads, (reads > 0) & (reads <= 1e5), "above 0, and at most 100,000")
        self._set("read_ms", reads)
        if not isinstance(self.cues, list | tuple) or not all(isinstance(cue, Cue) for cue in self.cues):
            raise InputError("protocol.cues must be a list of cues")
        self._set("cues", tuple(self.cues))
        for k, cue in enumerate(self.cues):
            key, start, free = f"protocol.cues[{k}]", cue.start_ms, self.cues[k - 1].stop_ms if k else 0.0
            checks.require(f"{key}.start_ms", start, start >= free, f"{free:g} or later: cues may not overlap")
            checks.require(f"{key}.start_ms", start, start < reads.max(), f"before the last read ({reads.max():g})")
            if (rows := len(np.atleast_2d(cue.mean))) not in (1, self.n_conditions):
                raise InputError(f"{key}.mean has {rows} rows, but another cue has {self.n_conditions} conditions")

    @property
    def n_conditions(self) -> int:
        return max((len(np.atleast_2d(cue.mean)) for cue in self.cues), default=1)
