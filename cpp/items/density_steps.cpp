// Steps that give each item's log-density under every class.
#include <utility>

#include "items/point_cloud.hpp"
#include "items/step.hpp"
#include "kernels/line.hpp"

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

// Two piecewise cubics of the second column, on equal cells from `low` to `high`.
class LineTable final : public Step {
 public:
  LineTable(double low, double high, Matrix coefficients)
      : cells_{low, coefficients.n_rows / (high - low), coefficients.n_rows},
        coefficients_(std::move(coefficients)) {
    require(coefficients_.n_rows > 0 && coefficients_.n_cols == 8,
            "expected 8 coefficients a cell");
  }

  int width_after(int n_cols) const override {
    require(n_cols == 2, "expected two columns");
    return 2;
  }
  double cost_per_row(int) const override { return 1.5; }

  int apply(const Tile& tile, void*) const override {
    kernels<LineKernels>().cubics(cells_, coefficients_[0], tile);
    return kAllValid;
  }

 private:
  Cells cells_;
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
