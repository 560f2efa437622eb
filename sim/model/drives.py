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
    """Poisson events of each neuron's own: their rate per ms, and the mV that one delivers.

    In a circuit each has one value a neuron. In a population each may be one number.
    """

    receptor_name: str | None
    """It is None where the voltage jumps."""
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
    """The first drive that each population has through a receptor makes one `Drive`, and so does the second."""
    n_neurons = sum(group.size for group in groups.values())
    drives: dict[tuple[str | None, int], Drive] = {}
    for population, group in groups.items():
        seen = Counter[str | None]()
        for name, receptor, rate, weight_mv in own_drives[population]:
            seen[name] += 1
            drive = drives.setdefault((name, seen[name]), Drive(name, receptor, *np.zeros((2, n_neurons))))
            drive.rate[group.neurons], drive.weight_mv[group.neurons] = rate, weight_mv
    return tuple(drives.values())
