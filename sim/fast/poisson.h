// The Poisson input of the compiled program: the events of each step, and whether their jumps crossed threshold.
// It comes after sources.h, and poisson.py is its twin for NumPy.
#pragma once

namespace spm {

// The count at which the Poisson distribution function passes `share`. `none` is exp(-expected).
inline int poisson_quantile(double share, double expected, double none) {
    int count = 0;
    for (double chance = none; (share -= chance) > 1e-12 && chance > 0;) chance *= expected / ++count;
    return count;
}

// Events of each neuron's own.
struct Drive {
    static constexpr int SLICES = 4096;
    struct Population {
        size_t first, last;
        std::vector<int16_t> table;  // if its neurons have one rate: the count in each slice of 0 to 1, or -1 for several
    };

    const double *rate, *weight;
    size_t channel;
    double step;
    std::vector<double> none;             // the chance of no event in a whole step
    std::vector<Population> populations;  // those that it reaches
    std::vector<int> count;

    Drive(const double* rate, const double* weight, size_t channel, double step)
        : rate(rate), weight(weight), channel(channel), step(step), count(n_neurons + 3) {
        for (size_t i = 0; i < n_neurons; i++) none.push_back(std::exp(-rate[i] * step));
        const std::vector<double>& ends = data.at("population_ends");
        for (size_t k = 0, first = 0; k < ends.size(); first = ends[k++]) {
            const size_t last = ends[k];
            const bool one_rate = size_t(std::count(rate + first, rate + last, rate[first])) == last - first;
            if (one_rate && rate[first] == 0 && ends.size() > 1) continue;  // the drive is another population's
            populations.push_back({first, last, one_rate ? table_for(first) : std::vector<int16_t>()});
        }
    }

    std::vector<int16_t> table_for(size_t i) const {
        const auto at = [&](double slice) { return poisson_quantile(slice / SLICES, rate[i] * step, none[i]); };
        std::vector<int16_t> table;
        for (int slice = 0; slice < SLICES; slice++) table.push_back(at(slice) == at(slice + 1) ? at(slice) : -1);
        return table;
    }

    // Takes new rates from a cue, which are 0 outside these neurons.
    void follow(const double* rates, size_t first, size_t last) {
        rate = rates;
        populations.resize(1);
        populations[0] = {first, last, {}};
        if (first == last) std::fill(count.begin(), count.end(), 0);
        for (size_t i = first; i < last; i++) none[i] = i > first && rate[i] == rate[i - 1] ? none[i - 1] : std::exp(-rate[i] * step);
    }

    void draw() {
        Random random = generator;
        for (const auto& [first, last, table] : populations) {
            if (table.empty()) {
                for (size_t i = first; i < last; i++) count[i] = poisson_quantile(random.uniform(), rate[i] * step, none[i]);
                continue;
            }
            for (size_t i = first; i < last; i += 4) {
                uint64_t word = random.bits();
                for (int k = 0; k < 4; k++, word >>= 16) {
                    const int slice = word % SLICES;
                    if (__builtin_expect((count[i + k] = table[slice]) < 0, 0))
                        count[i + k] = poisson_quantile((slice + random.uniform()) / SLICES, rate[first] * step, none[first]);
                }
            }
            std::fill_n(&count[last], 3, 0);  // counts come in fours, which may run over
        }
        generator = random;
    }
};

inline std::vector<Drive> drives;
inline std::vector<std::reference_wrapper<Drive>> jump_drives, current_drives;
inline std::vector<double> all_jumps, upward_jumps;  // their sums in this step, for each neuron
inline std::vector<double> free_steps;               // the free time of each neuron, where sources make it jump

inline void read_poisson() {
    const std::vector<double>&rates = data.at("poisson_rate"), &weights = data.at("poisson_weight");
    n_currents = data.at("n_currents")[0];
    for (size_t k = 0; k * n_neurons < rates.size(); k++)
        drives.emplace_back(&rates[k * n_neurons], &weights[k * n_neurons], data.at("poisson_channel")[k], data.at("step")[0]);
    for (Drive& drive : drives) (drive.channel == n_currents ? jump_drives : current_drives).push_back(drive);
    all_jumps.resize(n_neurons), upward_jumps.resize(n_neurons), free_steps.resize(n_neurons);
    arriving.resize((n_currents + 1) * n_neurons);
    sources.read();
}

inline void move_cues_to(int64_t step);

// Draws the events of the drives that pass through a current, and delivers what the outlets have sent.
inline double draw_external(int64_t step) {
    move_cues_to(step);
    std::fill(arriving.begin(), arriving.end() - (sources.relays_neurons ? 0 : n_neurons), 0.0);
    for (Drive& drive : current_drives) {
        drive.draw();
        double* __restrict sum = &arriving[drive.channel * n_neurons];
        for (const Drive::Population& own : drive.populations)
            for (size_t i = own.first; i < own.last; i++) sum[i] += drive.count[i] * drive.weight[i];
    }
    sources.draw(step);
    return 0;
}

inline double arrivals(int channel, int64_t i) { return arriving[channel * n_neurons + i]; }

inline void add_jumps(size_t first, size_t last) {
    double *__restrict all = all_jumps.data(), *__restrict upward = upward_jumps.data();
    for (size_t i = first; i < last; i++) all[i] = upward[i] = 0;
    for (const Drive& drive : jump_drives)
        for (size_t i = first; i < last; i++) {
            const double sum = drive.count[i] * drive.weight[i];
            all[i] += sum, upward[i] += sum > 0 ? sum : 0;
        }
}

__attribute__((noinline)) inline void draw_whole_step() {
    for (Drive& drive : jump_drives) drive.draw();
    add_jumps(0, n_neurons);
}

__attribute__((noinline)) inline void draw_again(size_t i, double free) {
    for (Drive& drive : jump_drives)
        drive.count[i] = poisson_quantile(generator.uniform(), drive.rate[i] * free, std::exp(-drive.rate[i] * free));
    add_jumps(i, i + 1);
}

__attribute__((noinline)) inline void add_source_jumps(size_t i, double free) {
    sources.for_each_jump(i, free_steps[i] = free, [i](double, double weight) {
        all_jumps[i] += weight, upward_jumps[i] += weight > 0 ? weight : 0;
    });
}

// The sum of the jumps that neuron i gets in the time `free`. Brian2 calls it for each neuron in turn.
inline double poisson_kicks(int64_t i, double free, double step) {
    if (__builtin_expect(i == 0, 0)) draw_whole_step();
    if (__builtin_expect(free != step, 0)) {
        if (free == 0) return upward_jumps[i] = free_steps[i] = 0;
        draw_again(i, free);
    }
    if (__builtin_expect(sources.any_jump, 0)) add_source_jumps(i, free / step);
    return all_jumps[i];
}

// Gives each event of a drive a time, and follows the path from one to the next: a Brownian bridge, and then the jump.
__attribute__((noinline)) inline double first_touch(int64_t i, double room, double rise, double variance) {
    static std::vector<std::pair<double, double>> events;
    events.clear();
    for (const Drive& drive : jump_drives)
        for (int k = 0; k < drive.count[i]; k++) events.emplace_back(generator.uniform(), drive.weight[i]);
    if (sources.any_jump)
        sources.for_each_jump(i, free_steps[i], [](double time, double weight) { events.emplace_back(time, weight); });
    if (events.empty() || room <= 0) return 0;
    std::sort(events.begin(), events.end());
    events.emplace_back(1.0, 0.0);
    double now = 0;
    for (const auto& [time, weight] : events) {
        const double span = time - now, share = span / (1 - now);
        const double moved = rise * share + (variance ? std::sqrt(variance * span * (1 - share)) * normal() : 0);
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
