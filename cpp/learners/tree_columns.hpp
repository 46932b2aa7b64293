// The training set, sorted once by each feature for all the trees that are grown from it.
#pragma once

#include <cstdint>
#include <vector>

#include "learners/features.hpp"
#include "runtime/matrix.hpp"
#include "runtime/parallel.hpp"

namespace priorshift {

// An item in a column. Its rank is the first place in that column with the same value.
struct Entry {
  std::uint32_t rank;
  std::int32_t label;
};

// The label of the one entry that stands for all the zeros of a column.
constexpr std::int32_t kZeros = -1;

struct SortedColumn {
  std::vector<Entry> entries;
  Vector values;
  std::vector<std::uint32_t> places;  // Dense: each row's place.
  std::vector<std::uint32_t> rows;    // Sparse: each place's row; n_rows for the zeros.
};

struct TrainingSet {
  // Borrows the features and the labels, which run from 0 to n_classes - 1.
  TrainingSet(const Features& features, const std::int32_t* labels, int n_classes,
              const Context& context);

  const Features& features;
  const std::size_t n_rows;
  const bool is_sparse;
  const std::int32_t* labels;
  const int n_classes;
  std::vector<SortedColumn> columns;
};

// One thread's view of the items in a node.
class NodeReader {
 public:
  explicit NodeReader(const TrainingSet& training);

  // Borrows the rows until the next call.
  void select(std::uint32_t* rows, std::size_t count);

  // Overwrites entries() with the node's, by rising value, and returns how many there are.
  // The entry for the zeros is among them only if the node has a zero.
  std::size_t read(int feature);
  const Entry* entries() const { return entries_.data(); }

  // Moves the rows ranked below `rank` to the front, and returns how many there are.
  std::size_t partition(int feature, std::uint32_t rank);

 private:
  std::size_t read_dense(const SortedColumn& column);
  std::size_t read_sparse(const SortedColumn& column);

  const TrainingSet& training_;
  std::uint32_t* rows_ = nullptr;
  std::size_t count_ = 0;
  std::vector<Entry> entries_;
  // Dense: a bit for each place, and a bit for each word of those. All zero between reads.
  std::vector<std::uint64_t> place_bits_, word_bits_;
  // Sparse: the rows of the node, and the zeros, carry its stamp.
  std::vector<std::uint32_t> stamps_;
  std::uint32_t stamp_ = 0;
  // In a small node, so do the columns that it has entries in, and no other needs reading.
  std::vector<std::uint32_t> column_stamps_;
  bool is_small_ = false;
};

}  // namespace priorshift
