"""A validation that is cut off keeps its finished analyses, and goes on from them."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from spikemoments.sim import load_model
from spikemoments.sim.fast.simulator import Simulator
from spikemoments.validation import Tolerances, load_result, validate, validate_all
from spikemoments.validation.compare import unfinished
from spikemoments.validation.compare.sampling import Sampler

OPTIONS = ("--tolerance-explained", "0.9999", "--max-duration-s", "40960", "--workers", "1", "--json")


@pytest.fixture
def simulated(monkeypatch):
    """The trials that are asked for. An interrupt comes in place of the call whose number is in `stop_at`."""

    class Calls(list):
        stop_at = None

    calls, run = Calls(), Simulator.run

    def counting(self, trials, duration_ms):
        if len(calls) == calls.stop_at:
            calls.stop_at = None
            raise KeyboardInterrupt
        calls.append(trials)
        return run(self, trials, duration_ms)

    monkeypatch.setattr(Simulator, "run", counting)
    return calls


@pytest.fixture
def pair(root):
    return load_model(root / "examples/pair.toml")


def test_an_interrupt_carries_the_last_analysis_and_nothing_is_simulated_twice(pair, tmp_path, simulated):
    options = {"tolerances": Tolerances(explained=0.9999), "max_duration_s": 1280, "folder": tmp_path}
    simulated.stop_at = 2
    with pytest.raises(KeyboardInterrupt) as interrupt:
        validate(pair, **options)
    so_far = interrupt.value.result
    assert (so_far.complete, so_far.verdict, so_far.measured.run.duration_s) == (False, "inconclusive", 480)
    validate(pair, **options | {"seed": 1, "max_duration_s": 320})
    assert validate(pair, **options).complete
    assert simulated == [range(32), range(32, 48), range(32), range(48, 64), range(64, 96), range(96, 128)]
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_set_that_is_cut_off_cannot_pass(pair, make, tmp_path, simulated):
    models, simulated.stop_at = {"first": make(1, window_ms=50), "second": pair}, 1
    with pytest.raises(KeyboardInterrupt) as interrupt:
        validate_all(models, folder=tmp_path, duration_s=5120)
    assert interrupt.value.result.cases["first"].verdict == "pass"
    assert interrupt.value.result.verdict == "inconclusive"
    assert validate_all(models, folder=tmp_path, duration_s=5120).verdict == "pass"
    assert len(simulated) == 2


def test_damaged_counts_are_simulated_again(pair, tmp_path, simulated):
    options = {"tolerances": Tolerances(explained=0.9999), "max_duration_s": 640, "folder": tmp_path}
    simulated.stop_at = 1
    with pytest.raises(KeyboardInterrupt):
        validate(pair, **options)
    next(tmp_path.rglob("*.npz")).write_bytes(b"cut off")
    with pytest.warns(UserWarning, match="starts afresh"):
        assert validate(pair, **options).measured.run.duration_s == 640


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.slow
def test_a_killed_and_resumed_run_equals_an_unbroken_one(root, command, tmp_path, how):
    arguments = ["validate", str(root / "examples/pair.toml"), *OPTIONS]
    program = [sys.executable, "-m", "spikemoments.validation", *arguments, "--out", "cut"]
    kept = f"cut/{unfinished.FOLDER}/[0-9a-f]*.npz"
    with subprocess.Popen(program, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None and not any(len(unfinished.load(one).counts) > 32 for one in tmp_path.glob(kept)):
            time.sleep(0.01)
        run.send_signal(how)
        run.stderr.read()
    if how == signal.SIGTERM:
        assert run.returncode == 130
        assert not load_result(tmp_path / "cut").complete
        assert "Incomplete" in (tmp_path / "cut/report.html").read_text()
    _, resumed, said = command(*arguments, "--out", "cut")
    assert "resuming after" in said
    assert json.loads(resumed) == json.loads(command(*arguments, "--out", "whole")[1])
    assert not (tmp_path / "cut" / unfinished.FOLDER).exists()


@pytest.mark.parametrize(("version", "starts_a_window", "n_windows"), [(1, 1, 10), (2, 4, 37)])
def test_stored_counts_open_and_are_resumed(root, pair, tmp_path, simulated, version, starts_a_window, n_windows):
    sample = root / f"tests/stored_formats/unfinished_v{version}.npz"
    kept = unfinished.load(sample)
    assert (kept.counts.shape, kept.starts_a_window) == ((32, 1, n_windows, 2), starts_a_window)
    np.testing.assert_array_equal(kept.raster.counts(100), kept.counts[0, 0, ::starts_a_window])

    path = Sampler(pair, seed=0, duration_s=32, folder=tmp_path)._path
    path.parent.mkdir()
    path.write_bytes(sample.read_bytes())
    result = validate(pair, duration_s=32, folder=tmp_path)
    np.testing.assert_allclose(result.measured.rate_hz, 10 * kept.counts[:, 0, ::starts_a_window].mean(axis=(0, 1)))
    assert not simulated
