"""Reads NEST's generators as currents and rates in time, or as given spikes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...checks import Flags, Floats, Integers
from ..draft import Draft, unsupported

CURRENTS = ("dc_generator", "step_current_generator", "ac_generator", "noise_generator")
RATES = ("poisson_generator", "poisson_generator_ps", "sinusoidal_poisson_generator", "inhomogeneous_poisson_generator")
GIVEN = "spike_generator"
_SIZES = {
    "dc_generator": "amplitude",
    "noise_generator": "mean",
    "poisson_generator": "rate",
    "poisson_generator_ps": "rate",
}
"""The parameter of which a generator's output is a multiple, if it has one."""
_OF_COURSE = ("start", "stop", "origin", "amplitude", "offset", "frequency", "phase", "rate", "dt")
_OF_COURSE += ("amplitude_times", "amplitude_values", "rate_times", "rate_values")  # type: ignore[assignment]
_MUST_BE_OFF = {
    "dead_time": "a Poisson process with a dead time",
    "std_mod": "noise whose size changes in time",
    "frozen": "a frozen generator",
}
_MOST_COURSES = 64


class Course(NamedTuple):
    """The output of generators through the `chosen` connections: their `sizes` times one time course, in pA or Hz."""

    chosen: Flags
    sizes: Floats
    factors: Floats | None
    generator: Mapping[str, Any]
    """The status of one of these generators."""
    arrival_ms: float
    """The time at which the output begins to reach the targets."""


class Generators:
    """Reads the output of NEST's generators. `status` has each one's status by its id. The run begins at `start_ms`."""

    def __init__(self, status: Mapping[int, Mapping[str, Any]], draft: Draft, start_ms: float) -> None:
        self.status, self._draft, self._start_ms = status, draft, start_ms

    def require_known(self, node: int) -> None:
        status = self.status[node]
        if (model := status["type_id"]) not in (*CURRENTS, *RATES, GIVEN):
            raise unsupported("an input that is no current, no Poisson train and no list of spikes", model)
        for key in (key for key in _MUST_BE_OFF if status.get(key)):
            raise unsupported(_MUST_BE_OFF[key], model, f"{key} = {status[key]}")
        if len(status.get("spike_weights", ())):
            raise unsupported("spikes with weights of their own", model)
        if not status.get("individual_spike_trains", True):
            raise unsupported("one train for all targets", model, advice="let a parrot_neuron pass its train on")

    def courses(self, source: Integers, delay_ms: Floats, size_key: str | None = None) -> Iterator[Course]:
        """Yield the connections in sets that share a time course. A delay matters only to an output that changes.

        `size_key` names the parameter that gives the sizes, in place of the one in `_SIZES`.
        """
        alike, sizes = defaultdict[str, list[int]](list), np.ones(source.max() + 1)
        for node in np.unique(source).tolist():
            status = self.status[node]
            key = size_key or _SIZES.get(status["type_id"])
            sizes[node] = status[key] if key else 1.0
            course = [np.asarray(status[name]).tolist() for name in _OF_COURSE if name in status and name != key]
            alike[repr([status["type_id"], course])].append(node)
        n_courses = 0
        for nodes in alike.values():
            status, is_theirs = self.status[nodes[0]], np.isin(source, nodes)
            is_constant = not np.ptp(self._factors(status, 0.0))
            for delay in [0.0] if is_constant else np.unique(delay_ms[is_theirs]).tolist():
                chosen, factors = is_theirs & (is_constant | (delay_ms == delay)), self._factors(status, delay)
                if (n_courses := n_courses + (not is_constant)) > _MOST_COURSES:
                    raise unsupported(f"an input with more than {_MOST_COURSES} courses in time", status["type_id"])
                size, arrival_ms = sizes[source[chosen]], status["origin"] + status["start"] + delay - self._start_ms
                if is_constant:
                    yield Course(chosen, size * factors[0], None, status, 0.0)
                else:
                    yield Course(chosen, size, factors, status, max(arrival_ms, 0.0))

    def _factors(self, status: Mapping[str, Any], delay_ms: float) -> Floats:
        """Return the time course of a generator's output as it arrives after `delay_ms`, with one factor a step.

        A steady output that is on from the start is taken to have been on before, and so does not wait for its delay.
        """
        model, step_ms = status["type_id"], self._draft.step_ms
        sent_ms = self._start_ms + self._draft.times_ms - delay_ms
        since_ms = sent_ms - status["origin"] + step_ms / 2
        was_on = model in _SIZES and status["origin"] + status["start"] <= self._start_ms
        is_on = (was_on | (since_ms > status["start"])) & (since_ms < status["stop"])
        if model in _SIZES:
            return is_on.astype(np.float64)
        if "frequency" in status:
            wave = np.sin(2e-3 * np.pi * status["frequency"] * np.round(sent_ms, 9) + np.radians(status["phase"]))
            total = status["amplitude"] * wave + status["offset" if model in CURRENTS else "rate"]
            return is_on * (total if model in CURRENTS else np.maximum(total, 0))
        kind = "amplitude" if model in CURRENTS else "rate"
        passed = np.searchsorted(status[f"{kind}_times"], sent_ms + step_ms / 2)
        return is_on * np.append(0.0, status[f"{kind}_values"])[passed]

    def spike_times_ms(self, node: int) -> Floats:
        status = self.status[node]
        times_ms = np.asarray(status["spike_times"], np.float64)
        if len(status["spike_multiplicities"]):
            times_ms = np.repeat(times_ms, np.asarray(status["spike_multiplicities"], np.int64))
        times_ms = (
            times_ms[(times_ms > status["start"]) & (times_ms <= status["stop"])] + status["origin"] - self._start_ms
        )
        return times_ms[times_ms > 0]
