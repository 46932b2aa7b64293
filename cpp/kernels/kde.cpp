#include "kernels/kde.hpp"

#include "simd/math.hpp"

namespace priorshift {
namespace {

// The register tile: kQueries rows against kVectors vectors of a leaf's points.
template <class T, int kMostQueries = 8>
struct Block {
  static constexpr int kVectors = 2;
  static constexpr int kQueries = kRegisters / 4 < kMostQueries ? kRegisters / 4 : kMostQueries;
  static constexpr int kPoints = kVectors * kLanesOf<T>;

  Vec<T> squared[kQueries][kVectors] = {};

  // Differences, not the expanded square: that would cancel at small bandwidths.
  PRIORSHIFT_INLINE Block(const T* queries, const int* rows, const T* points, int n_dims) {
    for (int d = 0; d < n_dims; ++d, queries += kTileRows, points += kLeafPoints) {
      Vec<T> y[kVectors];
      PRIORSHIFT_UNROLL
      for (int v = 0; v < kVectors; ++v) y[v] = in_register(load(points + v * kLanesOf<T>));
      PRIORSHIFT_UNROLL
      for (int q = 0; q < kQueries; ++q) {
        const Vec<T> x = splat(queries[rows[q]]);
        PRIORSHIFT_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const Vec<T> difference = x - y[v];
          squared[q][v] += difference * difference;
        }
      }
    }
  }
};

// The rows to hold against one leaf.
struct RowList {
  int rows[kTileRows + 8];
  int count = 0;

  static RowList all(int n_rows) {
    RowList list;
    for (; list.count < n_rows; ++list.count) list.rows[list.count] = list.count;
    return list;
  }
};

// Calls visit(rows, count, first_point, block) with the squared distances from each few listed
// rows to each run of Block::kPoints points of a leaf. The block's queries from `count` on repeat
// the last row.
template <class T, class Visit>
PRIORSHIFT_INLINE void visit_blocks(const Cloud<T>& cloud, int leaf, const T* queries,
                                    RowList& list, Visit visit) {
  using B = Block<T>;
  if (list.count == 0) return;
  const T* points = cloud.points + std::size_t(leaf) * cloud.n_dims * kLeafPoints;
  for (int q = 0; q < B::kQueries; ++q) list.rows[list.count + q] = list.rows[list.count - 1];
  for (int first = 0; first < kLeafPoints; first += B::kPoints) {
    for (int i = 0; i < list.count; i += B::kQueries) {
      visit(list.rows + i, list.count - i, first,
            B(queries, list.rows + i, points + first, cloud.n_dims));
    }
  }
}

// The same a row at a time: visit(row, first_point, squared).
template <class T, class Visit>
PRIORSHIFT_INLINE void visit_leaf(const Cloud<T>& cloud, int leaf, const T* queries, RowList& list,
                                  Visit visit) {
  visit_blocks(cloud, leaf, queries, list,
               [&](const int* rows, int count, int first, const Block<T>& block) PRIORSHIFT_LAMBDA {
                 PRIORSHIFT_UNROLL
                 for (int q = 0; q < Block<T>::kQueries; ++q) {
                   if (q < count) visit(rows[q], first, block.squared[q]);
                 }
               });
}

template <class V, int kCount>
PRIORSHIFT_INLINE V least(const V (&vectors)[kCount]) {
  V lowest = vectors[0];
  PRIORSHIFT_UNROLL
  for (int v = 1; v < kCount; ++v) lowest = min(lowest, vectors[v]);
  return lowest;
}

// Copies the tile's rows to the cloud's coordinates, and frees the tile for the results.
template <class T>
void place_queries(const Cloud<T>& cloud, const Tile& tile, T* queries) {
  for (int d = 0; d < cloud.n_dims; ++d) {
    T* placed = queries + std::size_t(d) * kTileRows;
    int r = 0;
    for (; r < tile.n_rows; r += kLanes) {
      store_narrowed(placed + r, (load(tile.column(d) + r) - cloud.center[d]) * cloud.scale);
    }
    for (; r < kTileRows; r += kLanes) store_narrowed(placed + r, Doubles{});
  }
}

// Overwrites gaps[r] with the squared distance from row r to the leaf's box.
template <class T, int kVectors = 6>
void gaps_to_box(const Cloud<T>& cloud, int leaf, const T* queries, int n_rows, T* gaps,
                 int r = 0) {
  const T* box = cloud.boxes + std::size_t(leaf) * cloud.n_dims * 2;
  for (; r + (kVectors - 1) * kLanesOf<T> < n_rows; r += kVectors * kLanesOf<T>) {
    Vec<T> sums[kVectors] = {};
    for (int d = 0; d < cloud.n_dims; ++d) {
      const Vec<T> low = splat(box[2 * d]), high = splat(box[2 * d + 1]);
      PRIORSHIFT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vec<T> x =
            in_register(load(queries + std::size_t(d) * kTileRows + r + v * kLanesOf<T>));
        const Vec<T> gap = x - min(max(x, low), high);
        sums[v] += gap * gap;
      }
    }
    PRIORSHIFT_UNROLL
    for (int v = 0; v < kVectors; ++v) store(gaps + r + v * kLanesOf<T>, sums[v]);
  }
  if constexpr (kVectors > 1) gaps_to_box<T, kVectors / 2>(cloud, leaf, queries, n_rows, gaps, r);
}

// Fills `gaps` for every leaf, and overwrites nearest[r] with the squared distance from row r to
// the nearest point of the leaf whose box is nearest.
template <class T>
void guess_nearest(const Cloud<T>& cloud, const T* queries, int n_rows, T* gaps, T* nearest) {
  alignas(64) T best_leaf[kTileRows] = {};
  for (int r = 0; r < kTileRows; ++r) nearest[r] = __builtin_inf();
  for (int leaf = 0; leaf < cloud.n_leaves; ++leaf, gaps += kTileRows) {
    gaps_to_box(cloud, leaf, queries, n_rows, gaps);
    for (int r = 0; r < n_rows; r += kLanesOf<T>) {
      const Vec<T> gap = load(gaps + r), best = load(nearest + r);
      store(best_leaf + r, gap < best ? splat(T(leaf)) : load(best_leaf + r));
      store(nearest + r, min(gap, best));
    }
  }
  for (int r = 0; r < n_rows; ++r) {
    const T* points = cloud.points + std::size_t(best_leaf[r]) * cloud.n_dims * kLeafPoints;
    nearest[r] = __builtin_inf();
    for (int first = 0; first < kLeafPoints; first += Block<T>::kPoints) {
      const Block<T, 1> block(queries, &r, points + first, cloud.n_dims);
      nearest[r] = min(nearest[r], min_of(least(block.squared[0])));
    }
  }
}

// Repeats each column's last row to the end of its vector, as a tile promises.
void pad_rows(const Tile& tile, int n_cols) {
  for (int c = 0; c < n_cols; ++c) {
    for (int r = tile.n_rows; r % kLanes; ++r) tile.column(c)[r] = tile.column(c)[r - 1];
  }
}

// Each row's sum of kernels over a group, relative to the kernel of a point about as near as any so
// far. So the largest term is of order one at any bandwidth.
template <class T>
struct RelativeSums {
  Vec<T> recent[kTileRows];  // of the last few leaves, so that float32 loses little
  alignas(64) double earlier[kTileRows];
  alignas(64) T nearest[kTileRows];

  PRIORSHIFT_INLINE void add(const int* rows, int count, const Block<T>& block) {
    constexpr int kQueries = Block<T>::kQueries;
    constexpr T kSlack = 2;
    Vec<T> lead{};
    PRIORSHIFT_UNROLL
    for (int q = 0; q < kQueries; ++q) lead = max(lead, nearest[rows[q]] - least(block.squared[q]));
    if (__builtin_expect(max_of(lead) > kSlack, 0)) {
      PRIORSHIFT_UNROLL
      for (int q = 0; q < kQueries; ++q) {
        const T closest = min_of(least(block.squared[q]));
        if (nearest[rows[q]] - closest > kSlack) rebase(rows[q], closest);
      }
    }
    PRIORSHIFT_UNROLL
    for (int q = 0; q < kQueries; ++q) {
      if (q >= count) break;
      const int r = rows[q];
      Vec<T> sum = recent[r];
      PRIORSHIFT_UNROLL
      for (const Vec<T>& squared : block.squared[q]) sum += exp2(nearest[r] - squared);
      recent[r] = sum;
    }
  }

  PRIORSHIFT_INLINE void rebase(int r, T closest) {
    earlier[r] = (earlier[r] + sum_of(recent[r])) * exp2(splat(double(closest) - nearest[r]))[0];
    recent[r] = Vec<T>{};
    nearest[r] = closest;
  }

  void settle(int n_rows) {
    for (int r = 0; r < n_rows; r += 4) {
      add_four(earlier + r, sums_of(recent[r], recent[r + 1], recent[r + 2], recent[r + 3]));
      for (int k = 0; k < 4; ++k) recent[r + k] = Vec<T>{};
    }
  }
};

template <class T>
void log_densities(const Cloud<T>& cloud, double reach, const Tile& tile, T* scratch) {
  constexpr int kRecentLeaves = 16;
  const int n_rows = tile.n_rows;
  T* queries = scratch;
  T* gaps = scratch + std::size_t(cloud.n_dims) * kTileRows;
  place_queries(cloud, tile, queries);
  RelativeSums<T> sums{};
  guess_nearest(cloud, queries, n_rows, gaps, sums.nearest);

  for (int group = 0; group < cloud.n_groups; ++group) {
    const int end = cloud.first_leaf[group + 1];
    for (int leaf = cloud.first_leaf[group]; leaf < end; ++leaf) {
      const T* gap = gaps + std::size_t(leaf) * kTileRows;
      RowList within_reach;
      int count = 0;
      for (int r = 0; r < n_rows; ++r) {
        within_reach.rows[count] = r;
        count += gap[r] - sums.nearest[r] <= T(reach);
      }
      within_reach.count = count;
      visit_blocks(cloud, leaf, queries, within_reach,
                   [&](const int* rows, int left, int, const Block<T>& block)
                       PRIORSHIFT_LAMBDA { sums.add(rows, left, block); });
      if ((end - leaf) % kRecentLeaves == 1) sums.settle(n_rows);
    }
    const double share = 1.0 / cloud.sizes[group];
    for (int r = 0; r < n_rows; r += kLanes) {
      const Doubles mean = max(load(sums.earlier + r) * share, splat(1e-300));
      store(tile.column(group) + r, log(mean) - kLn2 * load_widened(sums.nearest + r));
      store(sums.earlier + r, Doubles{});
    }
  }
  pad_rows(tile, cloud.n_groups);
}

template <class T>
void add_kernel_sums(const Cloud<T>& cloud, const T* gains, const Tile& tile, T* scratch,
                     double* sums) {
  place_queries(cloud, tile, scratch);
  T weights[kTileRows];
  for (int r = 0; r < tile.n_rows; ++r) weights[r] = T(tile.weights[r]);

  // A row's weight is at most 1, so this leaves room for a whole tile's sum.
  const Vec<T> ceiling = splat(Ieee<T>::kExponentLimit);
  RowList rows = RowList::all(tile.n_rows);
  for (int leaf = 0; leaf < cloud.n_leaves; ++leaf, gains += kLeafPoints, sums += kLeafPoints) {
    alignas(64) T partial[kLeafPoints] = {};
    visit_leaf(cloud, leaf, scratch, rows, [&](int r, int first, const auto& squared) {
      PRIORSHIFT_UNROLL
      for (int v = 0; v < Block<T>::kVectors; ++v) {
        const int at = first + v * kLanesOf<T>;
        const Vec<T> kernel = exp2(min(load(gains + at) - squared[v], ceiling));
        store(partial + at, load(partial + at) + weights[r] * kernel);
      }
    });
    for (int i = 0; i < kLeafPoints; ++i) sums[i] += partial[i];
  }
}

template <class T>
void mean_distances(const Cloud<T>& cloud, const Tile& tile, T* scratch) {
  place_queries(cloud, tile, scratch);
  RowList rows = RowList::all(tile.n_rows);
  const T filling = T(kFarAway * kFarAway / 4);
  for (int group = 0; group < cloud.n_groups; ++group) {
    double sums[kTileRows] = {};
    for (int leaf = cloud.first_leaf[group]; leaf < cloud.first_leaf[group + 1]; ++leaf) {
      visit_leaf(cloud, leaf, scratch, rows, [&](int r, int, const auto& squared) {
        Vec<T> sum{};
        PRIORSHIFT_UNROLL
        for (const Vec<T>& square : squared) sum += square < filling ? sqrt(square) : Vec<T>{};
        sums[r] += sum_of(sum);
      });
    }
    const double share = 1 / (cloud.sizes[group] * cloud.scale);
    for (int r = 0; r < tile.n_rows; ++r) tile.column(group)[r] = sums[r] * share;
  }
  pad_rows(tile, cloud.n_groups);
}

template <class T>
constexpr CloudKernels<T> kCloudKernels{log_densities<T>, add_kernel_sums<T>, mean_distances<T>};

}  // namespace

const KdeKernels& compiled(For<KdeKernels, kIsa>) {
  static constexpr KdeKernels table{kCloudKernels<float>, kCloudKernels<double>};
  return table;
}

}  // namespace priorshift
