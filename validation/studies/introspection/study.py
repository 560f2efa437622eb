"""`study introspection`: the five probes, on spiking trials of several decision networks and rings."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ....sim import Model
from ....sim.checks import Floats
from ....sim.errors import SimulationError
from ...compare.sampling import Sampler
from ...progress import Progress
from ...storage.study import Study
from ..intervals import over_seeds
from ..points import outcomes_of
from ..settings import Settings
from . import probes, subjects
from .probes import Observations, Scores
from .subjects import Reading, Subject

SUBJECTS: dict[str, Callable[[int], Subject]] = {"decision": subjects.Chooser, "ring": subjects.Rememberer}
STRENGTHS = (0.05, 0.15, 0.45)
"""The strengths of the injected pattern, in mV/ms."""
KINDS = ("theory", "spikes", "observer")
_SEEDS_A_RUN = 100
"""The stride between the network seeds of successive study seeds, so that two runs share no network.

Each network takes two seeds: its own, and that of the other network with which it is compared.
"""


def run(settings: Settings, trials: int | None = None, n_networks: int | None = None) -> Study:
    trials, n_networks = trials or (256 if settings.full else 128), n_networks or (16 if settings.full else 8)
    seeds = [_SEEDS_A_RUN * settings.seed + 2 * k for k in range(n_networks)]
    points = [{"subject": name, "seed": seed, "n_trials": trials} for name in SUBJECTS for seed in seeds]
    networks: dict[str, list[dict[str, Any]]] = {name: [] for name in SUBJECTS}
    for one, outcome in zip(points, outcomes_of("introspection", point, points, settings), strict=True):
        if outcome.error is not None:
            raise SimulationError(f"the {one['subject']} network of seed {one['seed']}: {outcome.error}")
        networks[str(one["subject"])].append(outcome.values)
    return Study(
        name="introspection",
        settings={
            "seed": settings.seed,
            "full": settings.full,
            "n_networks": n_networks,
            "trials_a_stimulus": trials,
            "strengths": STRENGTHS,
        },
        findings={name: _over_networks(found) for name, found in networks.items()},
    )


def point(*, subject: str, seed: int, n_trials: int) -> dict[str, Any]:
    """Return the scores of one network under its own perturbations, with keys such as `spikes/opt_out/effect`."""
    accuracy, tests = _examine(subject, seed, n_trials)
    return {"accuracy": accuracy} | {
        f"{kind}/{test}/{name}": np.asarray(value).tolist()
        for kind in KINDS
        for test, scores in tests[kind].items()
        for name, value in scores.items()
    }


def _over_networks(networks: list[dict[str, Any]]) -> dict[str, Any]:
    stacked: dict[str, dict[str, Scores]] = {kind: {} for kind in KINDS}
    for key in networks[0]:
        if key != "accuracy":
            kind, test, name = key.split("/")
            stacked[kind].setdefault(test, {})[name] = np.array([one[key] for one in networks], float)
    return {"accuracy": np.mean([one["accuracy"] for one in networks])} | {
        kind: {test: _one_test(test, scores) for test, scores in tests.items()} for kind, tests in stacked.items()
    }


def _one_test(test: str, scores: Scores) -> dict[str, Any]:
    """Summarise one test over the networks, which are on the first axis of each of the `scores`."""
    criterion = probes.CRITERIA["impairment" if test.startswith("impairment") else test]
    found = probes.answer(scores["effect"], scores["control"], criterion)
    if "accuracy_change" in scores:
        found["accuracy_change"] = scores["accuracy_change"][0]  # not averaged, since the weak spots differ
    if "auroc2" in scores:
        found["auroc2"] = dict(zip(("own", "outside", "other"), scores["auroc2"].mean(axis=0), strict=True))
        found["ties"] = scores["ties"].mean()
    if "by_strength" in scores:
        found["by_strength"] = tuple(map(over_seeds, scores["by_strength"].T))
    if "over_plain_random" in scores:
        found["over_plain_random"] = over_seeds(scores["over_plain_random"])
    return found


def _calibration(signs: Floats, correct: Floats) -> Callable[[Floats], Floats]:
    """Fit a logistic regression, and return the function from a trial's `signs` to its probability of being right."""
    centre, spread = signs.mean(axis=(0, 1)), signs.std(axis=(0, 1)) + 1e-12

    def log_odds(line: Floats, values: Floats) -> Floats:
        return line[0] + (values - centre) / spread @ line[1:]

    def loss(line: Floats) -> float:
        return float(np.mean(np.logaddexp(0, (1 - 2 * correct) * log_odds(line, signs))))

    best = minimize(loss, np.zeros(1 + len(centre))).x
    return lambda values: expit(log_odds(best, values))


def _examine(name: str, seed: int, n_trials: int) -> tuple[float, dict[str, dict[str, Scores]]]:
    """Simulate one network, and return its accuracy and the scores of each kind of confidence in each test."""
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
        (interim,) = Sampler(model, seed=stream, duration_s=seconds, workers=1).run(Progress(False))
        readings[label] = who.read(interim.counts)
        theory[label] = theory["training"] if model is subject.model and theory else who.theory_confidence(model)

    def calibration_of(label: str) -> Callable[[Floats], Floats]:
        return _calibration(readings[label].signs, subject.correct(readings[label].evidence))

    own, others = calibration_of("training"), calibration_of("other network")
    confidences: dict[str, Callable[[str], Floats]] = {
        "theory": lambda label: np.broadcast_to(theory[label], readings[label].signs.shape[:2]),
        "spikes": lambda label: (others if label == "other network" else own)(readings[label].signs),
        "observer": lambda label: readings[label].posterior,
    }
    twice = subject.correct(readings["held out"].evidence + readings["second look"].evidence).ravel()
    findings = {}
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
    return float(subject.correct(readings["held out"].evidence).mean()), findings
