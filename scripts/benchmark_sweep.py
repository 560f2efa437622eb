"""The whole `sweep` command, from start to report. Run it on a quiet machine with two cores or more.

python scripts/benchmark_sweep.py          two workers against one, and 10,000 theory points (3 to 4 minutes)
python scripts/benchmark_sweep.py 0.1      the same with a tenth of the work
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
SPIKING_S = 72
"""The computing time of the spiking points together, whatever the machine."""


class Run(NamedTuple):
    wall_s: float
    gigabytes: float
    """The peak of the sum over all processes, each with its shared libraries."""
    point_s: list[float]
    table: bytes


def memory(process):
    total = 0
    with suppress(psutil.Error):
        for one in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += one.memory_info().rss
    return total


def run(model, text, workers):
    with tempfile.TemporaryDirectory() as name:
        (file := (folder := Path(name)) / "sweep.toml").write_text(f"model = '{EXAMPLES / model}'\n{text}")
        command = [sys.executable, "-m", "spikemoments.validation", "sweep", file, "--out", folder, "--quiet"]
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([*command, "--workers", str(workers)], cwd=folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, memory(process))
            time.sleep(0.2)
        wall_s = time.perf_counter() - start
        if process.returncode or json.loads((folder / "result.json").read_text())["n_failed"]:
            sys.exit("the sweep failed")
        lines = next((folder / "points").iterdir()).read_text().splitlines()[1:]
        return Run(
            wall_s, peak / 1e9, [json.loads(one)["seconds"] for one in lines], (folder / "sweep.csv").read_bytes()
        )


def spiking(scale):
    def text(seeds, duration_s):
        return f"run = 'simulation'\nseeds = {seeds}\nsimulation.duration_s = {duration_s}"

    pilot = run("random.toml", text(2, 160), 1)  # also compiles
    duration_s = max(round(160 * scale * SPIKING_S / 16 / min(pilot.point_s)), 1)
    one, two = (run("random.toml", text(16, duration_s), workers) for workers in (1, 2))
    print(
        f"16 spiking points of {duration_s} s: {one.wall_s:.1f} s on one worker and {two.wall_s:.1f} s on two, "
        f"{one.wall_s / two.wall_s:.2f} times as fast (target: 1.7). Side by side, a point took "
        f"{sum(two.point_s) / sum(one.point_s):.2f} times as long. Same numbers: {one.table == two.table}."
    )


def theory(scale):
    grid = "input.std = { from = 1, to = 3, count = 50 }\ninput.mean = { from = 0.8, to = 1.4, count = %d }"
    runs = [run("pair.toml", "theory = 'classic'\n[grid]\n" + grid % max(n * scale, 1), 2) for n in (2, 50, 200)]
    for one in runs:
        print(f"{len(one.point_s):,} theory points: {one.wall_s:.1f} s, {one.gigabytes:.2f} GB (target: under 1)")
    few, some, many = runs
    each = [(one.wall_s - few.wall_s) / (len(one.point_s) - len(few.point_s)) for one in (some, many)]
    print(
        f"Beyond the smallest sweep, a point takes {1000 * each[0]:.1f} ms in the second and {1000 * each[1]:.1f} ms "
        f"in the third: a ratio of {each[1] / each[0]:.2f} (target: about 1)."
    )


if __name__ == "__main__":
    for part in (spiking, theory):
        part(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
