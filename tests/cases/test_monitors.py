"""Brian2's monitors and PyNN's blocks, of one population or of several."""

import gc

import brian2 as b2
import neo
import numpy as np
import pytest

from spikemoments.sim import Input, InputError, Model, Population
from spikemoments.validation import measure, validate_recorded

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from Brian2's use of pyparsing

CLOCK = b2.Clock(1 * b2.ms)


def model_of(**sizes):
    populations = {name: Population(size=size) for name, size in sizes.items()}
    return Model(populations=populations, input=Input(mean=1, std=2), window_ms=100)


def group(rates_hz, **name):
    """Regular neurons, which fire 3 ms into each period."""
    threshold = "timestep(t, dt) % period == 3"
    neurons = b2.NeuronGroup(len(rates_hz), "period : integer", threshold=threshold, clock=CLOCK, **name)
    neurons.period = [1000 // rate for rate in rates_hz]
    return neurons


@pytest.fixture
def run(monkeypatch):
    """Runs the groups, and returns a monitor of each of `watched`, which are by default those groups."""
    monkeypatch.setitem(b2.prefs, "codegen.target", "numpy")

    def monitored(*groups, watched=None, duration_ms=1000):
        monitors = [b2.SpikeMonitor(one) for one in watched or groups]
        b2.Network(*groups, *monitors).run(duration_ms * b2.ms)
        return monitors

    return monitored


def checked(model, spikes, **options):
    """The rate of each of the model's neurons that was compared."""
    result = validate_recorded(model, spikes, **options)
    return dict(zip(result.model.covariance_neurons.tolist(), result.measured.rate_hz.round(9), strict=True))


def test_monitors_of_different_neurons_are_one_trial(run):
    whole = group([10] * 4 + [40] * 4)
    for monitors in (run(whole, watched=[whole[:4], whole[4:]]), run(group([10] * 4), group([40] * 4))):
        result = measure(monitors, 100)
        assert (result.trials, result.rate_hz.tolist()) == (1, [10] * 4 + [40] * 4)


def test_monitors_of_the_same_neurons_in_separate_runs_are_trials(run):
    result = measure([*run(group([10, 10])), *run(group([20, 50]))], 100)
    assert (result.trials, result.rate_hz.tolist()) == (2, [15, 30])
    result = measure([one for _ in range(2) for one in run(group([10, 10]), group([40]))], 100)
    assert (result.trials, result.rate_hz.tolist()) == (2, [10, 10, 40])


def test_a_subgroups_monitor_outlives_its_group(run):
    monitors = run(whole := group([10, 10, 40, 40]), watched=[whole[2:]])
    del whole
    gc.collect()
    assert checked(model_of(E=2, I=2), monitors) == {2: 40, 3: 40}


def test_a_shorter_run_does_not_end_where_the_shared_clock_stands(run):
    monitors = [*run(group([50, 50])), *run(group([50, 50]), duration_ms=3000)]
    assert measure(monitors, 100).rate_hz.tolist() == [50, 50]


def test_different_populations_from_separate_runs_are_refused_with_a_remedy_that_works(run):
    first, second = *run(group([10, 10], name="exc")), *run(group([40, 40], name="inh"))
    with pytest.raises(InputError, match="give a dictionary"):
        measure([first, second], 100)
    assert measure({"exc": first, "inh": second}, 100).populations["inh"]["rate_hz"] == 40


def test_the_monitor_of_a_second_population_is_matched_by_name_or_by_size(run):
    assert checked(model_of(E=2, Inh=2), run(group([40, 40], name="inh"))) == {2: 40, 3: 40}
    assert checked(model_of(E=3, I=2), run(group([40, 40]))) == {3: 40, 4: 40}
    whole = group([10, 10, 40, 40])
    assert checked(model_of(E=2, I=2), run(whole, watched=[whole[2:]])) == {2: 40, 3: 40}


def test_a_monitor_that_could_be_of_either_population_is_refused_with_remedies_that_work(run):
    (monitor,) = run(group([40, 40]))
    with pytest.raises(InputError, match=r"the model's are E, I.*dictionary.*--first-id 0"):
        checked(model := model_of(E=2, I=2), monitor)
    assert checked(model, {"I": monitor}) == checked(model, monitor, first_id=-2) == {2: 40, 3: 40}
    assert checked(model, monitor, first_id=0) == {0: 40, 1: 40}


def pynn_block(label, rates_hz, first_cell):
    block = neo.Block(name=label, label=label, size=len(rates_hz))
    for _ in range(2):
        block.segments.append(segment := neo.Segment())
        for index, rate in enumerate(rates_hz):
            marks = {"source_population": label, "source_index": index, "channel_id": first_cell + index}
            segment.spiketrains.append(neo.SpikeTrain(np.arange(3, 1000, 1000 / rate), 1000, "ms", **marks))
    return block


def test_pynns_blocks_are_matched_by_their_labels():
    excitatory, inhibitory, model = pynn_block("E", [10, 10], 1), pynn_block("I", [40, 40], 3), model_of(E=2, I=2)
    assert checked(model, inhibitory) == {2: 40, 3: 40}
    assert checked(model, [inhibitory, excitatory]) == {0: 10, 1: 10, 2: 40, 3: 40}
    assert checked(model_of(E=3, I=2), pynn_block("population1", [40, 40], 4)) == {3: 40, 4: 40}
    assert measure([inhibitory, pynn_block("I", [20, 20], 3)], 100).trials == 4
