"""`study reliability`: stimuli with the same mean evidence that differ in their noise.

Two pools of inputs each excite one population and inhibit the other. The evidence is the difference of their rates.
A rate that both share cancels in the mean, and adds only noise. Nothing is trained, and nothing is fitted.
"""

from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ....mnn.results.confidence import quick_choice_probabilities
from ....sim.model import Input, Model, Population, Projection, Readout, Source
from ...storage.study import Study
from ..data_sets import confidence
from ..data_sets.data_set import DataSet
from ..data_sets.tallies import Expected, Measured
from ..settings import Settings

EVIDENCE_HZ, SHARED_HZ = np.geomspace(6, 24, 12), (20.0, 60.0, 200.0, 600.0)
"""The differences between the two input pools' rates, and the rates that the pools share.

There are many levels of evidence because noise lowers the neurons' gain a little. With only a few levels, that small
change in the mean readout would be enough to rank the stimuli by their noise.
"""
MOST_ECE = 0.03
_POOL, _POPULATION = 20, 16
_READ_MS = 200.0


def network(seed: int) -> Model:
    """Build the network, which reads two input pools with two groups of neurons.

    Each neuron has the same weights from both pools, with opposite signs. A rate that the pools share therefore leaves
    its mean input unchanged.
    """
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.15, 0.35, (2 * _POPULATION, _POOL)) * np.repeat([1, -1], _POPULATION)[:, None]
    return Model(
        sources={"pools": Source(size=2 * _POOL, rate_hz=SHARED_HZ[0])},
        populations={"neurons": Population(size=2 * _POPULATION)},
        input=Input(mean=np.tile(rng.uniform(1.4, 1.8, _POPULATION), 2), std=1.5),
        projections=(Projection(source="pools", target="neurons", weight_mv=np.hstack([weights, -weights])),),
        readout=Readout(weights=block_diag(*[rng.uniform(0.8, 1.2, _POPULATION)] * 2)),
        window_ms=_READ_MS,
    )


def run(settings: Settings, trials: int | None = None) -> Study:
    trials = trials or (800 if settings.full else 104)
    evidence, shared, labels = np.array(list(product(EVIDENCE_HZ, SHARED_HZ, (0, 1)))).T
    labels, sign = labels.astype(np.intp), 1 - 2 * labels
    rate_hz = np.repeat(shared[:, None] + np.outer(sign * evidence, [0.5, -0.5]), _POOL, axis=1)
    given = DataSet.checked(network(settings.seed), rate_hz, labels, [_READ_MS])
    records = given.records(settings, theories=["response"], simulation=given.simulation(trials, settings.seed, None))
    expected, measured = Expected.of(records, "response"), Measured(records, trials, settings.seed)

    correct, own = measured.correct(labels)[..., 0], confidence.confidence_of(expected)[:, 0]
    typical = expected.readout_covariance[:, 0].mean(axis=0)
    confidences = {
        "predicted": own,
        "typical_noise": np.array(
            [quick_choice_probabilities(one, typical).max() for one in expected.readout_mean[:, 0]]
        ),
        "shuffled": np.random.default_rng(settings.seed).permutation(own),
    }
    ece: dict[str, Any] = {
        name: confidence.calibration_error(correct.ravel(), np.repeat(one, trials), np.arange(correct.size))
        for name, one in confidences.items()
    }
    scores = confidence.scores_at(0, expected, measured, labels, by_stimulus=False)["auroc2"]
    by_stimulus = {"evidence_hz": evidence, "shared_hz": shared, "label": labels, "accuracy": correct.mean(axis=1)}
    by_stimulus["mean_lead"] = np.ptp(expected.readout_mean[:, 0], axis=1)
    return Study(
        name="reliability",
        settings={"seed": settings.seed, "full": settings.full, "trials": trials, "read_ms": _READ_MS},
        findings={
            "n_errors": int(np.count_nonzero(~correct)),
            "ece": ece,
            "calibrated": ece["predicted"]["value"] <= MOST_ECE < ece["shuffled"]["value"],
            "auroc2": scores,
        },
        tables={
            "stimuli": by_stimulus | confidences,
            "trials": confidence.trial_table(given.read_ms, expected, measured, labels),
        },
    )
