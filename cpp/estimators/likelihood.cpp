// The maximum-likelihood mixture: the limit of EM (Saerens et al., 2002), reached by Newton steps.
#include <type_traits>
#include <utility>

#include "estimators/estimator.hpp"
#include "items/schedule.hpp"
#include "solvers/interval_newton.hpp"
#include "solvers/panels.hpp"
#include "solvers/simplex.hpp"
#include "solvers/simplex_newton.hpp"

namespace priorshift {
namespace {

// A bag with more likelihoods than this keeps them in float32. Its passes are bound by memory, and
// the rounding is far below its sampling error.
constexpr std::size_t kMostFloat64Values = 1 << 18;

// A bag of at least kLeastTilesToThin tiles starts from the answer for every kThinning-th tile.
constexpr std::size_t kLeastTilesToThin = 256, kThinning = 16;
// Its Hessians come from those tiles too, unless this many steps have not been enough.
constexpr int kSampledHessians = 8;

// EM steps cost a fraction of a Newton step, and far from the optimum they gain about as much.
constexpr int kColdEmSteps = 4;

// The share of a start that is spread over all the classes.
constexpr double kRevival = 1e-4;

// Solves one bag after another, keeping its likelihoods as T.
template <class T>
class BagLikelihood final : Objective {
 public:
  BagLikelihood(const Items& items, Items::Reader& reader, SimplexNewton* newton,
                const Context& context)
      : items_(items),
        reader_(reader),
        newton_(newton),
        context_(context),
        n_(items.width()),
        kernels_(likelihood_kernels()) {}

  Status maximize(Bag bag, double* p) {
    store(bag);
    return maximize_thinned(1, p);
  }

 private:
  static const LikelihoodKernels<T>& likelihood_kernels() {
    if constexpr (std::is_same_v<T, float>) {
      return kernels<MixtureKernels>().float32;
    } else {
      return kernels<MixtureKernels>().float64;
    }
  }

  // Without a simplex solver there are two classes, and one pole stands for each item.
  bool uses_poles() const { return newton_ == nullptr; }

  void store(Bag bag) {
    panels_.resize(bag.size, uses_poles() ? 1 : n_);
    if (items_.weighted()) weights_.reserve(panels_.count() * kTileRows);
    const auto pack = uses_poles() ? kernels_.pack_poles : kernels_.pack;
    const auto store_tiles = [&](Items::Reader& reader, std::size_t first, std::size_t last) {
      for (std::size_t t = first; t < last; ++t) {
        const Tile tile = reader.read(bag, t);
        pack(tile, panels_.data(t));
        if (items_.weighted())
          std::copy_n(tile.weights, kTileRows, weights_.data() + t * kTileRows);
      }
    };
    parallel_ranges(panels_.count(), (items_.cost_per_row() + 0.3 * n_) * kTileRows, context_,
                    [&](std::size_t first, std::size_t last) {
                      if (context_.n_threads == 1 || last - first == panels_.count()) {
                        return store_tiles(reader_, first, last);
                      }
                      Items::Reader own(items_);
                      store_tiles(own, first, last);
                    });
  }

  const double* weights(std::size_t t) const {
    return items_.weighted() ? weights_.data() + t * kTileRows : unit_weights(panels_[t].n_rows);
  }

  // Overwrites `sums` with the total of add(tile, part) over every stride-th tile.
  template <class Add>
  void sum_tiles(std::size_t stride, double cost_per_row, double* sums, std::size_t width,
                 Add add) const {
    parallel_sum(ceil_div(panels_.count(), stride), cost_per_row * kTileRows, context_, sums, width,
                 [&](std::size_t first, std::size_t last, double* part) {
                   for (std::size_t i = first; i < last; ++i) add(i * stride, part);
                 });
  }

  // Uses every stride-th tile.
  Status maximize_thinned(std::size_t stride, double* p) {
    const bool warm = panels_.count() / stride >= kLeastTilesToThin;
    make_uniform(p, n_);
    if (warm) maximize_thinned(stride * kThinning, p);
    // A class that the thinned bag did without may be needed now, and EM cannot move a zero.
    for (int j = 0; j < n_; ++j) p[j] = (1 - kRevival) * p[j] + kRevival / n_;

    stride_ = stride;
    exact_ = false;
    sampled_hessians_left_ = warm ? kSampledHessians : 0;
    total_weight_ = 0;
    for (std::size_t t = 0; t < panels_.count(); t += stride) {
      const int n_rows = panels_[t].n_rows;
      total_weight_ +=
          items_.weighted() ? std::accumulate(weights(t), weights(t) + n_rows, 0.0) : n_rows;
    }
    if (total_weight_ == 0) return Status::not_identifiable;

    if (uses_poles()) {
      const Share share = minimize_on_interval([this](double a) { return slope(a); }, p[1]);
      set_two_shares(p, 1, share.value);
      return share.status;
    }
    const bool all_present = *std::min_element(p, p + n_) > 2 * kRevival / n_;
    for (int step = !warm ? kColdEmSteps : all_present ? 0 : 1; step > 0; --step) {
      sum_ratios(p);
      for (int j = 0; j < n_; ++j) p[j] *= sums_[j] / total_weight_;
    }
    const Status status = newton_->minimize(*this, p, stride == 1 ? SimplexNewton::kExact : 1e-5);
    normalize(p, n_);
    return status;
  }

  Slope slope(double a) const {
    double sums[2];
    sum_tiles(stride_, 0.5, sums, 2, [&](std::size_t t, double* part) {
      kernels_.add_pole_sums(panels_.data(t), weights(t), panels_[t].n_rows, a, part);
    });
    return {-sums[0] / total_weight_, sums[1] / total_weight_};
  }

  void sum_ratios(const double* p) {
    sums_.resize(2 * n_ + 1);
    const auto add = sampled_hessians_left_ ? kernels_.add_ratios_and_squares : kernels_.add_ratios;
    sum_tiles(stride_, 2 + 0.2 * n_, sums_.data(), sums_.size(),
              [&](std::size_t t, double* part) { add(panels_[t], weights(t), p, part); });
  }

  double evaluate(const double* p, double* gradient) override {
    sum_ratios(p);
    for (int j = 0; j < n_; ++j) gradient[j] = -sums_[j] / total_weight_;
    return -sums_[n_] / total_weight_;
  }

  void hessian(const double* p, const std::vector<int>& classes, bool, double* lower) override {
    const int count = length(classes);
    const bool sampled = sampled_hessians_left_ > 0;
    sampled_hessians_left_ -= sampled;
    const auto add = exact_ ? kernels_.add_information : kernels_.add_rough_information;
    sum_tiles(stride_ * (sampled ? kThinning : 1), 2 + 0.2 * n_ + 0.02 * count * count, lower,
              count * count, [&](std::size_t t, double* part) {
                thread_local Buffer<double> scratch;
                add(panels_[t], weights(t), p, active_classes(classes, scratch), part);
              });

    scales_.resize(count);
    for (int a = 0; a < count; ++a) {
      // A sample gives the correlations; it may miss a rare class, so the diagonal is the bag's.
      const double to_whole = sampled ? sums_[n_ + 1 + classes[a]] / lower[a * count + a] : 1;
      // A rare class's mean likelihood ratio falls like 1 / (p + c), which a tangent follows badly.
      // Dividing its curvature by that ratio makes the step exact for such a curve, and changes
      // nothing at the optimum, where (without a penalty) the ratio is one.
      const double ratio =
          newton_->is_penalized() ? 1 : std::clamp(sums_[classes[a]] / total_weight_, 0.25, 100.0);
      scales_[a] = std::sqrt(to_whole / (ratio * total_weight_));
      for (int b = 0; b <= a; ++b) lower[a * count + b] *= scales_[a] * scales_[b];
    }
  }

  bool sharpen() override {
    sampled_hessians_left_ = 0;
    return !std::exchange(exact_, true);
  }

  const Items& items_;
  Items::Reader& reader_;
  SimplexNewton* const newton_;
  const Context& context_;
  const int n_;
  const LikelihoodKernels<T>& kernels_;

  Panels<T> panels_;
  Buffer<double> weights_;
  Vector sums_;  // of the last evaluation
  Vector scales_;
  std::size_t stride_ = 1;
  double total_weight_ = 0;
  bool exact_ = false;
  int sampled_hessians_left_ = 0;
};

class Likelihood final : public Estimator {
 public:
  Likelihood(Steps steps, int n, Matrix penalty)
      : Estimator(std::move(steps), n), penalty_(std::move(penalty)) {
    require(n >= 2, "expected two or more classes");
    require_penalty(penalty_, n);
  }

 private:
  void estimate_items(const Items& items, const Context& context, Answers answers) const override {
    const double n = n_classes;
    require(items.width() == n_classes, "expected one likelihood for each class");
    const bool on_interval = n_classes == 2 && penalty_.empty();
    const double solve_cost_per_row = on_interval ? 3 : 20 + 2 * n + 0.1 * n * n;
    for_bags(items, items.cost_per_row() + solve_cost_per_row, 100 + n * n * n, context,
             [&](std::size_t first, std::size_t last, const Context& inside) {
               Items::Reader reader(items);
               const auto newton =
                   on_interval ? nullptr : std::make_unique<SimplexNewton>(n_classes, penalty_);
               BagLikelihood<double> small(items, reader, newton.get(), inside);
               BagLikelihood<float> large(items, reader, newton.get(), inside);
               for (std::size_t b = first; b < last; ++b) {
                 const Bag bag = items.bag(b);
                 double* p = answers.shares + b * n_classes;
                 answers.status[b] = bag.size * n_classes <= kMostFloat64Values
                                         ? small.maximize(bag, p)
                                         : large.maximize(bag, p);
               }
             });
  }

  Matrix penalty_;
};

}  // namespace

EstimatorPtr make_likelihood(Steps steps, int n_classes, Matrix penalty) {
  return std::make_shared<Likelihood>(std::move(steps), n_classes, std::move(penalty));
}

}  // namespace priorshift
