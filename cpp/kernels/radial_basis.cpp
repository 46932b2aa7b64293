#include "kernels/radial_basis.hpp"

#include "simd/math.hpp"

namespace priorshift {
namespace {

// The register tile is kBasisBlock centres, or sums, by this many vectors of rows.
constexpr int kVectors = kIsa == Isa::avx512 ? 3 : 2;
constexpr int kFloatLanes = kLanesOf<float>, kStride = kVectors * kFloatLanes;
static_assert(kTileRows % kStride == 0 && kBasisRun % kBasisBlock == 0);

// Kernels this small are rounding, and smaller ones would make subnormal products, which are slow.
constexpr float kFarthest = 60;

void project(const double* matrix, const Tile& tile, double* scratch) {
  constexpr int kChains = 6;
  static_assert(kTileRows % (kChains * kLanes) == 0);
  const int n = tile.n_cols;
  __builtin_memcpy(scratch, tile.values, sizeof(double) * n * kTileRows);
  for (int r = 0; r < tile.n_rows; r += kChains * kLanes) {
    for (int c = 0; c < n; ++c) {
      Doubles sums[kChains] = {};
      for (int d = 0; d < n; ++d) {
        const double *x = scratch + std::size_t(d) * kTileRows + r,
                     m = matrix[std::size_t(d) * n + c];
        PRIORSHIFT_UNROLL
        for (int v = 0; v < kChains; ++v) sums[v] += m * load(x + v * kLanes);
      }
      PRIORSHIFT_UNROLL
      for (int v = 0; v < kChains; ++v) store(tile.column(c) + r + v * kLanes, sums[v]);
    }
  }
}

// Calls visit(b, v) for each place in the register tile.
template <class Visit>
PRIORSHIFT_INLINE void for_block(Visit visit) {
  PRIORSHIFT_UNROLL
  for (int b = 0; b < kBasisBlock; ++b) {
    PRIORSHIFT_UNROLL
    for (int v = 0; v < kVectors; ++v) visit(b, v);
  }
}

// Overwrites kBasisBlock columns of `kernels`. Differences, as the expanded square would cancel.
PRIORSHIFT_INLINE void block_of_kernels(const float* centers, int n_dims, const float* rows,
                                        float* kernels) {
  Floats squared[kBasisBlock][kVectors] = {};
  for (int d = 0; d < n_dims; ++d, rows += kTileRows) {
    for_block([&](int b, int v) {
      const Floats difference = load(rows + v * kFloatLanes) - centers[b * n_dims + d];
      squared[b][v] += difference * difference;
    });
  }
  for_block([&](int b, int v) {
    store(kernels + b * kTileRows + v * kFloatLanes, exp2(-min(squared[b][v], splat(kFarthest))));
  });
}

// Adds to kBasisBlock columns of `sums`.
PRIORSHIFT_INLINE void add_block_of_sums(const float* coefficients, int n_sums, int n_centers,
                                         const float* kernels, float* sums) {
  Floats total[kBasisBlock][kVectors] = {};
  for (int i = 0; i < n_centers; ++i, coefficients += n_sums, kernels += kTileRows) {
    for_block(
        [&](int b, int v) { total[b][v] += coefficients[b] * load(kernels + v * kFloatLanes); });
  }
  for_block([&](int b, int v) {
    float* at = sums + b * kTileRows + v * kFloatLanes;
    store(at, load(at) + total[b][v]);
  });
}

void radial_basis(const Basis& basis, const Tile& tile, float* scratch) {
  const std::size_t n_dims = basis.n_dims, n_sums = basis.n_sums;
  float *rows = scratch, *sums = rows + n_dims * kTileRows, *kernels = sums + n_sums * kTileRows;
  __builtin_memset(scratch, 0, sizeof(float) * (n_dims + n_sums) * kTileRows);
  for (int d = 0; d < basis.n_dims; ++d) {
    for (int r = 0; r < tile.n_rows; r += kLanes) {
      store_narrowed(rows + std::size_t(d) * kTileRows + r, load(tile.column(d) + r) * basis.scale);
    }
  }

  for (int first = 0; first < basis.n_centers; first += kBasisRun) {
    const int count = min(kBasisRun, basis.n_centers - first);
    for (int r = 0; r < tile.n_rows; r += kStride) {
      for (int i = 0; i < count; i += kBasisBlock) {
        block_of_kernels(basis.centers + (first + i) * n_dims, basis.n_dims, rows + r,
                         kernels + i * kTileRows + r);
      }
      for (std::size_t c = 0; c < n_sums; c += kBasisBlock) {
        add_block_of_sums(basis.coefficients + first * n_sums + c, basis.n_sums, count, kernels + r,
                          sums + c * kTileRows + r);
      }
    }
  }

  for (int c = 0; c < basis.n_dims; ++c) {
    for (int r = 0; r < tile.n_rows; r += kLanes) {
      store(tile.column(c) + r, load_widened(sums + std::size_t(c) * kTileRows + r));
    }
  }
}

}  // namespace

const BasisKernels& compiled(For<BasisKernels, kIsa>) {
  static constexpr BasisKernels table{project, radial_basis};
  return table;
}

}  // namespace priorshift
