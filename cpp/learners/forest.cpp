#include "learners/forest.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/matrix.hpp"

namespace priorshift {
namespace {

constexpr std::size_t kMaxBlockRows = 512;

// Children come after their parent, so a walk cannot go round in a circle.
void require_sound(const Tree& tree, int n_features, int n_classes) {
  require(!tree.empty(), "a tree has no nodes");
  for (int k = 0; k < length(tree); ++k) {
    const Node& node = tree[k];
    if (node.feature == kLeaf) {
      require(node.target >= 0 && node.target < n_classes, "a leaf names an unknown class");
    } else {
      require(node.feature >= 0 && node.feature < n_features, "a node names an unknown feature");
      require(node.target > k && node.target < length(tree) - 1, "a node's children are misplaced");
      require(std::isfinite(node.threshold), "a threshold is not finite");
    }
  }
}

// Overwrites each row's leaf. All rows descend one level at a time, with no branch on the data,
// so that their loads overlap.
void descend(const Tree& tree, const double* block, std::size_t width, std::size_t n_rows,
             std::int32_t* leaves) {
  std::uint32_t moving[kMaxBlockRows];
  for (std::size_t row = 0; row < n_rows; ++row) moving[row] = row, leaves[row] = 0;
  const Node* nodes = tree.data();
  for (std::size_t n_moving = nodes->feature == kLeaf ? 0 : n_rows; n_moving > 0;) {
    std::size_t n_kept = 0;
    for (std::size_t k = 0; k < n_moving; ++k) {
      const std::uint32_t row = moving[k];
      const Node& node = nodes[leaves[row]];
      const std::int32_t child = node.child(block[row * width + node.feature]);
      leaves[row] = child;
      moving[n_kept] = row;
      n_kept += nodes[child].feature != kLeaf;
    }
    n_moving = n_kept;
  }
}

std::vector<std::int32_t> find_zero_leaves(const Tree& tree) {
  std::vector<std::int32_t> leaves(tree.size());
  for (int k = length(tree) - 1; k >= 0; --k) {
    leaves[k] = tree[k].feature == kLeaf ? k : leaves[tree[k].child(0)];
  }
  return leaves;
}

double mean_leaf_depth(const Tree& tree) {
  std::vector<int> depths(tree.size());
  double total = 0;
  for (int k = 0; k < length(tree); ++k) {
    if (tree[k].feature == kLeaf) {
      total += depths[k];
    } else {
      depths[tree[k].target] = depths[tree[k].target + 1] = depths[k] + 1;
    }
  }
  return total / ceil_div(tree.size(), 2);
}

}  // namespace

Forest::Forest(std::vector<Tree> trees, int n_features, int n_classes)
    : trees_(std::move(trees)), n_classes_(n_classes) {
  require(!trees_.empty() && n_features > 0, "there are no trees, or no features");
  constexpr std::int32_t kUnused = -1;
  slots_.assign(n_features, kUnused);
  for (Tree& tree : trees_) {
    require_sound(tree, n_features, n_classes);
    zero_leaves_.push_back(find_zero_leaves(tree));
    steps_per_row_ += mean_leaf_depth(tree);
    for (Node& node : tree) {
      if (node.feature == kLeaf) continue;
      std::int32_t& slot = slots_[node.feature];
      if (slot == kUnused) {
        slot = length(slot_uses_);
        slot_uses_.push_back(0);
      }
      node.feature = slot;
      ++slot_uses_[slot];
    }
  }
  std::replace(slots_.begin(), slots_.end(), kUnused, length(slot_uses_));
  slot_uses_.push_back(0);
}

template <class Count>
void Forest::walk(const Features& features, const Context& context, Count count) const {
  require(features.n_cols() == length(slots_), "the features do not suit the trees");
  const bool by_column = features.is_sparse() && is_cheaper_by_column(features);
  const std::size_t n_rows = features.n_rows(), size = by_column ? 4096 : 4 * rows_per_block();
  parallel_for(ceil_div(n_rows, size), context, [&](std::size_t task) {
    const std::size_t first = task * size, last = std::min(n_rows, first + size);
    by_column ? walk_columns(features, first, last, count)
              : walk_rows(features, first, last, count);
  });
}

std::size_t Forest::rows_per_block() const {
  constexpr std::size_t kBlockValues = 1 << 15;  // Stays in the second-level cache.
  return std::clamp<std::size_t>(kBlockValues / slot_uses_.size(), 32, kMaxBlockRows);
}

bool Forest::is_cheaper_by_column(const Features& features) const {
  double visits = 0;
  for (const Tree& tree : trees_) visits += tree.size();
  for (std::int64_t k = 0; k < features.starts[features.n_rows()]; ++k) {
    visits += slot_uses_[slots_[features.columns[k]]];
  }
  return visits < 2 * steps_per_row_ * features.n_rows();  // A visit takes about half a step.
}

// Copies a block of rows into slots, and takes it down one tree after another.
template <class Count>
void Forest::walk_rows(const Features& features, std::size_t first, std::size_t last,
                       Count count) const {
  const std::size_t width = slot_uses_.size(), step = std::min(last - first, rows_per_block());
  Vector block(step * width);
  std::int32_t leaves[kMaxBlockRows];
  for (; first < last; first += step) {
    const std::size_t size = std::min(step, last - first);
    const auto write = [&](bool erase) {
      for (std::size_t k = 0; k < size; ++k) {
        features.for_row(first + k, [&, row = &block[k * width]](int column, double value) {
          row[slots_[column]] = erase ? 0 : value;
        });
      }
    };
    write(false);
    for (int t = 0; t < n_trees(); ++t) {
      descend(trees_[t], block.data(), width, size, leaves);
      for (std::size_t k = 0; k < size; ++k) count(first + k, t, trees_[t][leaves[k]].target);
    }
    if (features.is_sparse()) write(true);
  }
}

// Trees on words are hundreds of nodes deep, and a text is zero at nearly all of them. So each row
// is presumed to end where zeros would take it, and a node corrects the rows that have its column.
template <class Count>
void Forest::walk_columns(const Features& features, std::size_t first, std::size_t last,
                          Count count) const {
  struct Cell {
    std::size_t row;
    double value;
  };
  std::vector<std::vector<Cell>> columns(slot_uses_.size());
  for (std::size_t row = first; row < last; ++row) {
    features.for_row(row, [&](int column, double value) {
      columns[slots_[column]].push_back({row - first, value});
    });
  }
  std::vector<std::int32_t> leaves(last - first);
  for (int t = 0; t < n_trees(); ++t) {
    const Tree& tree = trees_[t];
    const std::int32_t* zero_leaves = zero_leaves_[t].data();
    std::fill(leaves.begin(), leaves.end(), zero_leaves[0]);
    for (int k = 0; k < length(tree); ++k) {
      const Node node = tree[k];
      if (node.feature == kLeaf) continue;
      const std::int32_t presumed = zero_leaves[k];
      for (const auto [row, value] : columns[node.feature]) {
        if (leaves[row] == presumed) leaves[row] = zero_leaves[node.child(value)];
      }
    }
    for (std::size_t k = 0; k < leaves.size(); ++k) count(first + k, t, tree[leaves[k]].target);
  }
}

void Forest::votes(const Features& features, const Context& context, float* out) const {
  walk(features, context, [out, n = trees_.size()](std::size_t row, int tree, int label) {
    out[row * n + tree] = float(label);
  });
}

void Forest::vote_shares(const Features& features, const Context& context, double* out) const {
  const std::size_t size = features.n_rows() * n_classes_;
  std::fill_n(out, size, 0.0);
  walk(features, context,
       [out, n = n_classes_](std::size_t row, int, int label) { out[row * n + label] += 1; });
  for (std::size_t k = 0; k < size; ++k) out[k] /= n_trees();
}

}  // namespace priorshift
