"""The warning that `predict` takes from the validity map."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from spikemoments.mnn import predict
from spikemoments.mnn.single_neurons import validity
from spikemoments.sim import Input, Poisson, Synapses, gaussian_weights
from spikemoments.validation.studies.validity import networks as validity_networks

USUAL = {"seed": 5, "wiring": "dense", "correlation": 0.0, "cv": 0.5, "n_neurons": 30}


def said(model, theory="response", **options):
    return [one for one in predict(model, theory, **options).warnings if "validity map" in one]


def test_a_model_like_a_failed_one_is_told_why():
    jumps = validity_networks.network(coupling=0.8, tau_ms=0, **USUAL)
    (warning,) = said(jumps)
    assert "rates were off by" in warning
    assert "voltage jumps" in warning
    assert not said(replace(jumps, synapses=replace(jumps.synapses, tau_ms=10)))
    assert not said(jumps, recurrent_noise="rate")  # the map is not of that rule


def test_each_theory_has_a_map_of_its_own():
    weak = validity_networks.network(coupling=0.25, tau_ms=3, **USUAL)
    assert not said(weak)
    assert "of the pair correlations" in said(weak, "classic")[0]


def test_off_the_map_nothing_is_claimed(make):
    assert not said(make(3, mean=-5.0, std=0.1), "classic")
    assert said(make(3, window_ms=20), "classic")
    assert not said(make(3, window_ms=0.2), "classic")


def test_a_place_is_the_same_however_the_model_is_written(make):
    weights = gaussian_weights(n_neurons=20, coupling_mv=5, seed=0)
    model = make(weights, mean=1.0, std=0.5)
    others = (
        replace(model, synapses=Synapses(weights=sparse.csr_array(weights))),
        replace(model, input=Input(mean=0.0, std=0.0, poisson=[Poisson(rate_hz=4000, weight_mv=0.25)])),
    )
    for other in others:
        np.testing.assert_allclose(*(validity.place_of(predict(one, "variance")) for one in (model, other)), atol=1e-9)


@pytest.mark.parametrize("entry", [10, 100, 200, 400])
def test_the_shipped_map_is_of_todays_networks_and_theory(entry):
    cell = {name: column[entry].item() for name, column in validity._cells("response").items()}
    point = {name.removeprefix("point_"): value for name, value in cell.items() if name.startswith("point_")}
    model = replace(validity_networks.network(**point, n_neurons=48), window_ms=cell["window_ms"])
    place = validity.place_of(predict(model))
    np.testing.assert_allclose(place, [cell[name] for name in place._fields], rtol=2e-3, atol=1e-6)
    assert validity.nearest_cell("response", place)["network"] == cell["network"]
