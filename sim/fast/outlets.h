// The outlets of the compiled program. An outlet is a range of senders with one kind of release, and their synapses.
// These are lists of single synapses, and pools: all-to-all projections that need only the sum over the senders.
// outlets.py is the counterpart for NumPy. Times are in steps.
#pragma once

#include "place.h"

namespace spm {

inline std::vector<double> arriving;  // [channel, place]: the mV that drives and outlets add at this step's start

inline double* arriving_at(size_t channel, size_t place) { return &arriving[channel * n_places + place]; }

// Returns exp(x), to 1e-7 for |x| <= 30, as the series of exp(x / 1024) squared ten times. The library's exp would not
// be vectorised.
inline double vector_exp(double x) {
    x *= 1.0 / 1024;
    x = 1 + x * (1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120)))));
    x *= x, x *= x, x *= x, x *= x, x *= x;
    x *= x, x *= x, x *= x, x *= x, x *= x;
    return x;
}

// A jump arrives at least this long after the start of its step. A spike whose time the model gives may lie exactly on
// the edge, where its jump would be mistaken for the one that fired the neuron.
constexpr double JUST_INSIDE = 1e-7;

struct Jump { double time, weight; };
using Jumps = std::vector<std::vector<Jump>>;  // each neuron's voltage jumps from sources, in one step

class Outlet {
    enum Kind { STATIC, PLASTIC, SATURATING };                  // as in components/releases.py
    struct Run { size_t first, last, channel; double delay; };  // a sender's synapses of one channel and delay
    struct Lists { std::vector<Run> runs; std::vector<size_t> first_run; };
    struct Volley { const Run* run; double time, amount; };
    struct Pool { size_t first, last, channel; double delay; const double* weights; std::vector<double> due; };

    bool of_sources;
    size_t first_unit, stop_unit, first_row;
    Kind kind = STATIC;
    std::vector<double> numbers;  // the release's parameters, in the order of components/releases.py
    std::vector<double> x, u, s, last_spike, opened;
    std::shared_ptr<Lists> lists = std::make_shared<Lists>();  // they never change, so all trials share them
    std::vector<Pool> pools;
    std::vector<std::vector<Volley>> queue;  // a ring with one entry a step, as is a pool's `due`
    const double *targets, *weights;

    bool keeps_time(size_t channel) const { return of_sources && channel == n_currents; }

    // Queues a spike for the sender's listed synapses. Its arrival is rounded to the nearest edge of a step, except
    // that a source's jump keeps its time within the step.
    void to_lists(size_t sender, int64_t step, double time, double amount) {
        const auto& [runs, first_run] = *lists;
        for (size_t k = first_run[sender]; k < first_run[sender + 1]; k++) {
            const double arrival = time + runs[k].delay + (keeps_time(runs[k].channel) ? 0 : 0.5);
            queue[(step + int64_t(arrival)) % queue.size()].push_back({&runs[k], std::max(arrival - int64_t(arrival), JUST_INSIDE), amount});
        }
    }

    void to_pools(int64_t step, double time, double amount) {
        for (Pool& pool : pools) pool.due[(step + int64_t(time + pool.delay + 0.5)) % pool.due.size()] += amount;
    }

    double plastic_amount(size_t sender, double time_ms) {
        const double share = numbers[0], since = time_ms - std::exchange(last_spike[sender], time_ms);
        const auto left = [since](double tau) { return tau > 0 ? std::exp(-since / tau) : 0; };
        x[sender] = 1 + (x[sender] * (1 - u[sender]) - 1) * left(numbers[1]);
        u[sender] = share + u[sender] * (1 - share) * left(numbers[2]);
        return u[sender] * x[sender];
    }

    // Advances the saturating (NMDA) gates by one step, and releases the amount by which each one rose. A gate decays
    // for half a step before its rise, and for half a step after it.
    void open_gates(int64_t step) {
        const double left = std::exp(-step_ms / numbers[1]), half_decay = std::exp(-0.5 * step_ms / numbers[2]);
        const double exposure = numbers[0] * numbers[1] * (1 - left);
        double *__restrict transmitter = x.data(), *__restrict gate = s.data(), *__restrict rise = opened.data();
        const size_t n = x.size();
        for (size_t k = 0; k < n; k++) {
            rise[k] = (1 - gate[k] * half_decay) * (1 - vector_exp(-std::min(exposure * transmitter[k], 30.0)));
            gate[k] = (gate[k] * half_decay + rise[k]) * half_decay;
            transmitter[k] = transmitter[k] > 1e-5 ? transmitter[k] * left : 0;
        }
        double sums[8] = {};
        for (size_t k = 0; k < n; k += 8)
            for (size_t lane = 0; lane < 8; lane++) sums[lane] += rise[k + lane];
        to_pools(step, 0, std::accumulate(sums, sums + 8, 0.0));
        if (lists->runs.empty()) return;
        for (size_t k = 0; k < n; k++)
            if (rise[k] > 0) to_lists(k, step, 0, rise[k]);
    }

    void read_lists(const std::string& name) {
        auto& [runs, first_run] = *lists;
        const std::vector<double>&delays = network.at("delay_" + name), &channels = network.at("channel_" + name);
        const double* first = network.at("first_synapse_" + name).data() + first_row;
        targets = network.at("target_" + name).data(), weights = network.at("weight_" + name).data();
        for (size_t sender = 0; sender < stop_unit - first_unit; sender++) {
            first_run.push_back(runs.size());
            for (size_t k = first[sender]; k < first[sender + 1]; k++) {
                const Run run{k, k + 1, size_t(channels[k % channels.size()]), delays[k % delays.size()]};
                if (k > first[sender] && runs.back().channel == run.channel && runs.back().delay == run.delay)
                    runs.back().last++;
                else
                    runs.push_back(run);
                has_timed_jumps |= keeps_time(run.channel);
            }
        }
        first_run.push_back(runs.size());
        queue.resize(size_t(*std::max_element(delays.begin(), delays.end())) + 3);
    }

public:
    bool has_timed_jumps = false;

    // Reads the outlet `name` from the network. The one named "sources" has all the sources' trains as its senders,
    // with static synapses and no pools.
    explicit Outlet(const std::string& name) {
        first_unit = n_neurons, stop_unit = n_neurons + network.at("source_rate").size();
        if (network.count("senders_" + name)) {
            const std::vector<double>&release = network.at("release_" + name), &rows = network.at("pools_" + name);
            first_unit = network.at("senders_" + name)[0], stop_unit = network.at("senders_" + name)[1];
            kind = Kind(release[0]), numbers.assign(release.begin() + 1, release.end());
            const double* pool_weights = network.at("pool_weights_" + name).data();
            for (const double* row = rows.data(); row < rows.data() + rows.size(); row += 4) {
                pools.push_back({size_t(row[0]), size_t(row[1]), size_t(row[2]), row[3], pool_weights, std::vector<double>(row[3] + 3)});
                pool_weights += pools.back().last - pools.back().first;
            }
        }
        of_sources = first_unit >= n_neurons, first_row = first_unit - (of_sources ? n_neurons : 0);
        const size_t n = stop_unit - first_unit;
        if (kind == PLASTIC) x.assign(n, 1), u.assign(n, 0), last_spike.assign(n, 0);
        if (kind == SATURATING) x.assign(n, 0), s.assign(n, 0), opened.assign(n + 8, 0);
        read_lists(name);
    }

    bool has_synapses() const { return !lists->runs.empty() || !pools.empty(); }
    bool is_of_sources() const { return of_sources; }

    // Queues a spike, if `unit` is one of the senders. It leaves at `time` within `step`, and was fired at `time_ms`.
    // The state of a plastic or saturating release stays at rest until the synapses between neurons are switched on.
    void send(size_t unit, int64_t step, double time, double time_ms) {
        if (unit < first_unit || unit >= stop_unit) return;
        const size_t sender = unit - first_unit;
        const bool is_awake = step >= first_coupled;
        if (kind == SATURATING) {
            x[sender] += is_awake;
            return;
        }
        const double amount = kind == STATIC ? 1 : is_awake ? plastic_amount(sender, time_ms) : numbers[0];
        to_lists(sender, step, time, amount);
        to_pools(step, time, amount);
    }

    void deliver(int64_t step, size_t place, Jumps& jumps) {
        if (kind == SATURATING) open_gates(step);
        const bool works = of_sources || step >= first_coupled;
        std::vector<Volley>& due = queue[step % queue.size()];
        if (!works) due.clear();
        for (const auto& [run, time, amount] : due) {
            double* sum = arriving_at(run->channel, place);
            if (keeps_time(run->channel))
                for (size_t k = run->first; k < run->last; k++) jumps[int64_t(targets[k])].push_back({time, amount * weights[k]});
            else
                for (size_t k = run->first; k < run->last; k++) sum[int64_t(targets[k])] += amount * weights[k];
        }
        due.clear();
        for (Pool& pool : pools) {
            const double amount = std::exchange(pool.due[step % pool.due.size()], 0.0);
            if (!works || amount == 0) continue;
            double* __restrict sum = arriving_at(pool.channel, place + pool.first);
            for (size_t i = 0; i < pool.last - pool.first; i++) sum[i] += amount * pool.weights[i];
        }
    }
};

}  // namespace spm
