"""What a synapse's time constants and delay mean to the simulators. No other file of theirs reads these fields.

A receptor is a row of low-pass filters, each of area 1, so a weight is all the voltage that a spike delivers.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import checks
from .checks import Floats, Indices
from .model import Circuit, Pathway, Receptor

_JUMP_STEP_MS = 0.1
_CURRENT_STEPS_MS = (0.05, 0.25)
"""The range of the default step that synaptic currents ask for."""
_MOST_DELAY_STEPS = 1e6
_SHORTEST_SHARE = 2 / 3
"""To suit several delays, a step is shortened to no less than this share of what the hardest one alone needs."""


class Shares(NamedTuple):
    """Where the voltage that a receptor holds goes in one step. A receptor without a rise time has only `released`."""

    released: float
    """From the decaying stage to the membrane."""
    handed_on: float = 0.0
    """From the rising stage to the decaying one, where it still is at the end of the step."""
    passed_through: float = 0.0
    """From the rising stage all the way to the membrane."""


class Kernel(NamedTuple):
    """The time course of a receptor, in ms. Both times are 0 where the voltage jumps."""

    rise: float
    decay: float
    reversal_mv: float | None = None
    """Of a conductance."""

    @classmethod
    def of(cls, receptor: Receptor) -> "Kernel":
        return cls(receptor.rise_ms, receptor.tau_ms, receptor.reversal_mv)

    @property
    def jumps(self) -> bool:
        return self.decay == 0

    @property
    def rises(self) -> bool:
        return self.rise > 0

    @property
    def conducts(self) -> bool:
        return self.reversal_mv is not None

    @property
    def mean_lag_ms(self) -> float:
        """How long the voltage of a spike takes to reach the membrane, on average."""
        return self.rise + self.decay

    @property
    def shortest_ms(self) -> float:
        """The shortest time constant of a current."""
        return self.rise if self.rises else self.decay

    @property
    def resolving_step_ms(self) -> float:
        """The longest step that follows a current closely enough for it to be a neuron's only noise.

        A rise that is much shorter than the decay only postpones the current, which `shares` gets right at any step.
        """
        if self.rises:
            return min(self.decay / 10, max(self.rise / 2, self.decay / 40))
        return self.decay / 10

    @property
    def coupling_step_ms(self) -> float:
        """The longest default step for synapses between neurons, whose spikes arrive between two steps."""
        if self.jumps:
            return _JUMP_STEP_MS
        return min(max(self.resolving_step_ms, _CURRENT_STEPS_MS[0]), _CURRENT_STEPS_MS[1])

    def shares(self, dt_ms: float) -> Shares:
        """The exact solution of a current's filters over one step, also where their time constants are equal."""
        released = -math.expm1(-dt_ms / self.decay)
        if not self.rises:
            return Shares(released)
        rises_in_step, gap = dt_ms / self.rise, (self.decay - self.rise) / self.decay
        spread_out = -math.expm1(-rises_in_step * gap) / gap if gap else rises_in_step
        handed_on = math.exp(-dt_ms / self.decay) * spread_out
        return Shares(released, handed_on, -math.expm1(-rises_in_step) - handed_on)

    def constants_ms(self, name: str) -> dict[str, float]:
        """The time constants that `equations` and `on_spike` use, by their names there."""
        times = {f"tau_rise_{name}": self.rise, f"tau_decay_{name}": self.decay}
        return {key: time for key, time in times.items() if time}

    def _variable(self, name: str) -> str:
        """A current or a conductance, divided by the capacitance."""
        return f"g_{name}" if self.conducts else f"I_{name}"

    def membrane_term(self, name: str) -> str:
        """What the receptor adds to dv/dt in Brian2."""
        return f"g_{name} * (E_{name} - v)" if self.conducts else f"I_{name}"

    def equations(self, name: str) -> list[str]:
        """Brian2's equations of the receptor."""
        own, unit = self._variable(name), "hertz" if self.conducts else "volt/second"
        if self.rises:
            return [
                f"d{own}/dt = (x_{name} - {own}) / tau_decay_{name} : {unit}",
                f"dx_{name}/dt = -x_{name} / tau_rise_{name} : {unit}",
            ]
        return [f"d{own}/dt = -{own} / tau_decay_{name} : {unit}"]

    def on_spike(self, name: str, voltage: str, suffix: str = "") -> str:
        """Brian2's statement that delivers the expression `voltage`. In a synapse the `suffix` is "_post"."""
        if self.jumps:
            return f"v{suffix} += {voltage}"
        if self.rises:
            return f"x_{name}{suffix} += {voltage} / tau_rise_{name}"
        return f"{self._variable(name)}{suffix} += {voltage} / tau_decay_{name}"


class Bundle(NamedTuple):
    """The synapses of one pathway that come from the neurons, or those from the sources, in the order of senders."""

    receptor_name: str | None
    kernel: Kernel
    from_sources: bool
    first: Indices
    """The first synapse of each sender, and then their number. The sources' trains are counted from 0 here."""
    post: NDArray[np.int32]
    weight_mv: Floats
    delay: Floats
    """In ms: one number for all synapses, or one for each if they are `spread`."""
    spread: bool

    @property
    def pre(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self.first) - 1, dtype=np.int32), np.diff(self.first))

    @property
    def longest_delay_ms(self) -> float:
        return float(self.delay.max(initial=0.0))

    def delay_in_steps(self, dt_ms: float) -> Floats:
        """A source's spikes keep their exact times. A neuron's wait for the end of their step, and then whole steps."""
        longest = self.longest_delay_ms
        checks.require("delay_ms", longest, longest <= _MOST_DELAY_STEPS * dt_ms, "at most a million time steps")
        return self.delay / dt_ms if self.from_sources else _whole_steps(self.delay, dt_ms)


def bundles_of(circuit: Circuit) -> list[Bundle]:
    """One bundle from the neurons for each pathway, even if it is empty, and one from the sources if they have any."""
    return [
        bundle
        for pathway in circuit.pathways
        for bundle in _bundles(pathway, circuit.n_neurons)
        if len(bundle.post) or not bundle.from_sources
    ]


def _bundles(pathway: Pathway, n_neurons: int) -> Iterator[Bundle]:
    n_units, listed = pathway.weights.shape[1], pathway.spread
    if listed is None:
        by_sender = sparse.csc_array(pathway.weights)
        first, post, weight_mv = by_sender.indptr.astype(np.int64), by_sender.indices, by_sender.data
        delay = np.array([pathway.delay_ms])
    else:
        first, order = sorted_by_sender(listed.pre, n_units)
        post, weight_mv, delay = listed.post[order], listed.weight_mv[order], listed.delay_ms[order]
    for from_sources, edges in ((False, first[: n_neurons + 1]), (True, first[n_neurons:])):
        own = slice(edges[0], edges[-1])
        yield Bundle(
            receptor_name=pathway.receptor_name,
            kernel=Kernel.of(pathway.receptor),
            from_sources=from_sources,
            first=edges - edges[0],
            post=post[own],
            weight_mv=weight_mv[own],
            delay=delay if listed is None else delay[own],
            spread=listed is not None,
        )


def sorted_by_sender(pre: NDArray[np.int32], n_senders: int) -> tuple[Indices, Indices]:
    """The first synapse of each sender once the synapses are sorted, and the order that sorts them."""
    return np.append(0, np.cumsum(np.bincount(pre, minlength=n_senders))), np.argsort(pre, kind="stable")


def _whole_steps(delay: Floats, dt_ms: float | Floats) -> Floats:
    return np.floor(delay / dt_ms + 1e-9)


def step_for_delays(bundles: Sequence[Bundle], longest_ms: float) -> float:
    """The step, up to `longest_ms`, at which the fixed delays between neurons are most nearly right on average.

    A spike waits half a step on average for its step to end. So a delay is right if it is a whole number of steps and
    a half, which spread delays are on average at any step.
    """
    fixed = [one.delay[0] for one in bundles if len(one.post) and not one.from_sources and not one.spread]
    delays = np.unique([delay for delay in fixed if delay >= longest_ms / 2])
    if not len(delays):
        return longest_ms
    exact = delays / (np.ceil(delays / longest_ms - 0.5) + 0.5)
    steps = np.append(exact, np.linspace(longest_ms, _SHORTEST_SHARE * exact.min(), 4000))[:, None]
    errors = abs((_whole_steps(delays, steps) + 0.5) * steps - delays).max(axis=1)
    return float(steps[errors <= errors.min() + 1e-9].max())
