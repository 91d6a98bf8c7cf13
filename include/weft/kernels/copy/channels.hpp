#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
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
  static constexpr Index width = (sizeof(Word) >= 4 ? widest : widest_for_bytes) / size_of<Word>;
  using V = LaneVector<Word, width>;

  /// Where bytes move only within the halves of a vector, each half splits items of its own.
  static constexpr Index split_width = size_of<V> < widest ? 2 * width : width;

  /// Copies those channels of more than `split_width` items that have a plane.
  [[gnu::noinline]] static void split(std::byte* const* given, const std::byte* from, Index count) {
    constexpr Index size = size_of<Word>, item = Channels * size;
    std::array<std::byte*, Channels> planes;
    std::copy_n(given, Channels, planes.begin());
    // The last item may end with the last of those channels, so no vector covers it.
    const Index last = count - 1 - split_width;
    for (Index next = 0; next < last + split_width; next += split_width) {
      const Index i = std::min(next, last);
      Split items[Channels];
#pragma GCC unroll 4
      for (Index k = 0; k < Channels; ++k) {
        const std::byte* const at = from + i * item + k * size_of<V>;
        if (k * size_of<Split> % line_bytes == 0) fetch_ahead(from + i * item + k * size_of<Split>);
        if constexpr (split_width > width) {
          items[k] = join_halves(load_lanes<V>(at), load_lanes<V>(at + width * item));
        } else {
          items[k] = load_lanes<V>(at);
        }
      }
      [&]<Index... K>(std::integer_sequence<Index, K...>) __attribute__((always_inline)) {
        ((planes[K] != nullptr ? store_lanes(planes[K] + i * size, channel<K>(items)) : void()),
         ...);
      }(Positions<Channels>{});
    }
    for (Index k = 0; k < Channels; ++k) {
      if (planes[k] != nullptr)
        std::memcpy(planes[k] + (count - 1) * size, from + (count - 1) * item + k * size, size);
    }
  }

  [[gnu::noinline]] static void join(std::byte* to, const std::byte* const* given, Index count) {
    constexpr Index size = size_of<Word>;
    std::array<const std::byte*, Channels> planes;
    std::copy_n(given, Channels, planes.begin());
    if (count < width) {
      for (Index i = 0; i < count; ++i) {
#pragma GCC unroll 4
        for (Index k = 0; k < Channels; ++k)
          store_lanes(to + (i * Channels + k) * size, load_lanes<Word>(planes[k] + i * size));
      }
      return;
    }
    // From `aligned` on no store straddles two cache lines. Modulo any width, 43 times 3 is 1.
    const auto words = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(to) / size % width);
    const Index aligned = Channels == 3 ? words * 43 % width : words / Channels;
    // The first and the last vector overlap the others. One loop serves all three runs.
    const Index last = count - width;
    const std::array<std::array<Index, 2>, 3> runs{
        {{0, aligned}, {aligned, last}, {last, last + 1}}};
#pragma GCC unroll 1
    for (const auto [first, end] : runs) {
      for (Index i = first; i < end; i += width) join_vectors(to, planes.data(), i);
    }
  }

 private:
  using Split = LaneVector<Word, split_width>;

  [[gnu::always_inline]] static void join_vectors(std::byte* to, const std::byte* const* planes,
                                                  Index i) {
    constexpr Index size = size_of<Word>;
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
      write_pairs(0, interleave_lanes<0>(read(0), read(2)), interleave_lanes<0>(read(1), read(3)));
      write_pairs(2, interleave_lanes<1>(read(0), read(2)), interleave_lanes<1>(read(1), read(3)));
    } else {
      const V a = pick_lanes<value_in_lane<0>>(read(0), read(0));
      const V b = pick_lanes<value_in_lane<1>>(read(1), read(1));
      const V c = pick_lanes<value_in_lane<2>>(read(2), read(2));
      write(0, pick_lanes<lane_of_channel<0, 2>>(pick_lanes<lane_of_channel<0, 1>>(a, b), c));
      write(1, pick_lanes<lane_of_channel<1, 2>>(pick_lanes<lane_of_channel<1, 1>>(a, b), c));
      write(2, pick_lanes<lane_of_channel<2, 2>>(pick_lanes<lane_of_channel<2, 1>>(a, b), c));
    }
  }

  template <Index Channel>
  [[gnu::always_inline]] static Split channel(const Split* items) {
    Split found;
    if constexpr (Channels == 3) {
      found = pick<lane_of_channel<1, Channel>>(items[0], items[1]);
      found = pick<lane_of_channel<2, Channel>>(found, items[2]);
    } else {
      found = pick<every_other<Channel % 2>>(items[0], items[1]);
      if constexpr (Channels == 4) {
        found = pick<every_other<Channel / 2>>(found,
                                               pick<every_other<Channel % 2>>(items[2], items[3]));
      }
    }
    return pick<lane_of_value<Channel>>(found, found);
  }

  /// `pick_lanes` within each V.
  template <auto Source>
  [[gnu::always_inline]] static Split pick(Split a, Split b) {
    return pick_lanes<within_each<Source>>(a, b);
  }
  template <auto Source>
  static constexpr Index within_each(Index lane) {
    const Index source = Source(lane % width);
    return source / width * split_width + lane / width * width + source % width;
  }

  /// The lanes among which two vectors are shuffled.
  static constexpr Index group = std::min(std::max(narrowest / size_of<Word>, Channels), width);

  template <Index First>
  static constexpr Index every_other(Index lane) {
    const Index among_both = lane % group * 2 + First;
    return among_both / group * width + lane / group * group + among_both % group;
  }
  /// Where `channel` has its i-th value before the last permutation.
  template <Index Channel>
  static constexpr Index lane_of_value(Index i) {
    const Index position = i * Channels + Channel, lane = position % width;
    if constexpr (Channels == 3) return lane;
    return lane / group * group + (position / width * group + lane % group) / Channels;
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

/// How many channels are interleaved in a line with this step, or 1 if there are not a few.
constexpr Index channels_at(Index step, Index size) {
  const bool are_few =
      size <= size_of<double> && (step == 2 * size || step == 3 * size || step == 4 * size);
  return are_few ? 2 + (step > 2 * size) + (step > 3 * size) : 1;
}

/// Does a copy into unit-stride rows for each channel that has a plane in the place of `copy.to`.
/// Returns false if the rows are too short for that.
inline bool split_channels(std::array<std::byte*, most_channels> planes, const TileCopy& copy) {
  bool is_long = false;
  const auto split = [&]<class Items>(Items) __attribute__((always_inline)) {
    is_long = copy.columns > Items::split_width;
    for (Index row = 0; is_long && row < copy.rows; ++row) {
      Items::split(planes.data(), copy.from + row * copy.from_row_step, copy.columns);
      for (std::byte*& plane : planes) plane = plane != nullptr ? plane + copy.to_row_step : plane;
    }
  };
  with_channels(copy.size, channels_at(copy.from_column_step, copy.size), split);
  return is_long;
}

/// Does a copy into unit-stride rows, if it joins planes or splits channels, at some length.
inline bool copy_channels(const TileCopy& copy) {
  if (copy.columns > 1 && copy.columns <= most_channels && copy.rows >= narrowest &&
      copy.from_row_step == copy.size && copy.to_row_step == copy.columns * copy.size) {
    std::array<const std::byte*, most_channels> planes{};
    for (Index k = 0; k < copy.columns; ++k) planes[k] = copy.from + k * copy.from_column_step;
    join_channels(copy.to, planes.data(), copy.columns, copy.rows, copy.size);
    return true;
  }
  const Index channels = channels_at(copy.from_column_step, copy.size);
  if (channels == 1) return false;
  if (copy.rows > channels || copy.from_row_step != copy.size)
    return split_channels({copy.to}, copy);
  // Each row is a channel of the same items, which are then read once.
  std::array<std::byte*, most_channels> planes{};
  for (Index k = 0; k < copy.rows; ++k) planes[k] = copy.to + k * copy.to_row_step;
  TileCopy items = copy;
  items.rows = 1;
  return split_channels(planes, items);
}

}  // namespace weft::detail::inline WEFT_ISA::tile
