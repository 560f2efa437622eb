"""The spectra, sensitivities and count variances of many neurons, interpolated from those of a few.

In units of its noise, a neuron is fixed by tau_m, t_ref and two coordinates: its upper bound (the threshold) and the
distance between its bounds. Among neurons with the same tau_m and t_ref, each quantity divided by the rate is smooth in
these coordinates, and is interpolated between Chebyshev points. Neurons that no table covers are calculated directly,
once for each group that is alike.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Flags, Floats, Indices, Numbers
from ...sim.model import LIF
from .sensitivity import Sensitivity, sensitivity
from .spectra import Spectra, WorkingPoint

_ALIKE = 1e-3
"""Neurons whose working points agree to about this relative difference share one calculation."""
_HIGHEST_BOUND, _LEAST_CV = 3.5, 0.2
"""Tables cover only neurons whose upper bound is below `_HIGHEST_BOUND` and whose CV is above `_LEAST_CV`.

With a higher bound a neuron is nearly silent. With a lower CV its spectral peaks move too fast to be interpolated.
"""
_MARGINS = np.array([[0.12], [0.06]])
"""A table's margin around the neurons in each coordinate, so that it still serves after corrections have moved them."""
_TOLERANCE = 2e-3
"""The limit on a table's last Chebyshev coefficients, relative to its largest.

The first coefficients that are left out are some five times smaller.
"""
_NEURONS_A_POINT = 1.5


class _Quantity(NamedTuple):
    """A tabulated quantity. `of` calculates it, as several arrays whose last axis is the neuron.

    Each array scales as the working point's `unit_mv` to the matching entry of `powers`.
    """

    of: Callable[[WorkingPoint, Any], Any]
    powers: tuple[int, ...]


_SPECTRA = _Quantity(WorkingPoint.spectra, (-1, -2, 0))
_SENSITIVITY = _Quantity(sensitivity, (-2, -1, -3, -1))
_COUNT_VARIANCE = _Quantity(lambda point, window_ms: (point.count_variance(window_ms),), (0,))


def kinds_of(point: WorkingPoint) -> tuple[WorkingPoint, Indices]:
    """Group neurons that are alike, and return a working point with one of each kind, and each neuron's kind."""
    sizes = np.log([point.rate, point.unit_mv, point.tau, point.tau + point.t_ref])
    keys = np.round(np.vstack([sizes, np.arcsinh([point.upper, point.lower])]) / _ALIKE)
    _, first, kind = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    return point.of(first), kind.ravel()


def _coordinates(point: WorkingPoint) -> Floats:
    return np.array([np.arcsinh(point.upper / 2), np.log(point.upper - point.lower)])


def _chebyshev(x: Floats, n_terms: int) -> Floats:
    """Return the first `n_terms` Chebyshev polynomials at x, as `[term, x]`."""
    return np.cos(np.arange(n_terms)[:, None] * np.arccos(x))


def _summed(series: Numbers, terms: Floats) -> Numbers:
    """`series @ terms`, without a complex copy of the terms."""
    if np.isrealobj(series):
        return series @ terms
    values = np.empty((len(series), terms.shape[1]), complex)
    values.real, values.imag = series.real.copy() @ terms, series.imag.copy() @ terms
    return values


class _Table:
    """Chebyshev series over a `box` of the two coordinates, from `shape` points, for one tau_m and t_ref."""

    def __init__(self, tau: float, t_ref: float, box: Floats, shape: tuple[int, ...]) -> None:
        self._times, self._shape = (tau, t_ref), shape
        self._centre, self._reach = box.mean(axis=1, keepdims=True), np.diff(box) / 2
        sides = [np.cos(np.pi * (np.arange(n) + 0.5) / n) for n in shape]
        places = np.reshape(np.meshgrid(*sides, indexing="ij"), (2, -1))
        self._to_series = np.linalg.inv(self._terms(places))
        bent, log_width = self._centre + self._reach * places
        upper, unit = 2 * np.sinh(bent), np.exp(-log_width)
        neuron = LIF(tau_m_ms=tau, v_rest_mv=0, v_threshold_mv=1, v_reset_mv=0, t_ref_ms=t_ref)
        self._point = WorkingPoint((1 - upper * unit) / tau, unit**2 / tau, neuron)
        self._series: dict[_Quantity, list[Any]] = {}

    def _terms(self, places: Floats) -> Floats:
        first, second = map(_chebyshev, places, self._shape)
        return (first[:, None] * second).reshape(-1, places.shape[1])

    def series(self, quantity: _Quantity, argument: Any) -> list[Any]:
        if quantity not in self._series:
            point, found = self._point, quantity.of(self._point, argument)
            scales = (point.rate * point.unit_mv**power for power in quantity.powers)
            self._series[quantity] = [one / scale @ self._to_series for one, scale in zip(found, scales, strict=True)]
        return self._series[quantity]

    def tails(self, nodes: Floats) -> Floats:
        """Return, for each coordinate, the spectra's last Chebyshev coefficients relative to the largest."""
        susceptibility, _, power = (abs(one).reshape(-1, *self._shape) for one in self.series(_SPECTRA, nodes))
        return np.max([[one[:, -1].max(), one[..., -1].max()] / one.max() for one in (susceptibility, power)], axis=0)

    def terms_of(self, point: WorkingPoint, coordinates: Floats, among: Flags) -> tuple[Indices, Floats]:
        """Return the neurons of the mask `among` that this table covers, and their Chebyshev terms `[term, neuron]`."""
        places = (coordinates - self._centre) / self._reach
        same = (point.tau == self._times[0]) & (point.t_ref == self._times[1])
        members = np.flatnonzero(among & same & (abs(places) <= 1).all(axis=0))
        return members, self._terms(places[:, members]) if len(members) else np.empty((0, 0))


class Tables:
    """The interpolation tables for one grid of frequencies and one window. They are made as they are needed."""

    def __init__(self, nodes: Floats) -> None:
        self._nodes = nodes
        self._tables: list[_Table] = []
        self._too_rough: set[complex] = set()

    def covering(self, point: WorkingPoint) -> Iterator[tuple[_Table, Indices, Floats]]:
        """Yield tables, each with the neurons that it covers and their Chebyshev terms.

        No neuron is in two tables, and some may be in none.
        """
        coordinates, times = _coordinates(point), point.tau + 1j * point.t_ref
        left = (point.upper < _HIGHEST_BOUND) & (point.cv_squared > _LEAST_CV**2)

        def new_tables() -> Iterator[_Table]:
            for key, count in zip(*np.unique(times[left], return_counts=True), strict=True):
                is_worth_trying = count > 10 and key not in self._too_rough
                if is_worth_trying and (table := self._made(key, coordinates[:, left & (times == key)])):
                    self._tables.append(table)
                    yield table

        for tables in (tuple(self._tables), new_tables()):
            for table in tables:
                members, terms = table.terms_of(point, coordinates, left)
                if len(members):
                    left[members] = False
                    yield table, members, terms

    def _made(self, times: complex, coordinates: Floats) -> _Table | None:
        """Make a table that covers these coordinates, or return None if calculating each neuron is less work."""
        box = np.column_stack([coordinates.min(axis=1), coordinates.max(axis=1)]) + _MARGINS * [-1, 1]
        shape = np.ceil(np.diff(box)[:, 0] * [4.0, 3.0] + [3.0, 2.3]).astype(int)
        n_kinds = len(np.unique(np.round(coordinates[0] / _ALIKE) + 1j * np.round(coordinates[1] / _ALIKE)))
        while _NEURONS_A_POINT * shape.prod() < n_kinds:
            table = _Table(times.real, times.imag, box, tuple(shape))
            if not (rough := table.tails(self._nodes) > _TOLERANCE).any():
                return table
            shape += rough * (shape // 2)
            if _NEURONS_A_POINT * shape.prod() >= n_kinds:
                self._too_rough.add(times)
        return None


class SingleNeurons:
    """The spectra, sensitivities and count variances of a working point's neurons, at the frequencies `nodes`.

    They are interpolated where the `tables` cover a neuron. If `shared`, the other neurons share one calculation
    wherever they are alike. Otherwise each is calculated on its own.
    """

    def __init__(self, point: WorkingPoint, nodes: Floats, shared: bool, tables: Tables | None = None) -> None:
        self._point, self._nodes = point, nodes
        self._tabulated = list(tables.covering(point)) if tables else []
        is_left = np.ones(len(point.rate), bool)
        for _, members, _ in self._tabulated:
            is_left[members] = False
        self._rest = np.flatnonzero(is_left)
        self._kinds = kinds_of(point.of(self._rest)) if shared and len(self._rest) else None

    @cached_property
    def spectra(self) -> Spectra:
        return Spectra(*self._values(_SPECTRA, self._nodes))

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return Sensitivity(*self._values(_SENSITIVITY, self._nodes))

    def count_variance(self, window_ms: float) -> Floats:
        return np.maximum(self._values(_COUNT_VARIANCE, window_ms)[0], 0.0)

    def _values(self, quantity: _Quantity, argument: Any) -> list[Any]:
        point, parts = self._point, []
        for table, members, terms in self._tabulated:
            scales = (point.rate[members] * point.unit_mv[members] ** power for power in quantity.powers)
            series = table.series(quantity, argument)
            parts.append([_summed(one, terms * scale) for one, scale in zip(series, scales, strict=True)])
        if self._kinds is not None:
            parts.append([one[..., self._kinds[1]] for one in quantity.of(self._kinds[0], argument)])
        elif len(self._rest):
            parts.append(list(quantity.of(point.of(self._rest) if self._tabulated else point, argument)))
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(np.concatenate([*(members for _, members, _ in self._tabulated), self._rest]))
        return [np.concatenate(pieces, axis=-1).take(order, axis=-1) for pieces in zip(*parts, strict=True)]
