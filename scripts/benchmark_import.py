"""The memory of large imports, and the cost of a fit. Needs Linux, and NEST for its row.

It exits with 1 if a target is missed.
The memory is the peak of the whole process for Brian2, and for NEST its rise over the peak before the import.
"""

import json
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import spikemoments as sm

PEAK = "import json, resource, time\npeak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024\n"
BRIAN2 = """
from brian2 import *
import spikemoments as sm
prefs.codegen.target = "numpy"
cells = NeuronGroup(10_000, "dv/dt = (1.1 - v) / (20 * ms) : 1 (unless refractory)", threshold="v > 1", reset="v = 0",
                    refractory=2 * ms)
synapses = Synapses(cells, cells, "w : 1", on_pre="v += w", delay=1.5 * ms)
synapses.connect(p=0.1)
synapses.w = "0.005 * rand() * (1 - 6 * int(i >= 8000))"
network, before, start = Network(cells, synapses), 0, time.perf_counter()
model = sm.from_brian2(network, check=False)
"""
NEST = """
import nest, spikemoments as sm
cells = nest.Create("iaf_psc_exp", 5000)
nest.Connect(cells, cells, {"rule": "fixed_indegree", "indegree": 200}, {"weight": nest.random.normal(0, 10)})
before, start = peak(), time.perf_counter()
model = sm.from_nest(check=False)
"""
REPORT = "print(json.dumps([model.n_synapses, time.perf_counter() - start, (peak() - before) / 1e9]))"
MOST_RUNS = 10


def memory_is_met(name, script, most_gb):
    ended = subprocess.run([sys.executable, "-c", PEAK + script + REPORT], capture_output=True, text=True, check=True)
    n_synapses, seconds, gigabytes = json.loads(ended.stdout.splitlines()[-1])
    print(f"{name}: {n_synapses:,} synapses in {seconds:.1f} s and {gigabytes:.2f} GB (target: under {most_gb:g})")
    return gigabytes < most_gb


def fit_is_met():
    model = sm.load_model(Path(__file__).parents[1] / "examples/two_rates.toml")
    vary = {f"populations.{name}.input.poisson.0.rate_hz": (4000, 24000) for name in "EI"}
    sm.predict(model, "replay")
    start = time.process_time()
    sm.predict(model, "replay")
    one_run, start = time.process_time() - start, time.process_time()
    found = sm.fit(model, vary, {"populations.E.rate_hz": 5, "populations.I.rate_hz": 15})
    runs = (time.process_time() - start) / one_run
    print(f"The fit took as long as {runs:.1f} runs of replay (target: at most {MOST_RUNS}): {found.n_predictions}")
    return found.reached and runs <= MOST_RUNS


if __name__ == "__main__":
    met = [memory_is_met("Brian2", BRIAN2, 2), not find_spec("nest") or memory_is_met("NEST", NEST, 0.5), fit_is_met()]
    sys.exit(not all(met))
