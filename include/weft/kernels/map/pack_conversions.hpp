#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include <weft/kernels/map/pack.hpp>

// From packs of one element type to those of another.
namespace weft::detail::inline WEFT_ISA {

/// One conversion instruction per register, for types at most a factor of two apart in size.
template <class To, class From, std::size_t W>
[[gnu::always_inline]] inline LaneArray<To, W> convert_step(const LaneArray<From, W>& from) {
  // These may be wider than a register, and so cannot pass to load_lanes or store_lanes.
  LaneVector<From, W> vector;
  std::memcpy(&vector, from.data(), sizeof vector);
  const auto converted = __builtin_convertvector(vector, LaneVector<To, W>);
  LaneArray<To, W> to;
  std::memcpy(to.data(), &converted, sizeof converted);
  return to;
}

/// For integers whose values To holds.
template <class To, class From, std::size_t W>
[[gnu::always_inline]] inline LaneArray<To, W> narrowed(const LaneArray<From, W>& from) {
#if defined(__SSE2__) && !defined(__AVX512F__)
  // These instructions saturate, so the compiler would mask each lane first, and mend their order.
  if constexpr (sizeof(To) == 1 && std::is_unsigned_v<To> &&
                (sizeof(From) == 2 || sizeof(From) == 4) && sizeof from >= 16 &&
                sizeof from <= sizeof(Batch<float>)) {
    const auto whole = load_lanes<LaneVector<long long, sizeof from / 8>>(from.data());
    __m128i low = __builtin_shufflevector(whole, whole, 0, 1);
    __m128i high = __builtin_shufflevector(whole, whole, 2, 3);
    if constexpr (sizeof(From) == 4) low = high = _mm_packs_epi32(low, high);
    const __m128i bytes = _mm_packus_epi16(low, high);
    LaneArray<To, W> to;
    std::memcpy(to.data(), &bytes, W);
    return to;
  }
#endif
  if constexpr (sizeof(From) > 2 * sizeof(To)) {
    return narrowed<To>(convert_step<SignedOfSize<sizeof(From) / 2>>(from));
  } else {
    return convert_step<To>(from);
  }
}

/// `convert` for every lane. GCC turns a wider jump than one step into scalar code.
template <class To, class From, std::size_t W>
[[gnu::always_inline]] inline LaneArray<To, W> convert_lanes(const LaneArray<From, W>& from) {
  if constexpr (AnyHalf<From>) {
    // A program that holds 16-bit floats advances by one batch of floats.
    const auto words = lanes_as<std::uint32_t>(load_lanes<LaneVector<From, W>>(from.data()));
    LaneArray<float, W> floats;
    store_lanes(floats.data(), float_from_half<From::exponent_bits, LaneVector<float, W>>(words));
    return convert_lanes<To>(floats);
  } else if constexpr (AnyHalf<To> && std::same_as<From, float>) {
    const auto words = half_from_float<To::exponent_bits, LaneVector<std::uint32_t, W>>(
        load_lanes<LaneVector<float, W>>(from.data()));
    LaneArray<To, W> to;
    store_lanes(to.data(), lanes_as<std::uint16_t>(words));
    return to;
  } else if constexpr (AnyHalf<To> && sizeof(From) < sizeof(float)) {
    return convert_lanes<To>(convert_lanes<float>(from));
  } else if constexpr (std::same_as<To, bool> && Integer<From>) {
    auto ones = from;
#pragma GCC unroll 2
    for (auto& vector : ones.vectors) vector = typename LaneArray<From, W>::Vector(vector != 0) & 1;
    return narrowed<bool>(ones);
  } else if constexpr (AnyHalf<To> || category_of<To> < category_of<From>) {
    LaneArray<To, W> to;
    for (std::size_t i = 0; i < W; ++i) to[i] = convert<To>(from[i]);
    return to;
  } else if constexpr (sizeof(From) < 4 && std::floating_point<To>) {
    return convert_lanes<To>(convert_lanes<std::int32_t>(from));
  } else if constexpr (std::same_as<From, std::uint32_t> && std::same_as<To, double>) {
    // The compiler has vectors only for signed ones, so they are moved into that range and back.
    auto moved = from;
    moved.vectors[0] ^= 0x8000'0000U;
    auto to = convert_lanes<To>(convert_step<std::int32_t>(moved));
#pragma GCC unroll 2
    for (auto& vector : to.vectors) vector += 0x1p31;
    return to;
  } else if constexpr (widens_at_once && sizeof(From) < sizeof(To)) {
    const auto whole = load_lanes<LaneVector<From, W>>(from.data());
    LaneArray<To, W> to;
    if constexpr (W <= register_lanes<To>) {
      store_lanes(to.data(), lanes_as<To>(whole));
    } else {
      store_lanes(to.data(), lanes_as<To>(half_of<0>(whole)));
      store_lanes(to.data() + W / 2, lanes_as<To>(half_of<1>(whole)));
    }
    return to;
  } else if constexpr (Integer<To> && sizeof(From) > 2 * sizeof(To)) {
    using Low = std::make_unsigned_t<To>;
    auto low = from;
#pragma GCC unroll 2
    for (auto& vector : low.vectors) vector &= std::numeric_limits<Low>::max();
    return convert_step<To>(narrowed<Low>(low));
  } else if constexpr (2 * sizeof(From) < sizeof(To)) {
    return convert_lanes<To>(convert_step<SignedOfSize<2 * sizeof(From)>>(from));
  } else {
    return convert_step<To>(from);
  }
}

template <class T, std::size_t W>
[[gnu::always_inline]] inline LaneArray<T, W> to_lanes(const LaneArray<T, W>& pack) {
  return pack;
}

template <InexactBatch V, std::size_t Count>
[[gnu::always_inline]] inline auto to_lanes(const Parts<V, Count>& pack) {
  using T = typename V::value_type;
  LaneArray<T, Count * Batch<RealOf<T>>::size> values;
  store_pack(values.data(), pack, Full{});
  return values;
}

template <class T, std::size_t Count>
[[gnu::always_inline]] inline Parts<Batch<T>, Count> ones_where(
    const Parts<BatchMask<T>, Count>& masks) {
  return for_parts([](BatchMask<T> mask) { return xsimd::select(mask, Batch<T>(1), Batch<T>(0)); },
                   masks);
}

/// `word` where a mask is set and zero elsewhere, in integers as wide as T.
template <class T, std::size_t Count, class Word = SignedOfSize<sizeof(T)>>
[[gnu::always_inline]] inline LaneArray<Word, Count * lanes<T>> words_where(
    const Parts<BatchMask<T>, Count>& masks, std::type_identity_t<Word> word) {
  LaneArray<Word, Count * lanes<T>> words;
#pragma GCC unroll 2
  for (std::size_t k = 0; k != Count; ++k) {
    if constexpr (sizeof(BatchMask<T>) == sizeof(Batch<T>)) {
      words.vectors[k] = load_lanes<LaneVector<Word>>(&masks.part[k]) & word;
    } else {
      const Batch<T> bits(std::bit_cast<T>(word));
      words.vectors[k] = LaneVector<Word>(xsimd::select(masks.part[k], bits, Batch<T>(0)).data);
    }
  }
  return words;
}

constexpr Index even_lane(Index lane) { return 2 * lane; }

/// A comparison of integers as the mask of one batch, where masks are vectors.
template <class Compare, Integer T, std::size_t W,
          class F = std::conditional_t<W == lanes<float>, float, double>>
  requires(W == lanes<F> && sizeof(BatchMask<F>) == sizeof(Batch<F>))
[[gnu::always_inline]] inline MaskPack<F, W> compared_lanes(const Compare& compare,
                                                            const LaneArray<T, W>& a,
                                                            const LaneArray<T, W>& b) {
  using Word = SignedOfSize<sizeof(F)>;
  using V = LaneVector<T, std::min<Index>(W, register_lanes<T>)>;
  const auto from = [&](std::size_t i) __attribute__((always_inline)) {
    return compare(load_lanes<V>(&a[i]), load_lanes<V>(&b[i]));
  };
  LaneVector<Word> words;
  if constexpr (sizeof(T) > sizeof(F)) {
    words = pick_lanes<even_lane>(LaneVector<Word>(from(0)), LaneVector<Word>(from(W / 2)));
  } else {
    // Clang compares bytes into plain chars, which may be unsigned.
    words = lanes_as<Word>(LaneVector<std::make_signed_t<T>, W>(from(0)));
  }
  return {{BatchMask<F>(load_lanes<typename BatchMask<F>::register_type>(&words))}};
}

/// `where` for integers, by the masks of floats that are no wider than those.
template <class F, std::size_t Count, Integer T, std::size_t W>
  requires(sizeof(F) <= sizeof(T))
[[gnu::always_inline]] inline LaneArray<T, W> chosen_lanes(const Parts<BatchMask<F>, Count>& masks,
                                                           const LaneArray<T, W>& a,
                                                           const LaneArray<T, W>& b) {
  const auto wide = convert_lanes<SignedOfSize<sizeof(T)>>(words_where(masks, -1));
  LaneArray<T, W> chosen;
#pragma GCC unroll 2
  for (std::size_t k = 0; k != chosen.vector_count; ++k) {
    chosen.vectors[k] =
        b.vectors[k] ^ ((b.vectors[k] ^ a.vectors[k]) & LaneVector<T>(wide.vectors[k]));
  }
  return chosen;
}

template <class T, std::size_t Count>
[[gnu::always_inline]] inline auto to_lanes(const Parts<BatchMask<T>, Count>& masks) {
#if defined(__AVX512BW__) && defined(__AVX512VL__)
  if constexpr (Count == 1) {
    const __m128i bytes = _mm_maskz_set1_epi8(masks.part[0].data, 1);
    LaneArray<bool, Batch<T>::size> bools;
    std::memcpy(bools.data(), &bytes, sizeof bools);
    return bools;
  } else
#elif !defined(__AVX512F__)
  if constexpr (std::same_as<T, float>) {
    return narrowed<bool>(words_where(masks, 1));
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
    // 32 bits nearly always suffice.
    if constexpr (sizeof(To) > sizeof(std::int32_t) && !converts_long_lanes) {
      const auto fits =
          for_parts([](Batch<T> batch) { return xsimd::abs(batch) < Batch<T>(0x1p31); }, pack);
      if (xsimd::all(fits.part[0] & fits.part[Count - 1])) [[likely]]
        return convert_lanes<To>(convert_step<std::int32_t>(within));
    }
    auto words = convert_step<To>(within);
    if constexpr (!is_exact) {
      const auto is_beyond = [](Batch<T> batch) { return batch > Batch<T>(highest); };
      const auto beyond = for_parts(is_beyond, pack);
      if (xsimd::any(beyond.part[0] | beyond.part[Count - 1])) [[unlikely]]
        words = convert_lanes<To>(to_lanes(pack));
    }
    // Left in memory, these would make GCC pass the likely result through narrow stores too.
    return load_pack<Count * lanes<T>>(words.data(), Full{});
  }
}

/// Rounds once, as a scalar conversion does.
template <Integer From>
[[gnu::always_inline]] inline Batch<double> as_doubles(const From* from) {
  // Each half of a word goes into the fraction of a double, and the bits above it are subtracted.
  constexpr std::uint64_t sign = std::is_signed_v<From> ? 0x8000'0000 : 0;
  const auto words = load_lanes<LaneVector<std::uint64_t>>(from);
  const auto high = (words >> 32) ^ (std::bit_cast<std::uint64_t>(0x1p84) | sign);
  const auto low = (words & 0xffff'ffff) | std::bit_cast<std::uint64_t>(0x1p52);
  using Doubles = LaneVector<double>;
  return Batch<double>(reinterpret_cast<Doubles>(high) - (0x1p84 + sign * 0x1p32 + 0x1p52) +
                       reinterpret_cast<Doubles>(low));
}

template <std::floating_point To, Integer From, std::size_t W>
  requires(sizeof(From) == sizeof(double) && !converts_long_lanes)
[[gnu::always_inline]] inline Pack<To, W> from_long_lanes(const LaneArray<From, W>& from) {
  Pack<double, W> wide;
  wide.part[0] = as_doubles(from.data());
  if constexpr (W > lanes<double>) wide.part[1] = as_doubles(from.data() + lanes<double>);
  if constexpr (std::same_as<To, double>) {
    return wide;
  } else {
    // Only those that a double holds exactly are not rounded twice.
    const auto largest = xsimd::max(xsimd::abs(wide.part[0]), xsimd::abs(wide.part[1]));
    if (xsimd::any(largest >= Batch<double>(0x1p53))) [[unlikely]]
      return from_lanes(convert_step<To>(from));
    return {
        {Batch<To>(join_halves(lanes_as<To>(wide.part[0].data), lanes_as<To>(wide.part[1].data)))}};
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
  } else if constexpr (std::same_as<To, bool> && requires {
                         requires InexactBatch<std::remove_cvref_t<decltype(pack.part[0])>>;
                       }) {
    return to_lanes(for_parts([](auto x) { return ~(x == decltype(x)(0)); }, pack));
  } else if constexpr (requires { from_long_lanes<To>(pack); }) {
    return from_long_lanes<To>(pack);
  } else if constexpr (requires { saturated<To>(pack); }) {
    return saturated<To>(pack);
  } else if constexpr (requires {
                         { ones_where(pack) } -> std::same_as<Pack<To, W>>;
                       }) {
    return ones_where(pack);
  } else if constexpr (Integer<To> &&
                       requires { requires sizeof(To) >= sizeof words_where(pack, 1)[0]; }) {
    return convert_lanes<To>(words_where(pack, 1));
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
  } else if constexpr (std::same_as<P, LaneArray<bool, Batch<F>::size>>) {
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
