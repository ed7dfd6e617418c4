// The checksum of the files and the manifests of shards. Saved files depend on it, so it must give
// the same digits in every version and on every machine.
#include <Rcpp/Lightest>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "core/base/checksum.h"
#include "core/base/random.h"

namespace {

/// A file's checksum chains those of its blocks of this size.
constexpr std::size_t kBlockBytes = std::size_t{1} << 18;

std::string hexadecimal(std::uint64_t bits) {
  std::string text;
  for (int shift = 60; shift >= 0; shift -= 4) text += "0123456789abcdef"[(bits >> shift) & 15];
  return text;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
std::string cpp_checksum_bytes(const Rcpp::RawVector& bytes) {
  return hexadecimal(warpknn::checksum({bytes.begin(), static_cast<std::size_t>(bytes.size()), 1}));
}

// The checksum of the first `bytes` of a file, or "" if they can't be read.
// [[Rcpp::export(rng = false)]]
std::string cpp_checksum_file(const std::string& path, double bytes) {
  std::ifstream file(path, std::ios::binary);
  std::vector<char> block(kBlockBytes);
  std::uint64_t sum = 0;
  for (auto left = static_cast<std::uint64_t>(bytes); left > 0;) {
    const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(left, kBlockBytes));
    if (!file.read(block.data(), static_cast<std::streamsize>(size))) return "";
    sum = warpknn::mix(sum, warpknn::checksum({block.data(), size, 1}));
    left -= size;
    Rcpp::checkUserInterrupt();
  }
  return hexadecimal(sum);
}
