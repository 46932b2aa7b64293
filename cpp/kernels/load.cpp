#include "kernels/load.hpp"

#include <utility>

#include "simd/vector.hpp"

namespace priorshift {
namespace {

constexpr std::ptrdiff_t kCacheLine = 64;
constexpr std::ptrdiff_t kPrefetchBytes = 2048;

template <class T, int... kLane>
PRIORSHIFT_INLINE Doubles gather(const char* const* starts, std::ptrdiff_t offset,
                                 std::integer_sequence<int, kLane...>) {
  return widen(Narrow<T>{load_as<T>(starts[kLane] + offset)...});
}

int first_non_finite(const Tile& tile) {
  for (int r = 0; r < tile.n_rows; ++r) {
    for (int c = 0; c < tile.n_cols; ++c) {
      if (!__builtin_isfinite(tile.column(c)[r])) return r;
    }
  }
  return kAllValid;
}

// kCols is the column count where it is small enough for unrolling to matter, and otherwise zero.
// `ahead` is where to prefetch, relative to a row; zero turns that off.
template <class T, int kCols, class RowStart>
int transpose(const Rows& rows, const Tile& tile, std::ptrdiff_t ahead, RowStart row_start) {
  const int n_cols = kCols ? kCols : rows.n_cols, n_rows = tile.n_rows;
  const std::ptrdiff_t col_stride = rows.col_stride;
  const std::ptrdiff_t span = ahead ? kLanes * rows.row_stride : 0;
  double* const values = tile.values;

  // A NaN or an infinity survives in a sum. So may an overflow, which the second look clears.
  Doubles total{};
  const auto copy = [&](int r, auto row_of_lane) __attribute__((always_inline)) {
    const char* starts[kLanes];
    PRIORSHIFT_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) starts[lane] = row_start(row_of_lane(r + lane));
    Doubles sum{};
    for (int c = 0; c < n_cols; ++c) {
      const Doubles x =
          gather<T>(starts, c * col_stride, std::make_integer_sequence<int, kLanes>{});
      store(values + std::size_t(c) * kTileRows + r, x);
      sum = c == 0 && kCols ? x : sum + x;
    }
    total += sum;
    // Walking several wide rows at once defeats the hardware's own prefetcher.
    if constexpr (kCols == 0) {
      for (std::ptrdiff_t at = 0; at < span; at += kCacheLine) {
        __builtin_prefetch(starts[0] + ahead + at);
      }
    }
  };
  int r = 0;
  for (; r + kLanes <= n_rows; r += kLanes) copy(r, [](int row) { return row; });
  if (r < n_rows) copy(r, [&](int row) { return min(row, n_rows - 1); });
  return __builtin_isfinite(sum_of(total)) ? kAllValid : first_non_finite(tile);
}

template <class T, int kCols>
int load_columns(const Rows& rows, const std::int64_t* indices, std::size_t first,
                 const Tile& tile) {
  const std::ptrdiff_t stride = rows.row_stride;
  if (indices) {
    return transpose<T, kCols>(
        rows, tile, 0,
        [data = rows.data, at = indices + first, stride](int r) { return data + at[r] * stride; });
  }
  const char* start = rows.data + std::ptrdiff_t(first) * stride;
  const bool dense = stride == rows.n_cols * std::ptrdiff_t(sizeof(T));
  return transpose<T, kCols>(rows, tile, dense ? max(kPrefetchBytes, kLanes * stride) : 0,
                             [=](int r) { return start + r * stride; });
}

template <class T>
int load_type(const Rows& rows, const std::int64_t* indices, std::size_t first, const Tile& tile) {
  if (rows.n_cols == 1) return load_columns<T, 1>(rows, indices, first, tile);
  if (rows.n_cols == 2) return load_columns<T, 2>(rows, indices, first, tile);
  return load_columns<T, 0>(rows, indices, first, tile);
}

int load_tile(const Rows& rows, const std::int64_t* indices, std::size_t first, const Tile& tile) {
  return rows.is_float32 ? load_type<float>(rows, indices, first, tile)
                         : load_type<double>(rows, indices, first, tile);
}

}  // namespace

const LoadKernels& compiled(For<LoadKernels, kIsa>) {
  static constexpr LoadKernels table{load_tile};
  return table;
}

}  // namespace priorshift
