// The senders of the compiled program: the sources' spikes at their exact times, and the neurons' that are relayed.
// It comes after outlets.h, and sources.py is its twin for NumPy. Times are in steps.
#pragma once

namespace spm {

class Sources {
    std::vector<double> cumulative;  // the spikes that the trains up to each one fire in a step, on average
    std::vector<Outlet> outlets;
    std::vector<std::vector<Jump>> earlier_jumps;  // of each neuron, in the step before
    const double *given_time = nullptr, *last_given = nullptr, *given_train = nullptr;
    double next_spike, step_ms;
    bool has_trains = false;

    double waiting_time() const { return -std::log(generator.uniform()) / cumulative.back(); }

    void send_train(size_t train, int64_t step, double time) {
        for (Outlet& outlet : outlets) outlet.send(n_neurons + train, step, time, (step + time) * step_ms);
    }

    void start() {
        next_spike = waiting_time();
        if (!data.count("given_time")) return;
        given_time = data.at("given_time").data(), last_given = given_time + data.at("given_time").size();
        given_train = data.at("given_train").data();
    }

    // All Poisson trains together are one process, whose spikes are shared out by rate. A train is either that or given.
    void fire(int64_t step) {
        if (step == 0) start();
        for (; next_spike < 1; next_spike += waiting_time()) {
            const double place = generator.uniform() * cumulative.back();
            send_train(std::lower_bound(cumulative.begin(), cumulative.end(), place) - cumulative.begin(), step, next_spike);
        }
        next_spike -= 1;
        for (; given_time != last_given && *given_time < step + 1; given_time++) send_train(*given_train++, step, *given_time - step);
    }

public:
    bool any_jump = false, relays_neurons = false;

    void read() {
        step_ms = data.at("step")[0];
        double total = 0;
        for (const double rate : data.at("source_rate")) cumulative.push_back(total += rate * step_ms);
        for (int k = 0; k == 0 || data.count("senders_outlet_" + std::to_string(k)); k++) {
            Outlet outlet(k ? "outlet_" + std::to_string(k) : "sources");
            if (!outlet.has_synapses()) continue;
            any_jump |= outlet.has_timed_jumps;
            (outlet.is_of_sources() ? has_trains : relays_neurons) = true;
            outlets.push_back(std::move(outlet));
        }
        if (any_jump) jumps.resize(n_neurons), earlier_jumps.resize(n_neurons);
    }

    void draw(int64_t step) {
        if (has_trains) fire(step);
        jumps.swap(earlier_jumps);
        for (std::vector<Jump>& own : jumps) own.clear();
        for (Outlet& outlet : outlets) outlet.deliver(step);
    }

    // A neuron's spike leaves at the end of its step, as through the synapses of Brian2.
    void send_spike(size_t neuron, double time_ms) {
        for (Outlet& outlet : outlets) outlet.send(neuron, step_now + 1, 0, time_ms);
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

inline double send_spike(int64_t neuron, double time_ms) {
    sources.send_spike(neuron, time_ms);
    return 0;
}

}  // namespace spm
