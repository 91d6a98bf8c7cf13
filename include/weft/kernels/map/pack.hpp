#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/complex_batch.hpp>
#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/simd.hpp>

// A fused loop may mix element types, whose batches differ in length. So it advances by packs:
// W values of any type. Floats and complex numbers sit in batches, comparisons of floats in masks,
// the rest in arrays.
namespace weft::detail::inline WEFT_ISA {

template <class Part, std::size_t Count>
struct Parts {
  Part part[Count];  // No std::array, whose every access is a call in an unoptimised build.
};

template <class T, std::size_t W>
struct PackTrait : std::type_identity<std::array<T, W>> {};
template <std::floating_point T, std::size_t W>
struct PackTrait<T, W> : std::type_identity<Parts<Batch<T>, W / Batch<T>::size>> {};
template <class T, std::size_t W>
struct PackTrait<std::complex<T>, W>
    : std::type_identity<Parts<ComplexBatch<T>, W / Batch<T>::size>> {};

template <class T, std::size_t W>
using Pack = typename PackTrait<T, W>::type;

template <std::floating_point T, std::size_t W>
using MaskPack = Parts<BatchMask<T>, W / Batch<T>::size>;

/// The count of a pack that is full. The last pack of a row has an Index for its count instead.
struct Full {};

/// The vectors that the compiler's own loops prefer. A wider load of what they have just stored
/// would have to wait for the cache.
inline constexpr std::size_t preferred_bytes = std::min<std::size_t>(sizeof(Batch<float>), 32);

/// Applies `f` to the corresponding parts, of which there are at most two.
template <class F, std::size_t Count, class... Ps>
[[gnu::always_inline]] inline auto for_parts(const F& f, const Parts<Ps, Count>&... packs) {
  using Result = decltype(f(packs.part[0]...));
  if constexpr (Count == 1) {
    return Parts<Result, 1>{{f(packs.part[0]...)}};
  } else {
    return Parts<Result, 2>{{f(packs.part[0]...), f(packs.part[1]...)}};
  }
}

template <InexactBatch V, std::size_t Count>
[[gnu::always_inline]] inline Parts<V, Count> rounded(Parts<V, Count> pack) {
  pack.part[0] = rounded(pack.part[0]);
  if constexpr (Count == 2) pack.part[1] = rounded(pack.part[1]);
  return pack;
}

/// Left alone, GCC reads an operand again for each use, and cheap maps are bound by their loads.
template <class T>
[[gnu::always_inline]] inline Batch<T> load_once(const T* from) {
  typename Batch<T>::register_type batch = load(from);
#if defined(__AVX__) && !defined(__clang__)
  __asm__("" : "+v"(batch));
#endif
  return batch;
}

template <std::size_t W, class T>
[[gnu::always_inline]] inline Pack<T, W> load_pack(const T* from, Full /*count*/) {
  if constexpr (Complex<T>) {
    Pack<T, W> pack;
    pack.part[0] = load_complex(from);
    if constexpr (W > lanes<RealOf<T>>) pack.part[1] = load_complex(from + W / 2);
    return pack;
  } else if constexpr (!std::floating_point<T>) {
    // A register at a time: memcpy would go in halves, and a load of the whole must wait for those.
    constexpr std::size_t step = std::min<std::size_t>(W, register_lanes<T>);
    Pack<T, W> pack;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < W; i += step)
      store_lanes(&pack[i], load_lanes<LaneVector<T, step>>(from + i));
    return pack;
  } else if constexpr (W == Batch<T>::size) {
    return {{load_once(from)}};
  } else {
    return {{load(from), load(from + lanes<T>)}};
  }
}

template <std::size_t W, class T>
[[gnu::always_inline]] inline Pack<T, W> load_pack(const T* from, Index count) {
  if constexpr (Complex<T>) {
    const Index first = std::min(count, lanes<RealOf<T>>);
    Pack<T, W> pack;
    pack.part[0] = load_complex(from, first);
    if constexpr (W > lanes<RealOf<T>>) pack.part[1] = load_complex(from + first, count - first);
    return pack;
  } else if constexpr (!std::floating_point<T>) {
    Pack<T, W> pack{};
    std::memcpy(pack.data(), from, static_cast<std::size_t>(count) % W * sizeof(T));
    return pack;
  } else if constexpr (W == Batch<T>::size) {
    return {{load_first(from, count)}};
  } else {
    if (count <= lanes<T>) return {{load_first(from, count), Batch<T>(0)}};
    return {{load(from), load_first(from + lanes<T>, count - lanes<T>)}};
  }
}

/// In pieces of at most `Bytes`: GCC would copy a longer pack through the stack, in narrow ones.
template <std::size_t Bytes = sizeof(Batch<float>), class T, std::size_t W>
[[gnu::always_inline]] inline void store_pack(T* to, const std::array<T, W>& pack, Full /*count*/) {
  constexpr std::size_t step = std::min(W, Bytes / sizeof(T));
#pragma GCC unroll 8
  for (std::size_t i = 0; i < W; i += step)
    store_lanes(to + i, load_lanes<LaneVector<T, step>>(pack.data() + i));
}

template <class T, std::size_t W>
[[gnu::always_inline]] inline void store_pack(T* to, const std::array<T, W>& pack, Index count) {
  std::memcpy(to, pack.data(), static_cast<std::size_t>(count) % W * sizeof(T));
}

template <class T, std::size_t Count>
[[gnu::always_inline]] inline void store_pack(T* to, const Parts<Batch<T>, Count>& pack,
                                              Full /*count*/) {
  store(to, pack.part[0]);
  if constexpr (Count == 2) store(to + lanes<T>, pack.part[1]);
}

template <class T, std::size_t Count>
[[gnu::always_inline]] inline void store_pack(T* to, const Parts<Batch<T>, Count>& pack,
                                              Index count) {
  if constexpr (Count == 2) {
    if (count > lanes<T>) {
      store(to, pack.part[0]);
      store_first(to + lanes<T>, pack.part[1], count - lanes<T>);
      return;
    }
  }
  store_first(to, pack.part[0], count);
}

template <class T, std::size_t Count>
[[gnu::always_inline]] inline void store_pack(std::complex<T>* to,
                                              const Parts<ComplexBatch<T>, Count>& pack,
                                              Full /*count*/) {
  store_complex(to, pack.part[0]);
  if constexpr (Count == 2) store_complex(to + lanes<T>, pack.part[1]);
}

template <class T, std::size_t Count>
[[gnu::always_inline]] inline void store_pack(std::complex<T>* to,
                                              const Parts<ComplexBatch<T>, Count>& pack,
                                              Index count) {
  const Index first = std::min(count, lanes<T>);
  store_complex(to, pack.part[0], first);
  if constexpr (Count == 2) store_complex(to + first, pack.part[1], count - first);
}

template <std::size_t W, class T>
[[gnu::always_inline]] inline Pack<T, W> fill_pack(T value) {
  Pack<T, W> pack;
  if constexpr (std::floating_point<T>) {
    pack.part[0] = Batch<T>(value);
    if constexpr (W > lanes<T>) pack.part[1] = pack.part[0];
  } else if constexpr (Complex<T>) {
    pack.part[0] = ComplexBatch<RealOf<T>>(value);
    if constexpr (W > lanes<RealOf<T>>) pack.part[1] = pack.part[0];
  } else {
    if constexpr (sizeof(T) == 1) {
      std::memset(pack.data(), value, W);
    } else {
      pack.fill(value);
    }
  }
  return pack;
}

template <class T, std::size_t W>
[[gnu::always_inline]] inline Pack<T, W> from_lanes(const std::array<T, W>& lanes) {
  if constexpr (std::floating_point<T> || Complex<T>) {
    return load_pack<W>(lanes.data(), Full{});
  } else {
    return lanes;
  }
}

/// One conversion instruction per register, for types at most a factor of two apart in size.
template <class To, class From, std::size_t W>
[[gnu::always_inline]] inline std::array<To, W> convert_step(const std::array<From, W>& from) {
  // These may be wider than a register, and so cannot pass to load_lanes or store_lanes.
  LaneVector<From, W> vector;
  std::memcpy(&vector, from.data(), sizeof vector);
  const auto converted = __builtin_convertvector(vector, LaneVector<To, W>);
  std::array<To, W> to;
  std::memcpy(to.data(), &converted, sizeof converted);
  return to;
}

/// For integers whose values To holds.
template <class To, class From, std::size_t W>
[[gnu::always_inline]] inline std::array<To, W> narrowed(const std::array<From, W>& from) {
  if constexpr (sizeof(From) > 2 * sizeof(To)) {
    return narrowed<To>(convert_step<SignedOfSize<sizeof(From) / 2>>(from));
  } else {
    return convert_step<To>(from);
  }
}

/// `convert` for every lane. GCC turns a wider jump than one step into scalar code.
template <class To, class From, std::size_t W>
[[gnu::always_inline]] inline std::array<To, W> convert_lanes(const std::array<From, W>& from) {
  if constexpr (AnyHalf<From>) {
    // A program that holds 16-bit floats advances by one batch of floats.
    const auto words = lanes_as<std::uint32_t>(load_lanes<LaneVector<From, W>>(from.data()));
    std::array<float, W> floats;
    store_lanes(floats.data(), float_from_half<From::exponent_bits, LaneVector<float, W>>(words));
    return convert_lanes<To>(floats);
  } else if constexpr (AnyHalf<To> && std::same_as<From, float>) {
    const auto words = half_from_float<To::exponent_bits, LaneVector<std::uint32_t, W>>(
        load_lanes<LaneVector<float, W>>(from.data()));
    std::array<To, W> to;
    store_lanes(to.data(), lanes_as<std::uint16_t>(words));
    return to;
  } else if constexpr (AnyHalf<To> && sizeof(From) < sizeof(float)) {
    return convert_lanes<To>(convert_lanes<float>(from));
  } else if constexpr (AnyHalf<To> || category_of<To> < category_of<From>) {
    std::array<To, W> to;
    for (std::size_t i = 0; i < W; ++i) to[i] = convert<To>(from[i]);
    return to;
  } else if constexpr (sizeof(From) < 4 && std::floating_point<To>) {
    return convert_lanes<To>(convert_lanes<std::int32_t>(from));
  } else if constexpr (widens_at_once && sizeof(From) < sizeof(To)) {
    const auto whole = load_lanes<LaneVector<From, W>>(from.data());
    std::array<To, W> to;
    if constexpr (W <= register_lanes<To>) {
      store_lanes(to.data(), lanes_as<To>(whole));
    } else {
      store_lanes(to.data(), lanes_as<To>(half_of<0>(whole)));
      store_lanes(to.data() + W / 2, lanes_as<To>(half_of<1>(whole)));
    }
    return to;
  } else if constexpr (2 * sizeof(From) < sizeof(To)) {
    return convert_lanes<To>(convert_step<SignedOfSize<2 * sizeof(From)>>(from));
  } else {
    return convert_step<To>(from);
  }
}

template <class T, std::size_t W>
[[gnu::always_inline]] inline std::array<T, W> to_lanes(const std::array<T, W>& pack) {
  return pack;
}

template <InexactBatch V, std::size_t Count>
[[gnu::always_inline]] inline auto to_lanes(const Parts<V, Count>& pack) {
  using T = typename V::value_type;
  std::array<T, Count * Batch<RealOf<T>>::size> values;
  store_pack(values.data(), pack, Full{});
  return values;
}

template <class T, std::size_t Count>
[[gnu::always_inline]] inline Parts<Batch<T>, Count> ones_where(
    const Parts<BatchMask<T>, Count>& masks) {
  return for_parts([](BatchMask<T> mask) { return xsimd::select(mask, Batch<T>(1), Batch<T>(0)); },
                   masks);
}

template <class T, std::size_t Count>
[[gnu::always_inline]] inline auto to_lanes(const Parts<BatchMask<T>, Count>& masks) {
#if defined(__AVX512BW__) && defined(__AVX512VL__)
  if constexpr (Count == 1) {
    const __m128i bytes = _mm_maskz_set1_epi8(masks.part[0].data, 1);
    std::array<bool, Batch<T>::size> bools;
    std::memcpy(bools.data(), &bytes, sizeof bools);
    return bools;
  } else
#endif
  {
    return narrowed<bool>(convert_step<std::int32_t>(to_lanes(ones_where(masks))));
  }
}

/// `convert` from floats to integers.
template <Integer To, class T, std::size_t Count>
[[gnu::always_inline]] inline auto saturated(const Parts<Batch<T>, Count>& pack) {
  using Limits = std::numeric_limits<To>;
  // An upper limit that T lacks rounds up to a power of two, which is just out of range.
  constexpr bool is_exact = Limits::digits <= std::numeric_limits<T>::digits;
  constexpr T highest =
      static_cast<T>(Limits::max()) * (is_exact ? 1 : 1 - std::numeric_limits<T>::epsilon() / 2);
  const auto bounded = [](Batch<T> batch) {
    const Batch<T> low(static_cast<T>(Limits::min())), high(highest);
    return xsimd::select(batch == batch, xsimd::min(xsimd::max(batch, low), high), Batch<T>(0));
  };
  const auto within = to_lanes(for_parts(bounded, pack));
  if constexpr (sizeof(To) < sizeof(std::int32_t)) {
    return narrowed<To>(convert_step<std::int32_t>(within));
  } else {
    auto words = convert_step<To>(within);
    if constexpr (!is_exact) {
      const auto is_beyond = [](Batch<T> batch) { return batch > Batch<T>(highest); };
      const auto beyond = for_parts(is_beyond, pack);
      if (xsimd::any(beyond.part[0] | beyond.part[Count - 1])) [[unlikely]]
        words = convert_lanes<To>(to_lanes(pack));
    }
    return words;
  }
}

/// A pack of any type as a pack of To.
template <class To, std::size_t W, class P>
[[gnu::always_inline]] inline Pack<To, W> convert_pack(const P& pack) {
  if constexpr (std::same_as<P, Pack<To, W>>) {
    return pack;
  } else if constexpr (requires { pack.part[0].im; }) {
    const auto re = for_parts([](auto z) { return z.re; }, pack);
    const auto im = for_parts([](auto z) { return z.im; }, pack);
    if constexpr (Complex<To>) {
      using T = RealOf<To>;
      return for_parts([](Batch<T> a, Batch<T> b) { return ComplexBatch<T>(a, b); },
                       convert_pack<T, W>(re), convert_pack<T, W>(im));
    } else if constexpr (std::same_as<To, bool>) {
      return to_lanes(for_parts([](auto z) { return ~(z == decltype(z)(0)); }, pack));
    } else {
      return convert_pack<To, W>(re);
    }
  } else if constexpr (Complex<To>) {
    using T = RealOf<To>;
    return for_parts([](Batch<T> re) { return ComplexBatch<T>(re, Batch<T>(0)); },
                     convert_pack<T, W>(pack));
  } else if constexpr (requires { saturated<To>(pack); }) {
    return saturated<To>(pack);
  } else if constexpr (requires {
                         { ones_where(pack) } -> std::same_as<Pack<To, W>>;
                       }) {
    return ones_where(pack);
  } else if constexpr (sizeof(To) >= 4 && requires { ones_where(pack); }) {
    // Counts are wide, so a mask does not narrow to bytes on its way to one.
    return from_lanes(convert_lanes<To>(convert_step<std::int32_t>(to_lanes(ones_where(pack)))));
  } else {
    return from_lanes(convert_lanes<To>(to_lanes(pack)));
  }
}

/// A pack as the operand of an operation on batches of F: a pack of F or of complex F stays,
/// and bools become masks.
template <class F, std::size_t W, class P>
[[gnu::always_inline]] inline auto as_batches(const P& pack) {
  if constexpr (std::same_as<P, Pack<F, W>> || std::same_as<P, MaskPack<F, W>> ||
                std::same_as<P, Pack<std::complex<F>, W>>) {
    return pack;
#if defined(__AVX512BW__) && defined(__AVX512VL__)
  } else if constexpr (std::same_as<P, std::array<bool, Batch<F>::size>>) {
    __m128i bytes = _mm_setzero_si128();
    std::memcpy(&bytes, pack.data(), sizeof pack);
    const auto bits =
        static_cast<typename BatchMask<F>::register_type>(_mm_test_epi8_mask(bytes, bytes));
    return MaskPack<F, W>{{BatchMask<F>(bits)}};
#endif
  } else {
    return for_parts([](Batch<F> batch) { return batch != Batch<F>(0); }, convert_pack<F, W>(pack));
  }
}

}  // namespace weft::detail::inline WEFT_ISA
