// The maximum-likelihood mixture: the limit of EM (Saerens et al., 2002), reached by Newton steps.
#include <type_traits>
#include <utility>

#include "estimators/estimator.hpp"
#include "items/schedule.hpp"
#include "solvers/interval_newton.hpp"
#include "solvers/panels.hpp"
#include "solvers/simplex.hpp"
#include "solvers/simplex_newton.hpp"
#include "solvers/spectral_em.hpp"

namespace priorshift {
namespace {

static_assert(kStripRows <= kMostUnitWeights);

// A bag with more likelihoods than this keeps them only in float32. Its passes are bound by memory,
// and the rounding is far below its sampling error.
constexpr std::size_t kMostFloat64Values = 1 << 18;

// A bag of at least kLeastStripsToThin strips starts from the answer for every kThinning-th strip.
constexpr std::size_t kLeastStripsToThin = 64, kThinning = 16;

// The share of a start that is spread over all the classes.
constexpr double kRevival = 1e-4;

// From about this far below the maximum, one Hessian is enough.
constexpr double kNearMaximum = 1e-8;

// How many of a large bag's Hessians may borrow the correlations of an earlier one.
constexpr int kBorrowedHessians = 5;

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
        kernels_(likelihood_kernels()),
        rough_kernels_(kernels<MixtureKernels>().rough),
        em_(newton ? n_ : 0) {}

  Status maximize(Bag bag, double* p) {
    store(bag);
    return maximize_thinned(1, p);
  }

 private:
  static constexpr bool kIsFloat32 = std::is_same_v<T, float>;

  static const LikelihoodKernels<T>& likelihood_kernels() {
    if constexpr (kIsFloat32) {
      return kernels<MixtureKernels>().float32;
    } else {
      return kernels<MixtureKernels>().float64;
    }
  }

  const Panels<float>& rough_panels() const {
    if constexpr (kIsFloat32) {
      return panels_;
    } else {
      return float32_copy_;
    }
  }

  // Without a simplex solver there are two classes, and one pole stands for each item.
  bool uses_poles() const { return newton_ == nullptr; }

  void store(Bag bag) {
    const bool copies = !kIsFloat32 && !uses_poles();
    panels_.resize(bag.size, uses_poles() ? 1 : n_);
    if (copies) float32_copy_.resize(bag.size, n_);
    if (items_.weighted()) weights_.reserve(panels_.count() * kTileRows);
    const auto pack = uses_poles() ? kernels_.pack_poles : kernels_.pack;
    const auto store_tiles = [&](Items::Reader& reader, std::size_t first, std::size_t last) {
      for (std::size_t t = first; t < last; ++t) {
        const Tile tile = reader.read(bag, t);
        pack(tile, panels_.data(t));
        if (copies) kernels<MixtureKernels>().float32.pack(tile, float32_copy_.data(t));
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

  const double* weights(std::size_t s) const {
    return items_.weighted() ? weights_.data() + s * kStripRows
                             : unit_weights(panels_.strip(s).n_rows);
  }

  // Overwrites `sums` with the total of add(strip, part) over every stride_-th strip.
  template <class Add>
  void sum_strips(double cost_per_row, double* sums, std::size_t width, Add add) const {
    parallel_sum(ceil_div(panels_.n_strips(), stride_), cost_per_row * kStripRows, context_, sums,
                 width, [&](std::size_t first, std::size_t last, double* part) {
                   for (std::size_t i = first; i < last; ++i) add(i * stride_, part);
                 });
  }

  void weigh() {
    total_weight_ = 0;
    least_weight_ = 1;
    for (std::size_t s = 0; s < panels_.n_strips(); s += stride_) {
      const int n_rows = panels_.strip(s).n_rows;
      if (!items_.weighted()) {
        total_weight_ += n_rows;
        continue;
      }
      for (const double *w = weights(s), *end = w + n_rows; w < end; ++w) {
        total_weight_ += *w;
        least_weight_ = std::min(least_weight_, *w > 0 ? *w : 1);
      }
    }
  }

  // Uses every stride-th strip.
  Status maximize_thinned(std::size_t stride, double* p) {
    const bool warm = panels_.n_strips() / stride >= kLeastStripsToThin;
    make_uniform(p, n_);
    if (warm) maximize_thinned(stride * kThinning, p);
    // A class that the thinned bag did without may be needed now, and EM cannot move a zero.
    for (int j = 0; j < n_; ++j) p[j] = (1 - kRevival) * p[j] + kRevival / n_;

    stride_ = stride;
    exact_ = false;
    hessian_classes_.clear();
    weigh();
    if (total_weight_ == 0) return Status::not_identifiable;

    if (uses_poles()) {
      const Share share = minimize_on_interval([this](double a) { return slope(a); }, p[1]);
      set_two_shares(p, 1, share.value);
      return share.status;
    }
    // From main memory, an EM step costs as much as one of Newton's. And it ignores a penalty.
    if (!warm) {
      approach(p, newton_->is_penalized() ? 3 : std::min(4 + n_ / 2, 40));
    } else if (*std::min_element(p, p + n_) < 2 * kRevival / n_) {
      approach(p, 1);
    }
    const Status status = newton_->minimize(*this, p, stride == 1 ? SimplexNewton::kExact : 1e-5);
    normalize(p, n_);
    return status;
  }

  Slope slope(double a) const {
    double sums[2];
    sum_strips(0.5, sums, 2, [&](std::size_t s, double* part) {
      const Strip<T> poles = panels_.strip(s);
      kernels_.add_pole_sums(poles.values, weights(s), poles.n_rows, a, part);
    });
    return {-sums[0] / total_weight_, sums[1] / total_weight_};
  }

  // Takes EM steps, and drops the classes on their way out: with few rows or many classes they are
  // most of the Hessian. All of them together explain less than half of any item.
  void approach(double* p, int max_passes) {
    const double* ratios = em_.approach([this](const double* at) { return rough_ratios(at); }, p,
                                        kNearMaximum, max_passes);
    const double negligible =
        newton_->is_penalized() ? 0 : least_weight_ / (2 * n_ * total_weight_);
    for (int j = 0; j < n_; ++j) {
      p[j] *= ratios[j];
      if (ratios[j] < 0.99 && p[j] < negligible) p[j] = 0;
    }
    normalize(p, n_);
  }

  const float* rough_shares(const double* p) {
    rough_shares_.resize(n_);
    for (int j = 0; j < n_; ++j) rough_shares_[j] = float(p[j] * RoughKernels::kShareScale);
    return rough_shares_.data();
  }

  // Overwrites means_ with the mean of what add(strip, sums) adds.
  template <class Add>
  const double* average(Add add) {
    means_.resize(kIsFloat32 ? 2 * n_ + 1 : n_ + 1);
    sum_strips(1 + 0.1 * n_, means_.data(), means_.size(), add);
    const double share = 1 / total_weight_;
    for (double& mean : means_) mean *= share;
    return means_.data();
  }

  const double* rough_ratios(const double* p) {
    return average([this, shares = rough_shares(p)](std::size_t s, double* sums) {
      rough_kernels_.add_ratios(rough_panels().strip(s), weights(s), shares, sums);
    });
  }

  double evaluate(const double* p, double* gradient) override {
    auto add = kernels_.add_ratios;
    if constexpr (kIsFloat32) add = kernels<MixtureKernels>().add_ratios_and_squares;
    average([&](std::size_t s, double* sums) { add(panels_.strip(s), weights(s), p, sums); });
    for (int j = 0; j < n_; ++j) gradient[j] = -means_[j];
    return -means_[n_];
  }

  void sum_information(const double* p, const std::vector<int>& classes, double* lower) {
    const int count = length(classes);
    const float* shares = rough_shares(p);
    sum_strips(1 + 0.1 * n_ + 0.01 * count * count, lower, count * count,
               [&](std::size_t s, double* part) {
                 thread_local Buffer<double> scratch;
                 const ActiveClasses active = active_classes(classes, scratch);
                 if (exact_)
                   return kernels_.add_information(panels_.strip(s), weights(s), p, active, part);
                 rough_kernels_.add_information(rough_panels().strip(s), weights(s), shares, active,
                                                part);
               });
  }

  // Overwrites `lower` with part of the last full Hessian, if that covers these classes.
  bool borrow_information(const std::vector<int>& classes, double* lower) {
    const auto first = hessian_classes_.begin(), last = hessian_classes_.end();
    if (exact_ || !std::includes(first, last, classes.begin(), classes.end())) return false;
    if (n_borrowed_++ == kBorrowedHessians) return false;
    const int count = length(classes);
    const auto place = [&](int a) { return std::lower_bound(first, last, classes[a]) - first; };
    for (int a = 0; a < count; ++a) {
      const double* row = &information_[place(a) * hessian_classes_.size()];
      for (int b = 0; b <= a; ++b) lower[a * count + b] = row[place(b)];
    }
    return true;
  }

  // A large bag starts close to its answer. From there, the correlations between classes barely
  // change, while a rare class's own curvature, which every pass gives, changes a lot.
  void hessian(const double* p, const std::vector<int>& classes, bool, double* lower) override {
    const int count = length(classes);
    const bool borrowed = borrow_information(classes, lower);
    if (!borrowed) {
      sum_information(p, classes, lower);
      if (kIsFloat32) {
        information_.assign(lower, lower + count * count);
        hessian_classes_ = classes;
        n_borrowed_ = 0;
      }
    }

    scales_.resize(count);
    for (int a = 0; a < count; ++a) {
      // A rare class's mean likelihood ratio falls like 1 / (p + c), which a tangent follows badly.
      // Dividing its curvature by that ratio makes the step exact for such a curve, and changes
      // nothing at the optimum, where (without a penalty) the ratio is one.
      const double ratio =
          newton_->is_penalized() ? 1 : std::clamp(means_[classes[a]], 0.25, 100.0);
      const double to_mean =
          borrowed ? means_[n_ + 1 + classes[a]] / lower[a * count + a] : 1 / total_weight_;
      scales_[a] = std::sqrt(to_mean / ratio);
      for (int b = 0; b <= a; ++b) lower[a * count + b] *= scales_[a] * scales_[b];
    }
  }

  bool sharpen() override { return !std::exchange(exact_, true); }

  const Items& items_;
  Items::Reader& reader_;
  SimplexNewton* const newton_;
  const Context& context_;
  const int n_;
  const LikelihoodKernels<T>& kernels_;
  const RoughKernels& rough_kernels_;
  SpectralEm em_;

  Panels<T> panels_;
  Panels<float> float32_copy_;  // unless the panels are float32 themselves
  Buffer<double> weights_;
  std::size_t stride_ = 1;
  double total_weight_ = 0, least_weight_ = 1;
  bool exact_ = false;

  // Of the last pass: each class's likelihood ratio, the log-likelihood, and any squared ratios.
  Vector means_;
  Vector information_;  // a large bag's last full Hessian
  std::vector<int> hessian_classes_;
  int n_borrowed_ = 0;
  Vector scales_;
  std::vector<float> rough_shares_;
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
    const double solve_cost_per_row = on_interval ? 3 : 10 + n + 0.02 * n * n;
    for_bags(items, items.cost_per_row() + solve_cost_per_row, 500 + 10 * n * n, context,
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
