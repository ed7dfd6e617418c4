// The exceptions that cross the seam. Each message is whole sentences: the cause, then the cure.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace warpknn {

/// The data cannot be searched. Rows and columns in the message count from 1.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The device is absent, cannot run a kernel, or has failed.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The work does not fit the device's memory.
class MemoryError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A stored index is damaged.
class FormatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file of rows is not as it was described, or cannot be read. The message names it.
class FileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Writes a count with thousands separators, as in "65,536".
inline std::string with_commas(std::size_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

}  // namespace warpknn
