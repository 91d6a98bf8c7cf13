#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/core/storage.hpp>
#include <weft/expr/expression.hpp>

// A named expression may be used again and again. A large one is therefore held by pointer, so that
// the size of an expression grows with its distinct nodes, and not with the paths to them.
namespace weft::detail::inline WEFT_ABI {

/// A copy of an expression, which its own copies share.
template <class X>
class Boxed {
 public:
  using Content = X;
  using value_type = typename X::value_type;
  static constexpr std::size_t rank = X::rank;

  [[gnu::noinline]] explicit Boxed(const X& x) {
    auto copy = std::make_unique<X>(x);
    owner_ = Storage(copy.get(), [](void* erased) { delete static_cast<X*>(erased); });
    node_ = copy.release();
  }

  const X& operator*() const { return *node_; }
  Shape<rank> shape() const { return node_->shape(); }

 private:
  Storage owner_;
  const X* node_;
};

/// How many operations X has, up to a limit; with `Opens`, those inside boxes too.
template <class X, bool Opens>
inline constexpr std::size_t operation_count = 0;
template <class X>
inline constexpr std::size_t operation_count<Boxed<X>, true> = operation_count<X, true>;
template <class Op, class T, std::size_t N, class... Args, bool Opens>
inline constexpr std::size_t operation_count<Expression<Op, T, N, Args...>, Opens> =
    std::min<std::size_t>((1 + ... + operation_count<Args, Opens>), 1024);

/// Up to this size, computing an expression again in registers is as fast as keeping its values.
inline constexpr std::size_t most_repeated_operations = 6;

template <class X>
concept Large =
    operation_count<X, false> > most_repeated_operations && !has_assignment<X> && !is_place<X>();

/// How a node holds an operand that is passed to it as an X.
template <class X>
using OperandAs = std::conditional_t<std::is_lvalue_reference_v<X> && Large<std::remove_cvref_t<X>>,
                                     Boxed<std::remove_cvref_t<X>>, std::remove_cvref_t<X>>;

template <class X>
[[gnu::always_inline]] inline decltype(auto) as_operand(X&& x) {
  if constexpr (IsBoxed<OperandAs<X>>) {
    return OperandAs<X>(x);
  } else {
    return std::forward<X>(x);
  }
}

}  // namespace weft::detail::inline WEFT_ABI
