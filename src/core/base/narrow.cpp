#include "core/base/narrow.h"

#include <cstring>

namespace warpknn {

bool narrow(const double* from, float* to, std::size_t count) {
  // The vectors are explicit, since -O2 does not vectorise a loop of unknown length.
  using Doubles = double __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(8)));
  auto changed = Doubles{} != Doubles{};
  std::size_t i = 0;
  for (; i + 2 <= count; i += 2) {
    Doubles wide;
    std::memcpy(&wide, from + i, sizeof wide);
    const Floats rounded = __builtin_convertvector(wide, Floats);
    std::memcpy(to + i, &rounded, sizeof rounded);
    changed |= __builtin_convertvector(rounded, Doubles) != wide;
  }
  if (i < count) {
    to[i] = static_cast<float>(from[i]);
    if (to[i] != from[i]) return false;
  }
  return (changed[0] | changed[1]) == 0;
}

void widen(const float* from, double* to, std::size_t count) {
  // A loop of fixed length is one that -O2 does vectorise.
  constexpr std::size_t kStep = 8;
  std::size_t i = 0;
  for (; i + kStep <= count; i += kStep) {
    for (std::size_t j = 0; j < kStep; ++j) to[i + j] = from[i + j];
  }
  for (; i < count; ++i) to[i] = from[i];
}

}  // namespace warpknn
