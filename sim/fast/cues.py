"""The cues of the NumPy backend, for trials that run side by side. cues.h is the compiled counterpart."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..checks import Floats
from .plan import Arrays


class Cues:
    def __init__(self, n_neurons: int, trials: Sequence[Arrays]) -> None:
        self._n_neurons, self._changes = n_neurons, trials[0]["cue_changes"]
        self._constant = np.stack([trial["cues"].reshape(-1, n_neurons) for trial in trials], axis=1)
        self._signals = [
            (
                trials[0][f"signal_{k}"],
                trials[0][f"factors_{k}"],
                *(np.array([trial[f"{name}_{k}"] for trial in trials]) for name in ("values", "noise")),
            )
            for k in range(sum(key.startswith("signal_") for key in trials[0]))
        ]

    def _at(self, step: int) -> Iterator[tuple[int, slice, Floats]]:
        """Yield the drive's index, the neurons and the values `[trial, neuron]` of each signal that is on in `step`.

        A signal that adds to the mean input, and not to a Poisson drive, has the index -1.
        """
        for header, factors, values, noise in self._signals:
            first, stop, drive, first_step, stop_step, _, width = header.astype(int)
            if first_step <= step < stop_step:
                since = step - first_step
                start = int((since + 0.5) * header[5]) * width
                yield (
                    drive,
                    slice(first, stop),
                    values * factors[since % len(factors)] + noise[:, start : start + width],
                )

    def mean(self, step: int) -> Floats:
        """Return what the cues add to the mean input, in mV/ms, for the neurons of all trials in one flat array."""
        mean = self._constant[np.searchsorted(self._changes, step, side="right")].copy()
        for drive, neurons, values in self._at(step):
            if drive < 0:
                mean[:, neurons] += values
        return mean.ravel()

    def rates(self, step: int, constant: Floats) -> Floats:
        """Return the drives' rates `[trial, drive, neuron]` in spikes per ms: `constant`, with the cues' filled in."""
        rates = np.repeat(constant[None], self._constant.shape[1], axis=0)
        for drive, neurons, values in self._at(step):
            if drive >= 0:
                rates[:, drive, neurons] = np.maximum(values, 0)
        return rates
