import numpy as np
import pytest

from spikemoments.sim import InputError
from spikemoments.validation import sweep
from spikemoments.validation.sweeps.derived import Derived
from spikemoments.validation.sweeps.design import design_from

DESIGN = design_from({"grid": {"g": [4, 9], "input.std": [1, 2]}})


def test_a_parameter_sets_several_fields_and_is_no_field_itself():
    derived = Derived({"a.b": "-0.5 * G ** 2", "c": {"d": "round(10 / sqrt(g))"}}, DESIGN)
    assert derived.fields_at({"g": 9, "input.std": 2}) == {"input.std": 2, "a.b": -40.5, "c.d": 3}


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("2 * h", "unknown parameter"),
        ("g.real", "not allowed"),
        ("open('x')", "unknown parameter"),
        ("[g]", "not allowed"),
        ("2 *", "a formula has"),
        ("1 / (g - 4)", "no value at g = 4"),
        ("9 ** 9 ** 9", "no value"),
        (3, "must be a formula"),
    ],
)
def test_what_is_not_arithmetic_is_refused(formula, words):
    with pytest.raises(InputError, match=words):
        Derived({"a": formula}, DESIGN).fields_at({"g": 4})


def test_a_phase_diagram_keeps_its_unstable_points(root, tmp_path):
    text = (root / "examples/brunel_phases.toml").read_text()
    text = text.replace("brunel_populations.toml", (root / "examples/brunel_populations.toml").as_posix())
    text = text.replace("{ from = 3, to = 8, count = 21 }", "[5, 6]").replace(
        "{ from = 0.85, to = 4.05, count = 33 }", "[2, 4]"
    )
    (tmp_path / "phases.toml").write_text(text)
    numbers = sweep(tmp_path / "phases.toml", workers=1).numbers
    assert np.diag(numbers["stable"].squeeze()).tolist() == [1, 0]
    assert numbers["oscillation_hz"].squeeze()[1, 1] == pytest.approx(190, rel=0.15)
