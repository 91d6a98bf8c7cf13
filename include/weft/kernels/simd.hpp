#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <utility>

// GCC 12 takes the deliberately undefined registers in its own AVX-512 header for mistakes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>

namespace weft::detail::inline WEFT_ISA {

template <class T>
using Batch = xsimd::batch<T>;

template <class T>
using BatchMask = xsimd::batch_bool<T>;

template <class T>
inline constexpr Index lanes = static_cast<Index>(Batch<T>::size);

template <class V>
concept FloatBatch = std::same_as<V, Batch<float>> || std::same_as<V, Batch<double>>;

/// The same values, with their origin hidden from the compiler. It would otherwise contract a
/// product and a later sum into one instruction that rounds only once. This costs no instruction.
template <class V>
[[gnu::always_inline]] constexpr V rounded(V values) {
  if constexpr (FloatBatch<V>) {
#ifdef __SSE2__
    __asm__("" : "+v"(values.data));
#else
    __asm__("" : "+w"(values.data));
#endif
  }
  return values;
}

template <class T>
[[gnu::always_inline]] inline Batch<T> load(const T* from) {
  return Batch<T>::load_unaligned(from);
}

template <class T>
[[gnu::always_inline]] inline void store(T* to, Batch<T> batch) {
  batch.store_unaligned(to);
}

/// An aligned store past the caches, which spares reading the line that it replaces. Other threads
/// may see it only after finish_streaming.
template <std::floating_point T>
[[gnu::always_inline]] inline void stream(T* to, Batch<T> batch) {
  [[maybe_unused]] auto* const words = reinterpret_cast<float*>(to);
#if defined(__AVX512F__)
  _mm512_stream_ps(words, reinterpret_cast<__m512>(batch.data));
#elif defined(__AVX__)
  _mm256_stream_ps(words, reinterpret_cast<__m256>(batch.data));
#elif defined(__SSE2__)
  _mm_stream_ps(words, reinterpret_cast<__m128>(batch.data));
#else
  store(to, batch);
#endif
}

inline void finish_streaming() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

inline constexpr Index line_bytes = 64;  // Of the caches.
inline constexpr Index fetch_distance = 2048;

/// Asks for the line that lies `bytes` past `at`, which need not exist. The processor's own
/// prefetcher keeps too few lines under way from the last-level cache.
[[gnu::always_inline]] inline void fetch_ahead(const void* at, Index bytes = fetch_distance) {
  const auto address = reinterpret_cast<std::uintptr_t>(at) + static_cast<std::uintptr_t>(bytes);
  __builtin_prefetch(std::bit_cast<const void*>(address));
}

template <std::floating_point T>
[[gnu::always_inline]] inline Batch<T> lane_positions() {
  static constexpr std::array<T, 16> positions{0, 1, 2,  3,  4,  5,  6,  7,
                                               8, 9, 10, 11, 12, 13, 14, 15};
  return load(positions.data());
}

/// True in the first `count` lanes.
template <std::floating_point T>
[[gnu::always_inline]] inline BatchMask<T> first_lanes(Index count) {
  return lane_positions<T>() < Batch<T>(static_cast<T>(count));
}

/// Reads `count` values, from none to a whole batch, and no memory beyond. The rest is zero.
template <std::floating_point T>
[[gnu::always_inline]] inline Batch<T> load_first(const T* from, Index count) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) {
    return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1U << count) - 1), from);
  } else {
    return _mm512_maskz_loadu_pd(static_cast<__mmask8>((1U << count) - 1), from);
  }
#elif defined(__AVX__)
  if constexpr (sizeof(T) == 4) {
    return _mm256_maskload_ps(from, _mm256_castps_si256(first_lanes<T>(count)));
  } else {
    return _mm256_maskload_pd(from, _mm256_castpd_si256(first_lanes<T>(count)));
  }
#else
  // Put together in a register: a load would have to wait for narrower stores to the same place.
  using Register = typename Batch<T>::register_type;
  const auto at = [&](Index i) __attribute__((always_inline)) { return i < count ? from[i] : 0; };
  if constexpr (sizeof(T) == 4) {
    return Register{at(0), at(1), at(2), at(3)};
  } else {
    return Register{at(0), at(1)};
  }
#endif
}

/// Writes fewer than all lanes of `values`: half of them or none, then a quarter or none, and so
/// on.
template <class T, class V, std::size_t... Half>
[[gnu::always_inline]] inline void store_in_halves(T* to, V values, Index count,
                                                   std::index_sequence<Half...> /*lanes*/) {
  constexpr Index half = sizeof...(Half);
  if constexpr (half == 1) {
    if ((count & 1) != 0) *to = static_cast<T>(values[0]);
  } else {
    auto next = __builtin_shufflevector(values, values, Half...);
    if ((count & half) != 0) {
      std::memcpy(to, &next, sizeof next);
      to += half;
      next = __builtin_shufflevector(values, values, (half + Half)...);
    }
    store_in_halves(to, next, count, std::make_index_sequence<half / 2>{});
  }
}

/// Writes the first `count` lanes, from none to all, and no memory beyond.
template <std::floating_point T>
[[gnu::always_inline]] inline void store_first(T* to, Batch<T> batch, Index count) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) {
    _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), batch);
  } else {
    _mm512_mask_storeu_pd(to, static_cast<__mmask8>((1U << count) - 1), batch);
  }
#else
  // AVX's masked store is slower than this on AMD processors.
  if (count == lanes<T>) return store(to, batch);
  store_in_halves(to, batch.data, count, std::make_index_sequence<Batch<T>::size / 2>{});
#endif
}

/// Combines the halves of a compiler's vector, then those of the result, down to one lane.
template <class V, class Combine, std::size_t... Is>
[[gnu::always_inline]] inline auto fold_halves(V vector, const Combine& combine,
                                               std::index_sequence<Is...> /*half*/) {
  constexpr std::size_t half = sizeof...(Is);
  if constexpr (half == 1) {
    return combine(vector[0], vector[1]);
  } else {
    return fold_halves(combine(__builtin_shufflevector(vector, vector, Is...),
                               __builtin_shufflevector(vector, vector, (half + Is)...)),
                       combine, std::make_index_sequence<half / 2>{});
  }
}

/// `combine` takes two scalars or two of the compiler's vectors.
template <std::floating_point T, class Combine>
[[gnu::always_inline]] inline T fold_lanes(Batch<T> batch, const Combine& combine) {
  return fold_halves(batch.data, combine, std::make_index_sequence<Batch<T>::size / 2>{});
}

template <std::floating_point T>
[[gnu::always_inline]] inline T add_lanes(Batch<T> batch) {
  return fold_lanes(batch, [](auto a, auto b) __attribute__((always_inline)) { return a + b; });
}

}  // namespace weft::detail::inline WEFT_ISA
