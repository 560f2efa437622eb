"""A block-diagonal matrix whose blocks are all one dense matrix."""

from functools import cached_property

import numpy as np

from ...sim.checks import Floats, Numbers
from . import dense_products


def by_copy(values: Numbers, n_copies: int, n_rows: int) -> Numbers:
    """Split the last axis of `values` into `[copy, column]`.

    That axis holds the first `n_rows` columns of every copy, and after all those the remaining columns of every copy.
    """
    leading, edge = values.shape[:-1], n_copies * n_rows
    if values.shape[-1] == edge:
        return values.reshape(*leading, n_copies, n_rows)
    return np.concatenate([part.reshape(*leading, n_copies, -1) for part in np.split(values, [edge], axis=-1)], axis=-1)


class Repeated:
    """A block-diagonal matrix of `n_copies` copies of `block`. Its vectors are ordered as `by_copy` describes."""

    def __init__(self, block: Floats, n_copies: int) -> None:
        self.block, self._n_copies = block, n_copies

    @cached_property
    def _squares(self) -> Floats:
        return self.block**2

    def product(self, power: int, vector: Floats) -> Floats:
        """The product with a vector, with each entry raised to the power 1 or 2."""
        return (vector.reshape(self._n_copies, -1) @ (self.block if power == 1 else self._squares).T).ravel()

    def two_products(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        return self.product(1, first), self.product(2, second)

    def jump_sums(self, rates: Floats, bend: Floats) -> Floats:
        copies = (by_copy(one, self._n_copies, len(self.block)) for one in (rates, bend))
        return np.hstack([dense_products.jump_sums(self.block, *one) for one in zip(*copies, strict=True)])
