"""The named arrays of a checkpoint, from torch's file or from `.npz`. No code in the file is ever run."""

import sys
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io import archive, files

_MOST_BYTES = 1_000_000_000
_HOLDERS = ("state_dict", "net", "model_state_dict", "model")
"""The keys under which a training's checkpoint holds the network."""
_WRAPPERS = ("module.", "_orig_mod.")
"""What DataParallel and torch.compile put before each name."""
_OLDEST_TORCH = "2.10"
"""PyTorch's advisories list ways to run code in spite of `weights_only`, up to version 2.9.1."""
_BESIDE_THE_NETWORK = (
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
    *("numpy.dtype", "numpy.ndarray", "argparse.Namespace"),
)
"""The types in which a training often saves its best accuracy or its settings. They are loaded as `_Skipped`."""


class _Skipped:
    """Takes the place of an object that is not needed, so that none of that object's code sees the file's bytes."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def read_state_dict(path: Path) -> dict[str, Floats]:
    files.require_file(path)
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise InputError(f"{path} has {size:,} bytes, but the limit is {_MOST_BYTES:,}")
    if path.suffix.lower() == ".npz":
        with archive.opened(path, "a checkpoint's arrays", _MOST_BYTES) as arrays:
            found = {name: one for name, one in arrays.items() if one.ndim or _is_of_a_layer(name)}
    else:
        found = _from_torch(path)
    with archive.naming(path):
        return {_unwrapped(name): checks.frozen_array(name, values) for name, values in found.items()}


def _is_of_a_layer(name: object) -> bool:
    """Whether an entry belongs to a layer, as a dot in its name shows. Others, like `epoch`, are of the training."""
    return "." in str(name)


def _unwrapped(name: str) -> str:
    while name.startswith(_WRAPPERS):
        name = name.partition(".")[2]
    return name


def _from_torch(path: Path) -> dict[str, Any]:
    try:
        import torch
    except ModuleNotFoundError:
        raise InputError(
            f"{path} needs torch to be read: run {sys.executable} -m pip install torch, or save the state_dict with "
            "numpy.savez"
        ) from None
    if torch.__version__ < _OLDEST_TORCH:  # it compares as a version, and not as text
        raise InputError(
            f"torch {torch.__version__} cannot read {path} without a risk of running code from it; run "
            f"{sys.executable} -m pip install 'torch>={_OLDEST_TORCH}', or save the state_dict with numpy.savez"
        )
    if zipfile.is_zipfile(path):
        with archive.opened(path, "a checkpoint", _MOST_BYTES):
            pass  # refuses what would unpack to too much
    try:
        skipping = torch.serialization.safe_globals([(_Skipped, name) for name in _BESIDE_THE_NETWORK])
        with warnings.catch_warnings(action="ignore"), skipping:
            found = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # torch raises many kinds, and its messages advise running the file's code
        raise InputError(
            f"{path} is damaged, is no checkpoint of torch's, or holds Python objects, which are never loaded; "
            "save the network alone with torch.save(network.state_dict(), path)"
        ) from None
    if isinstance(found, Mapping):
        found = next((found[key] for key in _HOLDERS if isinstance(found.get(key), Mapping)), found)
        found = {name: one for name, one in found.items() if isinstance(one, torch.Tensor) or _is_of_a_layer(name)}
    if not isinstance(found, Mapping) or not found or not all(isinstance(one, torch.Tensor) for one in found.values()):
        raise InputError(f"{path} holds no state_dict, by itself or under {', '.join(_HOLDERS)}")
    return {str(name): one.detach().to_dense().double().numpy() for name, one in found.items()}
