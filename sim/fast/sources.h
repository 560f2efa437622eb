// The Poisson sources of the compiled program: their spikes, at exact times, on the way to all their targets.
// It comes after runtime.h, and sources.py is its twin for NumPy. Times are in steps.
#pragma once

namespace spm {

inline size_t n_currents;             // also the channel of the jumps
inline std::vector<double> arriving;  // [current, neuron]: the mV that drives and sources add at this step's start

class Sources {
    struct Run { size_t first, last, channel; double delay; };  // a train's synapses that deliver together
    struct Volley { const Run* run; double time; };
    struct Jump { double time, weight; };

    std::vector<double> cumulative;  // the spikes that the trains up to each one fire in a step, on average
    std::vector<Run> runs;
    std::vector<size_t> first_run;
    std::vector<std::vector<Volley>> queue;               // a ring with one entry a step
    std::vector<std::vector<Jump>> jumps, earlier_jumps;  // of each neuron, in this step and in the one before
    const double *targets, *weights;
    double next_spike;

    double waiting_time() const { return -std::log(generator.uniform()) / cumulative.back(); }

    // A current takes a spike at the nearest edge of a step, and a jump keeps its time within the step.
    void send(size_t train, int64_t step) {
        for (size_t k = first_run[train]; k < first_run[train + 1]; k++) {
            const double arrival = next_spike + runs[k].delay + (runs[k].channel == n_currents ? 0 : 0.5);
            queue[(step + int64_t(arrival)) % queue.size()].push_back({&runs[k], arrival - int64_t(arrival)});
        }
    }

    void deliver(const Volley& volley) {
        const Run run = *volley.run;
        if (run.channel == n_currents)
            for (size_t k = run.first; k < run.last; k++) jumps[int64_t(targets[k])].push_back({volley.time, weights[k]});
        else
            for (size_t k = run.first; k < run.last; k++) arriving[run.channel * n_neurons + int64_t(targets[k])] += weights[k];
    }

public:
    bool any_jump = false;

    void read() {
        const std::vector<double>&first = data.at("first_synapse_sources"), &rates = data.at("source_rate");
        const std::vector<double>&delays = data.at("delay_sources"), &channels = data.at("channel_sources");
        targets = data.at("target_sources").data(), weights = data.at("weight_sources").data();
        double total = 0;
        for (size_t train = 0; train < rates.size(); train++) {
            cumulative.push_back(total += rates[train] * data.at("step")[0]);
            first_run.push_back(runs.size());
            for (size_t k = first[train]; k < first[train + 1]; k++) {
                const Run run{k, k + 1, size_t(channels[k % channels.size()]), delays[k % delays.size()]};
                if (k > first[train] && runs.back().channel == run.channel && runs.back().delay == run.delay)
                    runs.back().last++;
                else
                    runs.push_back(run);
                any_jump |= run.channel == n_currents;
            }
        }
        first_run.push_back(runs.size());
        queue.resize(size_t(*std::max_element(delays.begin(), delays.end())) + 3);
        if (any_jump) jumps.resize(n_neurons), earlier_jumps.resize(n_neurons);
    }

    // All trains together are one Poisson process, whose spikes are shared out by rate.
    void draw(int64_t step) {
        if (runs.empty()) return;
        if (step == 0) next_spike = waiting_time();
        for (; next_spike < 1; next_spike += waiting_time()) {
            const double place = generator.uniform() * cumulative.back();
            send(std::lower_bound(cumulative.begin(), cumulative.end(), place) - cumulative.begin(), step);
        }
        next_spike -= 1;
        jumps.swap(earlier_jumps);
        for (std::vector<Jump>& own : jumps) own.clear();
        std::vector<Volley>& due = queue[step % queue.size()];
        for (const Volley& volley : due) deliver(volley);
        due.clear();
    }

    // Calls `take(share of the free time, weight)` for the jumps of neuron i in the last `free` steps, at most two.
    // Without a refractory time, the jump that fired the neuron lies on the edge of that time, and is left out.
    template <class Take> void for_each_jump(size_t i, double free, Take take) const {
        const double start = 1 - free;
        if (free > 1)
            for (const Jump& jump : earlier_jumps[i])
                if (jump.time - 1 > start + 1e-9) take((jump.time - 1 - start) / free, jump.weight);
        for (const Jump& jump : jumps[i])
            if (jump.time > start + 1e-9) take((jump.time - start) / free, jump.weight);
    }
};

inline Sources sources;

}  // namespace spm
