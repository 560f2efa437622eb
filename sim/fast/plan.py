"""The numbers that a simulation runs on: what is compiled in, and the arrays that are sent to the program.

A channel holds the input of all receptors with the same kernel, or time course. The channels of the currents come
first, and those with a rise time are last among them. Voltage jumps have the channel after the currents.

Static synapses between neurons are delivered as Brian2's `Synapses` deliver them. All other spikes are relayed through
outlets: those of sources, those of plastic or saturating synapses, and those of pools. An outlet is a range of senders
with one kind of release. A pool is an all-to-all projection that needs only the sum over its senders.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..burn_in import OPENING_MS
from ..checks import Floats, Indices
from ..components.membranes import TERMS
from ..components.receptors import KERNELS, Kernel
from ..components.releases import Release
from ..model import Circuit, Feature
from ..synapses import Bundle, sorted_by_sender
from ..white_noise import noise_factors

Arrays = dict[str, Floats]

_MEMBRANE = ("leak_rate", "v_threshold", "v_reset", "t_ref", "drive", "sigma")
_SOURCE_LISTS = (Release(), sys.maxsize, sys.maxsize)
_ADEX_TERMS = (Feature.EXPONENTIAL_NEURONS, Feature.ADAPTATION)
LARGEST_EXPONENTIAL = 16.0
"""A crossing between two steps may be left out if its chance is below exp(-LARGEST_EXPONENTIAL)."""


@dataclass(frozen=True, kw_only=True)
class Structure:
    """The features of a circuit that are compiled in. Circuits with one structure share a program, at any size."""

    kernels: Sequence[str]
    """The kind of receptor of each current's channel, as a key of KERNELS."""
    synaptic_jumps: bool
    """Whether the spikes of neurons make voltages jump."""
    poisson_jumps: bool
    """Whether Poisson drives or sources make voltages jump."""
    external: bool
    """Whether there are sources, drives through a current, Poisson cues, or relayed spikes."""
    conductances: Sequence[int] = ()
    """The channels among the currents that are conductances."""
    terms: Sequence[str] = ()
    """The terms of the membrane equation beyond the leaky integrator's, such as adaptation, as keys of TERMS."""
    has_opening: bool = False
    """Whether the neurons are made to fire at random at the start of a trial, because the model has a start rate."""
    blocked: Sequence[int] = ()
    """The channels among the conductances that magnesium blocks."""
    relays: bool = False
    """Whether the spikes of neurons also go to outlets, as pools and plastic or saturating synapses need."""

    @property
    def n_currents(self) -> int:
        return len(self.kernels)

    @property
    def n_channels(self) -> int:
        return self.n_currents + self.synaptic_jumps

    @property
    def parameters(self) -> list[str]:
        """The names of the constants that each neuron has."""
        names = list(_MEMBRANE)
        names += [f"{name}_{k}" for k, kind in enumerate(self.kernels) for name in KERNELS[kind].step_code.constants]
        names += [f"reversal_{k}" for k in self.conductances]
        names += [f"block_{k}" for k in self.blocked]
        names += [name for term in self.terms for name in TERMS[Feature(term)].step_code.constants]
        return names + (["opening_steps", "opening_chance"] if self.has_opening else [])

    def fingerprint(self, n_neurons: int) -> str:
        """Return the structure as text, for the digest of a simulation.

        The names under which unfinished validations are stored depend on this text, so it must never change.
        """
        return (
            f"Structure(n_neurons={n_neurons}, n_currents={self.n_currents}, "
            f"n_rising={self.kernels.count('Rising')}, synaptic_jumps={self.synaptic_jumps}, "
            f"poisson_jumps={self.poisson_jumps}, external={self.external}, conductances={self.conductances}, "
            f"exponential={Feature.EXPONENTIAL_NEURONS in self.terms}, adapts={Feature.ADAPTATION in self.terms}, "
            f"has_opening={self.has_opening})"
        )


def _currents(circuit: Circuit, bundles: Sequence[Bundle]) -> list[Kernel]:
    """Return the kernels of the circuit's currents and conductances, in the order of their channels."""
    kernels = {bundle.kernel for bundle in bundles} | {Kernel.of(drive.receptor) for drive in circuit.all_drives}
    currents = (kernel for kernel in kernels if not kernel.jumps)
    return sorted(currents, key=lambda one: (one.rise, one.decay, one.conducts, one.reversal_mv, repr(one)))


def structure_of(circuit: Circuit, bundles: Sequence[Bundle]) -> Structure:
    currents = _currents(circuit, bundles)
    drives = [Kernel.of(drive.receptor) for drive in circuit.all_drives]
    relays = any(bundle.is_relayed and not bundle.from_sources for bundle in bundles)
    has_rate_cues = any(signal.drive for signal in circuit.signals)
    sources = [bundle.kernel for bundle in bundles if bundle.from_sources]
    return Structure(
        kernels=tuple(type(kernel).__name__ for kernel in currents),
        synaptic_jumps=any(bundle.kernel.jumps for bundle in bundles),
        poisson_jumps=any(kernel.jumps for kernel in drives + sources),
        external=bool(sources) or relays or has_rate_cues or any(not kernel.jumps for kernel in drives),
        conductances=tuple(k for k, kernel in enumerate(currents) if kernel.conducts),
        terms=tuple(circuit.membrane_features()),
        has_opening=circuit.start_rate > 0,
        blocked=tuple(k for k, kernel in enumerate(currents) if kernel.magnesium_mm),
        relays=relays,
    )


def network_arrays(circuit: Circuit, bundles: Sequence[Bundle], dt_ms: float) -> Arrays:
    """The parameters of every neuron and synapse, by their names in the equations. Voltages are above rest."""
    neuron, currents, noise = circuit.neuron, _currents(circuit, bundles), noise_factors(circuit.correlation)

    def channel(kernel: Kernel) -> int:
        return len(currents) if kernel.jumps else currents.index(kernel)

    drives, source_rate = circuit.all_drives, circuit.with_sources(circuit.each(0.0))
    for signal in circuit.signals:  # each trial is sent the spikes of a source that has a cue
        source_rate[signal.units] = 0
    n_cued = len(drives) - len(circuit.drives)
    arrays = {
        "step": np.array([dt_ms]),
        "largest_exponential": np.array([LARGEST_EXPONENTIAL]),
        "n_currents": np.array([float(len(currents))]),
        "leak_rate": circuit.each(1 / neuron.tau_m_ms),
        "v_threshold": circuit.each(neuron.v_threshold_mv - neuron.v_rest_mv),
        "v_reset": circuit.each(neuron.v_reset_mv - neuron.v_rest_mv),
        "t_ref": circuit.each(neuron.t_ref_ms),
        "drive": circuit.mean,
        "sigma": circuit.white_std,
        "private": noise.private,
        "loadings": noise.loadings.ravel(),
        "population_ends": np.array([neurons.stop for neurons in circuit.populations.values()], np.float64),
        "poisson_rate": np.ravel([drive.rate for drive in circuit.drives] + [circuit.each(0.0)] * n_cued),
        "poisson_weight": np.ravel([drive.weight_mv for drive in drives]),
        "poisson_channel": np.array([channel(Kernel.of(drive.receptor)) for drive in drives], np.float64),
        "source_rate": source_rate[circuit.n_neurons :],
    }
    for k, kernel in enumerate(currents):
        arrays |= {f"{name}_{k}": circuit.each(share) for name, share in kernel.shares(dt_ms)._asdict().items()}
        if kernel.reversal_mv is not None:
            arrays[f"reversal_{k}"] = circuit.each(kernel.reversal_mv - neuron.v_rest_mv)
        if kernel.magnesium_mm:
            arrays[f"block_{k}"] = circuit.each(kernel.block_at(neuron.v_rest_mv))
    for feature in (*(() if circuit.adex is None else _ADEX_TERMS), *circuit.membrane_features()):
        arrays |= {name: circuit.each(one) for name, one in TERMS[feature].step_constants(circuit, dt_ms).items()}
    if circuit.start_rate:
        arrays["opening_chance"] = circuit.each(circuit.start_rate * dt_ms)
        arrays["opening_steps"] = circuit.each(OPENING_MS / dt_ms)
    for k in range(structure_of(circuit, bundles).n_channels):
        members = [one for one in bundles if not one.is_relayed and channel(one.kernel) == k]
        arrays |= _synapse_arrays(
            str(k), members, circuit.n_neurons, delay=[one.delay_in_steps(dt_ms) for one in members]
        )
    for k, ((release, first, stop), members) in enumerate(_outlets(circuit, bundles).items()):
        suffix, delays = f"outlet_{k}" if k else "sources", [one.delay_in_steps(dt_ms) for one in members]
        n_senders = circuit.n_neurons if first < circuit.n_neurons else len(circuit.source_rate)
        channels = [np.array([channel(one.kernel)], np.float64) for one in members]
        arrays |= _synapse_arrays(suffix, members, n_senders, delay=delays, channel=channels)
        if k:
            pools = [one.pool for one in members if one.pool]
            rows = [
                (one.pool.targets.start, one.pool.targets.stop, channel(one.kernel), one.delay_in_steps(dt_ms)[0])
                for one in members
                if one.pool
            ]
            arrays[f"senders_{suffix}"] = np.array([first, stop], np.float64)
            arrays[f"release_{suffix}"] = np.array(release.numbers, np.float64)
            arrays[f"pools_{suffix}"] = np.ravel(rows).astype(np.float64)
            arrays[f"pool_weights_{suffix}"] = np.concatenate([np.empty(0), *(pool.weight_mv for pool in pools)])
    return arrays


def _outlets(circuit: Circuit, bundles: Sequence[Bundle]) -> dict[tuple[Release, int, int], list[Bundle]]:
    """Group the relayed bundles into outlets, keyed by their release and their first and stop sender.

    The first outlet, which may be empty, holds the static synapses from sources that are not pools.
    """
    neurons, trains = (0, circuit.n_neurons), (circuit.n_neurons, circuit.n_units)
    outlets: dict[tuple[Release, int, int], list[Bundle]] = {_SOURCE_LISTS: []}
    for one in (one for one in bundles if one.is_relayed):
        if one.pool is not None:
            key = one.release, one.pool.senders.start, one.pool.senders.stop
        else:
            key = (one.release, *(trains if one.from_sources else neurons)) if one.release.has_state else _SOURCE_LISTS
        outlets.setdefault(key, []).append(one)
    return outlets


def _synapse_arrays(suffix: str, bundles: Sequence[Bundle], n_senders: int, **columns: list[Floats]) -> Arrays:
    """Merge the bundles into one list of synapses, sorted by sender, and return its arrays as NAME_`suffix`.

    Each of `columns` has an array for each bundle, with one value for the whole bundle or one for each synapse. A
    column whose value is the same for all synapses stays one number.
    """
    filled = [k for k, bundle in enumerate(bundles) if len(bundle.post)]
    sizes = [len(bundles[k].post) for k in filled]
    order: slice | Indices = slice(None)
    if len(filled) == 1:
        first = bundles[filled[0]].first
    else:
        first, order = sorted_by_sender(
            np.concatenate([np.empty(0, np.int32), *(one.pre for one in bundles)]), n_senders
        )

    def joined(parts: Sequence[NDArray[np.int32] | Floats]) -> Floats:
        whole = [np.broadcast_to(parts[k], size) for k, size in zip(filled, sizes, strict=True)]
        return np.concatenate([np.empty(0), *whole])[order]

    arrays = {
        "first_synapse": first.astype(np.float64),
        "target": joined([bundle.post for bundle in bundles]),
        "weight": joined([bundle.weight_mv for bundle in bundles]),
    }
    for name, parts in columns.items():
        values = np.concatenate([parts[k] for k in filled] or [np.zeros(1)])
        arrays[name] = joined(parts) if np.ptp(values) else values[:1]
    return {f"{name}_{suffix}": values for name, values in arrays.items()}
