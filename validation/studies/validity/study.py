"""`study validity`: where does each theory agree with Brian2? One simulation serves all theories and windows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....mnn.prediction import predict_quietly
from ....sim.checks import number, require
from ....sim.model import Model
from ...compare.comparison import Judged
from ...compare.sampling import Sampler
from ...compare.sequential import run_until_decided
from ...compare.tolerances import Tolerances
from ...compare.verdicts import FAIL, INCONCLUSIVE, PASS, controlled, verdict_of
from ...progress import Progress
from ...storage.study import Study
from ..points import run_points
from ..settings import Settings
from .networks import grid, network

NEURON_THEORIES = ("response", "classic", "variance")
"""The theories that the map compares."""
WINDOWS_MS = (20, 100, 500)
CHECKS = ("rate", "variance", "correlation", "worst_rate", "worst_variance", "population_variance")
N_NEURONS, MAX_DURATION_S = 48, 2560.0
VERDICTS = (FAIL, INCONCLUSIVE, PASS)
STATUSES = ("ok", "unstable", "unconverged")
"""A point can return only numbers, so a status is coded as its index here, and a verdict as -1, 0 or 1."""
_NETWORK_VALUES = ("spectral_radius", "weight_mv", "duration_s", "control_verdict")
_CELL_VALUES = ("verdict", *(f"{name}_{part}" for name in CHECKS for part in ("verdict", "error")), "explained")


class Tried(NamedTuple):
    cells: dict[tuple[str, int], Judged]
    """The checked predictions, by theory and window."""
    control: str
    """The verdict on a prediction with the threshold 2 mV too high, which must be `fail`."""
    duration_s: float

    def verdict(self, theory: str, window_ms: int) -> str:
        """Return the verdict on a theory at a window. It is a pass only if the negative control failed."""
        return controlled(self.cells[theory, window_ms].verdict, self.control)


def run(settings: Settings, points: list[dict[str, Any]] | None = None) -> Study:
    points = [{"seed": settings.seed, **one} for one in points or grid(settings.full)]
    cells = [(theory, window) for theory in NEURON_THEORIES for window in WINDOWS_MS]
    names = [*_NETWORK_VALUES, *(f"{theory}_status" for theory in NEURON_THEORIES)]
    names += [f"{theory}_{window}ms_{name}" for theory, window in cells for name in _CELL_VALUES]
    found, failures = run_points("validity", point, points, names, settings)
    found = {name: column[np.isfinite(found["duration_s"])] for name, column in found.items()}

    def rows(theory: str, window: int) -> dict[str, Any]:
        status = np.take(STATUSES, found[f"{theory}_status"].astype(int))
        part = {"theory": np.full(len(status), theory), "window_ms": np.full(len(status), window)}
        part |= {name: found[name] for name in (*points[0], *_NETWORK_VALUES)} | {"status": status}
        part |= {name: found[f"{theory}_{window}ms_{name}"] for name in _CELL_VALUES}
        return part | {name: np.take(VERDICTS, part[name].astype(int) + 1) for name in part if name.endswith("verdict")}

    parts = {cell: rows(*cell) for cell in cells}
    first = parts[cells[0]]
    return Study(
        name="validity",
        settings={"seed": settings.seed, "full": settings.full, "windows_ms": WINDOWS_MS, "tolerances": Tolerances()},
        findings={
            "n_networks": len(first["status"]),
            "counts": tuple(
                {"theory": theory, "window_ms": window, **{one: np.sum(part["verdict"] == one) for one in VERDICTS}}
                for (theory, window), part in parts.items()
            ),
            "controls_failed": np.sum(first["control_verdict"] == FAIL),
            "failures": failures,
        },
        tables={"map": {name: np.concatenate([part[name] for part in parts.values()]) for name in first}},
    )


def try_theories(model: Model, seed: int, max_duration_s: float) -> Tried:
    """Simulate until every theory is decided at every window, by the rules and default tolerances of `validate`."""
    models = {window: replace(model, window_ms=window) for window in WINDOWS_MS}
    shortest = models[WINDOWS_MS[0]]
    sampler = Sampler(shortest, seed=seed, max_duration_s=max_duration_s, workers=1)
    predictions = {
        (name, window): predict_quietly(one, name) for name in NEURON_THEORIES for window, one in models.items()
    }
    wrong = replace(shortest, neuron=replace(model.neuron, v_threshold_mv=model.neuron.v_threshold_mv + 2))
    decision = run_until_decided(shortest, sampler, predictions, Tolerances(), Progress(False))
    control = decision.comparisons[shortest.window_ms].checks(predict_quietly(wrong, "response"))
    return Tried(decision.judged, verdict_of(control), decision.interim.run.duration_s)


def point(
    *,
    seed: int = 0,
    wiring: str = "dense",
    coupling: float = 0.25,
    tau_ms: float = 10.0,
    correlation: float = 0.0,
    cv: float = 0.5,
    n_neurons: int = N_NEURONS,
    max_duration_s: float = MAX_DURATION_S,
) -> dict[str, float]:
    """Check every theory on one `networks.network`, and return values with keys such as `response_100ms_rate_error`."""
    model = network(
        seed=seed, wiring=wiring, coupling=coupling, tau_ms=tau_ms, correlation=correlation, cv=cv, n_neurons=n_neurons
    )
    require("max_duration_s", max_duration_s, number("max_duration_s", max_duration_s) >= 32, "32 or more")
    tried = try_theories(model, seed, max_duration_s)
    weights = model.required_synapses().weights
    values = {
        "spectral_radius": tried.cells["response", WINDOWS_MS[0]].prediction.spectral_radius,
        "weight_mv": np.sqrt(np.sum(weights**2) / max(np.count_nonzero(weights), 1)),
        "duration_s": tried.duration_s,
        "control_verdict": VERDICTS.index(tried.control) - 1,
    }
    for (theory, window), (prediction, checks) in tried.cells.items():
        pairs = checks["correlation"]
        values[f"{theory}_status"] = STATUSES.index(prediction.status)
        cell = {
            "verdict": VERDICTS.index(tried.verdict(theory, window)) - 1,
            **{f"{name}_verdict": VERDICTS.index(checks[name].verdict) - 1 for name in CHECKS},
            **{f"{name}_error": checks[name].value for name in CHECKS},
            "correlation_error": pairs.details.get("rms_error", np.nan),
            "explained": pairs.value if pairs.measure == "explained" else np.nan,
        }
        values |= {f"{theory}_{window}ms_{name}": value for name, value in cell.items()}
    return {name: float(value) for name, value in values.items()}
