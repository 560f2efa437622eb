"""The Poisson drives as numbers."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from .cells import LIF
from .inputs import Poisson
from .populations import Group
from .receptors import Receptor, mv_per_unit, receptor_named, weight_key


class Drive(NamedTuple):
    """Poisson events that each neuron receives independently: their rate per ms, and the mV that one event delivers.

    In a circuit, `rate` and `weight_mv` have one value per neuron. For a single population, each may be one number.
    """

    receptor_name: str | None
    """The receptor's name, or None if the events make the voltage jump."""
    receptor: Receptor
    rate: Any
    weight_mv: Any


def drive_of(poisson: Poisson, neuron: LIF, receptors: Mapping[str, Receptor], prefix: str) -> Drive:
    unit, receptor = weight_key(poisson), receptor_named(poisson.receptor, receptors, f"{prefix}receptor")
    if receptor.saturates:
        raise InputError(
            f"{prefix}receptor is {poisson.receptor}, which saturates in each sender, but a drive has no senders; "
            "give a source and a projection"
        )
    weight_mv = getattr(poisson, unit) * mv_per_unit(unit, receptor, neuron, prefix)
    return Drive(None if receptor.jumps else poisson.receptor, receptor, poisson.rate_hz / 1000, weight_mv)


def drives_of(group: Group, receptors: Mapping[str, Receptor]) -> Iterator[Drive]:
    for k, poisson in enumerate(group.input.poisson):
        yield drive_of(poisson, group.neuron, receptors, f"{group.drive_key}[{k}].")


def joined_drives(groups: Mapping[str, Group], own_drives: Mapping[str, tuple[Drive, ...]]) -> tuple[Drive, ...]:
    """Merge the populations' drives into drives over all neurons of the network.

    For each receptor, the first drives of all populations make one `Drive`, their second drives another, and so on.
    """
    n_neurons = sum(group.size for group in groups.values())
    drives: dict[tuple[str | None, int], Drive] = {}
    for population, group in groups.items():
        seen = Counter[str | None]()
        for name, receptor, rate, weight_mv in own_drives[population]:
            seen[name] += 1
            drive = drives.setdefault((name, seen[name]), Drive(name, receptor, *np.zeros((2, n_neurons))))
            drive.rate[group.neurons], drive.weight_mv[group.neurons] = rate, weight_mv
    return tuple(drives.values())
