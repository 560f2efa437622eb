// The loop of the compiled program. It comes after the code that Brian2 generates for the neurons (cpp_source.py).
// The program reads a network and its trials on standard input, and writes the spikes on standard output. So neither
// the size of the network nor any number is compiled in, and it touches no file.
#pragma once

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "synapses.h"

namespace spm {

inline Synapses synapses;
inline PoissonInput input_at_rest;
inline std::vector<double> variables;  // of the neurons, each a row
inline std::vector<int32_t> numbers;

// The rows begin on a cache line, and stand a line further apart than they are long, lest they all share a cache set.
inline void make_neurons() {
    const size_t stride = n_places + 8;
    variables.resize(stride * std::size(VARIABLES) + 8);
    double* row = variables.data() + (64 - uintptr_t(variables.data()) % 64) % 64 / sizeof(double);
    for (const Variable& variable : VARIABLES) {
        *variable.values = std::exchange(row, row + stride);
        if (!variable.is_constant) continue;
        const std::vector<double>& given = network.at(variable.name);
        for (size_t i = 0; i < n_places; i++) (*variable.values)[i] = given[i % given.size()];
    }
    numbers.resize(n_places), cue.resize(n_places);
    std::iota(numbers.begin(), numbers.end(), 0);
    _array_neurons_i = numbers.data(), _array_defaultclock_timestep = &step_now;
    for (size_t k = 0; CHANNELS[k]; k++) synapses.read(std::to_string(k), *CHANNELS[k]);
}

inline void start_trials() {
    for (const Variable& variable : VARIABLES)
        if (!variable.is_constant) std::fill_n(*variable.values, n_places, 0.0);
    const std::vector<double>&lowest = network.at("lowest_start"), &highest = network.at("highest_start");
    for (Trial& trial : trials)
        for (size_t i = 0; i < n_neurons; i++)
            _array_neurons_v[trial.place.first + i] = lowest[i] + (highest[i] - lowest[i]) * trial.place.random.uniform();
    first_coupled = trials[0].place.given.at("first_coupled")[0];
    synapses.clear();
}

// Brian2's threshold is tested only for the few neurons whose step leaves a spike possible.
inline void fire(size_t n_used, bool tests_all) {
    const double *margin = _array_neurons_margin, *touch = HAS_POISSON_JUMPS ? _array_neurons_touch : margin;
    for (size_t start = 0; start < n_used; start += VECTOR) {
        uint64_t candidates = tests_all ? (1 << VECTOR) - 1 : 0;
        for (uint64_t k = 0; k < VECTOR; k++) candidates |= uint64_t((margin[start + k] >= 0) | (touch[start + k] > 0)) << k;
        for (; candidates; candidates &= candidates - 1) {
            const size_t i = start + __builtin_ctzll(candidates);
            if (i >= n_used || !has_fired(i)) continue;
            reset(i);
            Trial& trial = trial_at(i);
            trial.neurons.push_back(i - trial.place.first), trial.times_ms.push_back(_array_neurons_spike_time[i]);
            synapses.send(i - trial.place.first, trial.place.first, step_now);
        }
    }
}

inline void run_trials() {
    const size_t n_used = trials.size() * n_neurons;
    const int64_t n_steps = trials[0].place.given.at("n_steps")[0];
    const double opening_steps = network.count("opening_steps") ? network.at("opening_steps")[0] : 0;
    int64_t next_cue = 0;
    start_trials();
    for (step_now = 0; step_now < n_steps; step_now++) {
        if (step_now >= next_cue) {
            for (Trial& trial : trials) trial.cues.move_to(step_now, trial.place.first, trial.input.drives);
            next_cue = trials[0].cues.next_step(step_now);
        }
        if (noise.is_due(step_now))
            for (Trial& trial : trials) noise.draw(trial.place);
        noise.move_to(step_now);
        if (IS_EXTERNAL) {
            std::fill(arriving.begin(), arriving.end() - (input_at_rest.sources.relays_neurons ? 0 : n_places), 0.0);
            for (Trial& trial : trials) trial.input.draw_external(step_now, trial.place);
        }
        if (HAS_POISSON_JUMPS) {
            for (Trial& trial : trials) trial.input.draw_jumps(trial.place);
            add_kicks(n_used);
        }
        if (noise.is_on) integrate(padded(n_used));
        else integrate_without_noise(padded(n_used));
        if (HAS_POISSON_JUMPS) find_touches(n_used);
        fire(n_used, step_now < opening_steps);
        synapses.deliver(step_now);
    }
    const double steps_done = step_now;
    for (const Trial& trial : trials) {
        write_array("neuron", trial.neurons.data(), trial.neurons.size());
        write_array("time", trial.times_ms.data(), trial.times_ms.size());
        write_array("v", _array_neurons_v + trial.place.first, n_neurons);
        write_array("n_steps", &steps_done, 1);
        end_message();
    }
}

}  // namespace spm

int main() {
    using namespace spm;
#ifdef __SSE__
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);  // a current that gets no input decays into subnormals, which are slow
#endif
    if (!read_message(network) || !read_message(network)) fail("the simulation got no network");
    const size_t n_copies = network.at("n_copies")[0];
    n_neurons = network.at("drive").size(), n_places = padded(n_copies * n_neurons);
    n_currents = network.at("n_currents")[0], step_ms = network.at("step")[0];
    make_neurons();
    noise.read();
    if (IS_EXTERNAL || HAS_POISSON_JUMPS) input_at_rest.read();  // without it, a fifth less is compiled
    has_source_jumps = input_at_rest.sources.any_jump;
    trials.reserve(n_copies);
    for (bool has_more = true; has_more; trials.clear()) {
        for (Arrays given; trials.size() < n_copies && (has_more = read_message(given)); given.clear())
            trials.emplace_back(std::move(given), trials.size() * n_neurons, input_at_rest);
        if (!trials.empty()) run_trials();
    }
    return std::fflush(stdout) != 0;
}
