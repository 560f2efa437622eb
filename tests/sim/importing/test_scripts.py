"""`import --brian2`, which runs a user's script in another process."""

import json

import psutil
import pytest

import spikemoments as sm

NETWORK = """
from brian2 import *
set_device("cpp_standalone")
tau = 10 * ms
cells = NeuronGroup(200, "dv/dt = (drive - v) / tau + 0.1 * xi / tau**0.5 : 1 (unless refractory)\\ndrive : 1",
                    threshold="v > 1", reset="v = 0", refractory=2 * ms, method="euler")
cells.drive = 0.9
"""


@pytest.fixture
def importing(command, tmp_path):
    def run(text, *options):
        (tmp_path / "net.py").write_text(text)
        return command("import", "--brian2", "net.py", "--out", "out", *options)

    return run


@pytest.mark.slow
def test_a_script_stops_at_the_chosen_run_and_writes_none_of_its_results(importing, tmp_path):
    script = (
        NETWORK
        + "prefs.codegen.target = 'numpy'\nrun(5 * ms)\ncells.drive = 1.5\nrun(1 * second)\nopen('results.txt', 'w')\n"
    )
    status, output, errors = importing(script, "--run", 2, "--json")
    assert status == 0, errors
    (rate,), (note,) = json.loads(output)["rates"], json.loads(output)["notes"]
    assert rate["model_hz"] == pytest.approx(rate["source_hz"], rel=0.03)
    assert "line 9, 11" in note
    assert sm.load_model(tmp_path / "out/model.toml").populations["cells"].size == 200
    assert sm.load_model(tmp_path / "out/model.toml").input.mean == 0.15
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.py", "out"]
    assert importing(script)[0] == 2
    assert sm.load_model(tmp_path / "out/model.toml").input.mean == 0.15


def test_a_script_gets_its_arguments_and_its_neighbours(importing, tmp_path):
    (tmp_path / "neighbour.py").write_text("import sys\nlevel = float(sys.argv[2])\n")
    script = NETWORK + "from neighbour import level\ncells.drive = level\ndef go():\n    tau = 20 * ms\n"
    status, output, _ = importing(script + "    Network(cells).run(second)\ngo()\n", "--arguments=-d 3", "--no-check")
    model = sm.load_model(tmp_path / "out/model.toml")
    assert (status, model.neuron.tau_m_ms, model.input.mean) == (0, 20, 0.15)
    assert "200 neurons" in output


@pytest.mark.parametrize(
    ("script", "options", "cause"),
    [
        ("x = (", [], "not valid Python"),
        ("", ["--run", 0], "--run is 0"),
        ("", ["--tau-ms", 2], "--tau-ms is not an option for a script"),
        ("x = 1\ny = x / 0", [], "crashes in line 2 with ZeroDivisionError"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("print('nothing')", [], "never calls it"),
                ("raise SystemExit('no data')", [], "exits with 'no data'"),
                ("import os\nos.abort()", [], "ended with status -6"),
                (NETWORK + "prefs.codegen.target = 'numpy'\nrun(ms)", ["--run", 2], "there is no call 2"),
                (NETWORK + "cells.run_regularly('drive += 1')\nrun(ms)", [], "`drive += 1`"),
            ]
        ),
    ],
)
def test_a_bad_script_exits_2_and_leaves_nothing(importing, tmp_path, script, options, cause):
    status, output, errors = importing(script, *options)
    assert (status, output, "Traceback" in errors, (tmp_path / "out").exists()) == (2, "", False, False)
    assert cause in errors


@pytest.mark.slow
def test_a_script_that_does_not_end_is_stopped_with_its_children(importing, tmp_path):
    script = "import subprocess, sys\nchild = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(99)'])\n"
    status, _, errors = importing(
        script + "open('pid', 'w').write(str(child.pid))\nwhile True: pass", "--timeout-s", 12
    )
    assert (status, "within 12 s" in errors, (tmp_path / "out").exists()) == (2, True, False)
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_the_help_says_that_a_script_is_run(command):
    assert "only options with which spikemoments runs code" in " ".join(command("import", "--help")[1].split())
