// SORD (Maletzke et al., AAAI 2019).
//
// The area depends on exactly where each of the bag's scores falls, so no fixed pooling holds it.
// Between neighbouring scores, of the bag or of the classes, it is width * |F0 + a (F1 - F0) - G|.
// The a that minimises the sum is the median of each stretch's own zero, weighted by its slope.
#include <algorithm>
#include <cmath>

#include "estimators/estimator.hpp"
#include "items/schedule.hpp"
#include "solvers/interval_newton.hpp"
#include "solvers/simplex.hpp"

namespace priorshift {
namespace {

struct Weighted {
  double value, weight;
  bool operator<(const Weighted& other) const { return value < other.value; }
};

double total_weight(const Weighted* first, const Weighted* last) {
  return std::accumulate(first, last, 0.0, [](double sum, Weighted x) { return sum + x.weight; });
}

// The least value with at least `wanted` weight at or below it.
double weighted_quantile(Weighted* first, Weighted* last, double wanted) {
  while (last - first > 1) {
    Weighted* middle = first + (last - first) / 2;
    std::nth_element(first, middle, last);
    const double below = total_weight(first, middle);
    if (below >= wanted) {
      last = middle;
    } else {
      first = middle;
      wanted -= below;
    }
  }
  return first->value;
}

// Where the weight splits evenly, the area has a plateau: take its middle.
Share weighted_median(std::vector<Weighted>& zeros) {
  if (zeros.empty()) return {0.5, Status::not_identifiable};
  Weighted *first = zeros.data(), *last = first + zeros.size();
  const double half = total_weight(first, last) / 2, slack = 1e-11 * half;
  const double low = weighted_quantile(first, last, half - slack);
  double at_or_below = 0, next = 1;
  for (const Weighted& zero : zeros) {
    at_or_below += zero.value <= low ? zero.weight : 0;
    next = std::min(next, zero.value > low ? zero.value : 1);
  }
  if (at_or_below > half + slack) return {low, Status::ok};
  return {(low + next) / 2, next - low < 1 ? Status::ok : Status::not_identifiable};
}

class CdfMatching final : public Estimator {
 public:
  CdfMatching(Steps steps, int column, Vector points, Matrix cdfs)
      : Estimator(std::move(steps), 2),
        column_(column),
        points_(std::move(points)),
        cdfs_(std::move(cdfs)) {
    require(cdfs_.n_rows == length(points_) && cdfs_.n_cols == 2, "expected two values a point");
    for (const Vector* values : {&points_, &cdfs_.values}) {
      for (double value : *values) require(std::isfinite(value), "expected finite values");
    }
  }

 private:
  void estimate_items(const Items& items, const Context& context, Answers answers) const override {
    require(column_ >= 0 && column_ < items.width(), "no such column");
    for_bags(items, items.cost_per_row() + 80, 20.0 * points_.size(), context,
             [&](std::size_t first, std::size_t last, const Context&) {
               Items::Reader reader(items);
               std::vector<Weighted> scores, zeros;
               for (std::size_t b = first; b < last; ++b) {
                 read_sorted(reader, items.bag(b), scores);
                 find_zeros(scores, zeros);
                 const Share share = weighted_median(zeros);
                 set_two_shares(answers.shares + 2 * b, 1, share.value);
                 answers.status[b] = share.status;
               }
             });
  }

  void read_sorted(Items::Reader& reader, Bag bag, std::vector<Weighted>& scores) const {
    scores.clear();
    for (std::size_t t = 0; t < bag.n_tiles(); ++t) {
      const Tile tile = reader.read(bag, t);
      for (int r = 0; r < tile.n_rows; ++r)
        scores.push_back({tile.column(column_)[r], tile.weights[r]});
    }
    std::sort(scores.begin(), scores.end());
  }

  void find_zeros(const std::vector<Weighted>& scores, std::vector<Weighted>& zeros) const {
    zeros.clear();
    const double total = total_weight(scores.data(), scores.data() + scores.size());
    double below = 0;
    std::size_t next = 0;
    for (int k = 0; k + 1 < length(points_); ++k) {
      const double base = cdfs_[k][0], change = cdfs_[k][1] - base;
      for (double from = points_[k]; from < points_[k + 1];) {
        for (; next < scores.size() && scores[next].value <= from; ++next)
          below += scores[next].weight;
        const double to =
            next < scores.size() ? std::min(scores[next].value, points_[k + 1]) : points_[k + 1];
        if (change != 0) {
          const double zero = (below / total - base) / change;
          zeros.push_back({std::min(1.0, std::max(0.0, zero)), (to - from) * std::abs(change)});
        }
        from = to;
      }
    }
  }

  int column_;
  Vector points_;
  Matrix cdfs_;
};

}  // namespace

EstimatorPtr make_cdf_matching(Steps steps, int column, Vector points, Matrix cdfs) {
  return std::make_shared<CdfMatching>(std::move(steps), column, std::move(points),
                                       std::move(cdfs));
}

}  // namespace priorshift
