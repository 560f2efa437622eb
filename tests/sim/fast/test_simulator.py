"""Brian2 against known answers. Most models have the same kinds of synapse, so that few programs are compiled."""

import os
import queue
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from spikemoments.mnn import moment_activation
from spikemoments.mnn.neurons.spectra import WorkingPoint
from spikemoments.sim import LIF, SimulationError, load_model, simulate_spikes
from spikemoments.sim.fast import build, wire
from spikemoments.sim.fast.simulator import Simulator, building_ahead


def rates_hz(trials):
    return np.mean([trial.counts(trial.duration_ms)[0] * 1000 / trial.duration_ms for trial in trials], axis=0)


def times(spikes, neuron):
    return spikes.time_ms[spikes.neuron == neuron]


def same(first, second):
    return np.array_equal(first.neuron, second.neuron) and np.array_equal(first.time_ms, second.time_ms)


def test_no_time_step_bias(make, fast):
    trials = simulate_spikes(make(40, 1.4, 2 / 10**0.5, **fast), duration_ms=100_000, trials=8)
    assert rates_hz(trials).mean() == pytest.approx(31.575, rel=0.003)  # textbook Euler gives 29.8


def test_rates_and_variances_across_regimes(make):
    mean = np.repeat([-1, 0, 0.5, 1, 1, 2, 5, 5], 5)
    std = np.repeat([10, 4, 2, 0.3, 3, 1, 0.3, 10], 5)
    counts = np.concatenate(
        [one.counts(200) for one in simulate_spikes(make(40, mean, std), duration_ms=1e6, trials=8)]
    )
    theory = WorkingPoint(mean, std**2.0, LIF())
    np.testing.assert_allclose((counts.mean(axis=0) / 200 / theory.rate).reshape(8, 5).mean(axis=1), 1, atol=0.003)
    np.testing.assert_allclose(
        (counts.var(axis=0) / theory.count_variance(200)).reshape(8, 5).mean(axis=1), 1, atol=0.015
    )


@pytest.mark.parametrize(("t_ref", "interval"), [(2, 8.93147), (0, 6.93147), (0.13, 7.06147)])
def test_intervals_are_not_rounded_to_the_step(make, fast, t_ref, interval):
    (spikes,) = simulate_spikes(make(40, 2.0, 0, **fast | {"t_ref_ms": t_ref}), duration_ms=200_000)
    intervals = np.diff(times(spikes, 0))
    np.testing.assert_allclose([*intervals[:50], *intervals[-50:]], interval, atol=2e-3)


def test_a_jump_is_lost_while_refractory_but_a_current_is_not(make, fast):
    def interval(**synapses):
        model = make([[3.0, 0], [0, 0]], 2.0, 0, **synapses, **fast)
        return np.diff(times(simulate_spikes(model, duration_ms=500)[0], 0)).mean()

    assert interval(delay_ms=1) == pytest.approx(8.93147, abs=1e-3)
    assert interval(delay_ms=1, tau_ms=5) < 8
    # Arriving 1 ms after the release, the jump lifts V from 20 - 10 exp(-0.1) mV.
    assert interval(delay_ms=3) == pytest.approx(3 + 10 * np.log((10 * np.exp(-0.1) - 3) / 5), abs=0.02)


@pytest.mark.parametrize(("jump", "answers"), [(15.1, True), (15.001, True), (14.9, False)])
def test_a_jump_just_over_threshold_fires_once(make, jump, answers):
    model = make([[0, 0], [jump, 0]], [0.1, 0], 0, tau_m_ms=[300, 10], v_threshold_mv=15, delay_ms=1)
    (spikes,) = simulate_spikes(model, duration_ms=5000)
    sent, answered = times(spikes, 0), times(spikes, 1)
    assert len(sent) > 20
    np.testing.assert_allclose(answered, sent + 1 if answers else [], atol=0.05)


@pytest.mark.parametrize("dt_ms", [0.25, 2.0])
def test_noise_scaling(make, fast, dt_ms):
    with Simulator(make(40, 0, 2 / 10**0.5, **fast | {"v_threshold_mv": 1000}).circuit, dt_ms=dt_ms) as simulator:
        voltages = [trial.final_v_mv for trial in simulator.run(range(500), 1)]
    assert np.std(voltages) == pytest.approx(1.414, rel=0.015)


def test_input_correlation_reaches_the_voltages(make):
    matrix = np.eye(40)
    matrix[:3, :3] = [[1, 0.6, -0.3], [0.6, 1, 0], [-0.3, 0, 1]]
    with Simulator(make(40, 0, 1, correlation=matrix, v_threshold_mv=100).circuit, burn_in_ms=200) as simulator:
        voltages = [trial.final_v_mv[:4] for trial in simulator.run(range(1500), 1)]
    np.testing.assert_allclose(np.corrcoef(np.transpose(voltages)), matrix[:4, :4], atol=0.08)


def test_the_same_input_gives_the_same_spikes_at_the_right_rate(make):
    (spikes,) = simulate_spikes(make(40, 0.5, 4, correlation=1), duration_ms=1e6, burn_in_ms=5000)
    np.testing.assert_allclose(times(spikes, 0), times(spikes, 1), atol=1e-3)
    assert rates_hz([spikes])[0] == pytest.approx(1000 * moment_activation(0.5, 4).rate, rel=0.015)


@pytest.mark.slow
def test_phase_of_the_susceptibility(make):
    """A clock drives noisy neurons through a slow synapse; the first harmonic of that current is a sinusoid."""
    weights = np.zeros((40, 40))
    weights[1:, 0] = 2.0
    model = make(weights, [1.5] + [0.6] * 39, [0] + [3] * 39, tau_ms=5)
    (spikes,) = simulate_spikes(model, duration_ms=1e6)
    clock, driven = times(spikes, 0), spikes.time_ms[spikes.neuron > 0]
    omega = 2 * np.pi / np.diff(clock).mean()
    current = 2.0 * np.exp(-1j * omega * clock).sum() / (1 + 5j * omega)
    measured = np.exp(-1j * omega * driven).sum() / 39 / current
    point = WorkingPoint(np.array([0.6 + omega / np.pi]), np.array([9.0]), LIF())
    expected = point.spectra(np.array([omega])).susceptibility[0, 0]
    assert abs(measured / expected - 1) < 0.1
    assert abs(measured / expected.conjugate() - 1) > 0.5


def test_random_state(make):
    def run(std=1.0, seed=5, workers=1):
        return simulate_spikes(make(40, 1.0, std), duration_ms=1000, trials=5, seed=seed, workers=workers)

    first, louder, third = run(), run(std=2.0), run(seed=np.int64(5), workers=2)
    assert all(map(same, first, third))
    assert not same(first[0], louder[0])
    assert not any(same(first[0], other) for other in [*first[1:], *run(seed=6)])


@pytest.mark.parametrize("example", ["pair", "bound"])
def test_a_trial_does_not_depend_on_those_that_run_beside_it(root, example):
    with Simulator(load_model(root / f"examples/{example}.toml").circuit, seed=3, workers=1) as simulator:
        together = [trial.spikes for trial in simulator.run(range(40), 300)]
        for trials in (range(7, 8), range(30, 33), range(11, 40)):
            apart = [trial.spikes for trial in simulator.run(trials, 300)]
            assert all(map(same, together[trials.start : trials.stop], apart))
    assert len({spikes.time_ms.tobytes() for spikes in together}) == 40


def test_another_number_of_neurons_compiles_nothing(make):
    commands = []
    for n_neurons in (3, 41):
        with Simulator(make(n_neurons).circuit) as simulator:
            commands.append(simulator.command())
    assert commands[0] == commands[1]


@pytest.mark.slow
def test_numpy_fallback_is_announced_and_unbiased(make, monkeypatch):
    weights = np.zeros((40, 40))
    weights[20:, :20] = 0.5
    model = make(weights, 1.0, 3.0, tau_ms=5, correlation=0.02)
    compiled = rates_hz(simulate_spikes(model, duration_ms=50_000, trials=4)).reshape(2, 20).mean(axis=1)
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.warns(UserWarning, match=r"No C\+\+ compiler"):
        runs = [simulate_spikes(model, duration_ms=1500, trials=n, workers=k) for n, k in ((100, 2), (2, 1))]
    np.testing.assert_allclose(rates_hz(runs[0]).reshape(2, 20).mean(axis=1), compiled, rtol=0.012)
    assert compiled[1] > 1.2 * compiled[0]
    assert all(map(same, *runs))


SCRIPT = """
from spikemoments.sim import *
model = Model(synapses=Synapses(weights=[[0, 0], [1, 0]]), input=Input(mean=1, std=2))
print(simulate_spikes(model, duration_ms=500, seed=3)[0].time_ms.tolist())
"""


@pytest.mark.slow
def test_cold_cache_race_then_no_compiling(make, tmp_path):
    environment = os.environ | {"SPIKEMOMENTS_CACHE": str(tmp_path)}
    racers = [subprocess.Popen([sys.executable, "-c", SCRIPT], env=environment, stdout=subprocess.PIPE) for _ in "ab"]
    outputs = [racer.communicate()[0] for racer in racers]
    (program,) = (path for path in tmp_path.iterdir() if not path.suffix)
    built = program.stat().st_mtime_ns
    serial = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, check=True).stdout
    assert outputs == [serial, serial]
    assert len(serial) > 100
    assert program.stat().st_mtime_ns == built


def test_later_programs_are_built_ahead_and_leaving_ends_the_build(make, monkeypatch):
    started, ended = queue.Queue(), []

    def program_for(structure, compiler, processes):
        started.put(size := next(one.circuit.n_neurons for one in simulators if one._structure is structure))
        if size == 5:
            raise SimulationError("the compiler failed")
        with pytest.raises(SimulationError):
            processes.run("the compiler", ["sleep", "100"])
        ended.append(size)

    monkeypatch.setattr(build, "program_for", program_for)
    simulators = [Simulator(make(n).circuit, workers=k) for n, k in {5: 2, 4: 1, 3: 2, 2: 2}.items()]
    with building_ahead(simulators):
        assert [started.get(timeout=60) for _ in range(2)] == [5, 3]
    assert started.empty()
    assert ended == [3]


def test_a_trial_that_is_cut_short_is_an_error(make, monkeypatch):
    whole = wire.encode
    short = {"n_steps": np.array([10.0])}
    monkeypatch.setattr(wire, "encode", lambda arrays, **options: whole(arrays | short, **options))
    with pytest.raises(SimulationError, match="before the end"):
        simulate_spikes(make(40), duration_ms=1000)
    message = whole({"time": np.arange(5.0)})
    assert [wire.decode(message[:cut]) for cut in range(len(message))] == [[]] * len(message)


@pytest.mark.parametrize("kill", [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGTERM)])
def test_an_interrupt_leaves_no_result_and_no_worker(root, tmp_path, tmp_path_factory, kill):
    arguments = ["simulate", root / "examples/pair.toml", "--duration-s", "1e6", "--json", "--out", tmp_path / "out"]
    cache = tmp_path_factory.getbasetemp() / "interrupted"  # only these workers run from there
    process = subprocess.Popen(
        [sys.executable, "-m", "spikemoments.validation", *arguments],
        env=os.environ | {"SPIKEMOMENTS_CACHE": str(cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert any(b"simulating" in line for line in process.stderr)
    time.sleep(0.3)
    kill(process.pid)
    output, errors = process.communicate(timeout=60)
    assert (process.returncode, output) == (130, b"")
    assert b"Traceback" not in errors
    assert not (tmp_path / "out").exists()
    workers = subprocess.run(["pgrep", "-f", str(cache)], capture_output=True) if shutil.which("pgrep") else None
    assert workers is None or not workers.stdout
