"""Whether to rely on a population theory. docs/population-theories.md has the evidence for each limit."""

from collections.abc import Iterator, Mapping

import numpy as np

from ...sim.axes import SUMMED_WINDOW
from ...sim.checks import Floats
from ...sim.model import Model
from ...sim.model.ensemble import Ensemble
from ..results.doubts import Doubt
from ..results.prediction import SILENT_HZ
from .loop import RESONANT, Stability

_LOCKING_CV, _LOCKING_GAIN = 0.4, 0.3
_MOST_SPREAD, _MOST_FEEDBACK = 0.3, 0.2
_MOST_CORRELATION = 0.02
_MOST_FANO_FACTOR = 5.0
_FEWEST_NEURONS, _SMALL, _DENSE = 100, 500, 0.2
SUMMED = ("population_fano_factor",)


def common_doubts(model: Model, found: Mapping[str, Floats], stability: Stability) -> Iterator[Doubt]:
    """`found` is as from `statistics_of`."""
    names, rate_hz = np.array(model.ensemble.populations), found["rate_hz"]
    if rate_hz.max() < SILENT_HZ:
        text = (
            f"The network is silent: no population reaches {SILENT_HZ:g} Hz. Check its input. If it should sustain its "
            "own activity, look for that state with start_rate_hz."
        )
        yield Doubt("silent", text, rate_hz.max(), SILENT_HZ)
        return
    yield from _of_stability(stability, is_regular=bool((found["cv"] < _LOCKING_CV).any()))
    own, summed = (found[f"{key}_by_window"][:, SUMMED_WINDOW] for key in ("fano_factor", "population_fano_factor"))
    is_shaped = abs(summed - own) > _MOST_FEEDBACK * np.fmin(own, summed)
    is_spread = (found["rate_sd_hz"] > _MOST_SPREAD * rate_hz).any()
    if is_spread and (dense := _small_and_dense(model.ensemble)):
        text = f"Each target hears much of the small population {', '.join(dense)}, so the rates may be 10% off."
        yield Doubt("dense_input", text)
    if is_shaped.any() and is_spread:
        text = (
            f"The variance of a population's summed count ({', '.join(names[is_shaped])}) may be too low, by up to "
            "half where inhibition nearly cancels it: between neurons whose rates differ so much, the loop is not all "
            "linear."
        )
        yield Doubt("summed_variance", text, statistics=SUMMED, populations=names[is_shaped])
    if (correlation := np.nan_to_num(found["mean_correlation"]).max()) > _MOST_CORRELATION:
        text = f"Neurons have a mean correlation of {correlation:.2f}, so their shared fluctuations are not small."
        yield Doubt("strong_correlation", text, correlation, _MOST_CORRELATION)
    if (fano := np.nan_to_num(found["fano_factor_by_window"]).max()) > _MOST_FANO_FACTOR:
        text = f"The rates fluctuate slowly and widely (Fano factor {fano:.2g}), which the theory underestimates."
        yield Doubt("slow_fluctuations", text, fano, _MOST_FANO_FACTOR)
    if (size := min(unit.size for unit in model.ensemble.units)) < _FEWEST_NEURONS:
        text = f"A population of {size} neuron(s) is too small for a theory of populations."
        yield Doubt("small_population", text, size, _FEWEST_NEURONS)
    if model.ensemble.has_matrices and (model.synapses is None or model.synapses.generator is None):
        text = "A matrix of weights is taken as random wiring with the same in-degrees. Any structure in it is lost."
        yield Doubt("structure_lost", text)


def _of_stability(stability: Stability, is_regular: bool) -> Iterator[Doubt]:
    at = "" if stability.oscillation_hz is None else f" at {stability.oscillation_hz:.3g} Hz"
    if not stability.stable:
        fate = f"oscillate{at}" if at else "leave it"
        yield Doubt("unstable", f"The asynchronous state is unstable: the network will {fate}.")
    elif stability.margin < RESONANT:
        text = (
            f"The network is near {'an oscillation' + at if at else 'an instability'} (margin {stability.margin:.2f}), "
            "so the variances of the populations' summed counts may be far off."
        )
        yield Doubt("near_instability", text, stability.margin, RESONANT, SUMMED)
    if is_regular and stability.strongest > _LOCKING_GAIN:
        text = "Regular neurons drive each other, and may fire in step more than a linear theory allows."
        yield Doubt("locking", text, stability.strongest, _LOCKING_GAIN)


def _small_and_dense(ensemble: Ensemble) -> list[str]:
    links = (link for link in ensemble.links if link.sender < len(ensemble.units))
    senders = ((ensemble.units[link.sender], link.in_degrees.mean) for link in links)
    return list(
        dict.fromkeys(unit.population for unit, heard in senders if _DENSE * unit.size < heard and unit.size < _SMALL)
    )
