"""`study cognitive-tasks`: a network trained on its mean alone, run as spikes with the same weights."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from ....mnn.results.angles import indicators
from ....mnn.tasks import checkpoint
from ....mnn.tasks.forecast import Forecast, forecast
from ....mnn.tasks.network import TaskNetwork, equally_long
from ....mnn.tasks.published_score import last_step
from ....mnn.tasks.trials import Trials, draw, named
from ....sim.checks import Flags, Floats
from ....sim.errors import InputError
from ....sim.fast.simulator import NO_COMPILER, Simulator
from ...storage.study import Study
from ..intervals import share_of
from ..settings import Settings
from . import scores
from .scores import Outcomes

THEORIES = ("response", "classic", "variance")
TARGETS = {
    "accuracy_drop": 0.03,
    "largest_accuracy_error": 0.05,
    "auroc2": 0.80,
    "auroc2_within": 0.70,
    "ece_hardest": 0.05,
    "spread_error": 0.15,
}
"""The limit for each score. An AUROC must reach its limit, and every other score must not exceed its own."""
_TRIALS, _SPIKES, _SHUFFLE = 3, 4, 5
"""The keys of the study's random streams, which are separate from those of the training."""


class Size(NamedTuple):
    n_trials: int
    """The number of trials of each task."""
    n_paths: int
    n_beside: int
    """The other theories are run on this many trials of each task, from the first on."""
    n_earlier: int
    """The earlier checkpoints are run on this many trials of each task, from the first on."""
    n_repeats: int
    n_repeated: int = 2
    """The number of stimuli of each task that are run `n_repeats` times, to measure the readout's covariance."""


class _Runner:
    def __init__(self, settings: Settings, size: Size) -> None:
        self._settings, self._size, self._seeds = settings, size, stream(settings, _SPIKES)
        self._told = False

    def readouts(self, network: TaskNetwork, trials: Trials, label: str, repeats: int = 1) -> Floats:
        """Simulate the trials in Brian2, and give their readouts as `[repeat, trial, row]`."""
        readouts, groups = np.empty((repeats, len(trials), 2)), list(equally_long(trials))
        for chosen in self._settings.progress.track(f"{label}: simulating", groups, len(groups)):
            model = network.model_for(trials[chosen])
            end_ms, seed = model.required_protocol().read_ms, int(self._seeds.integers(2**31))
            with Simulator(model.circuit, seed=seed, workers=self._settings.workers) as simulator:
                if simulator.backend == "numpy" and not self._told:
                    self._told = True
                    self._settings.progress.notice(NO_COMPILER)
                ran = simulator.run(range(repeats * len(chosen)), end_ms[0])
                counts = np.array([one.spikes.counts_before(end_ms, model.window_ms)[0] for one in ran])
            readouts[:, chosen] = counts.reshape(repeats, len(chosen), -1) @ network.readout.T
        return readouts

    def forecast(self, network: TaskNetwork, trials: Trials, theory: str, label: str, n_paths: int = 0) -> Forecast:
        with self._settings.progress.stage(f"{label}: the {theory} theory"):
            return forecast(network, trials, theory, n_paths=n_paths or self._size.n_paths, seed=self._settings.seed)

    def outcomes(self, network: TaskNetwork, trials: Trials, label: str) -> Outcomes:
        expected = self.forecast(network, trials, "response", label)
        return Outcomes(trials, expected, network.mean_readouts(trials), self.readouts(network, trials, label)[0])


def stream(settings: Settings, key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(key,)))


def _trials(settings: Settings, training: checkpoint.Checkpoint, n_trials: int) -> Trials:
    try:
        tasks = named(training.plan.tasks if settings.tasks is None else settings.tasks)
    except InputError as error:
        hint = "; for a task of your own, give its function in run_study's tasks" if settings.tasks is None else ""
        raise InputError(f"{error}{hint}") from None
    order = np.tile(np.arange(len(tasks)), n_trials)
    return draw(tasks, order, stream(settings, _TRIALS), training.constants.stimulus_noise)


def run(settings: Settings, size: Size | None = None) -> Study:
    size = size or (Size(1000, 64, 150, 100, 200) if settings.full else Size(400, 32, 40, 30, 64))
    training = checkpoint.load(settings.network)
    network, runner = training.network(), _Runner(settings, size)
    trials = _trials(settings, training, size.n_trials)
    n_tasks, moment_correct = len(trials.names), trials.correct(network.answers(trials))

    final = runner.outcomes(network, trials, "trained network")
    first = final.only(slice(size.n_beside * n_tasks))
    beside = {"response": first} | {
        theory: first._replace(expected=runner.forecast(network, first.trials, theory, "trained network"))
        for theory in THEORIES[1:]
    }
    some = slice(size.n_earlier * n_tasks)
    by_update = {
        update: runner.outcomes(training.network(update), trials[some], f"after {update:,} updates")
        for update in list(training.snapshots)[:-1]
    } | {training.update: final}

    repeated = trials[: size.n_repeated * n_tasks]
    readouts = runner.readouts(network, repeated, "repeated stimuli", size.n_repeats)
    sources = {theory: (network, theory) for theory in THEORIES} | {"untrained": (training.network(0), "response")}
    spreads = {
        name: scores.spreads(*runner.forecast(one, repeated, theory, "repeated stimuli", 16 * size.n_paths)[:2])
        for name, (one, theory) in sources.items()
    }

    findings: dict[str, Any] = {
        "accuracy": {"moment_network": share_of(moment_correct), **scores.accuracies(final)},
        "by_task": {
            name: _one_task(k, final, moment_correct, beside, by_update[0])
            | {"spread": scores.spread_error(readouts[:, k::n_tasks], spreads["response"][k::n_tasks])}
            for k, name in enumerate(trials.names)
        },
        "confidence": _confidences(final.only(trials.decision), stream(settings, _SHUFFLE)),
        "rivals": scores.beside_rivals(final.only(trials.decision)),
        "published_r": _published_r(training, trials, settings),
        "theories": {name: _one_theory(one) for name, one in beside.items()},
        "spread": {name: scores.spread_error(readouts, one) for name, one in spreads.items()},
        "checkpoints": tuple(
            {"update": update, **_one_checkpoint(training.network(update), one)} for update, one in by_update.items()
        ),
    }
    wrong_network = final.only(some)._replace(expected=by_update[0].expected)
    return Study(
        name="cognitive-tasks",
        settings={
            "seed": settings.seed,
            "full": settings.full,
            "tasks": trials.names,
            "training": asdict(training.plan) | {"updates_done": training.update},
            **size._asdict(),
        },
        findings={**findings, "targets": _targets(findings, final, wrong_network)},
        tables={"trials": _table(final, moment_correct)},
        drawn={"spreads": spreads | {"measured": scores.measured_spreads(readouts)}},
    )


def _published_r(training: checkpoint.Checkpoint, trials: Trials, settings: Settings) -> dict[str, Any]:
    with settings.progress.stage("the published score"):
        found = last_step(training, trials, settings.seed)
    return {
        "pooled": scores.published_r(found, slice(None)),
        "decisions": scores.published_r(found, trials.decision),
        "by_task": {name: scores.published_r(found, trials.task == k) for k, name in enumerate(trials.names)},
    }


def _own_confidence(outcomes: Outcomes) -> dict[str, Any]:
    return scores.metacognition(outcomes, -outcomes.expected.spread_rad, outcomes.expected.confidence)


def _one_task(
    task: int, final: Outcomes, moment_correct: Flags, beside: dict[str, Outcomes], untrained: Outcomes
) -> dict[str, Any]:
    own = final.only(final.trials.task == task)
    return {
        "moment_network": moment_correct[final.trials.task == task].mean(),
        **scores.accuracies(own),
        **{name: beside[name].expected.accuracy[beside[name].trials.task == task].mean() for name in THEORIES[1:]},
        "untrained": untrained.correct[untrained.trials.task == task].mean(),
        **_own_confidence(own),
    }


def _confidences(decisions: Outcomes, rng: np.random.Generator) -> dict[str, Any]:
    shuffled, sure = rng.permutation(decisions.expected.confidence), np.ones(len(decisions.trials))
    ease = scores.ease(decisions.trials.task, decisions.trials.difficulty)
    return {
        "n_trials": len(sure),
        "n_errors": np.count_nonzero(~decisions.correct),
        "response": _own_confidence(decisions),
        "share_of_paths": scores.metacognition(decisions, decisions.expected.confidence, None),
        "difficulty": scores.metacognition(decisions, ease, None),
        "always_sure": scores.metacognition(decisions, sure, sure),
        "shuffled": scores.metacognition(decisions, shuffled, shuffled),
    }


def _one_theory(outcomes: Outcomes) -> dict[str, Any]:
    decisions = outcomes.only(outcomes.trials.decision)
    doubts = indicators(decisions.expected.mean, decisions.expected.covariance)
    return {
        **scores.accuracies(outcomes),
        "largest_accuracy_error": scores.largest_error_of_a_task(outcomes),
        **_own_confidence(decisions),
        "determinant_auroc2": scores.metacognition(decisions, -doubts["determinant"], None)["auroc2"],
    }


def _one_checkpoint(network: TaskNetwork, outcomes: Outcomes) -> dict[str, Any]:
    trials, decisions = outcomes.trials, outcomes.only(outcomes.trials.decision)
    return {
        "moment_network": share_of(trials.correct(network.answers(trials))),
        **scores.accuracies(outcomes),
        **_own_confidence(decisions),
        "systematic": scores.systematic_share(decisions),
    }


def _targets(findings: dict[str, Any], final: Outcomes, wrong_network: Outcomes) -> dict[str, Any]:
    """Compare each score, and its negative control, with the limit in `TARGETS`.

    A control puts the untrained network in the place of the trained one, or uses a shuffled or constant confidence.
    """
    moment, confidence = findings["accuracy"]["moment_network"]["value"], findings["confidence"]
    values = {
        "accuracy_drop": [abs(moment - findings["checkpoints"][k]["brian2"]["value"]) for k in (-1, 0)],
        "largest_accuracy_error": [scores.largest_error_of_a_task(one) for one in (final, wrong_network)],
        **{
            name: [confidence[source][name]["value"] for source in ("response", control)]
            for name, control in (("auroc2", "shuffled"), ("auroc2_within", "shuffled"), ("ece_hardest", "always_sure"))
        },
        "spread_error": [findings["spread"][name]["median_error"] for name in ("response", "untrained")],
    }

    def meets(name: str, value: float) -> bool | None:
        return None if np.isnan(value) else bool(value >= TARGETS[name] if "auroc" in name else value <= TARGETS[name])

    return {
        name: {
            "target": TARGETS[name],
            "value": value,
            "met": meets(name, value),
            "control": control,
            "control_met": meets(name, control),
        }
        for name, (value, control) in values.items()
    }


def _table(final: Outcomes, moment_correct: Flags) -> dict[str, Any]:
    trials = final.trials
    return {
        "task": np.array(trials.names)[trials.task],
        "decision": trials.decision.astype(int),
        "difficulty": trials.difficulty,
        "answer_rad": trials.answer_rad % (2 * np.pi),
        "spiking_rad": final.spiking_rad % (2 * np.pi),
        "usual_rad": final.expected.usual_rad % (2 * np.pi),
        "correct": final.correct.astype(int),
        "confidence": final.expected.confidence,
        "spread_rad": final.expected.spread_rad,
        "predicted_accuracy": final.expected.accuracy,
        "moment_network_correct": moment_correct.astype(int),
    }
