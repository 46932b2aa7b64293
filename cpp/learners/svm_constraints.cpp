// Throughout, a labelling of P positives and N negatives has i false negatives and j false
// positives.
#include "learners/svm_constraints.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace priorshift {
namespace {

using Count = std::ptrdiff_t;

constexpr Constraint kNoConstraint{0, 0, 0, -std::numeric_limits<double>::infinity()};

class Search {
 public:
  Search(const Vector& positives, const Vector& negatives)
      : positives_(positives),
        negatives_(negatives),
        P(positives.size()),
        N(negatives.size()),
        positive_costs_(flip_costs(positives)),
        negative_costs_(flip_costs(negatives)) {}

  // For a loss of the surplus j - i alone. Among labellings with k predicted positives, the one
  // that takes the k highest scores costs least, so merging the classes visits every candidate.
  template <class Loss>
  Constraint by_surplus(Loss loss) const {
    Constraint best = kNoConstraint;
    for (Count i = P, j = 0;;) {
      best = worse(best, at(i, j, loss(double(j - i))));
      if (i == 0 && j == N) return best;
      if (j == N || (i > 0 && positives_[i - 1] >= -negatives_[j])) {
        --i;
      } else {
        ++j;
      }
    }
  }

  // Q has |i - j| in it, so it is the larger of two smooth losses, one for each sign.
  Constraint by_q_measure(double beta) const {
    const auto smooth = [this, b2 = beta * beta](double sign) {
      return [this, b2, slope = sign / std::max(P, N)](Count i, Count j) {
        const double recall = double(P - i) / P, balance = std::max(0.0, 1 - slope * (j - i));
        const double below = b2 * recall + balance;
        return 100 * (1 - (below > 0 ? (1 + b2) * recall * balance / below : 0));
      };
    };
    return worse(monotone(smooth(1), false, 0, P, 0, N), monotone(smooth(-1), true, 0, P, 0, N));
  }

 private:
  Vector flip_costs(const Vector& margins) const {
    Vector costs(margins.size() + 1);
    const double scale = 100.0 / (P + N);
    for (std::size_t k = 0; k < margins.size(); ++k) costs[k + 1] = costs[k] + scale * margins[k];
    return costs;
  }

  Constraint at(Count i, Count j, double loss) const {
    return {std::size_t(i), std::size_t(j), loss, loss - positive_costs_[i] - negative_costs_[j]};
  }

  static Constraint worse(const Constraint& a, const Constraint& b) {
    return b.violation > a.violation ? b : a;
  }

  // The best j moves one way as i rises, so the middle i's bounds it for both halves.
  template <class Loss>
  Constraint monotone(const Loss& loss, bool rises, Count i_low, Count i_high, Count j_low,
                      Count j_high) const {
    if (i_low > i_high) return kNoConstraint;
    const Count i = (i_low + i_high) / 2;
    Constraint best = at(i, j_low, loss(i, j_low));
    for (Count j = j_low + 1; j <= j_high; ++j) best = worse(best, at(i, j, loss(i, j)));
    const Count j = best.false_positives;
    const auto below = monotone(loss, rises, i_low, i - 1, rises ? j_low : j, rises ? j : j_high);
    const auto above = monotone(loss, rises, i + 1, i_high, rises ? j : j_low, rises ? j_high : j);
    return worse(best, worse(below, above));
  }

  const Vector &positives_, &negatives_;
  const Count P, N;
  const Vector positive_costs_, negative_costs_;
};

}  // namespace

Constraint most_violated(SvmLoss loss, double beta, const Vector& positives,
                         const Vector& negatives) {
  require(!positives.empty() && !negatives.empty(), "expected items of both classes");
  const Search search(positives, negatives);
  // Half an item more in each class smooths the shares.
  const double P = positives.size() + 0.5, N = negatives.size() + 0.5;
  const auto kld = [=](double surplus) {
    return -(P * std::log1p(surplus / P) + N * std::log1p(-surplus / N)) / (P + N);
  };
  switch (loss) {
    case SvmLoss::kld:
      return search.by_surplus([&](double s) { return 100 * kld(s); });
    case SvmLoss::nkld:
      return search.by_surplus([&](double s) { return 100 * std::tanh(kld(s) / 2); });
    case SvmLoss::ae:
      return search.by_surplus([&](double s) { return 100 * std::abs(s) / (P + N - 1); });
    case SvmLoss::rae:
      return search.by_surplus([&](double s) { return 50 * std::abs(s) * (1 / P + 1 / N); });
    default:
      return search.by_q_measure(beta);
  }
}

}  // namespace priorshift
