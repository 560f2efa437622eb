import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spikemoments.sim import InputError, Spikes, load_spikes, save_spikes
from spikemoments.sim.io import files, spike_file
from spikemoments.validation import measure

SPIKES = [(1, 10.5), (2, 20.0), (1, 50.0), (2, 100.0), (1, 250.25), (2, 300.0), (2, 399.5)]
COUNTS = [[2, 1], [0, 1], [1, 0], [0, 2]]
HEADER, ROWS = "neuron,time_ms\n", "".join(f"{who},{when:.2f}\n" for who, when in SPIKES)
CLEAN, GDF = HEADER + ROWS, "".join(f"{who}\t{when:.3f}\t\n" for who, when in SPIKES)
SECONDS = "".join(f"{who},{when / 1000}\n" for who, when in SPIKES)
STEPS = "".join(f"{who}\t{np.ceil(when / 2):.0f}\t{-when % 2:.3f}\n" for who, when in SPIKES)
NEST_3 = "# NEST version: 3.6.0\n# RecordingBackendASCII version: 2\n"
with_fixtures = settings(suppress_health_check=list(HealthCheck))


@pytest.fixture
def measured(tmp_path):
    def read(*contents, suffix=".csv", **options):
        paths = [tmp_path / f"{k}{suffix}" for k in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return measure(paths, 100, **{"duration_ms": 400} | options)

    return read


def assert_counts(result, counts=COUNTS):
    assert result.n_windows == len(counts)
    np.testing.assert_allclose(result.rate_hz, 10 * np.mean(counts, axis=0))
    np.testing.assert_allclose(result.count_covariance, np.cov(np.transpose(counts)), atol=1e-12)


def savetxt(columns, **options):
    np.savetxt(text := io.StringIO(), columns, **options)
    return text.getvalue()


SAVED = {
    "clean": (CLEAN, {}),
    "seconds": ("neuron,time_s\n" + SECONDS, {}),
    "a unit in brackets": ("Neuron ID,Spike time (s)\n" + SECONDS, {}),
    "brian2's names": ("i,t\n" + SECONDS, {"time_unit": "s"}),
    "nest's events": ("senders,times\n" + ROWS, {"time_unit": "ms"}),
    "semicolons and decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "quoted decimal commas": (re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN), {}),
    "utf-16 with tabs": (CLEAN.replace(",", "\t").encode("utf-16"), {}),
    "byte-order mark and crlf": (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), {}),
    "a title in windows-1252": (("Exp\u00e9rience 3\n2024 10\n\n" + CLEAN).encode("cp1252"), {}),
    "blank lines and a footer": (CLEAN.replace("\n", "\n\n,\n") + "Exported on Monday", {}),
    "two files joined": (CLEAN.replace("1,250", HEADER + "1,250"), {}),
    "unsorted": (HEADER + "".join(ROWS.splitlines(keepends=True)[::-1]), {}),
    "pandas' index and a label": (pd.DataFrame(SPIKES, columns=["neuron", "time_ms"]).assign(kind="E").to_csv(), {}),
    "pandas without names": (pd.DataFrame(SPIKES).to_csv(index=False), {"time_unit": "ms"}),
    "r's row names": (
        '"neuron" "time_ms"\n' + "".join(f'"{k + 1}" {who} {when}\n' for k, (who, when) in enumerate(SPIKES)),
        {},
    ),
    "savetxt": (savetxt(SPIKES, header="neuron time_ms"), {}),
    "savetxt with another separator": (savetxt(SPIKES, header="neuron time_ms", delimiter=","), {}),
    "savetxt with time first": (savetxt(np.fliplr(SPIKES)), {"time_unit": "ms"}),
    "other names": ("who,when\n" + ROWS, {"columns": ["neuron", "time_ms"]}),
    "nest 2": (GDF, {"suffix": ".gdf"}),
    "nest 2 under a sentence": ("# the neuron and the time of each neuron's spikes\n" + GDF, {"suffix": ".gdf"}),
    "spaces, and a unit in brackets": ("# neuron time (s)\n" + SECONDS.replace(",", " "), {"suffix": ".gdf"}),
    "nest 2 as .dat": (GDF, {"suffix": ".dat"}),
    "nest 2 in steps": ("".join(f"{i}\t{4 * t:.0f}\t\n" for i, t in SPIKES), {"suffix": ".gdf", "step_ms": 0.25}),
    "nest 2 with offsets": (STEPS, {"suffix": ".gdf", "step_ms": 2, "columns": "neuron,time_step,time_offset"}),
    "nest 3": (NEST_3 + "sender\ttime_ms\n" + ROWS.replace(",", "\t"), {"suffix": ".dat"}),
    "nest 3 with the header as a comment": (NEST_3 + "# sender\ttime_ms\n" + GDF, {"suffix": ".dat"}),
    "nest 3 in steps": (NEST_3 + "sender\ttime_step\ttime_offset\n" + STEPS, {"suffix": ".dat", "step_ms": 2}),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(measured, name):
    content, options = SAVED[name]
    result = measured(content, **options)
    assert result.neuron_id.tolist() == [1, 2]
    assert_counts(result)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("neuron,time\n" + ROWS, {}, "--time-unit ms or --time-unit s"),
        ("neuron,times\n" + ROWS, {}, "--time-unit"),
        ("neuron,time (min)\n" + ROWS, {}, "--time-unit"),
        (ROWS, {}, "--time-unit"),
        ("1\t145\n2\t163\n", {"suffix": ".gdf"}, "--step-ms"),
        ("0 0.5\n1 0.7\n", {"suffix": ".dat"}, "--time-unit"),
        (CLEAN, {"time_unit": "s"}, "in ms, which contradicts --time-unit s"),
        (CLEAN, {"time_unit": "min"}, "unknown time unit"),
        (NEST_3 + "sender\ttime_step\ttime_offset\n" + STEPS, {}, "--step-ms 0.1"),
        (NEST_3 + "sender\ttime_ms\tV_m\n1\t1.000\t-70.000\n", {}, "records V_m"),
        ("1\t1.000\t-70.000\t\n", {"suffix": ".dat"}, "3 columns and no header"),
        ("1,20\n2,30\n", {"time_unit": "ms"}, "which column is the neuron"),
        ("who,when\n" + ROWS, {}, "'who', 'when'.*--columns"),
        (ROWS, {"columns": "trial,neuron,time_ms"}, "3 names, but row 1 has 2"),
        ("neuron,t_ms,time_ms\n1,2,3\n", {}, "could both be the time"),
        (CLEAN + "1,soon\n", {}, "0.csv: column time_ms, row 9 is 'soon'"),
        ("1\tsoon\n" + GDF, {"suffix": ".gdf"}, "row 1 is 'soon'"),
        (CLEAN + "1,inf\n", {}, "row 9 is 'inf'"),
        (CLEAN + "1.5,3\n", {}, "row 9 is '1.5', but must be a whole number"),
        (CLEAN + "-1,3\n", {}, "row 9 is '-1'"),
        (CLEAN + ",3\n", {}, "column neuron, row 9 is ''"),
        (CLEAN.replace(".", ","), {}, "row 2 has 3 cells"),
        (HEADER + '1,"1,500"\n', {}, "decimals or thousands"),
        ("neuron,time_ms,trial\n1,2,1\n1,3,\n", {}, "row 3 is '', but every spike needs a trial"),
        (HEADER + "1,\n", {}, "no row has a time"),
        (HEADER, {}, "no spikes in"),
        ("", {}, "no spikes in"),
        ('{"neuron": [1]}', {}, "looks like JSON"),
        (b"PK\x03\x04\x14\0\0\0", {}, "not a text file"),
        (CLEAN, {"suffix": ".pkl"}, "is a .pkl file"),
        (CLEAN, {"suffix": ".npz"}, "is damaged"),
    ],
)
def test_what_is_ambiguous_or_cannot_be_read_is_named(measured, content, options, message):
    with pytest.raises(InputError, match=message):
        measured(content, **options)


def test_the_files_of_threads_are_one_run_and_repeated_runs_are_not(measured):
    threads = [NEST_3 + "sender\ttime_ms\n" + "".join(re.findall(rf"(?m)^{k}\t.*\n", GDF)) for k in (2, 3, 1)]
    assert_counts(measured(*threads, "", suffix=".dat"))
    with pytest.raises(InputError, match=r"neuron 1 is in both .*--as-trials"):
        measured(CLEAN, CLEAN)
    assert_counts(measured(CLEAN, HEADER, CLEAN, as_trials=True), COUNTS + [[0, 0]] * 4 + COUNTS)


def test_trials_by_number_or_name_and_rows_without_a_time(measured):
    first, second = ("trial," + HEADER + re.sub(r"(?m)^(?=\d)", f"{name},", ROWS) for name in ("7", "b"))
    assert_counts(measured(first, second), COUNTS * 2)
    result = measured(first + "9,3,NaN\n")
    assert_counts(result, [[*row, 0] for row in COUNTS] + [[0, 0, 0]] * 4)
    assert "1 row(s) have no time" in result.warnings[0]
    assert "numbered 7,9" in result.warnings[1]
    assert "Not used: 'run'" in measured(first.replace("trial", "run")).warnings[0]
    assert "Neuron 1 has two spikes at 10.5 ms" in measured(CLEAN + CLEAN).warnings[-1]


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize("suffix", [".npz", ".csv"])
def test_a_spike_on_an_edge_opens_the_next_window(tmp_path, kind, suffix):
    times, path = np.array([0.3, 0.6, 0.7], kind), tmp_path / f"spikes{suffix}"
    if suffix == ".npz":
        np.savez(path, neuron=[0, 1, 2], time_s=times)
    else:
        np.savetxt(path, np.c_[[0, 1, 2], times], header="neuron time_s")
    for neuron, window in enumerate((3, 6, 7)):
        from_edge = measure(path, 100, start_ms=100 * window, duration_ms=1000, neurons=[neuron])
        assert from_edge.n_spikes == 1
        assert measure(path, 100, duration_ms=100 * window, neurons=[neuron]).n_spikes == 0


def test_a_long_file_is_read_in_pieces(measured, monkeypatch):
    rows = ROWS * 40
    monkeypatch.setattr(files, "_PIECE", 100)
    assert_counts(measured(HEADER + rows + "# a comment\n" + HEADER + rows), 80 * np.array(COUNTS))
    with pytest.raises(InputError, match="row 282 is 'x'"):
        measured(HEADER + rows + "1,x\n" + rows)
    monkeypatch.setattr(spike_file, "MOST_SPIKES", 100)
    with pytest.raises(InputError, match="over 100 spikes"):
        measured(HEADER + rows)


@settings(with_fixtures, max_examples=30)
@given(
    rows=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3999), st.integers(1, 2)), min_size=1, max_size=20),
    order=st.permutations(range(4)),
    separator=st.sampled_from(",;\t| "),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    unit=st.sampled_from([("time_ms", 10), ("time_s", 10_000)]),
)
def test_any_written_table_gives_its_counts(measured, rows, order, separator, quoting, encoding, unit):
    table = [("neuron", unit[0], "trial", "note"), *((i, step / unit[1], k, "\u00e9, b") for i, step, k in rows)]
    text, counts = io.StringIO(), np.zeros((3, 4, 4))
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([row[k] for k in order] for row in table)
    for neuron, step, trial in rows:
        counts[trial, step // 1000, neuron] += 1
    result = measured(text.getvalue().encode(encoding), neurons=range(4))
    assert_counts(result, counts[counts.any(axis=(1, 2))].reshape(-1, 4))


@settings(with_fixtures, max_examples=80)
@given(
    st.sampled_from(["", HEADER, "trial;i;t_s\n", NEST_3]),
    st.text('0123.,;"\n\t -#aNe', max_size=40),
    st.sampled_from([".csv", ".gdf"]),
    st.sampled_from([None, 400]),
)
def test_any_text_gives_statistics_or_a_message(measured, header, text, suffix, duration_ms):
    try:
        result = measured(header + text, suffix=suffix, duration_ms=duration_ms)
    except InputError:
        return
    assert np.isfinite([result.rate_hz, result.count_variance]).all()


def trial(duration_ms=400.0, **changes):
    neuron, time_ms = np.transpose([spike for spike in SPIKES if spike[1] < duration_ms])
    return Spikes(**{"neuron": neuron, "time_ms": time_ms, "n_neurons": 3, "duration_ms": duration_ms} | changes)


def test_our_own_file_keeps_silent_neurons_and_each_trials_length(tmp_path, root):
    trials = [trial(), trial(150.0, neuron=[], time_ms=[]), trial(250.0)]
    save_spikes(trials, tmp_path / "spikes.npz")
    for path in (tmp_path / "spikes.npz", root / "tests/stored_formats/spikes_v1.npz"):
        for saved, loaded in zip(trials, load_spikes(path), strict=True):
            np.testing.assert_equal(vars(loaded), vars(saved))
        assert_counts(measure(path, 100), [[0, *row] for row in [*COUNTS, [0, 0], *COUNTS[:2]]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"spike_format_version": 2}, "format 2.*upgrade"),
        ({"n_spikes": [6]}, "does not add up"),
        ({"n_neurons": 2}, r"neuron\[1\] is 2, but must be a whole number from 0 to 1"),
        ({"n_neurons": 10**12}, "at most 1,000,000"),
        ({"duration_ms": [1, 2]}, "is damaged"),
        ({"time_ms": np.full(7, np.nan)}, "a finite time"),
        ({"neuron": np.array([{}], object)}, "Python objects, which are never loaded"),
    ],
)
def test_a_bad_file_of_our_own_is_refused(tmp_path, changes, message):
    save_spikes(trial(), path := tmp_path / "spikes.npz")
    np.savez(path, **dict(np.load(path)) | changes)
    with pytest.raises(InputError, match=message):
        measure(path, 100)


def test_a_saved_result_is_not_taken_for_spikes(root):
    with pytest.raises(InputError, match=r"is a saved result.*save_spikes"):
        measure(root / "tests/stored_formats/result_v1/arrays.npz", 100)
