"""Reads NEST's generators as currents and rates in time, or as given spikes."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...checks import Floats, Indices, Integers
from ..courses import fewest_feeds
from ..draft import Draft, Feed, unsupported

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
}


class Outlet(NamedTuple):
    """Some connections from generators, which all carry one time course. Each multiplies it by its entry in `sizes`."""

    connections: Indices
    sizes: Floats
    generator: Mapping[str, Any]
    """The status of one of these generators."""
    delay_ms: float
    is_steady: bool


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

    def feeds(self, source: Integers, delay_ms: Floats) -> Iterator[Feed]:
        """Yield the terms of generators' output through some connections, with a value in pA or Hz for each."""
        steady, changing = np.zeros(len(source)), list[Outlet]()
        for outlet in self.outlets(source, delay_ms):
            if outlet.is_steady:
                steady[outlet.connections] = outlet.sizes * self.factors_of(outlet)[0]
            else:
                changing.append(outlet)
        yield Feed(steady)
        model = self.status[source[0]]["type_id"]
        for feed in fewest_feeds(lambda k: self.factors_of(changing[k]), len(changing), self._draft, model):
            value = np.zeros(len(source))
            for outlet, size in zip(changing, feed.value, strict=True):
                value[outlet.connections] = size * outlet.sizes
            yield Feed(value, feed.factors)

    def outlets(self, source: Integers, delay_ms: Floats, size_key: str | None = None) -> Iterator[Outlet]:
        """Yield the connections in sets whose output differs only in size. A delay matters only if the output changes.

        `size_key` names the parameter that gives the sizes, in place of the one in `_SIZES`.
        """
        kinds: dict[str, int] = {}
        kind_of, sizes = np.zeros(source.max() + 1, np.int64), np.ones(source.max() + 1)
        for node in np.unique(source).tolist():
            status = self.status[node]
            key = size_key or _SIZES.get(status["type_id"])
            course = [np.asarray(status[name]).tolist() for name in _OF_COURSE if name in status and name != key]
            kind_of[node] = kinds.setdefault(repr([status["type_id"], course]), len(kinds))
            sizes[node] = status[key] if key else 1.0
        order = np.argsort(kind_of[source], kind="stable")
        for theirs in np.split(order, np.cumsum(np.bincount(kind_of[source]))[:-1]):
            status = self.status[source[theirs[0]]]
            is_steady = not np.ptp(self._factors(status, 0.0))
            for delay in [0.0] if is_steady else np.unique(delay_ms[theirs]).tolist():
                chosen = theirs if is_steady else theirs[delay_ms[theirs] == delay]
                yield Outlet(chosen, sizes[source[chosen]], status, delay, is_steady)

    def factors_of(self, outlet: Outlet) -> Floats:
        return self._factors(outlet.generator, outlet.delay_ms)

    def arrival_ms(self, outlet: Outlet) -> float:
        """Return the time at which the output begins to reach the targets."""
        start_ms = outlet.generator["origin"] + outlet.generator["start"] + outlet.delay_ms - self._start_ms
        return 0.0 if outlet.is_steady else max(start_ms, 0.0)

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
