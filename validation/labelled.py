"""Converts results to labelled xarray data sets and pandas tables."""

from collections.abc import Iterator, Mapping
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..mnn import Prediction
from ..sim.axes import axes_by_name
from ..sim.checks import Indices
from ..sim.result import Result
from ..sim.statistics import (
    DECISION_STATISTICS,
    MEAN_CORRELATION,
    PAIR_STATISTICS,
    POPULATION_CURVES,
    POPULATION_STATISTICS,
    STATISTICS,
    SUFFIXES,
    Statistic,
    Statistics,
)
from .compare.validation import Validation, ValidationSet
from .fitting.results import Fit, Sensitivity
from .pages import page_of
from .report.blocks import Cell, Table
from .scoring.result import Scores
from .storage.study import Study
from .sweeps.result import Sweep

_OF_PREDICTIONS = (
    Statistic("course_rate_hz", "rate", "Hz", ("condition", "time_ms", "neuron")),
    Statistic("population_course_hz", "rate", "Hz", ("condition", "step_ms", "population")),
    Statistic("population_covariance", "covariance", "", ("condition", "read_ms", "population", "other_population")),
)
_UNITS = {"ms": "ms", "hz": "Hz"}


@singledispatch
def as_dataset(result: Result) -> xr.Dataset:
    return as_table(result).to_xarray()


@as_dataset.register
def _(result: Sweep) -> xr.Dataset:
    return result.dataset()


@as_dataset.register
def _(result: Statistics) -> xr.Dataset:
    """Give each statistic as a variable. Some names have the prefix `populations.`, `pair.` or `decision.`."""
    leading = () if result.layout.protocol is None else ("condition", "read_ms")
    held = {name: getattr(result, name) for name in STATISTICS} | result.errors
    variables = dict(_variables(STATISTICS.values(), held, leading))
    if result.populations:
        every = (*POPULATION_STATISTICS, *POPULATION_CURVES, MEAN_CORRELATION)
        variables |= _variables(every, _by_population(result), ("population", *leading), "populations.")
    variables |= _variables(PAIR_STATISTICS, result.pair or {}, (), "pair.")
    variables |= _variables(DECISION_STATISTICS, result.decision or {}, (), "decision.")
    variables |= _variables(_OF_PREDICTIONS, vars(result), ())
    dataset = xr.Dataset(variables, attrs={"window_ms": result.layout.window_ms})
    if isinstance(result, Prediction):
        dataset.attrs |= {"theory": result.theory, "status": result.status}
    known = _coordinates(result)
    for axis, size in dict(dataset.sizes).items():
        unit = _UNITS.get(str(axis).rpartition("_")[2])
        dataset.coords[axis] = (axis, known.get(str(axis), np.arange(size)), {"units": unit} if unit else {})
    return dataset


@as_dataset.register
def _(result: Validation) -> xr.Dataset:
    """Stack the predictions and the measurement along the axis `source`, and the checks along `check`."""
    sides = {one.theory: one for one in (result.predicted, result.baseline) if one} | {"measured": result.measured}
    datasets = [as_dataset(one).expand_dims(source=[name]) for name, one in sides.items()]
    joined = xr.merge(datasets, "no_conflicts", "outer", combine_attrs="drop_conflicts").sel(source=list(sides))
    checks = as_table(result).add_prefix("checks.").to_xarray()
    return joined.assign(checks).assign_attrs(verdict=result.verdict)


def _variables(
    statistics: Any, held: Mapping[str, Any], leading: tuple[str, ...], prefix: str = ""
) -> Iterator[tuple[str, xr.Variable]]:
    for statistic in statistics:
        for suffix in (suffix for suffix in SUFFIXES if held.get(statistic.name + suffix) is not None):
            axes = (*leading, *statistic.axes, *["end"] * (suffix == "_ci"))
            described = {"long_name": statistic.label, "units": statistic.unit or "1"}
            yield prefix + statistic.name + suffix, xr.Variable(axes, held[statistic.name + suffix], described)


def _by_population(result: Statistics) -> dict[str, Any]:
    """Stack each statistic with the populations on a first axis. It is NaN for a population that lacks it."""
    every = result.populations.values()
    examples = {key: one for found in every for key, one in found.items() if one is not None}
    return {
        key: np.array([np.nan * example if found.get(key) is None else found[key] for found in every])
        for key, example in examples.items()
    }


def _coordinates(result: Statistics) -> dict[str, Any]:
    layout = result.layout

    def named(neurons: Indices) -> Indices:
        return neurons if layout.neuron_names is None else np.take(layout.neuron_names, neurons)

    return axes_by_name() | {
        "neuron": named(result.neurons),
        **dict.fromkeys(("paired_neuron", "other_neuron"), named(layout.covariance_neurons)),
        "population": list(result.populations),
        "other_population": list(result.populations),
        "neuron_of_pair": None if result.pair is None else named(result.pair["neurons"]),
        "read_ms": None if layout.protocol is None else layout.protocol.read_ms,
        "step_ms": getattr(result, "population_course_ms", None),
        "time_ms": getattr(result, "course_ms", None),
        **{axis: (result.decision or {}).get(axis) for axis in ("time_quantile", "elapsed_ms")},
        "part": ["real", "imaginary"],
        "end": ["low", "high"],
    }


@singledispatch
def as_table(result: Result) -> pd.DataFrame:
    """Return a result's main table. By default that is a study's first table, or else the first of the summary."""
    if isinstance(result, Study) and result.tables:
        return pd.DataFrame(next(iter(result.tables.values())))
    table = next((block for block in page_of(result).summary if isinstance(block, Table)), Table((), ()))
    rows = [[cell.text if isinstance(cell, Cell) else cell for cell in row] for row in table.rows]
    return pd.DataFrame(rows, columns=list(table.header))


@as_table.register
def _(result: Statistics) -> pd.DataFrame:
    """Give one row for each population, and under a protocol for each condition and read."""
    dataset = as_dataset(result)
    keys = [f"populations.{one.name}{suffix}" for one in POPULATION_STATISTICS for suffix in SUFFIXES[:2]]
    table = dataset[[key for key in keys if key in dataset]].to_dataframe()
    return table.rename(columns=lambda key: key.removeprefix("populations."))


@as_table.register
def _(result: Validation) -> pd.DataFrame:
    rows = [
        (name, one.measure, one.value, *one.interval, one.tolerance, one.verdict) for name, one in result.checks.items()
    ]
    columns = ["check", "measure", "value", "low", "high", "tolerance", "verdict"]
    return pd.DataFrame(rows, columns=columns).set_index("check")


@as_table.register
def _(result: ValidationSet) -> pd.DataFrame:
    return pd.concat({name: as_table(case) for name, case in result.cases.items()}, names=["network"])


@as_table.register
def _(result: Sweep) -> pd.DataFrame:
    return pd.DataFrame(result.table())


@as_table.register
def _(result: Scores) -> pd.DataFrame:
    """Give one row for each group and measure. The first group is that of all trials pooled."""
    rows = {
        (group.name, key): (one.value, *(one.ci or (None, None)))
        for group in (result.overall, *result.groups)
        for key, one in group.measures.items()
    }
    index = pd.MultiIndex.from_tuples(list(rows), names=["group", "measure"])
    return pd.DataFrame(list(rows.values()), index, ["value", "low", "high"], float)


@as_table.register
def _(result: Sensitivity) -> pd.DataFrame:
    rows = {
        (name, key): (slope, result.elasticities[name][key], name not in result.doubted)
        for name, slopes in result.derivatives.items()
        for key, slope in slopes.items()
    }
    index = pd.MultiIndex.from_tuples(list(rows), names=["measure", "key"])
    return pd.DataFrame(list(rows.values()), index, ["derivative", "elasticity", "trusted"])


@as_table.register
def _(result: Fit) -> pd.DataFrame:
    columns = {"target": result.targets, "predicted": result.predicted}
    columns |= {"measured": result.measured, "measured_se": result.measured_se or {}} if result.measured else {}
    return pd.DataFrame(columns).rename_axis("measure")
