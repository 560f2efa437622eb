import configparser
import doctest
import importlib
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

PACKAGES = ("sim", "mnn", "validation")


def test_doctests(root):
    attempted = 0
    for path in (path for name in PACKAGES for path in (root / name).rglob("*.py")):
        if ">>>" in path.read_text():
            name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
            failed, tried = doctest.testmod(importlib.import_module(f"spikemoments.{name}"))
            assert not failed
            attempted += tried
    assert attempted >= 5


def test_every_library_that_the_source_imports_is_declared(root):
    config = configparser.ConfigParser()
    config.read(root / "setup.cfg")
    listed = config["options"]["install_requires"] + config["options.extras_require"]["train"]
    declared = {name.replace("-", "_") for name in re.findall(r"^[\w-]+", listed, re.MULTILINE)}
    text = "\n".join(path.read_text() for name in PACKAGES for path in (root / name).rglob("*.py"))
    imported = set(re.findall(r"^ *(?:import|from) (\w+)(?=[\w.]*(?: import | as |$|  #))", text, re.MULTILINE))
    imported = {{"sklearn": "scikit_learn"}.get(name, name) for name in imported - sys.stdlib_module_names}
    assert imported - {"spikemoments"} <= declared
    assert declared - imported <= {"h5netcdf"}  # xarray writes with it


def test_the_python_page_runs(root, monkeypatch, tmp_path):
    shutil.copytree(root / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)), names)
    assert names["result"].verdict == "pass"


@pytest.mark.parametrize("name", ["mnn", "validation.compare.comparison"])
def test_a_bare_import_fails(root, name):
    assert subprocess.run([sys.executable, "-c", f"import {name}"], cwd=root, capture_output=True).returncode == 1


def test_a_second_run_compiles_no_kernel(root):
    arguments = [sys.executable, "-m", "spikemoments.validation", "predict", root / "examples/pair.toml"]
    subprocess.run(arguments, check=True, capture_output=True)
    log = subprocess.run(arguments, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, capture_output=True, text=True).stdout
    assert "data loaded" in log
    assert "data saved" not in log


def modules_after(script, *arguments):
    """What a process has imported when it has run `script` with the kernels in the cache."""
    command = [sys.executable, "-c", f"import sys\n{script}\nprint(*sys.modules)", *arguments]
    for _ in range(2):
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return set(output.splitlines()[-1].split())


def test_a_small_prediction_imports_only_what_it_needs(root):
    script = "from spikemoments.validation.cli import main\nassert main() == 0"
    modules = modules_after(script, "predict", root / "examples/pair.toml")
    assert {"spikemoments.mnn.stationary.response", "rich.table"} <= modules
    libraries = {"brian2", "dask", "filelock", "jinja2", "matplotlib", "mpmath", "pandas", "torch", "xarray"}
    libraries |= {"numba.np.arraymath"}
    libraries |= {
        f"scipy.{name}" for name in ("integrate", "interpolate", "optimize", "sparse.linalg", "special", "stats")
    }
    ours = {"mnn.dynamics", *(f"validation.{name}" for name in ("recordings", "scoring", "storage.tags", "sweeps"))}
    assert not modules & (libraries | {f"spikemoments.{name}" for name in ours})


def test_a_kernel_loads_without_numbas_compiler_which_still_works():
    script = "from spikemoments.mnn import moment_activation\nassert 0.038 < moment_activation(1.5, 1.0).rate < 0.039"
    assert "numba.np.arraymath" not in modules_after(script)
    script += "\nimport numba, numpy\nassert numba.njit(lambda x: numpy.median(x))(numpy.arange(3.0)) == 1"
    assert "numba.np.arraymath" in modules_after(script)


def test_the_wheel_is_whole_and_runs_in_an_empty_folder(root, tmp_path):
    source, site, empty = (tmp_path / name for name in ("source", "site", "empty"))
    shutil.copytree(root, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "tests"))
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    wanted = {path.relative_to(source) for name in PACKAGES for path in (source / name).rglob("*.*")}
    assert wanted == {path.relative_to(site / "spikemoments") for path in (site / "spikemoments").rglob("*.*")}
    empty.mkdir()
    script = "import spikemoments.validation.cli as c, sys; print(c.__file__, file=sys.stderr); sys.exit(c.main())"
    run = subprocess.run(
        [sys.executable, "-c", script, "validate", root / "examples/pair.toml", "--json"],
        cwd=empty,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert run.stderr.startswith(str(site))
    assert json.loads(run.stdout)["verdict"] == "pass"
