"""The population theories' speed, and `mean-field` against NNMT 1.3. It exits 1 if a target is missed.

    pip install nnmt==1.3.0
    python scripts/benchmark_populations.py    (3 minutes, on one thread)

The two make the same approximation with fixed in-degrees and weights, no refractory time, and Poisson spikes as the
populations' own noise. The negative control has NNMT's inhibition 5% stronger.
"""

import sys
import time
import warnings
from dataclasses import replace

import numba
import numpy as np
from nnmt import network_properties
from nnmt.lif import exp as nnmt
from structured_networks import balanced
from threadpoolctl import threadpool_limits

from spikemoments.mnn import predict
from spikemoments.mnn.mean_field.solver import MeanFieldSolver
from spikemoments.mnn.populations.loop import OMEGA, sizes_of
from spikemoments.mnn.populations.summary import statistics_of
from spikemoments.sim import Population
from spikemoments.validation import simulate
from spikemoments.validation.studies.benchmarks.networks import NEST_RATES_HZ, cuba, microcircuit

RATES_RATIO, SPECTRA_RATIO, AGREEMENT, SAME_COST, GIVEN_COST = 10, 50, 0.01, 1.2, 20
BANDS = np.linspace(0, np.searchsorted(OMEGA, np.pi) - 1, 100).astype(int)
"""NNMT is timed at these 100 of our frequencies, up to 500 Hz. We are timed at all of them."""


def timed(job, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = job()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


class Peer:
    """A microcircuit in NNMT's terms and SI units."""

    def __init__(self, model, inhibition=1.0):
        ensemble, neuron = model.ensemble, model.neuron
        self.sizes = sizes_of(ensemble)
        self.weights, self.in_degrees, self.delays = np.zeros((3, 8, 8))
        self.delays += 1e-3
        named = {(one.target, one.source): one.delay_ms for one in model.projections}
        for link in ensemble.links:
            at, weight = (link.target, link.sender), link.weights.mean() * link.scale / 1000
            self.weights[at], self.in_degrees[at] = weight * (inhibition if weight < 0 else 1), link.in_degrees.mean
            self.delays[at] = named[tuple(ensemble.populations[k] for k in at)] / 1000
        drives = [unit.drives[0] for unit in ensemble.units]
        self.external = {
            "J_ext": np.array([[one.weight_mv / 1000] for one in drives]),
            "K_ext": np.array([[one.rate * 1000 / 8] for one in drives]),
            "nu_ext": np.array([8.0]),
        }
        self.cell = {"V_0_rel": 0.0, "V_th_rel": 0.015, "tau_m": 0.01, "tau_r": neuron.t_ref_ms / 1000, "tau_s": 5e-4}

    def rates(self):
        return nnmt._firing_rates(self.weights, self.in_degrees, **self.cell, **self.external)

    def spectra(self, rates):
        wiring, omegas = (self.weights, self.in_degrees, 0.01), 1000 * OMEGA[BANDS]
        mean, sigma = (moment(rates, *wiring, **self.external) for moment in (nnmt._mean_input, nnmt._std_input))
        transfer = nnmt._transfer_function_shift(mean, sigma, omegas=omegas, **self.cell)
        delays = network_properties._delay_dist_matrix(self.delays, self.delays / 2, "truncated_gaussian", omegas)
        loop = nnmt._effective_connectivity(transfer, delays, *wiring)
        return nnmt._power_spectra(rates, loop, *wiring[:2], self.sizes, 0.01)


def our_rates(model):
    theory = MeanFieldSolver(replace(model).ensemble)
    return theory, theory.fixed_point(theory.uniform_state(0.0))


def our_spectra(theory, point):
    return statistics_of(theory.ensemble, theory.state(point, *theory.linearised(point), 500.0), 500.0)


def agreement(model):
    sizes = {name: one.size for name, one in model.populations.items()}
    fixed = [
        replace(one, n_synapses=None, in_degree=round(one.n_synapses / sizes[one.target]), weight_sd=0.0)
        for one in model.projections
    ]
    model = replace(model, projections=fixed, neuron=replace(model.neuron, t_ref_ms=0.0))
    theory, point = our_rates(model)
    intrinsic = np.tile(point.rate / sizes_of(model.ensemble), (len(OMEGA), 1))
    loop, _ = theory.linearised(point)
    # NNMT does not keep an eigenvalue away from 1, so the propagator is taken without that.
    propagator = np.linalg.inv(np.eye(8) - loop.gain)
    spectra = 1000 * np.einsum("fab,fb->fa", abs(propagator) ** 2, intrinsic)[BANDS]
    errors = []
    for peer in (Peer(model), Peer(model, inhibition=1.05)):
        rates = peer.rates()
        errors.append((abs(1000 * point.rate / rates - 1).max(), abs(spectra / peer.spectra(rates) - 1).max()))
    return errors


def cuba_of(n_neurons):
    """With the in-degrees that it has at 4,000 neurons."""
    model = cuba(0)
    populations = {"E": Population(size=n_neurons * 4 // 5), "I": Population(size=n_neurons // 5)}
    projections = [replace(one, probability=80 / n_neurons) for one in model.projections]
    return replace(model, populations=populations, projections=projections)


def main():
    warnings.simplefilter("ignore")
    numba.set_num_threads(1)
    threadpool_limits(1)
    model = microcircuit(0)
    peer = Peer(model)
    (rates, peer_rates_s), (solved, rates_s) = timed(peer.rates, 3), timed(lambda: our_rates(model), 10)
    (_, peer_spectra_s), (_, spectra_s) = timed(lambda: peer.spectra(rates)), timed(lambda: our_spectra(*solved), 5)
    print(f"rates: {rates_s:.3f} s against {peer_rates_s:.2f}, {peer_rates_s / rates_s:.0f} times")
    print(f"spectra: {spectra_s:.3f} s against {peer_spectra_s:.1f}, {peer_spectra_s / spectra_s:.0f} times")
    print(f"the whole of predict: {timed(lambda: predict(replace(model), 'mean-field'), 3)[1]:.2f} s")
    print(f"NNMT's mean error against NEST: {np.mean(abs(rates / NEST_RATES_HZ - 1)):.1%}")
    same, control = agreement(model)
    print(
        "largest difference in rates and spectra: {:.3%} and {:.3%}; control {:.0%} and {:.0%}".format(*same, *control)
    )
    predict(cuba_of(4000))  # compiles
    small_s, large_s = (timed(lambda n=n: predict(cuba_of(n)))[1] for n in (4000, 4_000_000))
    print(f"replay of CUBA: {small_s:.1f} s at 4,000 neurons, and {large_s:.1f} s at 4 million")
    for n in (4000, 16_000, 64_000):
        simulate(cuba_of(n), duration_s=1, workers=1)  # compiles
        start = time.perf_counter()
        simulate(cuba_of(n), duration_s=10, workers=1)
        print(f"Brian2, 10 s of one wiring of {n:,} neurons: {time.perf_counter() - start:.1f} s")
    given = balanced(0, n_e=8000)
    simulate(given, duration_s=1, workers=1)  # compiles
    start = time.perf_counter()
    simulate(given, duration_s=1, workers=1)
    second_s, given_s = time.perf_counter() - start, timed(lambda: predict(given, "replay"))[1]
    print(f"a given wiring of 10,000 neurons: {given_s:.1f} s, {given_s / second_s:.1f} times a simulated second")
    is_fast = given_s < GIVEN_COST * second_s
    is_fast &= peer_rates_s > RATES_RATIO * rates_s and peer_spectra_s > SPECTRA_RATIO * spectra_s
    return 0 if is_fast and max(same) < AGREEMENT < min(control) and large_s < SAME_COST * small_s else 1


if __name__ == "__main__":
    sys.exit(main())
