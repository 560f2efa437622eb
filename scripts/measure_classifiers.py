"""The figures of docs/studies/classifiers.md. Each network is validated on 400 held-out digits.

    python scripts/measure_classifiers.py peer [SEED]         one and two hidden layers that the peer trains
    python scripts/measure_classifiers.py ours [SEED]         the default of `train classifier`
    python scripts/measure_classifiers.py unguarded [SEED]    the same with no penalty, current or noise, on 64 digits

`peer` needs: pip install --no-deps moment-neural-network==0.2.1 erfi_pytorch
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from spikemoments.mnn import import_checkpoint, predict
from spikemoments.validation import train_classifier, validate_stimuli
from spikemoments.validation.cli.terminal import show
from spikemoments.validation.studies.classifiers.training import digits

READ_MS = (10, 20, 50, 100)
N_HELD_OUT = 400


def validated(name, model, rate_hz, labels, seed):
    start = time.perf_counter()
    result = validate_stimuli(model, rate_hz, labels, read_ms=READ_MS, seed=seed)
    largest = max(abs(one.weight_mv).max() for one in model.projections)
    print(f"\n## {name}, seed {seed}: weights up to {largest:.1f} mV, validated in {time.perf_counter() - start:.0f} s")
    show(result, as_json=False)


def moments_of(network, rate_hz):
    rates = torch.tensor(rate_hz / 1000, dtype=torch.float32)
    return network((rates, torch.diag_embed(rates)))


def train_peer(network, rate_hz, labels, epochs=10):
    adam = torch.optim.AdamW(network.parameters(), lr=1e-2)
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).split(50):
            adam.zero_grad()
            mean, _ = moments_of(network, rate_hz[batch])
            torch.nn.functional.cross_entropy(10 * mean, torch.tensor(labels[batch])).backward()
            adam.step()
    return network.eval()


def imported(name, network, rate_hz):
    """The model. How far `classic` on it is from the peer's own output is printed, relative to the largest entry."""
    with tempfile.TemporaryDirectory() as folder:
        torch.save(network.state_dict(), path := Path(folder, "network.pt"))
        model = import_checkpoint(path)
    ours = predict(model, "classic", stimuli={"sources.input.rate_hz": rate_hz})
    errors = [
        abs(np.array([getattr(one, key) for one in ours]) / model.window_ms - theirs).max() / abs(theirs).max()
        for key, theirs in zip(
            ("readout_mean", "readout_covariance"),
            (one.detach().numpy() for one in moments_of(network, rate_hz)),
            strict=True,
        )
    ]
    print(f"{name}: `classic` differs from the peer by {errors[0]:.0e} in mean and {errors[1]:.0e} in covariance")
    return model


def peer(seed):
    from mnn.models.mlp import MnnMlp
    from mnn.models.mlp_torch import MomentMlp

    rate_hz, labels = digits()
    held_out, taught = np.split(np.random.default_rng(seed).permutation(len(labels)), [N_HELD_OUT])
    torch.manual_seed(seed)
    options = {"bn_bias_var": True, "ln_bias": True, "ln_bias_var": True, "sparse_degree": 12, "predict_bias": True}
    for kind in (MnnMlp, MomentMlp):
        network = train_peer(kind([64, 30, 20, 20], 10, **options), rate_hz[taught], labels[taught], epochs=1)
        imported(f"{kind.__name__} of three layers with every option", network, rate_hz[held_out[:20]])
    for name, sizes in {"one hidden layer": [64, 100], "two hidden layers": [64, 60, 60]}.items():
        network = train_peer(MnnMlp(sizes, 10, predict_bias=True), rate_hz[taught], labels[taught])
        model = imported(name, network, rate_hz[held_out[:20]])
        validated(name, model, rate_hz[held_out], labels[held_out], seed)


def ours(seed, name="the default", n_stimuli=N_HELD_OUT, **recipe):
    trained = train_classifier(seed=seed, **recipe)
    rate_hz = np.column_stack(list(trained.tables["held-out-stimuli"].values()))
    labels = trained.tables["held-out-labels"]["label"]
    name += f", whose mean is right in {trained.findings['accuracy']['value']:.1%}"
    validated(name, trained.model, rate_hz[:n_stimuli], labels[:n_stimuli], seed)


def unguarded(seed):
    ours(seed, "without the safeguards", 64, penalty=0, tau_ms=0, std=0)


if __name__ == "__main__":
    torch.set_num_threads(1)
    {"peer": peer, "ours": ours, "unguarded": unguarded}[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 0)
