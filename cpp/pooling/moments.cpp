// A histogram that also keeps each bin's first three moments, from which a two-point Gaussian
// quadrature can stand in for the bin's items.
#include <algorithm>

#include "pooling/pooling.hpp"

namespace priorshift {
namespace {

constexpr int kMoments = 4;

class BinMoments final : public Pooling {
 public:
  BinMoments(double low, double high, int n_bins)
      : Pooling(2, kMoments * n_bins, kMoments * n_bins, 2),
        low_(low),
        bins_per_unit_(n_bins / (high - low)),
        n_bins_(n_bins) {}

  void add(const Tile& tile, double* sums, void*) const override {
    int bins[kTileRows];
    double offsets[kTileRows];
    const double* x = tile.column(1);
    const double low = low_, bins_per_unit = bins_per_unit_, end = n_bins_ * (1 - 1e-15);
    const int n_rows = tile.n_rows;
    for (int r = 0; r < n_rows; ++r) {
      const double position = std::min(end, std::max(0.0, (x[r] - low) * bins_per_unit));
      bins[r] = int(position);
      offsets[r] = position - bins[r];
    }
    for (int r = 0; r < n_rows; ++r) {
      const double d = offsets[r], w = tile.weights[r];
      const double terms[kMoments] = {w, w * d, w * (d * d), w * d * (d * d)};
      for (int k = 0; k < kMoments; ++k) sums[kMoments * bins[r] + k] += terms[k];
    }
  }

 private:
  double low_, bins_per_unit_;
  int n_bins_;
};

}  // namespace

PoolingPtr make_bin_moments(double low, double high, int n_bins) {
  require(n_bins > 0 && n_bins <= 1 << 20, "the number of bins is out of range");
  return std::make_shared<BinMoments>(low, high, n_bins);
}

}  // namespace priorshift
