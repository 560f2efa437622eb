// Trials of a small network run side by side, as unconnected copies whose neurons are numbered in one row. A neuron's
// index in that row is called its place. Each trial has random numbers of its own, so its spikes do not depend on which
// other trials run beside it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <utility>

#include "random.h"
#include "wire.h"

namespace spm {

constexpr size_t VECTOR = 16;  // the row is padded to a multiple of this, so that all neurons run the same code

inline Arrays network;
inline size_t n_neurons;  // the number of neurons in one trial
inline size_t n_places;   // the length of the row
inline size_t n_currents; // the number of currents' channels, and so the index of the channel of voltage jumps
inline double step_ms;
inline int64_t step_now, first_coupled;

inline size_t padded(size_t n) { return (n + VECTOR - 1) / VECTOR * VECTOR; }

// The arrays that one trial was sent, the place of its first neuron, and its random numbers.
struct Place {
    Arrays given;
    size_t first;
    Randomness random;
};

}  // namespace spm
