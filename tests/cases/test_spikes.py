"""Spikes as NEST, PyNN, SONATA, NWB and pandas give them."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import Input, InputError, Model, Population, Projection
from spikemoments.validation import measure, validate_recorded

HERE = Path(__file__).with_name("spikes")
TEN_HZ = np.arange(30.0, 2000, 100)
TWO_AND_TWO = Model(
    populations={"INH": Population(size=2), "exc": Population(size=2)}, input=Input(mean=1, std=2), window_ms=100
)


def rates(source, duration_ms=2000, **options):
    return measure(source, 100, duration_ms=duration_ms, **options).rate_hz.round(9).tolist()


def test_trial_numbers_may_restart_in_each_condition():
    path = HERE / "condition_trial.csv"
    assert set(rates(path, 1000)) == set(rates(pd.read_csv(path), 1000)) == {10}


@pytest.mark.parametrize("in_memory", [False, True])
def test_an_unknown_column_that_splits_is_refused_with_remedies_that_work(tmp_path, in_memory):
    table = pd.read_csv(HERE / "condition_trial.csv").rename(columns={"condition": "side"})
    table.to_csv(tmp_path / "spikes.csv", index=False)
    source = table if in_memory else tmp_path / "spikes.csv"
    with pytest.raises(InputError, match=r"'side' has 2 values.*call it condition"):
        rates(source, 1000)
    assert set(rates(source, 1000, columns="condition,trial,neuron,time_ms")) == {10}
    assert set(rates(source, 1000, columns="x,trial,neuron,time_ms")) == {20}
    apart = rates(source, 1000, columns="population,trial,neuron,time_ms")
    assert apart == [10] * 2 * table.neuron.nunique()


def test_columns_that_describe_a_neuron_or_a_spike_are_no_obstacle():
    neuron = np.repeat([0, 1], 20)
    table = {"neuron": neuron, "time_ms": np.tile(TEN_HZ, 2), "kind": np.array([*"EI"])[neuron], "size": np.arange(40)}
    assert rates(table) == [10, 10]


def sonata_hdf5(path):
    with h5py.File(path, "w") as file:
        for name, own in pd.read_csv(HERE / "sonata.csv", sep=" ").groupby("population"):
            file[f"spikes/{name}/node_ids"] = own.node_ids.to_numpy(np.uint64)
            file[f"spikes/{name}/timestamps"] = own.timestamps
            file[f"spikes/{name}/timestamps"].attrs["units"] = "ms"
    return path


@pytest.mark.parametrize("kind", ["csv", "hdf5"])
def test_sonatas_ids_restart_in_each_population_and_map_to_the_models(tmp_path, kind):
    path = HERE / "sonata.csv" if kind == "csv" else sonata_hdf5(tmp_path / "spikes.h5")
    assert rates(path) == [10, 10, 40, 40]
    assert measure(path, 100, duration_ms=2000).populations["inh"]["rate_hz"] == pytest.approx(40)
    np.testing.assert_allclose(
        validate_recorded(TWO_AND_TWO, path, duration_ms=2000).measured.rate_hz, [40, 40, 10, 10]
    )
    with pytest.raises(InputError, match="a population 'exc', but the model's are E, inh"):
        validate_recorded(replace(TWO_AND_TWO, populations=dict.fromkeys(["E", "inh"], Population(size=2))), path)


def test_the_units_of_an_nwb_file_include_silent_ones(tmp_path):
    with h5py.File(path := tmp_path / "session.nwb", "w") as file:
        file["units/id"], file["units/spike_times_index"] = [7, 8, 12], np.array([20, 20, 30], np.uint8)
        file["units/spike_times"] = np.append(TEN_HZ, TEN_HZ[::2]) / 1000
    assert measure(path, 100, duration_ms=2000).neuron_id.tolist() == [7, 8, 12]
    assert rates(path) == [10, 0, 5]


@pytest.mark.parametrize(
    ("arrays", "words"),
    [({"other": [1]}, "neither SONATA"), ({"units/id": [1]}, "HDF5 file of spikes"), (None, "HDF5 file of spikes")],
)
def test_another_hdf5_file_is_refused(tmp_path, arrays, words):
    (path := tmp_path / "spikes.h5").write_text("text")
    if arrays:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    with pytest.raises(InputError, match=words):
        rates(path)


def test_pynns_header_gives_the_neurons():
    found = rates(HERE / "pynn.dat")
    assert (len(found), np.mean(found)) == (4, 5)


def test_all_of_nests_threads_are_needed_and_a_folder_has_them(tmp_path):
    header = "# NEST version: 3.10.0\n# RecordingBackendASCII version: 2\nsender\ttime_ms"
    for thread in (0, 1):
        rows = "".join(f"\n{neuron}\t{time:.3f}" for time in TEN_HZ for neuron in range(2 - thread, 11, 2))
        (tmp_path / f"spikes-11-{thread}.dat").write_text(header + rows)
    (tmp_path / "population_nodeids.dat").write_text("1 8\n9 10\n")
    with pytest.raises(InputError, match=r"spikes-11-1\.dat is from another thread"):
        rates(tmp_path / "spikes-11-0.dat")
    assert rates(list(tmp_path.glob("*.dat"))) == [10] * 10
    (tmp_path / "voltmeter-12-0.dat").write_text(header + "\tV_m\n1\t1.000\t-70.000\n")
    assert rates(tmp_path) == [10] * 10
    assert sum("left out" in note for note in measure(tmp_path, 100, duration_ms=2000).warnings) == 2


def test_nests_offsets_mean_that_times_are_in_steps():
    with pytest.raises(InputError, match="in steps, which contradicts"):
        rates(HERE / "nest_events.npz", time_unit="ms")
    assert set(rates(HERE / "nest_events.npz", step_ms=0.1)) == {10}


def test_the_trains_of_a_pynn_view_keep_their_neurons():
    neo = pytest.importorskip("neo")
    trains = [neo.SpikeTrain(TEN_HZ[::k], units="ms", t_stop=2000, source_index=i) for k, i in ((1, 3), (2, 2))]
    result = measure(trains, 100)
    assert (result.neuron_id.tolist(), result.rate_hz.tolist()) == ([2, 3], [5, 10])


@pytest.mark.parametrize("name", ["time", "time_s"])
def test_timedeltas_are_converted(name):
    assert rates(pd.DataFrame({"neuron": 0, name: pd.to_timedelta(TEN_HZ, unit="ms")})) == [10]


@pytest.mark.slow
def test_a_partial_recording_does_not_change_the_solver():
    model = Model(
        populations={"A": Population(size=1010)},
        projections=[Projection(source="A", target="A", in_degree=20, weight_mv=-0.2)],
        input=Input(mean=1, std=2),
        window_ms=100,
    )
    table = {"neuron": np.repeat([0, 1, 2], 20), "time_ms": np.tile(TEN_HZ, 3)}
    result = validate_recorded(model, table, "variance", duration_ms=2000)
    assert result.classic.theory == "classic"
    np.testing.assert_array_equal(
        result.predicted.count_covariance, predict(model, "variance").count_covariance[:3, :3]
    )
