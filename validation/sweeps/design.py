"""The points of a sweep: every combination of a grid's levels, a random sample's rows, and the seeds."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.dotted_keys import WIRING_SEED

MOST_POINTS = 100_000
_MOST_AXES = 16
_RANGE_KEYS = ("from", "to", "count", "log", "whole")


@dataclass(frozen=True, kw_only=True)
class Design:
    """The fields of a sweep that are held fixed, varied on a grid or drawn at random, and its seeds."""

    fixed: dict[str, Any]
    grid: dict[str, list[Any]]
    sampled: dict[str, list[Any]]
    """The drawn values of each field under [sample]. All the lists are equally long."""
    seeds: list[int]

    @property
    def axes(self) -> dict[str, list[Any]]:
        rows = {"sample": list(range(max(map(len, self.sampled.values()))))} if self.sampled else {}
        return self.grid | rows | {"seed": self.seeds}

    @property
    def fields(self) -> dict[str, list[Any]]:
        """All the values that each field takes."""
        return {key: [value] for key, value in self.fixed.items()} | self.grid | self.sampled

    def points(self) -> list[dict[str, Any]]:
        """The fields and `seed` of each point. The last of `axes` changes fastest."""
        rows = [dict(zip(self.sampled, row, strict=True)) for row in zip(*self.sampled.values(), strict=True)] or [{}]
        return [
            self.fixed | dict(zip(self.grid, levels, strict=True)) | row | {"seed": seed}
            for levels in product(*self.grid.values())
            for row in rows
            for seed in self.seeds
        ]


def design_from(settings: Mapping[str, Any]) -> Design:
    """The design that follows from a sweep file's `grid`, `sample`, `samples`, `sample_seed` and `seeds`."""
    given = [(part, *one) for part in ("grid", "sample") for one in flattened(settings.get(part, {}), part, "")]
    if ("samples" in settings) != any(part == "sample" for part, *_ in given):
        raise InputError("fields under [sample] need their number of points, as in samples = 100, and the reverse")
    n_samples = _count("samples", settings.get("samples", 1))
    sample_seed = checks.whole_number("sample_seed", settings.get("sample_seed", 0), 0)
    fixed, grid, sampled = {}, {}, {}
    for k, (part, key, value) in enumerate(given):
        if any(key == other for _, other, _ in given[:k]):
            raise InputError(f"{key} is given twice")
        if key in ("seed", "seeds", "samples", "sample_seed"):
            home = "seeds" if key == "seed" else key
            wiring = f", or {WIRING_SEED} here for the wiring alone" if key == "seed" else ""
            raise InputError(
                f"{key} stands under [{part}]; write {home} at the top of the file, above every [section]{wiring}"
            )
        if not isinstance(value, list | dict):
            fixed[key] = _levels(key, [value])[0]
        elif part == "grid":
            grid[key] = _levels(key, value if isinstance(value, list) else _steps(key, value))
        else:
            # Each field has its own stream, so more points or more fields leave the earlier draws as they were.
            shares = np.random.default_rng([sample_seed, *key.encode()]).random(n_samples)
            sampled[key] = _draws(key, value, shares)
    design = Design(fixed=fixed, grid=grid, sampled=sampled, seeds=_seeds(settings.get("seeds", 1)))
    if len(grid) > _MOST_AXES:
        raise InputError(f"the grid has {len(grid)} fields, but the limit is {_MOST_AXES}; use [sample]")
    _count("the number of points", math.prod(map(len, design.axes.values())))
    return design


def coordinate(values: list[Any]) -> Floats:
    """Return a field's values as the array that labels an axis: numbers if all are numbers, and otherwise strings."""
    if all(type(value) in (int, float) for value in values):
        return np.array(values)
    return np.array([value if isinstance(value, str) else json.dumps(value) for value in values])


def _count(key: str, value: Any) -> int:
    if (count := checks.whole_number(key, value, 1)) > MOST_POINTS:
        raise InputError(f"{key} is {count:,}, but a sweep has at most {MOST_POINTS:,} points; split it")
    return count


def flattened(table: Any, part: str, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield each value of a section with its dotted key, since TOML reads an unquoted dotted key as nested tables."""
    if not isinstance(table, dict):
        raise InputError(f"{part} must be a [section]")
    for name, value in table.items():
        key = prefix + re.sub(r"\[(\d+)\]", r".\1", name.strip())
        if isinstance(value, dict) and value and not {"from", "to"} & value.keys():
            yield from flattened(value, part, f"{key}.")
        else:
            yield key, value


def _levels(key: str, values: list[Any]) -> list[Any]:
    if not values:
        raise InputError(f"{key} has no values")
    seen = set()
    for value in values:
        if type(value) in (int, float) and not abs(value) < 2**63:
            raise InputError(f"{key} has the value {value}, but each must be a finite number below 2^63")
        try:
            label = value if type(value) in (int, float) else json.dumps(value)
        except TypeError:
            raise InputError(f"{key} has the value {value}, but each must be a number, a text or a list") from None
        if label in seen:
            raise InputError(f"{key} has the value {label} twice")
        seen.add(label)
    return values


def _seeds(value: Any) -> list[int]:
    if isinstance(value, list):
        return _levels("seeds", [checks.whole_number("each of seeds", one, 0) for one in value])
    return list(range(_count("seeds", value)))


def _between(key: str, table: dict[str, Any], shares: Floats, *, widen: bool) -> list[Any]:
    """Return the values that lie `shares` of the way through a range.

    `widen` extends a range of whole numbers by a half at each end, so that the ends are drawn as often as the others.
    """
    for name in table:
        checks.require_known("key", f"{key}.{name}", (f"{key}.{one}" for one in _RANGE_KEYS))
        if name in ("log", "whole") and not isinstance(table[name], bool):
            raise InputError(f"{key}.{name} is {table[name]!r}, but must be true or false")
    for name in ("from", "to"):
        if name not in table:
            raise InputError(f"{key}.{name} is missing")
    ends = np.array([checks.number(f"{key}.{name}", table[name]) for name in ("from", "to")])
    log, whole = table.get("log", False), table.get("whole", False)
    if log and not (ends > 0).all():
        raise InputError(f"{key} has log = true, so from and to must be above 0")
    if whole and widen:
        ends = np.sort(ends.round()) + np.array([-0.499999, 0.499999]) * (not log or ends.min() >= 1)
    values = ends[0] * (ends[1] / ends[0]) ** shares if log else ends[0] + (ends[1] - ends[0]) * shares
    if whole:
        return values.round().astype(int).tolist()
    values[abs(values) < 1e-14 * abs(ends).max() * (not log)] = 0
    return [float(f"{value:.12g}") for value in values]  # 0.3, and not 0.30000000000000004


def _steps(key: str, table: dict[str, Any]) -> list[Any]:
    values = _between(key, table, np.linspace(0, 1, _count(f"{key}.count", table.get("count", 1))), widen=False)
    if "count" not in table:
        raise InputError(f"{key}.count is missing; a range in a grid is {{ from = 0, to = 1, count = 5 }}")
    if type(table["from"]) is type(table["to"]) is int and all(value == int(value) for value in values):
        values = list(map(int, values))
    return list(dict.fromkeys(values)) if table.get("whole") else values


def _draws(key: str, value: list[Any] | dict[str, Any], shares: Floats) -> list[Any]:
    if isinstance(value, list):
        return [value[k] for k in (shares * len(_levels(key, value))).astype(int)]
    if "count" in value:
        raise InputError(f"{key}.count belongs in a [grid]; the size of a sample is samples, at the top of the file")
    return _between(key, value, shares, widen=True)
