import json
import subprocess
import sys

import pytest

from spikemoments.sim import Input, InputError, Model, Population, Projection, Receptor, export_brian2, to_brian2

WITHOUT_US = (
    "import runpy, sys; sys.modules['spikemoments'] = None; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
)


def rates_of(script):
    options = [script, "--duration-ms=200", "--burn-in-ms=50"]
    output = subprocess.run([sys.executable, "-c", WITHOUT_US, *options], capture_output=True, text=True, check=True)
    lines = (line.removesuffix(" Hz").rsplit(": ", 1) for line in output.stdout.splitlines())
    return {name: float(rate) for name, rate in lines}


def test_the_script_runs_alone(command, root, tmp_path):
    status, output, _ = command("export", root / "examples/populations.toml", "--out", "new folder", "--json")
    assert status == 0
    assert rates_of(tmp_path / json.loads(output)["script"]) == pytest.approx({"E": 27.6, "I": 33.3}, rel=0.2)


@pytest.mark.slow
def test_any_name_stays_a_name(tmp_path):
    names = ["L2/3 E", "L2 3.E", "import", "np", "e", "E", "1", "Körner", "E_spikes", "ms"]
    model = Model(
        populations={name: Population(size=5) for name in names},
        receptors={name: Receptor(tau_ms=2) for name in ("post", "GABA-A")},
        projections=[
            Projection(source="import", target=names, receptor=receptor, in_degree=1, weight_mv=0.1)
            for receptor in ("post", "GABA-A")
        ],
        input=Input(mean=2, std=1),
    )
    rates = rates_of(export_brian2(model, tmp_path)[0])
    assert list(rates) == names
    assert list(rates.values()) == pytest.approx([53] * len(names), rel=0.15)


def test_an_edited_script_is_never_replaced(command, root, tmp_path):
    for name in ("pair", "pulses"):
        assert command("export", root / f"examples/{name}.toml", "--out", ".")[0] == 0
    edited = (tmp_path / "network.py").read_text() + "# mine\n"
    (tmp_path / "network.py").write_text(edited)
    status, _, errors = command("export", root / "examples/pair.toml", "--out", ".")
    assert (status, "was edited" in errors, (tmp_path / "network.py").read_text()) == (2, True, edited)


def test_a_condition_that_the_model_lacks_is_refused(make):
    with pytest.raises(InputError, match="condition is 1"):
        to_brian2(make(2), condition=1)
