#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <utility>

#include <weft/kernels/map/pack.hpp>

// Packs of values that lie any distance apart. They are put together in registers: a load
// from a buffer would have to wait for the narrower stores that filled it.
namespace weft::detail::inline WEFT_ISA {

/// The count, from one to a whole pack, of a pack whose inputs each have their own step.
struct Stepped {
  Index count;
};

template <class T, std::size_t... Is>
[[gnu::always_inline]] inline Batch<T> reversed(Batch<T> batch,
                                                std::index_sequence<Is...> /*lanes*/) {
  return __builtin_shufflevector(batch.data, batch.data, (sizeof...(Is) - 1 - Is)...);
}

template <class T>
[[gnu::always_inline]] inline T value_at(const std::byte* at) {
  return *reinterpret_cast<const T*>(at);
}

/// Lanes past `count` hold zero or the first value.
template <std::floating_point T>
[[gnu::always_inline]] inline Batch<T> load_stepped(const std::byte* from, Index step,
                                                    Index count) {
  const T* const first = reinterpret_cast<const T*>(from);
  if (step == size_of<T>)
    return sizeof(Batch<T>) < 64 && count == lanes<T> ? load(first) : load_first(first, count);
  if (step == -size_of<T> && count == lanes<T>) [[likely]]
    return reversed(load(first - (lanes<T> - 1)), std::make_index_sequence<Batch<T>::size>{});
  Batch<T> batch(*first);
  if (step == 0) [[likely]]
    return batch;
  Batch<T> distance = lane_positions<T>();
  for (Index lane = 1; lane < count; ++lane) {
    distance -= T{1};
    batch = xsimd::select(distance == T{0}, Batch<T>(value_at<T>(from + lane * step)), batch);
  }
  return batch;
}

template <class T, std::size_t W>
[[gnu::always_inline]] inline Pack<T, W> load_stepped_pack(const std::byte* from, Index step,
                                                           Index count) {
  if constexpr (!std::floating_point<T>) {
    Pack<T, W> pack{};
    for (Index lane = 0; lane < std::min<Index>(count, W); ++lane)
      pack[lane] = value_at<T>(from + lane * step);
    return pack;
  } else if constexpr (W == Batch<T>::size) {
    return {{load_stepped<T>(from, step, count)}};
  } else {
    if (count <= lanes<T>) return {{load_stepped<T>(from, step, count), Batch<T>(0)}};
    return {{load_stepped<T>(from, step, lanes<T>),
             load_stepped<T>(from + lanes<T> * step, step, count - lanes<T>)}};
  }
}

// The counts of a light loop's packs. Except with Single, inputs step by one element or none.

/// Two whole batches, the second `gap` positions after the first. Inputs may run backwards.
struct Pair {
  Index gap;
};
/// Less than a batch.
struct Partial {
  Index count;
};
/// One value, in every lane.
struct Single {};

template <class Count>
concept LightCount =
    std::same_as<Count, Pair> || std::same_as<Count, Partial> || std::same_as<Count, Single>;

template <std::floating_point T>
[[gnu::always_inline]] inline Parts<Batch<T>, 2> load_light(const std::byte* from, Index step,
                                                            Pair pair) {
  const T* const first = reinterpret_cast<const T*>(from);
  if (step > 0) [[likely]]
    return {{load(first), load(first + pair.gap)}};
  if (step == 0) return {{Batch<T>(*first), Batch<T>(*first)}};
  constexpr auto every_lane = std::make_index_sequence<Batch<T>::size>{};
  const T* const lowest = first - (lanes<T> - 1);
  return {{reversed(load(lowest), every_lane), reversed(load(lowest - pair.gap), every_lane)}};
}

template <std::floating_point T>
[[gnu::always_inline]] inline Parts<Batch<T>, 1> load_light(const std::byte* from, Index step,
                                                            Partial part) {
  const T* const first = reinterpret_cast<const T*>(from);
  return {{step > 0 ? load_first(first, part.count) : Batch<T>(*first)}};
}

template <std::floating_point T>
[[gnu::always_inline]] inline Parts<Batch<T>, 1> load_light(const std::byte* from, Index /*step*/,
                                                            Single /*count*/) {
  return {{Batch<T>(value_at<T>(from))}};
}

}  // namespace weft::detail::inline WEFT_ISA
