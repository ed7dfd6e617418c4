// Large uninitialised arrays. Unlike std::vector, a Buffer does not write to its memory when it is
// made, so the page faults are shared among the threads that fill it.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace warpknn {

constexpr std::size_t kCacheLine = 64;

constexpr std::size_t kHugePage = std::size_t{1} << 21;

/// Asks for huge pages in memory that has not been touched yet. They spare most page faults, and
/// most misses of the TLB while rows are gathered.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes >= 2 * kHugePage && std::align(kHugePage, kHugePage, data, bytes) != nullptr) {
    madvise(data, bytes, MADV_HUGEPAGE);
  }
#endif
}

/// An array that is aligned to a cache line and starts with no particular contents.
template <class T>
class Buffer {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(std::size_t size) : data_(allocate(size * sizeof(T))), size_(size) {}

  T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  T& operator[](std::size_t i) const { return data_.get()[i]; }

  /// Makes room for `size` elements. The contents are lost if it has to grow.
  T* reserve(std::size_t size) {
    if (size > size_) {
      data_.reset();
      size_ = 0;
      *this = Buffer(size);
    }
    return data();
  }

 private:
  struct Release {
    std::align_val_t alignment{};
    void operator()(T* data) const { ::operator delete(data, alignment); }
  };
  using Owner = std::unique_ptr<T, Release>;

  static Owner allocate(std::size_t bytes) {
    const bool huge = bytes >= 2 * kHugePage;
    const std::align_val_t alignment{huge ? kHugePage : kCacheLine};
    void* data = ::operator new(bytes, alignment);
    prefer_huge_pages(data, bytes);
    return Owner(static_cast<T*>(data), Release{alignment});
  }

  Owner data_{nullptr, Release{std::align_val_t{kCacheLine}}};
  std::size_t size_ = 0;
};

/// Starts to move `count` elements into the cache. Always inlined, since GCC drops a call to a
/// function that does nothing else.
template <class T>
inline __attribute__((always_inline)) void prefetch(const T* data, std::size_t count) {
  const char* bytes = reinterpret_cast<const char*>(data);
  for (std::size_t i = 0; i < count * sizeof(T); i += kCacheLine) __builtin_prefetch(bytes + i);
}

/// The same for at least one element, where the first may lie late in its cache line.
template <class T>
inline __attribute__((always_inline)) void prefetch_unaligned(const T* data, std::size_t count) {
  prefetch(data, count);
  __builtin_prefetch(data + count - 1);
}

}  // namespace warpknn
