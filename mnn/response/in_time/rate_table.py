"""Each neuron's response to a slowly changing input, tabulated against that input's mean.

In a step dt a neuron emits `rate dt` spikes, less what its `store` takes up, plus noise. The store and the phase are
two auxiliary variables of each neuron, both in spikes.

- The store makes the rate lag or lead. It relaxes to `capacity`, the integral of gain times lag over the
  input, where the lag is the slope of the susceptibility's phase at frequency 0.
- The noise is `sqrt(variance) dW` plus the change of the `phase`, which the same dW drives and which relaxes to 0.
  So the noise's spectrum runs from `variance` at frequency 0 to `rate` at high ones. The phase's time constant is
  chosen to give the count variance of a renewal process in the model's window.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from ....sim.checks import Floats, Indices
from ....sim.model import LIF, Circuit
from ...inputs.drive import Events, white_noise
from ...inputs.equivalent_neuron import EquivalentNeuron, InputSensitivity, equivalent_for_events, log_grid
from ...inputs.synapses import Filter
from ...neurons.passage import passage
from ...neurons.sensitivity import sensitivity
from ...neurons.spectra import WorkingPoint
from ...numerics.vector_math import kernel

N_POINTS = 193
_COARSE_STRIDE = 8
"""Quantities that need an integral over frequencies are found at every eighth point, and interpolated."""
COLUMNS = ("spikes", "spikes_by_noise", "capacity", "noise", "phase_noise", "phase_kept")
"""The columns of the table, whose values are per step.

They are the expected spikes, their slope against the recurrent noise, the store's target, the factors of the normal
draw in the spikes and in the phase, and the share of the phase that is left after a step.
"""


class Noises(NamedTuple):
    """The noise that the neurons receive besides their external white noise."""

    drives: Sequence[Events]
    sources: Sequence[Events]
    recurrent: Sequence[tuple[Filter, Floats]]
    """Each pathway's filter, and its Poisson noise `W^2 rate` at the neurons' typical rates."""


def working_points(neuron: LIF, means: Floats, noise: Floats) -> WorkingPoint:
    """Return one flat `WorkingPoint` for all of `means[neuron, point]`, under white noise of variance `noise`."""
    repeated = neuron._of(np.repeat(np.arange(len(means)), means.shape[1]))
    return WorkingPoint(means.ravel(), np.broadcast_to(noise, means.shape).ravel(), repeated)


def silent_mean(neuron: LIF, noise: Floats) -> Floats:
    """Return the mean input, in mV/ms, at which each neuron's free membrane stays six SDs below its threshold."""
    return (neuron.v_threshold_mv - neuron.v_rest_mv - 6 * np.sqrt(noise * neuron.tau_m_ms / 2)) / neuron.tau_m_ms


def _interpolated(coarse: Floats) -> Floats:
    points = np.arange(N_POINTS)
    return np.array([np.interp(points, points[::_COARSE_STRIDE], row) for row in coarse])


def _kinds(neuron: LIF, *values: Floats) -> tuple[Indices, Indices]:
    """Group the neurons into kinds, and return the first neuron of each kind and the kind of each neuron.

    Neurons of one kind have the same parameters and the same `values`.
    """
    keys = np.vstack([*values, np.broadcast_to(neuron._table, (5, values[0].shape[-1]))])
    _, first, kind = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    return first, kind.ravel()


def _external_equivalent(circuit: Circuit, means: Floats, events: Sequence[Events]) -> EquivalentNeuron:
    """Return the equivalent neuron for the drives and sources, with fields `[neuron, point]`.

    Neurons that are alike share one calculation.
    """
    coarse, tables = means[:, ::_COARSE_STRIDE], [values for one in events for values in (one.rate, one.weight_mv)]
    first, kind = _kinds(circuit.neuron, coarse.T, circuit.std, *tables)
    each = np.repeat(first, coarse.shape[1])
    found = equivalent_for_events(
        circuit.neuron._of(each), coarse[first].ravel(), circuit.std[each], [one.of(each) for one in events]
    )
    return EquivalentNeuron(*(_interpolated(values.reshape(len(first), -1))[kind] for values in found))


def _felt_share(neuron: LIF, means: Floats, external: Floats, recurrent: Sequence[tuple[Filter, Floats]]) -> Floats:
    """The share of the recurrent input's Poisson noise that changes a neuron's rate as white noise would."""
    if not (decays := [receptor.decay_ms for receptor, _ in recurrent if not receptor.jumps]):
        return np.ones_like(means)
    coarse, fastest = means[:, ::_COARSE_STRIDE], min(float(np.min(neuron.tau_m_ms)), *decays)
    first, kind = _kinds(neuron, coarse.T, external[:, ::_COARSE_STRIDE].T)
    point = working_points(neuron._of(first), coarse[first], external[first, ::_COARSE_STRIDE])
    nodes, weights = log_grid(1e-2 / fastest, 100 / fastest, 16)
    listener = InputSensitivity(point, sensitivity(point, nodes), nodes, weights)
    parts, share = np.array([noise for _, noise in recurrent]) + 1e-300, np.zeros(coarse.shape)
    for (receptor, _), part in zip(recurrent, parts / parts.sum(axis=0), strict=True):
        of_kinds = np.zeros(coarse[first].size)
        of_kinds[point.index] = listener.felt_share(receptor)
        share += part[:, None] * of_kinds.reshape(len(first), -1)[kind]
    return _interpolated(share)


class Heard(NamedTuple):
    """The input as each neuron feels it. Arrays are `[neuron, point]`."""

    equivalent: EquivalentNeuron
    external: Floats
    """The variance per ms of the white noise that stands in for all external noise."""
    felt_share: Floats
    """The share of the recurrent input's Poisson noise that the membrane feels."""
    private: Floats
    """The part of the external noise that the paths do not draw as input."""


def heard(circuit: Circuit, means: Floats, noises: Noises) -> Heard:
    """Return the white-noise equivalent of each neuron's input, at each of `means[neuron, point]`."""
    events = [*noises.drives, *noises.sources]
    equivalent = _external_equivalent(circuit, means, events)
    external = white_noise(circuit.std, events)[:, None] + equivalent.noise
    share = _felt_share(circuit.neuron, means + equivalent.mean_shift, external, noises.recurrent)
    private = circuit.std**2 + sum(one.noise * one.filter.window_share(circuit.window_ms) for one in noises.drives)
    return Heard(equivalent, external, share, private[:, None])


def memory_ms(point: WorkingPoint, p: float, shortest_ms: float, longest_ms: float) -> Floats:
    """Return the phase's time constant that gives the count variance its true Laplace transform at `p` per ms."""
    rate, variance = point.rate, point.slopes.variance
    log_f = passage(point.lower, point.upper, (p * point.tau)[None].astype(complex))[0, 0].real - p * point.t_ref
    excess = (rate * (-2 / np.expm1(log_f) - 1) - 2 * rate**2 / p - variance) / p
    rest = rate - variance - p * excess
    return np.clip(excess * rest / (rest**2 + 1e-300), shortest_ms, longest_ms)


def tabulate(circuit: Circuit, means: Floats, noises: Noises, step_ms: float) -> Floats:
    """Return the table `[neuron, point, column]` at the evenly spaced inputs `means[neuron, point]`, in mV/ms.

    The paths give a neuron the noise of the network and of the sources as input. So the part that it passes on linearly
    is taken out of its own noise. Filtered drive is not drawn as input, and stays in the own noise with the variance
    that it has in one window.
    """
    (equivalent, external, share, private), window_ms = heard(circuit, means, noises), circuit.window_ms
    total = external + share * np.sum([noise for _, noise in noises.recurrent], axis=0)[:, None]
    point = working_points(circuit.neuron, means + equivalent.mean_shift, total)
    rate, variance = point.rate, point.slopes.variance

    omega = 0.02 / point.tau.max(initial=1.0)
    gain_times_lag = -point.spectra(np.array([omega])).susceptibility[0].imag / omega
    memory = memory_ms(point, 2 / window_ms, step_ms / 4, 2 * window_ms)
    kept = np.exp(-step_ms / memory)

    passed_on = point.slopes.gain**2 * (total - private).ravel()[point.index]
    variance = np.maximum(variance + equivalent.extra_variance.ravel()[point.index] - passed_on, 0)
    table = np.zeros((means.size, len(COLUMNS)))
    table[point.index] = np.column_stack(
        [
            rate * step_ms,
            point.slopes.rate_by_noise * share.ravel()[point.index] * step_ms,
            gain_times_lag,
            np.sqrt(variance * step_ms),
            (np.sqrt(rate) - np.sqrt(variance)) * (1 - kept) * memory / np.sqrt(step_ms),
            kept,
        ]
    )
    table = table.reshape(*means.shape, len(COLUMNS))
    table[..., 2] = cumulative_trapezoid(table[..., 2], means, initial=0)
    return table.astype(np.float32)


@kernel
def _own_noise(noise: float, kick: float, kept: float, slow: float, fast: float) -> tuple[np.float32, np.float32]:
    """Return the draw's factors in the spikes and in the phase, without the part that is due to shared noise.

    `slow` and `fast` are the variances that shared noise brings at the lowest and at the highest frequency.
    """
    per_kick = (1 + 4 * np.sqrt(kept) + kept) / 6  # (1 - kept) memory / step, by Simpson's rule
    low, high = np.sqrt(max(noise**2 - slow, 0.0)), np.sqrt(max((noise + kick / per_kick) ** 2 - fast, 0.0))
    return np.float32(low), np.float32((high - low) * per_kick)


@kernel
def advance(
    table: Floats, constants: Floats, places: Floats, draws: Floats, state: Floats, spikes: Floats, averages: Floats
) -> None:
    """Advance every path by one step, and fill `spikes`. Arrays are `[neuron, path]`, in single precision.

    `places` is the input as a fractional index into the table. `constants[:, neuron]` are the share of the way to its
    target that the store moves in a step, the recurrent noise beyond that which the table assumes, and the SD of the
    shared noise. `draws` stacks the neuron's own normal draws and the shared input, which acts linearly. Shared noise
    and input are in units of the table's spacing. `state` stacks the store and the phase.

    `averages[:, neuron]` receives five averages over the paths: the slopes of `spikes` and `capacity` per point of the
    table, the RMS of `noise`, and the means of `phase_noise` and `phase_kept`.
    """
    for i in range(places.shape[0]):
        rows, uptake, extra_noise, shared_sd = table[i], constants[0, i], constants[1, i], constants[2, i]
        by_place = capacity_by_place = noise_squared = phase_noise = phase_kept = 0.0
        for k in range(places.shape[1]):
            place = places[i, k] if places[i, k] > 0 else np.float32(0)
            place = place if place < N_POINTS - 1.001 else np.float32(N_POINTS - 1.001)
            j = np.uint32(place)
            part, above = place - np.float32(j), j + np.uint32(1)
            slope, capacity_slope = rows[above, 0] - rows[j, 0], rows[above, 2] - rows[j, 2]
            noise = rows[j, 3] + part * (rows[above, 3] - rows[j, 3])
            kick = rows[j, 4] + part * (rows[above, 4] - rows[j, 4])
            noise_squared += noise * noise
            phase_noise += kick
            if shared_sd > 0:
                slow, fast = slope * shared_sd, (slope - uptake * capacity_slope) * shared_sd
                noise, kick = _own_noise(noise, kick, rows[j, 5], slow * slow, fast * fast)
            part += draws[1, i, k]
            stored = uptake * (rows[j, 2] + part * capacity_slope - state[0, i, k])
            phase = rows[j, 5] * state[1, i, k] + kick * draws[0, i, k]
            expected = rows[j, 0] + part * slope + extra_noise * rows[j, 1]
            spikes[i, k] = expected - stored + noise * draws[0, i, k] + phase - state[1, i, k]
            state[0, i, k] += stored
            state[1, i, k] = phase
            by_place += slope
            capacity_by_place += capacity_slope
            phase_kept += rows[j, 5]
        n = places.shape[1]
        averages[0, i], averages[1, i] = by_place / n, capacity_by_place / n
        averages[2, i], averages[3, i], averages[4, i] = np.sqrt(noise_squared / n), phase_noise / n, phase_kept / n
