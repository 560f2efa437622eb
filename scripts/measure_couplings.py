"""The published recipe with each coupling, at a size at which `full` can be trained.

python scripts/measure_couplings.py FOLDER [SEED ...]    each training resumes from FOLDER
"""

import sys
from pathlib import Path

from spikemoments.mnn.single_neurons.recurrence import COUPLINGS
from spikemoments.validation import train_cognitive_tasks
from spikemoments.validation.progress import Progress
from spikemoments.validation.report.blocks import shown
from spikemoments.validation.studies.settings import Settings
from spikemoments.validation.studies.tasks import study

TASKS = ("go", "delay-go", "decide-1", "delay-decide-1")
N_NEURONS, UPDATES = 40, 1500
SIZE = study.Size(n_trials=512, n_paths=16, n_beside=10, n_earlier=5, n_repeats=16, n_repeated=1)


def main(folder, seeds):
    print("| Coupling | Seed | Moment network | Brian2 | r | Mean alone | Shuffled ", end="")
    print("| Errors | AUROC | Mean alone | By probability | Its ties |")
    for seed in seeds:
        for coupling in COUPLINGS:
            place = Path(folder) / f"{coupling}-{seed}"
            sizes = {"n_neurons": N_NEURONS, "updates": UPDATES}
            train_cognitive_tasks(place, tasks=TASKS, seed=seed, recipe="published", coupling=coupling, **sizes)
            settings = Settings(seed=seed, full=False, workers=1, progress=Progress(False), network=place)
            found = study.run(settings, SIZE).findings
            published, ranking, confidence = (
                found["published_r"]["pooled"],
                found["rivals"]["pooled"],
                found["confidence"],
            )
            cells = [f"{found['accuracy'][name]['value']:.1%}" for name in ("moment_network", "brian2")]
            cells += [
                shown(published["r"]),
                *(f"{published[name]['value']:.2f}" for name in ("mean_alone", "shuffled")),
            ]
            cells += [str(confidence["n_errors"]), shown(ranking["predicted"]), f"{ranking['mean_alone']['value']:.2f}"]
            saturating = confidence["share_of_paths"]
            cells += [f"{saturating['auroc2']['value']:.2f}", f"{saturating['ties']:.0%}"]
            print(f"| {coupling} | {seed} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], [int(one) for one in sys.argv[2:]] or [0, 1, 2])
