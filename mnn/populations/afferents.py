"""The moments of what the neurons of each unit receive, by channel.

A channel is a receptor and a sign, so that excitation and inhibition stay apart where they share a receptor.
"""

from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Receptor
from ...sim.model.drives import Drive
from ...sim.model.ensemble import Ensemble


class Afferents:
    """The channels of an ensemble, and the tables `[unit, channel, sender]` that turn rates per ms into input."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._channels: dict[tuple[Any, ...], int] = {}
        self.receptors: list[Receptor] = []
        """The receptor of each channel."""
        self.channel_of_link = [self._channel(link.receptor, link.weights.mean()) for link in ensemble.links]
        drives = [(a, self.channel_of(one), one) for a, unit in enumerate(ensemble.units) for one in unit.drives]
        self.channel_of_colour = [self._channel(one.colour, 1) if one.colour else None for one in ensemble.units]
        """The channel of each unit's coloured noise, or None for a unit without any."""
        self.source_rate = np.array([np.mean(source.rate) for source in ensemble.sources])
        self._source_variance = np.array([np.var(source.rate) for source in ensemble.sources])
        shape = len(ensemble.units), len(self.receptors), len(ensemble.units) + len(ensemble.sources)
        self._charge, self._noise, self._by_variance, self._by_square = np.zeros((4, *shape))
        """A sender's rate adds to the mean and the noise of the input, through `_charge` and `_noise`.

        The variance and the square of its rate add to the input's variance over neurons, through the other two tables.
        """
        for link, channel in zip(ensemble.links, self.channel_of_link, strict=True):
            at, (count, count_variance, overlap) = (link.target, channel, link.sender), link.in_degrees
            weight, weight_variance, square = link.weights.mean(), link.weights.var(), np.mean(np.square(link.scale))
            self._charge[at] += count * weight * np.mean(link.scale)
            self._noise[at] += count * (weight**2 + weight_variance) * square
            self._by_variance[at] += count * ((1 - overlap) * weight**2 + weight_variance) * square
            self._by_square[at] += (count_variance * weight**2 + count * weight_variance) * square
        self._driven = np.zeros((3, *shape[:2]))
        for a, channel, (_, _, rate, weight) in drives:
            self._driven[:, a, channel] += np.mean(rate * weight), np.mean(rate * weight**2), np.var(rate * weight)

    def _channel(self, receptor: Receptor, weight: Any) -> int:
        if (key := _key(receptor, weight)) not in self._channels:
            self._channels[key] = len(self.receptors)
            self.receptors.append(receptor)
        return self._channels[key]

    def find(self, receptor: Receptor, sign: int) -> int | None:
        return self._channels.get(_key(receptor, sign))

    def channel_of(self, drive: Drive) -> int:
        return self._channel(drive.receptor, np.mean(drive.weight_mv))

    def moments(
        self, rate: Floats, rate_variance: Floats, noise_factor: float | Floats = 1.0
    ) -> tuple[Floats, Floats, Floats]:
        """Return the input's mean (mV/ms), its noise if it were white (mV^2/ms), and the mean's variance over neurons.

        Each is `[..., unit, channel]`. `noise_factor` scales the noise of each unit's spikes.
        """

        def received(table: Floats, of_units: Floats, of_sources: Floats) -> Floats:
            n = len(table)
            return np.einsum("acb,...b->...ac", table[..., :n], of_units) + table[..., n:] @ of_sources

        spread = received(self._by_variance, rate_variance, self._source_variance)
        return (
            self._driven[0] + received(self._charge, rate, self.source_rate),
            self._driven[1] + received(self._noise, rate * noise_factor, self.source_rate),
            self._driven[2] + spread + received(self._by_square, rate**2, self.source_rate**2),
        )


def _key(receptor: Receptor, weight: Any) -> tuple[Any, ...]:
    return receptor.tau_ms, receptor.rise_ms, receptor.reversal_mv, receptor.magnesium_mm or 0.0, bool(weight < 0)
