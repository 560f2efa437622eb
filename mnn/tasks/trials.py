"""Trials of several tasks, and their inputs, targets and masks in steps of 20 ms.

Inputs are a fixation unit, two rings of 32 units and one rule unit a task. Outputs are fixation and one ring.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...sim import checks
from ...sim.checks import Floats, Singles
from ...sim.errors import InputError
from ..results.angles import wrap
from .battery import TASKS
from .design import Design, Stimulus, Task

STEP_MS = 20
RESPONSE_MS = 500
TOLERANCE_RAD = np.radians(36)
PREFERRED_RAD = np.arange(32) * 2 * np.pi / 32
N_SENSORY = 1 + 2 * len(PREFERRED_RAD)
N_OUTPUTS = 1 + len(PREFERRED_RAD)

_HEIGHT, _WIDTH_RAD, _FLOOR = 0.8, np.pi / 8, 0.05
_GRACE_MS = 100
_RESPONSE_WEIGHT = 5
_LATEST_GO_MS = 20_000
_STIMULUS_FIELDS = [item.name for item in fields(Stimulus)]


def _bump(angle_rad: Floats) -> Floats:
    return _HEIGHT * np.exp(-((wrap(angle_rad[..., None] - PREFERRED_RAD) / _WIDTH_RAD) ** 2) / 2)


@dataclass(frozen=True, kw_only=True, eq=False)
class Trials:
    """A set of trials, with one entry for each in every array. Index it as an array to select some of them.

    `go_ms`, `answer_rad`, `difficulty`, `decision` and `fixation_ends` are as in a `Design`. In the inputs, targets and
    mask, the steps after a trial's end hold zeros.
    """

    names: tuple[str, ...]
    """The tasks, in the order of their rule units."""
    task: NDArray[np.intp]
    """An index into `names`."""
    go_ms: Floats
    answer_rad: Floats
    difficulty: Floats
    decision: NDArray[np.bool_]
    fixation_ends: NDArray[np.bool_]
    stimuli: Floats
    """`[trial, stimulus, field]`, in the order of the fields of `Stimulus`."""
    noise: Floats | None = None
    """`[trial, 2]`: the SD and the seed of the noise on the fixation unit and the rings, which is new in each step."""

    def __len__(self) -> int:
        return len(self.task)

    def __getitem__(self, chosen: Any) -> "Trials":
        columns = {item.name: getattr(self, item.name) for item in fields(self)[1:]}
        return replace(self, **{name: one[chosen] for name, one in columns.items() if one is not None})

    @property
    def n_steps(self) -> NDArray[np.int64]:
        return ((self.go_ms + RESPONSE_MS) // STEP_MS).astype(np.int64)

    def _during(self, start_ms: Floats, stop_ms: Floats) -> Singles:
        """`[trial, step, period]`: 1 within each of the periods `[trial, period]`, until the trial ends."""
        now = STEP_MS * np.arange(self.n_steps.max())[:, None]
        stop_ms = np.minimum(stop_ms, self.go_ms[:, None] + RESPONSE_MS)
        return ((np.atleast_2d(start_ms)[:, None] <= now) & (now < stop_ms[:, None])).astype(np.float32)

    def inputs(self) -> Singles:
        """Return the activity of the input units, as `[trial, step, unit]`."""
        angle, start, stop, strength, modality = np.moveaxis(self.stimuli, -1, 0)
        patterns = np.zeros((len(self), 2 + angle.shape[1], N_SENSORY + len(self.names)), np.float32)
        patterns[:, 0, 0] = patterns[np.arange(len(self)), 1, N_SENSORY + self.task] = 1
        bumps = strength[..., None] * _bump(angle)
        patterns[:, 2:, 1:N_SENSORY] = np.concatenate([bumps * (modality == m)[..., None] for m in (1, 2)], axis=-1)
        ends = [np.where(self.fixation_ends, self.go_ms, np.inf), np.full(len(self), np.inf)]
        inputs = self._during(np.pad(start, ((0, 0), (2, 0))), np.column_stack([*ends, stop])) @ patterns
        if self.noise is not None:
            for one, n_steps, (sd, seed) in zip(inputs, self.n_steps, self.noise.tolist(), strict=True):
                draws = np.random.default_rng(int(seed)).standard_normal((n_steps, N_SENSORY), np.float32)
                one[:n_steps, :N_SENSORY] += sd * draws
        return inputs

    def _periods(self, grace_ms: float) -> Singles:
        go = self.go_ms[:, None]
        return self._during(go * [0, 1] + grace_ms, go + np.array([0, RESPONSE_MS]))

    def targets(self) -> Singles:
        """Return the target activity of the output units, as `[trial, step, unit]`."""
        patterns = np.full((len(self), 2, N_OUTPUTS), _FLOOR, np.float32)
        patterns[:, 0, 0] += _HEIGHT
        patterns[:, 1, 1:] += _bump(self.answer_rad)
        return self._periods(0) @ patterns

    def mask(self) -> Singles:
        """`[trial, step]`: the weight of each step's squared error."""
        return self._periods(_GRACE_MS) @ np.array([1, _RESPONSE_WEIGHT], np.float32)

    def correct(self, angle_rad: Floats) -> NDArray[np.bool_]:
        """Whether the answers `[..., trial]` lie within 36 degrees of the right ones."""
        return abs(wrap(angle_rad - self.answer_rad)) < TOLERANCE_RAD


def named(tasks: Iterable[str | Task] | None) -> dict[str, Task]:
    """Return a dict from name to task, given names of built-in tasks or a user's functions. None stands for all 16."""
    found: dict[str, Task] = {}
    for task in TASKS if tasks is None else [tasks] if isinstance(tasks, str) or callable(tasks) else tasks:
        if not callable(task):
            name = str(task).strip().lower()
            checks.require_known("task", name, TASKS)
        elif not (name := getattr(task, "__name__", "")).isidentifier() or name in TASKS:
            raise InputError(f"the task {task!r} must be a function with a name of its own, made by def")
        if name in found:
            raise InputError(f"task {name} is given twice")
        found[name] = task if callable(task) else TASKS[name]
    if not found:
        raise InputError("tasks is empty; name at least one")
    return found


def draw_trials(
    n_trials: int, tasks: Iterable[str | Task] | None = None, *, seed: int = 0, noise: float = 0.0
) -> Trials:
    """Draw trials of several tasks, which take turns.

    Args:
        n_trials: The number of trials of each task.
        tasks: Names of built-in tasks, or functions of your own. By default all 16 built-in tasks are taken.
        seed: The seed of the random stimuli.
        noise: The SD of the noise on the sensory inputs.

    Returns:
        The trials.

    Examples:
        >>> trials = draw_trials(3, ["go", "decide-1"])
        >>> trials.task, trials.inputs().shape[::2]
        (array([0, 1, 0, 1, 0, 1]), (6, 67))
    """
    functions = named(tasks)
    order = np.tile(np.arange(len(functions)), checks.whole_number("n_trials", n_trials, 1))
    rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
    return draw(functions, order, rng, checks.non_negative("noise", noise))


def draw(tasks: Mapping[str, Task], order: NDArray[np.intp], rng: np.random.Generator, noise: float = 0.0) -> Trials:
    """Draw one trial for each entry of `order`, an index into `tasks`. `noise` is the SD of the sensory noise."""
    parts = []
    for k, (name, task) in enumerate(tasks.items()):
        if n := int(np.count_nonzero(order == k)):
            design = task(rng, n)
            try:
                parts.append(_columns(design, n))
            except InputError as error:
                raise InputError(f"task {name}: {error}") from None
    most = max(part["stimuli"].shape[1] for part in parts)
    for part in parts:
        part["stimuli"] = np.pad(part["stimuli"], ((0, 0), (0, most - part["stimuli"].shape[1]), (0, 0)))
    places = np.argsort(np.argsort(order, kind="stable"))
    columns = {key: np.concatenate([part[key] for part in parts])[places] for key in parts[0]}
    if noise:
        columns["noise"] = np.column_stack([np.full(len(order), noise), rng.integers(2**52, size=len(order))])
    return Trials(names=tuple(tasks), task=order, **columns)


def _columns(design: Design, n: int) -> dict[str, Any]:
    def each(key: str, value: Any) -> Floats:
        array = checks.frozen_array(key, value)
        if array.shape not in ((), (n,)):
            raise InputError(f"{key} has shape {array.shape}, but must be a number or one value for each of {n} trials")
        return np.broadcast_to(STEP_MS * np.round(array / STEP_MS) if key.endswith("_ms") else array, n)

    if not isinstance(design, Design):
        raise InputError(f"it must return a Design, but returned a {type(design).__name__}")
    if not isinstance(design.stimuli, list | tuple) or not all(isinstance(one, Stimulus) for one in design.stimuli):
        raise InputError("stimuli must be a list of Stimulus objects")
    stimuli = np.zeros((n, len(design.stimuli), len(_STIMULUS_FIELDS)))
    for k, stimulus in enumerate(design.stimuli):
        values = {key: each(f"stimuli[{k}].{key}", getattr(stimulus, key)) for key in _STIMULUS_FIELDS}
        checks.require(f"stimuli[{k}].modality", values["modality"], np.isin(values["modality"], (1, 2)), "1 or 2")
        lasts = values["stop_ms"] > values["start_ms"]
        checks.require(f"stimuli[{k}].stop_ms", values["stop_ms"], lasts, f"{STEP_MS} ms or more after start_ms")
        stimuli[:, k] = np.column_stack(list(values.values()))
    columns = {key: each(key, getattr(design, key)) for key in ("go_ms", "answer_rad", "difficulty")}
    go = columns["go_ms"]
    checks.require("go_ms", go, (go >= 0) & (go <= _LATEST_GO_MS), f"from 0 to {_LATEST_GO_MS:,}")
    flags = {key: np.full(n, bool(getattr(design, key))) for key in ("decision", "fixation_ends")}
    return {**columns, **flags, "stimuli": stimuli}
