// The cues of the compiled program, and the start of each step. It comes last, and cues.py is its twin for NumPy.
#pragma once

namespace spm {

// A cue that is not a constant mean. trial_input.py makes its arrays.
class Signal {
    const double *pattern, *factors, *noise;
    size_t n_factors, noise_width;
    int64_t first_step, stop_step, last_draw = -1;
    double draws_a_step;

public:
    size_t first, last;
    int drive;                   // the Poisson drive whose rate it is, or -1 for a mean
    std::vector<double> values;  // of all neurons, in this step
    bool is_on = false;

    explicit Signal(const std::string& k) : values(n_neurons) {
        const std::vector<double>& header = data.at("signal_" + k);
        first = header[0], last = header[1], drive = header[2];
        first_step = header[3], stop_step = header[4], draws_a_step = header[5], noise_width = header[6];
        pattern = data.at("values_" + k).data(), noise = data.at("noise_" + k).data();
        factors = data.at("factors_" + k).data(), n_factors = data.at("factors_" + k).size();
    }

    // Returns whether its values have changed.
    bool move_to(int64_t step) {
        const bool was_on = std::exchange(is_on, step >= first_step && step < stop_step);
        if (!is_on) {
            if (was_on) std::fill(values.begin(), values.end(), 0.0);
            return was_on;
        }
        const int64_t since = step - first_step, draw = (since + 0.5) * draws_a_step;
        if (std::exchange(last_draw, draw) == draw && n_factors == 1) return false;
        const double factor = factors[since % n_factors], *drawn = noise + draw * noise_width;
        const double least = drive < 0 ? -INFINITY : 0;
        for (size_t i = 0; i < last - first; i++)
            values[first + i] = std::max(pattern[i] * factor + drawn[noise_width > 1 ? i : 0], least);
        return true;
    }
};

inline std::vector<Signal> signals;
inline std::vector<double> cue;  // the sum of the cues of the mean, in this step
inline const double *constant_cues, *next_change, *last_change;

inline void read_cues() {
    constant_cues = data.at("cues").data();
    next_change = data.at("cue_changes").data();
    last_change = next_change + data.at("cue_changes").size();
    for (int k = 0; data.count("signal_" + std::to_string(k)); k++) signals.emplace_back(std::to_string(k));
}

// Both the Poisson input and the membranes call this, and whichever comes first in a step does the work.
inline void move_cues_to(int64_t step) {
    static int64_t reached = -1;
    if (std::exchange(reached, step) == step) return;
    bool mean_changed = step == 0;
    if (step == 0) read_cues();
    for (; next_change != last_change && step >= *next_change; next_change++) constant_cues += n_neurons, mean_changed = true;
    for (Signal& signal : signals) {
        if (!signal.move_to(step)) continue;
        if (signal.drive < 0) mean_changed = true;
        else drives[signal.drive].follow(signal.values.data(), signal.first, signal.is_on ? signal.last : signal.first);
    }
    if (!mean_changed) return;
    cue.assign(constant_cues, constant_cues + n_neurons);
    for (const Signal& signal : signals)
        if (signal.drive < 0 && signal.is_on)
            for (size_t i = signal.first; i < signal.last; i++) cue[i] += signal.values[i];
}

// Returns whether the synapses deliver at the end of this step.
inline double start_step(int64_t step) {
    step_now = step;
    move_cues_to(step);
    if (step + 1 >= n_steps) Network::_globally_stopped = true;
    if (has_white_noise) draw_noise();
    return step + 1 >= first_coupled;
}

inline double cue_drive(int64_t i) { return cue[i]; }

}  // namespace spm
