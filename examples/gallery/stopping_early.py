"""A spiking classifier of digits stops each trial as soon as it is sure. Training needs `pip install ".[train]"`."""

import sys

import numpy as np

import spikemoments as sm

N_HIDDEN, N_UPDATES, N_DIGITS = (32, 100, 20) if "--quick" in sys.argv else (256, 1200, 200)

trained = sm.train_classifier(hidden=[N_HIDDEN], updates=N_UPDATES, tau_ms=0, penalty=0.002, seed=1)

# These digits were held out of the training. Half of them choose the threshold, and the others test it on spikes.
stimuli = np.column_stack(list(trained.tables["held-out-stimuli"].values()))[:N_DIGITS]
labels = trained.tables["held-out-labels"]["label"][:N_DIGITS]

result = sm.stop_early(trained.model, stimuli, labels, trials=16)
print(result)
result.plot("stopping").savefig("stopping_early.png")
