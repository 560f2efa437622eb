"""Networks as people write them in Brian2: what is recognised, what is refused, and the traps between the two."""

import numpy as np
import pytest

import spikemoments as sm
from spikemoments.sim.errors import FileNote
from spikemoments.sim.importing import assembly

LEAKY = "dv/dt = (drive - v + I) / (10 * ms) : 1 (unless refractory)\ndrive : 1"
CURRENT = "dI/dt = -I / (5 * ms) : 1"


@pytest.fixture
def group(b2):
    def make(*equations, size=10, **options):
        options = {"threshold": "v > 1", "reset": "v = 0", "refractory": 2 * b2.ms, "method": "euler"} | options
        return b2.NeuronGroup(size, "\n".join(equations), **options)

    return make


@pytest.fixture
def imported(b2):
    return lambda *objects, **options: sm.from_brian2(
        b2.Network(*objects), **{"check": False, "namespace": {}} | options
    )


@pytest.fixture
def wired(b2, group):
    """A group with a current, and synapses among all its neurons."""

    def make(model="", on_pre="I += 0.1", **options):
        neurons = group(LEAKY, CURRENT)
        synapses = b2.Synapses(neurons, neurons, model, on_pre=on_pre, **options)
        synapses.connect()
        return neurons, synapses

    return make


def test_names_and_units_do_not_matter(b2, group, imported):
    physical = group(
        "dU/dt = (G * (rest - U) + J + syn) / C + 0.5 * mV * xi / sqrt(ms) : volt (unless refractory)",
        "syn = q * (-80 * mV - U) : amp\ndq/dt = -q * 100 * Hz : siemens",
        threshold="-50 * mV <= U",
        reset="U = -58 * mV",
        namespace={"G": 10 * b2.nS, "C": 0.2 * b2.nF, "rest": -60 * b2.mV, "J": 150 * b2.pA},
    )
    synapses = b2.Synapses(physical, physical, on_pre="q += 3 * nS", delay=1.5 * b2.ms)
    synapses.connect("i != j")
    model = imported(physical, synapses)
    neuron, (projection,) = model.neuron, model.projections
    assert (neuron.tau_m_ms, neuron.v_threshold_mv, neuron.v_reset_mv, neuron.c_m_pf) == (20, -50, -58, 200)
    assert (neuron.v_rest_mv + 20 * model.input.mean, model.input.std) == pytest.approx((-45, 0.5))
    assert (projection.weight_ns, projection.probability, projection.delay_ms, projection.autapses) == (3, 1, 1.5, None)
    assert model.receptors[projection.receptor] == sm.Receptor(tau_ms=10, reversal_mv=-80)


def test_subgroups_and_signs_make_populations(b2, group, imported):
    cells = group(LEAKY, CURRENT, size=50)
    pyramidal = cells[:40]
    synapses = b2.Synapses(cells, cells, "w : 1", on_pre="I += w")
    synapses.connect(p=0.5)
    synapses.w = "0.2 - 1.0 * int(i >= 40)"
    model = imported(cells, synapses)
    assert {name: one.size for name, one in model.populations.items()} == {"pyramidal": len(pyramidal), "I": 10}
    assert [one.weight_mv for one in model.projections] == [0.1, -0.4]
    expected = np.zeros((50, 50))
    expected[synapses.j[:], synapses.i[:]] = synapses.w[:] / 2
    assert model.circuit.pathways[0].weights.toarray() == pytest.approx(expected)
    assert [one.probability for one in imported(cells, synapses, as_rules=True).projections] == pytest.approx(
        [0.5] * 2, abs=0.12
    )


def test_each_synapse_keeps_its_delay_through_a_model_file(wired, imported, tmp_path):
    neurons, synapses = wired()
    synapses.connect(i=0, j=1)
    synapses.delay = "rand() * 5 * ms"
    sm.save_model(imported(neurons, synapses), tmp_path / "model.toml")
    (pathway,) = sm.load_model(tmp_path / "model.toml").circuit.pathways
    ours = sorted(zip(pathway.spread.pre, pathway.spread.post, pathway.spread.delay_ms, strict=True))
    assert np.array(ours) == pytest.approx(
        np.array(sorted(zip(synapses.i, synapses.j, 1000 * synapses.delay_[:], strict=True)))
    )


def test_adaptation_may_rest_at_another_voltage_than_the_leak(group, imported):
    equations = "dv/dt = (E - v - w) / (10 * ms) : 1 (unless refractory)", "dw/dt = (0.5 * (v + 2) - w) / (80 * ms) : 1"
    with pytest.warns(FileNote, match="200 pF"):
        model = imported(group(*equations, reset="v = 0; w += 0.1", namespace={"E": 0.4}))
    adex, rest = model.circuit.adex, model.neuron.v_rest_mv
    assert (rest, adex.a[0], adex.b[0], adex.tau_w_ms[0]) == pytest.approx((0.4, 0.05, 0.01, 80))
    assert model.input.mean == pytest.approx(-0.5 * (0.4 + 2) / 10)


def test_a_parameter_that_is_linked_or_set_regularly_is_not_taken_at_its_present_value(b2, group, imported):
    clock = b2.NeuronGroup(1, "level : 1")
    clock.run_regularly("level = 2 * int(t > 0 * ms and t < 250 * ms)", dt=100 * b2.ms)
    neurons = group(LEAKY, "I : 1 (linked)")
    neurons.I = b2.linked_var(clock, "level")
    (cue,) = imported(clock, neurons).protocol.cues
    assert (cue.start_ms, cue.stop_ms, cue.mean) == (100, 300, 0.2)


@pytest.mark.parametrize("is_on", ["t >= 100 * ms", "t_in_timesteps >= 999.5"])
@pytest.mark.parametrize("way", ["linked", "summed"])
def test_the_time_runs_on_in_a_subexpression_of_another_group(b2, group, imported, way, is_on):
    stimulus = b2.NeuronGroup(1, f"level = 2 * int({is_on}) : 1")
    if way == "linked":
        objects = [group(LEAKY, "I : 1 (linked)")]
        objects[0].I = b2.linked_var(stimulus, "level")
    else:
        objects = [neurons := group(LEAKY, "I : 1"), b2.Synapses(stimulus, neurons, "I_post = level_pre : 1 (summed)")]
        objects[1].connect()
    (cue,) = imported(stimulus, *objects).protocol.cues
    assert (cue.start_ms, cue.mean) == (100, 0.2)


def test_a_parameter_that_is_nan_and_a_part_that_is_switched_off_are_refused(group, imported):
    neurons = group(LEAKY, CURRENT)
    neurons.drive[3] = np.nan
    with pytest.raises(sm.InputError, match="drive, which is not a number"):
        imported(neurons)
    neurons.drive, neurons.thresholder["spike"].active = 0, False
    with pytest.raises(sm.InputError, match="switched off"):
        imported(neurons)


def test_poisson_trains_with_a_time_step_of_their_own_keep_their_rate(b2, group, imported):
    neurons, trains = group(LEAKY, CURRENT), b2.PoissonGroup(5, 30 * b2.Hz, dt=1 * b2.ms)
    synapses = b2.Synapses(trains, neurons, on_pre="I += 0.1")
    synapses.connect()
    (source,) = imported(neurons, trains, synapses).sources.values()
    assert source.rate_hz == 30


def test_code_at_given_times_is_refused(b2, group, imported):
    neurons = group(LEAKY, CURRENT)
    if not hasattr(neurons, "run_at"):
        pytest.skip("this version of Brian2 has no run_at")
    neurons.run_at("drive = 2", [100] * b2.ms)
    with pytest.raises(sm.InputError, match="runs at given times"):
        imported(neurons)


def test_a_summed_parameter_is_a_synapse(b2, group, imported):
    neurons = group(LEAKY, "I : 1")
    model = "dy/dt = -y / (4 * ms) : 1 (clock-driven)\nI_post = 3 * y : 1 (summed)"
    synapses = b2.Synapses(neurons, neurons, model, on_pre="y += 0.5")
    synapses.connect()
    found = imported(neurons, synapses)
    assert (found.projections[0].weight_mv, *found.receptors.values()) == (0.6, sm.Receptor(tau_ms=4))


def test_gates_in_the_senders_that_are_summed_through_a_helper_are_nmda_synapses(b2, group, imported):
    neurons = group(
        "dv/dt = (-70 * mV - v - 0.2 * total * v / (1 + 0.28 * exp(-0.062 * v / mV))) / (20 * ms) : volt\ntotal : 1",
        "ds/dt = -s / (100 * ms) + 500 * Hz * x * (1 - s) : 1\ndx/dt = -x / (2 * ms) : 1",
        threshold="v > -50 * mV",
        reset="v = -55 * mV; x += 1",
    )
    helper = b2.NeuronGroup(1, "summed : 1")
    gather = b2.Synapses(neurons, helper, "summed_post = s_pre : 1 (summed)")
    spread = b2.Synapses(helper, neurons, "total_post = summed_pre : 1 (summed)")
    gather.connect()
    spread.connect()
    model = imported(neurons, helper, gather, spread)
    nmda = sm.Receptor(tau_ms=100, rise_ms=2, reversal_mv=0, saturation_per_ms=0.5, magnesium_mm=0.28 * 3.57)
    assert next(iter(model.receptors.values()))._values() == pytest.approx(nmda._values())
    assert (model.projections[0].weight_ns, model.projections[0].autapses) == (2, True)


RECOVERY = "dx/dt = (1 - x) / (300 * ms) : 1 (event-driven)\n"
PLASTIC = {
    "u decays to 0": (
        RECOVERY + "du/dt = -u / (50 * ms) : 1 (event-driven)",
        "u += 0.2 * (1 - u); I += u * x; x -= u * x",
    ),
    "u decays to U": (
        RECOVERY + "du/dt = (0.2 - u) / (50 * ms) : 1 (event-driven)",
        "I += u * x; x *= 1 - u; u += 0.2 * (1 - u)",
    ),
    "by hand": (
        "x : 1\nu : 1\nlastupdate : second",
        "u = 0.2 + (u - 0.2) * exp((lastupdate - t) / facil); x = 1 + (x - 1) * exp((lastupdate - t) / rec)\n"
        "I += u * x; x *= 1 - u; u += 0.2 * (1 - u); lastupdate = t",
    ),
}


@pytest.mark.parametrize("form", PLASTIC)
def test_short_term_plasticity_in_its_usual_forms(b2, wired, imported, form):
    network = wired(*PLASTIC[form], namespace={"rec": 300 * b2.ms, "facil": 50 * b2.ms})
    (projection,) = imported(*network).projections
    assert (projection.short_term, projection.weight_mv) == (
        sm.TsodyksMarkram(u=0.2, tau_rec_ms=300, tau_facil_ms=50),
        0.5,
    )


@pytest.fixture
def plastic_senders(b2, group):
    """Neurons that each keep one u and one x for all their synapses, and update them in the reset."""

    def make(*equations, update="x *= 1 - u; u += 0.2 * (1 - u)"):
        relaxation = "dx/dt = (1 - x) / (300 * ms) : 1\ndu/dt = (0.2 - u) / (50 * ms) : 1"
        neurons = group(LEAKY, relaxation, *equations, reset=f"v = 0; {update}")
        neurons.set_states({"x": 1, "u": 0.2, "drive": 0.95 + np.arange(10) / 20})
        return neurons

    return make


@pytest.mark.parametrize("check", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_short_term_plasticity_that_is_kept_in_the_senders(b2, plastic_senders, imported, check):
    rule = sm.TsodyksMarkram(u=0.2, tau_rec_ms=300, tau_facil_ms=50)
    neurons = plastic_senders(CURRENT)
    synapses = b2.Synapses(neurons[4:], neurons, on_pre="I += u_pre * x_pre")
    synapses.connect()
    model = imported(neurons, synapses, check=check)
    assert {(one.short_term, one.weight_mv) for one in model.projections} == {(rule, 0.5)}

    neurons = plastic_senders("ds/dt = -s / (5 * ms) : 1\nI : 1", update="s += u * x; x *= 1 - u; u += 0.2 * (1 - u)")
    synapses = b2.Synapses(neurons[4:], neurons, "I_post = s_pre : 1 (summed)")
    synapses.connect()
    model = imported(neurons, synapses, check=check)
    assert {(one.short_term, one.weight_mv) for one in model.projections} == {(rule, 0.5)}


@pytest.mark.parametrize(
    ("on_pre", "delay_ms", "update", "cause"),
    [
        ("I += u_pre * x_pre", 1, "x *= 1 - u; u += 0.2 * (1 - u)", "after the reset"),
        ("I += u_post * x_post", 0, "x *= 1 - u; u += 0.2 * (1 - u)", "of a neuron"),
        ("I += u_pre * x_pre", 0, "u += 0.2 * (1 - u); x *= 1 - u", "other than that of Tsodyks"),
        ("I += x_pre", 0, "x *= 1 - exp((lastspike - t) / ms) / 2", "other than that of Tsodyks"),
    ],
)
def test_variables_of_the_senders_that_act_in_another_way_are_refused(
    b2, plastic_senders, imported, on_pre, delay_ms, update, cause
):
    neurons = plastic_senders(CURRENT, update=update)
    synapses = b2.Synapses(neurons, neurons, on_pre=on_pre, delay=delay_ms * b2.ms)
    synapses.connect()
    with pytest.raises(sm.InputError, match=cause):
        imported(neurons, synapses)


def test_depression_whose_first_spike_has_the_whole_weight(wired, imported):
    (projection,) = imported(*wired(RECOVERY, "I += x; x *= 0.75")).projections
    assert (projection.short_term, projection.weight_mv) == (sm.TsodyksMarkram(u=0.25, tau_rec_ms=300), 2)


def test_timed_arrays_and_generators_become_cues_and_sources(b2, group, imported):
    neurons = group(LEAKY, CURRENT)
    rates = b2.TimedArray([5, 40, 5] * b2.Hz, dt=200 * b2.ms)
    private = b2.PoissonGroup(10, "stimulus(t)", namespace={"stimulus": rates})
    given = b2.SpikeGeneratorGroup(2, [0, 1], [10, 30] * b2.ms, period=400 * b2.ms)
    synapses = [b2.Synapses(source, neurons, on_pre="I += 1") for source in (private, given)]
    synapses[0].connect(j="i")
    synapses[1].connect()
    model = imported(neurons, private, given, *synapses, duration_ms=800)
    (cue,), (drive,) = model.protocol.cues, model.input.poisson
    assert (drive.rate_hz, cue.poisson.rate_hz, cue.start_ms, cue.stop_ms) == (5, 35, 200, 400)
    assert model.sources["given"].spikes.time_ms.tolist() == [10, 30, 410, 430]


@pytest.mark.parametrize("term", ["table(t, i)", "table(t, i % 10)", "2 * int(i < 4 and t >= 100 * ms)", "step(t, i)"])
def test_a_stimulus_for_some_neurons_in_its_usual_forms(b2, group, imported, term):
    @b2.implementation("numpy", discard_units=True)
    @b2.check_units(time=b2.second, index=1, result=1)
    def step(time, index):
        return 2.0 * (index < 4) * (time >= 0.1)

    table = b2.TimedArray(np.outer([0, 2], np.arange(10) < 4), dt=100 * b2.ms)
    neurons = group(LEAKY, f"I = {term} : 1")
    model = imported(neurons, namespace={"table": table, "step": step}, duration_ms=300)
    (cue,) = model.protocol.cues
    assert (cue.start_ms, cue.mean.tolist()) == (100, [0.2] * 4 + [0] * 6)


def test_a_sequence_of_patterns_makes_a_cue_for_each_pattern(b2, group, imported):
    patterns = np.random.default_rng(0).uniform(0, 2, (70, 100))
    neurons = group(LEAKY, "I = table(t, i) : 1", size=100)
    namespace = {"table": b2.TimedArray(patterns, dt=10 * b2.ms)}
    model = imported(neurons, namespace=namespace, duration_ms=30)
    for k, pattern in enumerate(patterns[:3]):
        cues = [one for one in model.protocol.cues if one.start_ms <= 10 * k + 5 < one.stop_ms]
        assert model.circuit.mean + sum(one.mean for one in cues) == pytest.approx(pattern / 10)
    with pytest.raises(sm.InputError, match="more than 64 courses"):
        imported(neurons, namespace=namespace, duration_ms=700)


def test_rates_that_take_turns_are_not_added_up_to_one_that_is_too_high(b2, group, imported):
    neurons, trains = group(LEAKY, CURRENT), b2.PoissonGroup(10, "table(t, i)")
    synapses = b2.Synapses(trains, neurons, on_pre="I += 0.1")
    synapses.connect()

    def model_with(lowest_hz):
        rates_hz = lowest_hz + np.random.default_rng(0).uniform(0, 100, (3, 10))
        table = b2.TimedArray(rates_hz * b2.Hz, dt=100 * b2.ms)
        return imported(neurons, trains, synapses, namespace={"table": table}, duration_ms=300)

    assert len(model_with(800).protocol.cues) == 3
    with pytest.raises(sm.InputError, match="more regular than a Poisson process"):
        model_with(1000)


def test_a_rate_is_refused_if_its_terms_are_too_high_only_between_their_own_peaks(b2, group, imported):
    neurons = group(LEAKY, CURRENT)
    trains = b2.PoissonGroup(10, "(600 + 300 * sin(20 * Hz * t) + 300 * cos(20 * Hz * t)) * Hz")
    synapses = b2.Synapses(trains, neurons, on_pre="I += 0.1")
    synapses.connect()
    with pytest.raises(sm.InputError, match=r"more regular than a Poisson process.*1024"):
        imported(neurons, trains, synapses, duration_ms=400)


def test_a_function_that_cannot_be_followed_is_refused_with_the_cause(b2, group, imported):
    @b2.check_units(time=b2.second, result=1)
    def step(time):
        return 1.0 if float(time) > 0.1 else 0.0

    neurons = group("dv/dt = (step(t) - v) / ms : 1")
    with pytest.raises(sm.InputError, match=r"may be random.*@implementation"):
        imported(neurons, namespace={"step": step})
    with pytest.raises(sm.InputError, match=r"the function step.*given arrays.*TypeError"):
        imported(neurons, namespace={"step": b2.implementation("numpy", discard_units=True)(step)})


@pytest.mark.parametrize("threshold", ["2 * v > 2", "v - 1 > 0", "above > 0", "v > 1 and not_refractory"])
def test_a_threshold_in_its_usual_forms(group, imported, threshold):
    neurons = group(LEAKY, CURRENT, "above = v - 1 : 1", threshold=threshold, refractory="t - lastspike < 3 * ms")
    neuron = imported(neurons).neuron
    assert (neuron.v_threshold_mv, neuron.t_ref_ms) == (1, 3)


def test_a_jump_may_say_that_it_is_lost_on_a_refractory_neuron(wired, imported):
    assert imported(*wired(on_pre="v += 0.1 * int(not_refractory_post)")).projections[0].weight_mv == 0.1
    with pytest.raises(sm.InputError, match="depends on the variable not_refractory"):
        imported(*wired(on_pre="I += 0.1 * int(not_refractory_post)"))


def test_two_exponentials_are_one_receptor_only_if_they_cancel_at_first(b2, group, imported):
    def model_with(term, on_pre):
        decays = "dslow/dt = -slow / (5 * ms) : 1\ndfast/dt = -fast / ms : 1"
        neurons = group(f"dv/dt = ({term} - v) / (10 * ms) : 1", decays)
        synapses = b2.Synapses(neurons, neurons, on_pre=on_pre)
        synapses.connect()
        return imported(neurons, synapses)

    with pytest.warns(FileNote, match="200 pF"):
        model = model_with("(slow - fast) * (3 - v)", "slow += 0.1; fast += 0.1")
    assert list(model.receptors.values()) == [sm.Receptor(tau_ms=5, rise_ms=1, reversal_mv=3)]
    assert model.circuit.pathways[0].weights[0, 1] == pytest.approx(0.1 * (5 - 1) / 10)
    apart = model_with("slow - fast", "slow += 0.1; fast += 0.2")
    assert sorted(one.weight_mv for one in apart.projections) == [-0.02, 0.05]


def test_poisson_numbers_are_independent_drives_only_if_they_are_drawn_apart(group, imported):
    def model_with(code):
        neurons = group(LEAKY, CURRENT)
        neurons.run_regularly(code)
        return imported(neurons)

    drives = model_with("v += 0.1 * poisson(0.2); v += 0.1 * poisson(0.2)").circuit.drives
    assert {one.weight_mv[0] for one in drives} == {0.1}
    assert sum(one.rate[0] for one in drives) == pytest.approx(4)
    with pytest.raises(sm.InputError, match="Poisson input that neurons or receptors share"):
        model_with("n = poisson(0.2); v += 0.1 * n; I += n")


def test_a_poisson_input_that_reaches_the_voltage_by_two_ways_is_refused(b2, group, imported):
    neurons = group("dv/dt = (I + slow - v) / (10 * ms) : 1", CURRENT, "dslow/dt = (I - slow) / (50 * ms) : 1")
    with pytest.raises(sm.InputError, match="Poisson input that neurons or receptors share"):
        imported(neurons, b2.PoissonInput(neurons, "I", 100, 5 * b2.Hz, 0.1))


def test_a_poisson_input_is_refused_where_it_is_far_from_poisson(b2, group, imported):
    neurons = group(LEAKY, CURRENT)
    assert imported(neurons, b2.PoissonInput(neurons, "I", 1000, 8 * b2.Hz, 0.1)).input.poisson[0].rate_hz == 8000
    with pytest.raises(sm.InputError, match=r"more regular than a Poisson.*80% of the steps"):
        imported(neurons, b2.PoissonInput(neurons, "I", 1, 8000 * b2.Hz, 0.1))


STDP = "w : 1\ndrecent/dt = -recent / (20 * ms) : 1 (event-driven)", "I += w; recent += 0.5"
SYNAPSES = {
    "long-term plasticity.*w \\+= recent.*freeze": (*STDP, {"on_post": "w += recent"}),
    "stochastic release": ("", "I += int(rand() < 0.5)", {}),
    "stochastic release.*poisson": ("", "I += poisson(1)", {}),
    "depends on the variable that it changes": ("", "v += 0.1 * (1 - v)", {}),
    "depends on the variable v of a neuron": ("", "I += v_pre", {}),
    "other than that of Tsodyks": (PLASTIC["u decays to U"][0], "u += 0.2 * (1 - u); I += u * x; x -= u * x", {}),
    "a weight that decays": ("dw/dt = -w / (9 * ms) : 1 (event-driven)", "I += w", {}),
    "a weight that changes in time": ("", "I += sin(t / ms)", {}),
}
NEURONS = {
    "a current that stops while the neuron is refractory": ((LEAKY, CURRENT + " (unless refractory)"), {}),
    "a threshold that changes.*v > I": ((LEAKY, CURRENT), {"threshold": "v > I"}),
    "a reset to a voltage that changes": ((LEAKY, CURRENT), {"reset": "v -= 1"}),
    "quadratic": (("dv/dt = (v**2 + 1) / ms : 1",), {}),
    "without a leak": (("dv/dt = 1 / ms : 1",), {}),
    "several correlation times": (
        ("dv/dt = (I - v) / ms + xi_1 / ms**0.5 : 1", "dI/dt = -I / ms + xi_2 / ms**0.5 : 1"),
        {},
    ),
    "adaptation through a conductance": (("dv/dt = -(v + I * (v + 1)) / ms : 1", CURRENT), {"reset": "v = 0; I += 1"}),
    "not_refractory": (("dv/dt = (int(not_refractory) - v) / ms : 1",), {}),
    "a threshold other than a voltage above a level": ((LEAKY, CURRENT), {"threshold": "v**2 > 1"}),
    "undefined name tau": (("dv/dt = -v / tau : 1",), {}),
}


@pytest.mark.parametrize("cause", SYNAPSES)
def test_other_synapses_are_refused_by_name(wired, imported, cause):
    model, on_pre, options = SYNAPSES[cause]
    neurons, synapses = wired(model, on_pre, **options)
    synapses.set_states({"w": 1} if "w" in synapses.variables else {})
    with pytest.raises(sm.InputError, match=cause):
        imported(neurons, synapses)


@pytest.mark.parametrize("cause", NEURONS)
def test_other_neurons_are_refused_by_name(group, imported, cause):
    with pytest.raises(sm.InputError, match=cause):
        imported(group(*NEURONS[cause][0], **NEURONS[cause][1]))


def test_gap_junctions_and_network_operations_are_refused(b2, group, imported):
    neurons = group(LEAKY, "I : 1")
    gaps = b2.Synapses(neurons, neurons, "I_post = 0.1 * (v_pre - v_post) : 1 (summed)")
    gaps.connect("i != j")
    with pytest.raises(sm.InputError, match="gap junction"):
        imported(neurons, gaps)
    with pytest.raises(sm.InputError, match="network_operation"):
        imported(neurons, b2.NetworkOperation(lambda: None))


@pytest.mark.slow
def test_frozen_weights_are_those_after_learning_and_the_check_leaves_the_network_alone(b2, wired):
    neurons, synapses = wired(*STDP, on_post="w = clip(w + recent, 0, 1)")
    neurons.drive, neurons.v, monitor = 1.3, "rand()", b2.SpikeMonitor(neurons)
    (network := b2.Network(neurons, synapses, monitor)).run(12 * b2.ms)
    learnt, n_spikes = synapses.w[:].copy(), monitor.num_spikes
    model = sm.from_brian2(network, freeze_weights=True)
    assert model.circuit.pathways[0].weights.sum() == pytest.approx(learnt.sum() / 2)
    assert (network.t / b2.ms, monitor.num_spikes, synapses.w[:].tolist()) == (12, n_spikes, learnt.tolist())
    assert 0 < learnt.mean() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["", "(unless refractory)"])
def test_the_check_passes_the_right_refractory_time_and_fails_the_other(b2, group, imported, monkeypatch, flag):
    neurons = group(f"dv/dt = (1.3 - v) / (20 * ms) + 0.05 * xi / ms**0.5 : 1 {flag}", size=200, refractory=5 * b2.ms)
    model = imported(neurons, check=True)
    assert bool(model.neuron.runs_while_refractory) == (not flag)
    right = assembly.Assembly.model
    wrong = {"neuron.runs_while_refractory": bool(flag)}
    monkeypatch.setattr(assembly.Assembly, "model", lambda *given: right(*given).with_values(wrong))
    with pytest.raises(sm.InputError, match="does not fire as its source does"):
        imported(neurons, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("kick", ["a stimulus", "the initial state"])
def test_a_state_that_must_be_set_going_is_kept(b2, group, imported, kick):
    pulse = "2 * int(t < 40 * ms)" if kick == "a stimulus" else "0"
    neurons = group(
        f"dv/dt = ({pulse} - v + I) / (10 * ms) : 1 (unless refractory)", "dI/dt = -I / (30 * ms) : 1", size=100
    )
    neurons.v, neurons.I = "rand()", 3 * (kick != "a stimulus")
    synapses = b2.Synapses(neurons, neurons, on_pre="I += 0.05")
    synapses.connect(p=0.2)
    with pytest.warns(FileNote, match="start_rate_hz"):
        model = imported(neurons, synapses, check=True)
    assert model.protocol is None
    sustained, silent = (
        sm.simulate_spikes(one, duration_ms=200)[0] for one in (model, model.with_values({"start_rate_hz": 0}))
    )
    assert (len(sustained.neuron) / 20, len(silent.neuron)) == (pytest.approx(model.start_rate_hz, rel=0.1), 0)


@pytest.mark.slow
def test_the_check_runs_a_condition_on_which_the_numpy_target_fails(group, imported):
    neurons = group("dv/dt = (2 * int(t > 100 * ms and t < 300 * ms and i < 5) - v) / (10 * ms) : 1")
    (cue,) = imported(neurons, check=True, duration_ms=400).protocol.cues
    assert cue.stop_ms == 300
