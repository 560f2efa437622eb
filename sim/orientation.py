"""Tells from the labels of a weight matrix whether its rows are the targets, as ours are, or the sources."""

import re
from collections.abc import Sequence
from typing import Any

from .errors import InputError

SOURCE, TARGET = "source", "target"

_SOURCE = r"(?:pre|presyn|presynaptic|sources?|src|from|senders?)"
_TARGET = r"(?:post|postsyn|postsynaptic|targets?|tgt|dst|to|receivers?)"
_END = rf"(?:{_SOURCE}|{_TARGET})"
_FILLER = re.compile(r"(synaptic|neuron|cell|unit|node|root|body|pt|name|label|id|idx|index|gid|row|col|column)s?")
_ABOUT_ROWS = (
    rf"\brows? ?(?:are|is|=|:) ?(?:the )?({_END})\b",
    rf"\b({_END})\b[\w -]{{0,20}}?(?:\b(?:in|as|on|along) (?:the )?|\()rows?\b",
    r"\b(from) (?:the )?rows?\b",
    rf"\[({_END}), ?{_END}\]",
    rf"\b({_END}) (?:x|by|\u00d7) {_END}\b",
)


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _end_of(word: str) -> str | None:
    return SOURCE if re.fullmatch(_SOURCE, word) else TARGET if re.fullmatch(_TARGET, word) else None


def end_named(heading: str) -> str | None:
    """Return SOURCE or TARGET if the heading names that end of a synapse, and otherwise None.

    The corner cell of a table may name both ends. The result is then the end of the rows, which is taken to be named
    first, unless arrows in the heading say otherwise.

    >>> [end_named(one) for one in ("bodyId_pre", "To / From", "pre_type", "pre_0")]
    ['source', 'target', None, None]
    """
    words = [word for word in _words(heading) if not _FILLER.fullmatch(word)]
    ends = list(map(_end_of, words))
    if not ends or None in ends:
        return None
    return ends[-1] if re.search(r"\u2192.*\u2193", heading) else ends[0]


def end_in_labels(labels: Sequence[str] | None) -> str | None:
    """Return SOURCE or TARGET if every label begins with a word for that end, as pre_0, pre_1 and so on do."""
    ends = {_end_of(next(iter(_words(label)), "")) for label in labels or ()}
    return ends.pop() if len(ends) == 1 else None


def without_end(label: str) -> str:
    """Remove a leading word for the source or the target from a label, so that pre_0 becomes 0."""
    return re.sub(rf"(?i)^{_END}(?![a-z])[\W_]*", "", label)


def rows_in_titles(titles: Sequence[str]) -> str | None:
    """Return SOURCE or TARGET if a title or a comment says that the rows are that end, and otherwise None."""
    found = (re.search(pattern, " ".join(title.lower().split())) for pattern in _ABOUT_ROWS for title in titles)
    return next((_end_of(match[1]) for match in found if match), None)


def require_rows_are_targets(key: str, weights: Any) -> None:
    """Refuse a DataFrame whose labels show that its rows are sources, or are in another order than its columns.

    The labels are lost when the frame becomes an array, so they must agree with our `[target, source]` layout.
    """
    if not (hasattr(weights, "index") and hasattr(weights, "columns")):
        return
    rows, columns = weights.index, weights.columns
    if end_named(str(rows.name)) == SOURCE or end_named(str(columns.name)) == TARGET:
        raise InputError(f"{key} has a row for each source, but needs one for each target; give its transpose, .T")
    if set(rows) == set(columns) and list(rows) != list(columns):
        raise InputError(f"{key} has its rows in another order than its columns; give frame.loc[frame.columns]")
