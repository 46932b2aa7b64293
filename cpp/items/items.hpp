// A batch of bags, seen through a chain of steps, one tile at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "items/step.hpp"
#include "kernels/load.hpp"
#include "runtime/buffer.hpp"
#include "runtime/parallel.hpp"

namespace priorshift {

// Bag b holds positions offsets[b] to offsets[b + 1]. A position is a row or, given indices, the
// place in `indices` that names one. Everything is borrowed.
struct Batch {
  Rows rows;
  const std::int64_t* offsets;  // (n_bags + 1,), rising from zero
  std::size_t n_bags;
  const std::int64_t* indices;  // or null
  const double* weights;        // (rows.n_rows,), or null; non-negative, and no bag's sum is zero

  std::size_t n_positions() const { return offsets[n_bags]; }
};

struct Bag {
  std::size_t first;
  std::size_t size;

  std::size_t n_tiles() const { return ceil_div(size, kTileRows); }
  int rows_in(std::size_t tile) const {
    return int(std::min<std::size_t>(kTileRows, size - tile * kTileRows));
  }
};

// The message is only the row's number: the caller knows what the rows mean, and explains.
struct InvalidRow : std::runtime_error {
  explicit InvalidRow(std::size_t row) : std::runtime_error(std::to_string(row)) {}
};

// Weights for a few tiles of unweighted rows: n_rows ones, then zeros to the end of the last tile.
constexpr int kMostUnitWeights = 4 * kTileRows;
const double* unit_weights(int n_rows);

class Items {
 public:
  // Where bags draw more rows than the pool has, costly steps run here, once for each pool row.
  Items(const Batch& batch, const Steps& steps, const Context& context);

  int width() const { return width_; }
  double cost_per_row() const { return cost_per_row_; }
  bool weighted() const { return batch_.weights != nullptr; }

  std::size_t n_bags() const { return batch_.n_bags; }
  std::size_t n_positions() const { return batch_.n_positions(); }
  Bag bag(std::size_t b) const {
    return {std::size_t(batch_.offsets[b]), std::size_t(batch_.offsets[b + 1] - batch_.offsets[b])};
  }

  // Overwrites a row-major (n_positions, width) array with every item.
  void copy_to(double* out, const Context& context) const;

  // One thread's working memory for reading tiles.
  class Reader {
   public:
    explicit Reader(const Items& items);
    // Valid until the next call. Throws InvalidRow.
    Tile read(Bag bag, std::size_t tile);

   private:
    const double* read_weights(std::size_t first, int n_rows);

    const Items& items_;
    Buffer<double> memory_;
    double *values_, *weights_, *scratch_;
  };

 private:
  void measure();

  Batch batch_;
  const Steps* steps_;
  Buffer<double> mapped_pool_;
  int width_, widest_;
  double cost_per_row_;
  std::size_t scratch_bytes_;
};

}  // namespace priorshift
