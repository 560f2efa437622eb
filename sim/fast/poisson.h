// The Poisson input of the compiled program: the events of each step, and whether their jumps crossed threshold.
// poisson.py is the counterpart for NumPy.
#pragma once

#include "sources.h"

namespace spm {

// The count at which the Poisson distribution function passes `share`. `none` is exp(-expected).
inline int poisson_quantile(double share, double expected, double none) {
    int count = 0;
    for (double chance = none; (share -= chance) > 1e-12 && chance > 0;) chance *= expected / ++count;
    return count;
}

// A Poisson drive, which gives each neuron independent events.
struct Drive {
    static constexpr int SLICES = 4096;
    struct Population {
        size_t first, last;
        // If the neurons have one rate, this table turns a uniform number into a count. It has the count for each of
        // SLICES equal parts of 0 to 1, or -1 where a part spans several counts. All trials share it.
        std::shared_ptr<const int16_t[]> table;
    };

    const double *rate, *weight;
    size_t channel;
    std::vector<double> none;             // the chance of no event in a whole step
    std::vector<Population> populations;  // the populations that the drive reaches
    std::vector<int> count;

    Drive(const double* rate, const double* weight, size_t channel)
        : rate(rate), weight(weight), channel(channel), count(n_neurons + 3) {
        for (size_t i = 0; i < n_neurons; i++) none.push_back(std::exp(-rate[i] * step_ms));
        const std::vector<double>& ends = network.at("population_ends");
        for (size_t k = 0, first = 0; k < ends.size(); first = ends[k++]) {
            const size_t last = ends[k];
            const bool one_rate = size_t(std::count(rate + first, rate + last, rate[first])) == last - first;
            if (one_rate && rate[first] == 0 && ends.size() > 1) continue;  // the drive is another population's
            populations.push_back({first, last, one_rate ? table_for(first) : nullptr});
        }
    }

    std::shared_ptr<const int16_t[]> table_for(size_t i) const {
        const auto at = [&](double slice) { return poisson_quantile(slice / SLICES, rate[i] * step_ms, none[i]); };
        std::shared_ptr<int16_t[]> table(new int16_t[SLICES]);
        for (int slice = 0; slice < SLICES; slice++) table[slice] = at(slice) == at(slice + 1) ? at(slice) : -1;
        return table;
    }

    // Takes new rates from a cue. They are 0 outside the neurons from `first` up to `last`.
    void follow(const double* rates, size_t first, size_t last) {
        rate = rates;
        populations.resize(1);
        populations[0] = {first, last, {}};
        if (first == last) std::fill(count.begin(), count.end(), 0);
        for (size_t i = first; i < last; i++) none[i] = i > first && rate[i] == rate[i - 1] ? none[i - 1] : std::exp(-rate[i] * step_ms);
    }

    void draw(Random& generator) {
        Random random = generator;
        for (const auto& [first, last, table] : populations) {
            if (!table) {
                for (size_t i = first; i < last; i++) count[i] = poisson_quantile(random.uniform(), rate[i] * step_ms, none[i]);
                continue;
            }
            for (size_t i = first; i < last; i += 4) {
                uint64_t word = random.bits();
                for (int k = 0; k < 4; k++, word >>= 16) {
                    const int slice = word % SLICES;
                    if (__builtin_expect((count[i + k] = table[slice]) < 0, 0))
                        count[i + k] = poisson_quantile((slice + random.uniform()) / SLICES, rate[first] * step_ms, none[first]);
                }
            }
            std::fill_n(&count[last], 3, 0);  // counts are drawn in fours, which may run past the last neuron
        }
        generator = random;
    }
};

inline std::vector<double> all_jumps, upward_jumps;  // the sums of this step's jumps at each place, in mV
inline std::vector<double> free_steps;               // each place's non-refractory time in steps, if sources make jumps

// The drives and outlets of one trial. Its functions take a neuron's number within the trial, and not its place.
class PoissonInput {
    static bool jumps(const Drive& drive) { return drive.channel == n_currents; }

    void add_jumps(size_t first, size_t last, const Place& place) const {
        double *__restrict all = &all_jumps[place.first], *__restrict upward = &upward_jumps[place.first];
        for (size_t i = first; i < last; i++) all[i] = upward[i] = 0;
        for (const Drive& drive : drives) {
            if (!jumps(drive)) continue;
            for (size_t i = first; i < last; i++) {
                const double sum = drive.count[i] * drive.weight[i];
                all[i] += sum, upward[i] += sum > 0 ? sum : 0;
            }
        }
    }

public:
    std::vector<Drive> drives;
    Sources sources;

    void read() {
        const std::vector<double>&rates = network.at("poisson_rate"), &weights = network.at("poisson_weight");
        for (size_t k = 0; k * n_neurons < rates.size(); k++)
            drives.emplace_back(&rates[k * n_neurons], &weights[k * n_neurons], network.at("poisson_channel")[k]);
        all_jumps.resize(n_places), upward_jumps.resize(n_places), free_steps.resize(n_places);
        arriving.resize((n_currents + 1) * n_places);
        sources.read();
    }

    // Draws the events of the drives that pass through a current, and delivers what the outlets have sent.
    void draw_external(int64_t step, Place& place) {
        for (Drive& drive : drives) {
            if (jumps(drive)) continue;
            drive.draw(place.random.generator);
            double* __restrict sum = arriving_at(drive.channel, place.first);
            for (const Drive::Population& own : drive.populations)
                for (size_t i = own.first; i < own.last; i++) sum[i] += drive.count[i] * drive.weight[i];
        }
        sources.draw(step, place);
    }

    // Draws every neuron's jumps for a whole step. draw_again replaces those of a neuron whose free (non-refractory)
    // time is not exactly one step.
    void draw_jumps(Place& place) {
        for (Drive& drive : drives)
            if (jumps(drive)) drive.draw(place.random.generator);
        add_jumps(0, n_neurons, place);
    }

    __attribute__((noinline)) void draw_again(size_t i, double free, Place& place) {
        for (Drive& drive : drives)
            if (jumps(drive)) drive.count[i] = poisson_quantile(place.random.uniform(), drive.rate[i] * free, std::exp(-drive.rate[i] * free));
        add_jumps(i, i + 1, place);
    }

    __attribute__((noinline)) void add_source_jumps(size_t i, double free, const Place& place) const {
        const size_t at = place.first + i;
        sources.for_each_jump(i, free_steps[at] = free, [at](double, double weight) {
            all_jumps[at] += weight, upward_jumps[at] += weight > 0 ? weight : 0;
        });
    }

    // Gives each event of a drive a time, and follows the voltage from one event to the next: a Brownian bridge, and
    // then the jump. poisson_touch in trial.h describes the arguments and the result.
    __attribute__((noinline)) double first_touch(size_t i, double room, double rise, double variance, Place& place) const {
        static std::vector<std::pair<double, double>> events;
        Randomness& random = place.random;
        events.clear();
        for (const Drive& drive : drives)
            for (int k = 0; jumps(drive) && k < drive.count[i]; k++) events.emplace_back(random.uniform(), drive.weight[i]);
        if (sources.any_jump)
            sources.for_each_jump(i, free_steps[place.first + i], [](double time, double weight) { events.emplace_back(time, weight); });
        if (events.empty() || room <= 0) return 0;
        std::sort(events.begin(), events.end());
        events.emplace_back(1.0, 0.0);
        double now = 0;
        for (const auto& [time, weight] : events) {
            const double span = time - now, share = span / (1 - now);
            const double moved = rise * share + (variance ? std::sqrt(variance * span * (1 - share)) * random.normal() : 0);
            const double after = room - moved;
            if (after <= 0 || (variance && 2 * room * after < -variance * span * std::log(random.uniform())))
                return now + span * room / (room + std::fabs(after));
            now = time, rise -= moved, room = after - weight;
            if (room <= 0) return time;
        }
        return -1;
    }
};

}  // namespace spm
