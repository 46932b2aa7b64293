#include "bindings/bindings.hpp"

namespace priorshift {

void bind_ops(py::module_) {}

}  // namespace priorshift
