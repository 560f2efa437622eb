"""Numbers that carry the units of Brian2, `quantities` or Pint."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from spikemoments.sim import LIF, Input, InputError, Model, Projection, Source, Synapses
from spikemoments.validation import measure

SYMBOLS = ("mV", "ms", "Hz", "kHz", "pA", "nA", "nS", "pF")


@pytest.fixture(scope="module", params=["brian2", "quantities", "pint"])
def u(request):
    package = pytest.importorskip(request.param)
    owner = package.UnitRegistry() if request.param == "pint" else package
    volt, second = ("volt", "second") if request.param == "brian2" else ("V", "s")
    units = {name: getattr(owner, name) for name in SYMBOLS}
    return SimpleNamespace(V=getattr(owner, volt), s=getattr(owner, second), **units)


def test_they_are_converted_to_the_keys_unit(u):
    ends = {"source": "E", "target": "E", "in_degree": 3}
    assert Projection(**ends, weight_mv=-0.5 * u.mV, delay_ms=1.5 * u.ms) == Projection(
        **ends, weight_mv=-0.5, delay_ms=1.5
    )
    assert Projection(**ends, weight_pa=0.02 * u.nA, receptor="r").weight_pa == 20
    assert LIF(tau_m_ms=0.01 * u.s, v_threshold_mv=0.015 * u.V, c_m_pf=250 * u.pF) == LIF(
        tau_m_ms=10, v_threshold_mv=15, c_m_pf=250
    )
    assert Source(size=2, rate_hz=1.5 * u.kHz).rate_hz == 1500
    assert Input(mean=1 * u.V / u.s, std=2 * u.mV / (1 * u.ms) ** 0.5) == Input(mean=1, std=2)


def test_arrays_and_lists_of_them_are_converted(u):
    np.testing.assert_allclose(Synapses(weights=np.eye(2) * 0.001 * u.V).weights, np.eye(2))
    np.testing.assert_allclose(LIF(t_ref_ms=[2 * u.ms, 0.003 * u.s]).t_ref_ms, [2, 3])
    model = Model(synapses=Synapses(weights=np.zeros((1, 1))), input=Input(mean=1, std=2), window_ms=0.25 * u.s)
    assert model.window_ms == 250


def test_spike_times_and_windows_are_converted(u):
    spikes = {"neuron": [0, 0, 0], "t": np.array([0.01, 0.05, 0.25]) * u.s}
    assert measure(spikes, 0.1 * u.s, duration_ms=400 * u.ms).rate_hz.tolist() == [7.5]


def test_a_wrong_dimension_is_refused(u):
    with pytest.raises(InputError, match=r"weight_mv is .* but must be in mV"):
        Projection(source="E", target="E", in_degree=3, weight_mv=20 * u.pA)
    with pytest.raises(InputError, match=r"tau_m_ms is .* but must be in ms"):
        LIF(tau_m_ms=10 * u.mV)
    with pytest.raises(InputError, match="must be a plain number"):
        Input(mean=1, std=2, correlation=0.1 * u.Hz)


def test_none_of_those_packages_is_imported():
    script = "import sys; from spikemoments.sim import LIF; LIF(tau_m_ms=[10]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert not {"brian2", "quantities", "pint"} & set(loaded.split())
