"""Sweep files and stored sweeps. Nothing here starts a cluster."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st

from spikemoments.mnn import predict
from spikemoments.sim import InputError, load_model
from spikemoments.sim.io.model_file import model_from
from spikemoments.validation import load_result, save_result
from spikemoments.validation.studies.registry import POINTS
from spikemoments.validation.sweeps import model_point, sweep_file
from spikemoments.validation.sweeps.design import design_from
from spikemoments.validation.sweeps.store import Store

PAIR = 'model = "pair.toml"\n'
GRID = PAIR + "[grid]\n"


def read_sweep(path):
    return sweep_file.read_sweep(path, POINTS)


@pytest.fixture
def file(root, tmp_path):
    shutil.copytree(root / "examples", tmp_path, dirs_exist_ok=True)

    def write(text):
        (tmp_path / "s.toml").write_text(text)
        return tmp_path / "s.toml"

    return write


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "either model"),
        ("[grid", "not valid TOML"),
        ("[synapses]", "this is a model file"),
        (PAIR + "format_version = 2", "upgrade"),
        (PAIR + "seed = 2", "did you mean seeds?"),
        (PAIR + "seeds = 0", "seeds is 0"),
        (PAIR + 'theory = "clasic"', "did you mean classic?"),
        (PAIR + "[simulation]\nduration_s = 5", 'write run = "both"'),
        (PAIR + 'run = "both"\n[simulation]\nduration_s = 0.1', "at least two windows"),
        (PAIR + 'run = "both"\n[tolerances]\nrate = 3', "a share between"),
        (PAIR + "[sample]\ninput.std = [1, 2]", "samples = 100"),
        ('model = "none.toml"', "none.toml does not exist"),
        (GRID + "input.sdt = [1, 2]", "did you mean input.std?"),
        (GRID + "input.std = []", "no values"),
        (GRID + "input.std = [1, 1.0]", "twice"),
        (GRID + 'input.std = [1]\n"input.std" = [2]', "given twice"),
        (GRID + "input.std = [1, nan]", "finite"),
        (GRID + "input.std = [-1, -2]", "input.std is -1"),
        (GRID + 'input.std = ["1,5"]', "without quotes"),
        (GRID + "input.std = { low = 1, high = 2 }", "from = 0, to = 1"),
        (GRID + "input.std = { from = 1, to = 2 }", "count is missing"),
        (GRID + "input.std = { from = 0, to = 2, count = 3, log = true }", "above 0"),
        (GRID + "input.std = { from = 1, to = 2, count = 1000000000000 }", "at most 100,000"),
        (PAIR + "seeds = 1000\n[grid]\ninput.std = { from = 1, to = 2, count = 101 }", "at most 100,000"),
        (GRID + "input.std = [1]\nseeds = 3", "top of the file"),
        (GRID + 'input.std = [1]\nrun = "both"', "top of the file"),
        (GRID + 'synapses.weights = ["decision_weights.csv", "none.csv"]', "none.csv does not exist"),
        (GRID + "synapses.weights.coupling_mv = [1]", "has no part coupling_mv"),
        ('model = "random.toml"\n[grid]\nsynapses.weights.coupling = [1, 2]', "coupling_mv?"),
        ('study = "introspection"', "choose from emergence"),
        ('study = "emergence"\n[grid]\npool_sise = [4]', "did you mean pool_size?"),
        ('study = "emergence"\n[grid]\npool_size = ["4"]', "such as 16"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(command, file, tmp_path, text, cause):
    status, output, errors = command("sweep", file(text), "--out", "out")
    assert (status, output) == (2, "")
    assert cause in errors
    assert not (tmp_path / "out").exists()


def test_the_examples_are_good(root):
    assert [len(read_sweep(path).job.arguments) for path in sorted(root.glob("examples/sweep*.toml"))] == [24, 200, 27]


def test_a_file_from_windows_has_the_same_points(file):
    clean = read_sweep(path := file(GRID + "synapses.weights.1.0 = [1, 2]"))
    path.write_bytes('Model = ".\\\\pair.toml"\r\n[GRID]\r\n"Synapses.weights[1][0]" = [1, 2]\r\n'.encode("utf-16"))
    assert read_sweep(path).job.keys() == clean.job.keys()
    assert clean.job.arguments[1]["document"]["synapses"]["weights"] == [[0, 0], [2, 0]]


def test_a_seed_draws_a_network_unless_the_model_fixes_it(file, tmp_path):
    path = file('model = "random.toml"\nseeds = 3')
    assert len(set(read_sweep(path).job.keys())) == 1
    (tmp_path / "random.toml").write_text((tmp_path / "random.toml").read_text().replace(", seed = 1", ""))
    assert [one["document"]["synapses"]["weights"]["seed"] for one in read_sweep(path).job.arguments] == [0, 1, 2]


def test_a_protocol_is_summarised_at_its_last_read(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = read_sweep(file('model = "pulses.toml"\ntheory = "variance"')).job
    for name, data in job.files.items():
        (tmp_path / name).write_bytes(data)
    found, direct = model_point.point(**job.arguments[0]), predict(load_model("pulses.toml"), "variance")
    assert found["variance/rate_hz"] == direct.rate_hz[:, -1].mean() != direct.rate_hz.mean()


def test_a_subset_narrows_the_pairs_but_not_the_variances(file):
    whole, part = (
        model_point.point(
            **read_sweep(file(f'model = "random.toml"\ntheory = "classic"\n[grid]\n{more}')).job.arguments[0]
        )
        for more in ("", "measure.neurons.stop = 5")
    )
    assert part["classic/count_variance"] == pytest.approx(whole["classic/count_variance"])
    assert abs(part["classic/correlation"] / whole["classic/correlation"] - 1) > 0.01


@given(st.integers(1, 50), st.integers(0, 99), st.floats(1, 9), st.floats(10, 1e4), st.booleans(), st.booleans())
def test_a_sample_stays_in_its_range_and_keeps_its_draws(n, seed, low, high, log, whole):
    span = {"from": low, "to": high, "log": log, "whole": whole}
    few = design_from({"samples": n, "sample_seed": seed, "sample": {"a": span}}).sampled["a"]
    more = design_from({"samples": n + 20, "sample_seed": seed, "sample": {"b": span, "a": span}}).sampled
    assert more["a"][:n] == few
    assert more["a"] != more["b"]
    ends = (round(low), round(high)) if whole else (low * (1 - 1e-11), high * (1 + 1e-11))
    assert all(ends[0] <= value <= ends[1] and isinstance(value, int) == whole for value in few)


def test_ranges():
    grid = {"a": {"from": -0.3, "to": 0.3, "count": 7}, "b": {"from": 1, "to": 100, "count": 3, "log": True}}
    assert json.dumps(design_from({"grid": grid}).grid) == json.dumps(
        {"a": [-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3], "b": [1, 10, 100]}
    )
    drawn = design_from({"samples": 3000, "sample": {"a": {"from": 1, "to": 3, "whole": True}}}).sampled["a"]
    np.testing.assert_allclose(np.bincount(drawn)[1:], 1000, atol=100)


def test_a_stored_sweep_still_opens(command, root, tmp_path):
    folder = root / "tests/stored_formats/sweep_v1"
    assert command("report", folder, "--out", "again")[0] == 0
    old, new = (xarray.load_dataset(one / "sweep.nc") for one in (folder, tmp_path / "again"))
    assert old.equals(new)
    lines = list(map(json.loads, next((folder / "points").iterdir()).read_text().splitlines()))
    finished = Store(folder).finished({line["key"] for line in lines[1:]})
    assert sorted(one.outcome.values["classic/rate_hz"] for one in finished.values()) == sorted(old.rate_hz[1:, 0, 0])

    (tmp_path / "points").mkdir()
    (tmp_path / "points/run-1.jsonl").write_text('{"format_version": 2}\n')
    with pytest.raises(InputError, match="upgrade"):
        Store(tmp_path).finished(set())


def test_the_users_text_stays_text(root, tmp_path):
    old = load_result(root / "tests/stored_formats/sweep_v1")
    names = np.array(["=1+1.csv", "<script>.csv", r"$\bad{$.csv"])
    result = replace(old, axes={"synapses.weights": names, "seed": old.axes["seed"], "source": old.axes["source"]})
    (tmp_path / "sweep.csv").write_text("my,own\n")
    assert "<script>" not in save_result(result, tmp_path).read_text()
    assert list(csv.reader((tmp_path / "sweep.csv").read_text().splitlines()))[1][0] == "'=1+1.csv"
    assert (tmp_path / "earlier/sweep-1.csv").read_text() == "my,own\n"


def models_of(file, fields, change=lambda text: text):
    path = file(f'model = "populations.toml"\nseeds = 2\n[grid]\n{fields}')
    model_path = path.with_name("populations.toml")
    model_path.write_text(change(model_path.read_text()))
    return [model_from(one["document"], None) for one in read_sweep(path).job.arguments]


@pytest.mark.parametrize(
    ("field", "value_of"),
    [
        ("populations.E.size = [40, 60]", lambda model: model.populations["E"].size),
        ('"Populations.I.Input.Mean" = [1, 2]', lambda model: model.circuit.mean[-1]),
        ("populations.E.input.poisson.0.rate_hz = [10, 20]", lambda model: 1000 * model.circuit.drives[0].rate[0]),
        (
            "populations.E.neuron.tau_m_ms = [10, 15]",
            lambda model: model.circuit.each(model.circuit.neuron.tau_m_ms)[0],
        ),
        ("sources.thalamus.rate_hz = [5, 6]", lambda model: model.sources["thalamus"].rate_hz),
        ("receptors.gaba.rise_ms = [0, 2]", lambda model: model.receptors["gaba"].rise_ms),
        ('"projections[1].delay_sd_ms" = [0, 1]', lambda model: model.projections[1].delay_sd_ms),
        ('projections.2.receptor = ["ampa", "gaba"]', lambda model: model.projections[2].receptor),
        ("model.seed = [3, 4]", lambda model: model.seed),
    ],
)
def test_the_fields_of_populations_can_be_varied(file, field, value_of):
    assert list(map(value_of, models_of(file, field)[::2])) == json.loads(field.rpartition(" = ")[2])


def test_a_name_is_no_file_and_may_have_dots(file):
    def rename(text):
        return text.replace('"E"', '"L2.3/E"').replace("populations.E", 'populations."L2.3/E"')

    (model, _) = models_of(file, 'populations."L2.3/E".size = 30\nprojections.2.target.1 = "I"', rename)
    assert model.population_slices["L2.3/E"] == slice(0, 30)
    with pytest.raises(InputError, match=r"unknown population.*names keep their letter case"):
        models_of(file, "populations.i.size = 30")


def test_wiring_without_a_seed_takes_the_points(file):
    assert [model.seed for model in models_of(file, "")] == [1, 1]
    assert [model.seed for model in models_of(file, "", lambda text: text.replace("seed = 1", ""))] == [0, 1]
