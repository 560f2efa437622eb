// The cues of the compiled program. cues.py is the counterpart for NumPy.
#pragma once

#include "poisson.h"

namespace spm {

// A cue that varies in time or that sets a Poisson rate. trial_input.py makes its arrays.
class Signal {
    const double *pattern, *factors, *noise;
    size_t n_factors, noise_width;
    int64_t first_step, stop_step, last_draw = -1;
    double draws_a_step;

public:
    size_t first, last;
    int drive;                   // the Poisson drive whose rate it sets, or -1 if it adds to the mean input
    std::vector<double> values;  // its value for each neuron, in this step
    bool is_on = false;

    Signal(const Arrays& given, const std::string& k) : values(n_neurons) {
        const std::vector<double>& header = given.at("signal_" + k);
        first = header[0], last = header[1], drive = header[2];
        first_step = header[3], stop_step = header[4], draws_a_step = header[5], noise_width = header[6];
        pattern = given.at("values_" + k).data(), noise = given.at("noise_" + k).data();
        factors = given.at("factors_" + k).data(), n_factors = given.at("factors_" + k).size();
    }

    // Sets `values` for this step, and returns whether they may have changed.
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

inline std::vector<double> cue;  // what the cues add to the mean input at each place in this step, in mV/ms

// The cues of one trial.
class Cues {
    std::vector<Signal> signals;
    const double *constant, *next_change, *last_change;

public:
    explicit Cues(const Arrays& given) : constant(given.at("cues").data()), next_change(given.at("cue_changes").data()) {
        last_change = next_change + given.at("cue_changes").size();
        for (int k = 0; given.count("signal_" + std::to_string(k)); k++) signals.emplace_back(given, std::to_string(k));
    }

    // Returns the next step in which the cues may change.
    int64_t next_step(int64_t step) const { return !signals.empty() ? step + 1 : next_change == last_change ? INT64_MAX : *next_change; }

    void move_to(int64_t step, size_t place, std::vector<Drive>& drives) {
        bool mean_changed = step == 0;
        for (; next_change != last_change && step >= *next_change; next_change++) constant += n_neurons, mean_changed = true;
        for (Signal& signal : signals) {
            if (!signal.move_to(step)) continue;
            if (signal.drive < 0) mean_changed = true;
            else drives[signal.drive].follow(signal.values.data(), signal.first, signal.is_on ? signal.last : signal.first);
        }
        if (!mean_changed) return;
        double* own = &cue[place];
        std::copy_n(constant, n_neurons, own);
        for (const Signal& signal : signals)
            if (signal.drive < 0 && signal.is_on)
                for (size_t i = signal.first; i < signal.last; i++) own[i] += signal.values[i];
    }
};

}  // namespace spm
