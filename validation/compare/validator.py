"""The main job: predict, take spikes until the verdict is decided, and compare."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ...mnn import PartialPrediction, PopulationPrediction, Prediction, Theory
from ...mnn.prediction import predict_quietly
from ...mnn.registry import THEORIES, theory_for, theory_named
from ...sim.errors import InputError
from ...sim.fast.simulator import building_ahead
from ...sim.model import Model, require_model
from ...sim.model.plausibility import notes_on_units
from ..progress import Progress
from ..statistics.grouping import FEWEST_BLOCKS
from . import notes
from .population_checks import explained_rates
from .reach import least_needs, needs_of
from .sampling import Sampler, Source, planned_windows
from .sequential import Decision, Interrupted, run_until_decided
from .tolerances import Tolerances
from .validation import PopulationValidation, Validation, ValidationSet
from .verdicts import controlled, verdict_of

_DEFAULT_TOLERANCES = Tolerances()
_PASSING_CONTROL = "The negative control did not fail, so passing means nothing at these tolerances."

TheoryOrPrediction = str | Theory | Prediction | None


def validate(
    model: Model,
    theory: TheoryOrPrediction = None,
    *,
    tolerances: Tolerances = _DEFAULT_TOLERANCES,
    recurrent_noise: str | None = None,
    seed: int = 0,
    duration_s: float | None = None,
    max_duration_s: float | None = None,
    dt_ms: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    folder: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Validation:
    """Check a theory against Brian2.

    The simulation goes on until the verdict is decided or its budget is spent. An unstable prediction fails, and an
    unconverged one is inconclusive. If the run is interrupted, the KeyboardInterrupt carries the validation of the last
    finished analysis, if there is one, as its `result`.

    Args:
        model: The network.
        theory: A theory as for `predict`, or a prediction made beforehand, even of another model.
        tolerances: How far the prediction may be from the spikes.
        recurrent_noise: The rule for the network's own noise, as in `predict`.
        seed: The seed of the simulation's random numbers.
        duration_s: The simulated time, in seconds.
        max_duration_s: The most simulated time to spend, in seconds. Give this or `duration_s`, not both.
        dt_ms: The time step. By default it is chosen from the model.
        workers: The number of processes; by default all cores. The spikes do not depend on it.
        scheduler: The address of a running Dask scheduler, whose workers then run the trials.
        folder: Where to keep the counts until the end, so that the same call resumes a run that was cut off.
        progress: Whether to show progress on standard error.

    Returns:
        The verdict, with the checks, the prediction and the measurement.
    """
    sampler = _sampler(
        model,
        theory,
        recurrent_noise,
        seed=seed,
        duration_s=duration_s,
        max_duration_s=max_duration_s,
        dt_ms=dt_ms,
        workers=workers,
        scheduler=scheduler,
        folder=folder,
    )
    with building_ahead([sampler.simulator]), Progress(progress).one_job() as shown:
        result = validate_against(model, sampler, theory, recurrent_noise, tolerances, shown)
    sampler.discard_kept_counts()
    return result


def validate_all(models: Mapping[str, Model], theory: str | Theory | None = None, **options: Any) -> ValidationSet:
    """Validate each model, with the options of `validate`: say, one network under several stimuli.

    The k-th model is simulated with seed + k.

    Args:
        models: The models, each under its name.
        theory: The theory, as for `predict`.
        **options: The keyword arguments of `validate`.

    Returns:
        The validations by name, and their joint verdict.
    """
    return validate_with_controls(models, {}, theory, **options)


def validate_with_controls(
    models: Mapping[str, Model],
    controls: Mapping[str, Model],
    theory: str | Theory | None,
    *,
    tolerances: Tolerances = _DEFAULT_TOLERANCES,
    recurrent_noise: str | None = None,
    seed: int = 0,
    progress: bool = False,
    **settings: Any,
) -> ValidationSet:
    if not models:
        raise InputError("there is no model to validate")
    samplers = {
        name: _sampler(model, theory, recurrent_noise, seed=seed + k, **settings)
        for k, (name, model) in enumerate(models.items())
    }
    cases: dict[str, Validation] = {}
    try:
        with building_ahead([sampler.simulator for sampler in samplers.values()]), Progress(progress).one_job() as job:
            for k, (name, model) in enumerate(models.items()):
                shown = job.under(f"{name} ({k + 1} of {len(models)})")
                cases[name] = validate_against(
                    model, samplers[name], theory, recurrent_noise, tolerances, shown, control=controls.get(name)
                )
    except KeyboardInterrupt as interrupt:
        if isinstance(interrupt, Interrupted):
            cases[name] = interrupt.result
        if not cases:
            raise
        raise Interrupted(ValidationSet(cases=cases, complete=False)) from None
    for sampler in samplers.values():
        sampler.discard_kept_counts()
    return ValidationSet(cases=cases)


def is_of_populations(model: Model, theory: TheoryOrPrediction, recurrent_noise: str | None) -> bool:
    """Whether this is a theory of populations. Refuse a theory that cannot take the model."""
    if isinstance(theory, Prediction):
        return isinstance(theory, PopulationPrediction)
    return theory_for(model, theory, recurrent_noise=recurrent_noise).is_of_populations(model)


def _sampler(model: Model, theory: TheoryOrPrediction, recurrent_noise: str | None, **settings: Any) -> Sampler:
    """Plan the simulation that suits the theory.

    The windows slide only for a theory of single neurons. The statistics of populations are averages over their
    neurons, which gain little from sliding windows.
    """
    require_model(model)
    if is_of_populations(model, theory, recurrent_noise):
        return Sampler(model, aim="activity", **settings)
    return Sampler(model, aim="moments" if model.measured_pair is None else "activity", sliding=True, **settings)


class _Predictions(NamedTuple):
    predicted: Prediction
    baseline: Prediction | None
    control: Prediction | None


def validate_against(
    model: Model,
    source: Source,
    theory: TheoryOrPrediction,
    recurrent_noise: str | None,
    tolerances: Tolerances,
    progress: Progress,
    *,
    control: Model | None = None,
    counted: Model | None = None,
) -> Validation:
    """Do the work of `validate` on the counts of any `source`, simulated or recorded.

    If only some neurons were recorded, `counted` is the model with those as its `covariance_neurons`. `control` is a
    wrong model, whose prediction must fail on the same spikes.
    """
    of_populations, plan = (
        is_of_populations(model, theory, recurrent_noise),
        source.plan if isinstance(source, Sampler) else None,
    )
    model.require_measurable()
    if of_populations and control is not None:
        raise InputError("the built-in networks are for the theories of single neurons: name a MODEL")
    if plan is not None and not of_populations and (least := least_needs(tolerances)).exceed(plan.n_windows):
        progress.say(notes.short_plan(model, least, plan.n_windows))
        plan = None
    for note in () if of_populations else notes_on_units(model.circuit):
        progress.say(note)
    with progress.predicting():
        made = _predictions(model, counted or model, source, theory, recurrent_noise, control)
    needs = needs_of(made.predicted, tolerances)
    if plan is not None and not of_populations and made.predicted.status == "ok" and needs.exceed(plan.n_windows):
        progress.say(notes.short_plan(model, needs, plan.n_windows))
    try:
        decision = run_until_decided(counted or model, source, {"": made.predicted}, tolerances, progress)
    except Interrupted as interrupt:
        raise Interrupted(_validation(interrupt.result, made, source, tolerances, complete=False)) from None
    return _validation(decision, made, source, tolerances, complete=True)


def _predictions(
    model: Model,
    counted: Model,
    source: Source,
    theory: TheoryOrPrediction,
    recurrent_noise: str | None,
    control: Model | None,
) -> _Predictions:
    """Make the prediction to check, its baseline and the negative control.

    A theory of populations predicts for the model's own wiring only if the spikes come from that wiring. Recorded
    spikes are taken to come from another random wiring, unless the model gives its wiring as matrices.
    """
    solved, wrong = counted if model.has_subset else model, None
    if isinstance(theory, Prediction):
        predicted, chosen = theory, theory_named(theory.theory) if theory.theory in THEORIES else None
    else:
        chosen, is_simulated = theory_for(model, theory, recurrent_noise=recurrent_noise), isinstance(source, Sampler)
        own_wiring = chosen.is_of_populations(model) and (is_simulated or model.ensemble.has_matrices)
        options: dict[str, Any] = {"recurrent_noise": recurrent_noise, "seed": getattr(source, "seed", None)}
        predicted = predict_quietly(solved, theory, own_wiring=own_wiring, **options)
        wrong = None if control is None else predict_quietly(control, chosen, **options)
    predicted, baseline = _among(predicted, counted), None
    _require_comparable(predicted, counted)
    if chosen is not None and (name := chosen.baseline(solved)) and not theory_named(name).obstacle(solved):
        is_same = name == predicted.theory and not isinstance(theory, Prediction)
        baseline = predicted if is_same else _among(predict_quietly(solved, name), counted)
    return _Predictions(predicted, baseline, wrong)


def _among(prediction: Prediction, counted: Model) -> Prediction:
    """Return the prediction with its covariances restricted to the neurons that were recorded."""
    whole = prediction.model
    if counted.has_subset and not whole.has_subset and whole.n_neurons == counted.n_neurons:
        return replace(prediction, model=replace(whole, measured_neurons=counted.covariance_neurons))
    return prediction


def _require_comparable(predicted: Prediction, model: Model) -> None:
    def layout(one: Model) -> tuple[object, ...]:
        rows = None if one.linear_readout is None else (one.linear_readout.kind, len(one.linear_readout.weights))
        race = None if one.bound is None else one.bound.end_ms - one.bound.start_ms
        return one.n_neurons, one.covariance_neurons.tolist(), one.window_ms, one.statistics_shape(), rows, race

    if isinstance(predicted, PartialPrediction):
        raise InputError("a partial prediction cannot be validated: call predict without `only`")
    if isinstance(predicted, PopulationPrediction):
        if (predicted.model.population_slices, predicted.model.window_ms) != (model.population_slices, model.window_ms):
            raise InputError("the prediction is for other populations, or for another window")
    elif layout(predicted.model) != layout(model):
        raise InputError("the prediction is for another number or subset of neurons, window, protocol or readout")


def _validation(
    decision: Decision[str], made: _Predictions, source: Source, tolerances: Tolerances, complete: bool
) -> Validation:
    interim, (judged,), (comparison,) = decision.interim, decision.judged.values(), decision.comparisons.values()
    control_checks, measured = (
        None if made.control is None else comparison.checks(made.control),
        comparison.evidence.measured,
    )
    said = [*notes.on_failures(judged), *made.predicted.warnings, *notes.on_gaps(comparison, judged)]
    if not complete:
        said.append(notes.INTERRUPTED)
    elif judged.undecided and not interim.silent and made.predicted.count_variance is not None:
        needs = needs_of(made.predicted, tolerances)
        said.append(notes.on_no_decision(interim, judged, needs, planned_windows(source, interim)))
    elif judged.undecided and not interim.silent and interim.run.trials < FEWEST_BLOCKS:
        said.append(notes.on_few_trials(interim))
    if (
        verdict := controlled(judged.verdict, None if control_checks is None else verdict_of(control_checks))
    ) != judged.verdict:
        said.append(_PASSING_CONTROL)
    found: dict[str, Any] = {
        "verdict": verdict,
        "checks": judged.checks,
        "baseline_checks": None if made.baseline is None else comparison.checks(made.baseline),
        "control_checks": control_checks,
        "warnings": tuple(said),
        "tolerances": tolerances,
        "planned_looks": len(source.analyses),
        "predicted": made.predicted,
        "baseline": made.baseline,
        "measured": measured,
        "complete": complete,
    }
    if isinstance(made.predicted, PopulationPrediction):
        return PopulationValidation(**found, explained_rates=explained_rates(made.predicted, measured))
    return Validation(**found)
