#pragma once

#include <cmath>
#include <cstddef>
#include <ostream>
#include <span>
#include <utility>

#include <weft/expr/run.hpp>

namespace weft {
namespace detail {

/// Nested brackets. Of a tensor above 1000 elements, only three at each end of each axis.
[[gnu::cold]] inline void print_axis(std::ostream& stream, FunctionRef<void(Index)> print_at,
                                     Index offset, const Layout& layout, std::size_t axis) {
  if (layout.size() == 0)
    return void(stream << (layout.rank() == 1 ? "[]" : join("[] of shape ", layout.shape)));
  if (axis == layout.rank()) return print_at(offset);
  constexpr Index edge = 3;
  const Index extent = layout.shape[axis];
  const bool abridged = layout.size() > 1000 && extent > 2 * edge;
  const std::size_t below = layout.rank() - axis - 1;
  const std::string separator =
      below == 0 ? ", " : "," + std::string(below, '\n') + std::string(axis + 1, ' ');
  stream << '[';
  for (Index i = 0; i < extent; ++i) {
    if (i > 0) stream << separator;
    if (abridged && i == edge) {
      stream << "..." << separator;
      i = extent - edge;
    }
    print_axis(stream, print_at, offset + i * layout.strides[axis], layout, axis + 1);
  }
  stream << ']';
}

template <class T>
void print(std::ostream& stream, const T* data, const Layout& layout) {
  const std::streamsize width = stream.width(0);
  const auto print_at = [&](Index offset) {
    stream.width(width);
    if constexpr (std::same_as<T, bool>) {
      stream << (data[offset] ? "true" : "false");
    } else if constexpr (Complex<T>) {
      const RealOf<T> imaginary = data[offset].imag();
      stream << data[offset].real() << (std::signbit(imaginary) ? '-' : '+') << std::abs(imaginary)
             << 'j';
    } else {
      stream << +data[offset];  // The plus makes int8 a number and not a character.
    }
  };
  print_axis(stream, print_at, 0, layout, 0);
}

}  // namespace detail

inline namespace WEFT_ISA {

/// Prints the values, following the stream's precision and width for each.
template <detail::Typed X>
  requires(!Statement<X>)
std::ostream& operator<<(std::ostream& stream, const X& x) {
  if constexpr (detail::InMemory<X>) {
    const auto values = view(x);
    detail::print(stream, values.data(), {values.shape(), values.strides()});
    return stream;
  } else {
    return stream << eval(x);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
