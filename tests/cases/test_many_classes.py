"""Classifiers with more classes than a figure can show, and their labels as pandas saves them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spikemoments.mnn.results.confidence import choice_probabilities
from spikemoments.validation.studies.data_sets.data import stimuli_and_labels

HERE = Path(__file__).with_name("arrays")


def test_an_import_says_what_it_assumes(command, answer, tmp_path):
    status, output, _ = command("import", HERE / "many_classes.npz", "--out", "net", "--t-ref-ms", 2)
    assert status == 0
    for text in (output, (tmp_path / "net/model.toml").read_text().split("format_version")[0].replace("#", "")):
        said = " ".join(text.split())
        assert "default is assumed: tau_m_ms = 20, v_rest_mv = 0, v_threshold_mv = 20, v_reset_mv = 0." in said
        assert "trained with or without correlations" in said
    assert len(answer("predict", "net/model.toml")["choice_probability"]) == 100


@pytest.mark.parametrize("name", ["labels_pandas.csv", "labels_id.csv"])
def test_the_index_beside_the_labels_is_no_label(name):
    _, labels = stimuli_and_labels(np.full((40, 3), 500.0), HERE / name, 3, 100)
    assert labels.tolist() == pd.read_csv(HERE / name).label.tolist()


def test_labels_go_with_the_stimuli_of_the_same_id(answer):
    answer("import", HERE / "many_classes.npz", "--out", "net")
    stimuli = pd.DataFrame(np.random.default_rng(0).uniform(100, 900, (4, 3)), [*"wxyz"], [*"abc"])
    stimuli.rename_axis("id").to_csv("stimuli.csv")
    arguments = ("predict", "net/model.toml", "--stimuli", "stimuli.csv")
    labels = pd.Series(answer(*arguments)["choice"], [*"wxyz"], name="label").rename_axis("id")
    labels[::-1].to_csv("labels.csv")
    assert labels.tolist() != labels[::-1].tolist()
    assert answer(*arguments, "--labels", "labels.csv")["accuracy_predicted"][-1] > 0.6


@pytest.mark.parametrize("n_rivals", [1, 3, 200])
def test_equal_rivals_among_hundreds_of_classes_share_the_choice(n_rivals):
    mean = np.where(np.arange(400) % (400 // n_rivals + (n_rivals == 3)) == 0, 20.0, 0)
    np.testing.assert_allclose(choice_probabilities(mean, np.eye(400)), mean / 20 / n_rivals, atol=0.002)
