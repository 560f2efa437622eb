"""The CUBA network (Brette et al. 2007) is built in Brian2, imported, and its `replay` theory is checked on spikes."""

import sys

import brian2 as b2

import spikemoments as sm

QUICK = "--quick" in sys.argv
N = 800 if QUICK else 4000
N_EXCITATORY = N * 4 // 5

b2.prefs.codegen.target = "numpy"  # the import runs the network only briefly, so compiling would not pay
b2.seed(1)
membrane = """
dv/dt = (-49*mV - v + excitation + inhibition) / (20*ms) : volt (unless refractory)
dexcitation/dt = -excitation / (5*ms) : volt
dinhibition/dt = -inhibition / (10*ms) : volt
"""
cells = b2.NeuronGroup(N, membrane, "exact", threshold="v > -50*mV", reset="v = -60*mV", refractory=5 * b2.ms)
cells.v = "(-60 + 10 * rand()) * mV"
excitatory = b2.Subgroup(cells, 0, N_EXCITATORY, name="E")
inhibitory = b2.Subgroup(cells, N_EXCITATORY, N, name="I")
synapses = [
    b2.Synapses(excitatory, cells, on_pre="excitation += 1.62*mV"),
    b2.Synapses(inhibitory, cells, on_pre="inhibition -= 9*mV"),
]
for one in synapses:
    one.connect(p=80 / N)

# With as_rules, the model has the probability of a synapse in place of the list that Brian2 drew.
model = sm.from_brian2(b2.Network(cells, *synapses), as_rules=True)
result = sm.validate(model, duration_s=10 if QUICK else None)
print(result)
result.plot("activity").savefig("cuba_from_brian2.png")
