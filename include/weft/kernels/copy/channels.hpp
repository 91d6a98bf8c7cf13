#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include <weft/kernels/copy/words.hpp>
#include <weft/kernels/lane_vector.hpp>

// Between planes and items of a few interleaved channels, such as points, pixels and boxes. Moving
// lanes across a vector is slow and blending is not, so each vector of a plane is permuted once.
namespace weft::detail::inline WEFT_ABI {

inline constexpr Index most_channels = 4;

}  // namespace weft::detail::inline WEFT_ABI

namespace weft::detail::inline WEFT_ISA::tile {

template <class Word, Index Channels>
struct ChannelMoves {
  /// Shuffles of small elements are single instructions only within the narrowest vectors.
  static constexpr Index width = (sizeof(Word) >= 4 ? widest : narrowest) / size_of<Word>;
  using V = LaneVector<Word, width>;

  /// Vectors that are read this far apart hold one channel's values in different lanes.
  static constexpr Index pitch = (width - 1) % Channels != 0 ? width - 1 : width;
  /// The values after a vector's own that must exist, since it reads on towards them.
  static constexpr Index spare = pitch == width ? 1 : 0;

  /// Fills rows of at least `width + spare` values from one channel.
  [[gnu::noinline]] static void extract(const TileCopy& given) {
    const TileCopy copy = given;  // Or every store would seem to change it.
    constexpr Index size = size_of<Word>, item = Channels * size;
    const Index last = copy.columns - spare - width;
    for (Index row = 0; row < copy.rows; ++row) {
      std::byte* const to = copy.to + row * copy.to_row_step;
      const std::byte* const from = copy.from + row * copy.from_row_step;
      const auto move = [&](Index i) __attribute__((always_inline)) {
        const V found = blended<Channels - 1>(from + i * item);
        store_lanes(to + i * size, pick_lanes<lane_of_value>(found, found));
      };
      for (Index i = 0; i < last; i += width) move(i);
      move(last);
      if constexpr (spare > 0)
        store_lanes(to + (last + width) * size, load_lanes<Word>(from + (last + width) * item));
    }
  }

  [[gnu::noinline]] static void join(std::byte* to, const std::byte* const* given, Index count) {
    constexpr Index size = size_of<Word>;
    std::array<const std::byte*, Channels> planes;
    std::copy_n(given, Channels, planes.begin());
    Index i = 0;
    for (; i + width <= count; i += width) {
      const auto read = [&](Index k) __attribute__((always_inline)) {
        return load_lanes<V>(planes[k] + i * size);
      };
      const auto write = [&](Index k, V vector) __attribute__((always_inline)) {
        fetch_ahead(to + (i * Channels + k * width) * size);
        store_lanes(to + (i * Channels + k * width) * size, vector);
      };
      const auto write_pairs = [&](Index k, V a, V b) __attribute__((always_inline)) {
        write(k, interleave_lanes<0>(a, b));
        write(k + 1, interleave_lanes<1>(a, b));
      };
      if constexpr (Channels == 2) {
        write_pairs(0, read(0), read(1));
      } else if constexpr (Channels == 4) {
        write_pairs(0, interleave_lanes<0>(read(0), read(2)),
                    interleave_lanes<0>(read(1), read(3)));
        write_pairs(2, interleave_lanes<1>(read(0), read(2)),
                    interleave_lanes<1>(read(1), read(3)));
      } else {
        const V a = pick_lanes<value_in_lane<0>>(read(0), read(0));
        const V b = pick_lanes<value_in_lane<1>>(read(1), read(1));
        const V c = pick_lanes<value_in_lane<2>>(read(2), read(2));
        write(0, pick_lanes<lane_of_channel<0, 2>>(pick_lanes<lane_of_channel<0, 1>>(a, b), c));
        write(1, pick_lanes<lane_of_channel<1, 2>>(pick_lanes<lane_of_channel<1, 1>>(a, b), c));
        write(2, pick_lanes<lane_of_channel<2, 2>>(pick_lanes<lane_of_channel<2, 1>>(a, b), c));
      }
    }
    for (; i < count; ++i) {
      for (Index k = 0; k < Channels; ++k)
        store_lanes(to + (i * Channels + k) * size, load_lanes<Word>(planes[k] + i * size));
    }
  }

 private:
  static constexpr Index window_of(Index position) {
    return std::min(position / pitch, Channels - 1);
  }
  static constexpr Index lane_of_value(Index i) {
    return i * Channels - window_of(i * Channels) * pitch;
  }
  template <Index Window>
  static constexpr Index lane_of_window(Index lane) {
    const Index position = Window * pitch + lane;
    return position % Channels == 0 && window_of(position) == Window ? width + lane : lane;
  }

  /// The values in the windows up to this one, each in the lane that it was read into.
  template <Index Window>
  [[gnu::always_inline]] static V blended(const std::byte* from) {
    const V window = load_lanes<V>(from + Window * pitch * size_of<Word>);
    if constexpr (Window == 0) {
      return window;
    } else {
      return pick_lanes<lane_of_window<Window>>(blended<Window - 1>(from), window);
    }
  }

  /// An odd number of channels puts each value of a plane into another lane of the items.
  template <Index Channel>
  static constexpr Index value_in_lane(Index lane) {
    while (lane % Channels != Channel) lane += width;
    return lane / Channels;
  }
  template <Index Vector, Index Channel>
  static constexpr Index lane_of_channel(Index lane) {
    return (Vector * width + lane) % Channels == Channel ? width + lane : lane;
  }
};

/// Calls `f` with the ChannelMoves for from two to `most_channels` channels.
template <class F>
[[gnu::always_inline]] inline void with_channels(Index size, Index channels, const F& f) {
  with_word(size, [&]<class Word>(Word) __attribute__((always_inline)) {
    if (channels == 2) return f(ChannelMoves<Word, 2>{});
    channels == 3 ? f(ChannelMoves<Word, 3>{}) : f(ChannelMoves<Word, most_channels>{});
  });
}

/// Writes `count` items, each with one element of 1, 2, 4 or 8 bytes from each plane.
inline void join_channels(std::byte* to, const std::byte* const* planes, Index channels,
                          Index count, Index size) {
  with_channels(size, channels, [&]<class Items>(Items) __attribute__((always_inline)) {
    Items::join(to, planes, count);
  });
}

/// Does a copy into unit-stride rows, if it joins planes or reads one channel, at some length.
inline bool copy_channels(const TileCopy& copy) {
  if (copy.columns > 1 && copy.columns <= most_channels && copy.rows >= narrowest &&
      copy.from_row_step == copy.size && copy.to_row_step == copy.columns * copy.size) {
    std::array<const std::byte*, most_channels> planes{};
    for (Index k = 0; k < copy.columns; ++k) planes[k] = copy.from + k * copy.from_column_step;
    join_channels(copy.to, planes.data(), copy.columns, copy.rows, copy.size);
    return true;
  }
  const Index channels = copy.from_column_step / copy.size;
  if (channels < 2 || channels > most_channels || channels * copy.size != copy.from_column_step)
    return false;
  bool is_long = false;
  with_channels(copy.size, channels, [&]<class Items>(Items) __attribute__((always_inline)) {
    is_long = copy.columns >= Items::width + Items::spare;
    if (is_long) Items::extract(copy);
  });
  return is_long;
}

}  // namespace weft::detail::inline WEFT_ISA::tile
