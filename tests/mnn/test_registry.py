import json
from dataclasses import replace

import pytest

from spikemoments.mnn import predict
from spikemoments.mnn.registry import theory_for
from spikemoments.sim import Input, InputError, Population, load_model
from spikemoments.validation.studies.benchmarks.networks import NETWORKS


@pytest.mark.parametrize("name", NETWORKS)
def test_the_examples_are_the_benchmarks(root, name):
    assert load_model(root / f"examples/{name}.toml") == NETWORKS[name](1)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("pair", None),
        ("brunel", None),
        ("populations", None),
        ("cuba", "100% of its own noise"),
        ("coba", "conductances"),
        ("adex", "exponential neurons"),
        ("microcircuit", "too many neurons or synapses"),
    ],
)
def test_the_theory_that_suits_is_chosen_with_its_reason(root, name, words):
    chosen = theory_for(model := load_model(root / f"examples/{name}.toml"))
    theory, why = chosen.name, chosen.reason_to_prefer(model)
    assert (theory, why) == ("response", None) if words is None else theory == "replay" and words in why


@pytest.mark.parametrize(
    ("name", "theory", "cause", "remedy"),
    [
        ("coba", "response", "conductances", "replay or mean-field can"),
        ("adex", "classic", "adaptation", "replay can"),
        ("adex", "mean-field", "exponential neurons", "replay can"),
        ("microcircuit", "response", "synapses", "replay or mean-field can"),
        ("pulses", "replay", "protocol", "response can"),
    ],
)
def test_a_theory_refuses_by_name_and_says_which_can(command, root, name, theory, cause, remedy):
    for verb in ("predict", "validate"):
        status, output, errors = command(verb, root / f"examples/{name}.toml", "--theory", theory)
        assert (status, output) == (2, "")
        assert all(words in " ".join(errors.split()) for words in (theory, cause, remedy))


def test_a_model_that_no_theory_takes_is_told_so():
    with pytest.raises(InputError, match=r"conductances; nor can replay, since .* share white noise"):
        predict(replace(NETWORKS["coba"](0), input=Input(std=1.0, correlation=0.1)))


def test_an_untrusted_response_names_replay():
    cuba = NETWORKS["cuba"](0)
    small = replace(cuba, populations={"E": Population(size=400), "I": Population(size=100)}, input=Input(mean=-5.0))
    assert "--theory replay" in predict(small).warnings[-1]


def test_a_model_too_large_to_simulate_is_predicted_and_refused_with_its_memory(command, root):
    status, output, _ = command("predict", root / "examples/microcircuit.toml", "--theory", "mean-field", "--json")
    assert status == 0
    assert list(json.loads(output)["populations"]) == ["23E", "23I", "4E", "4I", "5E", "5I", "6E", "6I"]
    status, _, errors = command("simulate", root / "examples/microcircuit.toml")
    assert status == 2
    assert "GB of memory" in " ".join(errors.split())
