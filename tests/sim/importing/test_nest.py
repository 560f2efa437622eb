"""Imports from NEST, which runs in other processes. `scripts/run test --rest` installs it on Linux."""

import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import spikemoments as sm

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("nest"), reason="NEST is not installed")]


@pytest.fixture
def importing(command, tmp_path):
    """The model of a script, whose rates agree with NEST's; or the message with which it is refused."""

    def run(text, *options, duration_ms=1000):
        (tmp_path / "net.py").write_text(f"import nest\n{text}\nnest.Simulate({duration_ms})\n")
        status, output, errors = command("import", "--nest", "net.py", "--out", "out", "--json", *options)
        if status:
            assert status == 2, errors
            return errors
        rates = json.loads(output)["rates"]
        assert all(one["model_hz"] == pytest.approx(one["source_hz"], rel=0.15) for one in rates), rates
        assert all(one["source_hz"] > 2 for one in rates), rates
        return sm.load_model(tmp_path / "out/model.toml")

    return run


def test_signs_choose_receptors_and_nests_defaults_are_kept(importing):
    model = importing("""
cells = nest.Create("iaf_cond_alpha", 100, {"tau_syn_ex": 0.5, "tau_syn_in": 3.0})
E, I = cells[:80], cells[80:]
nest.Connect(nest.Create("poisson_generator", params={"rate": 4000.0}), cells, syn_spec={"weight": 1.0})
nest.Connect(E, cells, {"rule": "fixed_indegree", "indegree": 30}, {"weight": 0.8})
nest.Connect(I, cells, {"rule": "fixed_indegree", "indegree": 8}, {"weight": -2.0})
""")
    excitation, inhibition = sorted(model.projections, key=lambda one: one.source)
    assert (list(model.populations), model.sources, model.input.poisson[0].rate_hz) == (["E", "I"], {}, 4000)
    assert model.receptors[inhibition.receptor] == sm.Receptor(tau_ms=3, rise_ms=3, reversal_mv=-85)
    assert (inhibition.weight_ns, inhibition.delay_ms) == (2, 1)
    assert (excitation.connections.max() > 1, excitation.connections.diagonal().any()) == (True, True)
    assert excitation.connections.sum(axis=1).tolist() == [30] * 100


def test_parrots_share_their_trains_and_synapses_keep_their_plasticity_and_delays(importing):
    model = importing("""
cells, parrots = nest.Create("iaf_psc_exp", 100, {"I_e": 330.0}), nest.Create("parrot_neuron", 300)
nest.Connect(nest.Create("poisson_generator", params={"rate": 20.0}), parrots, syn_spec={"weight": 7.0})
plastic = {"synapse_model": "tsodyks2_synapse", "U": 0.3, "u": 0.3, "tau_rec": 100.0, "weight": 250.0}
nest.Connect(parrots, cells, {"rule": "pairwise_bernoulli", "p": 0.1}, plastic | {"delay": nest.random.uniform(1, 4)})
""")
    (projection,) = model.projections
    assert model.sources["parrots"] == sm.Source(size=300, rate_hz=20)
    assert projection.short_term == sm.TsodyksMarkram(u=0.3, tau_rec_ms=100)
    assert np.unique(projection.delay_ms.data) == pytest.approx(np.arange(10, 41) / 10)


@pytest.mark.parametrize("dt_ms", [0.1, 5.0])
def test_a_noise_generator_is_white_only_if_it_changes_in_each_step(importing, dt_ms):
    model = importing(f"""
noise = nest.Create("noise_generator", params={{"mean": 330.0, "std": {400 / dt_ms**0.5}, "dt": {dt_ms}}})
nest.Connect(noise, nest.Create("iaf_psc_delta", 100))
""")
    if dt_ms == 0.1:
        assert (model.input.std, model.protocol) == (pytest.approx(1.6), None)
    else:
        assert model.protocol.cues[0].noise._values() == pytest.approx(
            {"sd": 1.6 / 5**0.5, "every_ms": 5, "shared": False}
        )


def test_an_adaptive_neuron_without_an_upswing_fires_at_v_th(importing):
    model = importing('nest.Create("aeif_psc_exp", 3, {"Delta_T": 0.0, "I_e": 900.0})')
    assert (model.neuron.v_threshold_mv, model.neuron.delta_t_mv, model.neuron.b_pa) == (-50.4, None, 80.5)


def test_generators_in_time_become_cues_and_given_spikes(importing):
    model = importing("""
cells = nest.Create("iaf_psc_alpha", 50, {"I_e": 300.0})
nest.Connect(nest.Create("dc_generator", params={"amplitude": 250.0, "start": 300.0, "stop": 600.0}), cells[:20])
nest.Connect(nest.Create("ac_generator", params={"amplitude": 125.0, "frequency": 8.0}), cells)
steps = {"rate_times": [100.0, 700.0], "rate_values": [900.0, 0.0]}
nest.Connect(nest.Create("inhomogeneous_poisson_generator", params=steps), cells, syn_spec={"weight": 20.0})
nest.Connect(nest.Create("spike_generator", params={"spike_times": [800.0, 850.0]}), cells, syn_spec={"weight": 900.0})
""")
    sine, events, step = model.protocol.cues
    assert (sine.mean, sine.course.sine_hz, step.start_ms, step.stop_ms, step.mean) == (0.5, 8, 301, 601, 1)
    assert (events.poisson.rate_hz, events.start_ms, events.stop_ms) == (900, 101, 701)
    assert model.sources["spike_generator"].spikes.time_ms.tolist() == [800, 850]


@pytest.mark.parametrize("n_patterns", [1, 3])
def test_a_generator_for_each_of_many_neurons_makes_a_cue_for_each_pattern(importing, n_patterns):
    patterns_hz = np.random.default_rng(0).uniform(7000, 9000, (100, n_patterns)).round()
    model = importing(f"""
cells = nest.Create("iaf_psc_delta", 100)
times_ms = [100.0 + 200 * k for k in range({n_patterns} + 1)]
tables = [dict(rate_times=times_ms, rate_values=[*rates_hz, 0.0]) for rates_hz in {patterns_hz.tolist()}]
nest.Connect(nest.Create("inhomogeneous_poisson_generator", 100, tables), cells, "one_to_one", dict(weight=0.25))
""")
    assert [cue.start_ms for cue in model.protocol.cues] == [101, 301, 501][:n_patterns]
    assert np.column_stack([cue.poisson.rate_hz for cue in model.protocol.cues]) == pytest.approx(patterns_hz)


def test_nmda_receptors(importing):
    model = importing("""
cells = nest.Create("iaf_bw_2001_exact", 20)
drive = nest.Create("poisson_generator", params={"rate": 2400.0})
nest.Connect(drive, cells, syn_spec={"weight": 1.5, "receptor_type": 1})
nest.Connect(cells, cells, syn_spec={"weight": 1.0, "receptor_type": 3})
""")
    assert model.receptors["nmda"].saturation_per_ms == 0.5


def test_plastic_weights_are_refused_or_frozen_and_no_recording_is_overwritten(importing, tmp_path):
    script = """
nest.overwrite_files = True
cells = nest.Create("iaf_psc_exp", 40, {"I_e": 360.0})
nest.Connect(nest.Create("poisson_generator", params={"rate": 500.0}), cells, syn_spec={"weight": 30.0})
nest.Connect(cells, cells, syn_spec={"synapse_model": "stdp_synapse", "weight": 5.0, "lambda": 0.5})
nest.Connect(cells, nest.Create("spike_recorder", params={"record_to": "ascii"}))
"""
    assert "long-term plasticity cannot be imported: stdp_synapse" in importing(script)
    assert importing(script, "--freeze-weights").projections[0].weight_pa == 5
    assert not list(tmp_path.glob("*.dat"))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('nest.Create("hh_psc_alpha")', "Hodgkin and Huxley"),
        ('nest.Create("iaf_psc_delta", params={"V_min": -80.0})', "V_min = -80"),
        ('n = nest.Create("iaf_psc_exp")\nnest.Connect(n, n, syn_spec="bernoulli_synapse")', "stochastic release"),
        ('nest.Connect(nest.Create("mip_generator"), nest.Create("iaf_psc_exp"))', "mip_generator"),
        ('nest.Connect(nest.Create("dc_generator", params={"frozen": True}), nest.Create("iaf_psc_exp"))', "frozen"),
        ('nest.Connect(nest.Create("parrot_neuron", params={"frozen": True}), nest.Create("iaf_psc_exp"))', "frozen"),
    ],
)
def test_what_a_model_cannot_hold_is_refused_by_name(importing, script, cause):
    assert cause in importing(script)


def test_a_live_kernel_with_threads_is_left_as_it_was():
    script = """
import nest, spikemoments as sm
nest.local_num_threads = 2
cells, recorder = nest.Create("iaf_psc_delta", 20, {"I_e": 450.0}), nest.Create("spike_recorder")
nest.Connect(cells, recorder)
nest.Simulate(50)
before = nest.biological_time, nest.network_size, recorder.n_events
assert list(sm.from_nest().populations) == ["cells"]
assert before == (nest.biological_time, nest.network_size, recorder.n_events)
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0, ended.stderr
