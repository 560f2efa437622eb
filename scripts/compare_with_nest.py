"""Our simulator against NEST's `iaf_psc_exp`, `iaf_psc_alpha`, `iaf_cond_exp` and `tsodyks2_synapse`, on one wiring.

    pip install nest-simulator
    python scripts/compare_with_nest.py [CASE ...]    (about 3 minutes each)

The target is 2% in the mean rate of each population. The negative control is our simulation with the two receptors'
time constants exchanged, or for plastic synapses with static ones of their first strength. It must miss that. NEST runs
at 0.025 ms, since its spikes are bound to the grid.
"""

import sys
from dataclasses import replace

import nest
import numpy as np

from spikemoments.sim import LIF, Input, Model, Poisson, Population, Projection, Receptor, simulate_spikes

TOLERANCE, BURN_IN_MS, DURATION_MS, NEST_STEP_MS = 0.02, 500.0, 50_000.0, 0.025
SIZES, TAU_M_MS = {"E": 160, "I": 40}, {"E": 20.0, "I": 10.0}
SYNAPSE_MS, DELAY_MS = {"E": 1.5, "I": 5.0}, {"E": 2.0, "I": 0.8}
DRIVE_HZ = {"E": 5200.0, "I": 9000.0}
CELL = {"C_m": 250.0, "t_ref": 2.0, "E_L": -70.0, "V_th": -52.0, "V_reset": -62.0}
NEURONS = ("iaf_psc_exp", "iaf_psc_alpha", "iaf_cond_exp")
PLASTIC = {
    "depressing": {"u": 0.5, "tau_rec_ms": 300.0, "tau_facil_ms": 0.0},
    "facilitating": {"u": 0.1, "tau_rec_ms": 50.0, "tau_facil_ms": 400.0},
}
"""In these cases the neuron is `iaf_psc_exp`, and all its synapses have this plasticity."""
REVERSAL_MV = {"E": 0.0, "I": -80.0}


def peaks(neuron, seed):
    """The drive's weight, and the `[target, source]` weights from each population, in pA or nS as NEST takes them.

    An alpha current lasts longer, so it is smaller.
    """
    rng, scale = np.random.default_rng(seed), 1 / np.e if neuron == "iaf_psc_alpha" else 1.0
    connected = {name: rng.random((sum(SIZES.values()), size)) < 0.15 for name, size in SIZES.items()}
    drive, excitatory, inhibitory = (0.7, 1.0, -5.0) if neuron == "iaf_cond_exp" else (35, 50, -90)
    if neuron in PLASTIC:
        excitatory, inhibitory = 2 * excitatory, 8 * inhibitory
    return drive * scale, {"E": excitatory * scale * connected["E"], "I": inhibitory * scale * connected["I"]}


def our_model(neuron, drive, matrices):
    conducts = neuron == "iaf_cond_exp"

    def weight(value):
        return {"weight_ns": abs(value)} if conducts else {"weight_pa": value}

    return Model(
        neuron=LIF(
            c_m_pf=CELL["C_m"],
            t_ref_ms=CELL["t_ref"],
            v_rest_mv=CELL["E_L"],
            v_threshold_mv=CELL["V_th"],
            v_reset_mv=CELL["V_reset"],
        ),
        populations={
            name: Population(
                size=size,
                neuron={"tau_m_ms": TAU_M_MS[name]},
                input=Input(poisson=[Poisson(rate_hz=DRIVE_HZ[name], receptor="E", **weight(drive))]),
            )
            for name, size in SIZES.items()
        },
        receptors={
            name: Receptor(
                tau_ms=tau,
                rise_ms=tau if neuron == "iaf_psc_alpha" else 0,
                reversal_mv=REVERSAL_MV[name] if conducts else None,
            )
            for name, tau in SYNAPSE_MS.items()
        },
        projections=[
            Projection(
                source=name,
                target=list(SIZES),
                receptor=name,
                delay_ms=DELAY_MS[name],
                short_term=PLASTIC.get(neuron),
                **weight(weights),
            )
            for name, weights in matrices.items()
        ],
    )


def control_for(model):
    if model.projections[0].short_term is not None:
        static = [replace(one, weight_pa=one.weight * one.short_term.u, short_term=None) for one in model.projections]
        return replace(model, projections=static)
    other = {name: model.receptors[source] for name, source in ("EI", "IE")}
    exchanged = {name: replace(one, reversal_mv=model.receptors[name].reversal_mv) for name, one in other.items()}
    return replace(model, receptors=exchanged)


def our_rates_hz(model, seed):
    (spikes,) = simulate_spikes(model, duration_ms=DURATION_MS, seed=seed)
    rate_hz = spikes.counts(DURATION_MS)[0] * 1000 / DURATION_MS
    return np.array([rate_hz[neurons].mean() for neurons in model.population_slices.values()])


def nest_rates_hz(neuron, drive, matrices, seed):
    nest.ResetKernel()
    nest.set(resolution=NEST_STEP_MS, rng_seed=seed)
    synapses = {"tau_syn_ex": SYNAPSE_MS["E"], "tau_syn_in": SYNAPSE_MS["I"]}
    leaks = {name: {"tau_m": tau} for name, tau in TAU_M_MS.items()}
    if neuron == "iaf_cond_exp":
        synapses |= {"E_ex": REVERSAL_MV["E"], "E_in": REVERSAL_MV["I"]}
        leaks = {name: {"g_L": CELL["C_m"] / tau} for name, tau in TAU_M_MS.items()}
    cells = {
        name: nest.Create("iaf_psc_exp" if neuron in PLASTIC else neuron, n, CELL | synapses | leaks[name])
        for name, n in SIZES.items()
    }
    ids, recorders = np.concatenate([group.tolist() for group in cells.values()]), []
    for name, group in cells.items():
        nest.Connect(
            nest.Create("poisson_generator", params={"rate": DRIVE_HZ[name]}), group, syn_spec={"weight": drive}
        )
        post, pre = np.nonzero(matrices[name])
        synapse = {"weight": matrices[name][post, pre], "delay": np.full(len(pre), DELAY_MS[name])}
        if rule := PLASTIC.get(neuron):
            constants = {"U": rule["u"], "u": rule["u"], "tau_rec": rule["tau_rec_ms"], "tau_fac": rule["tau_facil_ms"]}
            synapse |= {"synapse_model": "tsodyks2_synapse", **constants}
        nest.Connect(np.array(group.tolist())[pre], ids[post], "one_to_one", synapse)
        recorders.append(nest.Create("spike_recorder", params={"start": BURN_IN_MS}))
        nest.Connect(group, recorders[-1])
    nest.Simulate(BURN_IN_MS + DURATION_MS)
    return np.array([one.n_events for one in recorders]) / list(SIZES.values()) * 1000 / DURATION_MS


def main():
    nest.verbosity, met = nest.VerbosityLevel.ERROR, True
    print("| Case | Seed | Population | NEST (Hz) | Ours (Hz) | Difference | Control |\n" + "|---" * 7 + "|")
    for neuron in sys.argv[1:] or (*NEURONS, *PLASTIC):
        for seed in (1, 2):
            wiring = peaks(neuron, seed)
            model = our_model(neuron, *wiring)
            ours, control = (our_rates_hz(one, seed) for one in (model, control_for(model)))
            rates = nest_rates_hz(neuron, *wiring, seed), ours, control
            for name, theirs, ours, control in zip(SIZES, *rates, strict=True):
                error, missed = ours / theirs - 1, control / theirs - 1
                met &= abs(error) < TOLERANCE < abs(missed)
                cells = f"{theirs:.2f} | {ours:.2f} | {error:+.2%} | {missed:+.0%}"
                print(f"| `{neuron}` | {seed} | {name} | {cells} |", flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
