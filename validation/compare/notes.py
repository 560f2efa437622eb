"""The notes that a validation gives beside its verdict: what failed, what was not checked, and what to try next."""

from collections.abc import Iterator

from ...mnn import PopulationPrediction
from ...sim.model import Model
from . import population_checks
from .comparison import Comparison, Judged
from .evidence import FEWEST_SPIKES, FEWEST_WINDOWS
from .populations import name_neurons
from .reach import Needs
from .rules import rules_for
from .sampling import Interim

INTERRUPTED = "The run was interrupted, and this is its last finished analysis."
_OTHER_WIRING = (
    "The predicted {} is a mean over all wirings, and a single wiring typically differs from it by {:.0%}. Its check "
    "allows twice that besides the tolerance."
)
_MOST_GROWTH = 1e4
"""A duration is not suggested beyond this multiple of the present one.

A check whose error lies right at its tolerance would ask for an unlimited duration.
"""


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.0f}"


def short_plan(model: Model, needs: Needs, n_windows: int) -> str:
    """Return the warning that a plan of `n_windows` is too short for a pass."""
    unit = "windows" if model.protocol is None else "trials of each condition"
    outlook = "cannot pass" if n_windows < FEWEST_WINDOWS else "can hardly pass"
    return (
        f"This plan {outlook}, though it can fail: it has {n_windows:,} {unit}, and a pass needs about "
        f"{_rounded(needs.windows)}. Give more time (--max-duration-s) or wider tolerances."
    )


def on_failures(judged: Judged) -> Iterator[str]:
    for name, check in judged.checks.items():
        if check.culprits:
            yield f"The prediction is off in the {rules_for(judged.prediction)[name].subject}: {check.culprits}."


def on_gaps(comparison: Comparison, judged: Judged) -> Iterator[str]:
    """Yield notes on what could not be checked, and on the allowance for differences between wirings."""
    is_silent, of_populations = comparison.evidence.interim.silent, isinstance(judged.prediction, PopulationPrediction)
    for key, subject in [("rate_scatter", "rate"), ("population_fano_factor_scatter", "variance of a summed count")]:
        if (scatter := max(one.get(key, 0.0) for one in judged.prediction.populations.values())) >= 0.005:
            yield _OTHER_WIRING.format(subject, scatter)
    if is_silent:
        advice = " If it should sustain its own activity, give the model a start_rate_hz." * of_populations
        yield f"The network is silent, so there is nothing to compare.{advice}"
    else:
        yield from (_of_populations if of_populations else _of_neurons)(comparison, judged)


def _of_populations(comparison: Comparison, judged: Judged) -> Iterator[str]:
    if len(comparison.evidence.interim.stretches or ()) < 2:
        yield "The CVs and the summed counts need two stretches of 5 s or more, so they are not decided."
    rated, checked = (judged.checks[key].details if key in judged.checks else {} for key in ("rate", "fano_factor"))
    if rare := [name for name in rated if name not in checked and "fano_factor" in judged.prediction.populations[name]]:
        yield f"Only the rate is checked in {', '.join(rare)}: fewer than {population_checks.FEWEST_SPIKES:,} spikes."
    if not comparison.whole:
        yield "The summed count of a population that was recorded only in part is not checked."


def _of_neurons(comparison: Comparison, judged: Judged) -> Iterator[str]:
    evidence, model, prediction = comparison.evidence, comparison.evidence.model, judged.prediction
    if len(left_out := evidence.counted[~evidence.usable.any(axis=0)]):
        yield (
            f"The variance and correlation checks leave out {name_neurons(left_out, model)}: "
            f"fewer than {FEWEST_SPIKES} spikes, or the same count in every window."
        )
    if model.protocol is None and len(evidence.interim.stretches or ()) < population_checks.FEWEST_STRETCHES:
        yield f"The CVs are not checked: they need {population_checks.FEWEST_STRETCHES} unbroken stretches of 5 s."
    if model.linear_readout is not None and not comparison.whole:
        yield "The readout is not checked: it needs the spikes of every neuron."
    elif model.linear_readout is not None and prediction.stable_states_hz is not None:
        yield "The readout's choice or angle is not checked, since none is predicted."


def on_few_trials(interim: Interim) -> str:
    run = interim.run
    advice = "record more" if run.backend == "recorded" else "give more time, or leave out --duration-s"
    return f"{run.trials} trial(s) cannot decide, since the error bars come from the scatter between them; {advice}."


def on_no_decision(interim: Interim, judged: Judged, needs: Needs, n_windows: int) -> str:
    """Return the note on an undecided run, with the duration that might decide. `n_windows` is the planned total."""
    run, growth = interim.run, needs.windows / interim.samples[0].n_windows
    opening = f"{run.duration_s:,g} s of spikes did not decide"
    if needs.fires_too_rarely_for(n_windows) and n_windows > interim.samples[0].n_windows:
        return (
            f"{opening}, and the rest of the budget could not: the network fires too rarely, at "
            f"{judged.prediction.mean_rate_hz:.2g} Hz by the theory. Check its input."
        )
    needed = max(growth * run.duration_s, *(1.5 * (one.needed_duration_s or 0.0) for one in judged.checks.values()))
    advice = f"about {_rounded(needed)} s" if 1 < needed / run.duration_s < _MOST_GROWTH else "more"
    return f"{opening}; " + (f"record {advice}." if run.backend == "recorded" else f"try {advice} (--max-duration-s).")
