// The Poisson drive of the compiled program: the events of each step, and whether they crossed threshold.
// It comes after runtime.h, and poisson.py is its twin for NumPy.
#pragma once

namespace spm {

// The count at which the Poisson distribution function passes `share`. `none` is exp(-expected).
inline int poisson_quantile(double share, double expected, double none) {
    int count = 0;
    for (double chance = none; (share -= chance) > 1e-12 && chance > 0;) chance *= expected / ++count;
    return count;
}

struct Source {
    static constexpr int SLICES = 4096;
    const double *rate, *weight;
    std::vector<double> none;    // the chance of no event in a whole step
    std::vector<int16_t> table;  // if all neurons have one rate: the count in each slice of 0 to 1, or -1 for several
    std::vector<int> count;

    Source(const double* rate, const double* weight, double step) : rate(rate), weight(weight), count(n_neurons + 3) {
        for (size_t i = 0; i < n_neurons; i++) none.push_back(std::exp(-rate[i] * step));
        if (size_t(std::count(rate, rate + n_neurons, rate[0])) < n_neurons) return;
        const auto at = [&](double slice) { return poisson_quantile(slice / SLICES, rate[0] * step, none[0]); };
        for (int slice = 0; slice < SLICES; slice++) table.push_back(at(slice) == at(slice + 1) ? at(slice) : -1);
    }

    void draw(double step) {
        Random random = generator;
        if (table.empty())
            for (size_t i = 0; i < n_neurons; i++) count[i] = poisson_quantile(random.uniform(), rate[i] * step, none[i]);
        else
            for (size_t i = 0; i < n_neurons; i += 4) {
                uint64_t word = random.bits();
                for (int k = 0; k < 4; k++, word >>= 16) {
                    const int slice = word % SLICES;
                    if (__builtin_expect((count[i + k] = table[slice]) < 0, 0))
                        count[i + k] = poisson_quantile((slice + random.uniform()) / SLICES, rate[0] * step, none[0]);
                }
            }
        generator = random;
    }
};

inline std::vector<Source> sources;
inline std::vector<double> all_jumps, upward_jumps;  // their sums in this step, for each neuron

inline void add_jumps(size_t first, size_t last) {
    double *__restrict all = all_jumps.data(), *__restrict upward = upward_jumps.data();
    for (size_t i = first; i < last; i++) all[i] = upward[i] = 0;
    for (const Source& source : sources)
        for (size_t i = first; i < last; i++) {
            const double sum = source.count[i] * source.weight[i];
            all[i] += sum, upward[i] += sum > 0 ? sum : 0;
        }
}

__attribute__((noinline)) inline void draw_whole_step(double step) {
    if (sources.empty()) {
        const std::vector<double>&rates = data.at("poisson_rate"), &weights = data.at("poisson_weight");
        for (size_t k = 0; k < rates.size(); k += n_neurons) sources.emplace_back(&rates[k], &weights[k], step);
        all_jumps.resize(n_neurons), upward_jumps.resize(n_neurons);
    }
    for (Source& source : sources) source.draw(step);
    add_jumps(0, n_neurons);
}

__attribute__((noinline)) inline void draw_again(size_t i, double free) {
    for (Source& source : sources)
        source.count[i] = poisson_quantile(generator.uniform(), source.rate[i] * free, std::exp(-source.rate[i] * free));
    add_jumps(i, i + 1);
}

// The sum of the jumps that neuron i gets in the time `free`. Brian2 calls it for each neuron in turn.
inline double poisson_kicks(int64_t i, double free, double step) {
    if (__builtin_expect(i == 0, 0)) draw_whole_step(step);
    if (__builtin_expect(free != step, 0)) {
        if (free == 0) return upward_jumps[i] = 0;
        draw_again(i, free);
    }
    return all_jumps[i];
}

// Gives each event a time, and follows the path from one to the next: a Brownian bridge, and then the jump.
__attribute__((noinline)) inline double first_touch(int64_t i, double room, double rise, double variance) {
    static std::vector<std::pair<double, double>> events;
    events.clear();
    for (const Source& source : sources)
        for (int k = 0; k < source.count[i]; k++) events.emplace_back(generator.uniform(), source.weight[i]);
    if (events.empty() || room <= 0) return 0;
    std::sort(events.begin(), events.end());
    events.emplace_back(1.0, 0.0);
    double now = 0;
    for (const auto& [time, weight] : events) {
        const double span = time - now, share = span / (1 - now);
        const double moved = rise * share + (variance ? std::sqrt(variance * span * (1 - share)) * generator.normal() : 0);
        const double after = room - moved;
        if (after <= 0 || (variance && 2 * room * after < -variance * span * std::log(generator.uniform())))
            return now + span * room / (room + std::fabs(after));
        now = time, rise -= moved, room = after - weight;
        if (room <= 0) return time;
    }
    return -1;
}

// The share of the free time after which the path reached threshold; -1 if it did not; 0 if the events have no say.
// It starts `room` below threshold. Besides its jumps it moves by `rise`, with white noise of `variance`.
inline double poisson_touch(int64_t i, double room, double rise, double variance) {
    const double least = room - upward_jumps[i];
    const bool near = (least <= 0) | (least * (least - rise) <= 8 * variance);
    return __builtin_expect(near, 0) ? first_touch(i, room, rise, variance) : 0;
}

}  // namespace spm
