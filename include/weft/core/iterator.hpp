#pragma once

#include <compare>
#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

#include <weft/core/layout.hpp>

namespace weft::detail {

/// Visits strided elements in row-major order. It copies the layout, so it may outlive its view.
template <class T, std::size_t N>
class StridedIterator {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = Index;
  using pointer = T*;
  using reference = T&;

  StridedIterator() = default;
  StridedIterator(T* data, const Shape<N>& shape, const Shape<N>& strides, Index position)
      : data_(data), shape_(shape), strides_(strides) {
    seek(position);
  }

  T& operator*() const { return data_[offset_]; }
  T* operator->() const { return data_ + offset_; }
  T& operator[](Index n) const { return *(*this + n); }

  StridedIterator& operator+=(Index n) {
    if constexpr (N > 0) {
      if (column_ + n >= 0 && column_ + n < shape_[N - 1]) {
        position_ += n;
        column_ += n;
        offset_ += n * strides_[N - 1];
        return *this;
      }
    }
    seek(position_ + n);
    return *this;
  }
  StridedIterator& operator-=(Index n) { return *this += -n; }
  StridedIterator& operator++() { return *this += 1; }
  StridedIterator& operator--() { return *this -= 1; }
  StridedIterator operator++(int) { return std::exchange(*this, *this + 1); }
  StridedIterator operator--(int) { return std::exchange(*this, *this - 1); }

  friend StridedIterator operator+(StridedIterator it, Index n) { return it += n; }
  friend StridedIterator operator+(Index n, StridedIterator it) { return it += n; }
  friend StridedIterator operator-(StridedIterator it, Index n) { return it -= n; }
  friend Index operator-(const StridedIterator& a, const StridedIterator& b) {
    return a.position_ - b.position_;
  }
  friend bool operator==(const StridedIterator& a, const StridedIterator& b) {
    return a.position_ == b.position_;
  }
  friend auto operator<=>(const StridedIterator& a, const StridedIterator& b) {
    return a.position_ <=> b.position_;
  }

 private:
  void seek(Index position) {
    position_ = position;
    if constexpr (N > 0) {
      offset_ = offset_at(shape_, strides_, position);
      column_ = position > 0 ? position % shape_[N - 1] : 0;
    }
  }

  T* data_ = nullptr;
  Shape<N> shape_{};
  Shape<N> strides_{};
  Index position_ = 0;
  Index column_ = 0;
  Index offset_ = 0;
};

}  // namespace weft::detail
