#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include <boost/hana/concat.hpp>
#include <boost/hana/for_each.hpp>
#include <boost/hana/tuple.hpp>

#include <weft/rules/pattern.hpp>

// The matcher over types. Structure is decided at compile time; what types cannot prove, that
// two sub-expressions or two scalars are equal, is left for run time.
namespace weft::detail::inline WEFT_ABI {

namespace hana = boost::hana;

template <class P, class X>
inline constexpr bool fits = false;

template <int Id, class Test, class X>
inline constexpr bool fits<patterns::Placeholder<Id, Test>, X> = Test::template accepts<X>;

template <class X>
inline constexpr bool fits<patterns::Literal, X> = NumberLeaf<X>;

template <class Op, class... Ps, NodeOf<Op> X>
  requires(X::arity == sizeof...(Ps))
inline constexpr bool fits<patterns::Applied<Op, Ps...>, X> =
    []<std::size_t... Is>(std::index_sequence<Is...>) {
      return (fits<Ps, ArgOf<X, Is>> && ...);
    }(std::index_sequence_for<Ps...>{});

template <class A, class B, class X>
inline constexpr bool fits<patterns::Both<A, B>, X> = fits<A, X> && fits<B, X>;

template <class A, class B, class X>
inline constexpr bool fits<patterns::Either<A, B>, X> = fits<A, X> || fits<B, X>;

template <class Test, class Through, class Inner, AnyNode X>
  requires(Test::template accepts<X>)
inline constexpr bool fits<patterns::Above<Test, Through, Inner>, X> =
    []<std::size_t... Is>(std::index_sequence<Is...>) {
      return ((fits<Inner, ArgOf<X, Is>> ||
               fits<patterns::Above<Through, Through, Inner>, ArgOf<X, Is>>) ||
              ...);
    }(std::make_index_sequence<X::arity>{});

/// Whether two expressions of one type surely have the same values.
template <class X>
bool same_value(const X& a, const X& b) {
  if constexpr (AnyNode<X>) {
    if (&a == &b) return true;
    return same_operation(a.op, b.op) && [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return (same_value(child<Is>(a.args), child<Is>(b.args)) && ...);
    }(std::make_index_sequence<X::arity>{});
  } else if constexpr (NumberLeaf<X>) {
    // By bits, since 0.0 and -0.0 are equal but not interchangeable.
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
    return std::memcmp(&a.value, &b.value, sizeof a.value) == 0;
  } else if constexpr (Inline<X>) {
    return same_shape(a.shape(), b.shape()) &&
           std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
  } else {
    return a.data() == b.data() && same_shape(a.shape(), b.shape()) &&
           same_shape(a.strides(), b.strides());
  }
}

/// The operation at the root of a matched operand, for rules that serve both tiers.
template <class Op, class X>
const Op& op_of(const X& x) {
  if constexpr (AnyNode<X>) {
    return x.op;
  } else {
    return x.template operation<Op>();
  }
}

template <int Id, class X>
struct Binding {
  static constexpr int id = Id;
  using type = X;
  const X* bound;
};

struct LiteralCheck {
  static constexpr int id = -1;
  using type = void;
  bool holds;
};

/// Walks a pattern and an expression that fits it, and returns the bindings as a Hana tuple.
struct Binder {
  template <int Id, class Test, class X>
  static auto bind(patterns::Placeholder<Id, Test> /*pattern*/, const X& x) {
    return hana::make_tuple(Binding<Id, X>{&x});
  }
  template <class X>
  static auto bind(patterns::Literal pattern, const X& x) {
    return hana::make_tuple(LiteralCheck{static_cast<double>(x.value) == pattern.value});
  }
  template <class Op, class... Ps, class X, std::size_t I = 0>
  static auto bind(const patterns::Applied<Op, Ps...>& pattern, const X& x,
                   std::integral_constant<std::size_t, I> /*from*/ = {}) {
    auto first = bind(child<I>(pattern.args), child<I>(x.args));
    if constexpr (I + 1 == sizeof...(Ps)) {
      return first;
    } else {
      return hana::concat(first, bind(pattern, x, std::integral_constant<std::size_t, I + 1>{}));
    }
  }
  template <class A, class B, class X>
  static auto bind(const patterns::Both<A, B>& pattern, const X& x) {
    return hana::concat(bind(child<0>(pattern.parts), x), bind(child<1>(pattern.parts), x));
  }
  template <class A, class B, class X>
  static auto bind(const patterns::Either<A, B>& pattern, const X& x) {
    return bind(child<(fits<A, X> ? 0 : 1)>(pattern.parts), x);
  }
};

/// What a rule's guard and builder receive: `match[placeholder]` is the operand it stands for.
template <class Bindings>
class Match;

template <class... Bs>
class Match<hana::tuple<Bs...>> {
  template <int Id>
  static constexpr std::size_t position = [] {
    std::size_t first = 0;
    static_cast<void>(((Bs::id == Id || (++first, false)) || ...));
    return first;
  }();

  template <int Id>
  static constexpr int uses = (0 + ... + (Bs::id == Id ? 1 : 0));

 public:
  /// Whether each placeholder stands for one type.
  static constexpr bool is_consistent =
      (std::same_as<typename Bs::type, typename Nth<position<Bs::id>, Bs...>::type> && ...);

  /// Whether `holds` can be false.
  static constexpr bool needs_values = ((Bs::id < 0 || uses<Bs::id> > 1) || ...);

  explicit Match(const hana::tuple<Bs...>& bindings) : bindings_(bindings) {}

  template <int Id, class Test>
  const auto& operator[](patterns::Placeholder<Id, Test> /*name*/) const {
    static_assert(uses<Id> > 0, "weft: this placeholder is not in the rule's pattern.");
    return *hana::at_c<position<Id>>(bindings_).bound;
  }

  /// Whether the literals are right and repeated placeholders stand for equal values.
  bool holds() const {
    bool all = true;
    hana::for_each(bindings_, [&]<class B>(const B& binding) {
      if constexpr (B::id < 0) {
        all = all && binding.holds;
      } else if constexpr (uses<B::id> > 1) {
        const auto* const first = hana::at_c<position<B::id>>(bindings_).bound;
        all = all && (first == binding.bound || same_value(*first, *binding.bound));
      }
    });
    return all;
  }

 private:
  hana::tuple<Bs...> bindings_;
};

template <class P, class X>
using MatchOf = Match<decltype(Binder::bind(std::declval<const P&>(), std::declval<const X&>()))>;

template <class P, class X>
MatchOf<P, X> match(const P& pattern, const X& x) {
  return MatchOf<P, X>(Binder::bind(pattern, x));
}

}  // namespace weft::detail::inline WEFT_ABI
