// The exceptions that the core and the back ends throw.
//
// A message is made of whole sentences, and counts rows and columns from 1. It gives the cause, and
// also the cure if that is the same for every caller. The core does not know what its caller's
// arguments and options are called, so where the cure would name one, the error carries a Fault
// and the caller adds the words. For R that is `failure_text()` in R/utils-glue.R.
#pragma once

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/base/types.h"

namespace warpknn {

/// The faults whose cure only the caller can put into words.
enum class Cause {
  other,         ///< The message is complete.
  beyond_float,  ///< Single precision was asked for, and a row is outside its range.
  rounded_flat,  ///< A row has no direction, perhaps only because it was rounded to float.
  bad_list,      ///< The neighbour list `row` repeats a row, or names one outside 1 to `rows`.
  host_full,     ///< The job does not fit the memory that the CPU may use.
  gpu_full,      ///< The job does not fit the memory that the GPU may use.
};

struct Fault {
  Cause cause = Cause::other;
  /// Set only where the cause says so. `row` counts from 1.
  std::size_t row = 0;
  std::size_t rows = 0;
};

/// The base of the errors below.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, Fault details = {})
      : std::runtime_error(message), fault(details) {}

  Fault fault;
};

/// The data cannot be searched.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The device is absent, cannot run a kernel, or has failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The work does not fit the device's memory.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// A stored index is damaged.
class FormatError : public Error {
 public:
  using Error::Error;
};

/// A file of rows is not as it was described, or cannot be read. The message names it.
class FileError : public Error {
 public:
  using Error::Error;
};

/// Writes a count with thousands separators, as in "65,536".
inline std::string with_commas(std::size_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

/// Begins a sentence about some 0-based rows, of which there is at least one, in any order:
/// "Row 78 is", "Rows 1 and 77 are" or "Rows 1, 2, 3, 4, 5 and 12 more are".
inline std::string rows_are(const std::vector<Row>& rows) {
  std::vector<Row> named(std::min<std::size_t>(rows.size(), 5));
  std::partial_sort_copy(rows.begin(), rows.end(), named.begin(), named.end());
  std::string text = std::to_string(named[0] + 1);
  if (rows.size() == 1) return "Row " + text + " is";
  for (std::size_t i = 1; i < named.size(); ++i)
    text += (i + 1 < rows.size() ? ", " : " and ") + std::to_string(named[i] + 1);
  if (rows.size() > named.size())
    text += " and " + with_commas(rows.size() - named.size()) + " more";
  return "Rows " + text + " are";
}

}  // namespace warpknn
