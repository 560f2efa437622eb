"""Units: those of our keys, those that a file's headings state, and those that other packages' quantities carry."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError


class Unit(NamedTuple):
    symbol: str
    """The unit's symbol, spelt so that both Pint and `quantities` accept it."""
    powers: tuple[float, float, float]
    """The powers of volt, second and ampere."""
    exponent: float
    """The unit is 10 to this power of the SI unit."""

    def scale_to(self, other: "Unit") -> float | None:
        """Return the factor that converts a value in this unit to `other`, or None if their dimensions differ."""
        return 10.0 ** (self.exponent - other.exponent) if self.powers == other.powers else None


_PREFIXES = {"": 0, "k": 3, "m": -3, "u": -6, "n": -9, "p": -12}


def _family(symbol: str, powers: tuple[float, float, float], prefixes: str) -> dict[str, Unit]:
    """The SI unit, and the same under each of the one-letter `prefixes`."""
    return {prefix + symbol: Unit(prefix + symbol, powers, _PREFIXES[prefix]) for prefix in ("", *prefixes)}


UNITS = {
    **_family("V", (1, 0, 0), "mu"),
    **_family("s", (0, 1, 0), "mu"),
    **_family("Hz", (0, -1, 0), "k"),
    **_family("A", (0, 0, 1), "unp"),
    **_family("S", (-1, 0, 1), "mun"),
    **_family("F", (-1, 1, 1), "unp"),
}
NO_UNIT = Unit("dimensionless", (0, 0, 0), 0)
MV, MS, PA, NS = (UNITS[symbol] for symbol in ("mV", "ms", "pA", "nS"))
PER_MS = Unit("1/ms", (0, -1, 0), 3)
DRIFT = Unit("mV/ms", (1, -1, 0), 0)
NOISE = Unit("mV/ms**0.5", (1, -0.5, 0), -1.5)

_BY_ENDING = {
    **{f"_{symbol.lower()}": UNITS[symbol] for symbol in ("mV", "ms", "s", "Hz", "pA", "nS", "pF")},
    "_per_ms": PER_MS,
    "mean": DRIFT,
    "std": NOISE,
    "synapses.weights": MV,
}

_IN_WORDS = {
    **dict.fromkeys(("volt", "volts"), UNITS["V"]),
    **dict.fromkeys(("millivolt", "millivolts"), MV),
    **dict.fromkeys(("sec", "second", "seconds"), UNITS["s"]),
    **dict.fromkeys(("msec", "millisecond", "milliseconds"), MS),
    **dict.fromkeys(("usec", "microsecond", "microseconds"), UNITS["us"]),
    **dict.fromkeys(("hertz", "per s", "per sec", "per second"), UNITS["Hz"]),
    **dict.fromkeys(("mv per ms", "v per s"), DRIFT),
    **dict.fromkeys(("mv per sqrt ms", "mv sqrt ms"), NOISE),
    "per ms": PER_MS,
    "mv per s": Unit("mV/s", DRIFT.powers, -3),
    "v per sqrt s": Unit("V/s**0.5", NOISE.powers, 0),
}
_MOST_WORDS = 4


def unit_of_key(key: str) -> Unit:
    """Return the unit of one of our keys or arguments.

    Most names end in their unit. The exceptions, such as `mean` and `std`, are listed in _BY_ENDING.

    >>> unit_of_key("neuron.tau_m_ms").symbol, unit_of_key("stimuli['input.mean']").symbol
    ('ms', 'mV/ms')
    """
    endings = [ending for ending in _BY_ENDING if key.rstrip("']").endswith(ending)]
    return _BY_ENDING[max(endings, key=len)] if endings else NO_UNIT


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text).replace("\u03bc", "u").replace("\u221a", " sqrt ")
    return re.findall(r"[^\W_]+", plain.replace("/", " per ").lower())


def unit_named(text: str, expected: Unit) -> Unit | None:
    """The unit that `text` spells, in any letter case. `expected` decides between mS and ms."""
    spelt = " ".join(_words(text))
    if spelt in _IN_WORDS:
        return _IN_WORDS[spelt]
    found = [unit for symbol, unit in UNITS.items() if symbol.lower() == spelt]
    return next((unit for unit in found if unit.powers == expected.powers), found[0] if found else None)


def unit_in_heading(heading: str, expected: Unit) -> Unit | None:
    """The unit in which a heading ends, as in `weight_pa`, `tau (s)` or `rate in kHz`.

    >>> [unit_in_heading(one, MV) is not None for one in ("rest (V)", "w_v", "initial V", "value(s)", "after 5 ms")]
    [True, True, False, False, False]
    """
    words = _words(heading)
    for n_words in range(min(len(words), _MOST_WORDS), 0, -1):
        if (unit := unit_named(" ".join(words[-n_words:]), expected)) is not None:
            return unit if _is_meant_as_unit(heading, words[:-n_words], unit, expected) else None
    return None


def _is_meant_as_unit(heading: str, words_before: list[str], unit: Unit, expected: Unit) -> bool:
    """Whether the last words of a heading, which spell `unit`, are really meant as a unit.

    A lone letter is as often a variable, a name or a plural, and a sentence may end in a time or in "us".
    """
    if len(_words(heading)[-1]) == 1 and len(unit.symbol) == 1 and unit.powers != expected.powers:
        return bool(re.search(r"\s[(\[][Vs][)\]]\W*$", heading))
    if re.search(r"[)\]]\W*$|_[^\W_]+\W*$", heading) or words_before[-1:] == ["in"]:
        return True
    is_short = len(words_before) <= 2 and not any(word.isdecimal() for word in words_before)
    return is_short and (len(unit.symbol) > 1 or len(_words(heading)[-1]) > 1)


def _of_brian2(value: Any, unit: Unit) -> Any:
    volt, second, ampere = unit.powers
    wanted = {"m": 2 * volt, "kg": volt, "s": second - 3 * volt, "A": ampere - volt, "K": 0, "mol": 0, "cd": 0}
    if any(value.dim.get_dimension(base) != power for base, power in wanted.items()):
        raise ValueError
    return np.asarray(value) / 10.0**unit.exponent


def _converter(value: Any) -> Callable[[Any, Unit], Any] | None:
    """Return the function that converts another package's quantity to plain numbers, or None if `value` is not one.

    Those packages are never imported, so their quantities are recognised by their methods.
    """
    if hasattr(getattr(value, "dim", None), "get_dimension"):
        return _of_brian2
    if hasattr(type(value), "rescale"):  # quantities, and so Neo
        return lambda quantity, unit: quantity.rescale(unit.symbol).magnitude
    if hasattr(type(value), "m_as"):  # Pint
        return lambda quantity, unit: quantity.m_as(unit.symbol)
    if hasattr(type(value), "to_value"):  # Astropy and unyt
        return lambda quantity, unit: quantity.to_value("" if unit is NO_UNIT else unit.symbol)
    return None


def without_unit(key: str, value: Any, unit: Unit | None = None) -> Any:
    """Return `value` as plain numbers in `unit`, which is by default that of `key`. A list may hold quantities too."""
    if isinstance(value, float | int) or type(value) is np.ndarray:
        return value
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= {float, int}:
            return value
        converted = [without_unit(key, one, unit) for one in value]
        return value if all(new is old for new, old in zip(converted, value, strict=True)) else converted
    if (convert := _converter(value)) is None:
        return value
    unit = unit or unit_of_key(key)
    try:
        plain = convert(value, unit)
    except (ValueError, TypeError):
        wanted = "a plain number" if unit is NO_UNIT else f"in {unit.symbol}, or in a unit that converts to it"
        raise InputError(f"{key} is {value!s:.60}, but must be {wanted}") from None
    # The conversion's rounding would make 0.1 ms fall just short of a limit of 0.1.
    return float(f"{plain:.15g}") if np.ndim(plain) == 0 and np.isrealobj(plain) else plain
