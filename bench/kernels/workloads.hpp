// Each kernel on synthetic input, through the same drivers that the library uses.
#pragma once

#include <functional>
#include <vector>

#include "runtime/parallel.hpp"

namespace priorshift {

enum class Bound { memory, arithmetic };

struct Prepared {
  double work;  // bytes read, or floating-point operations
  std::function<void(const Context&)> run;
};

struct Workload {
  const char* name;
  Bound bound;
  std::function<Prepared(int scale)> prepare;
};

std::vector<Workload> workloads();

Prepared memory_ceiling();
Prepared arithmetic_ceiling();

}  // namespace priorshift
