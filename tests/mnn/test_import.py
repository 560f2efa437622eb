"""Checkpoints as `moment-neural-network` writes them. scripts/measure_classifiers.py runs the package itself."""

import json
import os
from argparse import Namespace
from itertools import pairwise

import numpy as np
import pytest
import torch

from spikemoments.mnn import import_checkpoint, moment_activation, predict
from spikemoments.sim import LIF, InputError, load_model

pytestmark = pytest.mark.torch


def checkpoint(sizes, stem="mlp", seed=0, optional=True):
    rng, variance, arrays = np.random.default_rng(seed), {"mlp": "var", "layers": "variance"}[stem], {}
    for k, (n_in, n) in enumerate(pairwise(sizes[:-1])):
        linear, norm = f"{stem}.{3 * k}", f"{stem}.{3 * k + 1}"
        arrays |= {
            f"{linear}.weight": rng.normal(0, 0.4, (n, n_in)),
            f"{norm}.weight": rng.uniform(-1, 2.5, n),
            f"{norm}.bias": rng.uniform(1, 2.5, n),
            f"{norm}.running_mean": rng.normal(0, 0.1, n),
            f"{norm}.running_{variance}": rng.uniform(0.2, 1, n),
        }
        if optional:
            arrays |= {name: rng.normal(0, 0.3, n) for name in (f"{linear}.bias", f"{linear}.bias_{variance}")}
            arrays |= {f"{norm}.bias_{variance}": rng.normal(size=n), f"{norm}.mean_variance": np.ones(n)}
            arrays[f"{linear}.sparse_mask"] = 1.0 * (rng.random((n, n_in)) < 0.7)
    arrays["predict.weight"] = rng.normal(size=sizes[:-3:-1])
    return arrays | ({"predict.bias": rng.normal(size=sizes[-1]), "criterion_params": np.ones(2)} if optional else {})


def layer_by_layer(arrays, stem, rate):
    """The package's steps, with nothing folded: a linear map, a batch norm, and the activation."""
    variance, covariance = {"mlp": "var", "layers": "variance"}[stem], np.diag(rate)

    def noise(owner):
        return np.diag(np.log1p(np.exp(arrays.get(f"{owner}.bias_{variance}", np.full(len(rate), -np.inf)))))

    for k in range(0, 3 * sum("running_mean" in name for name in arrays), 3):
        linear, norm = f"{stem}.{k}", f"{stem}.{k + 1}"
        weights = arrays[f"{linear}.weight"] * arrays.get(f"{linear}.sparse_mask", 1)
        rate = weights @ rate + arrays.get(f"{linear}.bias", 0)
        covariance = weights @ covariance @ weights.T + noise(linear)
        scale = arrays[f"{norm}.weight"] / np.sqrt(arrays[f"{norm}.running_{variance}"] + 1e-5)
        mean = (rate - arrays[f"{norm}.running_mean"]) * scale + arrays[f"{norm}.bias"]
        covariance = covariance * np.outer(scale, scale) + noise(norm)
        rate, spread, gain = moment_activation(mean, np.sqrt(covariance.diagonal()))
        covariance *= np.outer(gain, gain)
        np.fill_diagonal(covariance, spread)
    readout = arrays["predict.weight"]
    return readout @ rate + arrays.get("predict.bias", 0), readout @ covariance @ readout.T


def saved(folder, arrays):
    np.savez(path := folder / "network.npz", **arrays)
    return path


def tensors(arrays, prefix=""):
    return {prefix + name: torch.tensor(one) for name, one in arrays.items()}


@pytest.mark.parametrize("stem", ["mlp", "layers"])
@pytest.mark.parametrize("optional", [False, True])
@pytest.mark.parametrize("sizes", [(5, 7, 3), (5, 7, 6, 3), (5, 4, 6, 5, 4, 2)])
def test_classic_on_the_model_gives_the_networks_output(tmp_path, stem, optional, sizes):
    arrays, rate = checkpoint(sizes, stem, len(sizes), optional), np.random.default_rng(1).random(sizes[0])
    model = import_checkpoint(saved(tmp_path, arrays))
    (found,) = predict(model, "classic", stimuli={"sources.input.rate_hz": 1000 * rate[None]})
    mean, covariance = layer_by_layer(arrays, stem, rate)
    np.testing.assert_allclose(found.readout_mean / model.window_ms, mean, rtol=1e-6)
    np.testing.assert_allclose(found.readout_covariance / model.window_ms, covariance, rtol=1e-6)


@pytest.mark.parametrize(
    "wrap",
    [
        tensors,
        lambda arrays: {"state_dict": tensors(arrays), "epoch": 3, "optimizer": {"lr": 0.1}},
        lambda arrays: {"net": tensors(arrays, "module._orig_mod.")},
        lambda arrays: {"net": tensors(arrays), "best": np.float64(0.9), "loss": np.ones(3), "args": Namespace(lr=1)},
        lambda arrays: tensors(arrays) | {"best": np.float32(0.9), "epoch": 3},
    ],
)
def test_torchs_file_gives_the_same_model(tmp_path, wrap):
    torch.save(wrap(arrays := checkpoint((5, 7, 3))), tmp_path / "network.pth")
    assert import_checkpoint(tmp_path / "network.pth") == import_checkpoint(saved(tmp_path, arrays))


def test_an_old_torch_reads_no_file_and_the_remedy_works(command, monkeypatch, tmp_path):
    torch.save(tensors(arrays := checkpoint((5, 7, 3))), tmp_path / "network.pth")
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1"))
    status, _, error = command("import", "network.pth", "--out", "net")
    assert status == 2
    assert "torch>=2.10" in error
    assert command("import", saved(tmp_path, arrays | {"epoch": np.int64(3)}), "--out", "net")[0] == 0


def test_the_command_writes_the_model_with_the_given_neuron(command, tmp_path):
    path = saved(tmp_path, checkpoint((5, 7, 6, 3)))
    status, output, _ = command("import", path, "--out", "net", "--t-ref-ms", 2, "--tau-ms", 4, "--json")
    assert (status, json.loads(output)["sizes"]) == (0, [5, 7, 6, 3])
    assert load_model("net/model.toml") == import_checkpoint(path, neuron=LIF(t_ref_ms=2), tau_ms=4)
    status, _, error = command("import", path, "--out", "net")
    assert status == 2
    assert "holds another model" in error
    assert load_model("net/model.toml").neuron.t_ref_ms == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mlp.1.num_batches_tracked": np.array(3)}, "MnnMlpMeanOnly"),
        ({"mlp.0.linear.weight": np.ones((2, 2))}, "SnnMlp"),
        ({"mlp.0.weight": None}, "unknown kind"),
        ({"mlp.1.running_var": None}, "lacks mlp.1.running_var"),
        ({"mlp.1.running_var": -np.ones(7)}, "0 or more"),
        ({"mlp.1.bias": np.ones(8)}, "mlp.1.bias has shape"),
        ({"mlp.3.weight": np.ones((6, 8))}, "mlp.3.weight has shape"),
        ({"mlp.0.weight": np.ones((7, 1, 3, 3))}, "convolutions"),
        ({"mlp.0.weight": np.full((7, 5), np.nan)}, "mlp.0.weight"),
        ({"predict.weight": None}, "lacks predict.weight"),
        ({"predict.weight": np.ones((3, 27))}, "readout of the covariance"),
        ({"predict.bias_var": np.ones(3)}, "--drop-readout-noise"),
        ({"attention.weight": np.ones(3)}, "attention.weight"),
    ],
)
def test_another_kind_is_refused_by_name(command, tmp_path, change, cause):
    arrays = {name: one for name, one in (checkpoint((5, 7, 6, 3)) | change).items() if one is not None}
    status, _, error = command("import", saved(tmp_path, arrays), "--out", "net")
    assert status == 2
    assert cause in error
    assert not (tmp_path / "net").exists()


def test_the_remedy_for_readout_noise_works(command, tmp_path):
    path = saved(tmp_path, checkpoint((5, 7, 3)) | {"predict.bias_var": np.ones(3)})
    assert command("import", path, "--out", "net", "--drop-readout-noise")[0] == 0


class _MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_code_in_a_checkpoint_is_never_run(tmp_path):
    code = _MakesFolder(tmp_path / "ran")
    torch.save({"state_dict": tensors(checkpoint((5, 7, 3))), "extra": code}, tmp_path / "network.pt")
    np.savez(tmp_path / "network.npz", extra=np.array([code]))
    for name in ("network.pt", "network.npz"):
        with pytest.raises(InputError, match="Python objects"):
            import_checkpoint(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["network.pt", "network.npz"])
def test_a_file_that_is_cut_off_is_called_damaged(tmp_path, name):
    torch.save(tensors(checkpoint((5, 7, 3))), tmp_path / "network.pt")
    data = saved(tmp_path, checkpoint((5, 7, 3))).with_name(name).read_bytes()
    for length in (0, 10, len(data) // 2):
        (tmp_path / name).write_bytes(data[:length])
        with pytest.raises(InputError, match="damaged"):
            import_checkpoint(tmp_path / name)
