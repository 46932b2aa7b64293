#include "kernels/cholesky.hpp"

#include "simd/vector.hpp"

namespace priorshift {
namespace {

static_assert(kFactorPadding % kLanes == 0);

// Subtracts from row k, in columns c to `end`, the part that the rows above it account for.
template <int kVectors>
PRIORSHIFT_INLINE void eliminate(double* upper, std::size_t stride, int k, int c, int end) {
  double* const row = upper + k * stride;
  for (; c + kVectors * kLanes <= end; c += kVectors * kLanes) {
    Doubles rest[kVectors];
    PRIORSHIFT_UNROLL
    for (int v = 0; v < kVectors; ++v) rest[v] = load(row + c + v * kLanes);
    for (const double* above = upper; above < row; above += stride) {
      PRIORSHIFT_UNROLL
      for (int v = 0; v < kVectors; ++v) rest[v] -= above[k] * load(above + c + v * kLanes);
    }
    PRIORSHIFT_UNROLL
    for (int v = 0; v < kVectors; ++v) store(row + c + v * kLanes, rest[v]);
  }
  if constexpr (kVectors > 1) eliminate<kVectors - 1>(upper, stride, k, c, end);
}

double factor(const Submatrix& matrix, double ridge, int first, const Factor& factor) {
  const int count = matrix.count, start = first / kLanes * kLanes, end = round_up(count, kLanes);
  const int* const at = matrix.coordinates;
  const std::size_t stride = factor.stride;
  double* const upper = factor.upper;
  const auto source = [&](int k) { return matrix.values + std::size_t(at[k]) * matrix.size; };
  const auto first_column = [&](int k) { return max(start, k / kLanes * kLanes); };

  for (int k = 0; k < count; ++k) {
    const double* from = source(k);
    double* row = upper + k * stride;
    store(row + end - kLanes, Doubles{});
    for (int c = max(start, k); c < count; ++c) row[c] = from[at[c]];
  }

  double least_pivot = 1;
  for (int k = 0; k < count; ++k) {
    double* row = upper + k * stride;
    eliminate<6>(upper, stride, k, first_column(k), end);
    if (k >= start) {
      const double diagonal = source(k)[at[k]], pivot = row[k] + ridge * diagonal;
      if (!(pivot > 0 && pivot < __builtin_inf())) return 0;
      least_pivot = min(least_pivot, pivot / diagonal);
      factor.reciprocals[k] = 1 / __builtin_sqrt(pivot);
    }
    const double reciprocal = factor.reciprocals[k];
    for (int c = first_column(k); c < end; c += kLanes) {
      // Zeros below the diagonal keep leftovers from decaying into slow, subnormal numbers.
      store(row + c, lane_numbers() >= double(k - c) ? load(row + c) * reciprocal : Doubles{});
    }
  }
  return least_pivot;
}

}  // namespace

const CholeskyKernels& compiled(For<CholeskyKernels, kIsa>) {
  static constexpr CholeskyKernels table{factor};
  return table;
}

}  // namespace priorshift
