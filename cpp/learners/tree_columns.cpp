#include "learners/tree_columns.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace priorshift {
namespace {

// Each column's zeros, and then its other values with their rows.
void gather(const Features& features, const Context& context, std::vector<SortedColumn>& columns) {
  for (SortedColumn& column : columns) {
    column.values = {0};
    column.rows = {std::uint32_t(features.n_rows())};
  }
  for (std::size_t row = 0; row < features.n_rows(); ++row) {
    if (row % 1024 == 0 && context.poll) context.poll();
    features.for_row(row, [&](int feature, double value) {
      require(std::isfinite(value), "the features must be finite");
      if (value == 0) return;
      columns[feature].values.push_back(value);
      columns[feature].rows.push_back(row);
    });
  }
}

void sort_column(const TrainingSet& training, SortedColumn& column) {
  const std::size_t size = column.values.size();
  std::vector<std::pair<double, std::uint32_t>> order(size);
  for (std::size_t k = 0; k < size; ++k) order[k] = {column.values[k], column.rows[k]};
  std::sort(order.begin(), order.end(), [](auto& a, auto& b) { return a.first < b.first; });

  column.entries.resize(size);
  for (std::uint32_t place = 0, rank = 0; place < size; ++place) {
    const auto [value, row] = order[place];
    if (value != order[rank].first) rank = place;
    column.entries[place] = {rank, value == 0 ? kZeros : training.labels[row]};
    column.values[place] = value;
    column.rows[place] = row;
  }
}

void replace_rows_with_places(std::size_t n_rows, SortedColumn& column) {
  const std::vector<std::uint32_t> rows = std::exchange(column.rows, {});
  column.places.assign(n_rows + 1, std::find(rows.begin(), rows.end(), n_rows) - rows.begin());
  for (std::size_t place = 0; place < rows.size(); ++place) column.places[rows[place]] = place;
}

// Calls visit(first + k) for each set bit k, from the lowest, and clears the word.
template <class Visit>
void drain(std::uint64_t& word, std::size_t first, Visit visit) {
  for (auto bits = std::exchange(word, 0); bits != 0; bits &= bits - 1) {
    visit(first + __builtin_ctzll(bits));
  }
}

}  // namespace

TrainingSet::TrainingSet(const Features& features, const std::int32_t* labels, int n_classes,
                         const Context& context)
    : features(features),
      n_rows(features.n_rows()),
      is_sparse(features.is_sparse()),
      labels(labels),
      n_classes(n_classes),
      columns(features.n_cols()) {
  gather(features, context, columns);
  const double cost = 50 * n_rows * features.entries_per_row() / columns.size();
  parallel_ranges(columns.size(), cost, context, [&](std::size_t first, std::size_t last) {
    for (std::size_t k = first; k < last; ++k) {
      sort_column(*this, columns[k]);
      if (!is_sparse) replace_rows_with_places(n_rows, columns[k]);
    }
  });
}

NodeReader::NodeReader(const TrainingSet& training)
    : training_(training), entries_(training.n_rows + 2) {
  if (training.is_sparse) {
    stamps_.resize(training.n_rows + 1);
    column_stamps_.resize(training.columns.size());
  } else {
    place_bits_.resize(ceil_div(training.n_rows + 1, 64));
    word_bits_.resize(ceil_div(place_bits_.size(), 64));
  }
}

void NodeReader::select(std::uint32_t* rows, std::size_t count) {
  rows_ = rows;
  count_ = count;
  if (!training_.is_sparse) return;
  stamps_.back() = ++stamp_;
  for (std::size_t k = 0; k < count; ++k) stamps_[rows[k]] = stamp_;
  is_small_ = 4 * count * training_.features.entries_per_row() < column_stamps_.size();
  for (std::size_t k = 0; is_small_ && k < count; ++k) {
    training_.features.for_row(rows[k],
                               [&](int column, double) { column_stamps_[column] = stamp_; });
  }
}

std::size_t NodeReader::read(int feature) {
  if (is_small_ && column_stamps_[feature] != stamp_) {
    entries_[0] = {0, kZeros};
    return 1;
  }
  const SortedColumn& column = training_.columns[feature];
  return training_.is_sparse ? read_sparse(column) : read_dense(column);
}

// Setting a bit for each item's place, and reading the bits back, sorts without comparing.
std::size_t NodeReader::read_dense(const SortedColumn& column) {
  const std::size_t count = count_, n_words = ceil_div(column.entries.size(), 64);
  const std::uint32_t* places = column.places.data();
  const auto set = [](std::uint64_t* bits, std::uint32_t k) { bits[k / 64] |= 1ull << k % 64; };
  Entry* out = entries_.data();
  const auto emit = [&, entries = column.entries.data()](std::size_t word) {
    drain(place_bits_[word], 64 * word, [&](std::size_t place) { *out++ = entries[place]; });
  };

  for (std::size_t k = 0; k < count; ++k) set(place_bits_.data(), places[rows_[k]]);
  if (count >= n_words) {
    for (std::size_t word = 0; word < n_words; ++word) emit(word);
  } else {  // Most words are empty, so find the others the same way.
    for (std::size_t k = 0; k < count; ++k) set(word_bits_.data(), places[rows_[k]] / 64);
    for (std::size_t k = 0; 64 * k < n_words; ++k) drain(word_bits_[k], 64 * k, emit);
  }
  return out - entries_.data();
}

std::size_t NodeReader::read_sparse(const SortedColumn& column) {
  const std::uint32_t stamp = stamp_;
  std::size_t size = 0;
  for (std::size_t place = 0; place < column.rows.size(); ++place) {
    entries_[size] = column.entries[place];
    size += stamps_[column.rows[place]] == stamp;
  }
  if (size <= count_) return size;
  // No item of this node is zero here.
  const auto is_zeros = [](Entry entry) { return entry.label == kZeros; };
  return std::remove_if(entries_.begin(), entries_.begin() + size, is_zeros) - entries_.begin();
}

std::size_t NodeReader::partition(int feature, std::uint32_t rank) {
  const SortedColumn& column = training_.columns[feature];
  const auto move_to_front = [&](auto goes_left) {
    std::size_t n_left = 0;
    for (std::size_t k = 0; k < count_; ++k) {
      const std::uint32_t row = rows_[k];
      std::swap(rows_[k], rows_[n_left]);
      n_left += goes_left(row);
    }
    return n_left;
  };
  if (!training_.is_sparse) {
    return move_to_front([&](std::uint32_t row) { return column.places[row] < rank; });
  }
  // Rows on the other side from the zeros lose the stamp.
  const bool zeros_go_left = column.values[rank] > 0;
  const std::size_t end = zeros_go_left ? column.rows.size() : rank;
  for (std::size_t k = zeros_go_left ? rank : 0; k < end; ++k) stamps_[column.rows[k]] = 0;
  return move_to_front([&](std::uint32_t row) { return (stamps_[row] != 0) == zeros_go_left; });
}

}  // namespace priorshift
