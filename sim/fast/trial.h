// A trial's own state, and the functions that Brian2's code for the neurons calls. Their argument i is a neuron's place
// in the row of all trials (see place.h).
#pragma once

#include "cues.h"
#include "noise.h"

namespace spm {

struct Trial {
    Place place;
    PoissonInput input;
    Cues cues;
    SpikeDraws draws;
    std::vector<double> neurons, times_ms;  // the neuron and the time of each spike

    Trial(Arrays given, size_t first, const PoissonInput& at_rest)
        : place{{}, first, Randomness(given.at("seed"))}, input(at_rest), cues(given) {
        place.given = std::move(given);  // moving keeps the cues' pointers into these arrays valid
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

// Returns the sum, in mV, of the jumps that a neuron gets in the `free` ms in which it is not refractory.
inline double poisson_kicks(int64_t i, double free, double step) {
    if (__builtin_expect(free != step || has_source_jumps, 0)) {
        if (free == 0) return upward_jumps[i] = free_steps[i] = 0;
        Trial& trial = trial_at(i);
        if (free != step) trial.input.draw_again(i - trial.place.first, free, trial.place);
        if (has_source_jumps) trial.input.add_source_jumps(i - trial.place.first, free / step, trial.place);
    }
    return all_jumps[i];
}

// Returns the fraction of the free time after which the voltage first reached threshold, or -1 if it did not. It
// returns 0 if the jumps do not matter, and the test for white noise alone then decides. The voltage starts `room` mV
// below threshold. Apart from its jumps it moves by `rise` mV, with white noise of `variance` mV^2.
inline double poisson_touch(int64_t i, double room, double rise, double variance) {
    const double least = room - upward_jumps[i];
    if (__builtin_expect(!((least <= 0) | (least * (least - rise) <= 8 * variance)), 1)) return 0;
    Trial& trial = trial_at(i);
    return trial.input.first_touch(i - trial.place.first, room, rise, variance, trial.place);
}

}  // namespace spm
