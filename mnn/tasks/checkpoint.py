"""Saves a training so far as one `.npz` file, from which it resumes and which the study reads.

Format 1: `description` is JSON with `format_version`, the plan, and the updates of the snapshots. `weights.NAME`
stacks each field of `Weights` over the snapshots, whose last is the present state. An unfinished training also
has `optimiser.NAME`. `history` has one row an evaluation: the update, then the accuracy of each task.

Format 2 adds `constants` to the description: the neuron's fields, `std`, `tau_ms` and `window_ms`. Format 3 adds
`stimulus_noise` to those, and `recipe` and `coupling` to the plan.
"""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.io import archive, files
from ...sim.model import LIF
from ..single_neurons.recurrence import COUPLINGS
from .network import RECIPES, Constants, TaskNetwork, Weights
from .trials import N_OUTPUTS, N_SENSORY

FORMAT_VERSION = 3
FILE_NAME = "checkpoint.npz"
SHIPPED = Path(__file__).with_name(FILE_NAME)
MOST_NEURONS = 1024
MOST_FULLY_COUPLED = 256
"""The most neurons with the coupling `full`.

An update then keeps one covariance matrix for each step of each trial, which takes 2 GB at this size.
"""

_MOST_BYTES = 200_000_000
_CONSTANTS_OF_FORMAT_1: dict[str, Any] = {
    "neuron": {"tau_m_ms": 20.0, "v_rest_mv": 0.0, "v_threshold_mv": 20.0, "v_reset_mv": 0.0, "t_ref_ms": 2.0},
    "std": 3.0,
    "tau_ms": 100.0,
    "window_ms": 200.0,
}
"""The constants with which every checkpoint of format 1 was trained. That format does not record them."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that a training's result depends on."""

    tasks: tuple[str, ...]
    seed: int
    n_neurons: int
    updates: int
    recipe: str = "spiking"
    coupling: str = "none"

    def __post_init__(self) -> None:
        checks.require_known("recipe", self.recipe, RECIPES)
        checks.require_known("coupling", self.coupling, COUPLINGS)
        for name, least in (("seed", 0), ("n_neurons", 2), ("updates", 1)):
            object.__setattr__(self, name, checks.whole_number(name, getattr(self, name), least))
        checks.require("n_neurons", self.n_neurons, self.n_neurons <= MOST_NEURONS, f"at most {MOST_NEURONS:,}")
        if self.coupling == "full":
            fits = self.n_neurons <= MOST_FULLY_COUPLED
            checks.require("n_neurons", self.n_neurons, fits, f"at most {MOST_FULLY_COUPLED} with the coupling full")


@dataclass(frozen=True, kw_only=True, eq=False)
class Checkpoint:
    plan: Plan
    constants: Constants
    snapshots: dict[int, Weights]
    """The weights by the number of updates done, in rising order."""
    history: Floats
    optimiser: dict[str, Any]

    @property
    def update(self) -> int:
        return max(self.snapshots)

    def network(self, update: int | None = None) -> TaskNetwork:
        weights = self.snapshots[self.update if update is None else update]
        return TaskNetwork.of(self.plan.tasks, weights, self.constants, self.plan.coupling)


def save(checkpoint: Checkpoint, path: Path) -> None:
    neuron = {name: value for name, value in asdict(checkpoint.constants.neuron).items() if value is not None}
    description = {
        **asdict(checkpoint.plan),
        "constants": checkpoint.constants._asdict() | {"neuron": neuron},
        "snapshots": list(checkpoint.snapshots),
    }
    arrays: dict[str, Any] = {
        "history": checkpoint.history,
        **{
            f"weights.{name}": [getattr(one, name) for one in checkpoint.snapshots.values()] for name in Weights._fields
        },
        **{f"optimiser.{name}": value for name, value in checkpoint.optimiser.items()},
    }
    files.write_atomically(path, archive.pack_described(FORMAT_VERSION, description, arrays))


def load(place: str | os.PathLike[str] | None = None) -> Checkpoint:
    """Read a training's folder or its checkpoint file. By default it is the shipped one."""
    path = SHIPPED if place is None else Path(place)
    path = path / FILE_NAME if path.is_dir() else path
    expected = "a checkpoint of train cognitive-tasks"
    with archive.described(path, expected, FORMAT_VERSION, _MOST_BYTES) as (description, arrays):
        if description["format_version"] == 1:
            description["constants"] = _CONSTANTS_OF_FORMAT_1
        if description["format_version"] <= 2:
            description["constants"] = description["constants"] | {"stimulus_noise": 0.0}
            description |= {"recipe": "spiking", "coupling": "none"}
        return _checked(description, dict(arrays))


def _constants(stored: dict[str, Any]) -> Constants:
    neuron: dict[str, Any] = {name: checks.number(name, value) for name, value in stored["neuron"].items()}
    std, tau_ms, window_ms = (checks.positive(name, stored[name]) for name in ("std", "tau_ms", "window_ms"))
    return Constants(
        LIF(**neuron), std, tau_ms, window_ms, checks.non_negative("stimulus_noise", stored["stimulus_noise"])
    )


def _checked(description: dict[str, Any], arrays: dict[str, Any]) -> Checkpoint:
    options = {name: description[name] for name in ("seed", "n_neurons", "updates", "recipe", "coupling")}
    plan, updates = Plan(tasks=tuple(map(str, description["tasks"])), **options), description["snapshots"]
    n = plan.n_neurons
    shapes = Weights((n, n), (n,), (n, N_SENSORY + len(plan.tasks)), (N_OUTPUTS, n), (2,))
    stacks = [arrays[f"weights.{name}"] for name in Weights._fields]
    optimiser = {key.partition(".")[2]: one for key, one in arrays.items() if key.startswith("optimiser.")}
    wanted = {f"{part}.{name}": one for name, one in shapes._asdict().items() for part in ("exp_avg", "exp_avg_sq")}
    sound = (
        updates == sorted({checks.whole_number("update", one, 0) for one in updates})
        and max(updates) <= plan.updates
        and [one.shape for one in stacks] == [(len(updates), *shape) for shape in shapes]
        and arrays["history"].shape[1:] == (1 + len(plan.tasks),)
        and all(np.isfinite(one).all() for one in (*stacks, *optimiser.values()))
        and {key: one.shape for key, one in optimiser.items()}
        == (wanted | {"usual_norm": ()} if max(updates) < plan.updates else {})
    )
    if not sound:
        raise ValueError("the arrays do not fit the plan")
    snapshots = dict(zip(updates, map(Weights, *stacks), strict=True))
    constants = _constants(description["constants"])
    return Checkpoint(
        plan=plan, constants=constants, snapshots=snapshots, history=arrays["history"], optimiser=optimiser
    )


def load_network(place: str | os.PathLike[str] | None = None) -> TaskNetwork:
    """The network that `train cognitive-tasks` left in a folder. It needs no torch.

    Args:
        place: The folder. By default the shipped network is taken.

    Returns:
        The network at its last update.
    """
    return load(place).network()
