"""A model in a report: its file, and an archive of it to download."""

import io
import zipfile

import tomli_w

from ...sim.io.model_file import document_of, model_files
from ...sim.model import Model
from .blocks import Details

_LARGEST_ARCHIVE = 10_000_000
_MOST_ARCHIVED_SYNAPSES = 2_000_000


def model_details(model: Model) -> Details:
    too_large = "The model (its arrays are too large to embed, and are in arrays.npz)"
    if model.synapses is not None and model.synapses.n_synapses > _MOST_ARCHIVED_SYNAPSES:
        return Details(
            too_large, tomli_w.dumps(document_of(model, lambda _, array: f"an array of shape {array.shape}"))
        )
    contents, buffer = model_files(model, "model.toml"), io.BytesIO()
    text = contents["model.toml"].decode()
    if sum(map(len, contents.values())) > _LARGEST_ARCHIVE:
        return Details(too_large, text)
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in contents.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return Details("The model", text, buffer.getvalue())
