// The checksum of the files and the manifests of shards. Saved files depend on it, so it must give
// the same digits in every version and on every machine.
#include <Rcpp/Lightest>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "core/hash.h"

namespace {

/// Mixes in eight bytes at a time. Each step is a bijection of the state and of those bytes, so a
/// change within one step always changes the result.
class Checksum {
 public:
  explicit Checksum(std::uint64_t total_bytes) : state_(total_bytes) {}

  /// `size` is a multiple of eight in every call but the last.
  void add(const unsigned char* bytes, std::size_t size) {
    std::size_t done = 0;
    for (; done + 8 <= size; done += 8) add_word(bytes + done, 8);
    if (done < size) add_word(bytes + done, size - done);
  }

  /// Sixteen hexadecimal digits.
  std::string digits() const {
    std::string text;
    for (int shift = 60; shift >= 0; shift -= 4) text += "0123456789abcdef"[(state_ >> shift) & 15];
    return text;
  }

 private:
  void add_word(const unsigned char* bytes, std::size_t size) {
    std::uint64_t word = 0;
    for (std::size_t i = 0; i < size; ++i) word |= std::uint64_t{bytes[i]} << (8 * i);
    state_ = warpknn::mix(state_, word);
  }

  std::uint64_t state_;
};

}  // namespace

// [[Rcpp::export(rng = false)]]
std::string cpp_checksum_bytes(const Rcpp::RawVector& bytes) {
  Checksum checksum(bytes.size());
  checksum.add(bytes.begin(), bytes.size());
  return checksum.digits();
}

// The checksum of the first `bytes` of a file, or "" if they can't be read.
// [[Rcpp::export(rng = false)]]
std::string cpp_checksum_file(const std::string& path, double bytes) {
  auto left = static_cast<std::uint64_t>(bytes);
  Checksum checksum(left);
  std::ifstream file(path, std::ios::binary);
  std::vector<unsigned char> block(std::size_t{1} << 18);
  while (left > 0) {
    const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(left, block.size()));
    if (!file.read(reinterpret_cast<char*>(block.data()), static_cast<std::streamsize>(size))) {
      return "";
    }
    checksum.add(block.data(), size);
    left -= size;
    Rcpp::checkUserInterrupt();
  }
  return checksum.digits();
}
