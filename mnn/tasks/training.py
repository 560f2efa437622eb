"""Backpropagation through time on the tasks. The loss sees the mean alone, so nothing teaches confidence."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from ...sim.checks import Floats
from ..layers import RATE_UNIT, Recurrent
from ..layers.activation import one_thread
from .battery import share_in_training
from .checkpoint import Checkpoint, Plan
from .design import Task
from .network import RECIPES, Constants, TaskNetwork, Weights
from .trials import N_OUTPUTS, N_SENSORY, STEP_MS, Trials, draw

BATCH = 64
BLOCK = 250
"""The number of updates between two checkpoints. A block's trials depend only on the seed and the block's number."""

_SNAPSHOT_SHARES = (0, 0.025, 0.075, 0.25, 0.7)
_LEARNING_RATES = Weights(2.5e-3, 2e-3, 8e-3, 5e-3, 4e-3)
_UNITS = Weights(1 / RATE_UNIT, 1.0, 1.0, 1 / RATE_UNIT, 1.0)
"""The factors from the parameters to the model's units."""
_RATE_PENALTY = 1.5e-4
_WATCHED_TRIALS = 32
_TRAINING, _WATCHING = 1, 2
"""The keys of the random streams for training and for evaluation, independent of each other and of `draw_trials`."""


class _Learner:
    def __init__(self, plan: Plan, constants: Constants, start: Checkpoint | None) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(plan.seed)
            n_inputs, n = N_SENSORY + len(plan.tasks), plan.n_neurons
            self._layer = layer = Recurrent(
                n_inputs,
                n,
                neuron=constants.neuron,
                std=constants.std,
                tau_ms=constants.tau_ms,
                step_ms=STEP_MS,
                coupling=plan.coupling,
            )
            output = torch.nn.Parameter(0.4 * torch.randn(N_OUTPUTS, n) / n**0.5)
        output_bias = torch.nn.Parameter(torch.tensor([0.0, -2.0]))
        self._parameters = Weights(layer.weight, layer.input.bias, layer.input.weight, output, output_bias)
        groups = [{"params": [one]} for one in self._parameters]
        self._adam, self._usual_norm = torch.optim.Adam(groups, betas=(0.9, 0.99)), 0.0
        if start is not None:
            self._restore(start)

    def _restore(self, start: Checkpoint) -> None:
        self._usual_norm = float(start.optimiser["usual_norm"])
        for name, parameter, unit in zip(Weights._fields, self._parameters, _UNITS, strict=True):
            parameter.data[:] = torch.tensor(getattr(start.snapshots[start.update], name) / unit)
            averages = {part: torch.tensor(start.optimiser[f"{part}.{name}"]) for part in ("exp_avg", "exp_avg_sq")}
            self._adam.state[parameter] = {"step": torch.tensor(float(start.update)), **averages}

    def weights(self) -> Weights:
        return Weights(*(unit * one.detach().numpy() for one, unit in zip(self._parameters, _UNITS, strict=True)))

    def optimiser(self) -> dict[str, Any]:
        return {"usual_norm": np.array(self._usual_norm)} | {
            f"{part}.{name}": self._adam.state[parameter][part].numpy().copy()
            for name, parameter in self._parameters._asdict().items()
            for part in ("exp_avg", "exp_avg_sq")
        }

    def _loss(self, trials: Trials) -> Any:
        trials = trials[np.argsort(-trials.n_steps, kind="stable")]
        running = np.arange(trials.n_steps[0])[:, None] < trials.n_steps
        step, trial = np.nonzero(running)
        inputs, targets, mask = (
            torch.from_numpy(one[trial, step]) for one in (trials.inputs(), trials.targets(), trials.mask())
        )
        packed = torch.nn.utils.rnn.PackedSequence(inputs, torch.from_numpy(running.sum(axis=1)))
        rate = self._layer(packed).rate.data / RATE_UNIT
        bias = self._parameters.output_bias.repeat_interleave(torch.tensor([1, N_OUTPUTS - 1]))
        outputs = torch.sigmoid(torch.nn.functional.linear(rate, self._parameters.output, bias))
        return (mask @ (outputs - targets).square()).mean() / len(mask) + _RATE_PENALTY * rate.square().mean()

    def learn(self, trials: Trials, pace: float) -> None:
        self._adam.zero_grad()
        self._loss(trials).backward()
        # A trial on the edge between two answers has a huge gradient, which would undo much of the learning.
        limit = 2 * self._usual_norm or np.inf
        norm = min(float(torch.nn.utils.clip_grad_norm_(self._parameters, limit)), limit)
        self._usual_norm += 0.02 * (norm - self._usual_norm) if self._usual_norm else norm
        for group, rate in zip(self._adam.param_groups, _LEARNING_RATES, strict=True):
            group["lr"] = pace * rate
        self._adam.step()


def accuracy_by_task(network: TaskNetwork, trials: Trials) -> Floats:
    return np.bincount(trials.task, trials.correct(network.answers(trials))) / np.bincount(trials.task)


def train(plan: Plan, tasks: Mapping[str, Task], start: Checkpoint | None = None) -> Iterator[Checkpoint]:
    """Train the network, and yield a checkpoint after each block of updates.

    A training that resumes from the checkpoint `start` gives the same weights as an unbroken one.
    """

    def stream(*key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(plan.seed, spawn_key=key))

    shares = np.array([share_in_training(name) for name in tasks])
    constants = start.constants if start else RECIPES[plan.recipe].constants
    watched = draw(tasks, np.tile(np.arange(len(tasks)), _WATCHED_TRIALS), stream(_WATCHING), constants.stimulus_noise)
    marks, learner = {round(share * plan.updates) for share in _SNAPSHOT_SHARES}, _Learner(plan, constants, start)
    kept = {update: one for update, one in start.snapshots.items() if update in marks} if start else {}
    history = list(start.history) if start else []
    for first in range(start.update if start else 0, plan.updates, BLOCK):
        rng, updates = stream(_TRAINING, first // BLOCK), range(first, min(first + BLOCK, plan.updates))
        order = rng.choice(len(tasks), BATCH * len(updates), p=shares / shares.sum())
        trials = draw(tasks, order, rng, constants.stimulus_noise)
        with one_thread():
            for k, update in enumerate(updates):
                if update in marks:
                    kept[update] = learner.weights()
                learner.learn(trials[k * BATCH : (k + 1) * BATCH], min(1, 2 * (1 - update / plan.updates)))
            weights = learner.weights()
            network = TaskNetwork.of(plan.tasks, weights, constants, plan.coupling)
            history.append([updates.stop, *accuracy_by_task(network, watched)])
        yield Checkpoint(
            plan=plan,
            constants=constants,
            snapshots=kept | {updates.stop: weights},
            history=np.array(history),
            optimiser=learner.optimiser() if updates.stop < plan.updates else {},
        )
