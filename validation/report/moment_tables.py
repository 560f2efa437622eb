"""The tables of predicted and measured statistics."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from ...mnn.results.populations import PopulationPrediction
from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats
from ...sim.model import Model
from ..compare.catalogue import NEURONS, PAIRS, POPULATION_STATISTICS, SCALAR, STATISTICS, Statistic
from ..compare.estimates import Estimated
from ..compare.measurement import Measurement
from ..compare.populations import has_populations, places_by_population
from .blocks import Table, number, with_interval

_MOST_ROWS = 40
_SIDE_BY_SIDE = 2
"""As many statistics fit the width of a terminal, predicted and measured."""

Index = tuple[int, ...]
Side = Prediction | PopulationPrediction | Measurement


def cells(model: Model, most: int = _MOST_ROWS) -> list[tuple[Index, str]]:
    """The first conditions and reads, as indices into a statistic and as the end of a label."""
    if model.protocol is None:
        return [((), "")]
    first = islice(np.ndindex(model.statistics_shape()), most)
    return [(at, f", condition {at[0]} at {model.protocol.read_ms[at[1]]:g} ms") for at in first]


def single_values(statistic: Statistic, values: Floats) -> Floats:
    """Those that are defined, with each pair once."""
    if statistic.axes == PAIRS:
        values = values[..., *np.triu_indices(values.shape[-1], 1)]
    return values[np.isfinite(values)]


def median_relative_se(result: Estimated) -> float:
    """Of the rates of the neurons that fire."""
    firing = result.rate_hz > 0
    return float(np.median(result.rate_hz_se[firing] / result.rate_hz[firing])) if firing.any() else np.nan


def _values(result: Prediction | Measurement, *axes: tuple[str, ...]) -> Iterator[tuple[Statistic, Floats]]:
    for statistic in (one for one in STATISTICS if one.axes in axes):
        values = statistic.predicted(result) if isinstance(result, Prediction) else result.estimates.get(statistic.name)
        if values is not None:
            yield statistic, np.asarray(values)


def moment_rows(result: Prediction | Measurement) -> list[tuple[str, str]]:
    """The mean and the range of each statistic of neurons or of pairs."""
    model = result.model
    rows = [("neurons, window", f"{model.n_neurons}, {model.window_ms:g} ms")]
    for statistic, every in _values(result, NEURONS, PAIRS):
        label, values = statistic.title, single_values(statistic, every)
        if len(rows) == 1:
            label += ", mean (range)"
        if statistic.axes == PAIRS and model.has_subset:
            label += f", among {every.shape[-1]} neurons"
        rows.append((label, f"{values.mean():.4g} ({values.min():.3g} to {values.max():.3g})" if values.size else "-"))
    return rows


def scalar_rows(result: Prediction | Measurement, at: Index, label: str) -> list[tuple[str, str]]:
    """The statistics that are one number, at one condition and read."""
    return [(statistic.title + label, number(values[at], ".3f")) for statistic, values in _values(result, SCALAR)]


def _population_cell(result: Side, population: str, statistic: Statistic, at: Index) -> str:
    found = result.populations[population]
    if (value := found.get(statistic.name)) is None:
        return "-"
    value, interval = np.asarray(value)[at], found.get(f"{statistic.name}_ci")
    form = ".4g" if statistic.unit else ".3f"
    return number(value, form) if interval is None or np.isnan(value) else with_interval(value, interval[at], form)


def _population_table(sides: dict[str, Side], model: Model, shown: Sequence[Statistic]) -> Table:
    """`sides` are by what their columns' headings add to a statistic's title."""
    protocol = model.protocol
    rows = [
        (
            name,
            f"{part.stop - part.start:,}" if protocol is None else f"{at[0]}, {protocol.read_ms[at[1]]:g} ms",
            *(_population_cell(side, name, statistic, at) for statistic in shown for side in sides.values()),
        )
        for at, _ in cells(model, max(_MOST_ROWS // len(model.population_slices), 1))
        for name, part in model.population_slices.items()
    ]
    headings = (statistic.title + heading for statistic in shown for heading in sides)
    return Table(("population", "neurons" if protocol is None else "condition", *headings), rows)


def population_tables(result: Side) -> list[Table]:
    is_shown = has_populations(result.model) or isinstance(result, PopulationPrediction)
    return [_population_table({"": result}, result.model, POPULATION_STATISTICS)] if is_shown else []


def neuron_tables(predicted: Prediction | None, measured: Measurement | None) -> list[Table]:
    """The rates of the first neurons, if they have names. Under a protocol, at the first condition's last read."""
    sides = {"predicted": predicted, "measured": measured}
    model = next(side.model for side in (measured, predicted) if side is not None)
    if (names := model.neuron_names) is None:
        return []
    neurons = np.arange(model.n_neurons) if measured is None else measured.counted_neurons
    at, when = ((), "") if model.protocol is None else ((0, -1), ", condition 0, last read")
    columns = {"neuron": [names[k] for k in neurons[:_MOST_ROWS]]}
    for label, side in sides.items():
        if side is not None:
            rate_hz = side.rate_hz[at] if side is measured else side.rate_hz[at][neurons]
            columns[f"{label} rate (Hz){when}"] = [number(rate, ".4g") for rate in rate_hz[:_MOST_ROWS]]
    rows: list[Sequence[str]] = list(zip(*columns.values(), strict=True))
    if len(neurons) > _MOST_ROWS:
        rows.append([f"and {len(neurons) - _MOST_ROWS:,} more, in the JSON", *[""] * (len(columns) - 1)])
    return [Table(list(columns), rows)]


def rate_table(predicted: Prediction, measured: Measurement) -> Table:
    """The mean rate of each population's counted neurons."""
    model, counted, protocol = measured.model, measured.counted_neurons, measured.model.protocol
    places = {name: place for name, place in places_by_population(model, counted).items() if place.stop > place.start}
    rows = []
    for at, _ in cells(model, max(_MOST_ROWS // len(places), 1)):
        for name, place in places.items():
            found = measured.populations[name]
            interval = None if (ends := found.get("rate_hz_ci")) is None else ends[at]
            rows.append(
                (
                    name,
                    *(() if protocol is None else (str(at[0]), f"{protocol.read_ms[at[1]]:g}")),
                    f"{place.stop - place.start:,}",
                    number(predicted.rate_hz[at][counted[place]].mean(), ".4g"),
                    number(measured.rate_hz[at][place].mean(), ".4g"),
                    "-" if interval is None else f"{interval[0]:.4g} to {interval[1]:.4g}",
                )
            )
    when = () if protocol is None else ("condition", "read (ms)")
    return Table(("population", *when, "neurons", "predicted rate (Hz)", "measured rate (Hz)", "95% interval"), rows)


def compared_population_tables(predicted: Prediction, measured: Measurement) -> list[Table]:
    """The statistics besides the rate. A prediction for a model with other populations has no place in them."""
    model, others = measured.model, POPULATION_STATISTICS[1:]
    if not has_populations(model) or predicted.model.population_slices != model.population_slices:
        return population_tables(measured)
    sides: dict[str, Side] = {f", {predicted.theory}": predicted, ", measured": measured}
    return [
        _population_table(sides, model, others[k : k + _SIDE_BY_SIDE]) for k in range(0, len(others), _SIDE_BY_SIDE)
    ]
