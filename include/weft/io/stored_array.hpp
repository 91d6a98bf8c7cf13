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
#include <weft/core/layout.hpp>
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
  Index bytes() const { return shape.product() * type.bytes; }

  /// Whether the bytes can be used as Ts without a look at them, which a bool's never can.
  template <Element T>
  bool is_stored_as() const {
    return type == stored_type_of<T>() && !std::same_as<T, bool>;
  }
};

/// Refuses a shape that no tensor can have, or whose values `input` does not hold.
inline void require_values(const ByteSource& input, const StoredArray& array) {
  checked_count(input.label(), array.shape);
  input.require(array.bytes(), array.description());
}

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
      : shape_(shape), strides_(row_major_strides(shape)), index_(Dims::filled(shape.size(), 0)) {}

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
  text.precision(std::numeric_limits<Unpacked<RealOf<From>>>::max_digits10);
  text << +value;
  input.refuse("holds ", array.description(), ", whose value ", text.str(), " would change as ",
               dtype_name<T>());
}

/// Whether `converted` may stand for `value`: floats may round, but not overflow.
template <Element From, Element T>
constexpr bool keeps_value(From value, T converted) {
  if constexpr (Complex<From> && Complex<T>) {
    return keeps_value(value.real(), converted.real()) &&
           keeps_value(value.imag(), converted.imag());
  } else if constexpr (Complex<From>) {
    return value.imag() == 0 && keeps_value(value.real(), converted);
  } else if constexpr (Complex<T>) {
    return keeps_value(value, converted.real());
  } else if constexpr (AnyHalf<T>) {
    const float wide = converted;
    return std::integral<From> ? keeps_value(value, wide)
                               : !__builtin_isinf(wide) || __builtin_isinf(convert<double>(value));
  } else if constexpr (AnyHalf<From>) {
    return keeps_value(static_cast<float>(value), converted);
  } else if constexpr (std::integral<From> || std::integral<T>) {
    return same_number(value, converted);
  } else {
    return sizeof(T) >= sizeof(From) || !__builtin_isinf(converted) || __builtin_isinf(value);
  }
}

template <class Stored, Element T>
void read_converting(ByteSource& input, const StoredArray& array, T* to) {
  using Bytes = std::array<std::byte, sizeof(Stored)>;
  const auto value_of = [&](Bytes bytes) {
    const auto value = decode(std::bit_cast<Stored>(bytes));
    const T converted = convert<T>(value);
    if (!keeps_value(value, converted)) refuse_value<T>(input, array, value);
    return converted;
  };

  constexpr Index chunk_size = 1 << 14;
  const Index size = array.shape.product();
  ColumnMajorWalk walk(array.shape);
  std::vector<Bytes> chunk;
  for (Index done = 0; done < size; done += std::ssize(chunk)) {
    chunk.resize(static_cast<std::size_t>(std::min(chunk_size, size - done)));
    input.read(chunk.data(), std::ssize(chunk) * size_of<Stored>, "the data");
    if (array.type.swapped) {
      for (Bytes& bytes : chunk) {
        std::reverse(bytes.begin(), bytes.end());
        if constexpr (Complex<Stored>)
          std::rotate(bytes.begin(), bytes.begin() + sizeof(Stored) / 2, bytes.end());
      }
    }
    if (array.column_major) {
      for (const Bytes bytes : chunk) to[walk.next()] = value_of(bytes);
    } else {
      std::transform(chunk.begin(), chunk.end(), to + done, value_of);
    }
  }
}

/// read_values, where the file's type is known to be Stored.
template <class Stored, Element T>
void read_values_of(ByteSource& input, const StoredArray& array, T* to) {
  if (array.is_stored_as<T>() && !array.column_major) {
    input.read(to, array.bytes(), "the data");
  } else {
    read_converting<Stored>(input, array, to);
  }
}

/// Fills `to` in row-major order. One float type rounds to another; every other conversion must
/// keep each value.
template <Element T>
void read_values(ByteSource& input, const StoredArray& array, T* to) {
  visit_stored_type(array.type,
                    [&]<class Stored>(Stored) { read_values_of<Stored>(input, array, to); });
}

}  // namespace weft::detail
