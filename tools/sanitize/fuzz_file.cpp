// Reads any bytes as a vector file of any layout that R passes on. Each read must give the values
// that the layout defines, or throw FileError if the file ends before them.
#include <fuzzer/FuzzedDataProvider.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/base/errors.h"
#include "glue/file.h"
#include "require.h"

namespace {

using namespace warpknn;
using r::Encoding;

/// A file that has no name in any folder, and a copy of its bytes.
class File {
 public:
  explicit File(std::string bytes) : bytes_(std::move(bytes)) {
    REQUIRE(write(descriptor_, bytes_.data(), size()) == static_cast<ssize_t>(size()));
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }
  std::size_t size() const { return bytes_.size(); }

  /// Cuts the file short, but not the copy.
  void shrink(std::size_t size) const {
    REQUIRE(ftruncate(descriptor_, static_cast<off_t>(size)) == 0);
  }

  double value_at(std::size_t offset, Encoding encoding) const {
    if (encoding == Encoding::float64) return load<double>(offset);
    if (encoding == Encoding::float32) return load<float>(offset);
    if (encoding == Encoding::int8) return load<std::int8_t>(offset);
    if (encoding == Encoding::uint8) return load<std::uint8_t>(offset);
    const auto integer = load<std::int32_t>(offset);
    return integer == std::numeric_limits<std::int32_t>::min() ? std::nan("") : integer;
  }

 private:
  template <class T>
  T load(std::size_t offset) const {
    T value{};
    std::memcpy(&value, &bytes_[offset], sizeof value);
    return value;
  }

  std::string bytes_;
  int descriptor_ = memfd_create("vectors", 0);
};

/// Repeats some bytes, each time shifted in value, up to several times the reader's window.
std::string draw_bytes(FuzzedDataProvider& input) {
  const std::string piece = input.ConsumeRandomLengthString(64);
  std::string bytes(piece.empty() ? 0 : input.ConsumeIntegralInRange(0, 100000), 0);
  for (std::size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<char>(piece[i % piece.size()] + i / piece.size());
  return bytes;
}

/// Of any magnitude up to `2^bits - 1`.
std::uint64_t draw_size(FuzzedDataProvider& input, int bits) {
  const std::uint64_t most = (std::uint64_t{1} << input.ConsumeIntegralInRange(0, bits)) - 1;
  return input.ConsumeIntegralInRange<std::uint64_t>(0, most);
}

/// The byte at which a value starts. It may lie beyond 2^64.
__uint128_t offset_of(const r::FileLayout& layout, std::size_t line, std::size_t place) {
  return __uint128_t{line} * layout.stride + layout.offset + place * size_of(layout.encoding);
}

Run draw_run(FuzzedDataProvider& input, const Source& source) {
  const auto line = input.ConsumeIntegralInRange<std::size_t>(0, source.lines() - 1);
  const auto first = input.ConsumeIntegralInRange<std::size_t>(0, source.line_length() - 1);
  const std::size_t most = std::min<std::size_t>(source.line_length() - first, 40000);
  return {line, first, input.ConsumeIntegralInRange<std::size_t>(1, most)};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  const File file(draw_bytes(input));
  const Encoding encoding = input.PickValueInArray(
      {Encoding::float64, Encoding::float32, Encoding::int32, Encoding::int8, Encoding::uint8});
  const r::FileLayout layout{file.path(), encoding, draw_size(input, 52),
                             draw_size(input, 49) * size_of(encoding)};
  const std::size_t lines = 1 + draw_size(input, 29);
  const std::size_t length = 1 + draw_size(input, 29);
  const bool by_row = input.ConsumeBool();

  std::optional<r::FileSource> source;
  try {
    source.emplace(layout, by_row ? Shape{lines, length} : Shape{length, lines},
                   by_row ? Layout::by_row : Layout::by_column);
  } catch (const FileError&) {
  }
  REQUIRE(source.has_value() == (offset_of(layout, lines - 1, length) <= file.size()));
  if (!source) return 0;

  std::size_t left = file.size();
  for (int turn = 0; turn < 16 && input.remaining_bytes() > 0; ++turn) {
    if (input.ConsumeIntegralInRange(0, 7) == 7)
      file.shrink(left = input.ConsumeIntegralInRange<std::size_t>(0, left));
    const Run run = draw_run(input, *source);
    std::vector<double> scratch(run.count);
    try {
      // What was read ahead before the file shrank may still be served.
      const double* values = source->read(run, scratch.data());
      for (std::size_t i = 0; i < run.count; ++i) {
        const double expected = file.value_at(offset_of(layout, run.line, run.first + i), encoding);
        REQUIRE(values[i] == expected || (std::isnan(values[i]) && std::isnan(expected)));
      }
    } catch (const FileError&) {
      REQUIRE(offset_of(layout, run.line, run.first + run.count) > left);
    }
  }
  return 0;
}
