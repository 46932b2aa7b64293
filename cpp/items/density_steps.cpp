// Steps that give each item's log-density under every class.
#include <algorithm>
#include <utility>

#include "items/point_cloud.hpp"
#include "items/step.hpp"

namespace priorshift {
namespace {

// Gaussian kernel density estimates, without the kernel's constant factor.
template <class T>
class LogDensities final : public CloudStep<T> {
 public:
  LogDensities(const Matrix& points, const std::vector<int>& starts, double bandwidth)
      : CloudStep<T>(
            {points, starts, gaussian_scale(bandwidth), PointCloud<T>::Order::nearby_together}) {}

  int apply(const Tile& tile, void* scratch) const override {
    PointCloud<T>::cloud_kernels().log_densities(this->cloud_.view(), kReach, tile,
                                                 static_cast<T*>(scratch));
    return kAllValid;
  }

 private:
  // A point this far beyond the nearest one is lost in rounding when their kernels are added.
  static constexpr double kReach = std::numeric_limits<T>::digits + 5;
};

// Two piecewise cubics of the second column, on equal cells from `low` to `high`. A cell's row of
// coefficients holds pairs, from the cubic terms down, in the position within the cell.
class LineTable final : public Step {
 public:
  LineTable(double low, double high, Matrix coefficients)
      : low_(low),
        cells_per_unit_(coefficients.n_rows / (high - low)),
        coefficients_(std::move(coefficients)) {
    require(coefficients_.n_rows > 0 && coefficients_.n_cols == 8,
            "expected 8 coefficients a cell");
  }

  int width_after(int n_cols) const override {
    require(n_cols == 2, "expected two columns");
    return 2;
  }
  double cost_per_row(int) const override { return 3; }

  int apply(const Tile& tile, void*) const override {
    double *first = tile.column(0), *second = tile.column(1);
    const double last_cell = coefficients_.n_rows - 1, low = low_, cells_per_unit = cells_per_unit_;
    const double* table = coefficients_[0];
    for (int r = 0, n_rows = tile.n_rows; r < n_rows; ++r) {
      const double position = (second[r] - low) * cells_per_unit;
      const int cell = int(std::min(last_cell, std::max(0.0, position)));
      const double t = position - cell, *c = table + 8 * cell;
      const double at_first = ((c[0] * t + c[2]) * t + c[4]) * t + c[6];
      const double at_second = ((c[1] * t + c[3]) * t + c[5]) * t + c[7];
      first[r] = at_first;
      second[r] = at_second;
    }
    return kAllValid;
  }

 private:
  double low_, cells_per_unit_;
  Matrix coefficients_;
};

}  // namespace

StepPtr make_log_densities(const Matrix& points, const std::vector<int>& starts, double bandwidth,
                           bool float64) {
  if (float64) return std::make_shared<LogDensities<double>>(points, starts, bandwidth);
  return std::make_shared<LogDensities<float>>(points, starts, bandwidth);
}

StepPtr make_line_table(double low, double high, Matrix coefficients) {
  return std::make_shared<LineTable>(low, high, std::move(coefficients));
}

}  // namespace priorshift
