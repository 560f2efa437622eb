"""Time forward plus backward of the torch activation against both of `moment-neural-network`'s, at training size.

    pip install --no-deps moment-neural-network==0.2.1 erfi_pytorch
    python scripts/benchmark_training.py

Both sides get the same tensors, and give the gradient of the summed rate and variance by mean and by std. They take
turns, and each keeps its best time.
"""

import timeit

import torch
from mnn.mnn_core.mnn_pytorch import mnn_activate_no_rho
from mnn.mnn_core.torch_activation import mnn_activation_without_correlation

from spikemoments.mnn.layers import moment_activation
from spikemoments.mnn.tasks.training import BATCH
from spikemoments.sim.fast.processes import available_cores

N_NEURONS = 128
PEERS = {"native torch": mnn_activation_without_correlation, "NumPy-backed": mnn_activate_no_rho}


def seconds(activation, mean, std, repeat):
    def both_passes():
        rate, spread = activation(mean, std)[:2]
        torch.autograd.grad(rate.sum() + spread.sum(), (mean, std))

    both_passes()
    return min(timeit.repeat(both_passes, number=1, repeat=repeat))


def main():
    torch.manual_seed(0)
    mean = torch.empty(BATCH, N_NEURONS).uniform_(-1, 5).requires_grad_()
    std = torch.empty(BATCH, N_NEURONS).uniform_(0.3, 10).requires_grad_()
    for threads in sorted({1, available_cores()}):
        torch.set_num_threads(threads)
        for name, peer in PEERS.items():
            difference = (peer(mean, std)[0] - moment_activation(mean, std).rate).abs().max().item()
            rounds = [[seconds(one, mean, std, 30) for one in (moment_activation, peer)] for _ in range(5)]
            ours, theirs = map(min, zip(*rounds, strict=True))
            print(
                f"{BATCH} x {N_NEURONS}, {threads} torch thread(s): {ours * 1e3:.2f} ms against {theirs * 1e3:.1f} ms "
                f"({name}), {theirs / ours:.0f} times faster; rates differ by at most {1000 * difference:.2g} Hz"
            )


if __name__ == "__main__":
    main()
