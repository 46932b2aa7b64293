#pragma once

#include <cstdint>

namespace priorshift {

// How far to trust one bag's answer.
enum class Status : std::uint8_t {
  ok,
  not_identifiable,  // other shares fit just as well
  not_converged,
};

}  // namespace priorshift
