"""A ring attractor remembers an angle. The theory predicts how far that memory spreads over the trials."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import spikemoments as sm

N_NEURONS, N_TRIALS = (60, 64) if "--quick" in sys.argv else (200, 1024)
READ_MS = np.array([150, 250, 400, 600, 800, 1000])

# The trained model has a cue of 100 ms at each of two angles, and reads the angle from the last 50 ms.
model = sm.train_ring(seed=0, n_neurons=N_NEURONS).model.with_values({"protocol.read_ms": READ_MS})
predicted = sm.predict(model)
measured = sm.simulate(model, duration_s=2 * N_TRIALS * READ_MS[-1] / 1000)
print(f"The SD of the angle is predicted within {abs(predicted.angle_sd_rad / measured.angle_sd_rad - 1).max():.0%}.")

figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
for cue, panel in enumerate(axes):
    sd, interval = measured.angle_sd_rad[cue], measured.angle_sd_rad_ci[cue]
    panel.plot(READ_MS, predicted.angle_sd_rad[cue], label="response")
    panel.errorbar(READ_MS, sd, abs(interval.T - sd), fmt="o", label="spikes, with 95% intervals")
    panel.set(title=f"cue {cue + 1}", xlabel="time (ms)")
axes[0].set(ylabel="SD of the remembered angle (rad)", ylim=(0, None))
axes[0].legend(frameon=False)
figure.savefig("working_memory.png")
