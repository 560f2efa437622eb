"""Compares the unit that an array file states with the unit of the key that names the file."""

from collections.abc import Iterator

from ..errors import InputError
from ..model.receptors import WEIGHT_KEYS
from ..units import MV, NO_UNIT, NS, PA, Unit, unit_in_heading, unit_named, unit_of_key
from .tables.reading import Reading

_SHORT_FORM = "synapses.weights"
_KEY_OF_WEIGHT = {MV.powers: "weight_mv or psp_mv", PA.powers: "weight_pa", NS.powers: "weight_ns"}


def scale_to_key(reading: Reading, key: str, weight_unit: str | None) -> float:
    """Return the factor that converts the file's numbers to the key's unit, and refuse units that conflict.

    `weight_unit` is the numbers' unit according to the model file, if it gives one.
    """
    if (wanted := unit_of_key(key)) is NO_UNIT:
        return 1.0
    stated = dict(_stated(reading, wanted))
    if weight_unit is not None:
        if (unit := unit_named(weight_unit, wanted)) is None:
            raise InputError(f"weight_unit is {weight_unit!r:.30}, but must be a unit such as mV, nA or uS")
        stated[unit] = f"weight_unit = {weight_unit}"
    if reading.is_from_pynn and not stated and wanted is not MV:
        own = "nA" if wanted is PA else "uS"
        raise InputError(
            f"PyNN saves such weights in {own}, but the key is in {wanted.symbol}; "
            f'write weight_unit = "{own}", or "{wanted.symbol}" if you have converted them'
        )
    if len(stated) > 1:
        raise InputError(f"it has two units, {' and '.join(f'{one!r:.40}' for one in stated.values())}; keep one")
    for unit, text in stated.items():
        if (scale := unit.scale_to(wanted)) is None:
            raise InputError(
                f"{text!r:.60} is in {unit.symbol}, but the key is in {wanted.symbol}; {_advice(key, unit)}"
            )
        return scale
    return 1.0


def _stated(reading: Reading, wanted: Unit) -> Iterator[tuple[Unit, str]]:
    """Yield each unit that the file states, with the heading, label or title that states it."""
    for heading in reading.headings:
        if (unit := unit_in_heading(heading, wanted)) is not None:
            yield unit, heading
    for labels in filter(None, (reading.rows, reading.columns)):
        units = (
            {unit_in_heading(label, wanted): label for label in labels} if unit_in_heading(labels[0], wanted) else {}
        )
        if None not in units:  # otherwise they are names, of which some look like units
            yield from units.items()  # type: ignore[misc]
    for title in reading.titles if wanted.powers in _KEY_OF_WEIGHT else ():
        unit = unit_in_heading(title, wanted)
        if unit is not None and unit.powers in _KEY_OF_WEIGHT.keys() - {wanted.powers}:
            yield unit, title


def _advice(key: str, unit: Unit) -> str:
    if unit.powers not in _KEY_OF_WEIGHT or not key.endswith((_SHORT_FORM, *WEIGHT_KEYS)):
        return "convert the numbers, or if they are right correct that text"
    right = _KEY_OF_WEIGHT[unit.powers]
    if key == _SHORT_FORM:
        return f"give the file as {right} under [[projections]], with a population and a receptor"
    return f"give the file as {right}"
