#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/complex_batch.hpp>
#include <weft/kernels/lane_array.hpp>
#include <weft/kernels/simd.hpp>

// A fused loop may mix element types, whose batches differ in length. So it advances by packs:
// W values of any type. Floats and complex numbers sit in batches, comparisons of floats in masks,
// the rest in LaneArrays.
namespace weft::detail::inline WEFT_ISA {

template <class Part, std::size_t Count>
struct Parts {
  Part part[Count];  // No std::array, whose every access is a call in an unoptimised build.
};

template <class T, std::size_t W>
struct PackTrait : std::type_identity<LaneArray<T, W>> {};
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

/// An element, for a loop that the compiler is to vectorise. GCC can make a mask of a byte that it
/// compares, but not of a bool that it loads.
template <class T>
[[gnu::always_inline]] inline T lane_at(const T* values, Index i) {
  if constexpr (std::same_as<T, bool>) {
    return reinterpret_cast<const unsigned char*>(values)[i] != 0;
  } else {
    return values[i];
  }
}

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
    Pack<T, W> pack;
    copy_lanes<W>(pack.data(), from);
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

template <class T, std::size_t W>
[[gnu::always_inline]] inline void store_pack(T* to, const LaneArray<T, W>& pack, Full /*count*/) {
  copy_lanes<W>(to, pack.data());
}

template <class T, std::size_t W>
[[gnu::always_inline]] inline void store_pack(T* to, const LaneArray<T, W>& pack, Index count) {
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
    using V = typename Pack<T, W>::Vector;
#pragma GCC unroll 8
    for (V& vector : pack.vectors) vector = V{} + std::bit_cast<LaneOf<V>>(value);
  }
  return pack;
}

template <class T, std::size_t W>
[[gnu::always_inline]] inline Pack<T, W> from_lanes(const LaneArray<T, W>& lanes) {
  if constexpr (std::floating_point<T> || Complex<T>) {
    return load_pack<W>(lanes.data(), Full{});
  } else {
    return lanes;
  }
}

}  // namespace weft::detail::inline WEFT_ISA
