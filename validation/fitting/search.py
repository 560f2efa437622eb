"""The search for parameters that reach targets.

The search works on "places": each key's position between its bounds, from 0 to 1. A "miss" is the signed error of a
measure against its target. It is close to the logarithm of their ratio, and so to the relative error when it is small.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from ...mnn import Theory
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.model import Model
from .parameters import Outcome, outcome_of, samples

_LINEAR_BELOW = 0.05
"""A miss is logarithmic in the measure, but turns linear where the measure is below this share of its target."""
_UNIT_OF_ZERO = 0.1
"""For a target of 0, the miss is the measure divided by this."""
_NO_VALUE = 10.0
"""The miss at a point that has no prediction."""
_PULL = 1e-3
"""The weight of a weak penalty on the distance from the start, which chooses among points that are equally good."""
_STARTS_A_KEY = 8
_MOST_CORRECTIONS = 8
_DIFFERENCE, _SAMPLED_DIFFERENCE = 1e-3, 0.03
"""The steps for finite differences, as shares of a key's range. A theory that samples takes the longer one."""


class Point(NamedTuple):
    """A theory's prediction at one set of places, and how far it is from the targets."""

    places: Floats
    theory: Theory
    outcome: Outcome | None
    """The prediction, or None if the values make an invalid model or one that the theory refuses."""
    misses: Floats
    """The miss of each target."""
    noise: Floats
    """The theory's sampling error in each miss."""

    @property
    def size(self) -> float:
        return float(np.linalg.norm(self.misses))

    def is_within(self, tolerance: float, n_errors: float) -> bool:
        """Whether every miss is within the tolerance, or within `n_errors` of its standard errors."""
        return bool(np.all(abs(self.misses) <= np.maximum(tolerance, n_errors * self.noise)))


class Search:
    """Evaluates theories at points within the bounds, and searches for the point that meets the targets.

    Each point is predicted only once by each theory. `report` is called with each new `Point`.
    """

    def __init__(
        self,
        model: Model,
        bounds: Mapping[str, tuple[float, float]],
        targets: Mapping[str, float],
        tolerance: float,
        report: Callable[[Point], None],
    ) -> None:
        self._model, self._keys, self._targets, self.tolerance = model, list(bounds), targets, tolerance
        self._lowest, self._highest = np.transpose(list(bounds.values()))
        self._wanted = np.array(list(targets.values()))
        self._known: dict[tuple[str, bytes], Point] = {}
        self._report, self.n_predictions = report, Counter[str]()

    def places_of(self, values: Floats) -> Floats:
        return np.clip((values - self._lowest) / (self._highest - self._lowest), 0, 1)

    def values_at(self, places: Floats) -> dict[str, float]:
        """Return each key's value at these places, rounded to ten digits to keep the fitted model file readable."""
        values = self._lowest + places * (self._highest - self._lowest)
        return {key: float(f"{value:.10g}") for key, value in zip(self._keys, values, strict=True)}

    def model_at(self, places: Floats) -> Model:
        return self._model.with_values(self.values_at(places))

    def _misses(self, values: Floats) -> Floats:
        scale = _LINEAR_BELOW * np.where(self._wanted, abs(self._wanted), 1)
        by_ratio = np.arcsinh(values / scale) - np.arcsinh(self._wanted / scale)
        return np.nan_to_num(np.where(self._wanted, by_ratio, values / _UNIT_OF_ZERO), nan=_NO_VALUE).clip(-99, 99)

    def point(self, theory: Theory, places: Floats) -> Point:
        if (key := (theory.name, places.tobytes())) not in self._known:
            try:
                outcome = outcome_of(self.model_at(places), theory)
            except InputError:
                outcome = None
            is_solved = outcome is not None and outcome.converged
            values = np.array(
                [outcome.measures.get(name, np.nan) if outcome and is_solved else np.nan for name in self._targets]
            )
            errors = np.nan_to_num([outcome.errors.get(name, 0.0) if outcome else 0.0 for name in self._targets])
            noise = abs(self._misses(self._wanted + errors))
            self._known[key] = Point(places.copy(), theory, outcome, self._misses(values), noise)
            self.n_predictions[theory.name] += 1
            self._report(self._known[key])
        return self._known[key]

    def slopes(self, theory: Theory, places: Floats) -> Floats:
        """Return the derivatives of the misses with respect to the places, as `[target, key]`.

        They are one-sided differences toward the middle of the bounds, so that no step leaves the bounds.
        """
        size = _SAMPLED_DIFFERENCE if samples(theory) else _DIFFERENCE
        steps, here = np.diag(np.where(places < 0.5, size, -size)), self.point(theory, places).misses
        return np.transpose([(self.point(theory, places + step).misses - here) / step.sum() for step in steps])

    def _least_squares(
        self, misses: Callable[[Floats], Floats], slopes: Callable[[Floats], Floats], start: Floats, most: int
    ) -> Floats:
        """Return the places that minimise the squared misses, after at most `most` evaluations of them.

        The search ends as soon as every miss is within a quarter of the tolerance.
        """

        def residuals(places: Floats) -> Floats:
            found = misses(places)
            return np.append(found, _PULL * (places - start)) * (abs(found).max() > self.tolerance / 4)

        def jacobian(places: Floats) -> Floats:
            is_done = not residuals(places).any()
            return np.vstack(
                [np.zeros((len(self._wanted), len(start))) if is_done else slopes(places), _PULL * np.eye(len(start))]
            )

        limits = {"ftol": 1e-3, "xtol": 1e-5, "gtol": 1e-9, "max_nfev": most}
        return optimize.least_squares(residuals, start, jacobian, (0, 1), "dogbox", **limits).x

    def solved_by(self, theory: Theory, start: Floats) -> Point:
        """Return the best point that a search with this theory finds.

        If the search from `start` misses the targets, as it does where the network is silent, a second search begins at
        the best point of a Latin hypercube sample.
        """

        def from_(first: Floats) -> Point:
            misses, slopes = lambda at: self.point(theory, at).misses, lambda at: self.slopes(theory, at)
            return self.point(theory, self._least_squares(misses, slopes, first, 8 if samples(theory) else 30))

        if (best := from_(start)).is_within(self.tolerance, 2):
            return best
        n_starts = len(start) * (2 if samples(theory) else _STARTS_A_KEY)
        spread = stats.qmc.LatinHypercube(len(start), rng=0).random(n_starts)
        nearest = min((self.point(theory, one) for one in spread), key=lambda one: one.size)
        return min(best, from_(nearest.places), key=lambda one: one.size)

    def corrected(self, cheap: Theory, good: Theory, start: Floats) -> Iterator[Point]:
        """Refine `start` with few runs of the `good` theory, and yield the point of each run.

        Between two runs, the `cheap` theory is solved with a correction: its difference from the good theory at the
        best point so far. How that difference changes with the parameters is learnt from the runs, by Broyden's update.
        """
        yield (best := self.point(good, start))
        trend, reach = np.zeros((len(self._wanted), len(start))), 1.0
        for _ in range(_MOST_CORRECTIONS - 1):
            if best.is_within(self.tolerance, 1.5):
                return
            error = best.misses - self.point(cheap, best.places).misses
            expected = partial(self._expected_misses, cheap, error - trend @ best.places, trend)
            aim = self._least_squares(expected, partial(self._expected_slopes, cheap, trend), best.places, 12)
            if np.linalg.norm(step := reach * (aim - best.places)) < 1e-4:
                return
            yield (tried := self.point(good, best.places + step))
            if abs(tried.misses).max() < _NO_VALUE:
                trend = trend + np.outer(tried.misses - expected(tried.places), step) / (step @ step)
            best, reach = (tried, 1.0) if tried.size < best.size else (best, reach / 2)

    def _expected_misses(self, cheap: Theory, offset: Floats, trend: Floats, places: Floats) -> Floats:
        return self.point(cheap, places).misses + offset + trend @ places

    def _expected_slopes(self, cheap: Theory, trend: Floats, places: Floats) -> Floats:
        return self.slopes(cheap, places) + trend
