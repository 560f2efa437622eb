"""The files of spike sorters, NWB, SONATA, NetPyNE and pynapple, and tables with columns that change their meaning."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikemoments.sim import Cue, Input, InputError, Model, Population, Protocol
from spikemoments.validation import measure, validate_recorded

HERE = Path(__file__).with_name("spikes")
E_AND_I = Model(
    populations={"E": Population(size=3), "I": Population(size=2)}, input=Input(mean=1, std=2), window_ms=100
)


def regular(rate_hz, start_ms=0, end_ms=2000):
    return np.arange(start_ms + 3.0, end_ms, 1000 / rate_hz)


def table_of(rates_hz, first=0):
    times = [regular(rate) for rate in rates_hz]
    return np.repeat(np.arange(len(times)) + first, list(map(len, times))), np.concatenate(times)


def rates(source, **options):
    return measure(source, 100, **options).rate_hz.round(9).tolist()


def validated_rates(source, **options):
    return validate_recorded(E_AND_I, source, **options).measured.rate_hz.round(9).tolist()


@pytest.mark.parametrize(
    ("name", "flags", "ids", "rate_hz"),
    [
        ("gaps.nwb", "--window-ms 500 --duration-ms 50000", [0, 1, 2], [7.825, 7.45, 8.5]),
        ("phy", "--window-ms 100 --duration-ms 10000", [0, 2, 3, 5], [4.5, 8.1, 16.1, 4.3]),
        ("netpyne_data.json", "--window-ms 100", [0, 1, 2, 3], [7.5, 10, 13.5, 0]),
        ("tsgroup.npz", "--window-ms 100", [0, 6], [7.1, 6.6]),
    ],
)
def test_an_ordinary_file_gives_its_rates(answer, name, flags, ids, rate_hz):
    result = answer("measure", HERE / name, *flags.split())
    assert (result["neuron_id"], result["rate_hz"]) == (ids, pytest.approx(rate_hz))


def nwb(path, trains_ms, **columns):
    with h5py.File(path, "w") as file:
        file["units/id"], file["units/spike_times"] = np.arange(len(trains_ms)), np.concatenate(trains_ms) / 1000
        file["units/spike_times_index"] = np.cumsum(list(map(len, trains_ms)))
        file.update(columns)
    return path


@given(st.lists(st.lists(st.booleans(), min_size=8, max_size=8), min_size=1, max_size=3))
def test_only_the_seconds_in_which_all_units_were_observed_are_counted(tmp_path_factory, observed):
    seconds = [np.flatnonzero([*own, True]) for own in observed]
    trains = [np.concatenate([regular(10, 1000 * k, 1000 * k + 1000) for k in own]) for own in seconds]
    columns = {
        "units/obs_intervals": np.concatenate(seconds)[:, None] + [0.0, 1.0],
        "units/obs_intervals_index": np.cumsum(list(map(len, seconds))),
    }
    result = measure(nwb(tmp_path_factory.mktemp("nwb") / "a.nwb", trains, **columns), 100)
    assert result.rate_hz == pytest.approx(10)
    assert result.duration_s == 1 + np.all(observed, axis=0).sum()


def test_units_that_were_never_observed_together_are_refused_with_a_remedy_that_works(refusal, tmp_path):
    columns = {"units/obs_intervals": [[0.0, 2], [5, 7]], "units/obs_intervals_index": [1, 2]}
    path = nwb(tmp_path / "a.nwb", [regular(10), regular(20, 5000, 7000)], **columns)
    assert "choose fewer with --neurons" in refusal("measure", path, "--window-ms", 100)
    assert rates(path, neurons=[1]) == [20]


def test_a_session_that_kept_the_spikes_of_its_trials_alone(tmp_path):
    columns = {"intervals/trials/start_time": [0.0, 5], "intervals/trials/stop_time": [2.0, 7]}
    assert rates(nwb(tmp_path / "a.nwb", [np.r_[regular(10), regular(10, 5000, 7000)]], **columns)) == [10]
    whole = measure(nwb(tmp_path / "b.nwb", [regular(10, 0, 7000)], **columns), 100, duration_ms=7000)
    assert (whole.rate_hz.tolist(), whole.duration_s) == ([10], 7)


def test_units_marked_as_noise_are_left_out(tmp_path):
    quality = {"units/quality": np.array([b"good", b"noise", b"mua"])}
    assert rates(nwb(tmp_path / "a.nwb", list(map(regular, (10, 50, 20))), **quality), duration_ms=2000) == [10, 20]


def test_a_validation_leaves_out_the_time_that_was_not_observed(tmp_path):
    gap = {"intervals/invalid_times/start_time": [1.0], "intervals/invalid_times/stop_time": [3.0]}
    path = nwb(tmp_path / "a.nwb", [np.r_[regular(10, 0, 1000), regular(10, 3000, 4000)]] * 5, **gap)
    assert validated_rates(path, duration_ms=4000) == [10] * 5


def test_pynapples_time_support_may_begin_late_and_have_gaps(tmp_path):
    time_s = np.r_[regular(10, 100_000, 101_000), regular(10, 120_000, 121_000)] / 1000
    support = {"start": [100.0, 120.0], "end": [101.0, 121.0]}
    np.savez(tmp_path / "a.npz", type=["TsGroup"], t=time_s, index=[9] * 20, keys=[3, 9], **support)
    np.savez(tmp_path / "b.npz", type=["Ts"], t=time_s, **support)
    assert (rates(tmp_path / "a.npz"), rates(tmp_path / "b.npz")) == ([0, 10], [10])


def test_no_silent_neuron_is_made_up_before_a_populations_first_id(answer):
    found = answer("measure", HERE / "node_sets.h5", "--window-ms", 100, "--duration-ms", 2000)["populations"]
    assert [found[name]["rate_hz"] for name in ("exc", "inh")] == pytest.approx([9.79, 12.0], abs=0.005)


def test_no_silent_neuron_is_made_up_between_two_of_nests_recorders(tmp_path):
    for name, first in (("exc-11-0.dat", 1), ("inh-12-0.dat", 6)):
        frame = pd.DataFrame(dict(zip(("sender", "time_ms"), table_of([10] * 3, first), strict=True)))
        frame.to_csv(tmp_path / name, sep="\t", index=False)
    assert rates(tmp_path, duration_ms=2000) == [10] * 6


def sonata(path, rates_hz, population="network", units="ms", per_ms=1):
    neuron, time_ms = table_of(rates_hz)
    with h5py.File(path, "w") as file:
        file[f"spikes/{population}/node_ids"], file[f"spikes/{population}/timestamps"] = neuron, time_ms * per_ms
        file[f"spikes/{population}/timestamps"].attrs["units"] = units
    return path


@pytest.mark.parametrize(("units", "per_ms"), [("milliseconds", 1), (np.bytes_("Seconds"), 0.001), ("\u00b5s", 1000)])
def test_sonatas_unit_may_be_spelt_out(tmp_path, units, per_ms):
    assert rates(sonata(tmp_path / "a.h5", [10, 20], units=units, per_ms=per_ms), duration_ms=2000) == [10, 20]


def test_one_population_of_sonata_may_be_a_whole_model_or_a_part(tmp_path):
    every = [10, 10, 10, 40, 40]
    assert validated_rates(sonata(tmp_path / "a.h5", every), duration_ms=2000) == every
    assert validate_recorded(E_AND_I, sonata(tmp_path / "b.h5", [40, 40], "i")).model.measured_neurons.tolist() == [
        3,
        4,
    ]
    with pytest.raises(InputError, match=r"population 'network', but the model's are E, I.*--first-id 0"):
        validate_recorded(E_AND_I, path := sonata(tmp_path / "c.h5", [10, 10]))
    assert validate_recorded(E_AND_I, path, first_id=0).model.measured_neurons.tolist() == [0, 1]


def test_nests_events_are_in_ms_unless_they_could_be_steps(tmp_path):
    senders, times = table_of([10, 20], 1)
    pd.DataFrame(events := {"senders": senders, "times": times}).to_csv(tmp_path / "a.csv")
    assert rates(events, duration_ms=2000) == rates(tmp_path / "a.csv", duration_ms=2000) == [10, 20]
    with pytest.raises(InputError, match="--step-ms"):
        rates(steps := {"senders": senders, "times": (10 * times).astype(int)})
    assert rates(steps, duration_ms=2000, step_ms=0.1) == [10, 20]


@pytest.fixture
def phy(tmp_path):
    return shutil.copytree(HERE / "phy", tmp_path / "phy")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cluster_group.tsv", "cluster_id\tgroup\n0\tgood\n2\tnoise\n3\tmua\n"),
        ("cluster_info.tsv", "id\tKSLabel\tgroup\n0\tgood\t\n2\tgood\tNoise\n3\tmua\t\n5\tgood\tgood\n"),
    ],
)
def test_clusters_marked_as_noise_are_left_out(phy, name, text):
    (phy / name).write_text(text)
    assert rates(phy, duration_ms=10_000) == rates(phy / "params.py", duration_ms=10_000) == [4.5, 16.1, 4.3]


def test_params_py_is_never_run(refusal, phy, tmp_path):
    (phy / "params.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nsample_rate = 3e4  # Hz\n")
    assert rates(phy, duration_ms=10_000)[0] == 4.5
    (phy / "params.py").write_text("sample_rate = 30 * 1000\n")
    assert "--step-ms" in refusal("measure", phy, "--window-ms", 100)
    assert rates(phy, duration_ms=10_000, step_ms=1 / 30)[0] == 4.5
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("values", "cause"),
    [(np.zeros(3, int), "3 ids, but 330 times"), (np.array([{}] * 330), "Python objects"), (np.full(330, -1), "is -1")],
)
def test_a_damaged_folder_is_refused(refusal, phy, values, cause):
    np.save(phy / "spike_clusters.npy", values)
    assert cause in refusal("measure", phy, "--window-ms", 100)


def netpyne(path, rates_hz, pops, **settings):
    neuron, time_ms = table_of(rates_hz)
    document = {
        "net": {"pops": {name: {"cellGids": gids} for name, gids in pops.items()}},
        "simConfig": {"duration": 2000, **settings},
        "simData": {"spkt": time_ms.tolist(), "spkid": neuron.astype(float).tolist()},
    }
    path.write_text(json.dumps(document))
    return path


def test_netpynes_populations_are_matched_by_name(tmp_path):
    path = netpyne(tmp_path / "a.json", [40, 40, 10, 10, 10], {"I": [0, 1], "E": [2, 3, 4]})
    assert {name: one["rate_hz"] for name, one in measure(path, 100).populations.items()} == {"I": 40, "E": 10}
    assert validated_rates(path) == [10, 10, 10, 40, 40]


def test_cells_that_netpyne_did_not_record_are_not_silent(tmp_path):
    assert rates(netpyne(tmp_path / "a.json", [10], {"E": [0, 1], "I": [2]}, recordCellsSpikes=["E"])) == [10, 0]


@pytest.mark.parametrize("text", ["[1, 2]", "{", '{"simData": {"spkt": ["a"], "spkid": [0]}}', "[" * 100_000])
def test_other_json_is_refused(refusal, tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    assert "a.json" in refusal("measure", "a.json", "--window-ms", 100)


@pytest.mark.parametrize(
    ("column", "cause"), [("count", "counts spikes"), ("trial_start", "start of a trial"), ("time_unit", "the unit")]
)
def test_a_column_that_changes_a_rows_meaning_is_refused_with_a_remedy_that_works(refusal, tmp_path, column, cause):
    neuron, time_ms = table_of([10, 20])
    pd.DataFrame({"neuron": neuron, "time_ms": time_ms, column: 2}).to_csv(tmp_path / "a.csv", index=False)
    assert cause in refusal("measure", "a.csv", "--window-ms", 100)
    assert rates("a.csv", duration_ms=2000, columns="neuron,time_ms,x") == [10, 20]


def test_the_unit_in_a_heading_is_used_or_refused():
    neuron, time_ms = table_of([10, 20])
    assert rates({"neuron": neuron, "time (\u00b5s)": 1000 * time_ms}, duration_ms=2000) == [10, 20]
    with pytest.raises(InputError, match="call it time with --columns"):
        rates(minutes := {"neuron": neuron, "time (min)": time_ms / 60_000}, time_unit="s")
    assert rates(minutes, duration_ms=2000, columns="neuron,time", step_ms=60_000) == [10, 20]


def test_a_data_frames_index_may_hold_the_trials():
    neuron, time_ms = table_of([10, 20])
    frame = pd.concat([pd.DataFrame({"neuron": neuron, "time_ms": time_ms})] * 2, keys=[0, 1], names=["trial", None])
    assert rates(frame, duration_ms=2000) == [10, 20]


def test_a_protocol_takes_each_trials_condition_from_its_column():
    protocol = Protocol(read_ms=[100], cues=[Cue(start_ms=0, stop_ms=100, mean=[[0], [1]])])
    model = Model(populations={"E": Population(size=1)}, input=Input(mean=1, std=2), window_ms=100, protocol=protocol)
    trains = [(condition, regular((10, 40)[condition], 0, 100)) for condition in (1, 1, 0, 1, 0, 0, 1)]
    frame = pd.DataFrame(
        [(trial, condition, 0, time) for trial, (condition, times) in enumerate(trains) for time in times],
        columns=["trial", "condition", "neuron", "time_ms"],
    )
    assert validate_recorded(model, frame).measured.rate_hz.ravel().tolist() == [10, 40]
    with pytest.raises(InputError, match="number them from 0 to 1"):
        validate_recorded(model, frame.assign(condition=frame.condition.map({0: "weak", 1: "strong"})))
