#pragma once

#include <cstddef>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#include <boost/hana/for_each.hpp>
#include <boost/hana/front.hpp>

#include <weft/expr/body.hpp>
#include <weft/plan/emit.hpp>

namespace weft::detail::inline WEFT_ISA {

template <class Rules, class Root>
struct Planner;

inline constexpr Reason hoisting{"the values of a costly map are used more than once"};

/// Adds the loop `sum = products + other`, which the products may be able to take over.
template <class T>
[[gnu::noinline]] void add_sum(Schedule& schedule, const Value& sum, const Value& products,
                               const Value& other) {
  static constexpr Apply<ops::AddScaled<T>, BodyInput<T>, BodyInput<T>> program{
      ops::AddScaled<T>{{}, T{1}}, {}};
  add_map(schedule, program, schedule.values({sum, products, other}));
}

/// Plans the inputs of one nest as its BodyBuilder meets them.
template <class Rules, class Root>
struct LoopInputs {
  template <class X>
  void read(const X& x, std::string_view reader) {
    if (is_skipping) {
      *next++ = absent_value();
    } else {
      new (next++) Value(planner.value(x, {"operand of ", reader}));
    }
  }

  /// Decides whether `x` gets a loop of its own: if this one would compute each of its values
  /// several times, or another part of the statement needs them too.
  template <class Held, class X>
  bool begin_hoistable(const Held& held, const X& x) {
    bool hoists = !is_skipping && x.size() <= count / 2;
    if constexpr (may_repeat<Held, Root>() && Rules::template contains<fusions::ShareDuplicates>) {
      if (!is_skipping && !hoists && repays_sharing(x)) {
        const Index uses = repeat_of(planner.evaluation, x).uses;
        hoists = uses > 1 && x.size() / uses <= count &&
                 is_worth_keeping(x, planner.evaluation.result_size);
      }
    }
    new (next++) Value(hoists ? planner.value(held, hoisting) : absent_value());
    is_skipping = is_skipping || hoists;
    return hoists;
  }
  void end_hoistable(bool is_hoisted) { is_skipping = is_skipping && !is_hoisted; }

  /// Applies a view to the inputs from `first` on, once they are broadcast to `shape`.
  template <class Op>
  void view(Value* first, const Op& op, IndexSpan shape) const {
    for (Value& input : std::span(first, next)) {
      if (!is_absent(input)) input = add_view(planner.schedule(), op, input, shape);
    }
  }

  /// Reads the sum of the products among `terms`; with `AddsFirst`, and of the first term.
  template <bool AddsFirst, class T, class Terms>
  void read_products(const Terms& terms) {
    if (is_skipping) return void(*next++ = absent_value());
    planner.allow_epilogues();
    Schedule& schedule = planner.schedule();
    ProductSum<T> sum(schedule);
    Value* room = next;
    hana::for_each(terms, [&]<class Term>(const Term& term) {
      if constexpr (Term::product) {
        if (room == nullptr) room = schedule.values(1).data();
        sum.add(*new (std::exchange(room, nullptr))
                    Value(planner.value(*term.node, {"operand of ", "the sum"})),
                term.factor, Term::plain);
      }
    });
    if constexpr (AddsFirst) {
      const Value first = planner.value(*hana::front(terms).node, {});
      const Value total = sum.total();
      *next = schedule.temporary(dtype_of<T>, first.extents(), {"a sum of products"});
      add_sum<T>(schedule, *next, total, first);
    } else if (&sum.total() != next) {
      *next = sum.total();
    }
    ++next;
  }

  template <class X>
  LoopInputs<Rules, X> rooted_at(const X& x) const {
    return {planner.rooted_at(x), next, count, is_skipping};
  }
  template <std::size_t R, class X>
  const auto& rewrite(const X& x) const {
    return planner.template rewrite<R>(x);
  }
  template <class X>
  void meet() const {
    planner.template meet<X>();
  }
  void fired(std::string_view rule) const { planner.schedule().fired(rule); }

  Planner<Rules, Root> planner;
  Value* next;
  Index count;               // Of the nest's domain.
  bool is_skipping = false;  // Inside a part that is hoisted.
};

}  // namespace weft::detail::inline WEFT_ISA
