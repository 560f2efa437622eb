"""The records that the kernel reads and writes. Senders are numbered as populations, then sources, then cues."""

from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats, Indices
from .carried import MOST_VARIABLES

BLOCK = 16
"""The kernels process this many numbers at once. A state fills whole blocks, with one entry left for the spike."""
DRIVE_SCALE = 3.0
"""The drive's axis is linear up to about this many SDs of the voltage from the threshold, and logarithmic beyond."""

SENDER = np.dtype(
    [
        ("size", "f8"),
        ("rate", "f8"),  # of a source, per step
        ("given", "i8"),  # the column of a source's given spikes, or -1
        ("inputs", "f8", 4),  # of a population, without its couplings
        ("first_carried", "i8"),
        ("stop_carried", "i8"),
        ("tau_ms", "f8"),
        ("noise_offset", "f8"),
        ("low", "f8", 4),
        ("high", "f8", 4),
        ("origin", "f8", 4),  # the first node of each axis
        # The remaining fields have one entry for Table.log_chance, and one for Table.rows.
        ("start", "i8", 2),
        ("per_unit", "f8", (2, 4)),  # nodes in one unit of each axis
        ("last_cell", "f8", (2, 4)),
        ("strides", "i8", (2, 4)),
    ]
)
CUE = np.dtype(
    [
        ("noise_sd", "f8"),
        ("leader", "i8"),  # the cue that draws its noise
        ("least", "f8"),
        ("source", "i8"),  # the sender whose rate it adds to, or -1
    ]
)
CARRIED = np.dtype(
    [
        ("kind", "i8"),
        ("slot", "i8"),  # of a count: whether it serves the even or the odd reads
        ("n", "i8"),
        ("first", "i8"),  # the place of its first variable
        ("resting", "f8"),  # what a spike releases before the synapses start
        ("numbers", "f8", 4),
        ("start", "f8", MOST_VARIABLES),
        ("decay", "f8", (MOST_VARIABLES, MOST_VARIABLES + 1)),  # the constant is in the last column
        ("is_mixing", "?"),
    ]
)
LINE = np.dtype(
    [
        ("outlet", "i8"),  # the index of the carried variables whose release feeds the line; cues follow those
        ("opens", "i8"),  # the first step whose spikes it takes
        ("steady", "f8"),  # what it was sent in each step before the first
        ("feedback", "f8", 2),
        ("first_lag", "i8"),
        ("first_tap", "i8"),
        ("stop_tap", "i8"),
    ]
)
COUPLING = np.dtype([("line", "i8"), ("target", "i8"), ("gains", "f8", 4)])

LOWEST, HIGHEST, SUM, BEYOND, LASTING = range(5)
"""The statistics that a run records for each input of each population, along the last axis of `Found.seen`.

BEYOND counts the steps with an input outside the table, each weighted by its spikes. LASTING is the lowest value of the
drive after smoothing over about 20 ms.
"""


class Records(NamedTuple):
    """A network as the kernel reads it. The first five fields are arrays of the record types above."""

    senders: Any
    cues: Any
    carried: Any
    lines: Any
    couplings: Any
    taps: Floats
    tables: Floats
    n_populations: int
    width: int
    wakes: int
    """The step at which gates and plastic synapses start to change. Until then they stay at rest."""
    step_ms: float


class Schedule(NamedTuple):
    """What happens in each step of one condition. Every array has the steps along its first axis."""

    cue_values: Floats
    cue_shares: Floats
    """The time within the step for which each cue is on, in ms."""
    cue_draws: Any
    """Whether each cue's noise is drawn again."""
    given_spikes: Floats
    opening: Floats
    """The extra share of each population that is made to fire, to impose a start rate."""
    in_window: Floats
    """The share of the step that lies in the window of an even read, and of an odd one."""
    reads: Indices
    """The indices of the even and the odd read to which `in_window` refers."""
    echo_steps: Indices
    """The number of steps since the reference step of SPIKE_ECHO, or -1 before the first one."""


class Scratch(NamedTuple):
    """The working memory of one path."""

    work: Floats
    """A table's row, six temporary states, the populations' averages and the covariances, in single precision."""
    means: Floats
    outlets: Floats
    noises: Floats
    rings: Floats
    """A ring buffer for each line, with what the line was sent in the last steps."""
    outputs: Floats
    inputs: Floats
    logs: Floats
    """A flat view of `inputs`. Each step turns the inputs into logarithms, which are the coordinates in the tables."""
    nodes: Indices
    weights: Floats
    chances: Floats
    drives: Floats
    """Each population's drive, smoothed in time."""
    given: Floats
    """The means of a set of carried variables among the neurons that fire, then their excess over the means of all."""
    jumps: Floats


class Found(NamedTuple):
    """The results of a batch of paths.

    Every array but `seen` has the populations along its last axis. Those without an axis of paths are summed over the
    paths.
    """

    fired: Floats
    """`[path, step]`: the share of the neurons that fired."""
    within: Floats
    """`[path, read]`: the variance of the counts among the neurons."""
    expected: Floats
    """`[step]`: the share that was expected to fire."""
    ages: Floats
    """`[step]`: the mean number of steps since a neuron's last spike."""
    echoes: Floats
    """`[lag in steps]`: the autocovariance of a neuron's spikes, from SPIKE_ECHO."""
    seen: Floats
    """`[population, input, statistic]`, for the statistics LOWEST to LASTING."""
