"""`decode`: check an observer's forecasts against its scores on spikes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ....mnn import Theory
from ....sim import checks
from ....sim.checks import Floats
from ....sim.errors import InputError
from ....sim.fast.simulator import NO_COMPILER
from ....sim.model import Model
from ...compare.tolerances import Tolerances
from ...compare.verdicts import FAIL
from ...progress import Progress
from ...storage.json_form import model_members
from ...storage.study import Study
from . import counting, findings
from .likelihoods import predicted_moments
from .observer import Observer, checked_stimuli
from .stimulus_set import StimulusSet
from .trials import Decoded

_MOST_DOUBTS = 3
_PASSING_CONTROL = (
    "The permuted covariance is not shown to be miscalibrated. Either the neurons are so alike that permuting them "
    "changes little, or there are too few trials."
)


def decode(
    model: Model,
    stimuli: Any,
    labels: Any,
    prior: Any = None,
    *,
    evidence: Any = None,
    theory: str | Theory | None = None,
    spikes: Any = None,
    trials: int | None = None,
    opt_out: float | None = None,
    fisher: Sequence[int] | None = None,
    fisher_step: float = 1.0,
    tolerances: Tolerances | None = None,
    seed: int = 0,
    dt_ms: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    **reading: Any,
) -> Study:
    """Check the forecasts of an `observer` on spikes, beside observers that know less.

    Args:
        model: The network.
        stimuli: A dictionary as for `predict`. Or an array or a file with a row for each stimulus, which holds the
            rates of the model's sources, or without sources each neuron's mean input. With a protocol it is None.
        labels: The right answer to each stimulus, as a list or a file.
        prior: How often each stimulus comes. By default all are equally likely.
        evidence: The strength of each stimulus, perhaps with a sign, for the figures. By default it is the predicted
            d' from the nearest stimulus with another label.
        theory: A theory of single neurons; by default `response`.
        spikes: In place of a simulation, a list with a recording of each stimulus. With a protocol it is one recording.
        trials: The mean number of trials of a stimulus. By default there are 16,000 in all, or fewer in a large model.
        opt_out: The accuracy to reach by declining unsure trials. By default the aim is to halve the error rate.
        fisher: The indices of the two stimuli between which Fisher information is taken.
        fisher_step: The distance between those two stimuli. The information is per that unit squared.
        tolerances: How far the forecasts may be from the spikes.
        seed: The seed of the simulation.
        dt_ms: The time step.
        workers: The number of processes; by default all cores. The spikes do not depend on it.
        scheduler: The address of a running Dask scheduler, whose workers then run the trials.
        progress: Whether to show progress on standard error.
        **reading: How to read the `spikes`, as for `validate_recorded`.

    Returns:
        A study with a `verdict` among its `findings`, and with a table `trials` for `score`.
    """
    given, shown = StimulusSet.checked(model, stimuli, labels, prior, evidence), Progress(progress)
    seed, tolerances, spiking = checks.whole_number("seed", seed, 0), tolerances or Tolerances(), None
    step, pair = checks.positive("fisher_step", fisher_step), _checked_pair(given, fisher)
    opt_out = None if opt_out is None else checks.share("opt_out", opt_out)
    if spikes is None:
        for name in reading:
            raise InputError(f"{name} is no option of decode, unless it describes recorded spikes")
        planned = counting.planned_trials(given, trials)
    elif trials is not None:
        raise InputError("trials is for a simulation, and recorded spikes need none")
    else:
        with shown.stage("reading the spikes"):
            counted, spiking = counting.recorded(given, spikes, **reading)
        given = given if counted is model else StimulusSet.checked(counted, stimuli, labels, prior, evidence)

    with shown.predicting():
        seer, notes = Observer(given, moments := predicted_moments(given, theory)), list[str]()
        if opt_out is not None:
            seer.opt_out(opt_out)  # refuses what is out of reach, before any spike
        decoders = {findings.OWN: seer.decoder} | findings.rival_decoders(given, moments, notes)
    if spiking is None:
        spiking = counting.simulated(given, planned, seed, shown, dt_ms=dt_ms, workers=workers, scheduler=scheduler)

    with shown.stage("comparing"):
        scoring, squares = findings.Scoring(given, spiking, decoders, seed), findings.distances(given, moments)
        found = findings.compared(scoring, seer, tolerances, len(scoring.stimulus) * model.window_ms / 1000)
        pair = pair or findings.usual_pair(squares, np.bincount(scoring.stimulus, minlength=len(squares)))
        found["opt_out"] = findings.opting_out(scoring, seer, opt_out)
        found["fisher"] = findings.fisher(given, moments, spiking, pair, step)
    notes += [*spiking.notes, *[NO_COMPILER] * (spiking.backend == "numpy"), *seer.doubts[:_MOST_DOUBTS]]
    notes += [_PASSING_CONTROL] * (not found["control_fails"])
    strength = np.sqrt(squares.min(axis=1)).round(1) if given.evidence is None else given.evidence
    found |= {
        "verdict": found["verdict"] if moments.is_sound else FAIL,
        "theory": moments.theory,
        "trusted": seer.trusted,
        "backend": spiking.backend,
        "n_stimuli": len(given.prior),
        "answers": tuple(given.answers.tolist()),
        "notes": tuple(map(str, notes)),
    }
    return Study(
        name="decoding",
        settings={"seed": seed, "dt_ms": dt_ms, "tolerances": asdict(tolerances)},
        findings=model_members(given.model) | found,
        tables={"trials": _trial_table(given, scoring.own[findings.OWN], strength)},
        drawn={
            "measured": scoring.own[findings.OWN].curves(strength),
            "predicted": seer.drawn.curves(strength),
            "reliability": {name: one.curves(strength)["reliability"] for name, one in scoring.own.items()},
            "evidence": "d'" if given.evidence is None else "evidence",
        },
    )


def _checked_pair(given: StimulusSet, pair: Sequence[int] | None) -> list[int] | None:
    if pair is None:
        return None
    if not given.prior[numbers := checked_stimuli(pair, len(given.prior))].all():
        raise InputError("Fisher information needs two stimuli whose prior is above 0")
    return numbers


def _trial_table(given: StimulusSet, decoded: Decoded, evidence: Floats) -> dict[str, Any]:
    """Return a table of the trials, under the column names that `score` looks for.

    Labels that are not numbers are replaced by their index among the answers.
    """
    answers = given.answers if given.answers.dtype.kind in "if" else np.arange(len(given.answers))
    return {
        "trial": np.arange(len(decoded.stimulus)),
        "item": decoded.stimulus,
        "stimulus": answers[given.answer_of[decoded.stimulus]],
        "response": answers[decoded.choice],
        "correct": decoded.correct.astype(int),
        "confidence": decoded.confidence,
        "evidence": evidence[decoded.stimulus],
    }
