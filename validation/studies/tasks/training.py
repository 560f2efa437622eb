"""`train cognitive-tasks`: train in a folder, or go on from the checkpoint that it holds."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ....mnn.tasks import checkpoint
from ....mnn.tasks.checkpoint import Checkpoint, Plan
from ....mnn.tasks.design import Task
from ....mnn.tasks.network import RECIPES
from ....mnn.tasks.trials import draw, named
from ....sim import InputError, checks, load_model
from ...progress import Progress
from ...storage.study import Study
from ..intervals import share_of
from ..needs import needing

_NEW_TRIALS = 400
_EXAMPLES = 4


def train_cognitive_tasks(
    folder: str | os.PathLike[str] | None = None,
    *,
    tasks: Iterable[str | Task] | None = None,
    seed: int = 0,
    n_neurons: int = 128,
    updates: int = 20_000,
    recipe: str = "spiking",
    coupling: str | None = None,
    progress: bool = False,
) -> Study:
    """Train a recurrent network on cognitive tasks. It needs torch.

    The `spiking` recipe has strong background noise. The `published` recipe has almost none, but has noisy stimuli.
    `coupling` is the option of `layers.Recurrent`: by default `none` for `spiking`, and `variance` for `published`.

    The training writes `checkpoint.npz` into `folder`. The same call resumes from that file, and `load_network` and
    `study cognitive-tasks` read it.

    Args:
        folder: The folder that holds the checkpoint.
        tasks: The names of built-in tasks, or functions of your own. By default all 16 built-in tasks are trained.
        seed: The seed of the initial weights and of the trials.
        n_neurons: The size of the recurrent network.
        updates: The number of steps of the optimiser.
        recipe: `spiking` or `published`.
        coupling: `none`, `variance` or `full`.
        progress: Whether to show progress on standard error.

    Returns:
        A study, whose `model` is the trained network with four trials as its conditions.
    """
    functions, shown = named(tasks), Progress(progress)
    checks.require_known("recipe", recipe, RECIPES)
    coupling = RECIPES[recipe].coupling if coupling is None else coupling
    plan = Plan(
        tasks=tuple(functions), seed=seed, n_neurons=n_neurons, updates=updates, recipe=recipe, coupling=coupling
    )
    order = np.tile(np.arange(len(functions)), _NEW_TRIALS)
    trials = draw(functions, order, np.random.default_rng(seed), RECIPES[recipe].constants.stimulus_noise)
    path = None if folder is None else Path(folder) / checkpoint.FILE_NAME
    state = None if path is None else _resumed(plan, path)
    if state is None or state.update < plan.updates:
        state = _train(plan, functions, state, path, shown)

    network = state.network()
    correct = trials.correct(network.answers(trials))
    usual = np.flatnonzero(trials.n_steps == np.bincount(trials.n_steps).argmax())
    examples = trials[usual[:_EXAMPLES]]
    history = {"update": state.history[:, 0].astype(int), **dict(zip(plan.tasks, state.history.T[1:], strict=True))}
    return Study(
        name="task-training",
        settings=asdict(plan),
        findings={
            "accuracy": share_of(correct),
            "by_task": {name: share_of(correct[trials.task == k]) for k, name in enumerate(plan.tasks)},
            "largest_weight_mv": abs(network.model.required_synapses().weights).max(),
            "conditions": tuple(
                {"task": plan.tasks[k], "answer_rad": angle % (2 * np.pi)}
                for k, angle in zip(examples.task, examples.answer_rad, strict=True)
            ),
        },
        tables={"training": history},
        model=network.model_for(examples),
    )


def _resumed(plan: Plan, path: Path) -> Checkpoint | None:
    """Return the checkpoint to resume from, or None if there is none.

    Refuse a checkpoint with other options, and a folder that holds another model, so that the training does not run
    only to find that its result cannot be written.
    """
    state = checkpoint.load(path) if os.path.lexists(path) else None
    for name, wanted in asdict(plan).items():
        if state is not None and (found := getattr(state.plan, name)) != wanted:
            raise InputError(
                f"{path} comes from a training with {name} {found}, not {wanted}; "
                "repeat its options, or choose another folder"
            )
    if (model_file := path.with_name("model.toml")).exists() and (
        state is None or load_model(model_file).synapses != state.network().model.synapses
    ):
        raise InputError(f"{model_file} holds another model; move it, or choose another folder")
    return state


def _train(
    plan: Plan, tasks: Mapping[str, Task], state: Checkpoint | None, path: Path | None, progress: Progress
) -> Checkpoint:
    with needing("torch", "training needs torch"):
        from ....mnn.tasks import training

    done, began = state.update if state else 0, time.monotonic()
    with progress.stage(f"resuming after update {done:,}" if done else "training", plan.updates - done) as bar:
        for state in training.train(plan, tasks, state):  # noqa: B020
            if path is not None:
                checkpoint.save(state, path)
            bar.update(bar.task_ids[0], completed=state.update - done)
            minutes = (time.monotonic() - began) / (state.update - done) * (plan.updates - state.update) / 60
            accuracy = state.history[-1, 1:]
            by_task = ", ".join(f"{name} {one:.0%}" for name, one in zip(plan.tasks, accuracy, strict=True))
            place = f"update {state.update:,} of {plan.updates:,}, {minutes:.0f} min left"
            progress.say(f"{place}: {accuracy.mean():.1%} ({by_task})")
    assert state is not None
    return state
