"""The records that the kernel reads. Its senders are the populations, then the sources, and then the cues."""

from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats, Indices
from .carried import MOST_VARIABLES

BLOCK = 16
"""The kernels take so many numbers at once. A state has whole blocks, with one place left for the spike."""
DRIVE_SCALE = 3.0
"""The drive's axis is even up to about this many SDs of the voltage from the threshold, and logarithmic beyond."""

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
        # The rest is given for the table of rates, and for that of rows.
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
        ("outlet", "i8"),  # the carried variables whose release it takes; after those, a cue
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
"""What a run tells of each input of each population.

BEYOND counts the steps outside the table, by their spikes. LASTING is the lowest drive that lasted some 20 ms.
"""


class Records(NamedTuple):
    """A network. The first five are arrays of the records above."""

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
    """The step from which gates and plastic synapses leave their rest."""
    step_ms: float


class Schedule(NamedTuple):
    """One condition. Each has the steps along a first axis."""

    cue_values: Floats
    cue_shares: Floats
    """The time within the step for which each cue is on, in ms."""
    cue_draws: Any
    """Whether each cue's noise is drawn again."""
    given_spikes: Floats
    opening: Floats
    """The share of each population that is made to fire."""
    in_window: Floats
    """The share of the step that lies in the window of an even read, and of an odd one."""
    reads: Indices
    """Which reads those are."""
    echo_steps: Indices
    """The steps since the echo began, or -1."""


class Scratch(NamedTuple):
    work: Floats
    """It holds a table's row, six states, the populations' averages and the covariances, in single precision."""
    means: Floats
    outlets: Floats
    noises: Floats
    rings: Floats
    """What each line was sent in the last steps."""
    outputs: Floats
    inputs: Floats
    logs: Floats
    """The same memory as `inputs`, in one row. Each step turns them into the logarithms that the tables' axes are."""
    nodes: Indices
    weights: Floats
    chances: Floats
    drives: Floats
    """Each population's drive, smoothed in time."""
    given: Floats
    """The means of some variables among the neurons that fire, and then their excess over the means of all."""
    jumps: Floats


class Found(NamedTuple):
    """All have the populations along a last axis, except `seen`. Those without an axis of paths are sums over them."""

    fired: Floats
    """`[path, step]`: the share of the neurons that fired."""
    within: Floats
    """`[path, read]`: the variance of the counts among the neurons."""
    expected: Floats
    """`[step]`: the share that was expected to fire."""
    ages: Floats
    echoes: Floats
    seen: Floats
    """`[population, input, what]`."""
