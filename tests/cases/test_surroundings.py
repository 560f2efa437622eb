"""The product on machines, and inside programs, that are not as ours are."""

import errno
import os
import subprocess
import sys

import pytest

from spikemoments.mnn import predict
from spikemoments.sim import InputError, SimulationError, simulate_spikes
from spikemoments.sim.fast import build
from spikemoments.validation import save_result, simulate, validate


def run_python(script, **environment):
    run = subprocess.run([sys.executable, "-c", script], env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_kernels_run_where_numba_can_keep_none():
    """Root may write anywhere, so Numba is left without any place to look."""
    run_python(
        "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
        "from spikemoments.mnn.numerics.vector_math import kernel\n"
        "import spikemoments.mnn.prediction, spikemoments.mnn.rings.classic_ring\n"
        "assert kernel(lambda x: 2 * x)(2) == 4"
    )


def test_without_a_home_programs_are_built_in_a_passing_folder(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.delenv("SPIKEMOMENTS_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file/cache"))
    assert os.access(build.cache_folder(), os.W_OK)
    assert not build.cache_folder().is_relative_to(tmp_path)


@pytest.mark.slow
def test_a_damaged_program_is_built_again(make, monkeypatch, tmp_path):
    monkeypatch.setenv("SPIKEMOMENTS_CACHE", str(tmp_path))
    (before,) = simulate_spikes(make(2), duration_ms=500)
    (program,) = (path for path in tmp_path.iterdir() if not path.suffix)
    program.write_bytes(program.read_bytes()[:5000])
    (after,) = simulate_spikes(make(2), duration_ms=500)
    assert after.time_ms.tolist() == before.time_ms.tolist() != []


def test_a_compiler_that_fails_gets_advice_that_works(make, monkeypatch):
    monkeypatch.setenv("CXX", "false")
    with pytest.raises(SimulationError, match="CXX=none"):
        simulate_spikes(make(2), duration_ms=100)
    monkeypatch.setenv("CXX", "none")
    assert build.find_compiler() is None


FORKING = """
import multiprocessing, os, numba, numpy as np
from spikemoments.mnn import moment_activation, predict
from spikemoments.sim import Input, Model, Synapses, gaussian_weights
predict(Model(synapses=Synapses(weights=gaussian_weights(n_neurons=70, coupling_mv=3)), input=Input(mean=1, std=2)))
moment_activation(np.ones(200_000), 1.0)
multiprocessing.set_start_method("spawn")
if not (child := os.fork()):
    os._exit(int(numba.njit(parallel=True)(lambda x: x.sum())(np.ones(9)) != 9))
assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_a_prediction_the_caller_can_fork_and_set_its_start_method():
    run_python(FORKING)


@pytest.mark.parametrize("name", ["ring", "classifier"])
def test_train_refuses_a_folder_with_another_model_before_it_trains(command, monkeypatch, tmp_path, name):
    monkeypatch.setattr(f"spikemoments.validation.train_{name}", None, raising=False)
    (tmp_path / "model.toml").write_text("mine")
    status, _, errors = command("train", name, "--out", ".")
    assert (status, (tmp_path / "model.toml").read_text()) == (2, "mine")
    assert "another model" in errors


def test_a_disk_that_fills_leaves_all_of_the_old_result(make, monkeypatch, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    save_result(simulate(make(2), duration_s=2, workers=1), tmp_path)
    old, room = contents(), iter(range(3))

    def sync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(InputError, match=r"report\.html: No space"):
        save_result(predict(make(3)), tmp_path)
    assert contents() == old


@pytest.mark.parametrize("function", [simulate_spikes, simulate, predict, validate])
def test_a_path_in_place_of_a_model_is_refused_with_the_remedy(function):
    with pytest.raises(InputError, match="load_model"):
        function("net.toml")
