#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>

namespace weft::detail::inline WEFT_ISA::products {

/// Rows of memory that will be needed soon. Wide tiles have loads to spare, so they fetch these, in
/// the order of memory, while they compute. Addresses may run past the end: they are only hints.
class Lookahead {
 public:
  using Address = std::uintptr_t;

  /// What a tile keeps in registers.
  struct Cursor {
    Address address;
    Address row_end;
  };

  Lookahead() = default;

  /// Spreads the rows, if they are contiguous, over so many calls of `fetch`. Then it goes on
  /// with `then`.
  template <class T>
  Lookahead(const GemmMatrix<T>& m, Index fetches, const Lookahead* then = nullptr) {
    if (m.column_stride != 1) return;
    const bool is_dense = m.row_stride == m.columns;
    const Index bytes = (is_dense ? m.rows : 1) * m.columns * size_of<T>;
    rows_ = is_dense ? 1 : m.rows;
    const auto start = reinterpret_cast<Address>(m.data);
    row_bytes_ = static_cast<Address>(bytes) + start % line_bytes;
    stride_ = static_cast<Address>(m.row_stride) * sizeof(T);
    step_ = std::min(std::bit_ceil(static_cast<Address>(rows_ * bytes / (fetches + 1) + 1)),
                     line_bytes);
    then_ = then;
    cursor = {start - start % line_bytes, start + static_cast<Address>(bytes)};
  }

  bool is_done() const { return rows_ == 0; }

  /// `at` is the caller's copy of `cursor`.
  [[gnu::always_inline]] void fetch(Cursor& at) {
    __builtin_prefetch(std::bit_cast<const void*>(at.address), 0, 2);
    at.address += step_;
    if (at.address < at.row_end) [[likely]]
      return;
    if (--rows_ > 0) {
      at = {at.row_end + stride_ - row_bytes_, at.row_end + stride_};
    } else {
      *this = then_ != nullptr ? *then_ : Lookahead();
      at = cursor;
    }
  }

  /// With nothing left, it stays on a line that is at hand.
  Cursor cursor{reinterpret_cast<Address>(&line_bytes), std::numeric_limits<Address>::max()};

 private:
  static constexpr Address line_bytes = 64;

  Address step_ = 0;
  Address row_bytes_ = 0;
  Address stride_ = 0;
  Index rows_ = 0;
  const Lookahead* then_ = nullptr;
};

}  // namespace weft::detail::inline WEFT_ISA::products
