"""The rules by which a projection chooses its synapses, and the spread of their weights and delays.

A seed must give the same wiring in every release. NumPy promises that only for a bit generator's raw output, so
all draws are made from that, and the order in which the code here consumes it must not change.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Indices

_BLOCK = 2**22
"""The number of synapses that are drawn at a time."""


class Stream:
    """Uniform numbers between 0 and 1, which depend on `seed` and `key` alone."""

    def __init__(self, seed: int, *key: int) -> None:
        self._bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=key))

    def uniform(self, count: int) -> Floats:
        return ((self._bits.random_raw(count) >> np.uint64(12)) + 0.5) * 2.0**-52

    def below(self, limit: int, count: int) -> Indices:
        return (self.uniform(count) * limit).astype(np.int32 if limit < 2**31 else np.int64)

    def spread(self, centres: Floats, sd: float) -> Floats:
        return spread_at(self.uniform(len(centres)), centres, sd)


def spread_at(shares: Floats, centres: Any, sd: float) -> Floats:
    """Return quantiles of normal distributions around `centres`, truncated so that each keeps its centre's sign.

    A centre of 0 counts as positive. Each value is exceeded in size with the probability in `shares`.
    """
    from scipy.special import ndtr, ndtri  # slow to import

    sizes = abs(centres) - sd * ndtri(shares * ndtr(abs(centres) / sd))
    return np.where(centres < 0, -1, 1) * np.maximum(sizes, 0.0)


class InDegrees(NamedTuple):
    """The statistics of the in-degrees over the neurons of a target."""

    mean: float
    variance: float
    overlap: float
    """The share of the source's neurons that connect to one target neuron. It is 0 if a pair may be drawn twice."""


class Pairs(NamedTuple):
    """The target and the source of each synapse, each counted within its population."""

    post: NDArray[np.int32]
    pre: NDArray[np.int32]


class Block(NamedTuple):
    """The sizes of a target and a source. With `skips_self` they are the same neurons, and none connects to itself."""

    n_post: int
    n_pre: int
    skips_self: bool

    @property
    def n_others(self) -> int:
        """The number of neurons that can connect to one target neuron."""
        return self.n_pre - self.skips_self

    def pairs(self, post: Indices, other: Indices) -> Pairs:
        """Return the synapses as `Pairs`. `other` counts the `n_others` senders that are open to each `post`."""
        pre = other + (other >= post) if self.skips_self else other
        return Pairs(post.astype(np.int32), pre.astype(np.int32))


class Probability(NamedTuple):
    """Each pair has one synapse with this probability."""

    value: float

    def expected_synapses(self, block: Block) -> float:
        return self.value * block.n_post * block.n_others

    def in_degrees(self, block: Block) -> InDegrees:
        mean = self.value * block.n_others
        return InDegrees(mean, mean * (1 - self.value), mean / block.n_pre)

    def draw(self, block: Block, stream: Stream) -> Pairs:
        """Draw the synapses by the geometric gaps between them, so that the cost does not grow with the empty pairs."""
        n_pairs, places, last = block.n_post * block.n_others, [np.empty(0, np.int64)], -1
        count = min(math.ceil(1.1 * self.expected_synapses(block)) + 16, _BLOCK)
        decay = -math.log1p(-self.value) if self.value < 1 else math.inf
        while self.value and last < n_pairs:
            gaps = np.minimum(-np.log(stream.uniform(count)), decay * (n_pairs + 1)) / decay
            places.append(last + np.cumsum(gaps.astype(np.int64) + 1))
            last = int(places[-1][-1])
        chosen = np.concatenate(places)
        return block.pairs(*np.divmod(chosen[chosen < n_pairs], max(block.n_others, 1)))


class InDegree(NamedTuple):
    """Each target has this many synapses. They come from different neurons, unless `multapses` are allowed."""

    value: int
    multapses: bool = False

    def expected_synapses(self, block: Block) -> float:
        return self.value * block.n_post

    def in_degrees(self, block: Block) -> InDegrees:
        return InDegrees(self.value, 0.0, 0.0 if self.multapses else self.value / block.n_pre)

    def draw(self, block: Block, stream: Stream) -> Pairs:
        post = np.repeat(np.arange(block.n_post), self.value)
        if self.multapses:
            return block.pairs(post, stream.below(block.n_others, len(post)))
        n_rows = max(_BLOCK // max(self.value, 1), 1)
        rows = [
            _subsets(stream, min(n_rows, block.n_post - first), self.value, block.n_others).ravel()
            for first in range(0, block.n_post, n_rows)
        ]
        return block.pairs(post, np.concatenate(rows))


class TotalNumber(NamedTuple):
    """This many synapses, each between any two neurons. With `multapses` a pair may be drawn twice."""

    value: int
    multapses: bool = True

    def expected_synapses(self, block: Block) -> float:
        return self.value

    def in_degrees(self, block: Block) -> InDegrees:
        mean = self.value / block.n_post
        overlap = 0.0 if self.multapses else mean / block.n_pre
        return InDegrees(mean, mean * (1 - overlap), overlap)

    def draw(self, block: Block, stream: Stream) -> Pairs:
        if self.multapses:
            return block.pairs(stream.below(block.n_post, self.value), stream.below(block.n_others, self.value))
        (places,) = _subsets(stream, 1, self.value, block.n_post * block.n_others)
        return block.pairs(*np.divmod(places, max(block.n_others, 1)))


Rule = Probability | InDegree | TotalNumber


def _subsets(stream: Stream, n_rows: int, size: int, limit: int) -> Indices:
    """Draw `n_rows` rows of `size` different whole numbers below `limit`.

    Repeats are drawn again, which ends soon if they are few. So where more than half of the numbers are wanted, the
    unwanted ones are drawn instead.
    """
    if 2 * size > limit:
        kept = np.ones((n_rows, limit), bool)
        np.put_along_axis(kept, _subsets(stream, n_rows, limit - size, limit), False, axis=1)
        return np.nonzero(kept)[1].reshape(n_rows, size)
    chosen, open_rows = stream.below(limit, n_rows * size).reshape(n_rows, size), np.arange(n_rows)
    while len(open_rows):
        rows = np.sort(chosen[open_rows], axis=1)
        repeated = np.diff(rows, axis=1, prepend=np.int32(-1)) == 0
        rows[repeated] = stream.below(limit, int(repeated.sum()))
        chosen[open_rows] = rows
        open_rows = open_rows[repeated.any(axis=1)]
    return chosen.astype(np.int64)
