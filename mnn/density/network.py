"""Describes a model by what each population receives: constant inputs, and couplings to its senders' lines."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Model, Receptor
from ...sim.model.ensemble import Link, Unit
from ...sim.model.receptors import JUMP
from ...sim.model.signals import Signal
from ..inputs.releases import release_of
from .carried import STATIC, Carried, carried_for
from .lines import Line, line_of
from .neuron_type import CONDUCTANCE, FAST, SLOW, NeuronType, NoisePart

_LONGEST_STEP_MS = 0.5
TYPICAL_RATE = 0.02
"""The rate, in spikes per ms, at which the network's own noise is estimated before the true rates are known."""
_SMOOTHING_MS = 5.0
"""The strength of a private noise follows its senders' activity over this time."""
_NO_DELAY = np.zeros(1)


class Outlet(NamedTuple):
    """What one sender releases through one kind of synapse. Senders are numbered as in the ensemble, then the cues."""

    sender: int
    release: Carried


class Feed(NamedTuple):
    """An outlet's mean release per sending neuron, filtered by a line. A feed without an outlet is the constant 1."""

    outlet: Outlet | None
    line: Line | None = None
    delay_ms: float = 0.0


class Current(NamedTuple):
    """A mean input, whose `strength` is in mV/ms for a feed of 1. For a conductance that is per mV of driving force."""

    feed: Feed
    receptor: Receptor
    strength: float


class Private(NamedTuple):
    """A noise that is independent between neurons, with its `power` for a feed of 1."""

    feed: Feed
    receptor: Receptor
    size_mv: float
    power: float
    typical_feed: float = 1.0
    is_poisson: bool = True
    """False if the noise is an approximation: of spikes that are not really Poisson, or of a cue's redrawn noise."""


CONSTANT = Feed(None)


def step_for(model: Model) -> float:
    """Return the time step in ms. It is 0.5 ms, divided by up to 10 for a fast membrane, cue or counting window."""
    limits = [np.min(unit.neuron.tau_m_ms) / 16 for unit in model.ensemble.units]
    limits += [time_ms / 6 for signal in model.signals if (time_ms := signal.cue.time_course.shortest_ms)]
    limits += [model.window_ms / 2] if model.protocol else []
    return _LONGEST_STEP_MS / min(math.ceil(_LONGEST_STEP_MS / min(limits) - 1e-9), 10)


def first_of(value: Floats | float) -> float:
    """The value that all the neurons of a population share."""
    return float(np.ravel(value)[0])


def reaches(signal: Signal, unit: Unit) -> bool:
    assert isinstance(unit.neurons, slice)
    return signal.units.start <= unit.neurons.start < signal.units.stop


def at_unit(values: Floats | float, signal: Signal, unit: Unit) -> Floats:
    """Return the columns of a cue's values, or of its weights, that belong to this population."""
    assert isinstance(unit.neurons, slice)
    first, values = unit.neurons.start - signal.units.start, np.atleast_2d(values)
    return values if values.shape[1] == 1 else values[:, first : first + unit.size]


class CueTarget(NamedTuple):
    """The part of a cue that reaches one population or source. The populations of one cue share its noise."""

    signal: Signal
    sender: int
    values: Floats
    """The cue's value in each condition, or one value for all conditions."""
    is_switch: bool = False
    """If true, the value is 1 while the cue is on, and switches on the noise that each neuron draws for itself."""


def cue_targets(model: Model) -> Iterator[CueTarget]:
    units = model.ensemble.units
    for signal in model.signals:
        if signal.cue.source is not None:
            yield CueTarget(signal, len(units) + list(model.sources).index(signal.cue.source), signal.rows.mean(axis=1))
        for a, unit in enumerate(units):
            if reaches(signal, unit):
                yield CueTarget(signal, a, at_unit(signal.rows, signal, unit)[:, 0])
                if signal.cue.noise is not None and not signal.cue.noise.shared:
                    yield CueTarget(signal, a, np.ones(1), is_switch=True)


class Population:
    """The currents and noises that the neurons of one population receive. Voltages are measured from the threshold."""

    def __init__(self, model: Model, index: int, cues: list[CueTarget], step_ms: float) -> None:
        self.unit = unit = model.ensemble.units[index]
        self._ensemble, self._step_ms = model.ensemble, step_ms
        self.threshold_mv, self.leak = first_of(unit.neuron.v_threshold_mv), 1 / first_of(unit.neuron.tau_m_ms)
        self.gap_mv = self.threshold_mv - first_of(unit.neuron.v_reset_mv)
        self.sensitive = np.linspace(-self.gap_mv, 0, 9), np.full(9, 1 / 9)
        """The voltages at which a current affects the rate, with weights. A magnesium block is linearised there."""
        below_mv = first_of(unit.neuron.v_rest_mv) - self.threshold_mv
        self.currents = [Current(CONSTANT, JUMP, first_of(unit.mean) + below_mv * self.leak)]
        self.noises = [Private(CONSTANT, Receptor(tau_ms=unit.noise_tau_ms), 0.0, first_of(unit.std) ** 2)]
        for drive in unit.drives:
            rate, weight = first_of(drive.rate), first_of(drive.weight_mv)
            self.currents.append(Current(CONSTANT, drive.receptor, rate * weight))
            self.noises.append(Private(CONSTANT, drive.receptor, weight, rate * weight**2))
        self.links = [link for link in model.ensemble.links if link.target == index]
        n_senders = len(model.ensemble.units) + len(model.ensemble.sources)
        for link in self.links:
            self._add_link(link, [cue for cue in cues if cue.sender == link.sender])
        for k, cue in enumerate(cues):
            if cue.sender == index:
                self._add_cue(Outlet(n_senders + k, Carried(STATIC)), cue)
        self.noises = [self._at_threshold(one) for one in self.noises if one.power * one.typical_feed > 0]

    def _feed(self, outlet: Outlet, rise_ms: float, decay_ms: float, delays_ms: Floats = _NO_DELAY) -> Feed:
        least_lag = int(outlet.sender < len(self._ensemble.units))
        return Feed(outlet, line_of(rise_ms, decay_ms, delays_ms, self._step_ms, least_lag), float(delays_ms.mean()))

    def _add_link(self, link: Link, cues: list[CueTarget]) -> None:
        receptor, (count, _, overlap), weights = link.receptor, link.in_degrees, link.weights * first_of(link.scale)
        outlet = Outlet(link.sender, release := carried_for(release_of(receptor, link.short_term), self._step_ms))
        feed = self._feed(outlet, release.lag_ms or receptor.rise_ms, receptor.tau_ms, link.delays_ms)
        self.currents.append(Current(feed, receptor, count * weights.mean()))
        if self._ensemble.is_pooled(link):
            return
        rate, is_source = TYPICAL_RATE, link.sender >= len(self._ensemble.units)
        if is_source:
            rate = float(np.mean(self._ensemble.sources[link.sender - len(self._ensemble.units)].rate))
            rate += sum(max(cue.signal.highest.max(), 0) for cue in cues)
        power = count * (np.mean(weights**2) - overlap * weights.mean() ** 2) * release.at_rest
        size_mv = float(np.mean(weights**3) / np.mean(weights**2)) * release.at_rest * (1 - 2 * overlap) ** 2
        feed = self._feed(outlet, 0.0, _SMOOTHING_MS, link.delays_ms)
        is_poisson = is_source and release.kind == STATIC
        self.noises.append(Private(feed, receptor, size_mv, power, rate * release.at_rest, is_poisson))

    def _add_cue(self, outlet: Outlet, cue: CueTarget) -> None:
        signal, receptor, weight = cue.signal, JUMP, 1.0
        if (drive := signal.drive) is not None:
            receptor, weight = drive.receptor, first_of(at_unit(drive.weight_mv, signal, self.unit))
        if cue.is_switch and (noise := signal.cue.noise) is not None:
            # A value that is drawn again at intervals has the power of coloured noise with half that time constant.
            coloured = Receptor(tau_ms=noise.every_ms / 2, reversal_mv=receptor.reversal_mv)
            power = (signal.noise_sd * weight) ** 2 * noise.every_ms
            self.noises.append(Private(self._feed(outlet, 0, 0), coloured, 0.0, power, is_poisson=False))
            return
        self.currents.append(Current(self._feed(outlet, receptor.rise_ms, receptor.tau_ms), receptor, weight))
        if drive is not None:
            self.noises.append(Private(self._feed(outlet, 0, 0), receptor, weight, weight**2, signal.highest.max()))

    def linear(self, receptor: Receptor) -> tuple[float, float]:
        """Return what an input of 1 through the receptor adds to the drive, and to the conductance."""
        if receptor.reversal_mv is None:
            return 1.0, 0.0
        if not receptor.magnesium_mm:
            return receptor.reversal_mv - self.threshold_mv, 1.0
        voltages, weights = self.sensitive
        block = 1 + receptor.block_at(voltages + self.threshold_mv)
        slope, drive = np.polyfit(
            voltages, (receptor.reversal_mv - self.threshold_mv - voltages) / block, 1, w=weights**0.5
        )
        return float(drive), -float(slope)

    def _noise_force(self, receptor: Receptor) -> float:
        """Return the driving force that scales a noise, which is the drive from `linear`, kept away from 0.

        A conductance that reverses at the threshold has no force there, but still acts below it.
        """
        force, conductance = self.linear(receptor)
        return math.copysign(max(abs(force), abs(conductance) * self.gap_mv / 10), force)

    def _at_threshold(self, noise: Private) -> Private:
        force = self._noise_force(noise.receptor)
        return noise._replace(size_mv=noise.size_mv * force, power=noise.power * force**2)

    def gains(self) -> Iterator[tuple[Feed, Floats]]:
        """Yield each feed, with what a value of 1 in it adds to each of the four inputs."""
        yield CONSTANT, np.eye(4)[CONDUCTANCE] * self.leak
        for current in self.currents:
            yield current.feed, current.strength * np.array([*self.linear(current.receptor), 0, 0])
        for noise in self.noises:
            yield noise.feed, noise.power * np.eye(4)[FAST if noise.receptor.jumps else SLOW]

    @property
    def constant_inputs(self) -> Floats:
        return np.sum([gains for feed, gains in self.gains() if feed == CONSTANT], axis=0)

    def neuron_type(self) -> NeuronType:
        """Return the type of neuron, with all slow noises merged into one that gives the same voltage variance."""
        fast, slow = ([one for one in self.noises if one.receptor.jumps == jumps] for jumps in (True, False))
        tau_ms = per_reversal_mv = 0.0
        if slow:
            conductance, powers = self.constant_inputs[CONDUCTANCE], [one.power * one.typical_feed for one in slow]
            passed = [passed_share(one.receptor, conductance) for one in slow]
            tau_ms = (1 / np.average(passed, weights=powers) - 1) / conductance
            ratios = [self.linear(one.receptor)[1] / self._noise_force(one.receptor) for one in slow]
            per_reversal_mv = np.average(ratios, weights=np.multiply(powers, passed))
        numbers = -self.gap_mv, first_of(self.unit.neuron.t_ref_ms), tau_ms, per_reversal_mv
        reset_mv, t_ref_ms, tau_ms, per_reversal_mv = map(_rounded, numbers)
        return NeuronType(reset_mv, t_ref_ms, _parts(fast), _parts(slow), tau_ms, per_reversal_mv)


def passed_share(receptor: Receptor, conductance: float) -> float:
    """Return the voltage variance that a noise causes through this receptor, over what it would cause unfiltered."""
    rise, decay = conductance * receptor.rise_ms, conductance * receptor.tau_ms
    return (1 + rise * decay / (rise + decay)) / ((1 + rise) * (1 + decay)) if decay else 1.0


def _rounded(value: float) -> float:
    """Round to nine digits, so that populations that differ only by rounding errors share their tables."""
    return float(f"{value:.9g}")


def _parts(noises: list[Private]) -> tuple[NoisePart, ...]:
    """Group the noises by the size of their events, each group with its constant power and its share of the rest.

    If no noise varies in time, the shares are those of the constant power.
    """
    varying = [one for one in noises if one.feed != CONSTANT] or noises
    whole = sum(one.power * one.typical_feed for one in varying)
    return tuple(
        NoisePart(
            size_mv,
            _rounded(sum(one.power for one in noises if one.feed == CONSTANT and _rounded(one.size_mv) == size_mv)),
            _rounded(sum(one.power * one.typical_feed for one in varying if _rounded(one.size_mv) == size_mv) / whole),
        )
        for size_mv in sorted({_rounded(one.size_mv) for one in noises})
    )


class Network:
    """A model as the theory reads it."""

    def __init__(self, model: Model) -> None:
        self.model, self.step_ms, self.cues = model, step_for(model), list(cue_targets(model))
        self.populations = [Population(model, a, self.cues, self.step_ms) for a in range(len(model.ensemble.units))]
        self.types = [population.neuron_type() for population in self.populations]
        self.sizes = np.array([unit.size for unit in model.ensemble.units], np.float64)

    @property
    def fluctuates(self) -> bool:
        """Whether a population's input differs between trials. If not, one path without noise gives all moments."""
        ensemble, sources = self.model.ensemble, list(self.model.sources.values())
        n = len(ensemble.units)
        has_random_senders = any(link.sender < n or sources[link.sender - n].spikes is None for link in ensemble.links)
        return has_random_senders or any(cue.signal.noise_sd for cue in self.cues)
