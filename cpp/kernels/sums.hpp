// Weighted column sums.
#pragma once

#include "kernels/tile.hpp"
#include "simd/isa.hpp"

namespace priorshift {

struct SumKernels {
  // Adds the weighted sum of each column to sums[c].
  void (*add_columns)(const Tile& tile, double* sums);
  // Overwrites log_sums[c] with the log of the weighted sum of exp(column c), without underflow.
  void (*log_sum_exp)(const Tile& tile, double* log_sums);
};
PRIORSHIFT_COMPILED_PER_ISA(SumKernels);

}  // namespace priorshift
