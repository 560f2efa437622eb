"""A trial in time: cues, and the windows in which counts are read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..checks import Floats, PerNeuron
from ..errors import InputError
from ..units import unit_of_key, without_unit
from .courses import CONSTANT, Course, Table, checked_course
from .features import Feature
from .inputs import HIGHEST_SOURCE_RATE_HZ, Poisson
from .part import Part, part_from


@dataclass(frozen=True, kw_only=True, eq=False)
class CueNoise(Part):
    """Noise on a cue: a normal number with this `sd` is added to its value, and is drawn again every `every_ms`.

    Each trial draws its own numbers. All the cue's neurons get the same number, unless `shared` is false.
    """

    sd: float
    every_ms: float
    shared: bool = True

    def __post_init__(self) -> None:
        self._set("sd", checks.non_negative("sd", self.sd))
        self._set("every_ms", every_ms := checks.number("every_ms", self.every_ms))
        checks.require("every_ms", every_ms, every_ms >= 0.5, "0.5 or more; for faster noise, give input.std")
        self._set("shared", checks.flag("shared", self.shared))


@dataclass(frozen=True, kw_only=True, eq=False)
class Cue(Part):
    """Extra input from `start_ms` to `stop_ms`. Cues that overlap add up.

    A cue's value is given as one of `mean`, `poisson.rate_hz` and `rate_hz`. It is a number, one value per neuron, or
    one row per condition, and a row may be a single number. The value is multiplied by the `course`, and then the
    `noise` is added. A rate below 0 counts as 0.

    Attributes:
        start_ms: The time at which it begins.
        stop_ms: The time at which it ends.
        mean: Extra mean input, in mV/ms.
        poisson: In place of `mean`, a `Poisson` drive that each neuron receives independently.
        population: The population that gets `mean` or `poisson`. By default all neurons do.
        source: In place of `mean`, `poisson` and `population`, a source whose rate the cue changes.
        rate_hz: What is added to the rate of that source.
        course: `"ramp"` for a line from 0 to 1, `{"sine_hz": 10}`, or `{"times_ms": [0, 50], "factors": [0, 1]}`.
            Its times count from the cue's start.
        noise: `{"sd": 4, "every_ms": 50}` adds a normal number in the value's unit, drawn again at that interval in
            each trial. With `"shared": False` each neuron draws its own.
    """

    start_ms: float
    stop_ms: float
    mean: Any = None
    poisson: Poisson | None = None
    population: str | None = None
    source: str | None = None
    rate_hz: Any = None
    course: Course | str | None = None
    noise: CueNoise | None = None

    def __post_init__(self) -> None:
        self._set("start_ms", checks.non_negative("start_ms", self.start_ms))
        self._set("stop_ms", checks.number("stop_ms", self.stop_ms))
        checks.require("stop_ms", self.stop_ms, self.stop_ms > self.start_ms, f"after start_ms ({self.start_ms:g})")
        self._check_value()
        for name in (name for name in ("population", "source") if getattr(self, name) is not None):
            checks.require_name(name, getattr(self, name))
        if self.course is not None:
            self._set("course", checked_course(self.course))
        if isinstance(noise := self.noise, Mapping) and "sd" in noise:
            noise = {**noise, "sd": without_unit("noise.sd", noise["sd"], unit_of_key(self.value_key))}
        if noise is not None:
            self._set("noise", part_from(CueNoise, "noise", noise))

    def _check_value(self) -> None:
        given = [name for name in ("mean", "poisson", "rate_hz") if getattr(self, name) is not None]
        if not given:
            raise InputError("mean is missing; poisson, or a source with its rate_hz, may stand in its place")
        if len(given) > 1:
            raise InputError(
                f"{' and '.join(given)} are given together, but a cue takes only one of them; give each its own cue"
            )
        if (self.source is None) != (self.rate_hz is None):
            raise InputError("rate_hz is added to the rate of a source, so give source and rate_hz together")
        if self.source is not None and self.population is not None:
            raise InputError("population does not apply to a source, whose projections say whom it reaches")
        if self.poisson is not None:
            self._set("poisson", part_from(Poisson, "poisson", self.poisson))
        else:
            self._set(given[0], value := checks.per_condition(given[0], getattr(self, given[0])))
        if self.rate_hz is not None:
            checks.require("rate_hz", value, value <= HIGHEST_SOURCE_RATE_HZ, f"at most {HIGHEST_SOURCE_RATE_HZ:,.0f}")

    @property
    def value_key(self) -> str:
        """The key under which the value is given."""
        return "mean" if self.mean is not None else "rate_hz" if self.poisson is None else "poisson.rate_hz"

    @property
    def value(self) -> PerNeuron:
        return getattr(self, self.value_key) if self.poisson is None else self.poisson.rate_hz

    @property
    def time_course(self) -> Course:
        if isinstance(self.course, str):
            return Table(times_ms=np.array([0, self.stop_ms - self.start_ms]), factors=np.arange(2))
        return self.course or CONSTANT

    @property
    def n_draws(self) -> int:
        """How often its noise is drawn in a trial."""
        return 0 if self.noise is None else math.ceil((self.stop_ms - self.start_ms) / self.noise.every_ms - 1e-9)

    @property
    def features(self) -> list[Feature]:
        return [Feature.RATE_CUES] * (self.mean is None) + [Feature.CUE_NOISE] * (self.noise is not None)

    def mean_factors(self, edges_ms: Floats) -> Floats:
        """Return the mean of the cue's time course between each two successive `edges_ms`. Outside the cue it is 0.

        >>> Cue(start_ms=10, stop_ms=20, mean=1, course="ramp").mean_factors(np.array([0, 10, 15, 25]))
        array([0.   , 0.25 , 0.375])
        """
        since_ms = np.clip(edges_ms, self.start_ms, self.stop_ms) - self.start_ms
        return np.diff(self.time_course.integral(since_ms)) / np.diff(edges_ms)


@dataclass(frozen=True, kw_only=True, eq=False)
class Protocol(Part):
    """The timed inputs of a trial, and the times at which its counts are read.

    The neurons fire uncoupled until the synapses between them start, `settle_ms` before time 0. The `cues` add input
    for a while, and counts are read in windows that end at each of `read_ms`. The delay of a memory task is the time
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
            key, start = f"protocol.cues[{k}]", cue.start_ms
            checks.require(f"{key}.start_ms", start, start < reads.max(), f"before the last read ({reads.max():g})")
            if (rows := len(np.atleast_2d(cue.value))) not in (1, self.n_conditions):
                raise InputError(
                    f"{key}.{cue.value_key} has {rows} rows, but another cue has {self.n_conditions} conditions"
                )

    @property
    def n_conditions(self) -> int:
        return max((len(np.atleast_2d(cue.value)) for cue in self.cues), default=1)
