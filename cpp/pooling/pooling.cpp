#include "pooling/pooling.hpp"

#include <numeric>

#include "items/schedule.hpp"

namespace priorshift {

BagPooler::BagPooler(const Items& items, const Pooling& pooling)
    : items_(items), pooling_(pooling), reader_(items) {
  require(items.width() == pooling.n_cols, "the rows do not have the pooling's width");
  scratch_.reserve(pooling.scratch_bytes);
}

void BagPooler::add_tiles(Bag bag, std::size_t first, std::size_t last, double* sums) {
  for (std::size_t t = first; t < last; ++t) {
    const Tile tile = reader_.read(bag, t);
    pooling_.add(tile, sums, scratch_.data());
    sums[pooling_.n_sums] += items_.weighted()
                                 ? std::accumulate(tile.weights, tile.weights + tile.n_rows, 0.0)
                                 : tile.n_rows;
  }
}

void BagPooler::pool(Bag bag, const Context& context, double* features) {
  const int n_sums = pooling_.n_sums;
  double* sums = sums_.reserve(n_sums + 1);
  parallel_sum(
      bag.n_tiles(), (items_.cost_per_row() + pooling_.cost_per_row) * kTileRows, context, sums,
      n_sums + 1,
      [&](std::size_t first, std::size_t last, double* part) {
        if (part == sums || context.n_threads == 1) return add_tiles(bag, first, last, part);
        BagPooler(items_, pooling_).add_tiles(bag, first, last, part);
      },
      [&](double* total, const double* part, std::size_t) {
        pooling_.merge(total, part);
        total[n_sums] += part[n_sums];
      });
  pooling_.finish(sums, sums[n_sums], features);
}

void pool_bags(const Items& items, const Pooling& pooling, const Context& context,
               double* features) {
  for_bags(items, items.cost_per_row() + pooling.cost_per_row, 20.0 + 2 * pooling.n_sums, context,
           [&](std::size_t first, std::size_t last, const Context& inside) {
             BagPooler pooler(items, pooling);
             for (std::size_t b = first; b < last; ++b) {
               pooler.pool(items.bag(b), inside, features + b * pooling.n_features);
             }
           });
}

}  // namespace priorshift
