"""The tables of predicted and measured statistics."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ...mnn import PopulationPrediction, Prediction
from ...sim.model import Model
from ...sim.statistics import NEURONS, PAIRS, POPULATION_STATISTICS, STATISTICS, Layout, Statistic, Statistics
from ..compare.population_checks import SUMMED, value_of
from ..compare.populations import has_populations, places_by_population
from ..compare.validation import Validation
from .blocks import Table, number, with_interval

_MOST_ROWS = 40
_FANO_FACTOR = Statistic("fano_factor", "Fano factor", "", NEURONS)
CHECKED = (*POPULATION_STATISTICS[:-1], Statistic(SUMMED, "population Fano, 50 ms"))
"""The statistics by which a population theory is judged."""

Index = tuple[int, ...]


def cells(layout: Layout, most: int = _MOST_ROWS) -> list[tuple[Index, str]]:
    """Return the first `most` pairs of a condition and a read, each as an index into a statistic and a label's ending.

    Without a protocol there is one entry, with an empty index and an empty ending.
    """
    if (protocol := layout.protocol) is None:
        return [((), "")]
    first = islice(np.ndindex(protocol.n_conditions, len(protocol.read_ms)), max(most, 1))
    return [(at, f", condition {at[0]} at {protocol.read_ms[at[1]]:g} ms") for at in first]


def median_relative_se(result: Statistics) -> float:
    """Return the median, over the neurons that fire, of a rate's standard error divided by that rate."""
    firing = result.rate_hz > 0
    return float(np.median(result.rate_hz_se[firing] / result.rate_hz[firing])) if firing.any() else np.nan


def statistic_rows(result: Statistics) -> list[tuple[str, str]]:
    """Return rows with the mean and range of each statistic of neurons or pairs, then the readout's at each read."""
    layout = result.layout
    n_neurons = layout.n_neurons if isinstance(layout, Model) else len(result.neurons)
    rows = [("neurons, window", f"{n_neurons:,}, {layout.window_ms:g} ms")]
    held = [(one, getattr(result, one.name)) for one in (*STATISTICS.values(), _FANO_FACTOR)]
    for statistic, every in ((one, every) for one, every in held if every is not None and one.axes in (NEURONS, PAIRS)):
        label = statistic.title + ", mean (range)" * (len(rows) == 1)
        if statistic.axes == PAIRS:
            label += f", among {every.shape[-1]} neurons" * (every.shape[-1] < n_neurons)
            every = every[..., *np.triu_indices(every.shape[-1], 1)]
        values = every[np.isfinite(every)]
        rows.append((label, f"{values.mean():.4g} ({values.min():.3g} to {values.max():.3g})" if values.size else "-"))
    for at, label in cells(layout):
        rows += _choice_rows(result, at, label)
        rows += [
            (one.title + label, number(every[at], ".3f")) for one, every in held if every is not None and not one.axes
        ]
    return rows


def _choice_rows(result: Statistics, at: Index, label: str) -> list[tuple[str, str]]:
    if result.choice_probability is None:
        return []
    if result.choice is None:
        return [("choice, confidence", "none: there are several stable states")]
    chances, intervals = result.choice_probability[at], result.choice_probability_ci
    if intervals is not None:
        pairs = enumerate(zip(chances, intervals[at], strict=True))
        return [(f"probability of choice {k}{label}", with_interval(*pair, ".3f")) for k, pair in pairs]
    return [
        (f"choice probabilities{label}", ", ".join(f"{one:.3f}" for one in chances)),
        (f"choice (from 0), confidence{label}", f"{chances.argmax()}, {chances.max():.3f}"),
    ]


def _cell(found: Mapping[str, Any], statistic: Statistic, at: Index) -> str:
    """Format one statistic of a population, with its interval if it has one, or marked if it is doubted."""
    if (value := value_of(found, statistic.name)) is None:
        return "-"
    value, interval = np.asarray(value)[at], value_of(found, statistic.name, "_ci")
    form = ".4g" if statistic.unit else ".3f"
    if interval is not None and not np.isnan(value):
        return with_interval(value, interval[at], form)
    return number(value, form) + " (doubted)" * bool(statistic.name in found.get("doubted", ()) and np.isfinite(value))


def population_tables(result: Statistics) -> list[Table]:
    """Return a list with the table of each population's statistics, or an empty list.

    The table is left out for a model with a single unnamed population, if the result has single neurons' variances.
    """
    layout = result.layout
    is_plain = isinstance(layout, Model) and not has_populations(layout) and result.count_variance is not None
    if is_plain or not result.populations:
        return []
    rows = [
        (name, *_whose(layout, name, at).values(), *(_cell(found, one, at) for one in POPULATION_STATISTICS))
        for at, _ in cells(layout, _MOST_ROWS // len(result.populations))
        for name, found in result.populations.items()
    ]
    whose = _whose(layout, next(iter(result.populations)), (0, 0))
    return [Table(("population", *whose, *(statistic.title for statistic in POPULATION_STATISTICS)), rows)]


def _whose(layout: Layout, population: str, at: Index) -> dict[str, str]:
    """Return the column that follows a population's name, as {heading: entry}.

    It has the condition and the read under a protocol, and otherwise the population's size. A recording does not know
    that size, and gets no column.
    """
    if layout.protocol is not None:
        return {"condition": f"{at[0]}, {layout.protocol.read_ms[at[1]]:g} ms"}
    part = layout.population_slices[population] if isinstance(layout, Model) else None
    return {} if part is None else {"neurons": f"{part.stop - part.start:,}"}


def neuron_tables(predicted: Prediction | None, measured: Statistics | None) -> list[Table]:
    """Return a list with the table of the first neurons' rates, or an empty list if the neurons have no names.

    Under a protocol, the rates are those of the first condition's last read.
    """
    sides = {"predicted": predicted, "measured": measured}
    held = {label: side for label, side in sides.items() if side is not None and side.rate_hz is not None}
    if not held or (names := (last := list(held.values())[-1]).layout.neuron_names) is None:
        return []
    at, when = ((), "") if last.layout.protocol is None else ((0, -1), ", condition 0, last read")
    shown = last.neurons[:_MOST_ROWS]
    columns = {"neuron": [names[k] for k in shown]}
    for label, side in held.items():
        rate_hz = side.rate_hz[at][np.searchsorted(side.neurons, shown)]
        columns[f"{label} rate (Hz){when}"] = [number(rate, ".4g") for rate in rate_hz]
    rows: list[Sequence[str]] = list(zip(*columns.values(), strict=True))
    if len(last.neurons) > _MOST_ROWS:
        rows.append([f"and {len(last.neurons) - _MOST_ROWS:,} more, in the JSON", *[""] * (len(columns) - 1)])
    return [Table(list(columns), rows)]


def compared_table(case: Validation) -> Table:
    """Return the table of each population's statistics, as each theory predicts them and as they were measured.

    It has only the rates under a protocol, where no more would fit, and for a theory of single neurons on a model
    without named populations.
    """
    model, measured, of_populations = case.model, case.measured, isinstance(case.predicted, PopulationPrediction)
    theories = {one.theory: _as_counted(one, case) for one in (case.predicted, case.baseline) if one is not None}
    shown: Sequence[Statistic] = CHECKED if of_populations else POPULATION_STATISTICS
    if model.protocol is not None or not (of_populations or has_populations(model)):
        shown = shown[:1]
    rows = [
        (
            statistic.title,
            name,
            *_whose(model, name, at).values(),
            *(_cell(one.get(name, {}), statistic, at) for one in theories.values()),
            _cell(found, statistic, at),
        )
        for statistic in shown
        for at, _ in cells(model, _MOST_ROWS // len(measured.populations))
        for name, found in measured.populations.items()
        if found.get(statistic.name) is not None
    ]
    return Table(("", "population", "condition" if model.protocol else "neurons", *theories, "measured [95%]"), rows)


def _as_counted(predicted: Prediction, case: Validation) -> Mapping[str, Mapping[str, Any]]:
    """Return the predicted statistics of each population, for the neurons whose spikes were counted.

    If a prediction of single neurons has other populations than the model, or only some neurons were counted, the
    result has just the mean rate of each population's counted neurons.
    """
    counted, is_same = case.measured.neurons, predicted.model.population_slices == case.model.population_slices
    if isinstance(predicted, PopulationPrediction) or (is_same and len(counted) == case.model.n_neurons):
        return predicted.populations
    own = {name: counted[place] for name, place in places_by_population(case.model, counted).items()}
    return {name: {"rate_hz": predicted.rate_hz[..., ids].mean(axis=-1)} for name, ids in own.items() if len(ids)}
