"""The two networks that `study introspection` examines: their tasks, perturbations and confidences."""

from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr

from spikemoments import sim

from ....mnn.numerics.threads import blas_threads_for, map_in_order
from ....mnn.response.in_time.langevin import Langevin
from ....mnn.results import angles
from ....mnn.rings import reservoir
from ....sim import Cue, Model
from ....sim.checks import Floats
from ....sim.spikes import Counts
from .. import decision
from ..decoding.observer import observer
from ..rings import single_trial
from ..rings.training import with_cues

WINDOW_MS = 50
_READ_MS = np.arange(WINDOW_MS, 301, WINDOW_MS)


class Reading(NamedTuple):
    """What was read out in one set of trials, with the axes `[trial, stimulus]`."""

    evidence: Floats
    """The readout, with its rows on a last axis. The evidence of two looks at a stimulus is added."""
    signs: Floats
    """Signs of the trial's reliability in its own spikes: one or more values, along a last axis."""
    posterior: Floats
    """The probability that the network's answer is right, for an observer that knows the intact network's moments."""


class Subject(Protocol):
    model: Model
    """The model has one condition for each stimulus, and is read in every window."""
    weak_spot: Any
    """The neurons that perturbations touch. They matter to some of the stimuli only."""

    def read(self, counts: Counts) -> Reading: ...

    def correct(self, evidence: Floats) -> Floats: ...

    def theory_confidence(self, model: Model) -> Floats:
        """Return, for each stimulus, the predicted probability that a trial gives the network's usual answer."""


class Chooser:
    """The decision network, which chooses the pool that fires more spikes from 100 to 300 ms."""

    _STIMULI = np.array([-0.1, -0.06, -0.03, -0.01, 0.01, 0.03, 0.06, 0.1])
    _POOL = 20

    def __init__(self, seed: int) -> None:
        cue = Cue(start_ms=0, stop_ms=_READ_MS[-1], mean=np.outer(self._STIMULI, decision.stimulus_pattern()))
        protocol = sim.Protocol(cues=(cue,), read_ms=_READ_MS.astype(float), settle_ms=50)
        self.model = replace(decision.decision_network(0, self._POOL, seed), window_ms=WINDOW_MS, protocol=protocol)
        self._rng = np.random.default_rng(seed)
        counted = replace(self.model, window_ms=200, protocol=replace(protocol, read_ms=_READ_MS[-1:].astype(float)))
        self._observer = observer(counted, None, self._STIMULI > 0)
        self.weak_spot = self._POOL * self._rng.integers(2) + np.arange(2)

    def read(self, counts: Counts) -> Reading:
        """Read out `counts[trial, stimulus, window, neuron]`.

        The sign of reliability is the size of the lead, in units of the noise that the neurons show between windows.
        """
        late = counts[:, :, 2:]
        lead = decision.lead_of_first(late.sum(axis=2), self._POOL, self._rng)
        noise = late.shape[2] * late[..., : 2 * self._POOL].var(axis=2, ddof=1).sum(axis=-1)
        of_first = self._observer.posterior(late.sum(axis=2))[..., 1]
        posterior = np.where(lead > 0, of_first, 1 - of_first)
        return Reading(lead[..., None], (abs(lead) / np.sqrt(noise + 1))[..., None], posterior)

    def correct(self, evidence: Floats) -> Floats:
        return (evidence[..., 0] * self._STIMULI > 0).astype(float)

    def theory_confidence(self, model: Model) -> Floats:
        protocol = replace(model.required_protocol(), read_ms=np.array([300.0]))
        langevin, lead = (
            Langevin(replace(model, window_ms=200, protocol=protocol).circuit),
            2 * decision.stimulus_pattern()[None],
        )
        paths = [langevin.run(k, lead) for k in range(len(self._STIMULI))]
        return ndtr([abs(one.outputs.item()) / np.sqrt(langevin.covariance(one, 0, lead).item()) for one in paths])


class Rememberer:
    """The ring, which reports the angle of a weak cue at 300 ms. An answer within `TOLERANCE_RAD` is correct."""

    TOLERANCE_RAD = 0.4
    _CUES = (np.arange(8) + 0.5) * np.pi / 4
    _PATHS = 128

    def __init__(self, seed: int) -> None:
        self._ring = reservoir.train(reservoir.RECIPES["holding"], seed)
        self.model = with_cues(self._ring, self._CUES, 0.15, _READ_MS)
        self._observer = observer(with_cues(self._ring, self._CUES, 0.15, _READ_MS[-1:]), None, self._CUES)
        n = self.model.n_neurons
        self.weak_spot = (np.random.default_rng(seed).integers(n) + np.arange(6)) % n

    def read(self, counts: Counts) -> Reading:
        doubts = single_trial.uncertainties(counts.reshape(-1, *counts.shape[2:]), self._ring.readout, cue_windows=2)
        signs = np.log(np.stack(list(doubts.values()), axis=-1).clip(1e-9)).reshape(*counts.shape[:2], -1)
        evidence = counts[:, :, -1] @ self._ring.readout.T
        would_be_right = self.correct(evidence[:, :, None])
        return Reading(
            evidence, signs, np.vecdot(self._observer.posterior(counts[:, :, -1]), would_be_right).clip(0, 1)
        )

    def correct(self, evidence: Floats) -> Floats:
        error = angles.wrap(np.arctan2(evidence[..., 1], evidence[..., 0]) - self._CUES)
        return (abs(error) < self.TOLERANCE_RAD).astype(float)

    def theory_confidence(self, model: Model) -> Floats:
        with blas_threads_for(model.n_neurons):
            langevin = Langevin(model.circuit)
            runs = map_in_order(
                lambda k: langevin.run(k, self._ring.readout, self._PATHS), len(self._CUES), model.n_neurons
            )
            sampled = angles.angle_of(np.array([one.outputs[-1] for one in runs]))
        usual = angles.spread_of_samples(sampled).mean[:, None]
        return np.mean(abs(angles.wrap(sampled - usual)) < self.TOLERANCE_RAD, axis=1)


def perturbed(subject: Subject, seed: int) -> dict[str, Model]:
    """Return three models whose weak spot is silenced, noisier or rewired. The stimuli are unchanged."""
    model = subject.model
    spot = np.isin(np.arange(model.n_neurons), subject.weak_spot)
    weights = model.required_synapses().weights
    disturbance = np.random.default_rng(seed).normal(0, 4 * weights.std(), weights.shape) * spot[:, None]
    return {
        "silenced": replace(model, input=replace(model.input, mean=np.where(spot, -20, model.input.mean))),
        "noisy": replace(model, input=replace(model.input, std=np.where(spot, 4, 1) * model.input.std)),
        "rewired": replace(model, synapses=replace(model.required_synapses(), weights=weights + disturbance)),
    }


def without_stimulus(model: Model) -> Model:
    protocol = model.required_protocol()
    return replace(
        model, protocol=replace(protocol, cues=tuple(replace(cue, mean=0 * cue.mean) for cue in protocol.cues))
    )


def with_injection(model: Model, strength: float, seed: int) -> Model:
    """Return the model with `strength`, in mV/ms, added to or subtracted from each neuron's mean input at random."""
    pattern = np.random.default_rng(seed).permutation(np.resize([-1.0, 1.0], model.n_neurons))
    return replace(model, input=replace(model.input, mean=model.input.mean + strength * pattern))
