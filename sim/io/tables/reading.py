"""What an array file must hold, and what was found in it."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Shape(NamedTuple):
    """The shape that the array in a file must have.

    `kind` is `square` (of any size), `vector` (n values), `rows` (any number of rows of n columns), `conditions`
    (either `vector` or `rows`), `matrix` (`n_rows` rows of n columns) or `any`.
    """

    kind: str
    n: int = 0
    n_rows: int = 0

    @property
    def is_of_pairs(self) -> bool:
        """Whether both its rows and its columns are neurons."""
        return self.kind in ("square", "matrix")

    def fits(self, n_rows: int, n_columns: int) -> bool:
        vector, rows = (n_rows, n_columns) in ((self.n, 1), (1, self.n)), n_columns == self.n
        return {
            "any": True,
            "square": n_rows == n_columns,
            "matrix": rows and n_rows == self.n_rows,
            "vector": vector,
            "rows": rows,
            "conditions": vector or rows,
        }[self.kind]

    def complaint(self, n_rows: int, n_columns: int) -> str:
        wanted = {"square": "be square", "vector": f"hold {self.n} values"}.get(self.kind, f"have {self.n} columns")
        if self.kind == "matrix":
            wanted = f"have {self.n_rows} rows, one for each target, and {self.n} columns, one for each source"
        return f"it has {n_rows} row(s) and {n_columns} column(s), but must {wanted}"


class ListOptions(NamedTuple):
    """What a model file says about a list of synapses, where the list does not."""

    first_id: tuple[int, int] | None = None
    """The ids of the first source and of the first target."""
    ignore_columns: Sequence[str] = ()
    weight_unit: str | None = None


class Reading(NamedTuple):
    """The array that was read from a file, with the labels and other text that the file gives for it."""

    array: Any
    """The numbers. They are a sparse matrix if the file was a list of synapses or a SciPy sparse file."""
    notes: Sequence[str] = ()
    """Sentences that tell the user what in the file was not taken as numbers, or was rearranged."""
    rows: Sequence[str] | None = None
    """The label of each row of the array. A list of synapses has only those neurons that it names."""
    columns: Sequence[str] | None = None
    headings: Sequence[str] = ()
    """The texts that may state the numbers' unit."""
    titles: Sequence[str] = ()
    """The other lines above the numbers."""
    corner: str = ""
    """The heading of the rows' labels."""
    is_reordered: bool = False
    """Whether rows were moved, to put their labels in order."""
    delay_ms: float | None = None
    """The one delay that a list of synapses gives them all."""
    is_from_pynn: bool = False
