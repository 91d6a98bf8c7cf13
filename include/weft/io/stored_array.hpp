#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

#include <weft/core/arithmetic.hpp>
#include <weft/core/dims.hpp>
#include <weft/io/byte_source.hpp>
#include <weft/io/stored_type.hpp>

// Reads an array's values, whatever format described them and whatever their rank.
namespace weft::detail {

/// What a header says about the values that follow it.
struct StoredArray {
  StoredType type;
  Dims shape;
  bool column_major = false;

  std::string description() const { return join(type.name(), " of shape ", shape); }
};

/// Whether two values are the same number, which == cannot tell after the usual conversions.
template <Element A, Element B>
constexpr bool same_number(A a, B b) {
  if constexpr (std::integral<A> && std::integral<B>) {
    return (a > A{0}) == (b > B{0}) &&
           static_cast<std::uint64_t>(a) == static_cast<std::uint64_t>(b);
  } else if constexpr (std::integral<A>) {
    return same_number(b, a);
  } else {
    // The first power of two that B cannot hold. B's maximum may round up to it.
    const A limit = 2 * static_cast<A>(std::uint64_t{1} << (std::numeric_limits<B>::digits - 1));
    return a < limit && a == static_cast<A>(b) && convert<B>(a) == b;
  }
}

/// Follows a column-major walk over a shape and gives each element's row-major position.
class ColumnMajorWalk {
 public:
  explicit ColumnMajorWalk(const Dims& shape)
      : shape_(shape), strides_(shape), index_(Dims::filled(shape.size(), 0)) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      strides_[axis] = shape.part(axis + 1, shape.size()).product();
    }
  }

  Index next() {
    const Index current = position_;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      position_ += strides_[axis];
      if (++index_[axis] < shape_[axis]) break;
      position_ -= strides_[axis] * shape_[axis];
      index_[axis] = 0;
    }
    return current;
  }

 private:
  Dims shape_;
  Dims strides_;
  Dims index_;
  Index position_ = 0;
};

template <Element T, Element From>
[[noreturn, gnu::cold]] void refuse_value(const ByteSource& input, const StoredArray& array,
                                          From value) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(std::numeric_limits<From>::max_digits10);
  text << +value;
  input.refuse("holds ", array.description(), ", whose value ", text.str(), " would change as ",
               dtype_name<T>());
}

template <class Stored, Element T>
void read_converting(ByteSource& input, const StoredArray& array, T* to) {
  constexpr Index chunk_size = 1 << 14;
  const Index size = array.shape.product();
  ColumnMajorWalk walk(array.column_major ? array.shape : Dims{size});
  std::vector<std::array<std::byte, sizeof(Stored)>> chunk;

  for (Index done = 0; done < size; done += std::ssize(chunk)) {
    chunk.resize(static_cast<std::size_t>(std::min(chunk_size, size - done)));
    input.read(chunk.data(), std::ssize(chunk) * size_of<Stored>, "the data");
    for (auto bytes : chunk) {
      if (array.type.swapped) std::reverse(bytes.begin(), bytes.end());
      const auto value = decode(std::bit_cast<Stored>(bytes));
      const T converted = convert<T>(value);
      if constexpr (std::integral<T> || std::integral<decltype(value)>) {
        if (!same_number(value, converted)) refuse_value<T>(input, array, value);
      }
      to[walk.next()] = converted;
    }
  }
}

/// Fills `to` in row-major order. One float type rounds to another; every other conversion must
/// keep each value.
template <Element T>
void read_values(ByteSource& input, const StoredArray& array, T* to) {
  if (array.type == stored_type_of<T>() && !array.column_major && !std::same_as<T, bool>) {
    input.read(to, array.shape.product() * size_of<T>, "the data");
  } else {
    visit_stored_type(array.type,
                      [&]<class Stored>(Stored) { read_converting<Stored>(input, array, to); });
  }
}

}  // namespace weft::detail
