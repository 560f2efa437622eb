"""What a sweep returns, and its dry run."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.result import Result

NETCDF_VERSION = 1
STABILITY_COLUMNS = ("stable", "stability_margin", "oscillation_hz")
"""The columns that describe stability under a population theory.

Unlike that theory's other measures, they mean something in an unstable state too.
"""
_POPULATIONS = "populations."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sweep(Result):
    """The measures at every point of a sweep. `dataset` gives them for xarray, and `table` for pandas."""

    name: str
    """The name of the sweep file, without its suffix."""
    settings: dict[str, Any]
    """What was run at each point."""
    text: str
    """The text of the sweep file."""
    axes: dict[str, Any]
    """The levels of the grid's fields, then `sample` if there is one, `seed`, and for a model `source`."""
    sampled: dict[str, Any]
    """The fields that were drawn, along `sample`."""
    numbers: dict[str, Floats]
    """The numerical measures by name. Each has all the `axes`, and is NaN where a point failed or it does not apply."""
    texts: dict[str, tuple[str, ...]]
    """The measures that are texts, flattened, and empty where they do not apply. `error` has the cause of a failure."""
    n_reused: int
    """The number of points that an earlier run had stored."""
    warnings: tuple[str, ...]
    """Notes on the points that failed or are not trusted."""
    worker_versions: dict[str, str] | None = None
    """The versions of the software that computed the points. Where the workers differ, each version is named."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def n_points(self) -> int:
        return math.prod(self.shape) // self._n_sources

    @property
    def n_failed(self) -> int:
        return sum(map(bool, self.texts["error"])) // self._n_sources

    @property
    def _n_sources(self) -> int:
        return len(self.axes.get("source", [None]))

    @property
    def populations(self) -> list[str]:
        """The names of the populations that have columns of their own."""
        columns = (name.removeprefix(_POPULATIONS) for name in self.numbers if name.startswith(_POPULATIONS))
        return list(dict.fromkeys(column.rpartition(".")[0] for column in columns))

    def labels(self, name: str) -> Any:
        """Return the measure `name` of `texts` as an array with all the axes."""
        return np.array(self.texts[name], object).reshape(self.shape)

    def table(self) -> dict[str, Any]:
        """Return the columns of a table with one row for each point and source. `pandas.DataFrame` takes them."""
        index = dict(zip(self.axes, np.unravel_index(np.arange(math.prod(self.shape)), self.shape), strict=True))
        columns = {}
        for name, levels in self.axes.items():
            columns[name] = levels[index[name]]
            columns |= {key: column[index[name]] for key, column in self.sampled.items() if name == "sample"}
        values = self.numbers | {name: self.labels(name) for name in self.texts}
        return columns | {name: column.ravel() for name, column in values.items()}

    def dataset(self) -> Any:
        """Return an `xarray.Dataset`. netCDF allows no / in a name, so | replaces it in that of a population."""
        import xarray

        values = self.numbers | {name: self.labels(name) for name in self.texts}
        axes = {_netcdf_name(name): levels for name, levels in self.axes.items()}
        return xarray.Dataset(
            {_netcdf_name(name): (tuple(axes), one) for name, one in values.items()},
            axes | {_netcdf_name(name): ("sample", column) for name, column in self.sampled.items()},
            {"format_version": NETCDF_VERSION, "sweep_file": self.text, "settings": json.dumps(self.settings)},
        )

    def json_members(self) -> dict[str, Any]:
        names = ("name", "settings", "n_points", "n_failed", "n_reused", "warnings", "worker_versions", "axes")
        return {name: getattr(self, name) for name in names} | {"table": self.table()}


def _netcdf_name(name: str) -> str:
    return name.replace("/", "|")


def error_column(check: str, measure: str) -> str:
    return f"{check}_explained" if measure == "explained" else f"{check}_error"


def population_column(population: str, statistic: str) -> str:
    return f"{_POPULATIONS}{population}.{statistic}"


@dataclass(frozen=True, kw_only=True)
class Cost:
    """The estimated cost of a sweep. Each time is a pair (least, most) in seconds, with NaN where it is not known."""

    n_points: int
    n_to_run: int
    workers: int
    n_timed: int
    cpu_s: tuple[float, float]
    wall_s: tuple[float, float]
    warnings: tuple[str, ...]
