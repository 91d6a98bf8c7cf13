#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include <weft/core/dtype.hpp>
#include <weft/kernels/simd.hpp>

// The compiler's own vectors, for kernels that work on integers, mix widths or move lanes. Unlike
// batches they exist for every type and length, and mean the same on every instruction set.
namespace weft::detail::inline WEFT_ISA {

template <class T>
inline constexpr Index register_lanes = size_of<Batch<float>> / size_of<T>;

template <class T, Index Width>
struct LaneVectorTrait {
  using Lane = std::conditional_t<std::same_as<T, bool>, unsigned char,
                                  std::conditional_t<AnyHalf<T>, std::uint16_t, T>>;
  using type [[gnu::vector_size(Width * sizeof(T))]] = Lane;
};

template <class T, Index Width = register_lanes<T>>
using LaneVector = typename LaneVectorTrait<T, Width>::type;

template <class V>
concept VectorOfLanes = !std::is_class_v<V> && requires(V vector) { vector[0]; };

template <VectorOfLanes V>
using LaneOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <VectorOfLanes V>
inline constexpr Index width_of = size_of<V> / size_of<LaneOf<V>>;

/// Whether one instruction gives the smaller of each two lanes.
template <std::signed_integral T>
#if defined(__AVX512F__)
inline constexpr bool has_lane_minimum = true;
#elif defined(__SSE4_1__) || defined(__ARM_NEON)
inline constexpr bool has_lane_minimum = sizeof(T) < 8;
#else
inline constexpr bool has_lane_minimum = sizeof(T) == 2;
#endif

/// These two may alias any type, and take a single element as well as a vector.
template <class V>
[[gnu::always_inline]] inline V load_lanes(const void* from) {
  V vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class V>
[[gnu::always_inline]] inline void store_lanes(void* to, V vector) {
  std::memcpy(to, &vector, sizeof vector);
}

template <auto Source, VectorOfLanes V, Index... Is>
[[gnu::always_inline]] inline V pick_lanes(V a, V b, std::integer_sequence<Index, Is...> /*all*/) {
  return __builtin_shufflevector(a, b, Source(Is)...);
}

/// Lane `i` of the result is lane `Source(i)` of `a` followed by `b`.
template <auto Source, VectorOfLanes V>
[[gnu::always_inline]] inline V pick_lanes(V a, V b) {
  return pick_lanes<Source>(a, b, std::make_integer_sequence<Index, width_of<V>>{});
}

template <Index Width, Index Half>
constexpr Index interleaving_lane(Index lane) {
  return (Half * Width + lane) / 2 + (Half * Width + lane) % 2 * Width;
}

/// The first or second half of a[0], b[0], a[1], b[1] and so on.
template <Index Half, VectorOfLanes V>
[[gnu::always_inline]] inline V interleave_lanes(V a, V b) {
  return pick_lanes<interleaving_lane<width_of<V>, Half>>(a, b);
}

/// As many lanes of `a` followed by `b` as there are `Is`, from lane `First` on.
template <Index First, VectorOfLanes V, Index... Is>
[[gnu::always_inline]] inline auto run_of_lanes(V a, V b,
                                                std::integer_sequence<Index, Is...> /*run*/) {
  return __builtin_shufflevector(a, b, (First + Is)...);
}

template <Index Half, VectorOfLanes V>
[[gnu::always_inline]] inline auto half_of(V vector) {
  constexpr Index half = width_of<V> / 2;
  return run_of_lanes<Half * half>(vector, vector, std::make_integer_sequence<Index, half>{});
}

template <VectorOfLanes V>
[[gnu::always_inline]] inline auto join_halves(V low, V high) {
  return run_of_lanes<0>(low, high, std::make_integer_sequence<Index, 2 * width_of<V>>{});
}

/// Whether lanes_as takes one instruction to widen by any factor, if the result fits a register.
#ifdef __AVX2__
inline constexpr bool widens_at_once = true;
#else
inline constexpr bool widens_at_once = false;
#endif

/// Whether one instruction converts between lanes of 64-bit integers and of floats.
#if defined(__SSE2__) && !defined(__AVX512DQ__)
inline constexpr bool converts_long_lanes = false;
#else
inline constexpr bool converts_long_lanes = true;
#endif

template <class Wide, VectorOfLanes V, Index... Is>
[[gnu::always_inline]] inline Wide widened(V vector, std::integer_sequence<Index, Is...> /*all*/) {
  return Wide{static_cast<LaneOf<Wide>>(vector[Is])...};
}

/// Converts each lane. Unless they are spelled out, GCC 12 widens them in halves and joins those.
template <class To, VectorOfLanes V>
[[gnu::always_inline]] inline LaneVector<To, width_of<V>> lanes_as(V vector) {
  using Result = LaneVector<To, width_of<V>>;
  if constexpr (widens_at_once && sizeof(Result) > sizeof(V))
    return widened<Result>(vector, std::make_integer_sequence<Index, width_of<V>>{});
  return __builtin_convertvector(vector, Result);
}

}  // namespace weft::detail::inline WEFT_ISA
