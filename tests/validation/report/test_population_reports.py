import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray

from spikemoments.sim import load_model, simulate_spikes
from spikemoments.validation import load_result, save_result, sweep, validate_recorded
from spikemoments.validation.pages import page_of
from spikemoments.validation.report.blocks import Plot, Table
from spikemoments.validation.sweeps import sweeper
from spikemoments.validation.sweeps.store import Outcome


def population_rows(result):
    tables = [block for block in page_of(result).summary if isinstance(block, Table)]
    return [row for table in tables if "population" in table.header for row in table.rows]


def texts_by_figure(result):
    from matplotlib.text import Text

    figures = {block.name: block.draw() for block in page_of(result).body() if isinstance(block, Plot)}
    return {name: {one.get_text().strip() for one in figure.findobj(Text)} for name, figure in figures.items()}


def test_one_population_has_no_table_but_is_in_the_json(command, root):
    assert "population" not in command("predict", root / "examples/pair.toml")[1]
    assert list(json.loads(command("predict", root / "examples/pair.toml", "--json")[1])["populations"]) == ["all"]


@pytest.mark.parametrize(("example", "n_cells"), [("decision", 1), ("pulses", 4)])
def test_tables_and_figures_name_the_populations(command, root, tmp_path, populations, example, n_cells):
    arguments = ("validate", root / f"examples/{example}.toml", "--duration-s", 20, "--workers", 1, "--out", "r")
    output, result = command(*arguments)[1], load_result(tmp_path / "r")
    assert all(name in output for name in populations)
    html = (tmp_path / "r/report.html").read_text()
    assert "<td>_&lt;b&gt;</td>" in html
    assert "<b>" not in html
    assert list(json.loads((tmp_path / "r/result.json").read_text())["measured"]["populations"]) == list(populations)

    predicted, measured, both = map(population_rows, (result.predicted, result.measured, result))
    assert [row[0] for row in predicted] == [row[0] for row in measured] == list(populations) * n_cells
    assert (both[0][3], both[0][-1]) == (predicted[0][2], measured[0][2])
    assert float(predicted[0][2]) == pytest.approx(np.ravel(result.predicted.populations["L2/3.E"]["rate_hz"])[0], 1e-3)
    for name, texts in (texts_by_figure(result) | texts_by_figure(result.measured)).items():
        assert ({"L2/3.E", "_<b>", r"\$\bad{\$"} <= texts) == (name != "calibration")


def test_a_population_that_was_not_recorded(root, tmp_path, populations):
    model = load_model(root / "examples/decision.toml")
    result = validate_recorded(model, simulate_spikes(model, duration_ms=20_000, workers=1), neurons=[1, 2, 3, 4])
    save_result(result, tmp_path)
    assert [row[2:].count("-") for row in population_rows(load_result(tmp_path).measured)] == [1, 0, 5]


def test_a_sweep_has_columns_and_curves_for_each_population(root, tmp_path, populations, monkeypatch):
    def in_this_process(job, *_):
        for name, data in job.files.items():
            (tmp_path / name).write_bytes(data)
        return [Outcome(job.function(**one)) for one in job.arguments], 0

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sweeper, "run_job", in_this_process)
    text = f'model = "{root}/examples/decision.toml"\nrun = "both"\nsimulation.duration_s = 8\ngrid.input.std = [2, 3]'
    (tmp_path / "s.toml").write_text(text)
    result = sweep("s.toml")
    result = replace(result, axes={key.replace("input", "L2/3"): levels for key, levels in result.axes.items()})
    save_result(result, "out")
    table, data = pd.read_csv("out/sweep.csv"), xarray.load_dataset("out/sweep.nc")
    rates = np.array([table[f"populations.{name}.rate_hz"] for name in populations])
    np.testing.assert_allclose(np.average(rates, axis=0, weights=[3, 2, 1]), table.rate_hz)
    assert data["populations.L2|3.E.rate_hz"].dims == ("L2|3.std", "seed", "source")
    np.testing.assert_allclose(data["populations.L2|3.E.rate_hz"].values.ravel(), rates[0])
    assert {"L2/3.E", "simulation"} <= texts_by_figure(result)["populations-L2/3.std"]
