"""Which column of a table of spikes is which, and the unit of its times."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...sim.errors import InputError
from ...sim.io.tables.table import find_column, plain_name
from .recording import MS_PER_UNIT, Hints

_NAMES = {
    "neuron": (
        *("neuron", "neurons", "neuron_id", "neuron_ids", "neuron_index", "neuron_idx", "sender", "senders", "gid"),
        *("node_id", "node_ids", "cell", "cell_id", "unit", "unit_id", "cluster", "cluster_id", "i", "id", "ids"),
    ),
    "trial": ("trial", "trials", "trial_id", "trial_index", "trial_idx", "trial_number", "trial_no"),
    "condition": ("condition", "cond"),
    "block": ("block", "session", "run", "repeat", "repetition"),
    "population": ("population", "pop", "population_name"),
    "offset": ("time_offset", "offsets"),
}
_TIMES = ("spiketimes", "spiketime", "timestamps", "timestamp", "times", "time", "t")
_UNITS = {
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), "ms"),
    **dict.fromkeys(("s", "sec", "second", "seconds"), "s"),
    **dict.fromkeys(("us", "\u03bcs", "usec", "microsecond", "microseconds"), "us"),
    **dict.fromkeys(("step", "steps", "sample", "samples"), "steps"),
}
_MEANINGFUL = {
    r"(spike)?counts?|n(um)?spikes|multiplicity": "counts spikes, but each row must be one spike; repeat the rows",
    r"(trial|stim|stimulus|cue)?(start|onset)(time)?(m?s)?|t0|tstart": (
        "gives the start of a trial, but the times must count from it; subtract it from them"
    ),
    r"time(unit|units)|units|(sampling|sample)(rate|frequency)|dt": (
        "may state the unit of the times; give that unit in their heading, or with --time-unit or --step-ms"
    ),
}
"""Patterns of headings that would change what a row means, each with the explanation and remedy for its error."""
_OTHER_UNITS = ("ns", "min", "minutes", "h", "hours", "frame", "frames", "bin", "bins", "ticks")
_NAME_THE_TIME = "--time-unit has no such unit, so call it time with --columns, and give the unit's length as --step-ms"

KNOWN = (*_NAMES["neuron"], *_NAMES["trial"], *(time + unit for time in _TIMES for unit in ("", *_UNITS)))


class Roles(NamedTuple):
    positions: dict[str, int]
    """The column of each role.

    There is always `neuron` and `time`. There may be `trial`, `condition`, `block`, `population` and NEST's `offset`.
    """
    unit: str | None
    """The unit that the heading of the times states, if any: `ms`, `s`, `us` or `steps`."""
    unused: dict[int, str]
    """The names of the columns that are not used, by their positions."""
    is_sonata: bool
    is_of_nest_events: bool
    """Whether the headings are those of the `events` of NEST's recorder, whose times are in ms."""


def time_unit_named(text: str) -> str | None:
    return _UNITS.get(text.strip().casefold())


def _time_unit(heading: str) -> str | None:
    """Return the unit that the heading of a time column states.

    It is "" if the heading states no unit, and None if the heading is not that of a time. `times` is not read as
    `time_s`.
    """
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())
    words = [word for word in words if word != "in"]
    if words and words[-1] in _UNITS and "".join(words[:-1]) in _TIMES:
        return _UNITS[words[-1]]
    if plain_name(heading) in _TIMES:
        if "".join(words) not in _TIMES and "".join(words[:-1]) in _TIMES and words[-1] in _OTHER_UNITS:
            raise InputError(f"the column {heading!r:.30} is in a unit that is not read; {_NAME_THE_TIME}")
        return ""
    joined = (unit for name, unit in _UNITS.items() if name != "s" and plain_name(heading).removesuffix(name) in _TIMES)
    return next(joined, None)


def find_roles(header: Sequence[str]) -> Roles | None:
    """Find the role of each column from its heading. Return None unless there is a neuron and a time."""
    times = {k: unit for k, name in enumerate(header) if (unit := _time_unit(name)) is not None}
    positions = {}
    for role, names in _NAMES.items():
        if found := [k for name in names if (k := find_column(header, name)) is not None]:
            positions[role] = found[0]
    if "neuron" not in positions or not times:
        return None
    stated = [k for k, unit in times.items() if unit in MS_PER_UNIT] or list(times)
    if len({times[k] for k in stated}) < len(stated):
        raise InputError(f"columns {header[stated[0]]} and {header[stated[1]]} could both be the time; rename one")
    positions["time"] = stated[0]
    if "trial" not in positions:  # without trials, these could as well mark the parts of one long recording
        positions = {role: k for role, k in positions.items() if role not in ("condition", "block")}
    unused = {
        k: name for k, name in enumerate(header) if k not in positions.values() and plain_name(name) not in ("", "x")
    }
    unit = times[stated[0]] or ("steps" if "offset" in positions else None)
    words = set(map(plain_name, header))
    return Roles(
        positions, unit, unused, {"timestamps", "nodeids", "population"} <= words, {"senders", "times"} <= words
    )


def required_roles(header: Sequence[str], remedy: str) -> Roles:
    if (roles := find_roles(header)) is None:
        listed = ", ".join(f"{name!r:.30}" for name in header[:8])
        raise InputError(f"the columns are {listed}, but spikes need neuron, and time_ms or time_s; {remedy}")
    for name in roles.unused.values():
        for pattern, meaning in _MEANINGFUL.items():
            if re.fullmatch(pattern, plain_name(name)):
                raise InputError(
                    f"the column {name!r:.30} {meaning}. To ignore it, name all columns in order with --columns, "
                    "and call this one x"
                )
    return roles


def ms_per_unit(unit: str | None, usual: str | None, hints: Hints) -> float:
    """Return the length of the table's unit of time, in ms.

    `unit` is what the header states. `usual` is the default for this kind of file, which the user's hints overrule.
    """
    given = "steps" if hints.step_ms is not None else hints.time_unit
    if unit and given and unit != given:
        option = "--step-ms" if given == "steps" else f"--time-unit {given}"
        raise InputError(f"its columns say that times are in {unit}, which contradicts {option}")
    if hints.step_ms is not None:
        return hints.step_ms
    if unit == "steps":
        raise InputError("its times are in steps; give their length (NEST's resolution), such as --step-ms 0.1")
    if (unit := unit or given or usual) is None:
        raise InputError(
            "nothing says what unit its times are in; give --time-unit ms or --time-unit s, "
            "or --step-ms if they count time steps"
        )
    return MS_PER_UNIT[unit]
