"""The folder that Kilosort writes and Phy curates. Its params.py is read as text, and never run."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....sim import checks
from ....sim.errors import InputError
from ....sim.io import archive, files
from ....sim.io.tables import cells
from ....sim.io.tables.layout import table_in_file
from ....sim.io.tables.table import find_column
from ...compare.populations import spans
from ..columns import ms_per_unit
from ..recording import Hints, Ids
from ..table import Rows
from . import arrays

TIMES = "spike_times.npy"
_CLUSTERS = ("spike_clusters.npy", "spike_templates.npy")
"""The files that give each spike's cluster, in order of preference. An uncurated folder may have only the templates."""
_PARAMETERS = "params.py"
_LABEL_FILES = ("cluster_group.tsv", "cluster_groups.csv", "cluster_info.tsv", "cluster_KSLabel.tsv")
"""A cluster has the label from the first of these that gives it one."""
_ID_COLUMNS, _LABEL_COLUMNS = ("cluster_id", "id"), ("group", "KSLabel")
_SAMPLE_RATE = re.compile(r"(?m)^sample_rate\s*=([^#\n]*)")


def folder_of(path: Path) -> Path | None:
    """The sorter's folder, if `path` is one or is one of its main files."""
    folder = path.parent if path.name in (TIMES, _PARAMETERS, *_CLUSTERS) and os.path.isfile(path) else path
    return folder if os.path.isfile(folder / TIMES) else None


def rows_in_kilosort(folder: Path, hints: Hints) -> Rows:
    if hints.columns is not None:
        raise InputError(f"--columns is for tables, but {folder} is a spike sorter's folder")
    clusters = next((folder / name for name in _CLUSTERS if (folder / name).exists()), folder / _CLUSTERS[0])
    samples, neuron = _array(folder / TIMES), arrays.ids(str(clusters), _array(clusters))
    time_ms = arrays.times_ms(str(folder / TIMES), samples, _ms_per_sample(folder, samples, hints))
    arrays.require_paired(str(folder), neuron, time_ms)
    labels, notes = _labels(folder), []
    ids = np.unique(neuron)
    if len(noise := _labelled(ids, labels, arrays.NOISE)):
        if len(noise) == len(ids):
            raise InputError(f"every cluster in {folder} is marked as noise")
        notes.append(f"The clusters that are marked as noise are left out: {spans(noise)}.")
        kept = ~np.isin(neuron, noise)
        ids, neuron, time_ms = np.setdiff1d(ids, noise), neuron[kept], time_ms[kept]
    if len(mixed := _labelled(ids, labels, "mua")):
        notes.append(f"Clusters {spans(mixed)} are marked as multi-unit activity. Leave them out with --neurons.")
    return Rows(neuron, time_ms, notes=notes, recorded=ids)


def _array(path: Path) -> NDArray[np.integer[Any]]:
    """Open a .npy file as a vector. Kilosort's MATLAB versions write a vector as a matrix of one column."""
    files.require_file(path)
    with archive.refusing_damage(path, "an array of numbers"):
        values = np.lib.format.open_memmap(path, mode="r")
        return np.asarray(values[:, 0] if values.shape[1:] == (1,) else values)


def _ms_per_sample(folder: Path, samples: Any, hints: Hints) -> float:
    if samples.dtype.kind == "f" and (samples != np.floor(samples)).any():
        with archive.naming(f"{folder / TIMES} holds times that are no whole numbers of samples"):
            return ms_per_unit(None, None, hints)
    if hints.time_unit is not None:
        raise InputError(f"{folder / TIMES} counts samples, which contradicts --time-unit {hints.time_unit}")
    if hints.step_ms is not None:
        return hints.step_ms
    path = folder / _PARAMETERS
    stated = _SAMPLE_RATE.findall(files.read_text(path)) if path.exists() else []
    if len(stated) != 1 or not cells.is_number(stated[0]) or "," in stated[0]:
        raise InputError(
            f"{folder} has no {_PARAMETERS} that gives sample_rate as one plain number; "
            "give the length of a sample, such as --step-ms 0.04 for 25 kHz"
        )
    return 1000 / checks.positive(f"sample_rate in {path}", cells.as_number(cells.tidy(stated[0])))


def _labels(folder: Path) -> dict[float, str]:
    labels: dict[float, str] = {}
    for path in (folder / name for name in _LABEL_FILES if (folder / name).exists()):
        table = table_in_file(path, (*_ID_COLUMNS, *_LABEL_COLUMNS))
        with archive.naming(path):
            positions = [_first_column(table.header, names) for names in (_ID_COLUMNS, _LABEL_COLUMNS)]
            (cluster, label), _ = table.read(positions)
            for number, code in zip(cells.numbers(cluster), label.codes, strict=True):
                if text := cells.tidy(label.texts[code]):
                    labels.setdefault(number, text)
    return labels


def _first_column(header: list[str], names: tuple[str, ...]) -> int:
    for name in names:
        if (position := find_column(header, name)) is not None:
            return position
    raise InputError(f"it has no column {names[0]}, so the clusters that are noise cannot be told; add one")


def _labelled(ids: Ids, labels: dict[float, str], label: str) -> Ids:
    return ids[[labels.get(one) == label for one in ids.tolist()]] if len(ids) else ids
