// The thread count and the instruction set.
#include <atomic>
#include <chrono>

#include "bindings/bindings.hpp"
#include "simd/isa.hpp"

namespace {
std::atomic<int> thread_limit{1};
}

// threadpoolctl finds the library, and sets its limit, through these two symbols.
extern "C" {
__attribute__((visibility("default"))) int priorshift_get_num_threads() { return thread_limit; }
__attribute__((visibility("default"))) void priorshift_set_num_threads(int n_threads) {
  thread_limit = std::max(1, n_threads);
}
}

namespace priorshift {

Context interruptible_context() {
  using Clock = std::chrono::steady_clock;
  // Taking the GIL can mean waiting for another thread's turn to end, so do it seldom.
  return {thread_limit, [last = Clock::time_point{}]() mutable {
            const auto now = Clock::now();
            if (last == Clock::time_point{}) last = now;
            if (now - last < std::chrono::milliseconds(100)) return;
            last = now;
            const py::gil_scoped_acquire acquire;
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
          }};
}

void bind_runtime(py::module_& module) {
  py::enum_<Isa>(module, "Isa")
      .value("baseline", Isa::baseline)
      .value("avx2", Isa::avx2)
      .value("avx512", Isa::avx512);
  module.def("best_isa", best_isa);
  module.def("active_isa", active_isa);
  module.def("use_isa", use_isa, py::arg("isa"));
  module.def("get_num_threads", priorshift_get_num_threads);
  module.def("set_num_threads", priorshift_set_num_threads, py::arg("n_threads"));
  module.attr("compiler") = __VERSION__;
}

}  // namespace priorshift
