// The random numbers of the compiled program: one at a time, and many side by side in vector instructions.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <vector>

namespace spm {

// xoshiro256++ (Blackman and Vigna).
inline uint64_t next_bits(uint64_t& a, uint64_t& b, uint64_t& c, uint64_t& d) {
    const auto rotate = [](uint64_t x, int k) { return (x << k) | (x >> (64 - k)); };
    const uint64_t result = rotate(a + d, 23) + a, shifted = b << 17;
    c ^= a, d ^= b, b ^= c, a ^= d;
    c ^= shifted, d = rotate(d, 45);
    return result;
}

// An exponential number of mean 1, to a relative 1e-6, from the upper 31 of 32 random bits. It is at most 22.2.
inline float exponential_from(uint32_t bits) {
    const float uniform = (int32_t(bits >> 1) + 0.5f) * 0x1p-31f;
    // The uniform number is a power of 2 times a mantissa near 1, whose logarithm is 2 atanh(ratio).
    int32_t pattern;
    std::memcpy(&pattern, &uniform, 4);
    const int32_t root_of_half = 0x3f3504f3, power = (pattern - root_of_half) >> 23;
    pattern -= power * (1 << 23);
    float mantissa;
    std::memcpy(&mantissa, &pattern, 4);
    const float ratio = (mantissa - 1) / (mantissa + 1), square = ratio * ratio;
    const float series = 2 + square * (2 / 3.0f + square * (2 / 5.0f + square * (2 / 7.0f)));
    return std::fabs(power * float(M_LN2) + ratio * series);
}

// Two normal numbers from 64 random bits, by the method of Box and Muller. They reach 6.7 standard deviations.
// `exponential` is `exponential_from(high)`.
inline void normals_from(uint32_t low, uint32_t high, float exponential, float& first, float& second) {
    const float radius = std::sqrt(2 * exponential);
    // The angle lies within a right angle of 0, and a spare bit mirrors it. These are Taylor's series, good to 1e-7.
    const float angle = (int32_t(low) + 0.5f) * float(M_PI * 0x1p-32), square = angle * angle;
    float sine = 1, cosine = 1;
#pragma GCC unroll 6
    for (int k = 12; k > 0; k -= 2) {
        sine = 1 - square * sine * (1.0f / (k * (k + 1)));
        cosine = 1 - square * cosine * (1.0f / (k * (k - 1)));
    }
    first = radius * angle * sine;
    second = (high & 1 ? radius : -radius) * cosine;
}

// Several generators that run side by side in vector instructions, for the draws that all neurons need in each step.
class Lanes {
    static constexpr size_t WIDTH = 16, PAIRS_AT_ONCE = 8 * WIDTH;
    alignas(64) uint64_t a[WIDTH], b[WIDTH], c[WIDTH], d[WIDTH];

    // Fills `out` in pairs: `take(low, high, exponential_from(high), first, second)` turns the two halves of 64 random
    // bits into two of its entries. Each stage has a loop of its own, since a processor overlaps short loops better.
    template <class Take> void fill(float* __restrict out, size_t n, Take take) {
        alignas(64) uint32_t low[PAIRS_AT_ONCE], high[PAIRS_AT_ONCE];
        alignas(64) float exponential[PAIRS_AT_ONCE];
        for (size_t done = 0; done < n; done += 2 * PAIRS_AT_ONCE, out += 2 * PAIRS_AT_ONCE) {
            const size_t n_pairs = std::min(PAIRS_AT_ONCE, (n - done + 2 * WIDTH - 1) / (2 * WIDTH) * WIDTH);
            for (size_t start = 0; start < n_pairs; start += WIDTH)
                for (size_t k = 0; k < WIDTH; k++) {
                    const uint64_t bits = next_bits(a[k], b[k], c[k], d[k]);
                    low[start + k] = bits, high[start + k] = bits >> 32;
                }
            for (size_t k = 0; k < n_pairs; k++) exponential[k] = exponential_from(high[k]);
            for (size_t start = 0; start < n_pairs; start += WIDTH)
                for (size_t k = 0; k < WIDTH; k++)
                    take(low[start + k], high[start + k], exponential[start + k], out[2 * start + k], out[2 * start + WIDTH + k]);
        }
    }

public:
    static constexpr size_t OVERRUN = 2 * WIDTH;  // `out` needs this many entries beyond the n that are asked for
    static constexpr size_t SEED_WORDS = 4 * WIDTH;

    void seed(const uint64_t* words) {
        for (uint64_t* state : {a, b, c, d}) std::memcpy(state, words, sizeof a), words += WIDTH;
    }

    void normals(float* out, size_t n) {
        fill(out, n, [](uint32_t low, uint32_t high, float exponential, float& first, float& second) {
            normals_from(low, high, exponential, first, second);
        });
    }

    void exponentials(float* out, size_t n) {
        fill(out, n, [](uint32_t low, uint32_t, float exponential, float& first, float& second) {
            first = exponential_from(low), second = exponential;
        });
    }
};

// A generator that gives one number at a time.
struct Random {
    uint64_t state[4];

    uint64_t bits() { return next_bits(state[0], state[1], state[2], state[3]); }
    double uniform() { return (int64_t(bits() >> 11) + 0.5) * 0x1p-53; }
};

// All the random numbers of one trial.
struct Randomness {
    Lanes lanes;
    Random generator;
    float stock[Lanes::OVERRUN];  // normal numbers drawn ahead, which normal() hands out one at a time
    size_t n_in_stock = 0;

    // Each word of the state is a hash of all the numbers of the seed, by the mixing of SplitMix64 (Steele, Lea and Flood).
    explicit Randomness(const std::vector<double>& seed) {
        uint64_t words[4 + Lanes::SEED_WORDS];
        for (size_t k = 0; k < std::size(words); k++) {
            uint64_t hash = k;
            for (const double part : seed) {
                hash = (hash + 0x9e3779b97f4a7c15) * 0xd1342543de82ef95 + uint64_t(part);
                hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
                hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
                hash ^= hash >> 31;
            }
            words[k] = hash;
        }
        std::memcpy(generator.state, words, sizeof generator.state);
        lanes.seed(words + 4);
    }

    double uniform() { return generator.uniform(); }

    double normal() {
        if (n_in_stock == 0) lanes.normals(stock, n_in_stock = Lanes::OVERRUN);
        return stock[--n_in_stock];
    }
};

}  // namespace spm
