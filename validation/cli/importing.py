"""The `import` command. Nothing but the standard library is imported until it runs."""

import argparse
import json
import shlex
from pathlib import Path

from .script_import import SCRIPT_OPTIONS, add_script_options, import_script

_NEURON = {"tau_m_ms": 20, "v_rest_mv": 0, "v_threshold_mv": 20, "v_reset_mv": 0, "t_ref_ms": 5}
"""The default neuron of the moment-neural-network package. The values serve only for the help text."""


def add_import_options(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    for flag, name in (("--brian2", "Brian2"), ("--nest", "NEST")):
        text = f"RUN this {name} script, with all that it does, until it starts its simulation"
        source.add_argument(flag, type=Path, metavar="SCRIPT", help=text)
    text = "a classifier of moment-neural-network: torch's file, or its arrays as .npz"
    source.add_argument("checkpoint", type=Path, nargs="?", metavar="CHECKPOINT", help=text)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="write model.toml there")
    parser.epilog = "--brian2 and --nest are the only options with which spikemoments runs code from a file."
    add_script_options(parser.add_argument_group("for a script"))
    group = parser.add_argument_group("for a checkpoint, which does not record its neuron")
    group.add_argument(
        "--drop-readout-noise", action="store_true", help="take a network with predict.bias_var without it"
    )
    for name, default in _NEURON.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="X", help=f"default: {default}")
    group.add_argument(
        "--tau-ms", type=float, default=0.0, metavar="X", help="of a synaptic current (default: 0, jumps)"
    )


def run_import(options: argparse.Namespace) -> int:
    """Run `import`, and return the exit code. It writes a model and no result, so there is no report."""
    of_checkpoints = [*_NEURON, "tau_ms", "drop_readout_noise"]
    for name in (name for name in (SCRIPT_OPTIONS if options.checkpoint else of_checkpoints) if getattr(options, name)):
        from ...sim import InputError

        raise InputError(
            f"--{name.replace('_', '-')} is not an option for a {'checkpoint' if options.checkpoint else 'script'}"
        )
    return _import_checkpoint(options) if options.checkpoint else import_script(options)


def _import_checkpoint(options: argparse.Namespace) -> int:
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
