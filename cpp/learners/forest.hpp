// Decision trees as they are stored, and items' way down them.
#pragma once

#include <cstdint>
#include <vector>

#include "learners/features.hpp"
#include "runtime/parallel.hpp"

namespace priorshift {

constexpr std::int32_t kLeaf = -1;

// An item goes on to node `target` of the same tree if x[feature] <= threshold, and otherwise to
// the one after it. In a leaf, `feature` is kLeaf and `target` is the class.
struct Node {
  double threshold;
  std::int32_t feature, target;

  std::int32_t child(double value) const { return target + (value > threshold); }
};

using Tree = std::vector<Node>;  // The root is first.

class Forest {
 public:
  // Trees may come from a file: throws std::invalid_argument unless every path ends in a class.
  Forest(std::vector<Tree> trees, int n_features, int n_classes);

  int n_trees() const { return int(trees_.size()); }
  int n_classes() const { return n_classes_; }

  // Overwrites a row-major (n_rows, n_trees) array with the class that each tree predicts.
  void votes(const Features& features, const Context& context, float* out) const;
  // Overwrites a row-major (n_rows, n_classes) array with the share of trees that predict each.
  void vote_shares(const Features& features, const Context& context, double* out) const;

 private:
  // Each calls count(row, tree, class) for every pair. One thread has all the trees of a row.
  template <class Count>
  void walk(const Features& features, const Context& context, Count count) const;
  template <class Count>
  void walk_rows(const Features& features, std::size_t first, std::size_t last, Count count) const;
  template <class Count>
  void walk_columns(const Features& features, std::size_t first, std::size_t last,
                    Count count) const;

  std::size_t rows_per_block() const;
  bool is_cheaper_by_column(const Features& features) const;

  // Here a node's feature is a slot. Each column in use has one, and all the others share the last.
  std::vector<Tree> trees_;
  std::vector<std::int32_t> slots_;     // for each column
  std::vector<std::size_t> slot_uses_;  // how many nodes test each slot
  // For each node of each tree, the leaf that a row of zeros comes to from there.
  std::vector<std::vector<std::int32_t>> zero_leaves_;
  double steps_per_row_ = 0;  // the trees' mean leaf depths, summed
  int n_classes_;
};

}  // namespace priorshift
