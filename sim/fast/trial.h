// A trial's own state, and the functions that Brian2's code for the neurons calls. They take a place in the row.
#pragma once

#include "cues.h"
#include "noise.h"

namespace spm {

struct Trial {
    Place place;
    PoissonInput input;
    Cues cues;
    SpikeDraws draws;
    std::vector<double> neurons, times_ms;  // of its spikes

    Trial(Arrays given, size_t first, const PoissonInput& at_rest)
        : place{{}, first, Randomness(given.at("seed"))}, input(at_rest), cues(given) {
        place.given = std::move(given);  // its arrays stay where the cues found them
    }
};

inline std::vector<Trial> trials;
inline bool has_source_jumps;

inline Trial& trial_at(uint32_t i) { return trials[i / uint32_t(n_neurons)]; }

inline double cue_drive(int64_t i) { return cue[i]; }
inline double arrivals(int channel, int64_t i) { return *arriving_at(channel, i); }
inline double step_noise(int64_t i) { return noise.increment[i]; }
inline double crossing_bound(int64_t i) { return noise.bound[i]; }
inline double crossing_exponential(int64_t i) { return noise.exponential(i); }

inline double crossing_normal(int draw, int64_t i) {
    Trial& trial = trial_at(i);
    return trial.draws.normal(trial.place.random, draw, i - trial.place.first);
}

inline double crossing_uniform(int draw, int64_t i) {
    Trial& trial = trial_at(i);
    return trial.draws.uniform(trial.place.random, draw, i - trial.place.first);
}

inline double send_spike(int64_t i, double time_ms) {
    Trial& trial = trial_at(i);
    trial.input.sources.send_spike(i - trial.place.first, time_ms);
    return 0;
}

// The sum of the jumps that a neuron gets in the time `free`.
inline double poisson_kicks(int64_t i, double free, double step) {
    if (__builtin_expect(free != step || has_source_jumps, 0)) {
        if (free == 0) return upward_jumps[i] = free_steps[i] = 0;
        Trial& trial = trial_at(i);
        if (free != step) trial.input.draw_again(i - trial.place.first, free, trial.place);
        if (has_source_jumps) trial.input.add_source_jumps(i - trial.place.first, free / step, trial.place);
    }
    return all_jumps[i];
}

// The share of the free time after which the path reached threshold; -1 if it did not; 0 if the events have no say.
// It starts `room` below threshold. Besides its jumps it moves by `rise`, with white noise of `variance`.
inline double poisson_touch(int64_t i, double room, double rise, double variance) {
    const double least = room - upward_jumps[i];
    if (__builtin_expect(!((least <= 0) | (least * (least - rise) <= 8 * variance)), 1)) return 0;
    Trial& trial = trial_at(i);
    return trial.input.first_touch(i - trial.place.first, room, rise, variance, trial.place);
}

}  // namespace spm
