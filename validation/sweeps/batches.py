"""Which points are sent together. A task costs Dask about 5 ms, which is more than a small theory takes."""

import statistics
from collections import deque
from collections.abc import Iterable

BATCH_S = 0.5
"""The time that a batch should take. It makes Dask's share about 1%, and an interruption loses little."""
_MOST_POINTS = 500
_BATCHES_A_THREAD = 4
"""The waiting points are split into at least this many batches per thread, so that the threads finish together."""
_RECENT_POINTS = 32


class Batches:
    """The queue of a sweep's waiting points, by index.

    Points are sent one at a time until some have been timed. After that, only cheap points are sent in batches.
    """

    def __init__(self, indices: Iterable[int]) -> None:
        self._waiting = deque(indices)
        self._alone: deque[int] = deque()
        self._seconds: deque[float] = deque(maxlen=_RECENT_POINTS)

    def take(self, count: int, threads: int) -> list[list[int]]:
        """Take up to `count` batches from the queue, sized for an executor with this many `threads`."""
        batches = [[self._alone.popleft()] for _ in range(min(count, len(self._alone)))]
        while self._waiting and len(batches) < count:
            batches.append([self._waiting.popleft() for _ in range(self._size(threads))])
        return batches

    def _size(self, threads: int) -> int:
        if not self._seconds:
            return 1
        # The median, since the first point of each process also loads the kernels.
        point_s = max(statistics.median(self._seconds), BATCH_S / _MOST_POINTS)
        share = len(self._waiting) // (_BATCHES_A_THREAD * max(threads, 1))
        return max(min(int(BATCH_S / point_s), share), 1)

    def note_time(self, seconds: float) -> None:
        self._seconds.append(seconds)

    def put_back(self, indices: list[int]) -> None:
        """Queue again the points that a batch had no time for."""
        self._waiting.extendleft(reversed(indices))

    def separate(self, indices: list[int]) -> None:
        """Queue the points of a batch that failed as a whole.

        They are sent one by one, so only the one that is to blame fails again.
        """
        self._alone.extend(indices)
