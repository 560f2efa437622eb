import json
import shutil
from pathlib import Path

import pytest

from spikemoments.validation import load_result
from spikemoments.validation.cli import main
from spikemoments.validation.cli.parser import build_parser
from spikemoments.validation.scoring.roles import NAMES
from spikemoments.validation.statistics.bootstrap import RESAMPLES

EXAMPLE = Path(__file__).parents[3] / "examples/trials.csv"
SAVED = Path(__file__).parents[2] / "stored_formats/scores_v1"


@pytest.fixture
def run(capsys):
    def call(*arguments):
        code = main([*map(str, arguments), "--quiet"])
        return code, *capsys.readouterr()

    return call


def test_json_holds_plain_numbers_intervals_and_reasons(run):
    code, out, _ = run("score", EXAMPLE, "--by", "observer", "--json")
    result = json.loads(out)
    assert (code, [group["name"] for group in result["groups"]]) == (0, ["ideal", "overconfident", "noisy"])
    for one in (result, *result["groups"]):
        for key in ("auroc2", "d_prime", "meta_d", "ece", "brier"):
            assert one[f"{key}_ci"][0] < one[key] < one[f"{key}_ci"][1]
        assert one["error_uncertainty_r"] is None
        assert "choice task" in one["reasons"]["error_uncertainty_r"]
    ideal, overconfident, noisy = result["groups"]
    assert noisy["m_ratio_ci"][1] < 1 < ideal["m_ratio_ci"][1]
    assert overconfident["ece"] > ideal["ece"]


def test_flags_name_columns_the_scale_and_codes(run, tmp_path):
    (path := tmp_path / "t.csv").write_text("Hit?,How sure\n1,3\n0,1\n1,-10\n1,late\n")
    flags = ["--correct", "hit", "--confidence", "how sure", "--confidence-scale", "1..4", "--json"]
    code, out, err = run("score", path, *flags, "--missing", "-10", "--missing", "late")
    assert (code, json.loads(out)["n_trials"], json.loads(out)["auroc2"]) == (0, 2, 1)
    assert "missing in 2 of 4 rows" in err
    code, out, err = run("score", path, *flags)
    assert (code, out) == (2, "")
    assert "column How sure, row 5 is 'late'" in err


def test_the_flags_keep_up_with_the_function():
    options = build_parser().parse_args(["score", "t.csv"])
    assert options.resamples == RESAMPLES
    assert NAMES.keys() <= vars(options).keys()


def test_a_report_keeps_names_as_text_and_is_drawn_again_from_its_arrays(run, tmp_path):
    names = ["007", "=1+1", "<b>x</b>", r"$\broken{$", "[red]"]
    rows = "".join(f"{name},{k * (j + 1)},{k + 1}\n" for j, name in enumerate(names) for k in range(4))
    (path := tmp_path / "t.csv").write_text("who,error,sd\n" + rows)
    code, out, _ = run("score", path, "--by", "who", "--resamples", 100, "--out", tmp_path / "a")
    html = (tmp_path / "a/report.html").read_text()
    assert code == 0
    assert all(name in out for name in names)
    assert all(f"<td>{text}</td>" in html for text in ("007", "=1+1", "&lt;b&gt;x&lt;/b&gt;"))
    assert run("report", tmp_path / "a", "--out", tmp_path / "b")[0] == 0
    for name in ("report.html", "result.json"):
        assert (tmp_path / "a" / name).read_text() == (tmp_path / "b" / name).read_text()


def test_scores_saved_in_format_1_still_load(run, tmp_path):
    """Never write this sample again: it stands for the results on users' disks."""
    scores = load_result(SAVED)
    assert (scores["accuracy"].value, scores.groups[2].name) == (0.755, "noisy")
    assert scores.groups[2]["m_ratio"].value == pytest.approx(0.427, abs=5e-4)
    assert run("report", shutil.copytree(SAVED, tmp_path / "old"))[0] == 0
    assert sorted(path.name for path in (tmp_path / "old/figures").iterdir()) == ["curves.png", "groups.png"]
