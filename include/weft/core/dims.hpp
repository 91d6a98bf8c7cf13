#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <string_view>

#include <weft/core/error.hpp>
#include <weft/core/index.hpp>

namespace weft {

/// A shape, strides or axes whose count is known only at run time. It never allocates.
class Dims {
 public:
  using value_type = Index;

  constexpr Dims() = default;
  constexpr Dims(std::initializer_list<Index> values) {
    for (const Index value : values) push_back(value);
  }
  template <std::size_t N>
  constexpr Dims(const Shape<N>& values) : size_(N) {
    static_assert(N <= max_rank, "weft: a tensor has at most 16 axes.");
    for (std::size_t i = 0; i != N; ++i) values_[i] = values[i];
  }

  constexpr explicit Dims(detail::IndexSpan values) {
    for (const Index value : values) push_back(value);
  }

  static constexpr Dims filled(std::size_t count, Index value) {
    Dims dims;
    for (std::size_t i = 0; i < count; ++i) dims.push_back(value);
    return dims;
  }

  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr Index* data() { return values_.data(); }
  constexpr const Index* data() const { return values_.data(); }
  constexpr Index* begin() { return values_.data(); }
  constexpr Index* end() { return values_.data() + size_; }
  constexpr const Index* begin() const { return values_.data(); }
  constexpr const Index* end() const { return values_.data() + size_; }
  constexpr Index& operator[](std::size_t i) { return values_[i]; }
  constexpr Index operator[](std::size_t i) const { return values_[i]; }
  constexpr Index& back() { return values_[size_ - 1]; }
  constexpr Index back() const { return values_[size_ - 1]; }

  constexpr void push_back(Index value) {
    if (size_ >= max_rank) detail::fail("a tensor has at most ", max_rank, " axes");
    values_[size_++] = value;
  }
  constexpr void insert(std::size_t position, Index value) {
    push_back(value);
    for (std::size_t i = size_ - 1; i > position; --i) values_[i] = values_[i - 1];
    values_[position] = value;
  }
  constexpr void append(const Dims& more) {
    for (const Index value : more) push_back(value);
  }

  /// The entries from `first` up to, but not including, `last`.
  constexpr Dims part(std::size_t first, std::size_t last) const {
    Dims dims;
    for (std::size_t i = first; i < last; ++i) dims.push_back(values_[i]);
    return dims;
  }
  constexpr Dims without(std::size_t position) const {
    Dims dims = part(0, position);
    dims.append(part(position + 1, size_));
    return dims;
  }
  constexpr bool are_all(Index wanted) const {
    for (const Index value : *this) {
      if (value != wanted) return false;
    }
    return true;
  }

  constexpr Index product() const {
    Index product = 1;
    for (const Index value : *this) product *= value;
    return product;
  }

  friend constexpr bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  std::array<Index, max_rank> values_{};
  std::size_t size_ = 0;
};

namespace detail {

template <std::size_t N>
constexpr Shape<N> to_shape(const Dims& dims) {
  Shape<N> shape{};
  for (std::size_t i = 0; i != N; ++i) shape[i] = dims[i];
  return shape;
}

template <std::size_t N>
constexpr Index element_count(const Shape<N>& shape) {
  Index count = 1;
  for (std::size_t i = 0; i != N; ++i) count *= shape[i];
  return count;
}

constexpr Index element_count(IndexSpan shape) {
  Index count = 1;
  for (const Index extent : shape) count *= extent;
  return count;
}

/// Unlike std::array's ==, this never becomes a call to memcmp.
template <std::size_t N>
constexpr bool same_shape(const Shape<N>& a, const Shape<N>& b) {
  bool same = true;
  for (std::size_t i = 0; i != N; ++i) same = same && a[i] == b[i];
  return same;
}

/// The limit on the product of a shape's non-zero extents. It leaves room to count in bytes.
inline constexpr Index max_elements = Index{1} << 56;

/// Refuses negative extents and shapes beyond max_elements; returns the element count.
constexpr Index checked_count(std::string_view operation, IndexSpan shape) {
  Index count = 1;
  bool empty = false;
  for (const Index extent : shape) {
    if (extent < 0) fail(operation, ": shape ", shape, " has a negative extent");
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, extent, &count) || count > max_elements) {
      fail(operation, ": shape ", shape, " has more than 2^56 elements");
    }
  }
  return empty ? 0 : count;
}

/// Resolves an axis that may count from the end.
constexpr std::size_t checked_axis(std::string_view operation, Index axis, IndexSpan shape) {
  const auto rank = static_cast<Index>(shape.size());
  if (axis < -rank || axis >= rank) {
    fail(operation, ": axis ", axis, " is out of range for shape ", Dims(shape));
  }
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

/// A set of axes of one shape.
struct AxisSet {
  unsigned bits = 0;

  constexpr bool contains(std::size_t axis) const { return ((bits >> axis) & 1U) != 0; }
  constexpr void insert(std::size_t axis) { bits |= 1U << axis; }
  static constexpr AxisSet first(std::size_t count) { return {(1U << count) - 1}; }
};

inline AxisSet checked_axes(std::string_view operation, const Dims& axes, const Dims& shape) {
  AxisSet set;
  for (const Index axis : axes) {
    const std::size_t resolved = checked_axis(operation, axis, shape);
    if (set.contains(resolved)) {
      fail(operation, ": axes ", axes, " repeat an axis of shape ", shape);
    }
    set.insert(resolved);
  }
  return set;
}

}  // namespace detail
}  // namespace weft
