"""Every doubt ends with what a user can do about it."""

import re

from spikemoments.mnn import Doubt, predict
from spikemoments.mnn.results.advice import ADVICE
from spikemoments.sim import load_model

WITH_THEIR_OWN_ADVICE = {
    *("early_decision", "few_paths", "known_failure", "not_assessed", "other", "rate_unlike_replay", "ringing"),
    *("sampling_error", "several_states", "silent", "structure_lost", "variance_unlike_replay", "wiring_scatter"),
}


def test_every_kind_of_doubt_has_advice(root):
    source = "".join(path.read_text() for path in (root / "mnn").rglob("*.py"))
    assert set(re.findall(r'Doubt\(\s*"(\w+)"', source)) - set(ADVICE) == WITH_THEIR_OWN_ADVICE


def test_the_advice_is_given_once_and_keeps_the_doubts_attributes(root):
    prediction = predict(load_model(root / "examples/pair.toml"), "classic")
    doubt = next(one for one in prediction.doubts if one.code == "omitted_synapses")
    assert doubt.endswith("Use --theory response, which includes this.")
    assert doubt.value > doubt.limit
    assert "correlation" in doubt.statistics
    assert prediction.with_remarks(prediction.warnings).warnings == prediction.warnings
    assert Doubt("mine", "It is odd.").with_advice() == "It is odd."
