// The white noise of the compiled program, and the draws that decide whether a path crossed threshold within a step.
// They are made for many steps at once, in vector instructions, and laid out as [step, place].
#pragma once

#include "place.h"

namespace spm {

class Noise {
    static constexpr size_t NUMBERS_AT_ONCE = 512;

    std::vector<float> private_share, loadings, drawn, factors;
    std::vector<std::pair<size_t, size_t>> spans;  // for each shared factor, the range of neurons that it reaches
    std::vector<float> increments, bounds, crossings;

    void lay_out(std::vector<float>& table, size_t first) const {
        const float* __restrict from = drawn.data();
        float* __restrict to = &table[first];
        if (n_neurons < 8)
            for (size_t i = 0; i < n_neurons; i++)
                for (size_t step = 0; step < n_steps; step++) to[step * n_places + i] = from[step * n_neurons + i];
        else
            for (size_t step = 0; step < n_steps; step++) std::copy_n(from + step * n_neurons, n_neurons, to + step * n_places);
    }

    // Fills `drawn` with standard normal numbers that are as correlated between the neurons as the input noise is.
    void draw_normals(Lanes& lanes) {
        lanes.normals(drawn.data(), n_steps * n_neurons);
        if (n_factors == 0) return;
        lanes.normals(factors.data(), n_steps * n_factors);
        for (size_t step = 0; step < n_steps; step++) {
            float* __restrict out = &drawn[step * n_neurons];
            for (size_t i = 0; i < n_neurons; i++) out[i] *= private_share[i];
            for (size_t k = 0; k < n_factors; k++) {
                const float factor = factors[step * n_factors + k], *__restrict row = &loadings[k * n_neurons];
                for (size_t i = spans[k].first; i < spans[k].second; i++) out[i] += factor * row[i];
            }
        }
    }

public:
    size_t n_factors, n_steps;  // the numbers of shared noise factors, and of steps that are drawn at once
    bool is_on;
    const float *increment, *bound, *crossing;  // this step's rows of the three tables, indexed by place

    void read() {
        private_share.assign(network.at("private").begin(), network.at("private").end());
        loadings.assign(network.at("loadings").begin(), network.at("loadings").end());
        n_factors = loadings.size() / n_neurons;
        for (n_steps = 1; 2 * n_steps * n_neurons <= NUMBERS_AT_ONCE && n_steps < 32;) n_steps *= 2;
        const std::vector<double>& sigma = network.at("sigma");
        is_on = *std::max_element(sigma.begin(), sigma.end()) > 0 || network.count("colour_kick");
        drawn.resize(n_steps * n_neurons + Lanes::OVERRUN), factors.resize(n_steps * n_factors + Lanes::OVERRUN);
        for (std::vector<float>* table : {&increments, &bounds, &crossings}) table->resize(n_steps * n_places);
        for (size_t k = 0; k < n_factors; k++) {
            size_t first = 0, last = n_neurons;
            while (first < last && loadings[k * n_neurons + first] == 0) first++;
            while (first < last && loadings[k * n_neurons + last - 1] == 0) last--;
            spans.emplace_back(first, last);
        }
    }

    bool is_due(int64_t step) const { return is_on && (step & (n_steps - 1)) == 0; }

    // Draws one trial's noise for the next n_steps steps, and upper bounds on the exponential numbers that decide a
    // crossing. Without shared noise, the exponential number is drawn directly and is its own bound. With shared noise
    // it is -log Q(z), where z is a correlated normal number and Q the upper tail probability. That is slow, so
    // `exponential` works it out only where a cheap bound leaves a crossing possible.
    void draw(Place& place) {
        draw_normals(place.random.lanes);
        lay_out(increments, place.first);
        if (n_factors == 0) {
            place.random.lanes.exponentials(drawn.data(), n_steps * n_neurons);
        } else {
            draw_normals(place.random.lanes);
            lay_out(crossings, place.first);
            for (float& z : drawn) z = 0.7f + (z > 0 ? z * (0.8f + 0.5f * z) : 0);
        }
        lay_out(bounds, place.first);
    }

    void move_to(int64_t step) {
        const size_t row = (step & (n_steps - 1)) * n_places;
        increment = &increments[row], bound = &bounds[row], crossing = &crossings[row];
    }

    double exponential(size_t i) const { return n_factors ? -std::log(0.5 * std::erfc(crossing[i] * M_SQRT1_2)) : bound[i]; }

    double mixed(size_t neuron, double own, const std::vector<double>& shared) const {
        double value = private_share[neuron] * own;
        for (size_t k = 0; k < n_factors; k++) value += shared[k] * loadings[k * n_neurons + neuron];
        return value;
    }
};

inline Noise noise;

// The random numbers that place a spike within its step, or that force one at the start of a trial. They are as
// correlated as the input noise, and their shared factors are drawn only in the steps that need them.
class SpikeDraws {
    std::vector<double> factors[3];
    int64_t drawn_in[3] = {-1, -1, -1};

public:
    double normal(Randomness& random, int draw, size_t neuron) {
        if (std::exchange(drawn_in[draw], step_now) != step_now) {
            factors[draw].resize(noise.n_factors);
            for (double& factor : factors[draw]) factor = random.normal();
        }
        return noise.mixed(neuron, random.normal(), factors[draw]);
    }

    double uniform(Randomness& random, int draw, size_t neuron) {
        return noise.n_factors ? 0.5 * std::erfc(normal(random, draw, neuron) * M_SQRT1_2) : random.uniform();
    }
};

}  // namespace spm
