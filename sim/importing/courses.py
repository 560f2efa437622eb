"""Writes inputs whose courses in time differ as a sum of few terms, each of which can become a cue."""

from collections.abc import Callable

import numpy as np

from ..checks import Floats
from .draft import Draft, Feed, unsupported

MOST_COURSES = 64
_MOST_FACTORS = 100_000_000


def fewest_feeds(factors_of: Callable[[int], Floats], n_inputs: int, draft: Draft, owner: str) -> list[Feed]:
    """Return feeds, with a value for each input, whose sum gives input k the `factors_of(k)` at the steps of the run.

    There is one feed for each distinct course, whatever its size, or for each period in which no input changes,
    whichever makes fewer.
    """
    n_steps = len(draft.times_ms)
    if n_inputs * n_steps > _MOST_FACTORS:
        advice = f"its neurons times the steps of the run may be {_MOST_FACTORS:,}, so import a shorter run"
        raise unsupported("so long an input that differs between neurons", owner, advice=advice)
    by_course: dict[bytes, Feed] = {}
    begins_period = np.arange(n_steps) == 0
    for k in range(n_inputs):
        if not np.isfinite(factors := factors_of(k)).all():
            raise unsupported("an input that is not finite at all times", owner)
        begins_period[1:] |= np.diff(factors) != 0
        if len(by_course) <= MOST_COURSES and (peak := factors[np.argmax(abs(factors))]):
            shape = np.round(factors / peak, 12) + 0.0
            # A course keeps the size of its first input, so that an amplitude stays the number that the user wrote.
            course = np.where(shape, factors * np.sign(peak), 0.0) if np.ptp(shape) else None
            feed = by_course.setdefault(shape.tobytes(), Feed(np.zeros(n_inputs), course))
            feed.value[k] = peak if feed.factors is None else peak / feed.factors.max()
        if min(len(by_course), begins_period.sum()) > MOST_COURSES:
            raise unsupported(f"an input with more than {MOST_COURSES} courses in time among its neurons", owner)
    if len(by_course) <= min(begins_period.sum(), MOST_COURSES):
        return list(by_course.values())
    period = np.cumsum(begins_period) - 1
    levels = np.column_stack([factors_of(k)[begins_period] for k in range(n_inputs)])
    return [Feed(level, (period == k).astype(np.float64)) for k, level in enumerate(levels) if level.any()]
