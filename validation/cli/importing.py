"""`import`. Nothing but the standard library is imported until it runs."""

import argparse
import json
import shlex
from pathlib import Path

_NEURON = {"tau_m_ms": 20, "v_rest_mv": 0, "v_threshold_mv": 20, "v_reset_mv": 0, "t_ref_ms": 5}
"""The package's neuron, for the help."""


def add_import_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, metavar="CHECKPOINT", help="torch's file, or its arrays as .npz")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="write model.toml there")
    parser.add_argument(
        "--drop-readout-noise", action="store_true", help="take a network with predict.bias_var without it"
    )
    group = parser.add_argument_group("the neuron, which the checkpoint does not record")
    for name, default in _NEURON.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="X", help=f"default: {default}")
    group.add_argument(
        "--tau-ms", type=float, default=0.0, metavar="X", help="of a synaptic current (default: 0, jumps)"
    )


def run_import(options: argparse.Namespace) -> int:
    """Its file is no result, so there is no report."""
    from ...mnn import import_checkpoint
    from ...mnn.classifiers.peer import import_assumptions
    from ...sim import LIF
    from ..report.study_files import save_trained

    given = {name: value for name in _NEURON if (value := getattr(options, name)) is not None}
    neuron = LIF(**given)
    model = import_checkpoint(
        options.checkpoint, neuron=neuron, tau_ms=options.tau_ms, drop_readout_noise=options.drop_readout_noise
    )
    assumptions = import_assumptions(neuron, given)
    save_trained(model, path := options.out / "model.toml", assumptions)
    sizes = [model.projections[0].weight.shape[1], *(one.size for one in model.populations.values())]
    sizes += [len(readout.weights) for readout in filter(None, [model.readout])]
    largest = max(float(abs(one.weight).max()) for one in model.projections)
    if options.json:
        print(
            json.dumps({"model": str(path), "sizes": sizes, "largest_weight_mv": largest, "assumptions": assumptions})
        )
    else:
        print(*assumptions, sep="\n")
        print(
            f"Wrote {path}: {'-'.join(map(str, sizes))} units, with weights of up to {largest:.1f} mV. Stimuli are "
            "in Hz, and by default the package takes a pixel of 1 as 1,000 Hz. To check it as spikes:\n"
            f"spikemoments validate {shlex.quote(str(path))} --stimuli FILE --labels FILE"
        )
    return 0
