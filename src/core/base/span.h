// A stand-in for C++20's std::span: a view of consecutive elements. It owns nothing and checks no
// index.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

namespace warpknn {

template <class T>
class Span {
 public:
  Span() = default;
  Span(T* data, std::size_t size) : data_(data), size_(size) {}

  template <class Container, class = decltype(std::declval<Container&>().data())>
  Span(Container&& container) : Span(container.data(), container.size()) {}

  T* data() const { return data_; }
  std::size_t size() const { return size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& back() const { return data_[size_ - 1]; }
  T& operator[](std::size_t i) const { return data_[i]; }

  /// Up to `count` elements, starting at number `first` <= size().
  Span slice(std::size_t first, std::size_t count) const {
    return {data_ + first, std::min(count, size_ - first)};
  }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace warpknn
