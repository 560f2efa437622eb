"""The `spectrum` rule in a feedforward network, one layer after the other.

A layer's input does not depend on its own firing. So its spectrum is found once, by passing the spectra of the earlier
layers forward, and each neuron then settles by itself.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...sim.checks import Complexes, Floats, Indices
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..neurons.spectra import LOWEST_CV, WorkingPoint
from ..neurons.tables import SingleNeurons
from ..single_neurons.fixed_point import relax
from . import recurrent_noise
from .frequencies import Grid
from .inverses import Inverses
from .methods import Method
from .network import Cavity, Network
from .passes import SETTLED, Pass, Passes

_MOST_PASSES = 16
_VALUES_AT_ONCE = 500_000


class _Layer(Network):
    """Some neurons of one layer. The earlier layers count as external input, as the sources do."""

    def __init__(self, method: Method, state: Pass, point: WorkingPoint, grid: Grid) -> None:
        neurons = SingleNeurons(point, grid.nodes, shared=False)
        super().__init__(method.circuit, method.connectivity, point, grid, neurons, state.correction)
        self._unit_rates = method.circuit.with_sources(state.point.slopes.rate)

    def unit_rates(self) -> Floats:
        return self._unit_rates

    def _from_outside(self, weights: Floats) -> Floats:
        return weights[self.point.index] ** 2 @ self._unit_rates


class Layered:
    """Corrects the layers in turn. Spectral peaks are widened to those of `lowest_cv`, which saves nodes."""

    def __init__(self, method: Method, lowest_cv: float = LOWEST_CV) -> None:
        self._method, self._lowest_cv, self.passes = method, lowest_cv, Passes(method)

    def corrected(self) -> tuple[Pass, Pass]:
        """Correct each layer in turn, and return the first pass and the last."""
        circuit, connectivity = self._method.circuit, self._method.connectivity
        first = last = self.passes.first(circuit.each(0.0))
        if not len((point := self._point(first)).index):
            return first, last
        grid, earlier = Grid(connectivity.synapses, circuit, point, radius=0.0), list[_Layer]()
        for neurons in connectivity.layers or ():
            if layer := self._layer(last, neurons, grid):
                last = self._settled(last, layer, self._cavity(last, earlier, layer))
            if layer := self._layer(last, neurons, grid):
                earlier.append(layer)
        return first, last

    def _point(self, state: Pass) -> WorkingPoint:
        return WorkingPoint(state.point.mean, state.point.noise, self._method.circuit.neuron, self._lowest_cv)

    def _layer(self, state: Pass, neurons: Indices, grid: Grid) -> _Layer | None:
        """Return the layer that the firing ones among `neurons` make, or None if none fires."""
        point = self._point(state)
        firing = np.flatnonzero(np.isin(point.index, neurons))
        return _Layer(self._method, state, point.of(firing), grid) if len(firing) else None

    def _cavity(self, state: Pass, earlier: Sequence[_Layer], layer: _Layer) -> Cavity:
        circuit, connectivity = layer.circuit, layer.connectivity
        if not circuit.correlation.largest and not any(synapse.has_spread for synapse in layer.synapses):
            spectrum = _input_spectrum(circuit, connectivity, earlier, layer)
            return Cavity(spectrum, 0 * spectrum, 0 * spectrum)
        whole = _Layer(self._method, state, self._point(state), layer.grid)
        places = np.searchsorted(whole.point.index, layer.point.index)
        return Cavity(*(one[:, places] for one in Inverses(whole, np.float32).cavity()))

    def _settled(self, state: Pass, layer: _Layer, cavity: Cavity) -> Pass:
        """Repeat the corrections of one layer until its rates settle.

        A neuron whose rate turns back takes shorter steps from then on. One that never settles counts as limited.
        """
        members, limited, moving = layer.point.index, state.limited.copy(), layer.point.index
        share, last_move = np.ones_like(limited), np.zeros_like(limited)
        tolerance = SETTLED * layer.point.rate.max()
        for _ in range(_MOST_PASSES):
            if (some := self._layer(state, moving, layer.grid)) is None:
                return state._replace(limited=limited)
            moving, places = some.point.index, np.searchsorted(members, some.point.index)
            proposed = recurrent_noise.improved(some, Cavity(*(one[:, places] for one in cavity)), state.correction)
            limited[moving] = proposed.limited[moving]
            correction = state.correction.towards(proposed, share)
            point = relax(self.passes.feedback(correction), state.point.state)
            move = (point.slopes.rate - state.point.slopes.rate) / share
            share[(move * last_move < 0) & (abs(move) > abs(last_move) / 3)] /= 2
            state, last_move, moving = Pass(correction, point, limited), move, moving[abs(move[moving]) > tolerance]
        limited[moving] = 1
        return state


def _input_spectrum(circuit: Circuit, connectivity: Connectivity, earlier: Sequence[_Layer], layer: _Layer) -> Floats:
    """Return the spectrum `[frequency, neuron]` of the layer's input.

    It is a sum over independent noises: the sources' spikes, and each earlier neuron's own noise.
    """
    nodes, n_sources = layer.grid.nodes, len(circuit.source_rate)
    units = np.concatenate([np.arange(circuit.n_neurons, circuit.n_units), *(one.point.index for one in earlier)])
    power = np.hstack([np.tile(circuit.source_rate, (len(nodes), 1)), *(one.own_power for one in earlier)])
    weights = [
        [pathway[np.ix_(one.point.index, units)] for pathway in connectivity.single_weights]
        for one in (*earlier, layer)
    ]
    transfers = [synapse.transfer(nodes)[:, None] for synapse in layer.synapses]
    spectrum = np.empty((len(nodes), len(layer.point.index)))
    at_once = max(_VALUES_AT_ONCE // (circuit.n_neurons * circuit.n_units), 1)
    for start in range(0, len(nodes), at_once):
        part = slice(start, start + at_once)
        # Each earlier neuron's count as a sum over those noises, `[frequency, neuron, noise]`.
        counts = np.zeros((len(nodes[part]), 0, len(units)), np.complex64)
        for one, matrices in zip(earlier, weights, strict=False):
            factors = [[factor[part, :, None].astype(np.complex64) for factor in both] for both in one.delayed_factors]
            coupling = sum((plain + squared * w) * w for (plain, squared), w in zip(factors, matrices, strict=True))
            own, first = _by_noise(coupling, counts, n_sources), n_sources + counts.shape[1]
            own[:, :, first : first + own.shape[1]] = np.eye(own.shape[1])
            counts = np.concatenate([counts, own], axis=1)
        heard = sum(one[part, None].astype(np.complex64) * w for one, w in zip(transfers, weights[-1], strict=True))
        heard = _by_noise(heard, counts, n_sources)
        spectrum[part] = ((heard.real**2 + heard.imag**2) @ power[part, :, None].astype(np.float32))[..., 0]
    return spectrum


def _by_noise(by_unit: Any, counts: Any, n_sources: int) -> Complexes:
    """Convert weights on the units' spikes into weights on the independent noises."""
    found = by_unit[..., n_sources : n_sources + counts.shape[1]] @ counts
    found[..., :n_sources] += by_unit[..., :n_sources]
    return found
