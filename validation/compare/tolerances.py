"""The tolerances of the checks. The command line's flags come from these, so nothing heavy is imported here."""

from dataclasses import dataclass, field, fields


def _tolerance(default: float, meaning: str) -> float:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Tolerances:
    """How far a prediction may be from the spikes. Choose them before you look at the result.

    Each has a flag of the same name, so `worst_rate` is `--tolerance-worst-rate`. Errors of rates, variances, CVs and
    SDs are relative: 0.03 is 3%. docs/verdicts.md and `spikemoments validate --help` define each one.
    """

    rate: float = _tolerance(0.03, "RMS error of rates over the mean rate")
    variance: float = _tolerance(0.10, "median relative error of count variances")
    explained: float = _tolerance(0.90, "least share of pair correlations explained")
    weak_correlation: float = _tolerance(0.005, "RMS error of pair correlations where their RMS is below 0.01")
    choice: float = _tolerance(0.03, "largest error of a choice probability")
    angle_sd: float = _tolerance(0.10, "largest relative error of an angle's SD")
    coverage: float = _tolerance(0.03, "largest distance from 0.9 of the coverage of an angle's 90% intervals")
    worst_rate: float = _tolerance(0.15, "largest relative error of a neuron's rate")
    worst_variance: float = _tolerance(0.25, "largest relative error of a neuron's count variance")
    population_variance: float = _tolerance(0.20, "largest relative error of a population's summed-count variance")
    population_correlation: float = _tolerance(0.005, "RMS error of weak correlations, averaged by population")
    readout_mean: float = _tolerance(0.30, "largest error of a readout row's mean, in its SDs")
    readout_covariance: float = _tolerance(0.20, "largest relative error of the readout's covariance")
    population_rate: float = _tolerance(0.05, "largest relative error of a population's mean rate")
    rate_sd: float = _tolerance(0.15, "largest relative error of the SD of a population's rates")
    cv: float = _tolerance(0.05, "largest relative error of a population's mean ISI CV")
    fano_factor: float = _tolerance(0.10, "largest relative error of a population's Fano factor")
    decision: float = _tolerance(0.03, "largest error of a choice's share at a bound, or of the undecided share")
    reaction_time: float = _tolerance(0.12, "largest relative error of a choice's mean reaction time")
    time_distribution: float = _tolerance(0.12, "largest Kolmogorov-Smirnov distance of the reaction times")
    calibration: float = _tolerance(0.03, "for decode, largest expected calibration error of the observer")
    auroc: float = _tolerance(0.03, "for decode, largest error of the observer's type-2 AUROC")

    def __post_init__(self) -> None:
        from ...sim import checks

        for item in fields(self):
            key = f"tolerance.{item.name}"
            value = checks.number(key, getattr(self, item.name))
            checks.require(key, value, 0 < value < 1, "a share between 0 and 1, such as 0.03 for 3%")
            object.__setattr__(self, item.name, value)
