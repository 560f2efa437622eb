"""Square matrices for many products with the powers of their entries.

Dense products are in single precision, and so are sparse ones with more than three columns.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...sim.checks import Floats, Singles
from .sparse_products import product

_CHEAP_ENTRIES = 300_000


class DensePowers:
    """A dense matrix that caches each entrywise power that it has used. A transpose shares the cache of `of`."""

    def __init__(self, matrix: Singles, of: "DensePowers | None" = None) -> None:
        self._powers, self._of = {1: matrix}, of
        self.is_costly = matrix.size > _CHEAP_ENTRIES
        """Whether products are costly enough that it pays to reduce the number of columns first."""

    def entries(self, power: int) -> Singles:
        if self._of is not None:
            return self._of.entries(power).T
        if power not in self._powers:
            self._powers[power] = self.entries(power // 2) * self.entries(power - power // 2)
        return self._powers[power]

    def times(self, power: int, values: Floats) -> Any:
        return (self.entries(power) @ values.astype(np.float32, copy=False)).astype(values.dtype, copy=False)

    @property
    def transposed(self) -> "DensePowers":
        return DensePowers(self.entries(1).T, self)

    def diagonal(self) -> Floats:
        return self.entries(1).diagonal().astype(np.float64)

    def entrywise(self, other: Any) -> "DensePowers | None":
        """Return the entrywise product with another matrix, or None if it is all zeros."""
        both = self.entries(1) * other.entries(1)
        return DensePowers(both) if both.any() else None


class SparsePowers:
    """A CSR matrix with the interface of `DensePowers`. Its entries are raised to a power anew in each product."""

    def __init__(self, matrix: sparse.sparray) -> None:
        self.matrix, self.is_costly = matrix, True

    def times(self, power: int, values: Floats) -> Any:
        return product(self.matrix, power, values)

    @cached_property
    def transposed(self) -> "SparsePowers":
        return SparsePowers(self.matrix.T.tocsr())

    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def entrywise(self, other: Any) -> "SparsePowers | None":
        both = self.matrix.multiply(other.matrix).tocsr()
        return SparsePowers(both) if both.nnz else None


Powers = DensePowers | SparsePowers


def made_square(matrices: list[Any]) -> list[Powers]:
    """Pad the matrices with rows of zeros until they are square, and return them as `Powers`.

    Dense matrices are made sparse if there are many of them, or if they are much wider than tall.
    """
    n_rows, n_columns = matrices[0].shape
    if isinstance(matrices[0], np.ndarray) and len(matrices) * n_columns**2 <= 3 * n_rows**2:
        padding = ((0, n_columns - n_rows), (0, 0))
        return [DensePowers(np.pad(one, padding) if n_columns > n_rows else one) for one in matrices]
    found: list[Powers] = []
    for one in matrices:
        one = sparse.csr_array(one, dtype=np.float64)
        ends = np.pad(one.indptr, (0, n_columns - n_rows), mode="edge")
        found.append(SparsePowers(sparse.csr_array((one.data, one.indices, ends), shape=(n_columns, n_columns))))
    return found
