import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikemoments.mnn.results.angles import wrap
from spikemoments.mnn.tasks import TASKS, Design, Stimulus, draw_trials, load_network
from spikemoments.mnn.tasks.checkpoint import SHIPPED
from spikemoments.mnn.tasks.forecast import forecast, usual_answer
from spikemoments.sim import InputError

RING = np.exp(2j * np.pi * np.arange(32) / 32)


def ideal_answer(name, inputs):
    """From the inputs alone: the peak of what the rule says to look at, with each stimulus at its own height."""
    rings = inputs[:, 1:65].reshape(len(inputs), 2, 32)
    seen = rings[:, int(name[-1]) - 1] if name[-1] in "12" else rings.sum(axis=1)
    if "delay-decide" in name:
        return np.angle(seen[seen.sum(axis=1).argmax()] @ RING)
    profile = seen.max(axis=0)
    smooth = np.fft.irfft(np.fft.rfft(profile), 3200)
    return 2 * np.pi * smooth.argmax() / 3200 + np.pi * ("anti" in name)


def test_an_ideal_observer_solves_every_task_from_its_inputs():
    trials = draw_trials(40, seed=3)
    answers = [ideal_answer(trials.names[k], one) for k, one in zip(trials.task, trials.inputs(), strict=True)]
    assert len(TASKS) == 16
    assert trials.correct(np.array(answers)).all()
    assert trials.decision.sum() == 400
    assert not trials.correct(np.array(answers) + np.pi / 4).any()


@given(st.integers(0, 2**32), st.sampled_from(list(TASKS)))
def test_inputs_targets_and_mask_follow_the_timing(seed, name):
    trials = draw_trials(2, [name], seed=seed)
    np.testing.assert_array_equal(trials.inputs(), draw_trials(2, [name.upper()], seed=seed).inputs())
    for k, (inputs, targets, mask) in enumerate(zip(trials.inputs(), trials.targets(), trials.mask(), strict=True)):
        go, end = int(trials.go_ms[k] / 20), trials.n_steps[k]
        assert mask.tolist() == [0] * 5 + [1] * (go - 5) + [0] * 5 + [5] * 20 + [0] * (len(mask) - end)
        assert inputs[:go, 0].all() and inputs[go:end, 0].any() == ("react" in name)  # noqa: PT018
        assert inputs[:end, -1].all() and not inputs[end:].any()  # noqa: PT018
        np.testing.assert_allclose(targets[go - 1], [0.85] + [0.05] * 32, rtol=1e-6)
        assert abs(wrap(np.angle(targets[go, 1:] @ RING) - trials.answer_rad[k])) < 1e-4


def test_difficulty_is_the_coherence():
    trials = draw_trials(100, ["decide-1", "delay-decide-2"])
    lead = abs(trials.stimuli[:, 0, 3] - trials.stimuli[:, 1, 3]) / 2
    np.testing.assert_allclose(lead, 0.32 / 2**trials.difficulty)
    assert set(trials.difficulty) == {0, 1, 2, 3, 4, 5}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"go_ms": [100, 200]}, "task mine: go_ms has shape"),
        ({"go_ms": 1e9}, "from 0 to 20,000"),
        ({"answer_rad": np.nan}, "answer_rad is nan"),
        ({"stimuli": [Stimulus(angle_rad=0, start_ms=0, stop_ms=100, modality=0)]}, "modality.* 1 or 2"),
        ({"stimuli": [Stimulus(angle_rad=0, start_ms=0, stop_ms=5)]}, "stop_ms"),
        ({"stimuli": None}, "list of Stimulus"),
    ],
)
def test_a_faulty_task_is_named(change, cause):
    def mine(rng, n):
        return Design(**{"stimuli": [], "go_ms": 200, "answer_rad": 0.0} | change)

    with pytest.raises(InputError, match=cause):
        draw_trials(3, ["go", mine])


def test_the_shipped_network_solves_the_tasks():
    trials = draw_trials(100, seed=11)
    accuracy = trials.correct(load_network().answers(trials)).reshape(100, 16).mean(axis=0)
    assert accuracy.mean() >= 0.97
    assert accuracy.min() >= 0.90
    assert SHIPPED.stat().st_size < 1_000_000


def test_the_cues_of_a_model_are_the_inputs_of_its_trials():
    network, every = load_network(), draw_trials(30, ["delay-go", "decide-sum"])
    trials = every[every.n_steps == every.n_steps[0]]
    cues = network.model_for(trials).protocol.cues
    drive = np.concatenate([[cue.mean] * round((cue.stop_ms - cue.start_ms) / 20) for cue in cues])
    weights = network.input_weights[:, [*range(65), *(65 + list(TASKS).index(name) for name in trials.names)]]
    np.testing.assert_allclose(drive.swapaxes(0, 1), trials.inputs() @ weights.T, atol=1e-9)
    with pytest.raises(InputError, match="lengths"):
        network.model_for(every)


def test_the_usual_answer_is_the_largest_cluster_and_not_the_mean():
    usual, share = usual_answer(np.array([3.1, -3.1, 3.0, -3.0, 1.0, 1.1, 0.9]))
    assert (abs(usual), share) == pytest.approx((np.pi, 4 / 7))


def test_confidence_has_no_sight_of_the_right_answer():
    trials, turned = (draw_trials(3, ["decide-context-1"]) for _ in range(2))
    turned.answer_rad[:] += np.pi
    first, second = (forecast(load_network(), one, n_paths=8) for one in (trials, turned))
    np.testing.assert_array_equal(first.confidence, second.confidence)
    assert first.accuracy.mean() > second.accuracy.mean() + 0.3
