"""A sweep as `sweep.nc` and `sweep.csv`."""

import csv
import io
import tempfile
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from ...sim.errors import InputError
from ...sim.io.files import change_with_the_rest, write_atomically
from ..sweeps.result import Sweep


def write_sweep(result: Sweep, versions: dict[str, str], folder: Path) -> None:
    """Write `sweep.csv` and `sweep.nc` into `folder`.

    If a file of either name holds something else, such as an earlier sweep, both move to `earlier/` first.
    """
    contents = {"csv": _csv(result), "nc": _netcdf(result, result.worker_versions or versions)}
    paths = {kind: folder / f"sweep.{kind}" for kind in contents}
    try:
        if any(path.exists() and path.read_bytes() != contents[kind] for kind, path in paths.items()):
            (earlier := folder / "earlier").mkdir(exist_ok=True)
            k = next(k for k in count(1) if not any(earlier.glob(f"sweep-{k}.*")))
            for kind, path in paths.items():
                if path.exists():
                    change_with_the_rest(path, partial(path.rename, earlier / f"sweep-{k}.{kind}"))
    except OSError as error:
        raise InputError(f"cannot set aside the earlier sweep in {folder}: {error.strerror}") from None
    for kind, data in contents.items():
        write_atomically(paths[kind], data)


def _cell(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet would take these for formulas
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if value != value else value


def _csv(result: Sweep) -> bytes:
    text, columns = io.StringIO(), result.table()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*(map(_cell, column.tolist()) for column in columns.values()), strict=True))
    return text.getvalue().encode(errors="replace")


def _netcdf(result: Sweep, versions: dict[str, str]) -> bytes:
    dataset = result.dataset()
    dataset.attrs["versions"] = ", ".join(f"{name} {version}" for name, version in versions.items())
    with tempfile.TemporaryDirectory(prefix="spikemoments-") as scratch:
        dataset.to_netcdf(path := Path(scratch, "sweep.nc"), engine="h5netcdf")
        return path.read_bytes()
