// The static synapses between neurons, which all trials share. A spike waits for the end of its step, and then for
// the whole steps of its delay.
#pragma once

#include "place.h"

namespace spm {

class Synapses {
    // A sender's synapses of one channel and delay. If they reach a large part of a range of neurons, they are stored
    // as a dense row of weights (`is_row`), with no list of targets.
    struct Run { double* channel; size_t first_weight, first_target; uint32_t size, delay; bool is_row; };
    struct Volley { const Run* run; size_t place; };

    std::vector<std::vector<Run>> runs;  // the runs of each sender
    std::vector<float> weights;          // single precision, since memory traffic limits a large network's speed
    std::vector<uint32_t> targets;
    std::vector<std::vector<Volley>> queue{1};  // a ring with one entry a step, whose length is a power of 2

    Run run_of(double* channel, const size_t* synapses, size_t n, uint32_t delay, const double* target, const double* weight) {
        size_t lowest = n_neurons, highest = 0;
        for (size_t k = 0; k < n; k++) lowest = std::min<size_t>(lowest, target[synapses[k]]), highest = std::max<size_t>(highest, target[synapses[k]]);
        const size_t first = weights.size(), span = highest + 1 - lowest;
        if (n >= 8 && 3 * n >= span) {
            weights.resize(first + span);
            for (size_t k = 0; k < n; k++) weights[first + size_t(target[synapses[k]]) - lowest] += weight[synapses[k]];
            return {channel, first, lowest, uint32_t(span), delay, true};
        }
        for (size_t k = 0; k < n; k++) weights.push_back(weight[synapses[k]]), targets.push_back(target[synapses[k]]);
        return {channel, first, targets.size() - n, uint32_t(n), delay, false};
    }

public:
    // Reads the synapses of channel k. `channel` is the variable to which their spikes add. The arrays that were sent
    // are freed, since they are large.
    void read(const std::string& k, double* channel) {
        const std::vector<double> target = std::move(network.at("target_" + k)), weight = std::move(network.at("weight_" + k));
        const std::vector<double> delays = std::move(network.at("delay_" + k)), &first = network.at("first_synapse_" + k);
        const auto delay = [&](size_t synapse) { return delays[delays.size() > 1 ? synapse : 0]; };
        runs.resize(n_neurons);
        std::vector<size_t> order;
        for (size_t sender = 0; sender < n_neurons; sender++) {
            order.resize(first[sender + 1] - first[sender]);
            std::iota(order.begin(), order.end(), size_t(first[sender]));
            if (delays.size() > 1) std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return std::pair(delay(a), a) < std::pair(delay(b), b); });
            for (size_t start = 0, stop = 0; start < order.size(); start = stop) {
                while (stop < order.size() && delay(order[stop]) == delay(order[start])) stop++;
                runs[sender].push_back(run_of(channel, &order[start], stop - start, delay(order[start]), target.data(), weight.data()));
                while (queue.size() <= runs[sender].back().delay) queue.resize(2 * queue.size());
            }
        }
    }

    void clear() {
        runs.resize(n_neurons);
        for (std::vector<Volley>& due : queue) due.clear();
    }

    void send(size_t sender, size_t place, int64_t step) {
        for (const Run& run : runs[sender]) queue[(step + run.delay) & (queue.size() - 1)].push_back({&run, place});
    }

    void deliver(int64_t step) {
        std::vector<Volley>& due = queue[step & (queue.size() - 1)];
        if (step + 1 < first_coupled) due.clear();
        for (const auto& [run, place] : due) {
            const float* __restrict weight = &weights[run->first_weight];
            double* __restrict sum = run->channel + place;
            const size_t n = run->size, first = run->first_target;
            if (run->is_row)
                for (size_t k = 0; k < n; k++) sum[first + k] += weight[k];
            else
                for (size_t k = 0; k < n; k++) sum[targets[first + k]] += weight[k];
        }
        due.clear();
    }
};

}  // namespace spm
