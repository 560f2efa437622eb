"""An earlier release from this repository's history, for benchmarks that run beside it."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("sim", "mnn", "validation")


def unpack(commit, folder):
    """Make the packages of `commit` importable from `folder`. They use this environment's libraries."""
    archive = subprocess.run(["git", "archive", commit, *PACKAGES], cwd=ROOT, check=True, capture_output=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(Path(folder) / "spikemoments", filter="data")


def run_python(arguments, release_folder=None):
    """The standard output of Python, with the release in `release_folder`, or else with the installed code."""
    path = {} if release_folder is None else {"PYTHONPATH": str(release_folder)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | path, check=True, stdout=subprocess.PIPE, text=True).stdout
