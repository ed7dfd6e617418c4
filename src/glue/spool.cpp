#include "glue/spool.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "core/base/errors.h"

namespace warpknn::r {
namespace {

/// A source together with what it views, which is destroyed after it.
template <class Held, class View>
class Owning final : private Held, public View {
 public:
  template <class... Arguments>
  explicit Owning(Held held, Arguments&&... arguments)
      : Held(std::move(held)), View(std::forward<Arguments>(arguments)...) {}
};

void remove_file(const std::string* path) {
  static_cast<void>(std::remove(path->c_str()));
  delete path;
}

/// A stream can't choose the permissions of a file that it makes, so the file is made first. If
/// that fails, so does any write to the stream.
std::ofstream open_private(const std::string& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  if (descriptor < 0) return {};
  close(descriptor);
  return std::ofstream(path, std::ios::binary);
}

}  // namespace

FileSpool::FileSpool(const std::string& path, std::size_t cols)
    : path_(new std::string(path), remove_file), stream_(open_private(path)), shape_{0, cols} {}

void FileSpool::append(Values values, std::size_t rows) {
  encoding_ = values.encoding;
  shape_.rows += rows;
  const std::size_t bytes = rows * shape_.cols * size_of(encoding_);
  stream_.write(static_cast<const char*>(values.data), static_cast<std::streamsize>(bytes));
  if (!stream_.flush()) {
    throw MemoryError("The data is read through the temporary file \"" + *path_ +
                      "\", which cannot be written. Free some disk space, or start R with TMPDIR "
                      "set to another disk.");
  }
}

std::unique_ptr<Source> FileSpool::finish() {
  stream_.close();
  const FileLayout file{*path_, encoding_, 0, shape_.cols * size_of(encoding_)};
  return std::make_unique<Owning<decltype(path_), FileSource>>(path_, file, shape_, Layout::by_row);
}

void SparseSpool::append(const Compressed& rows) {
  for (std::size_t row = 0; row + 1 < rows.starts.size(); ++row) {
    for (std::size_t entry = rows.starts[row]; entry < rows.starts[row + 1]; ++entry) {
      places_.push_back(rows.places[entry]);
      values_.push_back(rows.value(entry));
    }
    starts_.push_back(places_.size());
  }
}

std::unique_ptr<Source> SparseSpool::finish() {
  const Shape shape{starts_.size() - 1, cols_};
  Compressed lines{std::move(starts_), places_.data(), nullptr, values_.data()};
  auto arrays = std::make_pair(std::move(places_), std::move(values_));
  return std::make_unique<Owning<decltype(arrays), SparseSource>>(
      std::move(arrays), std::move(lines), shape, Layout::by_row);
}

}  // namespace warpknn::r
