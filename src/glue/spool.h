// Copies a container that only R can read, such as a DelayedMatrix, into a source that any thread
// can read. Worker threads may not call R, so a spool takes the rows once, a block at a time on the
// calling thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "core/data/sparse.h"
#include "glue/file.h"

namespace warpknn::r {

/// Spools dense rows to a temporary file that only its owner can read. The file is removed with the
/// spool, or after `finish` with the source.
class FileSpool {
 public:
  FileSpool(const std::string& path, std::size_t cols);

  /// Appends rows that lie one after another, in the encoding of any before them. Throws
  /// MemoryError if the disk has no room.
  void append(Values values, std::size_t rows);

  std::unique_ptr<Source> finish();

 private:
  /// Declared first, so that the file is closed before it is removed.
  std::shared_ptr<const std::string> path_;
  std::ofstream stream_;
  Shape shape_;
  Encoding encoding_ = Encoding::float64;
};

/// Spools sparse rows in memory, in compressed form.
class SparseSpool {
 public:
  explicit SparseSpool(std::size_t cols) : cols_(cols) {}

  void append(const Compressed& rows);

  /// The source takes the rows over.
  std::unique_ptr<Source> finish();

 private:
  std::size_t cols_;
  std::vector<std::size_t> starts_{0};
  std::vector<std::uint32_t> places_;
  std::vector<double> values_;
};

}  // namespace warpknn::r
