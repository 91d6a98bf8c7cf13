#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/expr/factory.hpp>
#include <weft/ops/assignment.hpp>

// What an assignment writes to, a named Tensor or a View, and how its node is made.
namespace weft::detail::inline WEFT_ABI {

template <class T, std::size_t N>
struct TensorTarget {
  using value_type = T;
  static constexpr std::size_t rank = N;

  /// Only a tensor that is known to be alive may be looked at.
  [[gnu::always_inline]] Tensor<T, N>& get() const {
    if (life.is_tracked()) check_deferred();
    return *tensor;
  }
  [[gnu::always_inline]] Shape<N> shape() const { return get().shape(); }

  void check_deferred() const {
    life.check();
    lease.check();
    if (lease.is_tracked() && Access::lease(*tensor).record != lease.record) {
      fail("a deferred assignment's tensor was swapped or moved from; build the assignment again");
    }
  }

  Tensor<T, N>* tensor;
  // Only a deferred assignment has these: any other runs while its tensor is at hand.
  Lease life = {};
  mutable Lease lease = {};  // Renewed when the assignment itself resizes the tensor.
};

template <class X>
concept AnyTensorTarget = std::same_as<X, TensorTarget<typename X::value_type, X::rank>>;

/// The target's current values, as an operand.
template <class Target>
[[gnu::always_inline]] inline decltype(auto) contents(const Target& target) {
  if constexpr (AnyTensorTarget<Target>) {
    return target.get();
  } else {
    return (target);
  }
}

/// After an error, stands in for what could not be a target so that no further errors follow.
template <class T, std::size_t N>
View<T, N> refused_target();

template <OperandOrForeign X>
[[gnu::always_inline]] inline auto target_of(X&& x) {
  using Plain = std::remove_cvref_t<X>;
  if constexpr (std::same_as<X, Plain&> && AnyTensor<X>) {
    return TensorTarget<typename Plain::value_type, Plain::rank>{&x};
  } else if constexpr (Inline<X>) {
    static_assert(
        !Inline<X>,
        "weft: a Fixed is computed at once, so it cannot be deferred; assign to it directly.");
    return refused_target<typename Plain::value_type, Plain::rank>();
  } else if constexpr (!InMemory<X> && !is_place<Plain>()) {
    static_assert(is_place<Plain>(), "weft: only a tensor or a view of one can be assigned to.");
    return refused_target<typename Plain::value_type, Plain::rank>();
  } else {
    auto view = [&] {
      if constexpr (InMemory<X>) {
        return view_of(std::forward<X>(x));
      } else {
        return resolve(x);
      }
    }();
    using V = decltype(view);
    constexpr bool writable = !std::is_const_v<std::remove_pointer_t<decltype(view.data())>>;
    static_assert(writable,
                  "weft: a const tensor, a const view or a broadcast cannot be written to.");
    if constexpr (writable) {
      return view;
    } else {
      return refused_target<typename V::value_type, V::rank>();
    }
  }
}

template <std::size_t M, std::size_t N>
[[gnu::noinline]] void check_unequal_shapes(std::string_view operation, Shape<M> from,
                                            Shape<N> to) {
  Layout layout = row_major(from);
  broadcast(operation, layout, to);
}

/// Throws unless `from` broadcasts to `to`.
template <std::size_t M, std::size_t N>
[[gnu::always_inline]] inline void check_fills(std::string_view operation, const Shape<M>& from,
                                               const Shape<N>& to) {
  static_assert(M <= N, "weft: the right side has more axes than the destination.");
  if constexpr (M == N) {
    if (same_shape(from, to)) [[likely]]
      return;
  }
  if constexpr (M > 0) check_unequal_shapes(operation, from, to);
}

/// A right side with the target's element type.
template <class T, class X>
[[gnu::always_inline]] inline decltype(auto) stored_as(X&& x) {
  if constexpr (Scalar<X>) {
    return leaf::Number<T>{{}, stored_value<T>("assignment", x)};
  } else {
    check_assignable<T, ValueOf<X>>();
    return held_as<T>("assignment", std::forward<X>(x));
  }
}

template <ops::Write Mode, class Target, class Source>
[[gnu::always_inline]] inline auto assignment(std::uint64_t id, const Target& target,
                                              const Shape<Target::rank>& shape, Source&& source) {
  using Op = ops::Assign<Target, Mode>;
  return Expression<Op, typename Target::value_type, Target::rank, std::remove_cvref_t<Source>>(
      shape, Op{target, id}, std::forward<Source>(source));
}

/// target = x.
template <class Target, class X>
[[gnu::always_inline]] inline auto replacement(std::uint64_t id, const Target& target, X&& x) {
  constexpr bool resizes = AnyTensorTarget<Target> && !Scalar<X>;
  decltype(auto) source = stored_as<typename Target::value_type>(std::forward<X>(x));
  using Source = decltype(source);
  constexpr bool same_rank = std::remove_cvref_t<Source>::rank == Target::rank;
  static_assert(same_rank || !resizes,
                "weft: = on a Tensor needs a right side of the same rank; slice(t) = broadcasts.");
  if constexpr (resizes && same_rank) {
    return assignment<ops::Write::replace>(id, target, source.shape(),
                                           std::forward<Source>(source));
  } else {
    if constexpr (!resizes) check_fills("assignment", source.shape(), target.shape());
    return assignment<ops::Write::replace>(id, target, target.shape(),
                                           std::forward<Source>(source));
  }
}

/// target = op(target, x), for the compound assignment spelled `symbol`.
template <class Op, class Target, class X>
[[gnu::always_inline]] inline auto update(std::string_view symbol, std::uint64_t id,
                                          const Target& target, X&& x) {
  if constexpr (Adapted<X>) {
    return update<Op>(symbol, id, target, view_of(x));
  } else {
    if constexpr (!Scalar<X>) check_fills(symbol, x.shape(), target.shape());
    return assignment<ops::Write::update>(
        id, target, target.shape(),
        stored_as<typename Target::value_type>(make(Op{}, contents(target), std::forward<X>(x))));
  }
}

/// target <<= x.
template <class Target, class X>
auto reducing_update(std::uint64_t id, const Target& target, X&& x) {
  using T = typename Target::value_type;
  static_assert(std::floating_point<T>,
                "weft: <<= sums into its destination, which must be float or double.");
  if constexpr (!Scalar<X>) check_assignable<T, ValueOf<X>>();
  decltype(auto) source = held_as<T>("<<=", std::forward<X>(x));
  broadcast_all("<<=", target.shape(), source.shape());
  return assignment<ops::Write::reduce>(id, target, target.shape(),
                                        std::forward<decltype(source)>(source));
}

}  // namespace weft::detail::inline WEFT_ABI
