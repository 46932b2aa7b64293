#include "bindings/bindings.hpp"

namespace priorshift {

void bind_learners(py::module_) {}

}  // namespace priorshift
