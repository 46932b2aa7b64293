#include "items/grouping.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/matrix.hpp"

namespace priorshift {
namespace {

template <class T, int kCols>
void scatter(const Rows rows, const std::int32_t* codes, std::vector<std::int64_t> next,
             void* out) {
  // Each group is a stream of writes, and there are too many for the hardware to follow.
  constexpr std::size_t kAhead = 24;
  const std::size_t n_cols = kCols ? kCols : rows.n_cols;
  T* sorted = static_cast<T*>(out);
  const char* row = rows.data;
  for (std::size_t i = 0; i < rows.n_rows; ++i, row += rows.row_stride) {
    if (i + kAhead < rows.n_rows) __builtin_prefetch(sorted + next[codes[i + kAhead]] * n_cols, 1);
    T* to = sorted + next[codes[i]]++ * n_cols;
    for (std::size_t c = 0; c < n_cols; ++c) {
      std::memcpy(to + c, row + std::ptrdiff_t(c) * rows.col_stride, sizeof(T));
    }
  }
}

}  // namespace

Grouping::Grouping(const std::int32_t* codes, std::size_t n_rows,
                   const std::vector<std::int64_t>& order)
    : codes_(codes), n_rows_(n_rows), starts_(order.size(), -1) {
  const std::size_t n_groups = order.size();
  std::vector<std::int64_t> counts(n_groups);
  for (std::size_t i = 0; i < n_rows; ++i) {
    require(std::size_t(codes[i]) < n_groups, "a code names no group");
    ++counts[codes[i]];
  }
  std::int64_t start = 0;
  for (std::int64_t code : order) {
    require(std::size_t(code) < n_groups && starts_[code] < 0,
            "the order must name each group once");
    starts_[code] = start;
    start += sizes_.emplace_back(counts[code]);
  }
}

bool Grouping::is_sorted() const {
  return std::is_sorted(codes_, codes_ + n_rows_,
                        [&](std::int32_t a, std::int32_t b) { return starts_[a] < starts_[b]; });
}

void Grouping::sort(const Rows& rows, void* sorted) const {
  require(rows.n_rows == n_rows_, "expected one code for each row");
  const auto narrow = rows.is_float32 ? scatter<float, 1> : scatter<double, 1>;
  const auto wide = rows.is_float32 ? scatter<float, 0> : scatter<double, 0>;
  (rows.n_cols == 1 ? narrow : wide)(rows, codes_, starts_, sorted);
}

}  // namespace priorshift
