import warnings

import pytest

from spikemoments.sim import LIF, Model, Poisson, Population, Projection, Receptor


@pytest.fixture(scope="session")
def network():
    """A model of 40 neurons, with the receptors "decaying" and "rising".

    Silent synapses and drives give each one the same structure, so that one program is compiled for all.
    """

    def model(populations, projections=(), *, decaying=(5, 0), rising=(5, 2), neuron=None, **fields):
        first = next(iter(populations))
        kinds = (None, "decaying", "rising")
        silent = [Poisson(rate_hz=0, weight_mv=0, receptor=name) for name in kinds]
        drives = {"poisson": [*populations[first].get("poisson", []), *silent]}
        own = {name: dict(keys) for name, keys in populations.items()}
        own[first] |= drives
        return Model(
            populations={
                name: Population(size=keys.pop("size"), neuron=keys.pop("neuron", {}), input=keys)
                for name, keys in own.items()
            },
            receptors={
                name: Receptor(tau_ms=tau, rise_ms=rise)
                for name, (tau, rise) in {"decaying": decaying, "rising": rising}.items()
            },
            projections=[*projections, Projection(source=first, target=first, in_degree=0, weight_mv=1)],
            neuron=LIF(**neuron or {}),
            **fields,
        )

    return model


@pytest.fixture(params=["cpp_standalone", "numpy"])
def backend(request, monkeypatch):
    with warnings.catch_warnings():
        if request.param == "numpy":
            monkeypatch.setenv("CXX", "no-such-compiler")
            warnings.filterwarnings("ignore", r"No C\+\+ compiler")
        yield request.param
