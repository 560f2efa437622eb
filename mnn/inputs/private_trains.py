"""A source's train that reaches one synapse alone is a Poisson drive, and the theories treat it as one."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ...sim.model import Circuit, Pathway
from ...sim.model.drives import Drive
from ...sim.model.pathways import SynapseList


def private_trains(circuit: Circuit) -> np.ndarray:
    """Return a mask over the neurons and then the sources' trains, which is true for trains with a single synapse."""
    n_synapses = np.zeros(circuit.n_units, np.int64)
    for pathway in circuit.pathways if circuit.sources else ():
        n_synapses[circuit.n_neurons :] += (pathway.weights[:, circuit.n_neurons :] != 0).sum(axis=0)
    return n_synapses == 1


def as_drives(circuit: Circuit, is_private: np.ndarray) -> Circuit:
    """Return the circuit with the private trains turned into Poisson drives.

    A neuron's unequal weights of one sign become one drive and a constant input, with the same first three cumulants.
    """
    rates, mean, drives = circuit.with_sources(circuit.each(0.0))[is_private], circuit.mean.copy(), list(circuit.drives)
    for pathway in circuit.pathways:
        weights = sparse.csr_array(pathway.weights[:, is_private])
        for part in (one for one in (weights.maximum(0), weights.minimum(0)) if one.count_nonzero()):
            first, second, third = (part.power(power) @ rates for power in (1, 2, 3))
            size = np.divide(third, second, np.zeros_like(second), where=second > 0)
            rate = np.divide(second, size**2, np.zeros_like(second), where=second > 0)
            drives.append(Drive(pathway.receptor_name, pathway.receptor, rate, size))
            mean += first - rate * size
    pathways = [_without(pathway, is_private) for pathway in circuit.pathways]
    circuit = replace(circuit, mean=mean, drives=tuple(drives), pathways=tuple(pathways))
    if any(abs(one.weights[:, circuit.n_neurons :]).sum() for one in pathways):
        return circuit
    pathways = [replace(one, listed=one.weights[:, : circuit.n_neurons].copy()) for one in pathways]
    return replace(circuit, sources={}, source_rate=np.empty(0), pathways=tuple(pathways))


def _without(pathway: Pathway, is_private: np.ndarray) -> Pathway:
    weights, spread = pathway.weights * ~is_private, pathway.spread
    if sparse.issparse(weights):
        weights = sparse.csr_array(weights)
        weights.eliminate_zeros()
    if spread is not None:
        spread = SynapseList(*(one[~is_private[spread.pre]] for one in spread))
    return replace(pathway, listed=weights, pools=(), spread=spread if spread is not None and len(spread.pre) else None)
