#pragma once

#include <bit>
#include <cstdint>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>

namespace weft::detail::inline WEFT_ISA::products {

/// Rows of memory that will be needed soon. Wide tiles have loads to spare, so each fetches one
/// cache line of every row while it computes. Addresses may run past the end: they are only hints.
struct Lookahead {
  static constexpr Index line_bytes = 64;

  std::uintptr_t address = 0;
  std::uintptr_t row_bytes = 0;
  Index lines = 0;

  Lookahead() = default;
  template <class T>
  explicit Lookahead(const GemmMatrix<T>& m)
      : address(reinterpret_cast<std::uintptr_t>(m.data)),
        row_bytes(static_cast<std::uintptr_t>(m.row_stride) * sizeof(T)),
        lines(m.column_stride == 1 ? m.columns * size_of<T> / line_bytes + 1 : 0) {}

  /// The next line of each row or, once all are taken, a line that is at hand anyway.
  Lookahead take_line() {
    Lookahead taken = *this;
    if (lines == 0) {
      taken.address = reinterpret_cast<std::uintptr_t>(this);
      taken.row_bytes = 0;
    } else {
      --lines;
      address += line_bytes;
    }
    return taken;
  }

  [[gnu::always_inline]] void fetch_row() {
    __builtin_prefetch(std::bit_cast<const void*>(address), 0, 2);
    address += row_bytes;
  }
};

}  // namespace weft::detail::inline WEFT_ISA::products
