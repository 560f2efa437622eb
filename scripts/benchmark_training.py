"""Forward plus backward of the torch layers, against `moment-neural-network` and against no coupling.

    pip install --no-deps moment-neural-network==0.2.1 erfi_pytorch
    python scripts/benchmark_training.py

Both sides get the same tensors and one thread. They take turns, and each keeps its best time. It exits 1 if a target is
missed. The peer's largest network needs several GB.
"""

import resource
import sys
import timeit

import torch
from mnn.mnn_core.mnn_pytorch import mnn_activate_no_rho
from mnn.mnn_core.torch_activation import mnn_activation_without_correlation
from mnn.models.mlp import MnnMlp

from spikemoments.mnn.layers import Feedforward, Recurrent, moment_activation
from spikemoments.mnn.layers.activation import one_thread
from spikemoments.mnn.tasks.training import BATCH

N_NEURONS, N_INPUTS, N_STEPS = 128, 81, 76
"""As in a typical batch of the cognitive tasks."""
PEERS = {"native torch": mnn_activation_without_correlation, "NumPy-backed": mnn_activate_no_rho}
CLASSIFIERS = {(64, 200, 10): 15, (784, 1000, 10): 100}
"""Their sizes, and how many times faster a step must be."""
CLASSIFIER_BATCH = 50
MOST_GB, MOST_COUPLING_COST = 1, 3


def best_seconds(calls, rounds, repeat):
    """For each call."""
    turns = [[min(timeit.repeat(call, number=1, repeat=repeat)) for call in calls] for _ in range(rounds)]
    return [min(one) for one in zip(*turns, strict=True)]


def verdict(met):
    return "met" if met else "MISSED"


def activation():
    """The gradient of the summed rate and variance, by mean and by std."""
    mean = torch.empty(BATCH, N_NEURONS).uniform_(-1, 5).requires_grad_()
    std = torch.empty(BATCH, N_NEURONS).uniform_(0.3, 10).requires_grad_()

    def both_passes(function):
        return lambda: torch.autograd.grad(sum(one.sum() for one in function(mean, std)[:2]), (mean, std))

    for name, peer in PEERS.items():
        difference = (peer(mean, std)[0] - moment_activation(mean, std).rate).abs().max().item()
        ours, theirs = best_seconds([both_passes(moment_activation), both_passes(peer)], 5, 30)
        print(
            f"Activation, {BATCH} x {N_NEURONS}: {ours * 1e3:.2f} ms against {theirs * 1e3:.1f} ms ({name}), "
            f"{theirs / ours:.0f} times faster; rates differ by at most {1000 * difference:.2g} Hz"
        )


def training_step(network, *inputs):
    """With Adam, on a loss that depends on the readout's mean and on its covariance."""
    adam = torch.optim.Adam(network.parameters(), lr=1e-5)

    def step():
        adam.zero_grad()
        mean, covariance = network(*inputs)[:2]
        (mean.square().mean() + covariance.square().mean()).backward()
        adam.step()

    return step


def classifiers():
    """Ours run first, so that the peak memory is theirs alone."""
    rates = {sizes: 0.3 * torch.rand(CLASSIFIER_BATCH, sizes[0]) for sizes in CLASSIFIERS}
    steps = {sizes: training_step(Feedforward(sizes), one) for sizes, one in rates.items()}
    best_seconds(steps.values(), 1, 2)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"Our peak memory, with torch: {gigabytes:.2f} GB; under {MOST_GB}: {verdict(met := gigabytes < MOST_GB)}")
    for sizes, target in CLASSIFIERS.items():
        peer = training_step(MnnMlp(sizes[:-1], sizes[-1]), (rates[sizes], torch.diag_embed(rates[sizes])))
        ours, theirs = best_seconds([steps[sizes], peer], *((5, 3) if sizes[0] < 100 else (2, 1)))
        met &= (is_met := theirs / ours >= target)
        print(
            f"A step at {'-'.join(map(str, sizes))}: {ours * 1e3:.1f} ms against {theirs * 1e3:,.0f} ms (MnnMlp), "
            f"{theirs / ours:.0f} times faster; {target} times: {verdict(is_met)}"
        )
    return met


def couplings():
    inputs = 0.2 * torch.rand(BATCH, N_STEPS, N_INPUTS)

    def update(coupling):
        torch.manual_seed(0)
        layer = Recurrent(N_INPUTS, N_NEURONS, coupling=coupling)
        return lambda: layer(inputs).rate.square().mean().backward()

    plain, variance = best_seconds([update("none"), update("variance")], 5, 3)
    (full,) = best_seconds([update("full")], 1, 1)
    met = variance / plain <= MOST_COUPLING_COST
    print(
        f"The recurrent layer: {plain * 1e3:.0f} ms uncoupled; `full` {full / plain:.0f} times that, and `variance` "
        f"{variance / plain:.1f} times; at most {MOST_COUPLING_COST}: {verdict(met)}"
    )
    return met


def main():
    torch.manual_seed(0)
    with one_thread():
        activation()
        return 0 if all([classifiers(), couplings()]) else 1


if __name__ == "__main__":
    sys.exit(main())
