// Shares a batch's bags among threads.
#pragma once

#include <vector>

#include "items/items.hpp"
#include "runtime/parallel.hpp"

namespace priorshift {

// Calls work(first_bag, last_bag, context) on ranges that cover the batch. Small bags go to the
// threads in runs, each with a serial context. A bag that would leave the other threads idle, or
// keep the user waiting for Ctrl-C, goes alone, with all the threads to use inside it.
template <class Work>
void for_bags(const Items& items, double cost_per_row, double cost_per_bag, const Context& context,
              Work work) {
  constexpr double kNoticeable = 100e6;
  const std::size_t n_bags = items.n_bags();
  const double total = cost_per_row * items.n_positions() + cost_per_bag * n_bags;
  if (n_bags == 1 || total <= kTaskCost) return work(std::size_t{0}, n_bags, context);
  const double large = std::clamp(total / (2 * context.n_threads), 4 * kTaskCost, kNoticeable);

  std::vector<std::size_t> cuts{0};
  const auto run_small_bags = [&](std::size_t end) {
    if (cuts.back() < end) cuts.push_back(end);
    parallel_for(cuts.size() - 1, context,
                 [&](std::size_t run) { work(cuts[run], cuts[run + 1], Context{}); });
  };
  double run_cost = 0;
  for (std::size_t b = 0; b < n_bags; ++b) {
    const double rows_cost = cost_per_row * items.bag(b).size;
    if (rows_cost >= large) {
      run_small_bags(b);
      work(b, b + 1, context);
      cuts.assign(1, b + 1);
      run_cost = 0;
    } else if ((run_cost += rows_cost + cost_per_bag) >= kTaskCost) {
      cuts.push_back(b + 1);
      run_cost = 0;
    }
  }
  run_small_bags(n_bags);
}

}  // namespace priorshift
