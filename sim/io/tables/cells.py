"""Reads a column's text as numbers, outcomes or labels, however they were spelt."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ...checks import MAX_MAGNITUDE, Floats
from .table import Column

NO_LABEL = frozenset({"", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>"})
NO_NUMBER = NO_LABEL | {"none", "missing", "-", "--", "\u2014", ".", "?"}
"""The texts that mark a missing number. Those that are not in `NO_LABEL` may still be the name of a stimulus."""

_OUTCOMES = dict.fromkeys(("true", "t", "yes", "y", "correct", "right", "wahr", "vrai"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n", "incorrect", "wrong", "error", "falsch", "faux"), 0.0
)
_SIGNS = {
    **dict.fromkeys(("+", "1", "+1", "1.0", "e", "ex", "exc", "excitatory", "excitation", "pos", "positive"), 1.0),
    **dict.fromkeys(("-", "-1", "-1.0", "i", "in", "inh", "inhibitory", "inhibition", "neg", "negative"), -1.0),
}
_SUMMARY = re.compile(r"((grand |sub|row |column )?totals?|sum|mean|average|median):?")
_LOOK_ALIKES = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'", "\u200b": None, "\ufeff": None})
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[,. '])\d{3}((?P=mark)\d{3})*(?!(?P=mark))([.,]\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")
"""Matches a number such as 1,234, whose comma or point could mark either decimals or thousands."""


def tidy(text: str) -> str:
    """Return a cell's text stripped and in lower case, with look-alikes such as the Unicode minus sign made plain."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES)
    return text.strip(" \t\n'").lower()


def is_summary(text: str) -> bool:
    """Whether the text is a label that a spreadsheet gives a row or column of totals or means."""
    return bool(_SUMMARY.fullmatch(tidy(text)))


def is_number(text: str) -> bool:
    return not np.isnan(ungrouped_number(tidy(text)))


def is_among(column: Column, words: Collection[str]) -> NDArray[np.bool_]:
    return np.array([tidy(text) in words for text in column.texts], np.bool_)[column.codes]


def ungrouped_number(text: str) -> float:
    """The value of a tidy cell that has no mark for thousands, or NaN."""
    text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else np.nan


def as_number(text: str) -> float:
    """The value of a tidy cell, or NaN. A lone comma or point is the decimal mark."""
    if (grouped := _GROUPED.fullmatch(text)) and not may_be_thousands(text):
        text = text.replace(grouped["mark"], "")
    return ungrouped_number(text)


def may_be_thousands(text: str) -> bool:
    return bool(_EITHER.fullmatch(text))


def plain_numbers(texts: list[str]) -> Floats | None:
    """Return the texts as numbers, or None unless all are ordinary numbers. This is the fast path for most columns."""
    try:
        values = np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        return None
    return values if (np.abs(values) <= MAX_MAGNITUDE).all() and "_" not in "".join(texts) else None


def numbers(column: Column, decimal_comma_likely: bool = False, advice: str = "") -> Floats:
    """The column's values, without their percent signs."""
    if (plain := plain_numbers(column.texts)) is not None:
        return plain[column.codes]
    texts = [tidy(text).removesuffix("%").rstrip() for text in column.texts]
    values = np.array([as_number(text) for text in texts])[column.codes]
    if (bad := np.isnan(values)).any():
        raise column.complaint(bad, f"but must be a number{advice}")
    if (bad := np.abs(values) > MAX_MAGNITUDE).any():
        raise column.complaint(bad, f"but must be at most {MAX_MAGNITUDE:g} in size")
    if any("," in text for text in texts):
        _require_one_reading(column, texts, decimal_comma_likely)
    return values


def _require_one_reading(column: Column, texts: list[str], decimal_comma_likely: bool) -> None:
    """Refuse a cell such as 1,234, unless the rest of the column or the file's separator shows that it is a decimal."""
    clear = {marks[-1] for text in texts if not _EITHER.fullmatch(text) and (marks := re.findall("[.,]", text))}
    doubted = {mark for mark in ",." if clear - {mark} or (mark == "," and not clear and not decimal_comma_likely)}
    if not clear and any("." in text for text in texts):
        doubted = {",", "."}
    bad = np.array([bool(_EITHER.fullmatch(text)) and text[-4] in doubted for text in texts])[column.codes]
    if bad.any():
        raise column.complaint(bad, "which could have decimals or thousands; use decimal points and no other mark")


def has_percent_signs(column: Column) -> bool:
    """Whether the values are written as percentages. A mixture is refused, since it could mean two scales."""
    signed = np.array(["%" in text or "\uff05" in text for text in column.texts])[column.codes]
    if signed.any() and not signed.all():
        first = f"row {column.rows[0]} has {'a' if signed[0] else 'no'} percent sign"
        raise column.complaint(signed != signed[0], f"but {first}; write one in every row or in none")
    return bool(signed.any())


def outcomes(column: Column) -> Floats:
    """Return 1 for each correct trial and 0 for each wrong one."""
    texts = [{"100%": "1", "0%": "0"}.get(text, text) for text in map(tidy, column.texts)]
    values = np.array([_OUTCOMES.get(text.removesuffix("."), as_number(text)) for text in texts])[column.codes]
    if (bad := (values != 0) & (values != 1)).any():
        raise column.complaint(bad, "but must be 1 or 0, true or false, or yes or no")
    return values


def signs(texts: list[str]) -> Floats | None:
    """Return 1 for each text that says excitatory and -1 for each that says inhibitory, or None if any says neither."""
    found = np.array([_SIGNS.get(tidy(text), np.nan) for text in texts])
    return None if np.isnan(found).any() else found


def labels(column: Column, known: dict[str | float, int]) -> NDArray[np.intp]:
    """Return the number that `known` gives each row's label, or -1 for a row without a label.

    New labels are added to `known`. The texts 1 and 1.0 are the same label.
    """

    def number_of(text: str) -> int:
        value = as_number(text)
        label = (text.removesuffix(".") or text) if np.isnan(value) else value
        return -1 if text in NO_LABEL else known.setdefault(label, len(known))

    return np.array([number_of(tidy(text)) for text in column.texts], np.intp)[column.codes]
