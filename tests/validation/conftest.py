import pytest

from spikemoments.sim import Model


@pytest.fixture
def populations(monkeypatch):
    """Gives every model of six neurons three populations, whose names need care."""
    slices = {"L2/3.E": slice(0, 3), "_<b>": slice(3, 5), r"$\bad{$": slice(5, 6)}
    monkeypatch.setattr(Model, "population_slices", property(lambda _: slices))
    return slices
