// The senders of the compiled program: the spikes of sources, at their exact times, and the spikes of neurons that are
// relayed through outlets. sources.py is the counterpart for NumPy. Times are in steps.
#pragma once

#include "outlets.h"

namespace spm {

class Sources {
    std::vector<double> cumulative;  // the cumulative sum, over trains, of the mean number of spikes in a step
    std::vector<Outlet> outlets;
    Jumps jumps, earlier_jumps;  // in this step, and in the one before
    const double *given_time = nullptr, *last_given = nullptr, *given_train = nullptr;
    double next_spike;
    bool has_trains = false;

    double waiting_time(Place& place) const { return -std::log(place.random.uniform()) / cumulative.back(); }

    void send_train(size_t train, int64_t step, double time) {
        for (Outlet& outlet : outlets) outlet.send(n_neurons + train, step, time, (step + time) * step_ms);
    }

    void start(Place& place) {
        next_spike = waiting_time(place);
        if (!place.given.count("given_time")) return;
        given_time = place.given.at("given_time").data(), last_given = given_time + place.given.at("given_time").size();
        given_train = place.given.at("given_train").data();
    }

    // Sends the sources' spikes of this step. All Poisson trains are drawn as one process, and each spike is assigned
    // to a train in proportion to its rate. A train whose spikes were sent with the trial has the rate 0 here.
    void fire(int64_t step, Place& place) {
        if (step == 0) start(place);
        for (; next_spike < 1; next_spike += waiting_time(place)) {
            const double share = place.random.uniform() * cumulative.back();
            send_train(std::lower_bound(cumulative.begin(), cumulative.end(), share) - cumulative.begin(), step, next_spike);
        }
        next_spike -= 1;
        for (; given_time != last_given && *given_time < step + 1; given_time++) send_train(*given_train++, step, *given_time - step);
    }

public:
    bool any_jump = false, relays_neurons = false;

    void read() {
        double total = 0;
        for (const double rate : network.at("source_rate")) cumulative.push_back(total += rate * step_ms);
        for (int k = 0; k == 0 || network.count("senders_outlet_" + std::to_string(k)); k++) {
            Outlet outlet(k ? "outlet_" + std::to_string(k) : "sources");
            if (!outlet.has_synapses()) continue;
            any_jump |= outlet.has_timed_jumps;
            (outlet.is_of_sources() ? has_trains : relays_neurons) = true;
            outlets.push_back(std::move(outlet));
        }
        if (any_jump) jumps.resize(n_neurons), earlier_jumps.resize(n_neurons);
    }

    void draw(int64_t step, Place& place) {
        if (has_trains) fire(step, place);
        jumps.swap(earlier_jumps);
        for (std::vector<Jump>& own : jumps) own.clear();
        for (Outlet& outlet : outlets) outlet.deliver(step, place.first, jumps);
    }

    // Passes a neuron's spike to the outlets. It leaves at the end of its step, as it does through Brian2's synapses.
    void send_spike(size_t neuron, double time_ms) {
        for (Outlet& outlet : outlets) outlet.send(neuron, step_now + 1, 0, time_ms);
    }

    // Calls `take(time, weight)` for each jump from a source that neuron i gets in its free (non-refractory) time. That
    // is the last `free` steps, at most two, and `time` is a fraction of it. Without a refractory time, the jump that
    // fired the neuron lies at the very start of the free time, and is left out.
    template <class Take> void for_each_jump(size_t i, double free, Take take) const {
        const double start = 1 - free;
        if (free > 1)
            for (const Jump& jump : earlier_jumps[i])
                if (jump.time - 1 > start + 1e-9) take((jump.time - 1 - start) / free, jump.weight);
        for (const Jump& jump : jumps[i])
            if (jump.time > start + 1e-9) take((jump.time - start) / free, jump.weight);
    }
};

}  // namespace spm
