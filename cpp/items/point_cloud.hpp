// Packs points into the leaves that the KDE kernels read.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include "items/step.hpp"
#include "kernels/kde.hpp"
#include "runtime/buffer.hpp"
#include "runtime/matrix.hpp"

namespace priorshift {

// The scale at which 2^-(squared distance) is a Gaussian kernel of this bandwidth.
inline double gaussian_scale(double bandwidth) {
  require(bandwidth > 0 && std::isfinite(bandwidth), "the bandwidth must be positive");
  return 1 / (bandwidth * std::sqrt(2 * std::log(2.0)));
}

template <class T>
class PointCloud {
 public:
  enum class Order { as_given, nearby_together };

  // Group g is rows starts[g] to starts[g + 1] of `points`.
  PointCloud(const Matrix& points, const std::vector<int>& starts, double scale, Order order)
      : center_(points.n_cols), first_leaf_{0} {
    require_runs(starts, points.n_rows);
    require(points.n_cols > 0, "points need at least one coordinate");
    for (int i = 0; i < points.n_rows; ++i) {
      for (int d = 0; d < points.n_cols; ++d) center_[d] += points[i][d] / points.n_rows;
    }
    for (int g = 0; g + 1 < length(starts); ++g) {
      sizes_.push_back(starts[g + 1] - starts[g]);
      first_leaf_.push_back(first_leaf_.back() + n_leaves_for(sizes_.back()));
    }
    const std::size_t n_coordinates = std::size_t(first_leaf_.back()) * points.n_cols;
    view_ = {points_.reserve(n_coordinates * kLeafPoints),
             boxes_.reserve(n_coordinates * 2),
             first_leaf_.data(),
             sizes_.data(),
             center_.data(),
             scale,
             points.n_cols,
             length(sizes_),
             first_leaf_.back()};

    std::vector<int> rows(points.n_rows);
    std::iota(rows.begin(), rows.end(), 0);
    for (int g = 0; g < view_.n_groups; ++g) {
      int* group = rows.data() + starts[g];
      if (order == Order::nearby_together) split(points, group, sizes_[g]);
      for (int at = 0; at < sizes_[g]; at += kLeafPoints) {
        pack(points, group + at, std::min(kLeafPoints, sizes_[g] - at),
             first_leaf_[g] + at / kLeafPoints);
      }
    }
  }

  const Cloud<T>& view() const { return view_; }

  static const CloudKernels<T>& cloud_kernels() {
    if constexpr (std::is_same_v<T, float>) {
      return kernels<KdeKernels>().float32;
    } else {
      return kernels<KdeKernels>().float64;
    }
  }

  std::size_t scratch_bytes() const {
    return sizeof(T) * kTileRows * (std::size_t(view_.n_dims) + view_.n_leaves);
  }

  double cost_per_row() const {
    return 0.006 * sizeof(T) * (view_.n_dims + 10) * kLeafPoints * view_.n_leaves;
  }

 private:
  static int n_leaves_for(int n_points) { return (n_points + kLeafPoints - 1) / kLeafPoints; }

  // Orders rows as the leaves of a k-d tree: halve along the widest dimension, and again.
  static void split(const Matrix& points, int* rows, int count) {
    if (count <= kLeafPoints) return;
    Vector low(points[rows[0]], points[rows[0]] + points.n_cols), high = low;
    for (int i = 1; i < count; ++i) {
      for (int d = 0; d < points.n_cols; ++d) {
        low[d] = std::min(low[d], points[rows[i]][d]);
        high[d] = std::max(high[d], points[rows[i]][d]);
      }
    }
    int widest = 0;
    for (int d = 1; d < points.n_cols; ++d) {
      if (high[d] - low[d] > high[widest] - low[widest]) widest = d;
    }
    const int half = n_leaves_for(count) / 2 * kLeafPoints;
    std::nth_element(rows, rows + half, rows + count,
                     [&](int a, int b) { return points[a][widest] < points[b][widest]; });
    split(points, rows, half);
    split(points, rows + half, count - half);
  }

  void pack(const Matrix& points, const int* rows, int count, int leaf) {
    for (int d = 0; d < points.n_cols; ++d) {
      const std::size_t at = std::size_t(leaf) * points.n_cols + d;
      T* coordinates = points_.data() + at * kLeafPoints;
      for (int i = 0; i < count; ++i) {
        coordinates[i] = T((points[rows[i]][d] - center_[d]) * view_.scale);
      }
      std::fill(coordinates + count, coordinates + kLeafPoints, T(d == 0 ? kFarAway : 0));
      boxes_.data()[2 * at] = *std::min_element(coordinates, coordinates + count);
      boxes_.data()[2 * at + 1] = *std::max_element(coordinates, coordinates + count);
    }
  }

  Vector center_;
  std::vector<int> first_leaf_, sizes_;
  Buffer<T> points_, boxes_;
  Cloud<T> view_;
};

// A step that holds each row against a cloud, and gives one column for each of its groups.
template <class T>
class CloudStep : public Step {
 public:
  int width_after(int n_cols) const override {
    require(n_cols == cloud_.view().n_dims, "rows and points differ in width");
    return cloud_.view().n_groups;
  }
  double cost_per_row(int) const override { return cloud_.cost_per_row(); }
  std::size_t scratch_bytes() const override { return cloud_.scratch_bytes(); }

 protected:
  explicit CloudStep(PointCloud<T> cloud) : cloud_(std::move(cloud)) {}

  const PointCloud<T> cloud_;
};

}  // namespace priorshift
