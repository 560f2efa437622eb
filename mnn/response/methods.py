"""Three ways to solve the linear network of the `response` theory: exact, sparse and fast.

"The split" is the approximation of split.py, which needs no inversion. Its "defect" is what it misses of the neurons'
input spectra. K is the effective connectivity of network.py, and a node is a frequency of the grid.
"""

from abc import ABC, abstractmethod

import numpy as np

from ...sim.checks import Complexes, Floats, Indices
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..neurons.spectra import WorkingPoint
from ..neurons.tables import SingleNeurons, Tables, kinds_of
from ..numerics import matrices
from ..results.doubts import Doubt
from ..single_neurons import stability
from ..single_neurons.fixed_point import Feedback, FixedPoint
from ..single_neurons.solution import SecondMoments, independent
from . import fitted_nodes, nyquist
from .collective import Coupling
from .frequencies import MOST_NODES, Grid
from .interpolation import ALLOWED, FLOOR, DefectInterpolation, Error, grid_error
from .inverses import Inverses
from .network import Cavity, Correction, Network
from .probes import Probes
from .sparse_moments import SparseMoments
from .split import Split

Moments = tuple[SecondMoments, tuple[Doubt, ...]]
"""The second moments, and the doubts about them."""

_MOST_SPECTRAL_VALUES = 10_000_000
_LINEAR = Error(rates=1e-2, variances=3e-2)
"""A defect that moves the working point by more than this is measured again at the new one."""
_MOST_CHECKS = 3
_MOST_GRID_ERROR = Error(rates=1e-3, variances=2.5e-3)
"""A grid whose estimated error exceeds this is replaced by the exact method's.

It is half the accuracy that the fast method aims at. Among 260 random networks, those that missed that accuracy on
another grid mostly had an estimate above this limit.
"""


class Method(ABC):
    """A way to solve the linear network. An object follows one solution, and may reuse what earlier passes found."""

    is_direct = False
    """Whether the fixed point is found with dense Jacobians, and to full precision in every pass."""

    def __init__(self, circuit: Circuit, connectivity: Connectivity) -> None:
        self.circuit, self.connectivity = circuit, connectivity
        self.error: dict[str, float] | None = None
        """The estimate that becomes `Prediction.numerical_error`."""

    def linearise(self, fixed: FixedPoint, correction: Correction | None) -> Network | None:
        """Return the network linearised around `fixed`, or None if that has not converged or no neuron fires."""
        if not fixed.converged or not len((point := WorkingPoint(fixed.mean, fixed.noise, self.circuit.neuron)).index):
            return None
        return Network(self.circuit, self.connectivity, point, *self._sampled(point, fixed.slopes.gain), correction)

    @abstractmethod
    def _sampled(self, point: WorkingPoint, gain: Floats) -> tuple[Grid, SingleNeurons]: ...

    @abstractmethod
    def cavity(self, network: Network) -> Cavity: ...

    def refines(self, network: Network) -> bool:
        """Check the settled network, and return whether that improved `cavity`, so that the passes must go on."""
        return False

    def is_stable(self, feedback: Feedback, point: FixedPoint, network: Network | None) -> bool:
        if network is None:
            return point.converged
        return stability.relaxes(feedback.jacobian(point.slopes)) and self.has_no_growing_mode(network)

    @abstractmethod
    def has_no_growing_mode(self, network: Network) -> bool: ...

    @abstractmethod
    def moments(self, network: Network, variance: Floats, stable: bool) -> Moments:
        """Return the second moments of the counts, with any doubts about them.

        `variance` is each neuron's count variance by the formula for a long window. It is used for the silent neurons.
        """

    def readout_moments(self, network: Network, rows: Floats, variance: Floats, stable: bool) -> Moments:
        return self.moments(network, variance, stable)

    def spectra_between(self, network: Network, neurons: Indices) -> Complexes:
        """`[node, neuron, neuron]`: the cross-spectra of a few neurons."""
        return Inverses(network, np.float32).spectra_between(neurons)


class Exact(Method):
    """The reference method, which inverts at every node in every pass, and calculates every neuron's spectra."""

    is_direct = True

    def _sampled(self, point: WorkingPoint, gain: Floats) -> tuple[Grid, SingleNeurons]:
        return _sampled_anew(self.circuit, self.connectivity, point, gain)

    def cavity(self, network: Network) -> Cavity:
        """Invert in single precision, which is ample for a correction and twice as fast."""
        return Inverses(network, np.float32).cavity()

    def has_no_growing_mode(self, network: Network) -> bool:
        return nyquist.passes_nyquist(Inverses(network, np.float64))

    def moments(self, network: Network, variance: Floats, stable: bool) -> Moments:
        return _among_all(network, Inverses(network, np.float64).count_covariance(), variance), ()


class _Splitting(Method):
    """A method that uses the split, with the collective modes of the first working point.

    Unless `exact`, the passes share their grid and their tables.
    """

    def __init__(self, circuit: Circuit, connectivity: Connectivity, exact: bool) -> None:
        super().__init__(circuit, connectivity)
        self._exact, self.radius = exact, 0.0
        """The spectral radius of K at frequency 0. It is found with the modes, unless it was set before."""
        self._coupling: Coupling | None = None
        self._sampling: tuple[Grid, Tables] | None = None
        self._latest: Split | None = None

    def _coupled(self, gain: Floats) -> tuple[Coupling, float]:
        """The coupling, and the spectral radius of K at frequency 0."""
        loop = matrices.scaled_rows(gain, self.connectivity.recurrent)
        return Coupling.of(self.circuit, self.connectivity, gain), self.radius or stability.spectral_radius(loop)

    def take_over(self, other: "_Splitting | None") -> None:
        """Reuse the modes, the grid and the tables that `other` found for the same network under other stimuli."""
        if other is not None:
            self._coupling, self.radius, self._sampling = other._coupling, other.radius, other._sampling

    def _sampled(self, point: WorkingPoint, gain: Floats) -> tuple[Grid, SingleNeurons]:
        if self._coupling is None:
            firing_gain = np.zeros_like(gain)
            firing_gain[point.index] = point.slopes.gain
            self._coupling, self.radius = self._coupled(firing_gain)
        most_nodes = min(MOST_NODES, _MOST_SPECTRAL_VALUES // self.circuit.n_neurons)
        kinds = kinds_of(point)[0] if self.connectivity.is_sparse else point
        grid = Grid(self.connectivity.synapses, self.circuit, kinds, self.radius, most_nodes=most_nodes)
        if self._exact:
            return grid, SingleNeurons(point, grid.nodes, shared=True)
        if self._sampling is None or not self._sampling[0].serves_for(grid):
            self._sampling = grid, Tables(grid.nodes)
        grid, tables = self._sampling
        return grid, SingleNeurons(point, grid.nodes, shared=True, tables=tables)

    def _split(self, network: Network) -> Split:
        assert self._coupling is not None
        if self._latest is None or self._latest.network is not network:
            self._latest = Split(network, self._coupling, self._exact, self._latest)
        return self._latest


class Sparse(_Splitting):
    """The method for a large sparse network. It uses the split alone, and makes no N x N matrix."""

    def cavity(self, network: Network) -> Cavity:
        return self._split(network).cavity()

    def has_no_growing_mode(self, network: Network) -> bool:
        split = self._split(network)
        return split.bulk_radius() < 1 and nyquist.margin_of_modes(split) > 0

    def moments(self, network: Network, variance: Floats, stable: bool) -> Moments:
        if stable:
            return SparseMoments(self._split(network), self.radius).of_all()
        own = network.of_all(network.neurons.count_variance(self.circuit.window_ms))[: len(variance)]
        doubt = Doubt("no_covariances", "An unstable state has no covariances: those given are of independent neurons.")
        return independent(self.circuit, own, is_sparse=True), (doubt,)

    def readout_moments(self, network: Network, rows: Floats, variance: Floats, stable: bool) -> Moments:
        if stable:
            return SparseMoments(self._split(network), self.radius).of_readout(rows)
        return self.moments(network, variance, stable)

    def spectra_between(self, network: Network, neurons: Indices) -> Complexes:
        return SparseMoments(self._split(network), self.radius).spectra_between(neurons)


class Fast(_Splitting):
    """The method for a dense network. It uses the split, corrected by as many inversions as its error calls for."""

    def __init__(self, circuit: Circuit, connectivity: Connectivity) -> None:
        super().__init__(circuit, connectivity, exact=False)
        self._floor, self._of_cavity = FLOOR, Error(0.0, 0.0)
        self.error: dict[str, float] = FLOOR._asdict()
        self._inverts_all = circuit.correlation.matrix is not None  # the split knows shared noise by its factors
        self._defect: tuple[Grid, Floats] | None = None
        """The split's defect on a grid, as the fields of a `Cavity` for all neurons."""
        self._checks_left = _MOST_CHECKS
        self._inverted: Inverses | None = None
        self._samples_anew = False
        """Whether each pass has the grid and the spectra that the exact method would give it."""

    def _sampled(self, point: WorkingPoint, gain: Floats) -> tuple[Grid, SingleNeurons]:
        if self._samples_anew:
            return _sampled_anew(self.circuit, self.connectivity, point, gain)
        return super()._sampled(point, gain)

    def _inverses(self, network: Network) -> Inverses:
        if self._inverted is None or self._inverted.network is not network:
            self._inverted = None  # frees its matrices first
            self._inverted = Inverses(network, np.float32, real_at_zero=True)
        return self._inverted

    def _known_defect(self, network: Network) -> float | Floats:
        if self._defect is None:
            return 0.0
        grid, defect = self._defect
        return (defect if grid is network.grid else grid.at(network.grid.nodes) @ defect)[..., network.point.index]

    def cavity(self, network: Network) -> Cavity:
        if self._inverts_all:
            return self._inverses(network).cavity()
        cavity = self._split(network).cavity()
        return cavity if self._defect is None else Cavity(*(np.array(cavity) + self._known_defect(network)))

    def refines(self, network: Network) -> bool:
        is_refined = self._checks_grid(network) or self._checks_cavity(network)
        self.error = Error(*np.hypot(self._floor, self._of_cavity).tolist())._asdict()
        return is_refined

    def _checks_grid(self, network: Network) -> bool:
        """Estimate the grid's error. If it is too large, change to the exact method's grids and return True."""
        if self._samples_anew:
            return False
        error = grid_error(network, self._split(network).cavity())
        self._samples_anew = error.exceeds(_MOST_GRID_ERROR)
        self._floor = FLOOR if self._samples_anew else Error(*np.hypot(error, FLOOR).tolist())
        return self._samples_anew

    def _checks_cavity(self, network: Network) -> bool:
        """Return whether inversions at a few frequencies change the cavity spectra."""
        if self._inverts_all or not self._checks_left:
            return False
        inversions = DefectInterpolation(network, self._inverses(network), self._split(network).cavity())
        # Frequency 0 does not tell pathways apart, nor see the delays of single synapses.
        fewest = 1 + (len(network.synapses) > 1 or network.synapses[0].has_spread)
        while (last := inversions.add()).exceeds(ALLOWED) or len(inversions.nodes) < fewest:
            if 2 * len(inversions.nodes) > len(network.grid.nodes):
                return self._invert_all()
        unapplied = inversions.effect(inversions.defect - self._known_defect(network))
        if not unapplied.exceeds(ALLOWED):
            self._of_cavity = Error(*np.hypot(last, unapplied).tolist())
            return False
        self._checks_left = self._checks_left - 1 if unapplied.exceeds(_LINEAR) else 0
        if unapplied.exceeds(_LINEAR) and not self._checks_left:
            return self._invert_all()
        self._of_cavity, self._defect = last, (network.grid, network.of_all(inversions.defect))
        return True

    def _invert_all(self) -> bool:
        self._inverts_all, self._of_cavity = True, Error(0.0, 0.0)
        return True

    def loop_bounds(self, feedback: Feedback, point: FixedPoint, network: Network) -> Floats:
        """Return, for each copy of the network, a likely bound on the norms of K and of the rates' Jacobian."""
        by_noise = abs(point.slopes.rate_by_noise) * feedback.received(np.ones_like(point.state))[1]
        by_mean = nyquist.norm_bounds(self._split(network)).reshape(-1, self.connectivity.n_copies).max(axis=0)
        return by_mean + by_noise.reshape(len(by_mean), -1).max(axis=1)

    def is_stable(self, feedback: Feedback, point: FixedPoint, network: Network | None) -> bool:
        if network and not feedback.by_variance and self.loop_bounds(feedback, point, network) < stability.SAFE_RADIUS:
            return True
        return super().is_stable(feedback, point, network)

    def has_no_growing_mode(self, network: Network) -> bool:
        return nyquist.is_clearly_stable(self._split(network)) or nyquist.passes_nyquist(self._inverses(network))

    def moments(self, network: Network, variance: Floats, stable: bool) -> Moments:
        inverses = self._inverses(network)
        fitted = fitted_nodes.count_covariance(self._split(network), inverses) if stable else None
        fitted = fitted or fitted_nodes.Fitted(inverses.count_covariance(), 0.0, 0.0)
        self.error["variances"] += fitted.variance_error
        self.error["correlations"] = fitted.correlation_error
        return _among_all(network, fitted.covariance, variance), ()

    def readout_moments(self, network: Network, rows: Floats, variance: Floats, stable: bool) -> Moments:
        if stable and fitted_nodes.suits(self._inverses(network), len(rows)):
            probes, alone = Probes(self._inverses(network)), variance.copy()
            alone[network.point.index] = network.unexplained_variance()
            added = np.tensordot(network.window_weights, probes.between(rows[:, network.point.index]), 1)
            if probes.solved:
                return SecondMoments(readout_covariance=(rows * alone) @ rows.T + (added + added.T) / 2), ()
        return self.moments(network, variance, stable)


class StackedStimuli(Fast):
    """The passes of several copies of one network, which are checked and completed one by one."""

    def __init__(self, circuit: Circuit, connectivity: Connectivity, single: Fast) -> None:
        super().__init__(circuit, connectivity)
        self._single = single

    def _coupled(self, gain: Floats) -> tuple[Coupling, float]:
        return self._single._coupled(gain.reshape(self.connectivity.n_copies, -1).max(axis=0))

    def refines(self, network: Network) -> bool:
        return False


def _sampled_anew(
    circuit: Circuit, connectivity: Connectivity, point: WorkingPoint, gain: Floats
) -> tuple[Grid, SingleNeurons]:
    radius = stability.rough_radius(gain[:, None] * connectivity.recurrent)
    grid = Grid(connectivity.synapses, circuit, point, radius)
    return grid, SingleNeurons(point, grid.nodes, shared=False)


def _among_all(network: Network, covariance: Floats, variance: Floats) -> SecondMoments:
    """The second moments of all neurons, from the covariance of those that fire."""
    if len(covariance) < len(variance):
        firing, covariance = covariance, np.diag(variance)
        covariance[np.ix_(network.point.index, network.point.index)] = firing
    return SecondMoments.of_all(network.circuit, covariance)
