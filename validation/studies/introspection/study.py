"""`study introspection`: the five probes, on spiking trials of the decision network and of the ring."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ....sim import Model
from ....sim.checks import Floats
from ...compare.sampling import Sampler
from ...storage.study import Study
from ..settings import Settings
from . import probes, subjects
from .probes import Observations
from .subjects import Reading, Subject

SUBJECTS: dict[str, Callable[[int], Subject]] = {"decision": subjects.Chooser, "ring": subjects.Rememberer}
STRENGTHS = (0.05, 0.15, 0.45)
"""Of the injected pattern, in mV/ms."""


def run(settings: Settings, trials: int | None = None) -> Study:
    trials = trials or (2048 if settings.full else 512)
    return Study(
        name="introspection",
        settings={"seed": settings.seed, "full": settings.full, "trials_a_stimulus": trials, "strengths": STRENGTHS},
        findings={name: _examine(name, trials, settings) for name in SUBJECTS},
    )


def _calibration(signs: Floats, correct: Floats) -> Callable[[Floats], Floats]:
    """Logistic regression from a trial's signs to its chance of being right."""
    centre, spread = signs.mean(axis=(0, 1)), signs.std(axis=(0, 1)) + 1e-12

    def log_odds(line: Floats, values: Floats) -> Floats:
        return line[0] + (values - centre) / spread @ line[1:]

    def loss(line: Floats) -> float:
        return float(np.mean(np.logaddexp(0, (1 - 2 * correct) * log_odds(line, signs))))

    best = minimize(loss, np.zeros(1 + len(centre))).x
    return lambda values: expit(log_odds(best, values))


def _examine(name: str, n_trials: int, settings: Settings) -> dict[str, Any]:
    seed = settings.seed
    subject, other = SUBJECTS[name](seed), SUBJECTS[name](seed + 1)
    impaired = subjects.perturbed(subject, seed)
    injected = {f"injected {one:g}": subjects.with_injection(subject.model, one, seed) for one in STRENGTHS}
    models: dict[str, Model] = {
        **dict.fromkeys(("training", "held out", "second look"), subject.model),
        "other network": other.model,
        "spontaneous": subjects.without_stimulus(subject.model),
        **impaired,
        **injected,
    }
    readings: dict[str, Reading] = {}
    theory: dict[str, Floats] = {}
    for stream, (label, model) in zip(count(len(models) * seed), models.items()):
        who, protocol = other if model is other.model else subject, model.required_protocol()
        seconds = n_trials * protocol.n_conditions * protocol.read_ms[-1] / 1000
        progress = settings.progress.under(f"{name}, {label}")
        (interim,) = Sampler(model, seed=stream, duration_s=seconds, workers=settings.workers).run(progress)
        readings[label] = who.read(interim.counts)
        theory[label] = theory["training"] if model is subject.model and theory else who.theory_confidence(model)

    def calibration_of(label: str) -> Callable[[Floats], Floats]:
        return _calibration(readings[label].signs, subject.correct(readings[label].evidence))

    own, others = calibration_of("training"), calibration_of("other network")
    confidences: dict[str, Callable[[str], Floats]] = {
        "theory": lambda label: np.broadcast_to(theory[label], readings[label].signs.shape[:2]),
        "spikes": lambda label: (others if label == "other network" else own)(readings[label].signs),
    }
    twice = subject.correct(readings["held out"].evidence + readings["second look"].evidence).ravel()
    findings: dict[str, Any] = {"accuracy": subject.correct(readings["held out"].evidence).mean()}
    for kind, confidence_of in confidences.items():
        sets = {
            label: Observations(
                stimulus=np.indices(reading.signs.shape[:2])[1].ravel(),
                correct=subject.correct(reading.evidence).ravel(),
                confidence=confidence_of(label).ravel(),
                readout=np.linalg.norm(reading.evidence, axis=-1).round(3).ravel(),
            )
            for label, reading in readings.items()
        }
        training, held_out = sets["training"], sets["held out"]
        findings[kind] = {
            **{f"impairment_{label}": probes.impairment(training, sets[label], held_out) for label in impaired},
            "privileged_access": probes.privileged_access(training, held_out, sets["other network"]),
            "reality_monitoring": probes.reality_monitoring(held_out, sets["spontaneous"]),
            "injection": probes.injection(training, held_out, [sets[label] for label in injected]),
            "opt_out": probes.control(held_out),
            "second_look": probes.control(held_out, twice),
        }
    return findings
