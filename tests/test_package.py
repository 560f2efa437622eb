import configparser
import doctest
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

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
    imported = {
        {"sklearn": "scikit_learn", "PIL": "pillow"}.get(name, name) for name in imported - sys.stdlib_module_names
    }
    assert imported - {"spikemoments"} <= declared
    assert declared - imported <= {"h5netcdf"}  # xarray writes with it


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_wheel_is_whole_and_runs_in_an_empty_folder(root, tmp_path):
    source, site, empty = (tmp_path / name for name in ("source", "site", "empty"))
    shutil.copytree(root, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "tests"))
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    files = (path.relative_to(source) for name in PACKAGES for path in (source / name).rglob("*.*"))
    wanted = {Path(path.name) if "toplevel" in path.parts else path for path in files}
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
