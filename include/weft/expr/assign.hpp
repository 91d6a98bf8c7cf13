#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <string_view>
#include <utility>

#include <weft/expr/run.hpp>
#include <weft/ops/compound.hpp>

namespace weft {
namespace detail {

inline std::uint64_t next_assignment_id() {
  static constinit std::atomic<std::uint64_t> last{0};
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

template <class X>
concept TypedOrScalar = OperandOrScalar<X> && std::same_as<TierOf<X>, TypedTier>;

inline namespace WEFT_ABI {

/// What `defer` returns: its assignment operators build statements instead of running them.
template <class Target>
class Deferred : public DeferredUpdates<Deferred<Target>, TypedTier> {
 public:
  explicit Deferred(Target target) : target_(std::move(target)) {
    if constexpr (AnyTensorTarget<Target>) {
      target_.life = Access::life(*target_.tensor);
      // An empty destination is still waiting for its shape, from this assignment or another.
      if (target_.tensor->size() > 0) target_.lease = Access::lease(*target_.tensor);
    }
  }

  template <TypedOrScalar X>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  [[nodiscard]] auto operator=(X&& x) const {
    return replacement(next_assignment_id(), target_, std::forward<X>(x));
  }
  template <TypedOrScalar X>
  [[nodiscard]] auto operator<<=(X&& x) const {
    return reducing_update(next_assignment_id(), target_, std::forward<X>(x));
  }

 private:
  friend DeferredUpdates<Deferred, TypedTier>;

  template <class Op, class X>
  auto update(std::string_view symbol, X&& x) const {
    return detail::update<Op>(symbol, next_assignment_id(), target_, std::forward<X>(x));
  }

  Target target_;
};

template <>
struct Updater<TypedTier> {
  template <class Op, class Destination, class X>
  [[gnu::always_inline]] static void apply(std::string_view symbol, Destination& destination,
                                           X&& x) {
    run_now(update<Op>(symbol, 0, target_of(destination), std::forward<X>(x)));
  }
  template <class Destination, class X>
  static void reduce(Destination& destination, X&& x) {
    run_now(reducing_update(0, target_of(destination), std::forward<X>(x)));
  }
};

}  // namespace WEFT_ABI
}  // namespace detail

inline namespace WEFT_ABI {

/// `defer(c) += x` is that assignment as a value: nothing is written until it is given to `run`,
/// or an expression that holds it is evaluated.
template <detail::TypedOrScalar D>
  requires OperandOrForeign<D>
[[nodiscard]] auto defer(D&& destination) {
  return detail::Deferred(detail::target_of(std::forward<D>(destination)));
}

}  // namespace WEFT_ABI
}  // namespace weft
