"""`train ring`: train a ring attractor, and return it as an ordinary model with a description of its dynamics."""

from dataclasses import replace
from typing import Any

import numpy as np

from ....mnn.rings import reservoir
from ....mnn.rings.reservoir import RECIPES, Ring
from ....sim import checks
from ....sim.checks import Floats
from ....sim.model import Cue, Model, Protocol
from ...storage.study import Study

CUE_MS = 100.0


def with_cues(ring: Ring, angles: Floats, strength: Any, read_ms: Any, cue_ms: float = CUE_MS) -> Model:
    """The ring with one condition for each angle.

    There is no settling time: at rest the network is unstable, so noise would start a bump before the cue.
    """
    cue = Cue(start_ms=0, stop_ms=cue_ms, mean=ring.cue(angles, strength))
    return replace(ring.model, protocol=Protocol(cues=(cue,), read_ms=np.asarray(read_ms)))


def describe(ring: Ring, recipe: str) -> dict[str, Any]:
    found = reservoir.find_attractors(ring, RECIPES[recipe].radius)
    return {
        "stable": found.stable,
        "trained_radius": RECIPES[recipe].radius,
        "settled_radius": found.settled_radius,
        "n_attractors": len(found.angles_rad),
        "attractors_rad": found.angles_rad,
        "largest_drift_rad": found.largest_drift_rad,
    }


def train_ring(*, seed: int = 0, n_neurons: int = 200, recipe: str = "holding") -> Study:
    """Train a ring attractor, by reservoir training.

    Args:
        seed: The seed of the random weights.
        n_neurons: The number of neurons.
        recipe: `holding` or `published`.

    Returns:
        A study, whose `model` has a cue at two angles.
    """
    checks.require_known("recipe", recipe, RECIPES)
    ring = reservoir.train(RECIPES[recipe], seed, n_neurons)
    return Study(
        name="ring",
        settings={"seed": seed, "n_neurons": n_neurons, "recipe": recipe},
        findings=describe(ring, recipe),
        model=with_cues(ring, np.array([1.0, 4.0]), 1.0, [200, 500]),
    )
