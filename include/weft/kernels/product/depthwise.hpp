#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/convolution.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/output.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/product/tap_pointers.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/threads.hpp>

// Convolution in which each filter sees one channel. Nothing is summed across channels, so a
// vector holds neighbouring filters and meets a vector of their channels.
namespace weft::detail::inline WEFT_ISA::products {

/// Reads whole vectors of filters, each with a channel of its own.
template <class T>
struct WholeLanes {
  Index first_channel;
  static constexpr Index filters = vector_size<T>;  // In each.

  Vector<T> read_weights(const T* from) const { return load_vector(from); }
  Vector<T> read_channels(const T* from) const { return load_vector(from); }
};

/// Reads up to a vector of filters, of which `multiplier` in a row share a channel.
template <class T>
class SharedLanes {
 public:
  Index first_channel;
  Index filters;

  SharedLanes(IndexInterval range, Index multiplier)
      : first_channel(range.first / multiplier),
        filters(range.size()),
        channels_((range.last - 1) / multiplier + 1 - first_channel) {
    int channel = 0;
    Index repeats = range.first % multiplier;
    for (Index lane = 0; lane < filters; ++lane) {
      for (int word = 0; word < words; ++word)
        sources_[lane * words + word] = channel * words + word;
      if (++repeats == multiplier) {
        repeats = 0;
        ++channel;
      }
    }
  }

  Vector<T> read_weights(const T* from) const {
    return filters == vector_size<T> ? load_vector(from) : load_part(from, filters);
  }

  Vector<T> read_channels(const T* from) const {
    if constexpr (permutes) {
      return permute_words(load_part(from, channels_), load_vector(sources_));
    } else {
      Vector<T> values{};
#pragma GCC unroll 8
      for (Index lane = 0; lane < vector_size<T>; ++lane) {
        values[lane] = static_cast<ProductLane<T>>(from[sources_[lane]]);
      }
      return values;
    }
  }

 private:
  static constexpr bool permutes =
      can_permute_words && sizeof(T) >= 4 && (has_cheap_parts || std::floating_point<T>);
  static constexpr int words = permutes ? sizeof(T) / 4 : 1;

  Index channels_;
  /// Where each lane, or each of its words, comes from.
  std::int32_t sources_[vector_size<T> * words]{};
};

/// Computes so many vectors of filters for up to whole_tiles pixels. `pointers` holds that many for
/// each row of `weights`, which is a tap.
template <int Pixels, int Vectors, class T, class Lanes>
[[gnu::noinline, gnu::flatten]] void depthwise_tiles(const T* const* pointers, const Lanes& lanes,
                                                     const GemmMatrix<const T>& weights,
                                                     const Output<T>& output) {
  for (Index first = 0; first < output.c.rows; first += Pixels) {
    Tile<T, Pixels, Vectors> tile;
    for (Index tap = 0; tap < weights.rows; ++tap) {
      tile.accumulate_lanes(pointers + tap * whole_tiles + first,
                            weights.data + tap * weights.row_stride, lanes);
    }
    tile.write(output, first);
  }
}

/// The most channels and taps taken at once, which bounds the zeros and the table of pointers.
inline constexpr Index depthwise_channels = 1024;
inline constexpr Index depthwise_taps = 64;

/// Computes these channels' filters for up to whole_tiles pixels. `room` holds a panel of weights.
template <class T>
void depthwise_pixels(const Convolution<T>& conv, IndexInterval pixels, IndexInterval channels,
                      const T* zeros, T* room, const LastSteps* last_steps) {
  const IndexInterval all_taps{0, weight_matrix(conv).rows};
  const Index multiplier = conv.filters / conv.window.channels;
  const IndexInterval all_filters{0, channels.size() * multiplier};
  const Index first_filter = channels.first * multiplier;
  const TapPointers tap_pointers(conv.window, conv.images, channels.first, pixels);
  const T* pointers[depthwise_taps * whole_tiles];
  for (Index tap = 0; tap < all_taps.last; tap += depthwise_taps) {
    const IndexInterval taps = all_taps.piece(tap, depthwise_taps);
    tap_pointers.write(taps, 0, zeros, pointers);
    for (Index filter = 0; filter < all_filters.last;) {
      const bool is_wide = multiplier == 1 && all_filters.last - filter >= panel_width<T>;
      const IndexInterval filters =
          all_filters.piece(filter, is_wide ? panel_width<T> : vector_size<T>);
      const IndexInterval columns{first_filter + filters.first, first_filter + filters.last};
      const GemmMatrix<const T> factors =
          read_weights(conv, {tap, taps.size(), columns.first, columns.size()}, room);
      const Output<T> output{submatrix(result_matrix(conv), pixels, columns), conv.alpha,
                             tap == 0 ? conv.beta : T{1},
                             taps.last == all_taps.last ? last_steps : nullptr, columns.first};
      if (is_wide) {
        depthwise_tiles<wide_tile_rows, panel_vectors>(pointers, WholeLanes<T>{filter}, factors,
                                                       output);
      } else if (multiplier == 1 && filters.size() == vector_size<T>) {
        depthwise_tiles<narrow_tile_rows, 1>(pointers, WholeLanes<T>{filter}, factors, output);
      } else {
        depthwise_tiles<narrow_tile_rows, 1>(pointers, SharedLanes<T>(filters, multiplier), factors,
                                             output);
      }
      filter = filters.last;
    }
  }
}

/// No extent of the result may be zero.
template <class T>
void convolve_depthwise(const Convolution<T>& conv, RangeDone done) {
  const LastSteps* const last_steps =
      can_finish(result_matrix(conv), done) ? done.last_steps : nullptr;
  const IndexInterval all_pixels{0, result_matrix(conv).rows};
  const IndexInterval all_channels{0, conv.window.channels};
  const Index task_pixels = round_up(ceil_div(range_size, conv.filters), whole_tiles);
  const double cycles =
      static_cast<double>(all_pixels.size() * ceil_div(conv.filters, vector_size<T>)) *
      static_cast<double>(weight_matrix(conv).rows);
  parallel_for(ceil_div(all_pixels.size(), task_pixels), cycles, [&](Index first, Index last) {
    alignas(vector_bytes) const T zeros[depthwise_channels]{};
    const OffStackArray<T> room(depthwise_taps * panel_width<T>);
    for (Index task = first; task < last; ++task) {
      const IndexInterval pixels = all_pixels.piece(task * task_pixels, task_pixels);
      for (Index pixel = pixels.first; pixel < pixels.last; pixel += whole_tiles) {
        for (Index channel = 0; channel < all_channels.last; channel += depthwise_channels) {
          depthwise_pixels(conv, pixels.piece(pixel, whole_tiles),
                           all_channels.piece(channel, depthwise_channels), zeros, room.data(),
                           last_steps);
        }
      }
      if (done && last_steps == nullptr)
        done(pixels.first * conv.filters, pixels.last * conv.filters);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA::products
