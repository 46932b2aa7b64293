// A user's feature matrix, dense or sparse, read in place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "kernels/load.hpp"

namespace priorshift {

// The rows that one fit learns from.
using Sample = std::vector<std::uint32_t>;

// Everything is borrowed. Sparse row r holds entries starts[r] to starts[r + 1], by rising column.
struct Features {
  Rows dense;  // If the matrix is sparse, only the shape is set.
  const std::int64_t* starts = nullptr;
  const std::int32_t* columns = nullptr;
  const double* values = nullptr;

  bool is_sparse() const { return starts != nullptr; }
  std::size_t n_rows() const { return dense.n_rows; }
  int n_cols() const { return dense.n_cols; }
  double entries_per_row() const {
    return is_sparse() ? starts[n_rows()] / (n_rows() + 1.0) : n_cols();
  }

  // Calls visit(column, value) for each stored entry of the row.
  template <class Visit>
  void for_row(std::size_t row, Visit visit) const {
    if (is_sparse()) {
      for (auto k = starts[row]; k < starts[row + 1]; ++k) visit(columns[k], values[k]);
    } else if (dense.is_float32) {
      for_dense_row<float>(row, visit);
    } else {
      for_dense_row<double>(row, visit);
    }
  }

  // Adds in the order of the columns, so that every layout of a matrix rounds alike.
  double dot(std::size_t row, const double* weights) const {
    double sum = 0;
    for_row(row, [&](int column, double value) { sum += value * weights[column]; });
    return sum;
  }

 private:
  template <class T, class Visit>
  void for_dense_row(std::size_t row, Visit visit) const {
    const char* cell = dense.data + std::ptrdiff_t(row) * dense.row_stride;
    for (int column = 0; column < dense.n_cols; ++column) {
      T value;  // NumPy does not promise alignment.
      std::memcpy(&value, cell + column * dense.col_stride, sizeof value);
      visit(column, double(value));
    }
  }
};

}  // namespace priorshift
