"""Tables of the reduced equations (reduction.py) over a neuron's four inputs, solved at a few nodes and splined."""

import hashlib
import io
import itertools
import logging
import math
import zipfile
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from ...sim.cache import cache_folder
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.files import write_atomically
from ..numerics.threads import map_in_threads
from .chain import Chain, Noise, Reach, StateSpace
from .layout import BLOCK, DRIVE_SCALE
from .neuron_type import CONDUCTANCE, DRIVE, FAST, SLOW, NeuronType
from .reduction import Projection, damped, noise_gain, observables_of, projection_of

_LOG = logging.getLogger(__name__)

_SPACINGS = (0.2, 0.35, 0.6, 0.6)
"""The greatest distances between the solved nodes, along each axis."""
_NARROW = 0.08
"""An axis shorter than this gets only two nodes, with linear interpolation between them."""
_ROW_STEPS, _RATE_STEPS, _MOST_RATES = (4, 2, 2, 2), (16, 8, 8, 8), 2_000_000
"""The splined tables divide each solved interval into this many parts, along each axis."""
_NOISE_OFFSET = 0.05
"""The axis of a noise is logarithmic above this share of the highest power, so that it can begin at 0."""
_RESOLVED_CHANCE = 1e-9
_N_SAMPLED_INPUTS = 12
_HORIZON_TAUS = 4
"""The longest horizon of the observables, in time constants of the membrane."""


class Resolution(NamedTuple):
    n_observables: int
    fineness: float
    """The relative density of the nodes, in the chain's grid and along the drive's axis of the table."""

    @property
    def width(self) -> int:
        return BLOCK * math.ceil((self.n_observables + 1) / BLOCK)


class Ranges(NamedTuple):
    """The lowest and highest values of the four inputs.

    The drive is given as the distance of the mean free voltage above the threshold, in SDs of that voltage.
    """

    low: tuple[float, ...]
    high: tuple[float, ...]
    lasting_drive: float = -math.inf
    """The lowest drive for which the observables are chosen. Lower drives are too brief for the voltages to follow."""

    @property
    def ends(self) -> Floats:
        return np.array([self.low, self.high])

    @property
    def noise_offset(self) -> float:
        return _NOISE_OFFSET * (self.high[FAST] + self.high[SLOW])

    def coordinates(self, inputs: Floats) -> Floats:
        """Return the table coordinates of `inputs[..., input]`. The kernel's `_place` must use the same mapping."""
        noises = np.log(inputs[..., FAST:] + self.noise_offset)
        return np.concatenate([np.arcsinh(inputs[..., :1] / DRIVE_SCALE), np.log(inputs[..., 1:FAST]), noises], axis=-1)

    def inputs(self, coordinates: Floats) -> Floats:
        noises = np.maximum(np.exp(coordinates[..., FAST:]) - self.noise_offset, 0)
        return np.concatenate(
            [DRIVE_SCALE * np.sinh(coordinates[..., :1]), np.exp(coordinates[..., 1:FAST]), noises], -1
        )

    def axes(self, fineness: float, has_slow_noise: bool) -> list[Floats]:
        """Return the coordinates, along each axis, of the nodes at which the chain is solved.

        The drive gets more nodes if the chain is small (it has no slow noise) and the other axes have few.
        """
        axes: list[Floats] = []
        for axis, (low, high) in reversed(list(enumerate(self.coordinates(self.ends).T))):
            spacing = _SPACINGS[axis]
            if axis == DRIVE:
                spacing /= fineness * (1 if has_slow_noise else max(3 / math.sqrt(math.prod(map(len, axes))), 1))
            n_intervals = max(math.ceil((high - low) / spacing - 1e-6), 1 if high - low < _NARROW else 2)
            axes.insert(0, np.linspace(low, high, n_intervals + 1 if high > low else 1))
        return axes


class Table(NamedTuple):
    """The coefficients of the reduced equations. Both arrays begin with one axis for each of the four inputs."""

    log_chance: Floats
    """The logarithm of p0."""
    rows: Floats
    """At each node: T and c in blocks, then m0, k and the mean after a spike, and a last block for the count's noise.

    That block starts with the square root of the share of a count's variance that the averages do not explain.
    """


def chain_at(space: StateSpace, inputs: Floats, step_ms: float, noise: Noise | None = None) -> Chain:
    drive = inputs[DRIVE] * space.neuron.voltage_sd(*inputs[CONDUCTANCE:]) * inputs[CONDUCTANCE]
    return Chain(space, noise or Noise(space, *inputs[FAST:]), float(drive), inputs[CONDUCTANCE], step_ms)


def space_for(neuron: NeuronType, ranges: Ranges, fineness: float) -> StateSpace:
    low, high = ranges.low, ranges.high
    least = float(neuron.voltage_sd(high[CONDUCTANCE], *low[FAST:]))
    most = float(neuron.voltage_sd(low[CONDUCTANCE], *high[FAST:]))
    return StateSpace(neuron, Reach((min(low[DRIVE], 0) - 4) * most, least, most, low[SLOW], high[SLOW]), fineness)


def work_for(neuron: NeuronType, ranges: Ranges, resolution: Resolution) -> float:
    """Estimate the work of solving a table, in units of which about 5e7 take a second."""
    space, n_inputs = (
        space_for(neuron, ranges, resolution.fineness),
        math.prod(map(len, ranges.axes(resolution.fineness, bool(neuron.slow)))),
    )
    return n_inputs * space.size * (len(space.currents) + 5) * (resolution.n_observables + 20)


@lru_cache(maxsize=16)
def table_for(neuron: NeuronType, ranges: Ranges, resolution: Resolution, step_ms: float) -> Table:
    """Return the splined table. Its solved nodes are cached on disk."""
    key = hashlib.sha256(_digest_of_method() + repr((neuron, ranges, resolution, step_ms)).encode()).hexdigest()[:24]
    path = cache_folder() / "density" / f"{key}.npz"
    try:
        with np.load(path) as stored:
            solved = Table(**stored)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        solved, buffer = _solved(neuron, ranges, resolution, step_ms), io.BytesIO()
        np.savez(buffer, **solved._asdict())
        with suppress(InputError):  # without a cache it only takes longer
            write_atomically(path, buffer.getvalue())
    steps = np.array(_RATE_STEPS)
    while np.prod((np.array(solved.log_chance.shape) - 1) * steps + 1) > _MOST_RATES:
        steps[1:] //= 2
    return Table(_splined(solved.log_chance, steps), _splined(solved.rows, np.array(_ROW_STEPS)))


@cache
def _digest_of_method() -> bytes:
    names = ("neuron_type.py", "layout.py", "chain.py", "reduction.py", "tables.py")
    return hashlib.sha256(b"".join(Path(__file__).with_name(name).read_bytes() for name in names)).digest()


def _solved(neuron: NeuronType, ranges: Ranges, resolution: Resolution, step_ms: float) -> Table:
    axes, space = ranges.axes(resolution.fineness, bool(neuron.slow)), space_for(neuron, ranges, resolution.fineness)
    inputs = ranges.inputs(np.array(list(itertools.product(*axes))))
    _LOG.info("solving the chain of a neuron at %d inputs, for %d observables", len(inputs), resolution.n_observables)
    noises = {key: Noise(space, *key) for key in set(map(tuple, inputs[:, FAST:]))}
    longest_steps = math.ceil(_HORIZON_TAUS / ranges.low[CONDUCTANCE] / step_ms)
    sampled = [chain_at(space, one, step_ms) for one in _sampled_inputs(ranges)]
    observables = observables_of(sampled, resolution.n_observables, min(longest_steps, 400))

    def projected(k: int) -> Projection:
        return projection_of(chain_at(space, inputs[k], step_ms, noises[tuple(inputs[k, FAST:])]), observables, step_ms)

    found = Projection(*map(np.array, zip(*map_in_threads(projected, len(inputs)), strict=True)))
    shape = tuple(map(len, axes))
    log_chance = _log_chances(found.p0.reshape(shape), DRIVE_SCALE * np.sinh(axes[DRIVE]))
    found = found._replace(p0=np.exp(log_chance).ravel(), transition=damped(found.transition))
    return Table(log_chance, _rows(found, resolution.width).reshape(*shape, -1))


def _sampled_inputs(ranges: Ranges) -> Floats:
    """Return the inputs for which the observables are chosen.

    They are evenly spaced along the drive's axis, and visit the other axes in an unrelated order.
    """
    ends = ranges.ends
    ends[0, DRIVE] = max(ends[0, DRIVE], min(ranges.lasting_drive, ends[1, DRIVE] - 2))
    low, high = ranges.coordinates(ends)
    shares = np.outer(np.arange(_N_SAMPLED_INPUTS), [1, 5, 7, 7]) % _N_SAMPLED_INPUTS / (_N_SAMPLED_INPUTS - 1)
    return ranges.inputs(low + shares * (high - low))


def _log_chances(chances: Floats, drives: Floats) -> Floats:
    """Return the logarithm of p0, extrapolated to low drives where it is too small for the chain to resolve.

    There it falls as a Gaussian tail in the drive does, by at most 5 from node to node and not below -60.
    """
    logs = np.log(np.maximum(chances, 1e-300))
    logs[-1] = np.maximum(logs[-1], math.log(_RESOLVED_CHANCE))
    is_resolved = np.ones(logs.shape[1:], bool)
    for k in range(len(drives) - 2, -1, -1):
        is_resolved &= (chances[k] > _RESOLVED_CHANCE) & (logs[k] < logs[k + 1] + 0.1)
        fall = min((drives[k] ** 2 - drives[k + 1] ** 2) / 2, 5.0) if drives[k] < 0 else 0.0
        logs[k] = np.where(is_resolved, logs[k], np.maximum(logs[k + 1] - max(fall, 0), -60))
    return logs


def _rows(found: Projection, width: int) -> Floats:
    n_inputs, n = found.m0.shape
    gain, surprise = noise_gain(found)
    matrix, vectors, last = (
        np.zeros((n_inputs, width, width)),
        np.zeros((n_inputs, 3, width)),
        np.zeros((n_inputs, BLOCK)),
    )
    matrix[:, :n, :n], matrix[:, -1, :n] = found.transition, found.readout
    vectors[..., :n], last[:, 0] = np.stack([found.m0, gain, found.after_spike], axis=1), np.sqrt(surprise)
    in_blocks = matrix.reshape(n_inputs, width // BLOCK, BLOCK, width).swapaxes(2, 3)
    return np.hstack([one.reshape(n_inputs, -1) for one in (in_blocks, vectors, last)]).astype(np.float32)


def _splined(values: Floats, steps: Floats) -> Floats:
    for axis in (axis for axis in range(4) if values.shape[axis] > 1):
        n = values.shape[axis]
        spline = make_interp_spline(np.arange(n), np.eye(n), k=min(n - 1, 3))
        weights = spline(np.linspace(0, n - 1, (n - 1) * (steps[axis] if n > 2 else 1) + 1)).astype(values.dtype)
        values = np.moveaxis(np.tensordot(weights, values, (1, axis)), 0, axis)
    return np.ascontiguousarray(values, np.float32)
