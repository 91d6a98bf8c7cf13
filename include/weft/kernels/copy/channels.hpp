#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/copy/words.hpp>

// Splits interleaved channels into planes, or joins them: a transpose that is too thin for squares.
// Either way it permutes the bytes of one lane of 16 for each channel. The permutation is data, so
// one loop serves every element size.
namespace weft::detail::inline WEFT_ISA::tile {

inline constexpr Index most_channels = 4;

#if defined(__SSSE3__) || defined(__aarch64__)

using Lane = LaneVector<std::uint8_t, narrowest>;
using Lanes = LaneVector<std::uint8_t, std::min(widest, 2 * narrowest)>;

/// In bytes. Preparing the permutation costs as much as copying less by other means.
inline constexpr Index shortest_plane = 2 * size_of<Lanes>;

/// Within each lane, the bytes at the positions `at`, or zero where a position is 255.
[[gnu::always_inline]] inline Lanes look_up(Lanes bytes, Lanes at) {
  [[maybe_unused]] const auto chars = [](Lanes lanes) {
    return reinterpret_cast<LaneVector<char, size_of<Lanes>>>(lanes);
  };
#if defined(__AVX2__)
  return reinterpret_cast<Lanes>(__builtin_ia32_pshufb256(chars(bytes), chars(at)));
#elif defined(__SSSE3__)
  return reinterpret_cast<Lanes>(__builtin_ia32_pshufb128(chars(bytes), chars(at)));
#else
  Lanes found;
  asm("tbl %0.16b, {%1.16b}, %2.16b" : "=w"(found) : "w"(bytes), "w"(at));
  return found;
#endif
}

// These two move a vector whose lanes lie `step` bytes apart.
template <Index... I>
[[gnu::always_inline]] inline Lanes read_lanes(const std::byte* from, [[maybe_unused]] Index step,
                                               std::integer_sequence<Index, I...>) {
  if constexpr (sizeof...(I) == sizeof(Lanes)) {
    return load_lanes<Lanes>(from);
  } else {
    return __builtin_shufflevector(load_lanes<Lane>(from), load_lanes<Lane>(from + step), I...,
                                   (narrowest + I)...);
  }
}

template <Index... I>
[[gnu::always_inline]] inline void write_lanes(std::byte* to, [[maybe_unused]] Index step,
                                               Lanes lanes, std::integer_sequence<Index, I...>) {
  store_lanes(to, __builtin_shufflevector(lanes, lanes, I...));
  if constexpr (sizeof...(I) < sizeof(Lanes))
    store_lanes(to + step, __builtin_shufflevector(lanes, lanes, (narrowest + I)...));
}

/// For joining and for splitting each size of element, where each byte of the result comes from.
template <Index Channels>
struct ChannelOrder {
  constexpr ChannelOrder() {
    for (Index log_size = 0; log_size < sizes; ++log_size) {
      const Index size = Index{1} << log_size;
      for (Index planar = 0; planar < Channels * narrowest; ++planar) {
        const Index pixel = planar % narrowest / size;
        const Index packed = (pixel * Channels + planar / narrowest) * size + planar % size;
        to_join[log_size][packed] = static_cast<std::byte>(planar);
        to_split[log_size][planar] = static_cast<std::byte>(packed);
      }
    }
  }
  static constexpr Index sizes = 4;
  std::byte to_join[sizes][Channels * narrowest]{};
  std::byte to_split[sizes][Channels * narrowest]{};
};

template <Index Channels>
[[gnu::noinline]] void permute_channels(std::byte* to, const std::byte* from, Index plane_bytes,
                                        Index plane_step, Index size, bool splits) {
  static constexpr ChannelOrder<Channels> order;
  constexpr Positions<narrowest> lane;
  const std::byte* const sources =
      (splits ? order.to_split : order.to_join)[__builtin_ctzl(static_cast<std::size_t>(size))];
  Lanes positions[Channels][Channels];
#pragma GCC unroll 1
  for (Index out = 0; out < Channels; ++out) {
    Lanes at = read_lanes(sources + out * narrowest, 0, lane);
#pragma GCC unroll 4
    for (Index in = 0; in < Channels; ++in, at -= std::uint8_t{narrowest})
      positions[out][in] = at | reinterpret_cast<Lanes>(at >= std::uint8_t{narrowest});
  }
  const auto permute = [&](Index offset, bool is_split) __attribute__((always_inline)) {
    constexpr Index packed_step = Channels * narrowest;
    Lanes inputs[Channels];
#pragma GCC unroll 4
    for (Index in = 0; in < Channels; ++in) {
      inputs[in] = is_split
                       ? read_lanes(from + offset * Channels + in * narrowest, packed_step, lane)
                       : load_lanes<Lanes>(from + offset + in * plane_step);
    }
#pragma GCC unroll 4
    for (Index out = 0; out < Channels; ++out) {
      Lanes result{};
#pragma GCC unroll 4
      for (Index in = 0; in < Channels; ++in) result |= look_up(inputs[in], positions[out][in]);
      is_split ? store_lanes(to + offset + out * plane_step, result)
               : write_lanes(to + offset * Channels + out * narrowest, packed_step, result, lane);
    }
  };
  const Index last = plane_bytes - size_of<Lanes>;
  for (Index next = 0; next < plane_bytes; next += size_of<Lanes>) {
    splits ? permute(std::min(next, last), true) : permute(std::min(next, last), false);
  }
}

/// Returns false, with nothing written, if another way is faster.
inline bool copy_channels(std::byte* to, const std::byte* from, Index channels, Index plane_bytes,
                          Index plane_step, Index size, bool splits) {
  if (channels < 2 || channels > most_channels || plane_bytes < shortest_plane) return false;
  if (channels * size > narrowest && channels == most_channels) return false;  // Squares fit.
  const auto permute = channels == 2   ? permute_channels<2>
                       : channels == 3 ? permute_channels<3>
                                       : permute_channels<4>;
  permute(to, from, plane_bytes, plane_step, size, splits);
  return true;
}

#else

/// SSE2 cannot permute bytes.
inline bool copy_channels(std::byte* /*to*/, const std::byte* /*from*/, Index /*channels*/,
                          Index /*plane_bytes*/, Index /*plane_step*/, Index /*size*/,
                          bool /*splits*/) {
  return false;
}

#endif

}  // namespace weft::detail::inline WEFT_ISA::tile
