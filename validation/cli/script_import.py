"""`import --brian2` and `import --nest`. Nothing but the standard library is imported until they run."""

import argparse
import json
import shlex
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...sim.importing.translation import Translation

SCRIPT_OPTIONS = ("run", "arguments", "timeout_s", "freeze_weights", "as_rules", "no_check", "check_ms")
_TIMEOUT_S = 120.0


def add_script_options(group: "argparse._ArgumentGroup") -> None:
    add = group.add_argument
    add(
        "--run",
        type=int,
        metavar="K",
        help="stop at call K of run or Simulate; earlier ones are simulated (default: 1)",
    )
    add("--arguments", metavar="TEXT", help="the script's own command line, in quotes")
    add("--timeout-s", type=float, metavar="S", help=f"for the script to reach that call (default: {_TIMEOUT_S:g})")
    add("--freeze-weights", action="store_true", help="take plastic weights as they are at that call")
    add("--as-rules", action="store_true", help="describe equal synapses by a rule that draws as many, and list none")
    add("--no-check", action="store_true", help="do not compare the rates with a short run of the script's network")
    add("--check-ms", type=float, metavar="MS", help="the length of that run (default: chosen from the network)")


def import_script(options: argparse.Namespace) -> int:
    from ...sim import InputError
    from ...sim.importing.script import Request, translate_script
    from ...sim.importing.translation import Options
    from ..progress import Progress
    from ..report.study_files import save_trained

    simulator, script = ("brian2", options.brian2) if options.brian2 else ("nest", options.nest)
    how = Options(options.freeze_weights, options.as_rules, not options.no_check, options.check_ms).checked()
    try:
        arguments = shlex.split(options.arguments or "")
    except ValueError as error:
        raise InputError(f"--arguments cannot be split into arguments: {error}") from None
    if (path := options.out / "model.toml").exists():  # a script that draws its wiring gives another model each time
        raise InputError(f"{path} already holds a model; move it, or choose another folder")
    request = Request(simulator, script, arguments, 1 if options.run is None else options.run, how)
    progress = Progress(not options.quiet)
    with progress.stage(f"running {script}, and reading its network"):
        translation = translate_script(request, _TIMEOUT_S if options.timeout_s is None else options.timeout_s)
    with progress.stage("comparing the rates" if how.check else "writing the model"):
        translation = translation.checked()
        save_trained(
            translation.model, path, [f"Imported from {script.name!r}, in {translation.simulator}.", *translation.notes]
        )
    if options.json:
        print(json.dumps({"model": str(path), **_findings(translation)}))
    else:
        _show(translation, str(path))
    return 0


def _findings(translation: "Translation") -> dict[str, object]:
    model = translation.model
    return {
        "simulator": translation.simulator,
        "populations": {name: one.size for name, one in model.populations.items()},
        "n_synapses": model.n_synapses,
        "check_ms": translation.spikes and translation.spikes.duration_ms,
        "rates": [one._asdict() for one in translation.rates],
        "notes": translation.notes,
    }


def _show(translation: "Translation", path: str) -> None:
    from ..report.blocks import Block, Note, Page, Table, Text
    from .terminal import show_page

    model, blocks = translation.model, list[Block]()
    if translation.spikes is not None:
        rows = [
            [
                name,
                f"{model.populations[name].size:,}",
                f"{source:.2f}",
                f"{ours:.2f}",
                f"{lowest:.2f} to {highest:.2f}",
            ]
            for name, source, ours, lowest, highest, _ in translation.rates
        ]
        blocks += [
            Text(f"The mean rates in Hz agree in a run of {translation.spikes.duration_ms:g} ms."),
            Table(["population", "neurons", translation.simulator, "imported", "range for one run"], rows),
        ]
    title = f"Wrote {path}: {model.n_neurons:,} neurons and {model.n_synapses:,} synapses"
    blocks += [
        Text(f"{title}."),
        *map(Note, translation.notes),
        Text(f"To check the theory on it: spikemoments validate {shlex.quote(path)}"),
    ]
    show_page(Page(title, "", blocks, list))
