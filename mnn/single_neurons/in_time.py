"""The statistics of a circuit with a protocol, for each condition and read."""

from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.decisions import decision_statistics
from ...sim.model import Circuit
from ..results.readout import readout_fields, sampled_readout
from .doubts import Findings
from .timeline import Timeline

_MOST_COURSE_VALUES = 2_000_000


class Course(NamedTuple):
    """What a theory finds for one condition: mean spikes `[step, neuron]`, and count covariances `[read, N, N]`."""

    spikes: Floats
    covariance: Floats
    finite: bool
    readouts: Floats | None = None
    """`[read, row, path]`: the readout of each path, if paths were sampled."""


class Courses(NamedTuple):
    """What a theory finds for all conditions of a protocol. `commits` says that the trials part ways."""

    timeline: Timeline
    conditions: list[Course]
    n_paths: int = 0
    commits: bool = False
    reaction_times_ms: Floats | None = None
    """`[path, condition, row]`: the winning row's reaction time, and NaN for the others. It needs a bound."""


def statistics_in_time(circuit: Circuit, found: Courses) -> tuple[dict[str, Any], Findings]:
    """Return the fields of a `Prediction` under a protocol, and the findings that its doubts need."""
    timeline, courses, n_conditions = found.timeline, found.conditions, len(found.conditions)
    # Just after its input falls, the lag of `response` (rate_table.py) can give a neuron a negative rate.
    rate_hz = np.maximum([timeline.in_read @ one.spikes for one in courses], 0) * 1000 / circuit.window_ms
    covariance = np.nan_to_num(np.array([one.covariance for one in courses]), posinf=1e30, neginf=-1e30)
    fields: dict[str, Any] = readout_fields(circuit, rate_hz, covariance)
    if circuit.readout is not None and found.n_paths:
        fields |= sampled_readout(circuit.readout, np.array([one.readouts for one in courses]))
    if circuit.bound is not None and (times_ms := found.reaction_times_ms) is not None:
        fields["decision"] = decision_statistics(times_ms, circuit.bound) | {"n_paths": len(times_ms)}
    stride = 1 + n_conditions * timeline.n_steps * circuit.n_neurons // _MOST_COURSE_VALUES
    shown = slice(timeline.first_coupled, None, stride)
    finite = all(one.finite for one in courses)
    fields |= {
        "stable": finite,
        "n_paths": found.n_paths,
        "rate_hz": rate_hz,
        "count_covariance": covariance,
        "course_ms": (timeline.edges_ms[:-1] + timeline.step_ms / 2)[shown],
        "course_rate_hz": np.maximum([one.spikes[shown] for one in courses], 0) * 1000 / timeline.step_ms,
    }
    cues = [timeline.in_read @ timeline.drives(k) * timeline.step_ms / circuit.window_ms for k in range(n_conditions)]
    return fields, Findings(timeline.connectivity, cues=np.vstack(cues) - timeline.background, commits=found.commits)
