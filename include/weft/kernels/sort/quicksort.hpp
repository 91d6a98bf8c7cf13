#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <span>
#include <vector>

#include <weft/kernels/sort/network.hpp>
#include <weft/kernels/sort/partition.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA {

inline constexpr double sort_cycles_per_key = 15;

/// A quicksort that ends in sorting networks, or in a heapsort where pivots keep failing.
template <SortKey K>
class Quicksort {
 public:
  [[gnu::noinline]] static void sort(K* keys, Index count) {
    const int splits = 2 * static_cast<int>(std::bit_width(static_cast<std::size_t>(count)));
    if (count >= shared_count && thread_count() > 1) return share({keys, count, splits});
    sort_with_splits(keys, count, splits);
  }

  /// On this thread, with at most so many levels of partitions.
  static void sort_with_splits(K* keys, Index count, int splits) {
    if (count > largest_network<K>) return descend({keys, count, splits}, keys + count);
    if (count < 2) return;
    const Index size = network_size<K>(count);
    std::array<K, largest_network<K>> padded;
    for (Index i = 0; i < size; i += register_lanes<K>)
      store_lanes(padded.data() + i, LaneVector<K>{} + highest_key<K>);
    std::copy_n(keys, count, padded.data());
    sort_by_network(padded.data(), size);
    std::copy_n(padded.data(), count, keys);
  }

  /// Puts the keys of these increasing ranks where a sort would, with none larger before any of
  /// them and none smaller after.
  static void select(K* keys, Index count, std::span<const Index> ranks) {
    const int splits = 2 * static_cast<int>(std::bit_width(static_cast<std::size_t>(count)));
    select_in({keys, count, splits}, keys, ranks);
  }

 private:
  struct Part {
    K* keys;
    Index count;
    int splits;
  };

  static constexpr Index shared_count = 32 * 1024;
  static constexpr int parts_per_thread = 8;
  /// From here on, a better pivot saves more than it costs.
  static constexpr Index well_sampled_count = 32 * largest_network<K>;

  /// The median of evenly spread samples.
  static K pivot(const Part& part) {
    if (part.count >= well_sampled_count) {
      std::array<K, largest_network<K> / 2> samples;
      const Index size = std::ssize(samples);
      const Index step = part.count / size;
      for (Index i = 0; i < size; ++i) samples[i] = part.keys[i * step + step / 2];
      sort_by_network(samples.data(), size);
      return samples[size / 2];
    }
    const auto median = [](K a, K b, K c) {
      return std::max(std::min(a, b), std::min(std::max(a, b), c));
    };
    const Index step = part.count / 9;
    const auto of_three = [&](Index third) {
      const K* const from = part.keys + step / 2 + 3 * third * step;
      return median(from[0], from[step], from[2 * step]);
    };
    return median(of_three(0), of_three(1), of_three(2));
  }

  /// What is left to sort after one partition.
  static std::array<Part, 2> split(const Part& part) {
    const K bound = pivot(part);
    const Index low = partition_keys(part.keys, part.count, bound);
    const Part high{part.keys + low, part.count - low, part.splits - 1};
    if (high.count > 0) return {Part{part.keys, low, high.splits}, high};
    // The pivot is the largest key, so its copies are in place once the others are before them.
    const Index below = bound == lowest_key<K> ? 0 : partition_keys<K>(part.keys, low, bound - 1);
    return {Part{part.keys, below, high.splits}, high};
  }

  /// A network takes in a short part's neighbours, up to `end`, in place of padding. That is
  /// harmless, since sorting moves no key across a partition.
  static void descend(Part part, K* end) {
    while (part.count > largest_network<K>) {
      if (part.splits == 0) {
        std::make_heap(part.keys, part.keys + part.count);
        return std::sort_heap(part.keys, part.keys + part.count);
      }
      const auto [low, high] = split(part);
      descend(low, end);
      part = high;
    }
    if (part.count < 2) return;
    const Index size = network_size<K>(part.count);
    sort_by_network(end - part.keys < size ? end - size : part.keys, size);
  }

  /// Ranks count from `origin`.
  static void select_in(const Part& part, const K* origin, std::span<const Index> ranks) {
    const auto from = [&](Index offset) {
      return std::ranges::lower_bound(ranks, part.keys - origin + offset);
    };
    ranks = {from(0), from(part.count)};
    if (ranks.empty()) return;
    if (part.count <= largest_network<K> || part.splits == 0)
      return sort_with_splits(part.keys, part.count, 0);
    for (const Part& half : split(part)) select_in(half, origin, ranks);
  }

  static void share(const Part& whole) {
    const double cycles = sort_cycles_per_key * static_cast<double>(whole.count);
    std::vector<Part> parts{whole};
    // Parts differ in size, so each goes to the thread whose share of the keys holds its middle.
    const auto for_each_part = [&](FunctionRef<void(std::size_t)> body) {
      parallel_for(whole.count, cycles, [&](Index first, Index last) {
        for (std::size_t i = 0; i < parts.size(); ++i) {
          const Index middle = parts[i].keys - whole.keys + parts[i].count / 2;
          if (first <= middle && middle < last) body(i);
        }
      });
    };
    for (int wanted = parts_per_thread * thread_count(); wanted > 1; wanted /= 2) {
      std::vector<Part> halves(2 * parts.size(), Part{whole.keys, 0, 0});
      for_each_part([&](std::size_t i) {
        halves[2 * i] = parts[i];
        if (parts[i].count > largest_network<K> && parts[i].splits > 0)
          std::copy_n(split(parts[i]).data(), 2, &halves[2 * i]);
      });
      parts.swap(halves);
    }
    for_each_part(
        [&](std::size_t i) { sort_with_splits(parts[i].keys, parts[i].count, parts[i].splits); });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
