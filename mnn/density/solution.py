"""Solves a model by the `density` theory, and gives the prediction with its doubts."""

from typing import NamedTuple

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.model import Model
from ...sim.model.plausibility import notes_on_units
from ..populations.doubts import of_sampling, of_silence, of_slow_fluctuations
from ..populations.theory import LEFT_OUT
from ..results.doubts import TOLERANCES
from ..results.prediction import PopulationPrediction, Prediction
from . import doubts, in_time
from .layout import Found
from .network import Network
from .stationary import rates_from_other_starts, solve_stationary, stationary_paths

_MOST_COUNTS = 250_000_000


class Activity(NamedTuple):
    """The spikes of sampled paths."""

    counts: Floats
    """`[path, condition, bin, population]`. They need not be whole numbers."""
    edges_ms: Floats


def prediction_in_time(model: Model, theory: str, seed: int, n_paths: int | None) -> Prediction:
    model.require_measurable()
    paths = in_time.paths_in_time(network := Network(model), seed)
    fields, errors = in_time.solve_in_time(paths, seed, n_paths)
    course_hz = fields["population_course_hz"]
    counted = max(round(model.window_ms / network.step_ms), 1)
    sums = np.cumsum(np.pad(course_hz, [(0, 0), (1, 0), (0, 0)]), axis=1)
    highest_hz = np.max(sums[:, counted:] - sums[:, :-counted], axis=(0, 1)) / counted
    remarks = [
        *notes_on_units(model.ensemble),
        *of_silence(course_hz),
        *doubts.of_assumptions(network, (course_hz.mean(axis=(0, 1)) + highest_hz) / 2000),
        *doubts.of_paths(network, paths.seen, errors, highest_hz),
        *doubts.of_transients(network, course_hz, paths.is_drawn),
        *doubts.of_choices(network, fields.get("decision", fields).get("n_paths", 0)),
    ]
    numerical_error = {name: share * in_time.TOLERANCES[name] for name, share in errors.items()}
    return Prediction(model=model, theory=theory, numerical_error=numerical_error, **fields).with_remarks(remarks)


def stationary_prediction(model: Model, theory: str, start_rate: float, seed: int, n_paths: int | None) -> Prediction:
    paths = stationary_paths(network := Network(model), start_rate, seed)
    found, errors = solve_stationary(paths, n_paths)
    remarks = [
        *notes_on_units(model.ensemble),
        *of_silence(rate_hz := found["rate_hz"]),
        *doubts.of_assumptions(network, rate_hz / 1000),
        *doubts.of_paths(network, paths.seen, errors, rate_hz),
        *of_slow_fluctuations(found),
        *(of_sampling(model, found) if network.fluctuates else ()),
        *(
            []
            if start_rate or paths.is_doubted
            else doubts.of_other_states(rate_hz, rates_from_other_starts(network, seed))
        ),
        *[LEFT_OUT] * (model.readout is not None or model.measured_pair is not None),
    ]
    return PopulationPrediction(
        model=model,
        theory=theory,
        seed=seed,
        numerical_error={
            "rates": errors["rates"] * TOLERANCES["rate_hz"],
            "variances": errors["variances"] * TOLERANCES["fano_factor"],
        },
        populations={
            name: {key: values[k] for key, values in found.items()} for k, name in enumerate(model.ensemble.populations)
        },
    ).with_remarks(remarks)


def sampled_activity(model: Model, bin_ms: float, seed: int, n_paths: int | None) -> Activity:
    checks.require("bin_ms", bin_ms, bin_ms % 0.5 == 0, "a multiple of 0.5")
    paths = in_time.paths_in_time(network := Network(model), seed)
    n_paths, timetable = n_paths or paths.affordable_paths(in_time.MOST_PATHS), paths.timetable
    steps = round(bin_ms / network.step_ms)
    n_bins = (timetable.n_steps - timetable.zero) // steps
    most = _MOST_COUNTS // max(n_bins * len(timetable.conditions) * len(network.sizes), 1)
    checks.require("paths", n_paths, n_paths <= most, f"at most {most:,} with these bins")

    def binned(_: int, found: Found) -> Floats:
        fired = found.fired[:, timetable.zero :][:, : n_bins * steps]
        return fired.reshape(len(fired), n_bins, steps, -1).sum(axis=2) * network.sizes.astype(np.float32)

    resolution, *_ = in_time.resolved(paths, seed, n_paths)
    counts = paths.covered(lambda: paths.run(resolution, n_paths, binned))
    return Activity(np.stack([np.concatenate(one) for one in counts], axis=1), bin_ms * np.arange(n_bins + 1))
