"""Whether to rely on a population theory. docs/population-theories.md has the evidence for each limit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...sim.axes import WINDOWS_MS
from ...sim.model import Model
from ...sim.model.ensemble import Ensemble
from ..results.validity import SILENT_HZ
from .loop import RESONANT, Stability
from .mean_field import MeanField, Point

SUMMED_WINDOW = int(np.flatnonzero(WINDOWS_MS == 50)[0])
"""The variance of a population's summed count is judged in this one of WINDOWS_MS."""

_LOCKING_CV, _LOCKING_GAIN = 0.4, 0.3
_MOST_SPREAD, _MOST_FEEDBACK = 0.3, 0.2
_MOST_CORRELATION = 0.02
_MOST_FANO_FACTOR = 5.0
_MOST_SAMPLING_ERROR, _MOST_SUMMED_ERROR = 0.02, 0.08
_FEWEST_NEURONS, _SMALL, _DENSE = 100, 500, 0.2
_MOST_LAG, _LARGEST_SPIKE, _MOST_COLOUR = 0.1, 0.06, 0.04
_HIGH_START = 0.1
"""In spikes per ms. Another stable state is looked for from there."""


def common_doubts(model: Model, found: Mapping[str, Any], stability: Stability) -> Iterator[str]:
    """`found` is as from `statistics_of`."""
    names, rate_hz = np.array(model.ensemble.populations), found["rate_hz"]
    if rate_hz.max() < SILENT_HZ:
        yield (
            f"The network is silent: no population reaches {SILENT_HZ:g} Hz. Check its input. If it should sustain its "
            "own activity, look for that state with start_rate_hz."
        )
        return
    at = "" if stability.oscillation_hz is None else f" at {stability.oscillation_hz:.3g} Hz"
    if not stability.stable:
        yield f"The asynchronous state is unstable: the network will {'oscillate' + at if at else 'leave it'}."
    elif stability.margin < RESONANT:
        yield (
            f"The network is near {'an oscillation' + at if at else 'an instability'} (margin {stability.margin:.2f}), "
            "so the variances of the populations' summed counts may be far off."
        )
    if (found["cv"] < _LOCKING_CV).any() and stability.strongest > _LOCKING_GAIN:
        yield "Regular neurons drive each other, and may fire in step more than a linear theory allows."
    own, summed = (found[f"{key}_by_window"][:, SUMMED_WINDOW] for key in ("fano_factor", "population_fano_factor"))
    is_shaped = abs(summed - own) > _MOST_FEEDBACK * np.fmin(own, summed)
    is_spread = (found["rate_sd_hz"] > _MOST_SPREAD * rate_hz).any()
    if is_spread and (dense := _small_and_dense(model.ensemble)):
        yield f"Each target hears much of the small population {', '.join(dense)}, so the rates may be 10% off."
    if is_shaped.any() and is_spread:
        yield (
            f"The variance of a population's summed count ({', '.join(names[is_shaped])}) may be too low, by up to "
            "half where inhibition nearly cancels it: between neurons whose rates differ so much, the loop is not all "
            "linear."
        )
    if (correlation := np.nan_to_num(found["mean_correlation"]).max()) > _MOST_CORRELATION:
        yield f"Neurons have a mean correlation of {correlation:.2f}, so their shared fluctuations are not small."
    if (fano := np.nan_to_num(found["fano_factor_by_window"]).max()) > _MOST_FANO_FACTOR:
        yield f"The rates fluctuate slowly and widely (Fano factor {fano:.2g}), which the theory underestimates."
    if (size := min(unit.size for unit in model.ensemble.units)) < _FEWEST_NEURONS:
        yield f"A population of {size} neuron(s) is too small for a theory of populations."
    if model.ensemble.has_matrices and (model.synapses is None or model.synapses.generator is None):
        yield "A matrix of weights is taken as random wiring with the same in-degrees. Any structure in it is lost."


def _small_and_dense(ensemble: Ensemble) -> list[str]:
    links = (link for link in ensemble.links if link.sender < len(ensemble.units))
    senders = ((ensemble.units[link.sender], link.in_degrees.mean) for link in links)
    return list(
        dict.fromkeys(unit.population for unit, heard in senders if _DENSE * unit.size < heard and unit.size < _SMALL)
    )


def replay_doubts(found: Mapping[str, Any]) -> Iterator[str]:
    is_firing = found["rate_hz"] > SILENT_HZ
    if (
        error := np.max(found["rate_hz_se"][is_firing] / found["rate_hz"][is_firing], initial=0)
    ) > _MOST_SAMPLING_ERROR:
        yield f"The theory's own sampling error in a population's rate is {error:.0%}. Compare another seed."
    summed, se = (
        found[f"population_fano_factor_by_window{suffix}"][is_firing, SUMMED_WINDOW] for suffix in ("", "_se")
    )
    if (error := np.max(se / (abs(summed) + 1e-300), initial=0)) > _MOST_SUMMED_ERROR:
        yield f"The theory's own sampling error in the variance of a summed count is {error:.0%}. Compare another seed."


def mean_field_doubts(theory: MeanField, point: Point, from_silence: bool) -> Iterator[str]:
    is_firing, received = 1000 * point.rate > SILENT_HZ, theory.input_at(point.state)
    other = theory.fixed_point(theory.uniform_state(_HIGH_START)) if from_silence else point
    if other.converged and abs(other.rate - point.rate).max() > max(0.01 * point.rate.max(), SILENT_HZ / 1000):
        yield f"There is another state, with rates up to {1000 * other.rate.max():.3g} Hz. start_rate_hz chooses."
    if not is_firing.any():
        return
    if (lag := (received.lag_ms / received.tau_m)[is_firing].max()) > _MOST_LAG:
        yield f"The synapses take {lag:.2g} times as long as the membrane, so their noise is not white: try replay."
    if (size := theory.spike_sizes(point)[is_firing].max()) > _LARGEST_SPIKE:
        yield f"A spike moves the voltage by {size:.0%} of the way to threshold, which is no diffusion: try replay."
    coloured = theory.fixed_point(point.state, theory.fano_factors(point))
    if (change := abs(coloured.rate[is_firing] / point.rate[is_firing] - 1).max()) > _MOST_COLOUR:
        yield f"The network's own spike trains are not Poisson, which may move the rates by {change:.0%}: try replay."
