"""A sparse matrix whose rows and columns fall into classes, for vectors that are constant within each class."""

import numpy as np
from scipy import sparse

from ...sim.checks import Flags, Floats, Indices
from . import sparse_products


class ByClass:
    """A matrix stored as one representative row for each class.

    `rows` holds these rows, and `classes` gives the class of each row of the whole matrix.
    """

    def __init__(self, rows: sparse.csr_array, classes: Indices) -> None:
        self._rows, self._classes = rows, classes

    def columns(self, chosen: slice) -> "ByClass":
        return ByClass(self._rows[:, chosen], self._classes)

    def product(self, power: int, values: Floats) -> Floats:
        columns = np.reshape(values, (len(values), -1)).T
        products = np.array([sparse_products.product(self._rows, power, one) for one in columns]).T
        return products[self._classes].reshape(-1, *values.shape[1:])

    def largest_in_rows(self, columns: Flags) -> Floats:
        return sparse_products.largest_in_rows(self._rows, columns)[self._classes]
