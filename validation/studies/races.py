"""Pools of neurons that inhibit each other, and so commit to a choice."""

from collections.abc import Sequence

import numpy as np

from ...sim import Cue, Input, Model, Population, Projection, Protocol, Readout, Receptor


def race(
    advantages: Sequence[float],
    *,
    n_pools: int = 2,
    size: int = 20,
    inhibition_mv: float = -40.0,
    excitation_mv: float = 0.0,
    tau_ms: float = 20.0,
    mean: float = 1.0,
    std: float = 1.5,
    cue: float = 0.6,
    read_ms: float = 500.0,
) -> Model:
    """Build a network of pools that inhibit each other, with one condition for each of the `advantages`.

    From time 0 every pool gets the input `cue`, and the first pool gets the condition's advantage on top. Both are in
    mV/ms. The weights are totals: a neuron gets `inhibition_mv` if every neuron of another pool fires once, and
    `excitation_mv` if every other neuron of its own pool does.
    """
    pools = "ABCDEFGH"[:n_pools]
    member = np.repeat(np.eye(n_pools), size, axis=1)
    projections = [
        Projection(
            source=source,
            target=target,
            receptor="synapse",
            probability=1,
            weight_mv=excitation_mv / (size - 1) if source == target else inhibition_mv / size,
        )
        for source in pools
        for target in pools
        if source != target or excitation_mv
    ]
    cues = [Cue(start_ms=0, stop_ms=read_ms, mean=cue + np.outer(advantages, member[0]))]
    return Model(
        populations=dict.fromkeys(pools, Population(size=size)),
        receptors={"synapse": Receptor(tau_ms=tau_ms)},
        projections=tuple(projections),
        input=Input(mean=mean, std=std),
        readout=Readout(weights=member),
        protocol=Protocol(read_ms=np.array([read_ms]), cues=tuple(cues)),
        window_ms=100,
    )
