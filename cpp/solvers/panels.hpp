// A matrix with one column for each class, stored as the mixture kernels read it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "kernels/mixture.hpp"
#include "runtime/buffer.hpp"
#include "runtime/matrix.hpp"
#include "runtime/parallel.hpp"

namespace priorshift {

template <class T>
class Panels {
 public:
  Panels() = default;

  // Copies rows `first` to `last`, raising values to `floor`, which also fills the last panel.
  Panels(const Matrix& matrix, int first, int last, double floor) {
    resize(last - first, matrix.n_cols);
    std::fill_n(data(0), count() * kTileRows * n_classes_, std::max(floor, 0.0));
    for (int i = 0; i < last - first; ++i) {
      for (int j = 0; j < n_classes_; ++j) at(i, j) = std::max(floor, matrix[first + i][j]);
    }
  }

  // Leaves the values uninitialised.
  void resize(std::size_t n_rows, int n_classes) {
    n_rows_ = n_rows;
    n_classes_ = n_classes;
    values_.reserve(count() * kTileRows * n_classes);
  }

  std::size_t count() const { return ceil_div(n_rows_, kTileRows); }
  T* data(std::size_t panel) const { return values_.data() + panel * kTileRows * n_classes_; }
  T& at(int row, int j) { return data(row / kTileRows)[j * kTileRows + row % kTileRows]; }

  // Strip s begins at row s * kStripRows.
  std::size_t n_strips() const { return ceil_div(n_rows_, kStripRows); }
  Strip<T> strip(std::size_t s) const {
    const std::size_t rows = std::min<std::size_t>(kStripRows, n_rows_ - s * kStripRows);
    return {values_.data() + s * kStripRows * n_classes_, int(rows), n_classes_};
  }

 private:
  Buffer<T> values_;
  std::size_t n_rows_ = 0;
  int n_classes_ = 0;
};

inline ActiveClasses active_classes(const std::vector<int>& classes, Buffer<double>& scratch) {
  return {classes.data(), int(classes.size()), scratch.reserve((classes.size() + 3) * kStripRows)};
}

}  // namespace priorshift
