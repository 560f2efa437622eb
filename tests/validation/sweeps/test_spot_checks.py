"""Sweeps that check only some of their points on spikes."""

import numpy as np
import pytest

import spikemoments as sm
from spikemoments.validation.sweeps.spot_checks import chosen_points

POINTS = [{"g": g, "eta": eta, "seed": 0} for g in (1 / 3, 2, 3, 4) for eta in (1, 2)]


def test_points_are_chosen_by_a_list_or_by_a_share():
    assert np.flatnonzero(chosen_points([{"g": 0.3333}, {"g": 4, "eta": 2}], POINTS)).tolist() == [0, 1, 7]
    assert [sum(chosen_points(share, POINTS)) for share in (0.01, 0.5, 1)] == [1, 4, 8]


@pytest.mark.parametrize(
    ("check", "cause"),
    [([{"g": 5}], "no such point"), ([{"gg": 2}], "did you mean g"), (2, "a share"), (True, "a share")],
)
def test_a_bad_choice_is_refused(check, cause):
    with pytest.raises(sm.InputError, match=cause):
        chosen_points(check, POINTS)


@pytest.mark.slow
@pytest.mark.parametrize("check", ["doubted", [{"input.std": 2.0, "input.mean": 1.2}]])
def test_only_the_chosen_points_are_simulated_and_they_are_drawn_over_the_map(make, check):
    model = make(np.array([[0, 4.0], [4.0, 0]]), window_ms=100)
    grid = {"input.std": [0.05, 2.0], "input.mean": [1.2, 1.4]}
    found = sm.sweep({"model": model, "grid": grid, "check": check, "simulation": {"duration_s": 64}})
    is_simulated = np.isfinite(found.numbers["rate_hz"][..., 0, 1])
    expected = found.numbers["trusted"][..., 0, 0] == 0 if check == "doubted" else [[False, False], [True, False]]
    assert np.array_equal(is_simulated, expected)
    assert 0 < is_simulated.sum() < 4
    figure = found.plot("map-input.std-input.mean")
    rings = [one for axes in figure.axes for one in axes.collections if one.get_label() == "spikes"]
    assert {len(one.get_offsets()) for one in rings} == {is_simulated.sum()}
