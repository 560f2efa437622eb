"""The product on machines, and inside programs, that are not as ours are."""

import errno
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.mnn.numerics.kernel_cache import COMPILED_IN
from spikemoments.sim import InputError, SimulationError, load_model, load_spikes, simulate_spikes
from spikemoments.sim.fast import build
from spikemoments.validation import load_result, save_result, simulate, validate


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


@pytest.mark.slow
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


@pytest.mark.parametrize("name", ["arrays.npz", "result.json", "report.html"])
def test_a_users_file_is_never_replaced(refusal, answer, root, monkeypatch, tmp_path, name):
    if name == "arrays.npz":
        np.savez(name, weights=np.eye(2))
    else:
        (tmp_path / name).write_text("{}")
    own, arguments = (tmp_path / name).read_bytes(), ("predict", root / "examples/pair.toml", "--out")
    with monkeypatch.context() as before_any_work:
        before_any_work.setattr("spikemoments.mnn.prediction.theory_for", None)
        assert f"{name} was not written by spikemoments" in refusal(*arguments, ".")
    with pytest.raises(InputError, match="choose another folder"):
        save_result(predict(load_model(root / "examples/pair.toml")), tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [own]
    assert answer(*arguments, "other") == answer(*arguments, "other")


def test_the_results_of_every_release_may_be_replaced(make, root, tmp_path):
    for stored in (root / "tests/stored_formats").glob("*/arrays.npz"):
        save_result(predict(make(3)), folder := shutil.copytree(stored.parent, tmp_path / stored.parent.name))
        assert load_result(folder).model.n_neurons == 3


@pytest.mark.slow
def test_kernels_are_compiled_again_when_what_they_hold_changes(root, tmp_path):
    for name in ("sim", "mnn"):
        shutil.copytree(root / name, tmp_path / "copied" / name, ignore=shutil.ignore_patterns("__pycache__"))
    script = "from copied.mnn import moment_activation as f; print(float(f(1.0, 2.0)[0]))"

    def rate():
        return float(subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True).stdout)

    first, table = rate(), tmp_path / "copied/mnn/neurons/activation_table.npy"
    np.save(table, 1.01 * np.load(table))
    assert (second := rate()) != first
    source = tmp_path / "copied/mnn/numerics/vector_math.py"
    cached = set(tmp_path.rglob("activation_kernels*.nbi"))
    source.write_text(source.read_text() + "# changed\n")
    assert rate() == second
    assert len(set(tmp_path.rglob("activation_kernels*.nbi")) - cached) == len(cached) / 2 > 0


def test_every_file_that_kernels_of_other_files_take_in_is_watched():
    """Numba compiles the kernels that a kernel calls, and the arrays that it reads, into it."""
    script = """
import importlib, json, pkgutil, sys, numba, spikemoments.mnn as mnn
for module in pkgutil.walk_packages(mnn.__path__, "spikemoments.mnn.", lambda name: None):
    if not any(word in module.name for word in ("layers", "training")):
        importlib.import_module(module.name)
is_kernel = numba.extending.is_jitted
kernels = [one for name, module in list(sys.modules.items()) if name.startswith("spikemoments.mnn")
           for one in vars(module).values() if is_kernel(one)]
print(json.dumps([used.py_func.__module__ for one in kernels for name in one.py_func.__code__.co_names
                  if is_kernel(used := one.py_func.__globals__.get(name))
                  and used.py_func.__module__ != one.py_func.__module__]))
"""
    called = json.loads(subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout)
    assert {name.removeprefix("spikemoments.mnn.").replace(".", "/") + ".py" for name in called} <= set(COMPILED_IN)
    assert called


@pytest.mark.slow
def test_brian2s_user_preferences_do_not_reach_the_simulator(make, monkeypatch, tmp_path):
    (before,) = simulate_spikes(make(2), duration_ms=500)
    preferences = "devices.cpp_standalone.openmp_threads = 2\ncore.default_float_dtype = float32\n"
    (tmp_path / ".brian").mkdir()
    (tmp_path / ".brian/user_preferences").write_text(preferences)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SPIKEMOMENTS_CACHE", str(tmp_path / "cache"))
    run_python("import brian2; assert brian2.prefs.devices.cpp_standalone.openmp_threads == 2")
    (after,) = simulate_spikes(make(2), duration_ms=500)
    assert after.time_ms.tolist() == before.time_ms.tolist() != []


@pytest.mark.slow
def test_the_exported_script_has_the_exact_rate_at_its_defaults(command, root):
    model = root / "tests/cases/arrays/export_bias.toml"
    assert command("export", model, "--out", ".")[0] == 0

    def error(*flags):
        subprocess.run([sys.executable, "network.py", "--spikes", "spikes.npz", *flags], check=True)
        (spikes,) = load_spikes("spikes.npz")
        return 1000 * len(spikes.neuron) / spikes.n_neurons / spikes.duration_ms / 7.4358 - 1

    assert abs(error()) < 0.015
    assert error("--no-step-correction") < -0.03
