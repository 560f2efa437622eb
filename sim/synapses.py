"""The synapses of a circuit as lists by sender, and what their delays mean to the simulators."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import checks
from .checks import Floats, Indices
from .components.receptors import Kernel
from .components.releases import Release
from .model import Circuit, Pathway
from .model.pathways import Pool

_MOST_DELAY_STEPS = 1e6
_SHORTEST_SHARE = 2 / 3
"""To suit several delays, a step is shortened to no less than this share of what the hardest one alone needs."""


class Bundle(NamedTuple):
    """The synapses of one pathway, sorted by sender. The senders are either all neurons or all trains of sources."""

    receptor_name: str | None
    kernel: Kernel
    from_sources: bool
    first: Indices
    """The index of each sender's first synapse, and then the number of synapses. Trains are counted from 0 here."""
    post: NDArray[np.int32]
    weight_mv: Floats
    delay: Floats
    """The delay in ms: one number for all synapses, or one for each if they are `spread`."""
    spread: bool
    release: Release
    pool: Pool | None = None
    """The pool (a uniform all-to-all projection) that this bundle stands for, if any. Each pool has its own bundle.

    If no neuron connects to itself, the listed synapses subtract each neuron's own spikes from the pool's sum.
    """

    @property
    def has_synapses(self) -> bool:
        return bool(len(self.post) or self.pool)

    @property
    def is_relayed(self) -> bool:
        """Whether the fast simulator delivers these spikes with its own code, and not through Brian2's synapses."""
        return self.from_sources or self.pool is not None or self.release.has_state

    @property
    def pre(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self.first) - 1, dtype=np.int32), np.diff(self.first))

    @property
    def longest_delay_ms(self) -> float:
        return float(self.delay.max(initial=0.0))

    def delay_in_steps(self, dt_ms: float) -> Floats:
        """Return the delays in time steps.

        A source's spikes keep their exact times, so their delays may be fractions of a step. A neuron's spikes wait for
        the end of their step and then for whole steps, so their delays are rounded down.
        """
        longest = self.longest_delay_ms
        checks.require("delay_ms", longest, longest <= _MOST_DELAY_STEPS * dt_ms, "at most a million time steps")
        return self.delay / dt_ms if self.from_sources else _whole_steps(self.delay, dt_ms)


def bundles_of(circuit: Circuit) -> list[Bundle]:
    """Return the circuit's synapses as bundles.

    Each pathway has a bundle from the neurons, one from the sources, and one for each of its pools. An empty bundle is
    left out if it `is_relayed`, and is otherwise kept.
    """
    return [
        bundle
        for pathway in circuit.pathways
        for bundle in _bundles(pathway, circuit.n_neurons)
        if bundle.has_synapses or not bundle.is_relayed
    ]


def _bundles(pathway: Pathway, n_neurons: int) -> Iterator[Bundle]:
    n_units, listed = pathway.listed.shape[1], pathway.spread
    if listed is None:
        by_sender = sparse.csc_array(pathway.listed)
        first, post, weight_mv = by_sender.indptr.astype(np.int64), by_sender.indices, by_sender.data
        delay = np.array([pathway.delay_ms])
    else:
        first, order = sorted_by_sender(listed.pre, n_units)
        post, weight_mv, delay = listed.post[order], listed.weight_mv[order], listed.delay_ms[order]
    kind = pathway.receptor_name, Kernel.of(pathway.receptor)
    for from_sources, edges in ((False, first[: n_neurons + 1]), (True, first[n_neurons:])):
        own = slice(edges[0], edges[-1])
        yield Bundle(
            *kind,
            from_sources=from_sources,
            first=edges - edges[0],
            post=post[own],
            weight_mv=weight_mv[own],
            delay=delay if listed is None else delay[own],
            spread=listed is not None,
            release=Release.of(pathway),
        )
    for pool in pathway.pools:
        from_sources = pool.senders.start >= n_neurons
        selves = np.arange(pool.targets.start, pool.targets.stop, dtype=np.int32)[: None if pool.skips_self else 0]
        yield Bundle(
            *kind,
            from_sources=from_sources,
            first=sorted_by_sender(selves, n_units - n_neurons if from_sources else n_neurons)[0],
            post=selves,
            weight_mv=-pool.weight_mv[: len(selves)],
            delay=delay,
            spread=False,
            release=Release.of(pathway),
            pool=pool,
        )


def sorted_by_sender(pre: NDArray[np.int32], n_senders: int) -> tuple[Indices, Indices]:
    """Return the index of each sender's first synapse once the synapses are sorted, and the order that sorts them."""
    return np.append(0, np.cumsum(np.bincount(pre, minlength=n_senders))), np.argsort(pre, kind="stable")


def _whole_steps(delay: Floats, dt_ms: float | Floats) -> Floats:
    return np.floor(delay / dt_ms + 1e-9)


def step_for_delays(bundles: Sequence[Bundle], longest_ms: float) -> float:
    """The step, up to `longest_ms`, at which the fixed delays between neurons are most nearly right on average.

    A spike waits half a step on average for its step to end. So a delay is right if it is a whole number of steps and
    a half, which spread delays are on average at any step.
    """
    fixed = [one.delay[0] for one in bundles if one.has_synapses and not one.from_sources and not one.spread]
    delays = np.unique([delay for delay in fixed if delay >= longest_ms / 2])
    if not len(delays):
        return longest_ms
    exact = delays / (np.ceil(delays / longest_ms - 0.5) + 0.5)
    steps = np.append(exact, np.linspace(longest_ms, _SHORTEST_SHARE * exact.min(), 4000))[:, None]
    errors = abs((_whole_steps(delays, steps) + 0.5) * steps - delays).max(axis=1)
    return float(steps[errors <= errors.min() + 1e-9].max())
