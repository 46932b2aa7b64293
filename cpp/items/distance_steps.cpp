// Steps that give each item's mean distance to every class's points.
#include <algorithm>
#include <utility>

#include "items/point_cloud.hpp"
#include "items/sorted_edges.hpp"
#include "items/step.hpp"

namespace priorshift {
namespace {

// The Manhattan distance is a sum over coordinates, and the mean of |x - s| over sorted values s
// is linear in x between neighbours. So one search replaces a pass over all the points.
class ManhattanDistances final : public Step {
 public:
  ManhattanDistances(const Matrix& points, const std::vector<int>& starts)
      : n_dims_(points.n_cols), n_classes_(length(starts) - 1) {
    require_runs(starts, points.n_rows);
    for (int j = 0; j < n_classes_; ++j) {
      for (int d = 0; d < n_dims_; ++d) {
        Vector values;
        for (int i = starts[j]; i < starts[j + 1]; ++i) values.push_back(points[i][d]);
        coordinates_.emplace_back(std::move(values));
      }
    }
  }

  int width_after(int n_cols) const override {
    require(n_cols == n_dims_, "rows and points differ in width");
    return n_classes_;
  }
  double cost_per_row(int) const override { return 8.0 * n_dims_ * n_classes_; }
  std::size_t scratch_bytes() const override { return sizeof(double) * kTileRows * n_classes_; }

  int apply(const Tile& tile, void* scratch) const override {
    auto* means = static_cast<double*>(scratch);
    std::fill_n(means, kTileRows * n_classes_, 0.0);
    for (int j = 0; j < n_classes_; ++j) {
      for (int d = 0; d < n_dims_; ++d) {
        coordinates_[j * n_dims_ + d].add_means(tile.column(d), tile.n_rows, means + j * kTileRows);
      }
    }
    std::copy_n(means, kTileRows * n_classes_, tile.values);
    return kAllValid;
  }

 private:
  // One coordinate of one class.
  class Coordinate {
   public:
    explicit Coordinate(Vector values)
        : sorted_(std::move(values)), intercepts_(sorted_.size() + 1) {
      const int n = sorted_.size();
      const double* s = sorted_.view().values;
      center_ = s[n / 2];
      for (int k = 0; k < n; ++k) intercepts_[0] += (s[k] - center_) / n;
      for (int k = 0; k < n; ++k) intercepts_[k + 1] = intercepts_[k] - 2 * (s[k] - center_) / n;
    }

    void add_means(const double* x, int n_rows, double* means) const {
      std::int32_t ranks[kTileRows];
      kernels<HistogramKernels>().rank(sorted_.view(), x, n_rows, ranks);
      const double slope_per_rank = 2.0 / sorted_.size();
      for (int r = 0; r < n_rows; ++r) {
        means[r] += (ranks[r] * slope_per_rank - 1) * (x[r] - center_) + intercepts_[ranks[r]];
      }
    }

   private:
    SortedEdges sorted_;
    Vector intercepts_;
    double center_;
  };

  int n_dims_, n_classes_;
  std::vector<Coordinate> coordinates_;
};

class EuclideanDistances final : public CloudStep<double> {
 public:
  EuclideanDistances(const Matrix& points, const std::vector<int>& starts)
      : CloudStep({points, starts, unit_scale(points), PointCloud<double>::Order::as_given}) {}

  int apply(const Tile& tile, void* scratch) const override {
    cloud_.cloud_kernels().mean_distances(cloud_.view(), tile, static_cast<double*>(scratch));
    return kAllValid;
  }

 private:
  // Keeps real points well short of the filling ones, whatever the features' units.
  static double unit_scale(const Matrix& points) {
    double largest = 1;
    for (double value : points.values) largest = std::max(largest, std::abs(value));
    return 1 / largest;
  }
};

}  // namespace

StepPtr make_manhattan_distances(const Matrix& points, const std::vector<int>& starts) {
  return std::make_shared<ManhattanDistances>(points, starts);
}

StepPtr make_euclidean_distances(const Matrix& points, const std::vector<int>& starts) {
  return std::make_shared<EuclideanDistances>(points, starts);
}

}  // namespace priorshift
