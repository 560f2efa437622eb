"""Sweeps in real pools and on real clusters. Every scheduler here is started by the test, on loopback."""

import asyncio
import importlib
import json
import os
import platform
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray

from spikemoments import simulate
from spikemoments.sim import InputError, SimulationError, load_model
from spikemoments.sim.execution import cluster, software
from spikemoments.validation import load_result, save_result, sweep, validate
from spikemoments.validation.progress import Progress
from spikemoments.validation.report import sweep_page as page
from spikemoments.validation.storage.json_form import plain
from spikemoments.validation.studies.emergence import study as emergence
from spikemoments.validation.sweeps import cost, engine, sweeper, tasks
from spikemoments.validation.sweeps.batches import BATCH_S
from spikemoments.validation.sweeps.store import Store

MODEL = '[synapses]\nweights = "w.csv"\ntau_ms = 5\n[input]\nmean = 1.0\nstd = 2.0\n[measure]\nwindow_ms = 100\n'
SWEEP = """model = "net.toml"
run = "both"
theory = ["response", "classic"]
seeds = [3, 4]
[grid]
input.std = [-1, 1.5, 2.0]
input.mean = [1.0, 1.1]
[simulation]
duration_s = 64
"""
TOY = """import os, pathlib, subprocess, sys, time

def point(x, marker=""):
    print("a point may print")
    if x == "crash" or (x == "crash once" and not os.path.exists(marker)):
        pathlib.Path(marker).touch()
        os.kill(os.getpid(), 9)
    if x == "kill" and not os.path.exists(marker):
        pathlib.Path(marker).touch()
        os.kill(os.getppid(), 9)
        time.sleep(60)
    if x == "slow":
        time.sleep(float(marker))
    if x == "wait":
        child = subprocess.Popen(["sleep", "60"], start_new_session=True)
        pathlib.Path(marker).write_text(f"{os.getpid()} {child.pid} ")
        child.wait()
    return {"y": 1.0 if isinstance(x, str) else 1 / x, "threads": int(os.environ["OPENBLAS_NUM_THREADS"])}
"""


def write(folder):
    for name, text in {"net.toml": MODEL, "w.csv": "0.0,0.0\n3.0,0.0\n", "s.toml": SWEEP}.items():
        (folder / name).write_text(text)
    return folder / "s.toml"


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stored(folder):
    lines = (line for path in folder.glob("points/*") for line in path.read_text().splitlines(keepends=True))
    return [one for line in lines if line.endswith("\n") and (one := json.loads(line)).get("values")]


def run_toy(xs, marker, scheduler=None, folder=None):
    points = [{"x": x, "marker": str(marker)} for x in xs]
    return engine.run_job(
        engine.Job("toy", importlib.import_module("sweep_toy").point, points, points, {}),
        Store(folder),
        1,
        scheduler,
        Progress(False),
    )


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("toy")).joinpath("sweep_toy.py").write_text(TOY)
    sys.path.append(str(folder))
    yield os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))}
    sys.path.remove(str(folder))


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(page, "_figures", lambda _: [])


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    result = sweep(write(folder), folder=folder / "out", workers=1)
    save_result(result, folder / "out")
    return result, folder


def test_a_point_is_what_validate_finds_and_a_bad_one_stops_nothing(unbroken):
    result, folder = unbroken
    data, model = xarray.load_dataset(folder / "out/sweep.nc"), load_model(folder / "net.toml")
    assert dict(data.sizes) == {"input.std": 3, "input.mean": 2, "seed": 2, "source": 3}
    direct = validate(replace(model, input=replace(model.input, std=1.5, mean=1.1)), seed=4, duration_s=64)
    point = data.sel({"input.std": 1.5, "input.mean": 1.1, "seed": 4})
    sides = (direct.predicted, direct.classic, direct.measured)
    np.testing.assert_allclose(point.rate_hz, [one.rate_hz.mean() for one in sides], rtol=1e-9)
    np.testing.assert_allclose(point.count_variance, [np.trace(one.count_covariance) / 2 for one in sides], rtol=1e-9)
    errors = [checks["variance"].value for checks in (direct.checks, direct.classic_checks)]
    np.testing.assert_allclose(point.variance_error, [*errors, np.nan], rtol=1e-6)
    assert point.verdict.values[0] == direct.verdict
    assert (abs(data.rate_hz.sel(source="simulation")[1:].diff("seed")) > 0).all()
    assert (result.n_points, result.n_failed) == (12, 4)
    assert set(data.error[0].values.ravel()) == {"input.std is -1, but must be 0 or more"}
    table = pd.read_csv(folder / "out/sweep.csv").set_index(list(data.sizes))
    np.testing.assert_allclose(table.rate_hz.to_xarray().reindex_like(data), data.rate_hz, rtol=1e-12)
    assert len(list((folder / "out/figures").iterdir())) == 3


def test_two_workers_give_the_same_numbers(unbroken):
    async def as_in_a_notebook():
        return sweep(unbroken[1] / "s.toml", workers=2)

    assert asyncio.run(as_in_a_notebook()).dataset().identical(unbroken[0].dataset())


@pytest.mark.slow
def test_a_separate_scheduler(unbroken, toy, tmp_path, monkeypatch):
    """The same trials, and the same sweep without the user's files; then a worker is killed, and then the scheduler."""
    place = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    place += ["--scheduler-file", str(file := tmp_path / "scheduler.json")]
    options = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    started = [
        subprocess.Popen([sys.executable, "-m", "dask", *one, *place], cwd=tmp_path, env=toy, stderr=subprocess.DEVNULL)
        for one in options
    ]
    try:
        until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with cluster.connected(address) as workers:
            until(lambda: workers.n_threads() == 2)
        pair = load_model(Path(__file__).parents[3] / "examples/pair.toml")
        for call in (validate, simulate):
            here, there = (plain(call(pair, duration_s=40, scheduler=one)) for one in (None, address))
            assert here == there != plain(call(pair, duration_s=40, seed=1))
        (own := tmp_path / "own").mkdir()
        plan = sweeper.read_sweep(write(own), {})
        shutil.rmtree(own)
        monkeypatch.setattr(sweeper, "read_sweep", lambda *_: plan)
        assert sweep("s.toml", scheduler=address).dataset().identical(unbroken[0].dataset())

        outcomes, _ = run_toy([1, 2, "kill", 4, 5], tmp_path / "killed", address)
        assert [one.values["y"] for one in outcomes] == [1, 0.5, 1, 0.25, 0.2]
        assert sum(worker.poll() is not None for worker in started[1:]) == 1

        with monkeypatch.context() as other:
            other.setattr(cluster, "software", SimpleNamespace(**vars(software) | {"source_digest": lambda: "another"}))
            with pytest.raises(InputError, match="another version"):
                run_toy([1], "", address)

        add = Store.add
        monkeypatch.setattr(Store, "add", lambda *arguments: (add(*arguments), started[0].kill()))
        monkeypatch.setattr(cluster, "PATIENCE_S", 2.0)
        with pytest.raises(SimulationError, match="scheduler was lost"):
            run_toy(range(1, 200), "", address, tmp_path / "out")
        assert stored(tmp_path / "out")
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_point_that_kills_its_process(toy, tmp_path):
    outcomes, _ = run_toy([1, "crash once", "crash", 0, 4], tmp_path / "crashed")
    assert [one.values.get("y") for one in outcomes] == [1, 1, None, None, 0.25]
    assert "signal 9" in outcomes[2].error
    assert (outcomes[3].values, outcomes[3].error) == ({}, "ZeroDivisionError: division by zero")
    assert outcomes[0].values["threads"] == 1


@pytest.fixture
def sent(monkeypatch):
    """The `x` of each batch that reaches a process of the local pool."""
    batches, ask = [], tasks.PointProcess.ask

    def recording(process, function, points, files):
        batches.append([one["x"] for one in points])
        return ask(process, function, points, files)

    monkeypatch.setattr(tasks.PointProcess, "ask", recording)
    return batches


def test_in_a_batch_a_point_fails_alone(toy, sent, tmp_path):
    xs = list(range(1, 1001))
    xs[300], xs[600] = 0, "crash"
    outcomes, _ = run_toy(xs, tmp_path / "crashed", folder=tmp_path)
    assert [one.values.get("y") for one in outcomes] == [None if x in (0, "crash") else 1 / x for x in xs]
    assert "ZeroDivisionError" in outcomes[300].error
    assert "signal 9" in outcomes[600].error
    assert all(len(next(batch for batch in sent if x in batch)) > 1 for x in (0, "crash"))
    assert len(sent) < len(xs) / 2
    assert len(stored(tmp_path)) == run_toy(xs, tmp_path / "crashed", folder=tmp_path)[1] == 998


def test_a_slow_point_ends_its_batch_and_the_rest_is_sent_again(toy, sent):
    xs = list(range(1, 1001))
    xs[300] = "slow"
    outcomes, _ = run_toy(xs, 2.1 * BATCH_S)
    assert [one.values["y"] for one in outcomes] == [1 if x == "slow" else 1 / x for x in xs]
    (batch,) = (batch for batch in sent if "slow" in batch)
    rest = batch[batch.index("slow") + 1 :]
    assert {sum(x in other for other in sent) for x in rest} == {2}


@pytest.mark.slow
def test_a_killed_command_resumes(unbroken, no_figures, command, tmp_path):
    write(tmp_path)
    script = "from spikemoments.validation.cli import main\nmain(['sweep', 's.toml', '--out', 'out', '--workers', '1'])"
    (tmp_path / "unguarded.py").write_text(script)
    with subprocess.Popen([sys.executable, "unguarded.py"], stderr=subprocess.DEVNULL) as process:
        until(lambda: stored(tmp_path / "out"))
        process.kill()
    kept = len(stored(tmp_path / "out"))
    with next((tmp_path / "out/points").iterdir()).open("a") as file:
        file.write('{"key": "cut sho')
    status, output, _ = command("sweep", "s.toml", "--out", "out", "--workers", 1, "--json")
    assert (status, json.loads(output)["n_reused"]) == (0, kept)
    assert 0 < kept < len(stored(tmp_path / "out")) == 8
    for name in ("sweep.csv", "sweep.nc"):
        assert (tmp_path / "out" / name).read_bytes() == (unbroken[1] / "out" / name).read_bytes()


def test_a_local_sweep_opens_no_port_and_dies_with_its_command(toy, tmp_path):
    script = (
        "import sweep_toy\nfrom spikemoments.validation.sweeps.engine import Job, Progress, Store, run_job\n"
        f"points = [dict(x='wait', marker={str(marker := tmp_path / 'pids')!r})]\n"
        "run_job(Job('toy', sweep_toy.point, points, points, {}), Store(None), 1, None, Progress(False))"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=toy) as process:
        until(lambda: marker.exists() and marker.read_text().endswith(" "))
        family = [ours := psutil.Process(process.pid), *ours.children(recursive=True)]
        sockets = [one for member in family for one in member.net_connections("all") if one.laddr]
        process.kill()
    assert (len(family), sockets) == (3, [])
    start = time.monotonic()
    until(lambda: all(gone(int(pid)) for pid in marker.read_text().split()))
    assert time.monotonic() - start < 50  # so not by themselves
    assert list(tmp_path.iterdir()) == [marker]


def test_changes_are_noticed_and_lose_nothing(unbroken, no_figures, command, tmp_path, monkeypatch):
    shutil.copytree(unbroken[1], tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(cost, "_pilots", lambda *_: [(1.0, 2.0)])

    def dry_run():
        found = json.loads(command("sweep", "s.toml", "--out", "out", "--dry-run", "--json")[1])
        return found["n_to_run"], " ".join(found["warnings"]).partition(". ")[0].partition(": ")[2]

    assert dry_run() == (4, "")
    for name, old, new, expected in [
        ("net.toml", "[input]", "[input]  # a comment", (4, "")),
        ("net.toml", "tau_ms = 5", "tau_ms = 6", (12, "the model file")),
        ("w.csv", "3", "4", (12, "w.csv")),
        ("s.toml", "[3, 4]", "[3, 4, 5]", (10, "the sweep file")),
    ]:
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
        assert dry_run() == expected
        write(tmp_path)
    with monkeypatch.context() as upgraded:
        upgraded.setattr(engine, "software_digest", lambda: "newer")
        assert dry_run()[0] == 12

    (tmp_path / "s.toml").write_text(SWEEP.replace("[-1, 1.5, 2.0]", "2.0"))
    status, output, _ = command("sweep", "s.toml", "--out", "out")
    assert status == 0
    assert "4 were reused" in output
    assert "the sweep file" in output
    assert (tmp_path / "out/earlier/sweep-1.csv").read_bytes() == (unbroken[1] / "out/sweep.csv").read_bytes()
    np.testing.assert_array_equal(load_result("out").numbers["rate_hz"], unbroken[0].numbers["rate_hz"][2])


def test_a_dry_run_writes_nothing(command, tmp_path):
    write(tmp_path).write_text(SWEEP.replace("duration_s = 64", "max_duration_s = 1280"))
    status, output, _ = command("sweep", "s.toml", "--dry-run", "--workers", 2, "--json")
    least, most = (found := json.loads(output))["cpu_s"]
    assert (status, found["n_points"]) == (0, 12)
    assert 0 < least < most <= 4 * least  # the last analysis has four times the trials of the first
    assert found["wall_s"] == [least / 2, most / 2]
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.slow
def test_a_sweep_over_a_study(tmp_path):
    text = (
        'study = "emergence"\nsamples = 2\n[sample]\npool_size = 4\nwindow_ms = 40\nduration_s = { from = 4, to = 6 }'
    )
    (tmp_path / "s.toml").write_text(text)
    table = pd.DataFrame((result := sweep(tmp_path / "s.toml", workers=1)).table())
    direct = emergence.point(pool_size=4, window_ms=40, duration_s=table.duration_s[1])
    assert table.loc[1, list(direct)].to_dict() == direct
    assert "<img" in save_result(result, tmp_path).read_text()


@pytest.mark.parametrize("kind", ["silent", "closed", "no address"])
def test_a_scheduler_that_does_not_answer(command, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(cluster, "PATIENCE_S", 0.5)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if kind == "silent":
            server.listen()
        address = f"tcp://127.0.0.1:{'port' if kind == 'no address' else server.getsockname()[1]}"
        status, _, errors = command("sweep", write(tmp_path), "--scheduler", address)
    assert status == 2
    assert address in errors
    assert ("is no address" if kind == "no address" else "does not answer") in errors
    assert len(list(tmp_path.iterdir())) == 3


def test_the_dataset_records_the_versions_of_the_workers(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("spikemoments.validation.output.current_versions", lambda: {"python": "the client's"})
    save_result(sweep(write(tmp_path), workers=1), "out")
    recorded = xarray.load_dataset("out/sweep.nc").attrs["versions"]
    assert f"python {platform.python_version()}" in recorded
    assert "client" not in recorded
