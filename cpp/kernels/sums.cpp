#include "kernels/sums.hpp"

#include "simd/math.hpp"

namespace priorshift {
namespace {

// Columns go side by side: they share the loads of the weights, and hide each other's latency.
template <int kCols>
PRIORSHIFT_INLINE void add_side_by_side(Tile tile, int first, double* sums) {
  Doubles totals[kCols] = {};
  for (int r = 0; r < tile.n_rows; r += kLanes) {
    const Doubles weight = load(tile.weights + r);
    PRIORSHIFT_UNROLL
    for (int c = 0; c < kCols; ++c) totals[c] += weight * load(tile.column(first + c) + r);
  }
  PRIORSHIFT_UNROLL
  for (int c = 0; c < kCols; ++c) sums[first + c] += sum_of(totals[c]);
}

void add_columns(const Tile& tile, double* sums) {
  int c = 0;
  for (; c + 6 <= tile.n_cols; c += 6) add_side_by_side<6>(tile, c, sums);
  for (; c + 2 <= tile.n_cols; c += 2) add_side_by_side<2>(tile, c, sums);
  if (c < tile.n_cols) add_side_by_side<1>(tile, c, sums);
}

void log_sum_exp(const Tile& tile, double* log_sums) {
  const Doubles nothing = splat(-__DBL_MAX__);
  for (int c = 0; c < tile.n_cols; ++c) {
    const double* column = tile.column(c);
    Doubles highest = nothing, sum{};
    for (int r = 0; r < tile.n_rows; r += kLanes) {
      highest = max(highest, load(tile.weights + r) > 0.0 ? load(column + r) : nothing);
    }
    const double shift = max_of(highest);
    for (int r = 0; r < tile.n_rows; r += kLanes) {
      sum += load(tile.weights + r) * exp(min(load(column + r) - shift, Doubles{}));
    }
    log_sums[c] = shift + __builtin_log(sum_of(sum));
  }
}

}  // namespace

const SumKernels& compiled(For<SumKernels, kIsa>) {
  static constexpr SumKernels table{add_columns, log_sum_exp};
  return table;
}

}  // namespace priorshift
