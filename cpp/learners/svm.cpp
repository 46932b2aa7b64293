#include "learners/svm.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "learners/svm_cuts.hpp"

namespace priorshift {
namespace {

// The items of one class.
class Side {
 public:
  Side(const Features& features, double sign) : features_(features), sign_(sign) {}

  void add(std::uint32_t row) { items_.push_back({0, row}); }

  // Their margins y * score, in rising order.
  const Vector& rank(const Hyperplane& plane) {
    for (Item& item : items_) {
      item.margin = sign_ * (features_.dot(item.row, plane.weights.data()) + plane.intercept);
      if (!std::isfinite(item.margin)) throw std::overflow_error("the margins overflow");
    }
    ranked_ = items_;
    std::sort(ranked_.begin(), ranked_.end());
    margins_.resize(ranked_.size());
    for (std::size_t k = 0; k < ranked_.size(); ++k) margins_[k] = ranked_[k].margin;
    return margins_;
  }

  // Adds y * x of the `count` items ranked lowest to `sum`. Memory order is far faster than rank's.
  void add_lowest(std::size_t count, double* sum) const {
    if (count == 0) return;
    const Item last = ranked_[count - 1];
    for (const Item& item : items_) {
      if (last < item) continue;
      features_.for_row(item.row, [sum, y = sign_](int column, double x) { sum[column] += y * x; });
    }
  }

 private:
  struct Item {
    double margin;
    std::uint32_t row;
    bool operator<(const Item& other) const {
      return margin != other.margin ? margin < other.margin : row < other.row;
    }
  };

  const Features& features_;
  const double sign_;
  std::vector<Item> items_, ranked_;
  Vector margins_;
};

// Centring is applied to sums and to weights, never to items, which therefore stay sparse.
void standardize_sum(Vector& sum, double sum_of_signs, double factor, const SvmSettings& settings) {
  for (std::size_t i = 0; i < settings.gain.size(); ++i) {
    sum[i] = factor * settings.gain[i] * (sum[i] - sum_of_signs * settings.center[i]);
  }
  sum.back() = settings.has_intercept ? factor * sum_of_signs : 0;
}

void restore_units(const Vector& weights, const SvmSettings& settings, Hyperplane& plane) {
  const int n = length(plane.weights);
  for (int i = 0; i < n; ++i) plane.weights[i] = weights[i] * settings.gain[i];
  plane.intercept = weights.back() - dot(plane.weights.data(), settings.center.data(), n);
}

}  // namespace

Hyperplane train_svm(const Features& features, const std::int32_t* labels, const Sample& sample,
                     const SvmSettings& settings, const Checkpoint& checkpoint) {
  const int n_cols = features.n_cols();
  require(length(settings.center) == n_cols && length(settings.gain) == n_cols,
          "expected a center and a gain for each column");
  Side positives(features, 1), negatives(features, -1);
  for (const std::uint32_t row : sample) (labels[row] == 1 ? positives : negatives).add(row);

  CuttingPlanes cuts(n_cols + 1, settings.C);
  Hyperplane plane{Vector(n_cols)};
  for (;; ++plane.n_cuts) {
    checkpoint();
    const Constraint worst =
        most_violated(settings.loss, settings.beta, positives.rank(plane), negatives.rank(plane));
    plane.converged = worst.violation <= cuts.slack() + settings.tolerance;
    if (plane.converged || plane.n_cuts >= settings.max_cuts) return plane;

    Vector g(n_cols + 1);
    positives.add_lowest(worst.false_negatives, g.data());
    negatives.add_lowest(worst.false_positives, g.data());
    const double sum_of_signs = double(worst.false_negatives) - double(worst.false_positives);
    standardize_sum(g, sum_of_signs, 100.0 / sample.size(), settings);
    cuts.add(std::move(g), worst.loss, settings.tolerance / 100);
    restore_units(cuts.weights(), settings, plane);
  }
}

void score_rows(const Features& features, const double* weights, double intercept,
                const Context& context, double* scores) {
  parallel_ranges(features.n_rows(), 2 + features.entries_per_row(), context,
                  [&](std::size_t first, std::size_t last) {
                    for (std::size_t row = first; row < last; ++row) {
                      scores[row] = features.dot(row, weights) + intercept;
                    }
                  });
}

}  // namespace priorshift
