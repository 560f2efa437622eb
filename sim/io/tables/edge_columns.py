"""The columns of a list of synapses beside its source, target and weight. Each is used, harmless, or refused."""

import re
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...errors import InputError
from ...orientation import end_named
from ...units import MS, MV, unit_in_heading, unit_named
from . import cells
from .table import Column, plain_name

COUNTS = (
    *("nsyns", "nsyn", "nsynapses", "numsynapses", "numsyn", "numsyns", "synapses", "syncount", "synapsecount"),
    *("numberofsynapses", "count", "counts", "n", "nbr", "contacts", "ncontacts", "multiplicity"),
)
"""The names of a column that counts a pair's synapses. The count multiplies the weight."""
_SIGNS = ("sign", "signs", "polarity", "ei", "effect")
_KINDS = ("type", "kind", "synapsetype", "syntype", "connectiontype")
"""The names of a column that gives the sign, if it holds nothing but words for excitation and inhibition."""
_HARMLESS = re.compile(
    r"|unnamed\d+|index|id|no|row|(edge|synapse|syn)(id|index)|port|targetthread|sizeof|"
    r"notes?|comments?|remarks?|references?|doi|distance|neuropil|region|roi|(pre|post|source|target)?[xyz]"
)
"""Matches the names of columns that number or describe a synapse, and cannot change what it does."""
_NOT_STATIC = re.compile(r"stdp|tsodyks|plastic|gap|electric|bernoulli")
_SHORTEST_DELAY_MS = 0.02
"""A delay below this that has no unit is refused. It is more likely in seconds, as Brian2 saves it."""


class Further(NamedTuple):
    """What the further columns of a list of synapses give. `skipped` has the names of those that were not used."""

    weights: Floats
    """The weights, multiplied by the counts and the signs."""
    delay_ms: float | None
    units: list[str]
    """The text of each column that gives the weights' unit."""
    skipped: list[str]


def further_columns(weights: Floats, columns: list[Column], decimal_comma_likely: bool) -> Further:
    delay_ms, units, skipped, factor = None, [], [], np.ones(len(weights))
    for column in columns:
        word, texts = plain_name(column.name), {cells.tidy(text) for text in column.texts}
        if word in COUNTS:
            factor = factor * _counts(column)
        elif word in _SIGNS or (word in _KINDS and _are_signs_in_words(column)):
            weights = _signed(weights, column)
        elif word.startswith("delay") and not re.search("sd|std|var", word):
            delay_ms = _delay_ms(column, decimal_comma_likely)
        elif "unit" in word and len(texts) == 1 and unit_named(column.texts[0], MV):
            units.append(f"{column.name} ({column.texts[0].strip()})")
        else:
            if not _HARMLESS.fullmatch(word) and end_named(column.name) is None:
                _require_no_meaning(column, texts)
            skipped += [column.name] if word else []
    return Further(weights * factor, delay_ms, units, skipped)


def _to_ignore(column: Column) -> str:
    return f'ignore_columns = ["{column.name:.40}"]'


def _counts(column: Column) -> Floats:
    counts = cells.numbers(column)
    if (bad := counts < 0).any():
        raise column.complaint(bad, f"but a number of synapses is 0 or more; if it is none, write {_to_ignore(column)}")
    return counts


def _are_signs_in_words(column: Column) -> bool:
    return cells.signs(column.texts) is not None and not any(map(cells.is_number, column.texts))


def _signed(weights: Floats, column: Column) -> Floats:
    """Return the weights with the column's signs. If some are already negative, the signs are only checked."""
    known = np.array([np.nan if (sign := cells.signs([text])) is None else sign[0] for text in column.texts])
    if (bad := np.isnan(signs := known[column.codes])).any():
        raise column.complaint(bad, "but a sign must be 1 or -1, + or -, or excitatory or inhibitory")
    if not (weights < 0).any():
        return weights * signs
    if (bad := weights * signs < 0).any():
        raise column.complaint(bad, f"but its weight has the other sign; correct it, or write {_to_ignore(column)}")
    return weights


def _delay_ms(column: Column, decimal_comma_likely: bool) -> float:
    unit = unit_in_heading(column.name, MS)
    scale = 1.0 if unit is None else unit.scale_to(MS)
    if scale is None or (unit is None and not re.fullmatch(r"\W*delays?\W*", column.name.lower())):
        raise InputError(f"its column {column.name} is in no unit of time that is known; give it as delay_ms")
    delays = scale * cells.numbers(column, decimal_comma_likely)
    if not np.allclose(delays, delays[0], rtol=1e-6, atol=0):
        raise InputError(
            f"its delays run from {delays.min():g} to {delays.max():g} ms, but a list must have one delay; make a "
            f"projection for each delay, or write {_to_ignore(column)} and give delay_ms, with delay_sd_ms in a "
            "projection"
        )
    if unit is None and 0 < delays[0] < _SHORTEST_DELAY_MS:
        raise InputError(f"its delay of {delays[0]:g} may be in seconds; call the column delay_s or delay_ms")
    return float(f"{delays[0]:.12g}")


def _require_no_meaning(column: Column, texts: set[str]) -> None:
    """Refuse an unknown column that may change what the synapses do.

    A column passes only if every row holds the same word, or the same 0 or 1. A word for a synapse that is not static
    and chemical is always refused.
    """
    if kind := next(filter(_NOT_STATIC.search, sorted(texts)), None):
        raise InputError(
            f"its column {column.name} has {kind!r:.40}, but only static chemical synapses are supported; remove "
            f"those rows, or to take them as static write {_to_ignore(column)}"
        )
    values = {cells.as_number(text) for text in texts if cells.is_number(text)}
    if len(texts) > 1 or not values <= {0, 1}:
        listed = ", ".join(f"{text!r:.20}" for text in sorted(texts)[:3])
        raise InputError(
            f"its column {column.name} holds {listed}{', ...' * (len(texts) > 3)}, which may change what the synapses "
            f"do; work it into the weights, or make a projection for each kind, or write {_to_ignore(column)}"
        )
