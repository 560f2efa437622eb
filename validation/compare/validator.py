"""The main job: predict, simulate until the verdict is decided, and compare."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from ...mnn.inputs.connectivity import solves_sparse
from ...mnn.prediction import predict_quietly
from ...mnn.results.prediction import Prediction
from ...sim.errors import InputError
from ...sim.model import Model
from ..progress import Progress
from .checks import FEWEST_SPIKES
from .comparison import Comparison, Judged
from .measurement import Measurement, measurement_of
from .populations import name_neurons
from .sampling import Interim, Sampler, Source
from .sequential import run_until_decided
from .tolerances import Tolerances
from .verdicts import FAIL, INCONCLUSIVE, PASS, Check, overall, verdict_of

_DEFAULT_TOLERANCES = Tolerances()


@dataclass(frozen=True, kw_only=True, eq=False)
class Validation:
    """`verdict` is `pass`, `fail` or `inconclusive`, and is that of `predicted`. `classic` stands beside it."""

    verdict: str
    checks: dict[str, Check]
    """Under `rate`, `variance`, and where they apply `correlation`, `choice`, `angle_sd` and `coverage`."""
    classic_checks: dict[str, Check]
    control_checks: dict[str, Check] | None
    """In the built-in suite: those of a prediction for a wrong model, which must fail."""
    warnings: tuple[str, ...]
    tolerances: Tolerances
    planned_looks: int
    """The number of interim analyses among which the risk was shared."""
    predicted: Prediction
    classic: Prediction
    """In a network too large for that theory, the `variance` theory stands here."""
    measured: Measurement

    @property
    def model(self) -> Model:
        return self.measured.model

    def json_members(self) -> dict[str, Any]:
        members = {item.name: getattr(self, item.name) for item in fields(self)}
        return members | {"theory": self.predicted.theory, "seed": self.measured.run.seed}


@dataclass(frozen=True, kw_only=True, eq=False)
class ValidationSet:
    """Validations by name. The set passes if all do, and fails if any does."""

    cases: dict[str, Validation]

    @property
    def verdict(self) -> str:
        return overall(case.verdict for case in self.cases.values())

    def json_members(self) -> dict[str, Any]:
        cases = [{"name": name, **case.json_members()} for name, case in self.cases.items()]
        return {"verdict": self.verdict, "cases": cases}


def validate(
    model: Model,
    theory: str | Prediction = "response",
    *,
    tolerances: Tolerances = _DEFAULT_TOLERANCES,
    recurrent_noise: str | None = None,
    seed: int = 0,
    duration_s: float | None = None,
    max_duration_s: float | None = None,
    dt_ms: float | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Validation:
    """Check a theory against Brian2. `theory` is a name, or a prediction made beforehand, even of another model.

    The simulation goes on until the verdict is decided or `max_duration_s` is spent; `duration_s` fixes its
    length instead. An unstable prediction fails, and an unconverged one is inconclusive.
    """
    plan = Sampler(model, seed=seed, duration_s=duration_s, max_duration_s=max_duration_s, dt_ms=dt_ms, workers=workers)
    return _validate(model, plan, theory, recurrent_noise, tolerances, Progress(progress), None)


def validate_all(models: Mapping[str, Model], theory: str = "response", **options: Any) -> ValidationSet:
    """Validate each model, with the options of `validate`: say, one network under several stimuli.

    The k-th model is simulated with seed + k.
    """
    return validate_with_controls(models, {}, theory, **options)


def validate_with_controls(
    models: Mapping[str, Model],
    controls: Mapping[str, Model],
    theory: str,
    *,
    tolerances: Tolerances = _DEFAULT_TOLERANCES,
    recurrent_noise: str | None = None,
    seed: int = 0,
    progress: bool = False,
    **settings: Any,
) -> ValidationSet:
    if not models:
        raise InputError("there is no model to validate")
    plans = {name: Sampler(model, seed=seed + k, **settings) for k, (name, model) in enumerate(models.items())}
    shown = Progress(progress)
    return ValidationSet(
        cases={
            name: _validate(
                model, plans[name], theory, recurrent_noise, tolerances, shown.under(name), controls.get(name)
            )
            for name, model in models.items()
        }
    )


def validate_against(
    model: Model,
    source: Source,
    theory: str | Prediction = "response",
    *,
    tolerances: Tolerances = _DEFAULT_TOLERANCES,
    recurrent_noise: str | None = None,
    progress: bool = False,
) -> Validation:
    """`validate`, on counts from anywhere: of all neurons, or of the model's `covariance_neurons` alone."""
    return _validate(model, source, theory, recurrent_noise, tolerances, Progress(progress), None)


def _validate(
    model: Model,
    source: Source,
    theory: str | Prediction,
    recurrent_noise: str | None,
    tolerances: Tolerances,
    progress: Progress,
    control: Model | None,
) -> Validation:
    with progress.stage("predicting"):
        predicted = theory if isinstance(theory, Prediction) else predict_quietly(model, theory, recurrent_noise)
        if _layout(predicted.model) != _layout(model):
            raise InputError("the prediction is for another number or subset of neurons, window, protocol or readout")
        beside = "variance" if solves_sparse(model.circuit) else "classic"
        classic = predicted if theory == beside else predict_quietly(model, beside)
    decision = run_until_decided(model, source, {"predicted": predicted}, tolerances, progress)
    judged, comparison = decision.judged["predicted"], decision.comparisons[model.window_ms]
    verdict, notes = judged.verdict, [*predicted.warnings, *_notes(model, decision.interim, comparison, judged)]
    control_checks = None
    if control is not None:
        control_checks = comparison.checks(predict_quietly(control, predicted.theory, recurrent_noise))
        if verdict == PASS and verdict_of(control_checks) != FAIL:
            verdict = INCONCLUSIVE
            notes.append("The negative control did not fail, so passing means nothing at these tolerances.")
    return Validation(
        verdict=verdict,
        checks=judged.checks,
        classic_checks=comparison.checks(classic),
        control_checks=control_checks,
        warnings=tuple(notes),
        tolerances=tolerances,
        planned_looks=source.n_analyses,
        predicted=predicted,
        classic=classic,
        measured=measurement_of(model, decision.interim),
    )


def _notes(model: Model, interim: Interim, comparison: Comparison, judged: Judged) -> Iterator[str]:
    if interim.silent:
        yield "The network is silent, so there is nothing to compare."
    elif len(comparison.left_out):
        yield (
            f"The variance and correlation checks leave out {name_neurons(comparison.left_out, model)}: "
            f"fewer than {FEWEST_SPIKES} spikes, or the same count in every window."
        )
    if model.linear_readout is not None and not comparison.whole:
        yield "The readout is not checked: it needs the spikes of every neuron."
    if judged.undecided and not interim.silent:
        run, needed = interim.run, max(check.needed_duration_s or 0.0 for check in judged.checks.values())
        advice = f"about {float(f'{1.5 * needed:.2g}'):,.0f} s" if 1 < needed / run.duration_s < 1e4 else "more"
        remedy = f"record {advice}" if run.backend == "recorded" else f"try {advice} (--max-duration-s)"
        yield f"{run.duration_s:,g} s of spikes did not decide; {remedy}."


def _layout(model: Model) -> tuple[object, ...]:
    readout = model.linear_readout
    rows = None if readout is None else (readout.kind, len(readout.weights))
    return model.n_neurons, model.covariance_neurons.tolist(), model.window_ms, model.statistics_shape(), rows
