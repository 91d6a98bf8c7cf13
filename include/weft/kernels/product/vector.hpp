#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include <weft/core/arithmetic.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/math/primitives.hpp>

// One register of any element type, so that each product kernel is written once. These are the
// compiler's own vectors: xsimd has none for bool, and its older integer batches are unreliable.
namespace weft::detail::inline WEFT_ISA::products {

inline constexpr Index vector_bytes = size_of<Batch<float>>;

template <class T>
inline constexpr Index vector_size = vector_bytes / size_of<T>;

/// Integer lanes are unsigned, so that they wrap.
template <class T>
using ProductLane =
    std::conditional_t<std::floating_point<T>, T, std::make_unsigned_t<SignedOfSize<sizeof(T)>>>;

template <class T>
using Vector = LaneVector<ProductLane<T>>;

template <std::floating_point T>
[[gnu::always_inline]] inline Batch<T> to_batch(Vector<T> vector) {
  return Batch<T>(reinterpret_cast<typename Batch<T>::register_type>(vector));
}

template <std::floating_point T>
[[gnu::always_inline]] inline Vector<T> to_vector(Batch<T> batch) {
  return reinterpret_cast<Vector<T>>(batch.data);
}

template <class T>
[[gnu::always_inline]] inline Vector<T> splat(T value) {
  if constexpr (std::floating_point<T>) {
    return to_vector(Batch<T>(value));
  } else {
    return Vector<T>{} + static_cast<ProductLane<T>>(value);
  }
}

template <class T>
[[gnu::always_inline]] inline Vector<T> load_vector(const T* from) {
  if constexpr (std::floating_point<T>) {
    return to_vector(load(from));
  } else {
    return load_lanes<Vector<T>>(from);
  }
}

template <class T>
[[gnu::always_inline]] inline void store_vector(T* to, Vector<T> vector) {
  if constexpr (std::floating_point<T>) {
    store(to, to_batch<T>(vector));
  } else {
    store_lanes(to, vector);
  }
}

/// Whether load_part and store_part are single instructions.
#ifdef __AVX512BW__
inline constexpr bool has_cheap_parts = true;

/// Selects the bytes of the first `count` values, at least one.
template <class T>
[[gnu::always_inline]] inline __mmask64 first_bytes(Index count) {
  return ~__mmask64{0} >> (vector_bytes - count * size_of<T>);
}
#else
inline constexpr bool has_cheap_parts = false;
#endif

/// Reads `count` values, from one to a whole vector, and no memory beyond. The rest is zero.
template <class T>
[[gnu::always_inline]] inline Vector<T> load_part(const T* from, Index count) {
  if constexpr (std::floating_point<T>) {
    return to_vector(load_first(from, count));
  } else {
#ifdef __AVX512BW__
    return reinterpret_cast<Vector<T>>(_mm512_maskz_loadu_epi8(first_bytes<T>(count), from));
#else
    Vector<T> vector{};
    std::memcpy(&vector, from, static_cast<std::size_t>(count) * sizeof(T));
    return vector;
#endif
  }
}

/// load_part for a loop in which most vectors are whole.
template <class T>
[[gnu::always_inline]] inline Vector<T> load_up_to(const T* from, Index count) {
  return !has_cheap_parts && count == vector_size<T> ? load_vector(from) : load_part(from, count);
}

/// Writes `count` values, from one to a whole vector. AVX's masked store is slow on AMD.
template <class T>
[[gnu::always_inline]] inline void store_part(T* to, Vector<T> vector, Index count) {
#ifdef __AVX512BW__
  if constexpr (std::floating_point<T>) {
    store_first(to, to_batch<T>(vector), count);
  } else {
    _mm512_mask_storeu_epi8(to, first_bytes<T>(count), reinterpret_cast<__m512i>(vector));
  }
#else
  if (count == vector_size<T>) return store_vector(to, vector);
  store_in_halves(to, vector, count, std::make_index_sequence<vector_size<T> / 2>{});
#endif
}

/// Where this holds, each 32-bit word of permute_words is the word of `values` that `sources`
/// names.
#if defined(__AVX512F__)
inline constexpr bool can_permute_words = true;

template <class V>
[[gnu::always_inline]] inline V permute_words(V values, Vector<std::int32_t> sources) {
  return reinterpret_cast<V>(_mm512_permutexvar_epi32(reinterpret_cast<__m512i>(sources),
                                                      reinterpret_cast<__m512i>(values)));
}
#elif defined(__AVX2__)
inline constexpr bool can_permute_words = true;

template <class V>
[[gnu::always_inline]] inline V permute_words(V values, Vector<std::int32_t> sources) {
  return reinterpret_cast<V>(_mm256_permutevar8x32_epi32(reinterpret_cast<__m256i>(values),
                                                         reinterpret_cast<__m256i>(sources)));
}
#else
inline constexpr bool can_permute_words = false;

template <class V>
V permute_words(V values, Vector<std::int32_t> sources) = delete;
#endif

/// Stops the compiler from vectorising a short loop, or replacing it with memset or memcpy.
[[gnu::always_inline]] inline void keep_as_loop() { __asm__ volatile(""); }

/// Stops GCC from loading a vector anew for each of its uses.
template <class V>
[[gnu::always_inline]] inline void keep_in_register([[maybe_unused]] V& vector) {
#ifdef __SSE2__
  if constexpr (sizeof(V) >= sizeof(__m128)) __asm__("" : "+v"(vector));
#endif
}

/// a * b + c, in one rounding where the processor can.
template <class T>
[[gnu::always_inline]] inline Vector<T> multiply_add(Vector<T> a, Vector<T> b, Vector<T> c) {
  if constexpr (std::floating_point<T>) {
    return to_vector(math::multiply_add(to_batch<T>(a), to_batch<T>(b), to_batch<T>(c)));
  } else if constexpr (std::same_as<T, bool>) {
    return (a & b) | c;
  } else {
    return a * b + c;
  }
}

/// multiply_add that reads registers and overwrites c's. With 15 of 16 registers in use, GCC would
/// otherwise pick forms that move the sums around, spill one, or load b anew for each use.
template <class T>
[[gnu::always_inline]] inline Vector<T> multiply_add_in_place(Vector<T> a, Vector<T> b,
                                                              Vector<T> c) {
#if defined(__FMA__) && !defined(__AVX512F__)
  // NOLINTNEXTLINE(bugprone-branch-clone): the check does not read assembly.
  if constexpr (std::same_as<T, float>) {
    __asm__("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+x"(c) : "x"(a), "x"(b));
    return c;
  } else if constexpr (std::same_as<T, double>) {
    __asm__("vfmadd231pd {%2, %1, %0|%0, %1, %2}" : "+x"(c) : "x"(a), "x"(b));
    return c;
  }
#endif
  return multiply_add<T>(a, b, c);
}

template <class T>
[[gnu::always_inline]] inline Vector<T> multiply_vectors(Vector<T> a, Vector<T> b) {
  if constexpr (std::same_as<T, bool>) {
    return a & b;
  } else {
    return a * b;
  }
}

template <class T>
[[gnu::always_inline]] inline Vector<T> add_vectors(Vector<T> a, Vector<T> b) {
  if constexpr (std::same_as<T, bool>) {
    return a | b;
  } else {
    return a + b;
  }
}

template <class T>
[[gnu::always_inline]] inline T sum_of_lanes(Vector<T> vector) {
  if constexpr (std::floating_point<T>) {
    return add_lanes(to_batch<T>(vector));
  } else {
    T sum{};
    for (Index i = 0; i < vector_size<T>; ++i) sum = wrapping_add(sum, static_cast<T>(vector[i]));
    return sum;
  }
}

}  // namespace weft::detail::inline WEFT_ISA::products
