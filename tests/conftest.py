import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from spikemoments.sim import LIF, Input, Model, Readout, Synapses
from spikemoments.validation.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# These import torch as they are collected. `scripts/run test --rest` installs it, and runs them.
collect_ignore_glob = (
    [] if find_spec("torch") else ["*/test_layers*.py", "*/test_import.py", "*/test_cognitive_tasks.py"]
)


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    """A cold cache of the tests' own, unless the developer names one to save time."""
    base = tmp_path_factory.getbasetemp()
    os.environ.setdefault(
        "SPIKEMOMENTS_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache")
    )


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def make():
    """A model from flat keywords. `weights` may be a number of unconnected neurons."""

    def model(weights, mean=1.0, std=2.0, *, tau_ms=0, delay_ms=0, correlation=0, readout=None, window_ms=500, **lif):
        weights = np.zeros((weights, weights)) if isinstance(weights, int) else weights
        return Model(
            neuron=LIF(**lif),
            synapses=Synapses(weights=weights, tau_ms=tau_ms, delay_ms=delay_ms),
            input=Input(mean=mean, std=std, correlation=correlation),
            readout=None if readout is None else Readout(weights=readout),
            window_ms=window_ms,
        )

    return model


@pytest.fixture(scope="session")
def fast():
    """The neuron of the known cases. Their inputs (mu, sigma) in mV are mean = mu / 10, std = sigma / sqrt(10)."""
    return {"tau_m_ms": 10, "v_threshold_mv": 15, "v_reset_mv": 10, "t_ref_ms": 2}


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run the command line in an empty folder; returns exit code, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
