// What the compiled Brian2 program needs besides the equations: its data, its noise and its end.
// It comes after random.h.
// The program reads the network and its trials on standard input and writes the spikes on standard
// output (the form is in wire.py). So neither seed nor parameters are compiled in, and it touches no file.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "network.h"

namespace spm {

[[noreturn]] inline void fail(const std::string& message) {
    std::fprintf(stderr, "%s\n", message.c_str());
    std::exit(1);
}

inline std::map<std::string, std::vector<double>> data;
inline size_t n_neurons, n_factors;
inline int64_t n_steps, step_now, first_coupled;
inline const double* private_share;
inline bool has_white_noise;
inline std::vector<float> loadings, factor_noise, noise, crossing_bounds;
inline std::vector<std::pair<size_t, size_t>> factor_spans;  // outside its span a factor's loadings are 0
inline std::vector<const double*> synapse_starts, synapse_targets;  // of each channel

// The shared factors of the three draws at a crossing, made in the steps that need them.
inline std::vector<double> crossing_factors[3];
inline int64_t crossing_step[3] = {-1, -1, -1};

// False at the end of the input.
inline bool read_message() {
    char line[128], name[64];
    size_t length;
    if (std::ungetc(std::getc(stdin), stdin) == EOF) return false;
    while (std::fgets(line, sizeof line, stdin) && std::sscanf(line, "%63s %zu", name, &length) == 2) {
        if (std::string(name) == "end") return true;
        std::vector<double>& values = data[name];
        values.resize(length);
        if (std::fread(values.data(), sizeof(double), length, stdin) != length) break;
    }
    fail("the simulation's input was cut off");
}

inline void read_network() {
#ifdef __SSE__
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);  // a current that gets no input decays into subnormals, which are slow
#endif
    read_message();
    n_neurons = data.at("drive").size();
    private_share = data.at("private").data();
    loadings.assign(data.at("loadings").begin(), data.at("loadings").end());
    n_factors = loadings.size() / n_neurons;
    const auto is_on = [](double size) { return size > 0; };
    has_white_noise = std::any_of(data.at("sigma").begin(), data.at("sigma").end(), is_on) || data.count("colour_kick");
    noise.resize(n_neurons + Lanes::OVERRUN);
    factor_noise.resize(n_factors + Lanes::OVERRUN);
    crossing_bounds.assign(n_neurons + Lanes::OVERRUN, data.at("largest_exponential")[0]);
    for (std::vector<double>& factors : crossing_factors) factors.resize(n_factors);
    for (size_t k = 0; k < n_factors; k++) {
        size_t first = 0, last = n_neurons;
        while (first < last && loadings[k * n_neurons + first] == 0) first++;
        while (first < last && loadings[k * n_neurons + last - 1] == 0) last--;
        factor_spans.emplace_back(first, last);
    }
    for (int k = 0; data.count("target_" + std::to_string(k)); k++) {
        synapse_starts.push_back(data.at("first_synapse_" + std::to_string(k)).data());
        synapse_targets.push_back(data.at("target_" + std::to_string(k)).data());
    }
}

inline void start_trial() {
    const std::vector<double>& seed = data.at("seed");
    uint64_t words[4 + Lanes::SEED_WORDS];
    for (size_t k = 0; k < std::size(words); k++) words[k] = uint64_t(seed.at(2 * k)) << 32 | uint64_t(seed.at(2 * k + 1));
    std::copy_n(words, 4, generator.state);
    lanes.seed(words + 4);
    n_steps = data.at("n_steps")[0];
    first_coupled = data.at("first_coupled")[0];
}

// Returns once for each trial on the input, in a copy of this process. So every trial starts from the
// same untouched network, and the cost of building it is paid once.
inline void fork_for_each_trial() {
    while (read_message()) {
        const pid_t child = fork();
        if (child == 0) return start_trial();
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) fail("a trial did not finish");
    }
    std::exit(0);
}

template <class T> void load(const std::string& name, T* target, size_t length) {
    const std::vector<double>& values = data.at(name);
    if (values.size() != length) fail(name + " has the wrong length");
    std::copy(values.begin(), values.end(), target);
}

// Hands a channel's weights and delays over to Brian2, whose queue takes one delay for all synapses or one for each.
inline void load_synapses(int channel, std::vector<float>& weights, std::vector<double>& delays) {
    const std::string k = std::to_string(channel);
    load("weight_" + k, weights.data(), weights.size());
    delays = std::move(data.at("delay_" + k));
    data.erase("target_" + k), data.erase("weight_" + k);
}

template <class T> void write(const char* name, const T* values, size_t length) {
    const std::vector<double> copy(values, values + length);
    std::printf("%s %zu\n", name, length);
    std::fwrite(copy.data(), sizeof(double), length, stdout);
}

// Leaves before Brian2 writes every one of its arrays to a file.
[[noreturn]] inline void finish() {
    std::printf("end 0\n");
    _exit(std::fflush(stdout) != 0);
}

// Draws this step's noise for all neurons at once, which lets the compiler vectorise the membrane update.
inline void draw_noise() {
    float* __restrict out = noise.data();
    normals.fill(out, n_neurons);
    if (n_factors == 0) return exponentials.fill(crossing_bounds.data(), n_neurons);
    lanes.normals(factor_noise.data(), n_factors);
    for (size_t i = 0; i < n_neurons; i++) out[i] *= private_share[i];
    for (size_t k = 0; k < n_factors; k++) {
        const float factor = factor_noise[k], *__restrict row = &loadings[k * n_neurons];
        const auto [first, last] = factor_spans[k];
        for (size_t i = first; i < last; i++) out[i] += factor * row[i];
    }
}

inline double step_noise(int64_t i) { return noise[i]; }

inline double crossing_normal(int draw, int64_t i) {
    std::vector<double>& factors = crossing_factors[draw];
    if (crossing_step[draw] != step_now) {
        crossing_step[draw] = step_now;
        for (double& factor : factors) factor = normal();
    }
    double value = private_share[i] * normal();
    for (size_t k = 0; k < n_factors; k++) value += factors[k] * loadings[k * n_neurons + i];
    return value;
}

inline double crossing_uniform(int draw, int64_t i) {
    return n_factors ? 0.5 * std::erfc(crossing_normal(draw, i) * M_SQRT1_2) : generator.uniform();
}

// Independent draws are made for all neurons at once, and are their own bound. Correlated ones are made on demand.
inline double crossing_bound(int64_t i) { return crossing_bounds[i]; }
inline double crossing_exponential(int64_t i) { return n_factors ? -std::log(crossing_uniform(0, i)) : crossing_bounds[i]; }

// exp(x / 1024) by its series, squared ten times: to 1e-7 for |x| <= 30. The library's exp would not be vectorised.
inline double vector_exp(double x) {
    x *= 1.0 / 1024;
    x = 1 + x * (1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120)))));
    x *= x, x *= x, x *= x, x *= x, x *= x;
    x *= x, x *= x, x *= x, x *= x, x *= x;
    return x;
}

inline int first_synapse(int channel, int64_t i) { return synapse_starts[channel][i]; }
inline int synapse_target(int channel, int64_t k) { return synapse_targets[channel][k]; }

}  // namespace spm

// Brian2 reads the process clock after every step. That system call costs more than a step of a small network.
#include <chrono>
#include <ctime>
#define clock() clock_t()
