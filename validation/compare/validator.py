"""The main job: predict, simulate until the verdict is decided, and compare."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from ...mnn.choice import POPULATION_THEORIES, chosen_theory
from ...mnn.inputs.connectivity import solves_sparse
from ...mnn.prediction import predict_quietly
from ...mnn.results.populations import PopulationPrediction
from ...mnn.results.prediction import PartialPrediction, Prediction
from ...mnn.stationary.solution import Request
from ...sim.errors import InputError
from ...sim.fast.simulator import building_ahead
from ...sim.model import Model, require_model
from ...sim.model.plausibility import notes_on_units
from ..progress import Progress
from . import notes
from .measurement import Measurement, measurement_of
from .population_validator import PopulationValidation, validate_populations
from .reach import least_needs, needs_of
from .sampling import Sampler, Source, planned_windows
from .sequential import Decision, Interrupted, run_until_decided
from .tolerances import Tolerances
from .verdicts import FAIL, INCONCLUSIVE, PASS, Check, overall, verdict_of

_DEFAULT_TOLERANCES = Tolerances()

Theory = str | Prediction | PopulationPrediction | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Validation:
    """`verdict` is `pass`, `fail` or `inconclusive`, and is that of `predicted`. `classic` stands beside it."""

    verdict: str
    checks: dict[str, Check]
    """Those that apply, by name: `rate`, `variance`, `correlation` and the others of docs/comparison.md."""
    classic_checks: dict[str, Check]
    """The same checks of `classic`. They do not enter the verdict."""
    control_checks: dict[str, Check] | None
    """In the built-in suite: those of a prediction for a wrong model, which must fail."""
    warnings: tuple[str, ...]
    """What failed or stayed open and why, and the prediction's own warnings."""
    tolerances: Tolerances
    """Those of the checks."""
    planned_looks: int
    """The number of interim analyses among which the risk was shared."""
    predicted: Prediction
    """What the verdict is about."""
    classic: Prediction
    """In a network too large for that theory, the `variance` theory stands here."""
    measured: Measurement
    """The statistics of the spikes."""
    complete: bool = True
    """False if the run was interrupted."""

    @property
    def model(self) -> Model:
        return self.measured.model

    def json_members(self) -> dict[str, Any]:
        members = {item.name: getattr(self, item.name) for item in fields(self)}
        return members | {"theory": self.predicted.theory, "seed": self.measured.run.seed}


@dataclass(frozen=True, kw_only=True, eq=False)
class ValidationSet:
    """Validations by name. The set passes if all do, and fails if any does."""

    cases: dict[str, Validation | PopulationValidation]
    """In the order in which they ran."""
    complete: bool = True
    """False if the run was interrupted. Then some cases may be missing, and the set cannot pass."""

    @property
    def verdict(self) -> str:
        return overall([*(case.verdict for case in self.cases.values()), PASS if self.complete else INCONCLUSIVE])

    def json_members(self) -> dict[str, Any]:
        cases = [{"name": name, **case.json_members()} for name, case in self.cases.items()]
        return {"verdict": self.verdict, "complete": self.complete, "cases": cases}


def validate(
    model: Model,
    theory: Theory = None,
    *,
    tolerances: Tolerances = _DEFAULT_TOLERANCES,
    recurrent_noise: str | None = None,
    seed: int = 0,
    duration_s: float | None = None,
    max_duration_s: float | None = None,
    dt_ms: float | None = None,
    workers: int | None = None,
    folder: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Any:
    """Check a theory against Brian2.

    The simulation goes on until the verdict is decided or its budget is spent. An unstable prediction fails, and an
    unconverged one is inconclusive. After an analysis has finished, a KeyboardInterrupt has it as its `result`.

    Args:
        model: The network.
        theory: A name as for `predict`, or a prediction made beforehand, even of another model.
        tolerances: How far the prediction may be from the spikes.
        recurrent_noise: As in `predict`.
        seed: Of the simulation's noise.
        duration_s: The simulated time, in seconds.
        max_duration_s: In its place, the budget in simulated seconds.
        dt_ms: The time step. By default it is chosen from the model.
        workers: The number of processes; by default all cores. The spikes do not depend on it.
        folder: The counts are kept there until the end, so that the same call resumes a run that was cut off.
        progress: Whether to show progress on standard error.

    Returns:
        A `Validation`, or under `mean-field` and `replay` a `PopulationValidation`.
    """
    sampler = Sampler(
        model,
        seed=seed,
        duration_s=duration_s,
        max_duration_s=max_duration_s,
        dt_ms=dt_ms,
        workers=workers,
        folder=folder,
        aim=_aim(model, theory),
    )
    result = _validate(model, sampler, theory, recurrent_noise, tolerances, Progress(progress), None)
    sampler.discard_kept_counts()
    return result


def validate_all(models: Mapping[str, Model], theory: str | None = None, **options: Any) -> ValidationSet:
    """Validate each model, with the options of `validate`: say, one network under several stimuli.

    The k-th model is simulated with seed + k.

    Args:
        models: By name.
        theory: A name as for `predict`.
        **options: Those of `validate`.

    Returns:
        The validations by name, and their joint verdict.
    """
    return validate_with_controls(models, {}, theory, **options)


def validate_with_controls(
    models: Mapping[str, Model],
    controls: Mapping[str, Model],
    theory: str | None,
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
        name: Sampler(model, seed=seed + k, aim=_aim(model, theory), **settings)
        for k, (name, model) in enumerate(models.items())
    }
    cases: dict[str, Validation | PopulationValidation] = {}
    try:
        with building_ahead([sampler.simulator for sampler in samplers.values()]):
            for name, model in models.items():
                shown = Progress(progress).under(name)
                cases[name] = _validate(
                    model, samplers[name], theory, recurrent_noise, tolerances, shown, controls.get(name)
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


def validate_against(
    model: Model,
    source: Source,
    theory: Theory = None,
    *,
    tolerances: Tolerances = _DEFAULT_TOLERANCES,
    recurrent_noise: str | None = None,
    progress: bool = False,
    solved_as: Model | None = None,
) -> Validation | PopulationValidation:
    """`validate`, on counts from anywhere: of all neurons, or of the model's `covariance_neurons` alone.

    `solved_as` is the same model without its subset, if that only selects outputs and must not choose the solver.
    """
    return _validate(model, source, theory, recurrent_noise, tolerances, Progress(progress), None, solved_as)


def is_of_populations(model: Model, theory: Theory) -> bool:
    """It refuses a theory that cannot take the model."""
    if theory is None or isinstance(theory, str):
        return chosen_theory(model, theory)[0] in POPULATION_THEORIES
    return isinstance(theory, PopulationPrediction)


def _aim(model: Model, theory: Theory) -> Literal["moments", "activity"]:
    require_model(model)
    return "activity" if is_of_populations(model, theory) or model.measured_pair is not None else "moments"


def _validate(
    model: Model,
    source: Source,
    theory: Theory,
    recurrent_noise: str | None,
    tolerances: Tolerances,
    progress: Progress,
    control: Model | None,
    solved_as: Model | None = None,
) -> Validation | PopulationValidation:
    if not is_of_populations(model, theory):
        assert not isinstance(theory, PopulationPrediction)
        return _validate_neurons(
            model, source, theory or "response", recurrent_noise, tolerances, progress, control, solved_as
        )
    if control is not None:
        raise InputError("the built-in networks are for the theories of single neurons: name a MODEL")
    seed = source.seed if isinstance(source, Sampler) else 0
    request = Request(theory if isinstance(theory, str) else "", recurrent_noise, None, seed=seed)
    made = theory if isinstance(theory, PopulationPrediction) else None
    return validate_populations(model, source, made, request, tolerances, progress)


def _validate_neurons(
    model: Model,
    source: Source,
    theory: str | Prediction,
    recurrent_noise: str | None,
    tolerances: Tolerances,
    progress: Progress,
    control: Model | None,
    solved_as: Model | None = None,
) -> Validation:
    if type(theory) is PartialPrediction:
        raise InputError("a partial prediction cannot be validated: call predict without `only`")
    unwarned, solved = None, solved_as or model

    def predict(name: str, rule: str | None = None) -> Prediction:
        prediction = predict_quietly(solved, name, rule)
        return prediction if solved is model else replace(prediction, model=model)

    if isinstance(source, Sampler):
        source.announce(progress)
        if (least := least_needs(tolerances)).exceed(source.plan.n_windows):
            progress.say(notes.short_plan(model, least, source.plan.n_windows))
        else:
            unwarned = source.plan
    for note in notes_on_units(model.circuit):
        progress.say(note)
    with progress.predicting():
        predicted = theory if isinstance(theory, Prediction) else predict(theory, recurrent_noise)
        if _layout(predicted.model) != _layout(model):
            raise InputError("the prediction is for another number or subset of neurons, window, protocol or readout")
        needs = needs_of(predicted, tolerances)
        if unwarned is not None and predicted.status == "ok" and needs.exceed(unwarned.n_windows):
            progress.say(notes.short_plan(model, needs, unwarned.n_windows))
        beside = "variance" if solves_sparse(solved.circuit) else "classic"
        classic = predicted if theory == beside else predict(beside)
        wrong = None if control is None else predict_quietly(control, predicted.theory, recurrent_noise)

    def validation_of(decision: Decision[str], complete: bool) -> Validation:
        interim, judged = decision.interim, decision.judged["predicted"]
        comparison = decision.comparisons[model.window_ms]
        verdict, control_checks = judged.verdict, None if wrong is None else comparison.checks(wrong)
        said = [*notes.on_failures(judged), *predicted.warnings, *notes.on_gaps(model, interim, comparison, predicted)]
        if not complete:
            said.append(notes.INTERRUPTED)
        elif judged.undecided and not interim.silent:
            said.append(notes.on_no_decision(interim, judged, needs, planned_windows(source, interim)))
        if verdict == PASS and control_checks is not None and verdict_of(control_checks) != FAIL:
            verdict = INCONCLUSIVE
            said.append("The negative control did not fail, so passing means nothing at these tolerances.")
        return Validation(
            verdict=verdict,
            checks=judged.checks,
            classic_checks=comparison.checks(classic),
            control_checks=control_checks,
            warnings=tuple(said),
            tolerances=tolerances,
            planned_looks=source.n_analyses,
            predicted=predicted,
            classic=classic,
            measured=measurement_of(model, interim),
            complete=complete,
        )

    try:
        decision = run_until_decided(model, source, {"predicted": predicted}, tolerances, progress)
    except Interrupted as interrupt:
        raise Interrupted(validation_of(interrupt.result, complete=False)) from None
    return validation_of(decision, complete=True)


def _layout(model: Model) -> tuple[object, ...]:
    readout = model.linear_readout
    rows = None if readout is None else (readout.kind, len(readout.weights))
    return model.n_neurons, model.covariance_neurons.tolist(), model.window_ms, model.statistics_shape(), rows
