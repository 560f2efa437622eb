// Trials of a small network run side by side, as unconnected copies whose neurons are numbered in one row. Each has
// random numbers of its own, so its spikes do not depend on which other trials run beside it.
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

constexpr size_t VECTOR = 16;  // the row is padded to a multiple of this, so that every neuron meets the same code

inline Arrays network;
inline size_t n_neurons;  // of one trial
inline size_t n_places;   // the length of the row
inline size_t n_currents; // also the channel of the jumps
inline double step_ms;
inline int64_t step_now, first_coupled;

inline size_t padded(size_t n) { return (n + VECTOR - 1) / VECTOR * VECTOR; }

// What one trial was sent, where its neurons stand in the row, and its random numbers.
struct Place {
    Arrays given;
    size_t first;
    Randomness random;
};

}  // namespace spm
