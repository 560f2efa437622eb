"""The decision network of Wang (2002), with the parameters of Brian2's example of it."""

from collections.abc import Sequence

import numpy as np

from ....sim import LIF, Cue, Input, Model, Poisson, Population, Projection, Protocol, Readout, Receptor
from ....sim.model.protocol import CueNoise

COHERENCES = (0.0, 0.032, 0.064, 0.128, 0.256)
ONSET_MS, END_MS = 1000.0, 3000.0
_PUBLISHED_SIZES = (240, 1120, 400)
_ONTO_EXCITATORY = {"external": 2.1, "ampa": 0.05, "nmda": 0.165, "gaba": 1.3}
_ONTO_INHIBITORY = {"external": 1.62, "ampa": 0.04, "nmda": 0.13, "gaba": 1.0}
"""Conductances in nS, for 1,600 excitatory and 400 inhibitory senders."""


def wang_network(
    coherences: Sequence[float] = COHERENCES, sizes: tuple[int, int, int] = _PUBLISHED_SIZES, potentiation: float = 1.7
) -> Model:
    """Build the network, with one condition for each of the `coherences`.

    `sizes` are the numbers of neurons in each of the two selective pools, in the remaining excitatory population, and
    in the inhibitory one. Excitatory weights within a pool are `potentiation` times the baseline. Those onto a pool
    from the other excitatory neurons are weaker, so that the total stays the same.
    """
    n_pool, n_rest, n_inhibitory = sizes
    n_excitatory = 2 * n_pool + n_rest
    depression = 1 - (potentiation - 1) * n_pool / (n_excitatory - n_pool)
    projections = []
    for target in ("A", "B", "rest", "I"):
        conductances = _ONTO_INHIBITORY if target == "I" else _ONTO_EXCITATORY
        for source in ("A", "B", "rest"):
            factor = 1 if target in ("rest", "I") else potentiation if source == target else depression
            for receptor in ("ampa", "nmda"):
                projections.append(
                    _all_to_all(source, target, receptor, factor * conductances[receptor] * 1600 / n_excitatory)
                )
        projections.append(_all_to_all("I", target, "gaba", conductances["gaba"] * 400 / n_inhibitory))
    fast_spiking = {"tau_m_ms": 10, "c_m_pf": 200, "t_ref_ms": 1}
    return Model(
        neuron=LIF(tau_m_ms=20, c_m_pf=500, v_rest_mv=-70, v_threshold_mv=-50, v_reset_mv=-55, t_ref_ms=2),
        input=Input(poisson=(_drive(2400, _ONTO_EXCITATORY),)),
        populations={
            "A": Population(size=n_pool),
            "B": Population(size=n_pool),
            "rest": Population(size=n_rest),
            "I": Population(size=n_inhibitory, neuron=fast_spiking, input={"poisson": _drive(2400, _ONTO_INHIBITORY)}),
        },
        receptors={
            "ampa": Receptor(tau_ms=2, reversal_mv=0),
            "nmda": Receptor(tau_ms=100, rise_ms=2, reversal_mv=0, saturation_per_ms=0.5, magnesium_mm=1),
            "gaba": Receptor(tau_ms=5, reversal_mv=-70),
        },
        projections=tuple(projections),
        readout=Readout(populations=("A", "B"), bound_hz=15, bound_window_ms=50, bound_start_ms=ONSET_MS),
        protocol=Protocol(
            read_ms=np.array([ONSET_MS, ONSET_MS + 500, END_MS]),
            cues=tuple(_stimulus(pool, sign * np.array(coherences)) for pool, sign in (("A", 1), ("B", -1))),
        ),
        window_ms=250,
    )


def _all_to_all(source: str, target: str, receptor: str, weight_ns: float) -> Projection:
    return Projection(
        source=source, target=target, receptor=receptor, weight_ns=weight_ns, probability=1, autapses=True, delay_ms=0.5
    )


def _drive(rate_hz: np.ndarray | float, conductances: dict[str, float]) -> Poisson:
    return Poisson(rate_hz=rate_hz, weight_ns=conductances["external"], receptor="ampa")


def _stimulus(pool: str, coherences: np.ndarray) -> Cue:
    drive = _drive(40 * (1 + coherences[:, None]), _ONTO_EXCITATORY)
    return Cue(start_ms=ONSET_MS, stop_ms=END_MS, population=pool, poisson=drive, noise=CueNoise(sd=4, every_ms=50))
