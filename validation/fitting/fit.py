"""Finds the parameters with which a model has the wanted statistics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...mnn import Theory
from ...mnn.registry import cheapest_theory, theories_for, theory_for
from ...mnn.results.doubts import TOLERANCES
from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.model import Model, require_model
from ..compare.measurement import simulate
from ..progress import Progress
from ..sweeps.measures import measures_of, sampling_errors_of
from .parameters import dotted, outcome_of, present_values
from .results import Fit
from .search import Point, Search

_FREE_SHARE = 0.25
"""Keys are undetermined if they can move by this share of their ranges, and the targets stay within the tolerance."""
_OTHER_TOLERANCE = 0.10
"""The check on spikes allows this relative error in a measure for which `validate` has no tolerance."""
_CHECK_NEURON_S, _SHORTEST_CHECK_S, _LONGEST_CHECK_S = 10_000, 80, 500
"""The check simulates 10,000 neuron-seconds of the smallest population, and at least 80 s.

If that would take over 500 s, the length is left to `simulate`.
"""


def fit(
    model: Model,
    vary: Mapping[str, Sequence[float]],
    targets: Mapping[str, float],
    *,
    theory: str | Theory | None = None,
    tolerance: float = 0.01,
    check: bool = False,
    seed: int = 0,
    workers: int | None = None,
    progress: bool = False,
) -> Fit:
    """Find parameters, within bounds, with which a theory gives the target statistics.

    The cheapest theory finds the region. A better one then corrects it, and if that is not trusted for the targets,
    another that is takes over. No spikes enter the fit, so `check` is an independent test of it.

    Args:
        model: The network. The search starts from its own values.
        vary: The lowest and the highest value of each parameter, by the dotted keys of a sweep.
        targets: The wanted value of each measure, by its name in a sweep, such as `populations.E.rate_hz`.
        theory: The theory with which to finish, whether or not it is trusted.
        tolerance: The relative error within which a target is reached.
        check: Whether to simulate the fitted model, and compare its spikes with the targets.
        seed: The seed of a theory that samples, and of the simulation.
        workers: The number of processes for that simulation; by default all cores.
        progress: Whether to show progress on standard error.

    Returns:
        The fitted `model` and `values`. `reached`, `trusted` and `undetermined` say how far to rely on them.

    Examples:
        >>> from spikemoments.sim import Input, Population
        >>> model = Model(populations={"E": Population(size=1)}, input=Input(mean=1.0, std=2.0))
        >>> found = fit(model, vary={"input.mean": (0, 3)}, targets={"rate_hz": 10})
        >>> found.reached, round(found.values["input.mean"], 1)
        (True, 0.6)
    """
    require_model(model)
    bounds, wanted, shown = _checked_bounds(vary), _checked_targets(targets), Progress(progress)
    checks.require("tolerance", tolerance := checks.positive("tolerance", tolerance), tolerance < 1, "below 1")
    first_values, seed = _first_values(model, bounds), checks.whole_number("seed", seed, 0)
    if checks.flag("check", check):
        model.require_measurable()
    search = Search(model, bounds, wanted, tolerance, partial(_report, shown))
    start = search.places_of(first_values)
    good = theory_for(search.model_at(start), theory, seed=seed)
    cheap = _cheap_theory(search, good, start, wanted)
    with shown.stage(f"searching with {cheap.name}"):
        history = [best := search.solved_by(cheap, start)]
    for other in _finishing_theories(search.model_at(best.places), good if theory else None, seed):
        if len(history) > 1 and _is_trusted(best, wanted):
            break
        if len(history) > 1 and not _is_trusted(search.point(other, best.places), wanted):
            continue
        with shown.stage(f"correcting with {other.name}"):
            history += (runs := [best] if other == cheap else list(search.corrected(cheap, other, best.places)))
        best = min(runs, key=lambda one: one.size)
    if best.outcome is None:
        raise InputError(f"the {best.theory.name} theory gives no prediction anywhere that was tried within the bounds")
    undetermined = _undetermined(search.slopes(cheap, best.places), list(bounds), tolerance)
    result = Fit(
        model=search.model_at(best.places),
        values=search.values_at(best.places),
        bounds=bounds,
        targets=wanted,
        predicted=_predicted(best, wanted),
        theory=best.theory.name,
        reached=best.is_within(tolerance, 2),
        trusted=_is_trusted(best, wanted),
        undetermined=undetermined,
        history=tuple(
            {"theory": one.theory.name, "values": search.values_at(one.places), "predicted": _predicted(one, wanted)}
            for one in history
        ),
        n_predictions=dict(search.n_predictions),
    )
    result = replace(result, warnings=(*_notes(result, best.places), *best.outcome.warnings))
    return _checked_on_spikes(result, seed, workers, progress) if check else result


def _report(shown: Progress, point: Point) -> None:
    shown.say_now_and_then(f"{point.theory.name}: the largest miss is {np.expm1(abs(point.misses).max()):.1%}")


def _checked_bounds(vary: Any) -> dict[str, tuple[float, float]]:
    if not isinstance(vary, Mapping):
        raise InputError('vary must give each key its bounds, as in {"input.mean": (0.5, 2)}')
    bounds = {}
    for key, given in vary.items():
        if (ends := checks.frozen_array(key := dotted(key), given)).shape != (2,):
            raise InputError(f"the bounds of {key} must be two numbers, the lowest and the highest value")
        if ends[0] >= ends[1]:
            raise InputError(f"the bounds of {key} are {ends[0]:g} and {ends[1]:g}, but the lower one must come first")
        bounds[key] = float(ends[0]), float(ends[1])
    return bounds


def _checked_targets(targets: Any) -> dict[str, float]:
    if not isinstance(targets, Mapping) or not targets:
        raise InputError('targets must give at least one measure its value, as in {"populations.E.rate_hz": 5}')
    return {dotted(name): checks.number(dotted(name), value) for name, value in targets.items()}


def _first_values(model: Model, bounds: Mapping[str, tuple[float, float]]) -> Floats:
    """Return the model's own value of each key, or else the middle of its bounds. Both bounds must be valid values."""
    middles = {key: sum(ends) / 2 for key, ends in bounds.items()}
    values = {key: middles[key] if value is None else value for key, value in present_values(model, middles).items()}
    for key, ends in bounds.items():
        if isinstance(values[key], int):
            raise InputError(f"{key} takes whole numbers, so it cannot be fitted; a sweep can try its values")
        for end in ends:
            with checks.prefixed(f"with {key} at its bound {end:g}, "):
                model.with_values({key: end})
    return np.array(list(values.values()))


def _cheap_theory(search: Search, good: Theory, start: Floats, targets: Mapping[str, float]) -> Theory:
    """Return the cheapest theory if it gives the targets' measures, or else `good`. An unknown measure is refused."""
    cheap = cheapest_theory(model := search.model_at(start))
    outcome = None if cheap is None else search.point(cheap, start).outcome
    if cheap and outcome and not any(np.isnan(outcome.measures.get(name, np.nan)) for name in targets):
        return cheap
    known = (search.point(good, start).outcome or outcome_of(model, good)).measures
    for name in targets:
        checks.require_known("measure", name, known)
    return good


def _finishing_theories(model: Model, given: Theory | None, seed: int) -> list[Theory]:
    return theories_for(model, seed) if given is None else [given]


def _is_trusted(point: Point, targets: Mapping[str, float]) -> bool:
    found = point.outcome
    return found is not None and all(name in found.measures and name not in found.doubted for name in targets)


def _predicted(point: Point, targets: Mapping[str, float]) -> dict[str, float]:
    return {name: point.outcome.measures.get(name, np.nan) if point.outcome else np.nan for name in targets}


def _undetermined(slopes: Floats, keys: list[str], tolerance: float) -> tuple[str, ...]:
    _, sizes, directions = np.linalg.svd(slopes)
    free = directions[np.count_nonzero(_FREE_SHARE * sizes > tolerance) :]
    return tuple(key for key, share in zip(keys, (free**2).sum(axis=0), strict=True) if share > 1e-3)


def _notes(result: Fit, places: Floats) -> Iterator[str]:
    if not result.reached:
        at_bounds = [key for key, place in zip(result.values, places, strict=True) if not 1e-3 < place < 1 - 1e-3]
        advice = f"Widen the bounds of {', '.join(at_bounds)}, or vary" if at_bounds else "Vary"
        yield f"The targets cannot be reached, and these values come nearest. {advice} other keys, or drop a target."
    if result.undetermined:
        yield (
            f"The targets do not determine {', '.join(result.undetermined)}: other values would do as well. Add a "
            "target, or hold a key fixed."
        )
    if not result.trusted:
        yield f"The {result.theory} theory is not trusted for these targets in the fitted model, so check it on spikes."


def _checked_on_spikes(result: Fit, seed: int, workers: int | None, progress: bool) -> Fit:
    """Simulate the fitted model, and add the measured values to the result.

    By default a simulation goes on until each neuron's rate is precise. Population means need less time than that.
    """
    model, are_means = (
        result.model,
        all(name == "rate_hz" or name.startswith("populations.") for name in result.targets),
    )
    duration_s = max(
        _CHECK_NEURON_S / min(np.diff([0, *(part.stop for part in model.population_slices.values())])),
        _SHORTEST_CHECK_S,
    )
    is_enough = are_means and model.protocol is None and duration_s <= _LONGEST_CHECK_S
    spikes = simulate(
        model, seed=seed, duration_s=round(duration_s, -1) if is_enough else None, workers=workers, progress=progress
    )
    measures, errors = measures_of(spikes), sampling_errors_of(spikes)
    measured = {name: float(measures.get(name, np.nan)) for name in result.targets}

    def is_met(name: str, target: float) -> bool:
        share = TOLERANCES.get(name.rpartition(".")[2], _OTHER_TOLERANCE)
        return abs(measured[name] - target) <= share * (abs(target) or 0.1) + 2 * errors.get(name, 0.0)

    missed = [name for name, target in result.targets.items() if not is_met(name, target)]
    notes = [f"The spikes of the fitted model miss the target of {', '.join(missed)}."] if missed else []
    return replace(
        result,
        measured=measured,
        measured_se={name: errors.get(name, np.nan) for name in result.targets},
        confirmed=not missed,
        warnings=(*notes, *result.warnings),
    )
