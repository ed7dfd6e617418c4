#include "glue/values.h"

#include <Eigen/Core>
#include <limits>

#include "core/data/convert.h"

namespace warpknn::r {
namespace {

template <class T>
void convert(const T* from, double* to, std::size_t count) {
  const auto size = static_cast<Eigen::Index>(count);
  const Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>> integers(from, size);
  Eigen::Map<Eigen::ArrayXd> doubles(to, size);
  doubles = integers.template cast<double>();
  if constexpr (std::is_same_v<T, std::int32_t>) {
    // A vectorised conversion and minimum are much faster than a test of each value.
    constexpr T kMissing = std::numeric_limits<T>::min();
    if (count > 0 && integers.minCoeff() == kMissing) {
      doubles = (integers == kMissing).select(std::numeric_limits<double>::quiet_NaN(), doubles);
    }
  }
}

}  // namespace

std::size_t size_of(Encoding encoding) {
  if (encoding == Encoding::float64) return 8;
  return encoding == Encoding::float32 || encoding == Encoding::int32 ? 4 : 1;
}

const double* Values::read(std::size_t first, std::size_t count, double* scratch) const {
  switch (encoding) {
    case Encoding::float64:
      return static_cast<const double*>(data) + first;
    case Encoding::float32:
      widen(static_cast<const float*>(data) + first, scratch, count);
      break;
    case Encoding::int32:
      convert(static_cast<const std::int32_t*>(data) + first, scratch, count);
      break;
    case Encoding::int8:
      convert(static_cast<const std::int8_t*>(data) + first, scratch, count);
      break;
    case Encoding::uint8:
      convert(static_cast<const std::uint8_t*>(data) + first, scratch, count);
      break;
  }
  return scratch;
}

}  // namespace warpknn::r
