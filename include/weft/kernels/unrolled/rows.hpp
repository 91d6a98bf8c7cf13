#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/kernels/map/pack_conversions.hpp>

// Loops whose lengths are constants. Every kernel cuts a row of a given length into the same
// pieces, so that each load meets one earlier store, and values can stay in registers between
// kernels.
namespace weft::detail::inline WEFT_ISA::unrolled {

template <Index W>
using Width = std::integral_constant<Index, W>;

template <class T, Index W>
struct PieceTrait {
  using type = LaneVector<T, W>;
};
template <class T>
struct PieceTrait<T, 1> {
  using type = T;
};

/// One value, or a vector of at least 16 bytes.
template <class T, Index W>
using RowPiece = typename PieceTrait<T, W>::type;

template <class T>
constexpr Index piece_width(Index left) {
  const auto fitting =
      static_cast<Index>(std::bit_floor(std::min<std::size_t>(left, preferred_bytes / sizeof(T))));
  return std::floating_point<T> && fitting * size_of<T> >= 16 ? fitting : 1;
}

/// Up to this extent, loops around other loops are unrolled too.
inline constexpr Index most_unrolled = 6;

/// Calls `f(i)` from `first` up to `last`, which is at most N.
template <Index N, class F>
[[gnu::always_inline]] constexpr void for_range(Index first, Index last, const F& f) {
  if constexpr (N <= most_unrolled) {
#pragma GCC unroll 6
    for (Index i = 0; i < N; ++i) {
      if (i >= first && i < last) f(i);
    }
  } else {
    for (Index i = first; i < last; ++i) f(i);
  }
}

/// Calls `f(Width<W>{}, start)` for each piece of a row of T.
template <class T, Index Length, Index Start = 0, class F>
[[gnu::always_inline]] constexpr void for_pieces(const F& f) {
  if constexpr (Start < Length) {
    constexpr Index width = piece_width<T>(Length - Start), end = Length - (Length - Start) % width;
    if (std::is_constant_evaluated()) {
      for (Index i = Start; i < Length; ++i) f(Width<1>{}, i);
      return;
    }
#pragma GCC unroll 4
    for (Index start = Start; start < end; start += width) f(Width<width>{}, start);
    for_pieces<T, Length, end>(f);
  }
}

template <Index W, class T>
[[gnu::always_inline]] constexpr RowPiece<T, W> load_piece(const T* from) {
  if constexpr (W == 1) {
    return *from;
  } else {
    return load_lanes<RowPiece<T, W>>(from);
  }
}

template <class T, class V>
[[gnu::always_inline]] constexpr void store_piece(T* to, V piece) {
  if constexpr (std::same_as<T, V>) {
    *to = piece;
  } else {
    store_lanes(to, piece);
  }
}

/// The piece whose lanes are `value_at(0)`, `value_at(1)` and so on.
template <class T, Index W, class F>
[[gnu::always_inline]] constexpr RowPiece<T, W> make_piece(const F& value_at) {
  return [&]<Index... Lanes>(std::integer_sequence<Index, Lanes...>)
             __attribute__((always_inline)) {
               return RowPiece<T, W>{value_at(Lanes)...};
             }(std::make_integer_sequence<Index, W>{});
}

template <Index W, class T>
[[gnu::always_inline]] constexpr RowPiece<T, W> repeated(T value) {
  return make_piece<T, W>([&](Index /*lane*/) __attribute__((always_inline)) { return value; });
}

/// `rounded`, for a piece of T.
template <class T, class V>
[[gnu::always_inline]] constexpr V rounded_piece(V piece) {
  if constexpr (std::floating_point<T>) {
    if (!std::is_constant_evaluated()) {
#ifdef __SSE2__
      __asm__("" : "+v"(piece));
#else
      __asm__("" : "+w"(piece));
#endif
    }
  }
  return piece;
}

/// Writes a row-major matrix whose pieces are `piece_at(Width<W>{}, row, start)`.
template <Index Rows, Index Length, class T, class F>
[[gnu::always_inline]] constexpr void write_pieces(T* to, const F& piece_at) {
  for_range<Rows>(0, Rows, [&](Index row) __attribute__((always_inline)) {
    for_pieces<T, Length>([&](auto width, Index start) __attribute__((always_inline)) {
      store_piece(to + row * Length + start, piece_at(width, row, start));
    });
  });
}

template <Index Rows, Index Length, class T>
[[gnu::always_inline]] constexpr void copy_pieces(T* to, const T* from) {
  write_pieces<Rows, Length>(
      to, [&]<Index W>(Width<W>, Index row, Index start) __attribute__((always_inline)) {
        return load_piece<W>(from + row * Length + start);
      });
}

/// Writes a row-major matrix from `value_at(row, column)`.
template <Index Rows, Index Length, class T, class F>
[[gnu::always_inline]] constexpr void write_values(T* to, const F& value_at) {
  write_pieces<Rows, Length>(
      to, [&]<Index W>(Width<W>, Index row, Index start) __attribute__((always_inline)) {
        return make_piece<T, W>(
            [&](Index lane) __attribute__((always_inline)) { return value_at(row, start + lane); });
      });
}

/// The sum of `term(i)` for Count values of i, taken in pairs.
template <Index Count, Index First = 0, class F>
[[gnu::always_inline]] constexpr auto sum_of(const F& term) {
  if constexpr (Count == 1) {
    return term(First);
  } else {
    return wrapping_add(sum_of<Count / 2, First>(term),
                        sum_of<Count - Count / 2, First + Count / 2>(term));
  }
}

}  // namespace weft::detail::inline WEFT_ISA::unrolled
