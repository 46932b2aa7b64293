// A bag's likelihoods L, stored once, and the passes over them that a search for its shares needs.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "items/items.hpp"
#include "solvers/panels.hpp"

namespace priorshift {

static_assert(kStripRows <= kMostUnitWeights);

// Holds one bag after another, as T. An item's ratio for class j is L[j] / (L p). Passes give
// weighted means over the items, which are valid until the next pass.
template <class T>
class LikelihoodPasses {
 public:
  static constexpr bool kIsFloat32 = std::is_same_v<T, float>;

  // With `as_poles` there are two classes, one pole stands for each item, and only pole_means
  // works.
  LikelihoodPasses(const Items& items, Items::Reader& reader, bool as_poles, const Context& context)
      : items_(items), reader_(reader), context_(context), n_(items.width()), as_poles_(as_poles) {}

  void store(Bag bag) {
    const bool copies = !kIsFloat32 && !as_poles_;
    panels_.resize(bag.size, as_poles_ ? 1 : n_);
    if (copies) float32_copy_.resize(bag.size, n_);
    if (items_.weighted()) weights_.reserve(panels_.count() * kTileRows);
    const auto pack = as_poles_ ? own_kernels().pack_poles : own_kernels().pack;
    const auto store_tiles = [&](Items::Reader& reader, std::size_t first, std::size_t last) {
      for (std::size_t t = first; t < last; ++t) {
        const Tile tile = reader.read(bag, t);
        pack(tile, panels_.data(t));
        if (copies) kernels_.float32.pack(tile, float32_copy_.data(t));
        if (items_.weighted())
          std::copy_n(tile.weights, kTileRows, weights_.data() + t * kTileRows);
      }
    };
    parallel_ranges(panels_.count(), (items_.cost_per_row() + 0.3 * n_) * kTileRows, context_,
                    [&](std::size_t first, std::size_t last) {
                      if (context_.n_threads == 1 || last - first == panels_.count()) {
                        return store_tiles(reader_, first, last);
                      }
                      Items::Reader own(items_);
                      store_tiles(own, first, last);
                    });
  }

  std::size_t n_strips() const { return panels_.n_strips(); }

  // Makes the passes read every stride-th strip. Returns whether those have any weight.
  bool use_every(std::size_t stride) {
    stride_ = stride;
    total_weight_ = 0;
    least_weight_ = 1;
    for (std::size_t s = 0; s < n_strips(); s += stride) {
      const int n_rows = panels_.strip(s).n_rows;
      if (!items_.weighted()) {
        total_weight_ += n_rows;
        continue;
      }
      for (const double *w = weights(s), *end = w + n_rows; w < end; ++w) {
        total_weight_ += *w;
        least_weight_ = std::min(least_weight_, *w > 0 ? *w : 1);
      }
    }
    return total_weight_ > 0;
  }

  // No item that counts has a smaller share of the weight.
  double least_item_share() const { return least_weight_ / total_weight_; }

  // Of 1 / (a - pole) and of its square.
  const double* pole_means(double a) {
    return average(2, [&](std::size_t s, double* sums) {
      const Strip<T> poles = panels_.strip(s);
      own_kernels().add_pole_sums(poles.values, weights(s), poles.n_rows, a, sums);
    });
  }

  // Of the ratios, computed in float32.
  double* rough_ratios(const double* p) {
    return average(n_ + 1, [this, shares = rough_shares(p)](std::size_t s, double* sums) {
      kernels_.rough.add_ratios(float32_panels().strip(s), weights(s), shares, sums);
    });
  }

  // Of the ratios, then of log(L p).
  const double* ratios(const double* p) {
    return average(n_ + 1, [&](std::size_t s, double* sums) {
      own_kernels().add_ratios(panels_.strip(s), weights(s), p, sums);
    });
  }

  // The same from float32 likelihoods, and then of the ratios' squares.
  const double* ratios_and_squares(const double* p) {
    return average(2 * n_ + 1, [&](std::size_t s, double* sums) {
      kernels_.add_ratios_and_squares(float32_panels().strip(s), weights(s), p, sums);
    });
  }

  // Overwrites a (count, count) lower triangle with the means of the products of two ratios.
  void information(const double* p, const std::vector<int>& classes, bool exact, double* lower) {
    const int size = length(classes) * length(classes);
    const float* shares = rough_shares(p);
    average_into(lower, size, 0.01 * size, [&](std::size_t s, double* sums) {
      thread_local Buffer<double> scratch;
      const ActiveClasses active = active_classes(classes, scratch);
      if (exact)
        return own_kernels().add_information(panels_.strip(s), weights(s), p, active, sums);
      kernels_.rough.add_information(float32_panels().strip(s), weights(s), shares, active, sums);
    });
  }

 private:
  const LikelihoodKernels<T>& own_kernels() const {
    if constexpr (kIsFloat32) {
      return kernels_.float32;
    } else {
      return kernels_.float64;
    }
  }

  const Panels<float>& float32_panels() const {
    if constexpr (kIsFloat32) {
      return panels_;
    } else {
      return float32_copy_;
    }
  }

  const double* weights(std::size_t s) const {
    return items_.weighted() ? weights_.data() + s * kStripRows
                             : unit_weights(panels_.strip(s).n_rows);
  }

  const float* rough_shares(const double* p) {
    rough_shares_.resize(n_);
    for (int j = 0; j < n_; ++j) rough_shares_[j] = float(p[j] * RoughKernels::kShareScale);
    return rough_shares_.data();
  }

  // Overwrites `means` with the total of add(strip, sums), over the total weight.
  template <class Add>
  void average_into(double* means, int width, double extra_cost, Add add) const {
    const double cost = (0.3 + 0.1 * n_ + extra_cost) * kStripRows, share = 1 / total_weight_;
    parallel_sum(ceil_div(n_strips(), stride_), cost, context_, means, width,
                 [&](std::size_t first, std::size_t last, double* sums) {
                   for (std::size_t i = first; i < last; ++i) add(i * stride_, sums);
                 });
    for (int i = 0; i < width; ++i) means[i] *= share;
  }

  template <class Add>
  double* average(int width, Add add) {
    means_.resize(2 * n_ + 1);
    average_into(means_.data(), width, 0, add);
    return means_.data();
  }

  const Items& items_;
  Items::Reader& reader_;
  const Context& context_;
  const int n_;
  const bool as_poles_;
  const MixtureKernels& kernels_ = kernels<MixtureKernels>();

  Panels<T> panels_;
  Panels<float> float32_copy_;  // unless the panels are float32 themselves
  Buffer<double> weights_;
  std::size_t stride_ = 1;
  double total_weight_ = 0, least_weight_ = 1;
  Vector means_;
  std::vector<float> rough_shares_;
};

}  // namespace priorshift
