"""Write mnn/validity_map.npz, which `predict` consults, and the figure of docs/validity.md.

    spikemoments study validity --full --out map
    python scripts/make_validity_map.py map

It also prints the table of that page. Do both again when a theory changes.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from spikemoments.mnn.prediction import predict_quietly
from spikemoments.mnn.validity import MAP_FILE, place_of
from spikemoments.validation import load_result
from spikemoments.validation.studies.validity import N_NEURONS
from spikemoments.validation.studies.validity_networks import network

ROOT = Path(__file__).parents[1]
FIELDS = ("seed", "wiring", "coupling", "tau_ms", "correlation", "cv")


@cache
def prediction_for(theory, *fields):
    model = network(**dict(zip(FIELDS, fields, strict=True)), n_neurons=N_NEURONS)
    return predict_quietly(model, theory)


def failure(row, limits):
    """The checks that failed, in words."""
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
    return ", and ".join(words for name, words in said.items() if row[f"{name}_verdict"] == "fail")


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


def reach(rows):
    """The radius up to which every network passed at every window, and the least at which one failed."""
    radii = {one: [row["spectral_radius"] for row in rows if row["verdict"] == one] for one in ("pass", "fail")}
    unsolved = [row["spectral_radius"] for row in rows if row["status"] != "ok"]
    first_other = min((row["spectral_radius"] for row in rows if row["verdict"] != "pass"), default=np.inf)
    passed = max((radius for radius in radii["pass"] if radius < first_other), default=None)
    failed = min(radii["fail"] + unsolved, default=None)
    return " / ".join("-" if radius is None else f"{radius:.2f}" for radius in (passed, failed))


def print_table(rows):
    families = {}
    for row in rows:
        if row["theory"] == "response" and row["coupling"]:
            family = families.setdefault((row["wiring"], row["correlation"], row["tau_ms"]), {})
            family.setdefault(row["cv"], []).append(row)
    for (wiring, correlation, tau_ms), by_cv in sorted(families.items()):
        synapses = f"{tau_ms:g} ms" if tau_ms else "jumps"
        print(f"| {wiring} | {correlation:g} | {synapses} |", " | ".join(map(reach, by_cv.values())), "|")


def main(folder):
    study = load_result(folder)
    if study.name != "validity" or not study.settings["full"] or study.findings["failures"]:
        sys.exit(f"{folder} must hold `study validity --full`, with no failed point")
    table = study.tables["map"]
    rows = [dict(zip(table, row, strict=True)) for row in zip(*(one.tolist() for one in table.values()), strict=True)]
    entries = [entry(row, study.settings["tolerances"]) for row in rows if row["status"] == "ok"]
    np.savez_compressed(ROOT / "mnn" / MAP_FILE, **{name: [one[name] for one in entries] for name in entries[0]})
    (plot,) = (block for block in study.page().body() if getattr(block, "name", "") == "response")
    plot.draw().savefig(ROOT / "docs" / "validity.png", dpi=80)
    print_table(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
