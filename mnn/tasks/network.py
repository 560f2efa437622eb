"""A network for the tasks: an ordinary model, and the weights that turn a trial's inputs into its cues."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.model import LIF, Cue, Input, Model, Protocol, Readout, Synapses
from ..results.angles import angle_of
from ..single_neurons.moment_step import MomentStep, diagonal_of
from .trials import PREFERRED_RAD, STEP_MS, Trials

_MOST_AT_ONCE = 256
_MOST_COVARIANCES = 2**22
"""The most entries of the trials' covariance matrices that are held at once."""


class Constants(NamedTuple):
    """The settings that training does not change. The defaults are for a new training; a checkpoint records its own."""

    neuron: LIF = LIF(t_ref_ms=2)
    std: float = 3.0
    tau_ms: float = 100.0
    window_ms: float = 200.0
    """The window at a trial's end from which the answer is read.

    The count in it is as noisy as a spike train that is filtered with `tau_ms`.
    """
    stimulus_noise: float = 0.0
    """The SD of the noise on the sensory inputs."""


class TaskRecipe(NamedTuple):
    constants: Constants
    coupling: str
    """The recipe's default coupling, which is one of `recurrence.COUPLINGS`."""


RECIPES = {
    "spiking": TaskRecipe(Constants(), "none"),
    # As in the code released by Ma, Lu and Feng (2025). The variance is their 0.001, and 1e-4 through the inputs.
    "published": TaskRecipe(Constants(neuron=LIF(t_ref_ms=0), std=0.05, stimulus_noise=0.045), "variance"),
}


class Weights(NamedTuple):
    """What training changes, in the units of the model."""

    recurrent: Any
    bias: Any
    input: Any
    """`[neuron, input unit]`, in mV/ms."""
    output: Any
    """`[output unit, neuron]`, for rates in spikes per ms."""
    output_bias: Any
    """Two biases: that of the fixation unit, and one that all units of the output ring share.

    A shared bias cancels in the ring's population vector, which therefore stays linear in the counts.
    """


class Ending(NamedTuple):
    """The moment network at the end of some equally long trials."""

    places: Any
    """The indices of these trials among all trials."""
    rates: Any
    """`[step, trial, neuron]`: the rates per ms in the steps of the last window."""
    covariance: Any
    """The covariance per ms, `[trial, neuron, neuron]`. It is diagonal unless the coupling is `full`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskNetwork:
    """A network that was trained on `tasks`: its `model`, and the `input_weights` that turn a trial into cues."""

    tasks: tuple[str, ...]
    """The names of the tasks, in the order of their rule units."""
    model: Model
    """The network without a protocol. Its readout is the population vector of the input to the output ring."""
    input_weights: Floats
    coupling: str = "none"
    """How much of the neurons' fluctuations returned to them as noise in training: `none`, `variance` or `full`."""

    @classmethod
    def of(cls, tasks: tuple[str, ...], weights: Weights, constants: Constants, coupling: str) -> "TaskNetwork":
        pointer = np.array([np.cos(PREFERRED_RAD), np.sin(PREFERRED_RAD)]) * 2 / len(PREFERRED_RAD)
        model = Model(
            neuron=constants.neuron,
            synapses=Synapses(weights=weights.recurrent, tau_ms=constants.tau_ms),
            input=Input(mean=weights.bias, std=constants.std),
            readout=Readout(weights=pointer @ weights.output[1:] / constants.window_ms, kind="angle"),
            window_ms=constants.window_ms,
        )
        return cls(tasks=tasks, model=model, input_weights=weights.input.astype(np.float64), coupling=coupling)

    @property
    def readout(self) -> Floats:
        """The readout's weights, `[2, neuron]`. The readout has no bias."""
        assert self.model.linear_readout is not None
        return self.model.linear_readout.weights

    def _inputs(self, trials: Trials) -> tuple[Any, Floats]:
        """Return the trials' inputs `[trial, step, unit]`, and the columns of the input weights for those units."""
        if unknown := [name for name in trials.names if name not in self.tasks]:
            raise InputError(f"the network was not trained on task {unknown[0]}, but on {', '.join(self.tasks)}")
        first_rule = self.input_weights.shape[1] - len(self.tasks)
        units = [*range(first_rule), *(first_rule + self.tasks.index(name) for name in trials.names)]
        return trials.inputs(), self.input_weights[:, units]

    def model_for(self, trials: Trials) -> Model:
        """Return the model with a protocol that has one condition for each trial, and is read at the trials' end.

        The trials must be equally long.
        """
        if len(lengths := np.unique(trials.n_steps)) != 1:
            raise InputError(f"the trials have {len(lengths)} lengths, but a protocol has one; choose by n_steps")
        inputs, weights = self._inputs(trials)
        changes = 1 + np.flatnonzero(np.diff(inputs, axis=1).any(axis=(0, 2)))
        cues = [
            Cue(start_ms=STEP_MS * start, stop_ms=STEP_MS * stop, mean=inputs[:, start] @ weights.T)
            for start, stop in pairwise([0, *changes, lengths[0]])
        ]
        return replace(self.model, protocol=Protocol(cues=tuple(cues), read_ms=STEP_MS * lengths.astype(float)))

    def answers(self, trials: Trials) -> Floats:
        """Return each trial's answer in radians, from the moment network's mean, with the time step of its training."""
        return angle_of(self.mean_readouts(trials).T)

    def mean_readouts(self, trials: Trials) -> Floats:
        """Return the moment network's mean readout, as `[trial, 2]`. Its angles are the `answers`."""
        readouts = np.empty((len(trials), 2))
        for ending in self.endings(trials):
            readouts[ending.places] = STEP_MS * ending.rates.sum(axis=0) @ self.readout.T
        return readouts

    def endings(self, trials: Trials) -> Iterator[Ending]:
        """Follow the moment network from silence, and yield its final state for each group of equally long trials.

        The time step and the coupling are those with which it was trained.
        """
        model, synapses, n = self.model, self.model.required_synapses(), self.model.n_neurons
        noise = np.square(model.each(model.input.std))
        external: Any = np.diag(noise.astype(np.float32)) if self.coupling == "full" else noise
        step = MomentStep(
            model.neuron, synapses.dense_weights().astype(np.float32), external, STEP_MS / synapses.tau_ms
        )
        for chosen in equally_long(trials, max(1, _MOST_COVARIANCES // n**2)):
            inputs, input_weights = self._inputs(trials[chosen])
            drives = inputs.swapaxes(0, 1) @ input_weights.T.astype(np.float32) + np.float32(model.input.mean)
            filtered, covariance, rates = np.zeros_like(drives[0]), np.zeros((len(chosen), n, n), np.float32), []
            variance = np.zeros_like(filtered)
            for drive in drives:
                if self.coupling == "full":
                    output = step.with_covariance(filtered, covariance, drive).output
                elif self.coupling == "variance":
                    output = step.with_variance(filtered, variance, drive).output
                else:
                    output = step.mean_only(filtered, drive).output
                rates.append(output.rate.astype(np.float32))
            if self.coupling != "full":
                diagonal_of(covariance)[:] = output.variance
            yield Ending(chosen, np.array(rates[-round(model.window_ms / STEP_MS) :]), covariance)


def equally_long(trials: Trials, most: int = _MOST_AT_ONCE) -> Iterator[Any]:
    """Yield the indices of all trials, in groups of at most `most` equally long ones, which can share a protocol."""
    for length in np.unique(trials.n_steps):
        places = np.flatnonzero(trials.n_steps == length)
        yield from np.array_split(places, -(-len(places) // min(most, _MOST_AT_ONCE)))
