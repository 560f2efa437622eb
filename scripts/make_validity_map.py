"""Write mnn/single_neurons/validity_map.npz, which `predict` consults, and the figure of docs/accuracy/validity.md.

    spikemoments study validity --full --out map
    python scripts/make_validity_map.py map

Do both again when a theory changes.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from spikemoments.mnn.registry import theory_named
from spikemoments.mnn.single_neurons.validity import MAP_FILE, place_of
from spikemoments.validation import load_result
from spikemoments.validation.pages import page_of
from spikemoments.validation.studies.validity.networks import network
from spikemoments.validation.studies.validity.study import N_NEURONS

ROOT = Path(__file__).parents[1]
FIELDS = ("seed", "wiring", "coupling", "tau_ms", "correlation", "cv")


@cache
def prediction_for(theory, *fields):
    model = network(**dict(zip(FIELDS, fields, strict=True)), n_neurons=N_NEURONS)
    # `predict` would consult the map that is being made.
    return theory_named(theory).unassessed(model, None, None)[0]


def failure(row, limits):
    """The first two checks that failed, in words."""
    said = {
        "rate": f"rates were off by {row['rate_error']:.1%} (limit {limits.rate:.0%})",
        "variance": f"count variances were off by {row['variance_error']:.0%} (limit {limits.variance:.0%})",
        "correlation": (
            f"pair correlations were off by {row['correlation_error']:.3f} (limit {limits.weak_correlation:g})"
            if np.isnan(row["explained"])
            else f"it explained {max(row['explained'], 0):.0%} of the pair correlations (at least "
            f"{limits.explained:.0%} is asked)"
        ),
    }
    subjects = {"worst_rate": "a neuron's rate", "worst_variance": "a neuron's variance"}
    for name, subject in (subjects | {"population_variance": "the summed count's variance"}).items():
        said[name] = f"{subject} was off by {row[f'{name}_error']:.0%} (limit {getattr(limits, name):.0%})"
    return ", and ".join([words for name, words in said.items() if row[f"{name}_verdict"] == "fail"][:2])


def description(row, place):
    synapses = f"{row['tau_ms']:g} ms synapses" if row["tau_ms"] else "voltage jumps"
    wiring = f"{row['wiring']} wiring of spectral radius {row['spectral_radius']:.2f}, {synapses}"
    wiring = f"{wiring} of {row['weight_mv']:.2g} mV" if row["coupling"] else "no synapses"
    return (
        f"{wiring}, input correlation {row['correlation']:g}, CV {place.cv:.2f}, "
        f"and {place.spikes:.2g} spikes a neuron in its {row['window_ms']} ms window"
    )


def entry(row, limits):
    found = prediction_for(row["theory"], *(row[name] for name in FIELDS))
    place = place_of(replace(found, model=replace(found.model, window_ms=row["window_ms"])))
    return {
        **{name: row[name] for name in ("theory", "window_ms", "verdict")},
        **{f"point_{name}": row[name] for name in FIELDS},
        **{name: np.float32(value) for name, value in place._asdict().items()},
        "failure": failure(row, limits),
        "network": description(row, place),
    }


def main(folder):
    study = load_result(folder)
    if study.name != "validity" or not study.settings["full"] or study.findings["failures"]:
        sys.exit(f"{folder} must hold `study validity --full`, with no failed point")
    table = study.tables["map"]
    rows = [dict(zip(table, row, strict=True)) for row in zip(*(one.tolist() for one in table.values()), strict=True)]
    entries = [entry(row, study.settings["tolerances"]) for row in rows if row["status"] == "ok"]
    np.savez_compressed(
        ROOT / "mnn/single_neurons" / MAP_FILE, **{name: [one[name] for one in entries] for name in entries[0]}
    )
    (plot,) = (block for block in page_of(study).body() if getattr(block, "name", "") == "response")
    plot.draw().savefig(ROOT / "docs/accuracy/validity.png", dpi=80)


if __name__ == "__main__":
    main(*sys.argv[1:])
