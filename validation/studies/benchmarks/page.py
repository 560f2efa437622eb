"""The report of `study benchmarks`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ...compare.population_checks import value_of
from ...report import activity_figures
from ...report.blocks import Block, Heading, Note, Page, Plot, Table, Text, number
from ...report.statistics_tables import CHECKED
from ...storage.study import Study
from .study import SIMULATION


def page(study: Study) -> Page:
    summary: list[Block] = [
        Text(
            "Brian2's values are means over the wirings, with their standard error. After a theory's value stands its "
            "error against those. The full microcircuit is too large to simulate."
        )
    ]
    for name, by_source in study.findings.items():
        summary += [Heading(name), _table(by_source)]
        for source, found in by_source.items():
            if (error := found.get("error_against_nest")) is not None:
                summary.append(Text(f"Against the published NEST run, {source} has a mean rate error of {error:.1%}."))
        summary += [Note(f"{source}: {one['doubts']}") for source, one in by_source.items() if one["doubts"]]

    def body() -> list[Block]:
        return [
            Plot(
                f"{name}-{source}",
                f"{name}: lines are {source}{', and points Brian2' if SIMULATION in by_source else ''}.",
                partial(activity_figures.activity, found["populations"], _simulated(by_source)),
            )
            for name, by_source in study.findings.items()
            for source, found in by_source.items()
            if source != SIMULATION
        ]

    return Page("The benchmark networks", "", summary, body)


def _simulated(by_source: Mapping[str, Any]) -> dict[str, Any]:
    return by_source[SIMULATION]["populations"] if SIMULATION in by_source else {}


def _table(by_source: Mapping[str, Any]) -> Table:
    simulated, rows = _simulated(by_source), []
    for population in next(iter(by_source.values()))["populations"]:
        for source, found in reversed(list(by_source.items())):
            own, cells = found["populations"][population], []
            for statistic in CHECKED:
                text = _digits(value := value_of(own, statistic.name), 3)
                if source == SIMULATION:
                    text += f" \u00b1 {_digits(value_of(own, statistic.name, '_se'), 1)}"
                elif simulated and (measured := value_of(simulated[population], statistic.name)):
                    text += f" ({number(value / measured - 1, '+.1%')})"
                cells.append(text)
            rows.append((population, source, *cells))
    return Table(("", "", *(statistic.title for statistic in CHECKED)), rows)


def _digits(value: Any, digits: int) -> str:
    """Format a value with `digits` significant digits, but write a large number in full, without an exponent."""
    return number(value, ",.0f" if value is not None and value >= 10**digits - 0.5 else f".{digits}g")
