// How well a whole tree counts its training set (Milli et al., ICDM 2013).
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

namespace priorshift {

// Summed over the classes: |FP - FN|; the smoothed KL divergence; and |FP^2 - FN^2|.
enum class Criterion { balance, kld, error_balance };

struct Leaf {
  std::int32_t label;
  std::int64_t size, correct;
};

// The false positives and false negatives of each class, as leaves join and leave the tree.
class Ledger {
 public:
  // With `squared`, each class's term is squared first. Every item starts in no leaf.
  Ledger(Criterion criterion, bool squared, const std::vector<std::int64_t>& class_sizes)
      : criterion_(criterion), squared_(squared) {
    for (const std::int64_t size : class_sizes) classes_.push_back({double(size), 0, double(size)});
  }

  void add(Leaf leaf) { classes_[leaf.label] = with(leaf); }
  void remove(Leaf leaf) { add({leaf.label, -leaf.size, -leaf.correct}); }

  // What adding the leaf would add to the criterion, up to a constant factor. A leaf touches only
  // its own class's term, so the costs of leaves of different classes add.
  double cost(Leaf leaf) const {
    const Account& now = classes_[leaf.label];
    if (criterion_ != Criterion::kld) return term(with(leaf)) - term(now);
    const double predicted = now.size + now.false_positives - now.false_negatives;
    return -(now.size + 0.5) * std::log1p(leaf.size / (predicted + 0.5));
  }

 private:
  struct Account {
    double size, false_positives, false_negatives;
  };

  Account with(Leaf leaf) const {
    const Account& now = classes_[leaf.label];
    return {now.size, now.false_positives + (leaf.size - leaf.correct),
            now.false_negatives - leaf.correct};
  }

  double term(const Account& account) const {
    double value = std::abs(account.false_positives - account.false_negatives);
    if (criterion_ == Criterion::error_balance) {
      value *= account.false_positives + account.false_negatives;
    }
    return squared_ ? value * value : value;
  }

  const Criterion criterion_;
  const bool squared_;
  std::vector<Account> classes_;
};

}  // namespace priorshift
