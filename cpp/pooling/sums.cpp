// Poolings that average each column.
#include "kernels/sums.hpp"

#include <cmath>

#include "pooling/pooling.hpp"

namespace priorshift {
namespace {

class Mean final : public Pooling {
 public:
  explicit Mean(int width) : Pooling(width, width, width, 0.1 * width) {}

  void add(const Tile& tile, double* sums, void*) const override {
    kernels<SumKernels>().add_columns(tile, sums);
  }
};

// log(mean(exp(x))). Each column's sum is kept as a pair (shift, s) that stands for s * exp(shift).
class LogMeanExp final : public Pooling {
 public:
  explicit LogMeanExp(int width)
      : Pooling(width, 2 * width, width, 1.5 * width, sizeof(double) * width) {}

  void add(const Tile& tile, double* sums, void* scratch) const override {
    auto* log_sums = static_cast<double*>(scratch);
    kernels<SumKernels>().log_sum_exp(tile, log_sums);
    for (int c = 0; c < n_cols; ++c) {
      if (std::isfinite(log_sums[c])) add_pair(sums + 2 * c, log_sums[c], 1);
    }
  }

  void merge(double* sums, const double* other) const override {
    for (int i = 0; i < n_sums; i += 2) {
      if (other[i + 1] > 0) add_pair(sums + i, other[i], other[i + 1]);
    }
  }

  void finish(double* sums, double total_weight, double* features) const override {
    for (int c = 0; c < n_cols; ++c) {
      features[c] = sums[2 * c] + std::log(sums[2 * c + 1] / total_weight);
    }
  }

 private:
  static void add_pair(double* pair, double shift, double sum) {
    if (pair[1] > 0 && shift <= pair[0]) {
      pair[1] += sum * std::exp(shift - pair[0]);
    } else {
      pair[1] = sum + (pair[1] > 0 ? pair[1] * std::exp(pair[0] - shift) : 0);
      pair[0] = shift;
    }
  }
};

}  // namespace

PoolingPtr make_mean(int n_cols) { return std::make_shared<Mean>(n_cols); }
PoolingPtr make_log_mean_exp(int n_cols) { return std::make_shared<LogMeanExp>(n_cols); }

}  // namespace priorshift
