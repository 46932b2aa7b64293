// Linear maps of a tile's rows, and of their Gaussian kernels against a set of centres.
#pragma once

#include "kernels/tile.hpp"
#include "simd/isa.hpp"

namespace priorshift {

// Centres and output columns are worked on this many at a time, so both are padded with zeros to
// a multiple of it.
constexpr int kBasisBlock = 4;
// How many centres' kernels are held at once. They fit the L1 cache beside the rows and the sums.
constexpr int kBasisRun = 32;

// Coordinates are x * scale, which makes the kernel 2^-(squared distance).
struct Basis {
  const float* centers;       // (n_centers, n_dims)
  const float* coefficients;  // (n_centers, n_sums)
  double scale;
  int n_centers;
  int n_dims;
  int n_sums;  // n_dims, padded
};

struct BasisKernels {
  // Overwrites each row x with x @ matrix, for a row-major (n_cols, n_cols) matrix. Needs scratch
  // of n_cols * kTileRows values.
  void (*project)(const double* matrix, const Tile& tile, double* scratch);
  // Overwrites each row with the sum over centres of its kernel times their coefficients. Needs
  // scratch of (n_dims + n_sums + kBasisRun) * kTileRows values.
  void (*radial_basis)(const Basis& basis, const Tile& tile, float* scratch);
};
PRIORSHIFT_COMPILED_PER_ISA(BasisKernels);

}  // namespace priorshift
