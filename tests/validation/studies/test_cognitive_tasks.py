import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from spikemoments.mnn.single_neurons.recurrence import COUPLINGS
from spikemoments.mnn.tasks import Design, Stimulus, checkpoint, draw_trials, load_network, training
from spikemoments.mnn.tasks.network import RECIPES, Constants, TaskNetwork
from spikemoments.mnn.tasks.published_score import LastStep
from spikemoments.mnn.tasks.trials import named
from spikemoments.sim import LIF, InputError, load_model
from spikemoments.validation import load_result, run_study, save_result, train_cognitive_tasks
from spikemoments.validation.progress import Progress
from spikemoments.validation.studies.rivals import auroc2_within
from spikemoments.validation.studies.settings import Settings
from spikemoments.validation.studies.tasks import scores
from spikemoments.validation.studies.tasks import study as cognitive_tasks

pytestmark = pytest.mark.torch

TINY = ["train", "cognitive-tasks", "--tasks", "react-go", "--n-neurons", "6", "--updates", "6"]


def quarter_turn(rng, n):
    angle = rng.uniform(0, 2 * np.pi, n)
    shown = Stimulus(angle_rad=angle, start_ms=0, stop_ms=600)
    return Design(stimuli=[shown], go_ms=100, answer_rad=angle + np.pi / 2)


def test_a_tiny_network_learns_a_task_of_the_users_own(tmp_path):
    result = train_cognitive_tasks(tmp_path, tasks=[quarter_turn], n_neurons=24, updates=150)
    trials = draw_trials(200, [quarter_turn], seed=5)
    assert result.findings["accuracy"]["value"] > 0.95
    assert trials.correct(checkpoint.load(tmp_path).network(0).answers(trials)).mean() < 0.5
    save_result(result, tmp_path)
    assert load_model(tmp_path / "model.toml").synapses == load_network(tmp_path).model.synapses
    with pytest.raises(InputError, match=r"quarter_turn.*give its function"):
        run_study("cognitive-tasks", network=tmp_path)


def test_an_interrupted_training_resumes_to_the_same_weights(command, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "BLOCK", 2)
    status, out, err = command(*TINY, "--out", "whole", "--json")
    assert (status, json.loads(out)["settings"]["updates"]) == (0, 6)
    assert "update 4 of 6" in err
    assert "react-go" in err

    learn, calls = training._Learner.learn, []

    def until_killed(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        learn(*arguments)

    monkeypatch.setattr(training._Learner, "learn", until_killed)
    assert command(*TINY, "--out", "broken")[0] == 130
    assert "resuming after update 2" in command(*TINY, "--out", "broken")[2]
    assert len(calls) == 8
    with np.load(tmp_path / "whole/checkpoint.npz") as whole, np.load(tmp_path / "broken/checkpoint.npz") as broken:
        np.testing.assert_equal(dict(whole), dict(broken))
    assert command(*TINY, "--out", "broken")[0] == 0
    assert len(calls) == 8


def rewritten(path, **changes):
    with np.load(path) as arrays:
        kept = {key: one for key, one in (dict(arrays) | changes).items() if one is not None}
    np.savez(path, **kept)


DAMAGE = {
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:-900]),
    "empty": lambda path: path.write_bytes(b""),
    "flipped": lambda path: path.write_bytes((data := path.read_bytes())[:2000] + b"xx" + data[2002:]),
    "one array": lambda path: (np.save(path.with_suffix(""), np.ones(3)), path.with_suffix(".npy").replace(path)),
    "pickled": lambda path: rewritten(path, history=np.array([{}])),
    "no optimiser": lambda path: rewritten(path, **{"optimiser.usual_norm": None}),
    "wrong shape": lambda path: rewritten(path, **{"weights.bias": np.ones(3)}),
    "not finite": lambda path: rewritten(path, **{"optimiser.usual_norm": np.array(np.nan)}),
}


@pytest.fixture
def unfinished(root, tmp_path):
    return shutil.copytree(root / "tests/stored_formats/checkpoint_v1", tmp_path / "kept")


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_refused_and_kept(command, unfinished, damage):
    DAMAGE[damage](path := unfinished / "checkpoint.npz")
    before = path.read_bytes()
    for arguments in (TINY, ["study", "cognitive-tasks", "--network", "kept"]):
        status, _, err = command(*arguments, "--out", "kept")
        assert status == 2
        assert "checkpoint.npz is damaged" in err
    assert {one: one.read_bytes() for one in unfinished.iterdir()} == {path: before}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*TINY, "--tasks", "go,decide1"], "unknown task decide1; did you mean decide-1?"),
        ([*TINY, "--seed", "4"], "training with seed 0, not 4"),
        ([*TINY, "--updates", "0"], "updates is 0"),
        ([*TINY, "--recipe", "holding"], "unknown recipe holding"),
        ([*TINY, "--recipe", "published"], "training with recipe spiking, not published"),
        ([*TINY, "--coupling", "ful"], "did you mean full?"),
        ([*TINY, "--coupling", "full", "--n-neurons", "300"], "at most 256 with the coupling full"),
        (["train", "ring", "--updates", "3"], "--updates is not an option"),
        (["study", "cognitive-tasks", "--tasks", "stroop"], "unknown task stroop"),
        (["study", "cognitive-tasks", "--network", "kept", "--tasks", "go"], "not trained on task go"),
        (["study", "cognitive-tasks", "--network", "nowhere"], "nowhere does not exist"),
        (["study", "introspection", "--tasks", "go"], "tasks is an option of study cognitive-tasks"),
    ],
)
def test_bad_options_exit_2_and_write_nothing(command, unfinished, arguments, cause):
    before = {one: one.read_bytes() for one in unfinished.iterdir()}
    status, _, err = command(*arguments, "--out", "kept")
    assert status == 2
    assert cause in err
    assert {one: one.read_bytes() for one in unfinished.iterdir()} == before


def test_a_checkpoint_of_format_1_resumes(command, root, unfinished):
    assert checkpoint.load(unfinished).update == 2
    assert checkpoint.load(unfinished).constants == (LIF(t_ref_ms=2), 3, 100, 200, 0)
    shutil.copy(root / "examples/pair.toml", unfinished / "model.toml")
    assert "holds another model" in command(*TINY, "--out", "kept")[2]
    (unfinished / "model.toml").unlink()
    assert command(*TINY, "--out", "kept")[0] == 0
    assert checkpoint.load(unfinished).history[:, 0].tolist() == [2, 6]


def test_a_checkpoint_resumes_with_its_own_constants(command, root, tmp_path):
    """The sample's differ from the defaults."""
    folder = shutil.copytree(root / "tests/stored_formats/checkpoint_v2", tmp_path / "kept")
    own, start = Constants(LIF(tau_m_ms=15, t_ref_ms=3), std=2.5, tau_ms=80, window_ms=100), checkpoint.load(folder)
    assert (start.update, start.constants) == (2, own)
    assert command(*TINY, "--out", "kept")[0] == 0
    model = load_model(folder / "model.toml")
    assert (model.neuron, model.input.std, model.synapses.tau_ms, model.window_ms, 0) == own
    *_, other = training.train(start.plan, named(start.plan.tasks), replace(start, constants=Constants()))
    assert abs(other.snapshots[6].recurrent - checkpoint.load(folder).snapshots[6].recurrent).max() > 1e-3


def test_a_checkpoint_of_format_3_resumes_with_its_recipe(command, root, tmp_path):
    folder = shutil.copytree(root / "tests/stored_formats/checkpoint_v3", tmp_path / "kept")
    start = checkpoint.load(folder)
    assert (start.update, start.plan.coupling, start.constants.stimulus_noise) == (2, "variance", 0.045)
    assert command(*TINY, "--recipe", "published", "--out", "kept")[0] == 0
    assert load_model(folder / "model.toml").neuron.t_ref_ms == 0


def test_a_trial_keeps_its_noise_whichever_others_it_is_run_with():
    clean, noisy = (draw_trials(20, ["go"], noise=sd) for sd in (0, 0.045))
    added = (noisy.inputs() - clean.inputs())[:, : clean.n_steps.min()]
    assert added[..., :-1].std() == pytest.approx(0.045, rel=0.02)
    assert not added[..., -1].any()
    np.testing.assert_array_equal(noisy[[3]].inputs()[0], noisy.inputs()[3, : noisy.n_steps[3]])


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_a_network_answers_as_the_layer_that_was_trained(coupling):
    plan = checkpoint.Plan(tasks=("go",), seed=0, n_neurons=12, updates=1, recipe="published", coupling=coupling)
    constants, trials = RECIPES["published"].constants, draw_trials(1, ["go"], noise=0.045)
    learner = training._Learner(plan, constants, None)
    trained = learner._layer(torch.from_numpy(trials.inputs()))
    for own in COUPLINGS:
        (ending,) = TaskNetwork.of(plan.tasks, learner.weights(), constants, own).endings(trials)
        assert np.allclose(ending.rates[-1], trained.rate[:, -1].detach(), atol=1e-6) == (own == coupling)
        if own == coupling == "full":
            np.testing.assert_allclose(ending.covariance, trained.covariance.detach(), atol=1e-6)


def test_the_published_r_tells_a_covariance_that_knows_the_error_from_one_that_does_not():
    rng = np.random.default_rng(0)
    sd = rng.uniform(0.1, 1, 2000)
    found = scores.published_r(LastStep(sd * rng.normal(size=2000), np.log(sd), rng.random(2000)), slice(None))
    assert found["mean_alone"]["gain"]["ci"][0] > 0.3
    assert abs(found["shuffled"]["value"]) < 0.07


def test_without_torch_the_study_loads_and_train_says_how_to_install_it(tmp_path):
    script = (
        "import sys\n"
        "class WithoutTorch:\n"
        "    def find_spec(name, *_):\n"
        "        if name == 'torch': raise ModuleNotFoundError(name, name=name)\n"
        "sys.meta_path.insert(0, WithoutTorch)\n"
        "from spikemoments.validation.studies import pages, registry\n"
        "from spikemoments.validation.cli import main; sys.exit(main())"
    )
    run = subprocess.run([sys.executable, "-c", script, *TINY], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 2
    assert 'pip install ".[train]"' in run.stderr
    assert not list(tmp_path.iterdir())


def test_auroc_within_strata_is_blind_to_what_the_strata_know():
    correct, strata = np.array([1, 1, 1, 0, 1, 0, 0, 0], bool), np.repeat([0, 1], 4)
    assert auroc2_within(correct, -1.0 * strata, strata) == 0.5
    assert auroc2_within(correct, np.array([2, 2, 0, 1, 1, 0, 0, 0]), strata) == pytest.approx(5 / 6)


def test_the_shipped_network_works_as_spikes_and_the_untrained_one_does_not(tmp_path, monkeypatch):
    trials = draw_trials(4000, ["decide-context-1"], seed=1)
    monkeypatch.setattr(cognitive_tasks, "draw", lambda *_: trials[trials.go_ms == 500][:200])  # the shortest
    settings = Settings(seed=0, full=False, workers=1, progress=Progress(False), tasks=["decide-context-1"])
    study = cognitive_tasks.run(settings, cognitive_tasks.Size(200, 16, 10, 20, 60, 4))
    accuracy, targets = study.findings["accuracy"], study.findings["targets"]
    assert accuracy["brian2"]["value"] > 0.8
    for name in ("largest_accuracy_error", "spread_error"):
        assert (targets[name]["met"], targets[name]["control_met"]) == (True, False)
    assert study.findings["checkpoints"][0]["brian2"]["value"] < 0.5
    assert "Cognitive tasks" in save_result(study, tmp_path).read_text()
    assert load_result(tmp_path).findings["accuracy"] == accuracy
