// The pooling that evaluates a bag's own kernel density at fixed points.
#include <cmath>

#include "items/point_cloud.hpp"
#include "pooling/pooling.hpp"

namespace priorshift {
namespace {

template <class T>
class DensityAt final : public Pooling {
 public:
  DensityAt(PointCloud<T> cloud, const Vector& log_gains)
      : Pooling(cloud.view().n_dims, cloud.view().n_leaves * kLeafPoints, length(log_gains),
                cloud.cost_per_row(), cloud.scratch_bytes()),
        cloud_(std::move(cloud)),
        gains_(n_sums) {
    for (int i = 0; i < n_features; ++i) gains_[i] = T(log_gains[i] / std::log(2.0));
  }

  void add(const Tile& tile, double* sums, void* scratch) const override {
    cloud_.cloud_kernels().add_kernel_sums(cloud_.view(), gains_.data(), tile,
                                           static_cast<T*>(scratch), sums);
  }

 private:
  PointCloud<T> cloud_;
  std::vector<T> gains_;
};

template <class T>
PoolingPtr make(const Matrix& points, const Vector& log_gains, double bandwidth) {
  return std::make_shared<DensityAt<T>>(
      PointCloud<T>(points, {0, points.n_rows}, gaussian_scale(bandwidth),
                    PointCloud<T>::Order::as_given),
      log_gains);
}

}  // namespace

PoolingPtr make_density_at(const Matrix& points, const Vector& log_gains, double bandwidth,
                           bool float64) {
  require(length(log_gains) == points.n_rows, "expected one gain for each point");
  return (float64 ? make<double> : make<float>)(points, log_gains, bandwidth);
}

}  // namespace priorshift
