// The exceptions that the core and the back ends throw.
//
// A message is made of whole sentences, and counts rows and columns from 1. It gives the cause, and
// also the cure if that is the same for every caller. Two things are left to the caller, so an
// error also carries them as fields:
// - The core does not know what its caller's arguments and options are called. Where the cure would
//   name one, the error has a Cause, and the caller adds the words.
// - The caller may have passed only some of the user's rows, and so number them differently. An
//   error about rows has them as BadRows, from which the caller can make the message again.
//
// For R, `failure_text()` in R/utils-glue.R does both.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "core/base/types.h"

namespace warpknn {

/// Writes a count with thousands separators, as in "65,536".
inline std::string with_commas(std::size_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

/// The rows that a message names: the lowest five, ascending.
inline std::vector<Row> named_rows(const std::vector<Row>& rows) {
  std::vector<Row> named(std::min<std::size_t>(rows.size(), 5));
  std::partial_sort_copy(rows.begin(), rows.end(), named.begin(), named.end());
  return named;
}

/// Begins a sentence about some 0-based rows, of which there is at least one, in any order:
/// "Row 78 is", "Row 78, column 2 is", "Rows 1 and 77 are" or "Rows 1, 2, 3, 4, 5 and 12 more are".
inline std::string rows_are(const std::vector<Row>& rows, std::optional<std::size_t> column = {}) {
  const std::vector<Row> named = named_rows(rows);
  std::string text = std::to_string(named[0] + 1);
  if (column) text += ", column " + std::to_string(*column + 1);
  if (rows.size() == 1) return "Row " + text + " is";
  for (std::size_t i = 1; i < named.size(); ++i)
    text += (i + 1 < rows.size() ? ", " : " and ") + std::to_string(named[i] + 1);
  if (rows.size() > named.size())
    text += " and " + with_commas(rows.size() - named.size()) + " more";
  return "Rows " + text + " are";
}

/// The faults whose cure only the caller can put into words.
enum class Cause {
  other,         ///< The message is complete.
  beyond_float,  ///< Single precision was asked for, and a row is outside its range.
  rounded_flat,  ///< A row has no direction, perhaps only because it was rounded to float.
  bad_list,      ///< A row's neighbour list repeats a row, or names one that does not exist.
  bad_slots,     ///< The arrays of a sparse matrix contradict each other.
  host_full,     ///< The job does not fit the memory that the CPU may use.
  gpu_full,      ///< The job does not fit the memory that the GPU may use.
  gpu_failed,    ///< The driver has reported a failure.
  no_such_gpu,   ///< The device's number is too high.
  forked,        ///< The process was forked after its parent had started CUDA.
  large_k,       ///< The result has too many neighbours for each row to be allocated.
  large_radius,  ///< The result has too many neighbours within the radius to be allocated.
  small_prune,   ///< Pruning has left too many shared-neighbour edges to be allocated.
};

/// The rows that an error is about. Rows and columns count from 0.
struct BadRows {
  std::vector<Row> rows;
  /// The message after `rows_are()` and a space, such as "infinite. Remove such values."
  std::string complaint;
  /// Set only if the fault is one value of one row.
  std::optional<std::size_t> column = std::nullopt;
};

/// For an error about one row.
inline BadRows bad_row(std::size_t row, std::string complaint,
                       std::optional<std::size_t> column = {}) {
  return {{static_cast<Row>(row)}, std::move(complaint), column};
}

/// The base of the errors below.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, Cause why = Cause::other)
      : std::runtime_error(message), cause(why) {}

  /// `at_fault` must have a row.
  explicit Error(BadRows at_fault, Cause why = Cause::other)
      : std::runtime_error(rows_are(at_fault.rows, at_fault.column) + " " + at_fault.complaint),
        cause(why),
        bad(std::move(at_fault)) {}

  Cause cause;
  /// Has no rows unless the error is about some.
  BadRows bad;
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

}  // namespace warpknn
