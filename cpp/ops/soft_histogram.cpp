#include "ops/soft_histogram.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/soft_histogram.hpp"

namespace priorshift {
namespace {

template <class T>
SoftEdges<T> edges_of(const SoftBins& bins) {
  // A sigmoid this far from its edge is within a few units in the last place of 0 or 1.
  constexpr double kReach = sizeof(T) == sizeof(float) ? 15 : 36;
  const double width = (bins.high - bins.low) / bins.n_bins;
  const double window = std::max(1.0, std::ceil(2 * kReach / (bins.gamma * width)));
  // Visiting all the edges needs no scattering, so it is the faster from half of them on.
  const bool all = window > 1 && 2 * window > bins.n_bins;

  const int exponent = std::ilogb(std::max(std::abs(bins.low), std::abs(bins.high)));
  const double quantum = std::ldexp(1.0, exponent + 3 - std::numeric_limits<T>::digits);
  const auto split = [&](double value) {
    const double coarse = std::trunc(value / quantum) * quantum;
    return Split<T>{T(coarse), T(value - coarse)};
  };
  return {bins.n_bins,
          all ? bins.n_bins + 1 : int(window),
          split(bins.low),
          split(width),
          T(1 / width),
          T(bins.gamma),
          T(-std::expm1(-bins.gamma * width))};
}

// One panel of one bag.
struct Piece {
  std::size_t first_row, n_rows;
  std::size_t first_value;      // in x
  std::size_t first_histogram;  // among those of all bags and features
  int n_columns;
  std::size_t stride;
  double row_cost;

  Panel rows(std::size_t count) const { return {count, n_columns, stride}; }
};

// Calls work(piece, table, context) on every piece. Small pieces share the threads between them,
// and each large one gets them all.
template <class Entry, class T, class Work>
void for_each_piece(const SoftEdges<T>& edges, const DenseBags<T>& bags, const Context& context,
                    Work work) {
  const std::size_t n_panels = ceil_div(bags.n_features, kPanelColumns);
  const std::size_t table_size = std::size_t(edges.n_bins + 2) * kPanelColumns;
  const auto piece_at = [&](std::size_t index) {
    const std::size_t bag = index / n_panels, column = index % n_panels * kPanelColumns;
    const std::size_t row = bags.offsets[bag];
    const int n_columns = int(std::min<std::size_t>(kPanelColumns, bags.n_features - column));
    return Piece{row,
                 bags.offsets[bag + 1] - row,
                 row * bags.n_features + column,
                 bag * bags.n_features + column,
                 n_columns,
                 bags.n_features,
                 (n_columns + 8.0) * (edges.window + 1) / 2};
  };
  const auto is_large = [](const Piece& p) { return p.n_rows * p.row_cost > 32 * kTaskCost; };

  const std::size_t n_pieces = bags.n_bags * n_panels;
  if (n_pieces == 0) return;
  const double mean_rows = double(bags.offsets[bags.n_bags]) / bags.n_bags;
  const double cost = mean_rows * piece_at(0).row_cost + table_size;
  parallel_ranges(n_pieces, cost, context, [&](std::size_t first, std::size_t last) {
    std::vector<Entry> table(table_size);
    for (std::size_t i = first; i < last; ++i) {
      if (const Piece piece = piece_at(i); !is_large(piece)) work(piece, table, Context{});
    }
  });
  std::vector<Entry> table;
  for (std::size_t i = 0; i < n_pieces; ++i) {
    if (const Piece piece = piece_at(i); is_large(piece)) {
      table.resize(table_size);
      work(piece, table, context);
    }
  }
}

template <class T>
void write_histograms(const SoftBins& bins, const double* sums, int n_columns, double scale, T* h) {
  for (int c = 0; c < n_columns; ++c) {
    const double* column = sums + kPanelColumns + c;
    double before = column[0] * 0;  // Spreads a NaN to all the bins.
    for (int b = 0; b < bins.n_bins; ++b) {
      const double mass = before + column[b * kPanelColumns];
      *h++ = T(mass * scale);
      if (bins.cumulative) before = mass;
    }
  }
}

// The reverse of write_histograms. The rows outside the range are left at zero.
template <class T>
void read_upstream(const SoftBins& bins, const T* dh, int n_columns, double scale, T* upstream) {
  for (int c = 0; c < n_columns; ++c, dh += bins.n_bins) {
    double after = 0;
    for (int b = bins.n_bins - 1; b >= 0; --b) {
      const double factor = after + dh[b];
      upstream[(b + 1) * kPanelColumns + c] = T(factor * scale);
      if (bins.cumulative) after = factor;
    }
  }
}

}  // namespace

template <class T>
void soft_histogram(const SoftBins& bins, const DenseBags<T>& bags, const double* weights, T* h,
                    const Context& context) {
  const SoftEdges<T> edges = edges_of<T>(bins);
  const auto forward = kernels<SoftHistogramKernels<T>>().forward;
  const auto pool = [&](const Piece& p, std::vector<double>& sums, const Context& threads) {
    const double* own = weights ? weights + p.first_row : nullptr;
    parallel_sum(p.n_rows, p.row_cost, threads, sums.data(), sums.size(),
                 [&](std::size_t first, std::size_t last, double* part) {
                   forward(edges, p.rows(last - first), bags.x + p.first_value + first * p.stride,
                           own ? own + first : nullptr, part);
                 });
    const double total = own ? std::accumulate(own, own + p.n_rows, 0.0) : p.n_rows;
    write_histograms(bins, sums.data(), p.n_columns, 1 / total,
                     h + p.first_histogram * bins.n_bins);
  };
  for_each_piece<double>(edges, bags, context, pool);
}

template <class T>
void soft_histogram_backward(const SoftBins& bins, const DenseBags<T>& bags, const T* dh, T* dx,
                             const Context& context) {
  const SoftEdges<T> edges = edges_of<T>(bins);
  const auto backward = kernels<SoftHistogramKernels<T>>().backward;
  const auto spread = [&](const Piece& p, std::vector<T>& upstream, const Context& threads) {
    read_upstream(bins, dh + p.first_histogram * bins.n_bins, p.n_columns, 1.0 / p.n_rows,
                  upstream.data());
    parallel_ranges(p.n_rows, p.row_cost, threads, [&](std::size_t first, std::size_t last) {
      const std::size_t at = p.first_value + first * p.stride;
      backward(edges, p.rows(last - first), bags.x + at, upstream.data(), dx + at);
    });
  };
  for_each_piece<T>(edges, bags, context, spread);
}

template void soft_histogram(const SoftBins&, const DenseBags<float>&, const double*, float*,
                             const Context&);
template void soft_histogram(const SoftBins&, const DenseBags<double>&, const double*, double*,
                             const Context&);
template void soft_histogram_backward(const SoftBins&, const DenseBags<float>&, const float*,
                                      float*, const Context&);
template void soft_histogram_backward(const SoftBins&, const DenseBags<double>&, const double*,
                                      double*, const Context&);

}  // namespace priorshift
