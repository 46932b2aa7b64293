// Reads the caller's rows into a tile, in place, whatever their type and layout.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/tile.hpp"
#include "simd/isa.hpp"

namespace priorshift {

// A borrowed float32 or float64 matrix. Strides are in bytes, and may be negative or zero.
struct Rows {
  const char* data;
  std::size_t n_rows;
  int n_cols;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t col_stride;
  bool is_float32;
};

struct LoadKernels {
  // Overwrites the tile's values with its n_rows rows from `first` on or, given indices, with rows
  // indices[first], indices[first + 1], ... Returns the first position that holds a NaN or an
  // infinity, or kAllValid.
  int (*load)(const Rows& rows, const std::int64_t* indices, std::size_t first, const Tile& tile);
};
PRIORSHIFT_COMPILED_PER_ISA(LoadKernels);

}  // namespace priorshift
