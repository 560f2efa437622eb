"""Import each script in a folder of Brian2's or NEST's examples, and say what became of it.

    python scripts/import_examples.py brian2 FOLDER     the folder examples of github.com/brian-team/brian2
    python scripts/import_examples.py nest FOLDER       pynest/examples of github.com/nest/nest-simulator

This runs every script in the folder. Each runs in a copy of its own folder, so that it writes nothing beside itself.
The rate error is that of all neurons together, between one run of the source and the mean of several of the model.
Further options, such as --freeze-weights, go to `spikemoments import`.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


def outcome(simulator, script, options):
    """Whether the script was imported, and its rates or the reason for the refusal."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(script.parent, Path(scratch, "example"))
        command = [sys.executable, "-m", "spikemoments.validation", "import", f"--{simulator}", script.name]
        command += ["--out", str(Path(scratch, "model")), "--json", "--quiet", *options]
        ended = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    if ended.returncode:
        reason = " ".join(ended.stderr.split()).removeprefix("spikemoments: error: ").removeprefix(f"{script.name}: ")
        return False, f"{'refused' if ended.returncode == 2 else 'CRASHED'}: {reason[:400]}"
    found = json.loads(ended.stdout)
    if not found["rates"]:
        return True, "imported"
    sizes = list(found["populations"].values())
    keys = ("source_hz", "model_hz", "lowest_hz", "highest_hz")
    theirs, ours, lowest, highest = np.average([[one[key] for key in keys] for one in found["rates"]], 0, sizes)
    error = f"{ours / theirs - 1:+.1%}" if theirs else "silent"
    run = f"{sum(sizes):,} neurons for {found['check_ms']:g} ms"
    return (
        True,
        f"imported: {ours:.2f} Hz for {theirs:.2f} ({error}; one run gives {lowest:.2f} to {highest:.2f}), {run}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("simulator", choices=["brian2", "nest"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regular expression that the path must hold")
    known, options = parser.parse_known_args()
    scripts = [one for one in sorted(known.folder.rglob("*.py")) if re.search(known.only, str(one))]
    n_imported = 0
    for script in scripts:
        is_imported, text = outcome(known.simulator, script, options)
        n_imported += is_imported
        print(f"{script.relative_to(known.folder)}: {text}", flush=True)
    print(f"{n_imported} of {len(scripts)} scripts were imported.")


if __name__ == "__main__":
    main()
