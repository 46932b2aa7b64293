#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

namespace priorshift {

// The median of n > 0 values, none of them NaN. Overwrites them, and n values of scratch.
//
// A quickselect whose partition has no branch: on thousands of values, std::nth_element spends
// most of its time on mispredictions.
inline double median(double* values, double* scratch, std::size_t n) {
  constexpr std::size_t kFew = 64, kSample = 15;
  const bool even = n % 2 == 0;
  std::size_t rank = (n - 1) / 2;
  double next_above = 0;  // the least of the values that were cut off above
  double *from = values, *to = scratch, *other = values;

  while (n > kFew) {
    double sample[kSample];
    for (std::size_t i = 0; i < kSample; ++i) sample[i] = from[(2 * i + 1) * n / (2 * kSample)];
    std::sort(sample, sample + kSample);
    // Aim just past the wanted rank, towards the middle, so that the smaller side is kept.
    const std::size_t aim = rank * kSample / n;
    const double pivot = sample[aim < kSample / 2 ? aim + 1 : aim > kSample / 2 ? aim - 1 : aim];

    std::size_t n_below = 0, end = n;
    for (std::size_t i = 0; i < n; ++i) {
      const double value = from[i];
      to[n_below] = to[end - 1] = value;
      n_below += value < pivot;
      end -= value > pivot;
    }
    if (rank < n_below) {
      from = to, n = n_below, next_above = pivot;
    } else if (rank >= end) {
      from = to + end, n -= end, rank -= end;
    } else {
      if (!even || rank + 1 < end) return pivot;
      return (pivot + (end < n ? *std::min_element(to + end, to + n) : next_above)) / 2;
    }
    std::swap(to, other);
  }
  std::sort(from, from + n);
  return even ? (from[rank] + (rank + 1 < n ? from[rank + 1] : next_above)) / 2 : from[rank];
}

}  // namespace priorshift
