"""Whether to rely on a population theory. docs/methods/doubts.md has the evidence for each limit."""

from collections.abc import Iterator, Mapping

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Model
from ..results.doubts import LEAST_RATE_HZ, LEAST_SD, TOLERANCES, Doubt, of_instability
from ..results.prediction import SILENT_HZ
from .loop import Stability

SUMMED = ("population_fano_factor",)
MOST_SAMPLING_ERROR = 0.5
"""The limit on a statistic's sampling error, as a share of its tolerance."""
_LEAST_MARGIN = 0.2
"""Nearer to an instability, the loop's own error is amplified beyond the tolerance of a summed count's variance."""
_LARGE_SWINGS = 0.05
"""Near an instability, all statistics are doubted if the mean count correlation exceeds this in some window."""
_LOCKING_CV, _MOST_CORRELATION = 0.15, 0.2
"""Neurons with a lower CV, or a higher mean correlation, synchronise more than a linear theory allows."""
_SMALL, _DENSE, _MOST_SPREAD = 500, 0.25, 0.4
"""The limits for the doubt about dense input, under which rates depend on a population's summed activity.

It is raised where a neuron receives over the share _DENSE of a population smaller than _SMALL, and the SD of the rates
exceeds _MOST_SPREAD of their mean.
"""
_MOST_FANO_FACTOR = 5.0
_MOST_SCATTER = 0.15


def scales_of(found: Mapping[str, Floats], statistic: str) -> Floats:
    """Return the scale of a statistic's relative errors in each population: its value, or a floor if that is larger."""
    least: dict[str, float | Floats] = {
        "rate_hz": LEAST_RATE_HZ,
        "rate_sd_hz": LEAST_SD * np.maximum(found["rate_hz"], LEAST_RATE_HZ),
    }
    return np.maximum(found[statistic], least.get(statistic, 1e-3))


def sampling_errors(found: Mapping[str, Floats], statistic: str) -> Floats:
    """Return the relative standard error of a statistic in each population."""
    return np.nan_to_num(found[f"{statistic}_se"] / scales_of(found, statistic))


def of_sampling(model: Model, found: Mapping[str, Floats], share: float = MOST_SAMPLING_ERROR) -> Iterator[Doubt]:
    names = np.array(model.ensemble.populations)
    for statistic, tolerance in TOLERANCES.items():
        errors, limit = sampling_errors(found, statistic), share * tolerance
        if (is_noisy := errors > limit).any():
            text = (
                f"The theory's own sampling error in {statistic} of {', '.join(names[is_noisy])} is up to "
                f"{errors.max():.0%}. Compare another seed."
            )
            yield Doubt("sampling_error", text, errors.max(), limit, [statistic], names[is_noisy])


def of_silence(rate_hz: Floats) -> Iterator[Doubt]:
    if rate_hz.max() < SILENT_HZ:
        text = (
            f"The network is silent: no population reaches {SILENT_HZ:g} Hz. Check its input. If it should sustain its "
            "own activity, look for that state with start_rate_hz."
        )
        yield Doubt("silent", text, rate_hz.max(), SILENT_HZ)


def of_slow_fluctuations(found: Mapping[str, Floats]) -> Iterator[Doubt]:
    if (fano := np.nan_to_num(found["fano_factor_by_window"]).max()) > _MOST_FANO_FACTOR:
        text = f"The rates fluctuate slowly and widely (Fano factor {fano:.2g}), which the theory underestimates."
        yield Doubt("slow_fluctuations", text, fano, _MOST_FANO_FACTOR)


def common_doubts(model: Model, found: Mapping[str, Floats], stability: Stability) -> Iterator[Doubt]:
    """Yield the doubts that apply to both `mean-field` and `replay`. `found` is a result of `statistics_of`."""
    ensemble, names, rate_hz = model.ensemble, np.array(model.ensemble.populations), found["rate_hz"]
    if silent := list(of_silence(rate_hz)):
        yield from silent
        return
    if not stability.stable:
        yield of_instability(stability.oscillation_hz)
    elif stability.margin < _LEAST_MARGIN:
        what = "an instability" if (at := stability.oscillation_hz) is None else f"an oscillation at {at:.3g} Hz"
        text = f"The network is near {what} (margin {stability.margin:.2f}), so "
        if _largest_correlation(model, found) > _LARGE_SWINGS:
            yield Doubt(
                "near_instability", f"{text}its swings are too large to be linear.", stability.margin, _LEAST_MARGIN
            )
        else:
            text += "the variances of the populations' summed counts may be far off."
            yield Doubt("near_instability", text, stability.margin, _LEAST_MARGIN, SUMMED)
    has_synapses = np.isin(names, [ensemble.units[link.target].population for link in ensemble.links])
    correlations = np.nan_to_num(np.diagonal(found["mean_correlation"]))
    if (in_step := has_synapses & ((found["cv"] < _LOCKING_CV) | (correlations > _MOST_CORRELATION))).any():
        text = (
            f"The neurons of {', '.join(names[in_step])} are very regular or share much of their input, and may fire "
            "in step more than a linear theory allows."
        )
        yield Doubt("locking", text, statistics=SUMMED, populations=names[in_step])
    links = (link for link in ensemble.recurrent_links if link.in_degrees.overlap > _DENSE)
    dense = [link for link in links if ensemble.units[link.sender].size < _SMALL]
    reached = np.isin(names, ensemble.downstream(link.target for link in dense))
    if (is_off := reached & (found["rate_sd_hz"] > _MOST_SPREAD * rate_hz)).any():
        small = ", ".join(dict.fromkeys(ensemble.units[link.sender].population for link in dense))
        text = f"Each target gets input from much of the small population {small}, so the rates may be 10% off."
        yield Doubt("dense_input", text, statistics=("rate_hz", "rate_sd_hz", *SUMMED), populations=names[is_off])
    yield from of_slow_fluctuations(found)
    if (is_scattered := (scatter := found.get("rate_scatter", 0 * rate_hz)) > _MOST_SCATTER).any():
        text = (
            f"The rate of {', '.join(names[is_scattered])} differs between wirings by {scatter.max():.0%}, and this is "
            "its mean over all. `validate` with replay predicts the model's own wiring."
        )
        scattered = (a for a, unit in enumerate(ensemble.units) if unit.population in names[is_scattered])
        yield Doubt("wiring_scatter", text, scatter.max(), _MOST_SCATTER, (), ensemble.downstream(scattered))


def _largest_correlation(model: Model, found: Mapping[str, Floats]) -> float:
    sizes = np.array([part.stop - part.start for part in model.population_slices.values()])
    excess = found["population_fano_factor_by_window"] / found["fano_factor_by_window"] - 1
    return float(np.nan_to_num(excess / np.maximum(sizes - 1, 1)[:, None]).max())
