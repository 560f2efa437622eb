// What the compiled Brian2 program needs besides the equations: its data, its noise and its end.
// The program reads the network and its trials on standard input and writes the spikes on standard
// output (the form is in wire.py). So neither seed nor parameters are compiled in, and it touches no file.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include "network.h"

namespace spm {

[[noreturn]] inline void fail(const std::string& message) {
    std::fprintf(stderr, "%s\n", message.c_str());
    std::exit(1);
}

// xoshiro256++ (Blackman and Vigna), and the ziggurat method (Marsaglia and Tsang) with 256 layers.
inline double layer_edge[257], layer_step[256];

struct Random {
    uint64_t s[4];
    Random* spare;  // serves the rare slow draws, so that this one's state can stay in registers

    static uint64_t rotate(uint64_t x, int k) { return (x << k) | (x >> (64 - k)); }

    uint64_t bits() {
        const uint64_t result = rotate(s[0] + s[3], 23) + s[0], shifted = s[1] << 17;
        s[2] ^= s[0], s[3] ^= s[1], s[1] ^= s[2], s[0] ^= s[3];
        s[2] ^= shifted, s[3] = rotate(s[3], 45);
        return result;
    }

    double uniform() { return (int64_t(bits() >> 11) + 0.5) * 0x1p-53; }

    // 32 bits make a normal number: 8 choose the layer, and 24 the sign and the place in it.
    __attribute__((always_inline)) double normal(uint32_t word) {
        const int layer = word & 255;
        const double x = ((int32_t(word) >> 8) + 0.5) * layer_step[layer];
        return __builtin_expect(std::fabs(x) < layer_edge[layer + 1], 1) ? x : spare->normal_at_edge(layer, x);
    }

    double normal() { return normal(bits()); }

    __attribute__((noinline)) double normal_at_edge(int layer, double x) {
        if (layer == 0) {
            double excess;
            do excess = -std::log(uniform()) / layer_edge[1];
            while (-2 * std::log(uniform()) < excess * excess);
            return std::copysign(layer_edge[1] + excess, x);
        }
        const double low = bell(layer_edge[layer]), high = bell(layer_edge[layer + 1]);
        return low + uniform() * (high - low) < bell(x) ? x : normal();
    }

    static double bell(double x) { return std::exp(-0.5 * x * x); }

    static void build_layers() {
        const double tail_start = 3.6541528853610088;
        const double area = tail_start * bell(tail_start) + std::sqrt(M_PI / 2) * std::erfc(tail_start * M_SQRT1_2);
        layer_edge[0] = area / bell(tail_start);
        layer_edge[1] = tail_start;
        for (int k = 2; k < 256; k++)
            layer_edge[k] = std::sqrt(-2 * std::log(area / layer_edge[k - 1] + bell(layer_edge[k - 1])));
        layer_edge[256] = 0;
        for (int k = 0; k < 256; k++) layer_step[k] = layer_edge[k] * 0x1p-23;
    }
};

inline std::map<std::string, std::vector<double>> data;
inline Random generator, spare_generator;
inline size_t n_neurons, n_factors;
inline int64_t n_steps, step_now, first_coupled;
inline const double* private_share;
inline std::vector<float> loadings, shared_noise;
inline std::vector<std::pair<size_t, size_t>> factor_spans;  // outside its span a factor's loadings are 0
inline std::vector<double> noise;
inline std::vector<const double*> synapse_starts, synapse_targets;  // of each channel
inline const double *cue, *next_change, *last_change;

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
    read_message();
    Random::build_layers();
    n_neurons = data.at("drive").size();
    private_share = data.at("private").data();
    loadings.assign(data.at("loadings").begin(), data.at("loadings").end());
    n_factors = loadings.size() / n_neurons;
    noise.resize(n_neurons + 1);  // filled in pairs
    shared_noise.resize(n_neurons);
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
    for (int k = 0; k < 8; k++)
        (k < 4 ? generator : spare_generator).s[k % 4] = uint64_t(seed[2 * k]) << 32 | uint64_t(seed[2 * k + 1]);
    generator.spare = spare_generator.spare = &spare_generator;
    n_steps = data.at("n_steps")[0];
    first_coupled = data.at("first_coupled")[0];
    cue = data.at("cues").data();
    next_change = data.at("cue_changes").data();
    last_change = next_change + data.at("cue_changes").size();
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

inline void load(const std::string& name, double* target, size_t length) {
    const std::vector<double>& values = data.at(name);
    if (values.size() != length) fail(name + " has the wrong length");
    std::copy(values.begin(), values.end(), target);
}

// Hands a channel's weights and delays over to Brian2, whose queue takes one delay for all synapses or one for each.
inline void load_synapses(int channel, std::vector<double>& weights, std::vector<double>& delays) {
    const std::string k = std::to_string(channel);
    if (data.at("weight_" + k).size() != weights.size()) fail("weight_" + k + " has the wrong length");
    weights = std::move(data.at("weight_" + k));
    delays = std::move(data.at("delay_" + k));
    data.erase("target_" + k);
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
// Moves on to the next cue when its time has come. Returns whether the synapses deliver at the end of this step.
inline double start_step(int64_t step) {
    step_now = step;
    for (; next_change != last_change && step >= *next_change; next_change++) cue += n_neurons;
    if (step + 1 >= n_steps) Network::_globally_stopped = true;
    Random random = generator;
    const size_t n = n_neurons;
    double* __restrict out = noise.data();
    for (size_t i = 0; i < n; i += 2) {
        const uint64_t word = random.bits();
        out[i] = random.normal(word), out[i + 1] = random.normal(word >> 32);
    }
    if (n_factors) {
        float* __restrict shared = shared_noise.data();
        std::fill(shared, shared + n, 0.0f);
        for (size_t k = 0; k < n_factors; k++) {
            const float factor = random.normal(random.bits());
            const float* __restrict row = &loadings[k * n];
            const auto [first, last] = factor_spans[k];
            for (size_t i = first; i < last; i++) shared[i] += factor * row[i];
        }
        for (size_t i = 0; i < n; i++) out[i] = private_share[i] * out[i] + shared[i];
    }
    generator = random;
    return step + 1 >= first_coupled;
}

inline double step_noise(int64_t i) { return noise[i]; }
inline double cue_drive(int64_t i) { return cue[i]; }

inline double crossing_normal(int draw, int64_t i) {
    std::vector<double>& factors = crossing_factors[draw];
    if (crossing_step[draw] != step_now) {
        crossing_step[draw] = step_now;
        for (double& factor : factors) factor = generator.normal();
    }
    double value = private_share[i] * generator.normal();
    for (size_t k = 0; k < n_factors; k++) value += factors[k] * loadings[k * n_neurons + i];
    return value;
}

inline double crossing_uniform(int draw, int64_t i) {
    return n_factors ? 0.5 * std::erfc(crossing_normal(draw, i) * M_SQRT1_2) : generator.uniform();
}

inline int first_synapse(int channel, int64_t i) { return synapse_starts[channel][i]; }
inline int synapse_target(int channel, int64_t k) { return synapse_targets[channel][k]; }

}  // namespace spm

// Brian2 reads the process clock after every step. That system call costs more than a step of a small network.
#include <chrono>
#include <ctime>
#define clock() clock_t()
