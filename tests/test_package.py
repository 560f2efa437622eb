import doctest
import importlib
import json
import os
import pkgutil
import re
import shutil
import subprocess
import sys

import pytest

PACKAGES = ("sim", "mnn", "validation")


def test_doctests():
    attempted = 0
    for package in (importlib.import_module(f"spikemoments.{name}") for name in PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(("worker", "equations", "__main__")):  # these import Brian2, or run
                failed, tried = doctest.testmod(importlib.import_module(module.name))
                assert not failed
                attempted += tried
    assert attempted >= 5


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
