"""Makes a table of a pandas DataFrame or a mapping of columns. Rows are named by their position, from 0."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...sim.errors import InputError
from ...sim.io.tables.table import MOST_ROWS, Column, Table
from ..statistics.bootstrap import require_equal_lengths


def table_in_memory(trials: Any) -> Table:
    if isinstance(trials, pd.DataFrame):
        levels = [name for name in trials.index.names if name is not None and name not in trials.columns]
        items = [*trials.items(), *((name, trials.index.get_level_values(name)) for name in levels)]
    elif isinstance(trials, Mapping):
        items = list(trials.items())
    else:
        raise InputError(f"trials is a {type(trials).__name__}, but must be a path, a DataFrame or a dict of columns")
    header = [str(name) for name, _ in items]

    def read(positions: Sequence[int]) -> tuple[list[Column], list[str]]:
        columns = [_column(header[k], items[k][1]) for k in positions]
        require_equal_lengths({f"column {one.name}": len(one.codes) for one in columns})
        return columns, []

    return Table(header, read)


def _column(name: str, values: Any) -> Column:
    shapeless = InputError(f"column {name} must be a sequence with one value a trial")
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise shapeless
    if len(values) > MOST_ROWS:
        raise InputError(f"column {name} has {len(values):,} rows, but the limit is {MOST_ROWS:,}")
    try:
        codes, distinct = pd.factorize(pd.Series(values).to_numpy())
    except (TypeError, ValueError):
        raise shapeless from None
    texts = [str(one).removesuffix(".0") if isinstance(one, float | np.floating) else str(one) for one in distinct]
    if (codes < 0).any():
        codes, texts = np.where(codes < 0, len(texts), codes), [*texts, ""]
    return Column(name, texts, codes, np.arange(len(codes)))
