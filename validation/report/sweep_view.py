"""A sweep as its report sees it: means over seeds, and slices along one or two fields."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...sim.checks import Flags
from ..compare.verdicts import FAIL, INCONCLUSIVE, PASS
from ..statistics.estimators import LEVEL, divide, t_quantile
from ..sweeps.result import STABILITY_COLUMNS, Sweep


class View:
    """A sweep's measures averaged over seeds, for its tables and figures.

    A field is a parameter that the sweep sets, and a source is a theory or the simulation. `mean` and `half_width`
    hold, for each measure, the mean over seeds and the half-width of its confidence interval. These arrays and
    `verdicts` have the axes of the grid and of the random sample, and last that of the source.
    """

    def __init__(self, result: Sweep, measures: list[str]) -> None:
        self.measures, self.sampled, self.has_sources = measures, result.sampled, "source" in result.axes
        self.sources = [str(one) for one in result.axes.get("source", [""])]
        self.n_seeds = len(result.axes["seed"])
        self._axes = {key: levels for key, levels in result.axes.items() if key not in ("seed", "source")}
        self.shape = tuple(map(len, self._axes.values()))
        self.fields = {key: one for key, one in self._axes.items() if key != "sample"} | self.sampled
        self.varied = [key for key, levels in self.fields.items() if len(levels) > 1]

        shape = (*self.shape, self.n_seeds, len(self.sources))
        usable = np.isin(result.labels("status"), ("", "ok")) if "status" in result.texts else True
        self.by_seed = {
            name: np.where(usable | (name in STABILITY_COLUMNS), result.numbers[name], np.nan).reshape(shape)
            for name in measures
        }
        self.mean, self.half_width = {}, {}
        for name, values in self.by_seed.items():
            defined = np.isfinite(values)
            n, values = defined.sum(axis=-2), np.where(defined, values, 0)
            self.mean[name] = divide(values.sum(axis=-2), n)
            squares = np.sum((values - self.mean[name][..., None, :]) ** 2, axis=-2, where=defined)
            quantiles = np.array([t_quantile(k, (1 - LEVEL) / 2) if k > 1 else np.nan for k in np.unique(n)])
            self.half_width[name] = quantiles[np.searchsorted(np.unique(n), n)] * np.sqrt(divide(squares, n * (n - 1)))
        self.doubted = {name: _is_doubted(result, name).reshape(shape).any(axis=-2) for name in measures}
        """For each measure, whether it is doubted at some seed."""
        self.checked: Flags | None = None
        """Which points were checked on spikes, if the sweep checks only some, and otherwise None."""
        if "check" in result.settings:
            simulated_s = result.numbers.get("duration_s", np.zeros(result.shape))
            self.checked = np.asarray((simulated_s.reshape(shape)[..., -1] > 0).any(axis=-1))
        self.verdicts: Any = None
        if "verdict" in result.texts:
            each = result.labels("verdict").reshape(shape)
            cases = [(each == FAIL).any(axis=-2), (each == PASS).all(axis=-2), (each != "").any(axis=-2)]
            self.verdicts = np.select(cases, [FAIL, PASS, INCONCLUSIVE], "")

    def _axis_of(self, key: str) -> str:
        return "sample" if key in self.sampled else key

    def place(self, at: Sequence[int]) -> dict[str, Any]:
        """Return the value of each field at the index `at` into the grid and the sample."""
        index = dict(zip(self._axes, at, strict=True))
        return {key: levels[index[self._axis_of(key)]] for key, levels in self.fields.items()}

    def held(self, free: Sequence[str]) -> dict[str, Any]:
        """Return the values at which the other varied fields are held in a slice along `free`: their middle levels."""
        moving, middle = set(map(self._axis_of, free)), self.place([size // 2 for size in self.shape])
        return {key: middle[key] for key in self.varied if self._axis_of(key) not in moving}

    def slice(self, values: Any, *free: str) -> Any:
        """Return `values` along the fields `free`, with every other field at its middle level."""
        moving = set(map(self._axis_of, free))
        return values[tuple(slice(None) if key in moving else len(one) // 2 for key, one in self._axes.items())]


def _is_doubted(result: Sweep, measure: str) -> Flags:
    """Return whether `measure` is doubted, for each point and source of a sweep.

    A stored sweep may lack the list of doubted measures. All measures of an untrusted prediction then count as doubted.
    """
    if "source" not in result.axes or "trusted" not in result.numbers or measure in STABILITY_COLUMNS:
        return np.zeros(result.shape, bool)
    if "doubted" not in result.texts:
        return result.numbers["trusted"] == 0
    return np.reshape([f", {measure}, " in f", {one}, " for one in result.texts["doubted"]], result.shape)
