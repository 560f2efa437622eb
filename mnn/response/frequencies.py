"""Where to sample a network's spectra, and how to integrate over those samples."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs.drive import events_of
from ..inputs.synapses import Synapse
from ..neurons.spectra import WorkingPoint
from ..numerics.splines import Spline

MOST_NODES = 400
_HARMONICS = np.arange(1, 5)[:, None]
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(5)


class Grid:
    """Angular frequencies (rad/ms), dense near 0 and around the firing rates of regular neurons.

    The first node stands for 0. Between nodes a spectrum is a cubic spline, and beyond the last it is flat.
    """

    def __init__(
        self,
        synapses: Sequence[Synapse],
        circuit: Circuit,
        point: WorkingPoint,
        radius: float,
        fineness: float = 1.0,
        most_nodes: int = MOST_NODES,
    ) -> None:
        drives = [events.filter for events in events_of(circuit)]
        lags = [one.filter.duration_ms + one.long_delay_ms for one in synapses] + [one.duration_ms for one in drives]
        self._first_step = 0.3 * np.clip(1 - radius, 0.02, 1.0) / max(float(point.tau.max()), *lags)
        currents = [one for one in (*drives, *(synapse.filter for synapse in synapses)) if not one.jumps]
        tops = [min(30 / one.decay_ms, 1e4) for one in currents]
        top = max(200 / float(point.tau.min()), 50 / circuit.window_ms, *tops)
        self.long_delay_ms = max(1e-9, *(one.long_delay_ms for one in synapses))
        self._knee = 30 / float(point.tau.min())
        # A renewal spectrum has poles at 2 pi k rate, a distance 2 pi^2 k^2 CV^2 rate off the axis.
        regular = point.cv_squared < 0.3
        self._peaks = 2 * np.pi * _HARMONICS * point.rate[regular]
        widths = np.pi * _HARMONICS * self._peaks * point.widened_cv_squared[regular]
        self._squared_widths = widths**2
        self._delay_step = 0.7 * np.clip(1 - radius, 0.2, 1.0) / self.long_delay_ms
        self.resolved = True
        while len(nodes := self._march(top, fineness)) > most_nodes * max(fineness, 1):
            fineness /= 1.5
            self.resolved = False
        self.nodes = nodes
        self.nodes[0] = 0.02 * nodes[1]

    @cached_property
    def _spline(self) -> Spline:
        return Spline(np.concatenate([[0.0], self._warp(self.nodes[1:])]), starts_flat=True)

    def at(self, omega: Floats) -> Floats:
        """`at(omega) @ f(nodes)` is f at each omega."""
        return self._spline.at(self._warp(np.minimum(omega, self.nodes[-1])))

    def serves_for(self, other: "Grid") -> bool:
        """Whether its steps are nowhere much longer than the other's."""
        places = np.interp(other.nodes[other.nodes <= self.nodes[-1]], self.nodes, np.arange(len(self.nodes)))
        return self.resolved == other.resolved and bool(np.diff(places).min() > 0.75)

    def _march(self, top: float, fineness: float) -> Floats:
        nodes = [0.0]
        while (omega := nodes[-1]) < top:
            step = max(self._first_step, omega * min(0.3 * max(omega / self._knee, 1), 1.0))
            if self._peaks.size:
                step = min(step, 0.55 * ((self._peaks - omega) ** 2 + self._squared_widths).min() ** 0.5)
            step = min(step, self._delay_step * max(omega / self._knee, 1) ** 2 + 0.02 * omega)
            nodes.append(omega + step / fineness)
        return np.array(nodes)

    def _warp(self, omega: Floats) -> Floats:
        return np.arcsinh(omega / (3 * self._first_step))

    def _panels(self, extra_edges: Floats) -> tuple[Floats, Floats]:
        edges = np.unique(np.concatenate([[0.0], self.nodes[1:], extra_edges[extra_edges < self.nodes[-1]]]))
        half = np.diff(edges)[:, None] / 2
        return (edges[:-1, None] + half * (1 + _GAUSS_NODES)).ravel(), (half * _GAUSS_WEIGHTS).ravel()

    @cached_property
    def weights(self) -> Floats:
        """`weights @ f(nodes)` is the integral of f dw / pi from 0 to the last node."""
        omega, weights = self._panels(np.empty(0))
        return self._spline.summed(self._warp(omega), weights) / np.pi

    def window_weights(self, window_ms: float) -> Floats:
        """`weights @ C(nodes)` is the covariance of counts in a window, for a cross-spectrum C.

        That is the integral of C 4 sin^2(w T / 2) / w^2 dw / pi. The oscillation is followed until it is
        far faster than anything in C, and is then faded out.
        """
        fade = min(600 / window_ms, self.nodes[-1] / 2)
        omega, weights = self._panels(np.arange(0, 2 * fade, 2 / window_ms))
        window = 2 * (1 - np.cos(omega * window_ms) * np.exp(-((omega / fade) ** 6))) / omega**2
        result = self._spline.summed(self._warp(omega), weights * window) / np.pi
        result[-1] += 2 / (np.pi * self.nodes[-1])
        return result
