// Brings each group's rows together, so that groups become bags.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/load.hpp"

namespace priorshift {

// A counting sort. Row i belongs to group codes[i], and order[k] is the group that goes k-th.
class Grouping {
 public:
  // Borrows the codes. Throws unless they, and the order, are numbers of groups.
  Grouping(const std::int32_t* codes, std::size_t n_rows, const std::vector<std::int64_t>& order);

  // The groups' sizes, in their order.
  const std::vector<std::int64_t>& sizes() const { return sizes_; }
  bool is_sorted() const;

  // Overwrites `sorted`, which is row-major and of the rows' type. A group keeps its rows' order.
  void sort(const Rows& rows, void* sorted) const;

 private:
  const std::int32_t* codes_;
  std::size_t n_rows_;
  std::vector<std::int64_t> sizes_;
  std::vector<std::int64_t> starts_;  // by code
};

}  // namespace priorshift
