#pragma once

#include <atomic>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph.hpp>

// Random Arrays. Each takes one key from its generator, and its values are a pure function of that
// key. So only the key has to be drawn at each call or step, or kept for a gradient.
namespace weft {
namespace detail::inline WEFT_ABI {

using KeySource = std::shared_ptr<std::atomic<std::uint64_t>>;

inline std::int64_t next_key(std::atomic<std::uint64_t>& source) {
  std::uint64_t state = source.fetch_add(state_after(0, 1), std::memory_order_relaxed);
  return static_cast<std::int64_t>(draw_bits(state));
}

/// Draws a key each time that it runs.
struct NextKey {
  static constexpr std::string_view name = "draw";
  static constexpr bool stateful = true;

  static std::vector<ArraySpec> infer(std::span<const ArraySpec> /*none*/) {
    return {{DType::int64, {}}};
  }

  void run(std::span<const CustomInput> /*none*/, std::span<CustomOutput> key) const {
    key[0].span<std::int64_t>()[0] = next_key(*source);
  }

  KeySource source;
};

namespace ops {

/// What `Fill` writes, given a key as its state and then the bounds or moments.
template <class T, auto Fill, class Parameter = double>
struct Draws {
  static constexpr std::string_view name = "random values";
  static constexpr OpKind kind = OpKind::opaque;
  template <std::size_t, class>
  using input = std::int64_t;
  template <class>
  using result = T;

  Dims shape(const Dims& /*key*/) const { return extents; }

  void compute(const Strided<T>& values, const Strided<const std::int64_t>& key) const {
    Fill(static_cast<std::uint64_t>(*key.data), values.data, values.size(), first, second);
  }

  friend bool operator==(const Draws&, const Draws&) = default;

  Dims extents;
  Parameter first;
  Parameter second;
};

}  // namespace ops

/// True with probability `rate`. Each draw decides for two values, by 32 bits each.
inline void fill_chances(std::uint64_t state, bool* values, Index count, double rate,
                         double /*unused*/) {
  const auto bound = static_cast<std::uint64_t>(std::ldexp(rate, 32));
  constexpr double cycles_each = 2;
  parallel_for(ceil_div(count, 2), cycles_each * static_cast<double>(count),
               [=](Index first, Index last) {
                 std::uint64_t own = state_after(state, first);
                 for (Index i = 2 * first; i < 2 * last; i += 2) {
                   const std::uint64_t bits = draw_bits(own);
                   values[i] = (bits & 0xFFFFFFFFU) < bound;
                   if (i + 1 < count) values[i + 1] = (bits >> 32U) < bound;
                 }
               });
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// A seeded source of random Arrays. Inside `compile` or `scan` they are fresh at each call or
/// step. A copy goes on from the same state by itself.
class Generator {
 public:
  explicit Generator(std::uint64_t seed)
      : source_(std::make_shared<std::atomic<std::uint64_t>>(seed)) {
    if (detail::graph::trace_depth > 0) {
      detail::fail(
          "Generator: one that is made or copied inside compile or scan would be made only once; "
          "capture one by reference");
    }
  }

  /// For a model, which owns its state wherever it is loaded.
  explicit Generator(detail::KeySource source) : source_(std::move(source)) {}

  Generator(const Generator& other) : Generator(other.seed()) {}
  ~Generator() = default;

  /// Compiled functions that use this generator go on from the new state.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Generator& operator=(const Generator& other) {
    if (detail::graph::trace_depth > 0)
      detail::fail("Generator: it cannot be assigned to inside compile or scan");
    *source_ = other.seed();
    return *this;
  }

  /// The seed of a generator that would go on as this one will.
  std::uint64_t seed() const { return *source_; }

  /// A 0-d int64 of random bits.
  Array key() {
    if (detail::graph::trace_depth > 0) return apply_custom(detail::NextKey{source_}, {})[0];
    return Tensor<std::int64_t, 0>(detail::next_key(*source_));
  }

 private:
  detail::KeySource source_;
};

/// Uniform in [low, high).
template <std::floating_point T>
Array uniform(Generator& generator, const Dims& shape, double low = 0, double high = 1) {
  detail::check_uniform(low, high);
  return detail::make(detail::ops::Draws<T, detail::fill_uniform<T>>{shape, low, high},
                      generator.key());
}

template <std::floating_point T>
Array normal(Generator& generator, const Dims& shape, double mean = 0, double stddev = 1) {
  detail::check_normal(stddev);
  return detail::make(detail::ops::Draws<T, detail::fill_normal<T>>{shape, mean, stddev},
                      generator.key());
}

/// Uniform integers in [low, high).
template <detail::Integer T = std::int64_t>
Array randint(Generator& generator, const Dims& shape, std::int64_t low, std::int64_t high) {
  using Stored = detail::GraphType<T>;
  const std::uint64_t width = detail::checked_width<T>(low, high);
  return detail::make(
      detail::ops::Draws<Stored, detail::fill_integers<Stored>, std::uint64_t>{
          shape, static_cast<std::uint64_t>(low), width},
      generator.key());
}

/// Each value becomes zero with probability `rate`, and the others grow so that the mean stays. A
/// rate of zero draws nothing.
template <Operand X>
Array dropout(const X& x, double rate, Generator& generator) {
  if (!(rate >= 0 && rate <= 1)) detail::fail("dropout: the rate must lie between 0 and 1");
  Array values = detail::beside<Array>(x);
  if (!detail::is_inexact(values.dtype()))
    detail::fail("dropout: it takes floats, not ", name_of(values.dtype()));
  if (rate == 0) return values;
  const Array is_dropped = detail::make(
      detail::ops::Draws<bool, detail::fill_chances>{values.shape(), rate, 0}, generator.key());
  return where(is_dropped, 0, values * (rate < 1 ? 1 / (1 - rate) : 0));
}

}  // namespace WEFT_ABI
}  // namespace weft
