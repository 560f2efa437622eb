"""The stationary statistics, from paths that each last one stretch (5 s) after a burn-in."""

from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from ...sim.axes import FOURIER_HZ, STRETCH_MS
from ...sim.checks import Floats
from ..populations.loop import BANDS
from ..populations.summary import SHARES, State, statistics_of, windows_with
from ..results.activity import count_variances, renewal_cvs
from ..results.doubts import LEAST_RATE_HZ, TOLERANCES
from . import schedules
from .carried import SPIKE_AGE, SPIKE_ECHO
from .layout import Found
from .network import Network
from .paths import RESOLUTIONS, Paths
from .tables import Resolution

_MOST_PATHS, _N_GROUPS = 512, 8
_LEAST_BURN_IN_MS = 1000.0
_HIGH_START = 0.05
"""The rate from which other stable states are sought, in spikes per ms."""
_SEARCH_MS, _SEARCH_PATHS = 500.0, 4


class Sums(NamedTuple):
    """Means over a batch of paths, with time counted in steps. Every array has the populations along its first axis."""

    share: Floats
    """The share of the neurons that fire in a step."""
    spread: Floats
    """The variance of a step's spikes among the neurons."""
    cross_spectra: Any
    """`[population, population, frequency]`: the cross-spectra of the mean activities, per ms."""
    echo: Floats
    """`[population, lag]`: the autocovariance of a neuron's deviation from its population's mean activity."""
    late_share: Floats
    late_age: Floats
    """The mean number of steps since a neuron's last spike.

    Like `late_share`, it is averaged over the stretch's second half, when even a slow neuron has forgotten the start.
    """


def _burn_in_ms(network: Network) -> float:
    links = network.model.ensemble.links
    times_ms = [10 * link.receptor.tau_ms + 10 * link.delays_ms.max() for link in links]
    times_ms += [4 * link.short_term.memory_ms for link in links if link.short_term]
    return max([_LEAST_BURN_IN_MS, *times_ms])


def stationary_paths(network: Network, start_rate: float, seed: int) -> Paths:
    starts = np.full((1, len(network.populations)), start_rate)
    timetable = schedules.stationary(network.model, network.step_ms, _burn_in_ms(network), starts)
    return Paths(network, timetable, [SPIKE_AGE, SPIKE_ECHO], seed)


def _sums_of(paths: Paths, resolution: Resolution, n_paths: int) -> list[Sums]:
    zero, step_ms = paths.timetable.zero, paths.timetable.step_ms

    def reduced(_: int, found: Found) -> Sums:
        fired, late = found.fired[:, zero:], slice((zero + len(found.ages)) // 2, None)
        waves = fft.rfft(fired, axis=1)[:, : len(FOURIER_HZ)].transpose(1, 2, 0)
        return Sums(
            fired.mean(axis=(0, 1), dtype=np.float64),
            np.asarray(np.mean(fired * (1 - fired), axis=(0, 1), dtype=np.float64)),
            (waves @ waves.conj().mT).transpose(1, 2, 0) / (len(fired) * STRETCH_MS),
            found.echoes[: round(STRETCH_MS / 2 / step_ms)].T / len(fired),
            found.fired[:, late].mean(axis=(0, 1), dtype=np.float64),
            found.ages[late].mean(axis=0) / len(fired),
        )

    (batches,) = paths.run(resolution, n_paths, reduced, _N_GROUPS * (1 + n_paths // 256))
    return batches


def _statistics(paths: Paths, batches: list[Sums]) -> dict[str, Floats]:
    """Return the statistics of each population, from the means of the batches.

    A neuron's train is its population's mean activity plus a deviation, whose autocovariance is the echo.
    """
    network, step_ms = paths.network, paths.timetable.step_ms
    sums = Sums(*(np.mean(values, axis=0) for values in zip(*batches, strict=True)))
    rate, echo = sums.share / step_ms, sums.echo * (sums.spread / np.maximum(sums.echo[:, 0], 1e-300))[:, None]
    power = (2 * fft.rfft(echo, 2 * echo.shape[1]).real - echo[:, :1])[:, : len(FOURIER_HZ)] / step_ms
    if network.fluctuates:
        cross_spectra = sums.cross_spectra.astype(complex)
        cross_spectra[..., 0] = cross_spectra[..., 1:3].real.mean(axis=-1)
        power += np.einsum("ppf->pf", cross_spectra).real
    else:
        cross_spectra = np.eye(len(rate))[..., None] * (power / network.sizes[:, None]).astype(complex)
    # Intervals that are counted in steps have a sixth of a squared step more variance than they should.
    cv_squared = (2 * sums.late_age - 1) * sums.late_share - 1 - sums.late_share**2 / 6
    state = State(
        rate,
        0 * rate,
        np.tile(rate[:, None], len(SHARES)),
        *renewal_cvs(rate, rate * np.maximum(cv_squared, 0)),
        BANDS.means(power),
        np.maximum(count_variances(power, rate, windows_with(network.model.window_ms)), 0),
        np.moveaxis(BANDS.means(cross_spectra), -1, 0),
    )
    return statistics_of(network.model.ensemble, state, network.model.window_ms)


def _with_errors(paths: Paths, batches: list[Sums]) -> dict[str, Floats]:
    found = _statistics(paths, batches)
    if len(batches) > 1:
        groups = [_statistics(paths, batches[k::_N_GROUPS]) for k in range(min(_N_GROUPS, len(batches)))]
        found |= {f"{key}_se": np.std([one[key] for one in groups], 0, ddof=1) / len(groups) ** 0.5 for key in found}
    return found


def _differences(coarse: dict[str, Floats], fine: dict[str, Floats]) -> dict[str, float]:
    """Return the largest differences between two resolutions, as shares of their tolerances.

    The standard error of the finer result is subtracted first.
    """

    def relative(key: str) -> float:
        scale = np.maximum(fine[key], LEAST_RATE_HZ if key == "rate_hz" else 1e-3)
        difference = np.maximum(abs(coarse[key] - fine[key]) - fine.get(f"{key}_se", 0), 0)
        return float(np.nan_to_num(difference / scale).max()) / TOLERANCES[key]

    variances = max(map(relative, ("cv", "fano_factor", "population_fano_factor")))
    return {"rates": relative("rate_hz"), "variances": variances}


def solve_stationary(paths: Paths, n_paths: int | None) -> tuple[dict[str, Floats], dict[str, float]]:
    """Return the statistics of each population, and the errors of their resolution as shares of their tolerances."""
    n_paths = (n_paths or paths.affordable_paths(_MOST_PATHS)) * paths.network.fluctuates

    def statistics(resolution: Resolution, n: int) -> dict[str, Floats]:
        return _with_errors(paths, _sums_of(paths, resolution, n))

    resolution, found, errors = paths.resolved(statistics, _differences, n_paths)
    return paths.covered(lambda: statistics(resolution, n_paths)) if n_paths else found, errors


def rates_from_other_starts(network: Network, seed: int) -> Floats:
    """Return the rates `[start, population]`, in Hz, at which the network settles from other starts.

    Each excitatory population is started at a high rate by itself, and then all of them together.
    """
    n = len(network.populations)
    exciting = {
        current.feed.outlet.sender
        for population in network.populations
        for current in population.currents
        if current.feed.outlet is not None and current.strength * population.linear(current.receptor)[0] > 0
    }
    if not (kicked := np.eye(n)[sorted(exciting & set(range(n)))]).size:
        return np.empty((0, n))
    starts = _HIGH_START * np.unique(np.vstack([kicked, kicked.sum(axis=0)]), axis=0)
    timetable = schedules.stationary(network.model, network.step_ms, _burn_in_ms(network), starts, _SEARCH_MS)
    found = Paths(network, timetable, [], seed).run(RESOLUTIONS[0], _SEARCH_PATHS, lambda _, one: one.fired)
    return (
        np.array([np.concatenate(one)[:, timetable.zero :].mean(axis=(0, 1)) for one in found]) * 1000 / network.step_ms
    )
