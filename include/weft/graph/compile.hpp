#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/graph/call_argument.hpp>
#include <weft/graph/evaluate.hpp>
#include <weft/graph/from_typed.hpp>
#include <weft/graph/tracing.hpp>

namespace weft {

struct CompileOptions {
  /// How many traces, and how many plans, are kept. The least recently used goes first.
  std::size_t cache_size = 32;
};

namespace detail::inline WEFT_ABI::graph {

class PlanCache;

/// The way to a PlanCache, whose definition a user of weft::precompiled need not parse.
class CachedPlans {
 public:
  WEFT_COMPILED CachedPlans(const RuleChoice& choice, std::size_t capacity);

  /// With `profile`, also gives the plan with the time of each kernel.
  WEFT_COMPILED void run(std::span<const CallArgument> arguments, Tracer tracer,
                         FunctionRef<void(Array)> deliver, Plan* profile) const;
  WEFT_COMPILED Plan describe(std::span<const CallArgument> arguments, Tracer tracer) const;

 private:
  std::shared_ptr<PlanCache> cache_;
};

inline constexpr std::size_t most_named_arguments = 32;

template <class F, std::size_t... Is>
constexpr bool takes(std::index_sequence<Is...> /*arguments*/) {
  return std::is_invocable_v<F&, const Dependent<Array, decltype(Is)>&...>;
}

/// The first count from N up that F can be called with, or one above the limit.
template <class F, std::size_t N = 0>
constexpr std::size_t arity_of() {
  if constexpr (N > most_named_arguments || takes<F>(std::make_index_sequence<N>{})) {
    return N;
  } else {
    return arity_of<F, N + 1>();
  }
}

template <class R>
concept TupleOfArrays = requires { std::tuple_size<R>::value; };

template <class R>
Arrays flattened(const R& results) {
  if constexpr (std::same_as<R, Arrays>) {
    return results;
  } else if constexpr (TupleOfArrays<R>) {
    return std::apply([](const auto&... each) { return Arrays{Array(each)...}; }, results);
  } else {
    static_assert(
        std::same_as<R, Array>,
        "weft: a compiled function returns an Array, Arrays, or a pair or tuple of Array.");
    return {results};
  }
}

/// Fills in a result of type R, one Array at a time.
template <class R>
struct Collector {
  void add(Array next) {
    if constexpr (std::same_as<R, Arrays>) {
      results.push_back(std::move(next));
    } else if constexpr (TupleOfArrays<R>) {
      std::size_t position = 0;
      std::apply([&](auto&... each) { ((position++ == count ? void(each = next) : void()), ...); },
                 results);
    } else {
      results = std::move(next);
    }
    ++count;
  }

  R results{};
  std::size_t count = 0;
};

/// `offered` says that the caller has let go of the node.
inline CallArgument array_argument(NodePtr&& node, bool offered) {
  const Data& data = evaluated(node);
  if (offered && node.use_count() == 1) {
    const bool is_copy = withdraw_copy(*node);
    if (node.use_count() == 1 && data.storage.is_only_owner()) return {std::move(node), true};
    if (is_copy) {
      // The caller made a copy of a tensor, and cannot know that it shares its memory.
      const Lent values{data.address, data.layout, info_of(node->dtype).size, {}};
      Data own = *values.copied_bytes()->data();
      own.layout = data.layout;
      return {node->dtype, std::move(own), true};
    }
  }
  return {std::move(node), false};
}

template <class X>
CallArgument call_argument(X&& x) {
  if constexpr (std::same_as<X, Array>) {
    return array_argument(Handle::release(std::forward<X>(x)), true);
  } else if constexpr (AnyArray<X>) {
    return array_argument(Handle::node(x), false);
  } else {
    auto [dtype, data] = borrow(std::forward<X>(x));
    return {dtype, std::move(data), false};
  }
}

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// What `compile` returns. Copies share their plans, and may be called from several threads.
template <class F>
class Compiled {
 public:
  Compiled(F function, const detail::graph::RuleChoice& choice, const CompileOptions& options)
      : function_(std::make_shared<F>(std::move(function))), plans_(choice, options.cache_size) {}

  /// Runs at once and returns Arrays without history. Tensors and views are borrowed for the call.
  /// An Array passed with std::move is donated: if nothing else holds its memory, that may be
  /// reused, and is lost if the call throws. Inside another trace the function is simply inlined.
  template <OperandOrForeign... Xs>
  auto operator()(Xs&&... xs) const {
    if (detail::graph::trace_depth > 0)
      return inlined<sizeof...(Xs)>({Array(std::forward<Xs>(xs))...});
    return run<sizeof...(Xs)>(arguments_of(std::forward<Xs>(xs)...), nullptr);
  }

  /// The arguments as a list.
  template <std::same_as<Arrays> List>
  auto operator()(const List& list) const {
    if (detail::graph::trace_depth > 0) return inlined<fallback_count()>(list);
    return run<fallback_count()>(arguments_in(list), nullptr);
  }

  /// The plan that a call with such arguments follows.
  template <OperandOrForeign... Xs>
  Plan explain(Xs&&... xs) const {
    return plans_.describe(arguments_of(std::forward<Xs>(xs)...), tracer<sizeof...(Xs)>());
  }
  template <std::same_as<Arrays> List>
  Plan explain(const List& list) const {
    return plans_.describe(arguments_in(list), tracer<fallback_count()>());
  }

  /// Makes a call, and returns its plan with the time of each kernel.
  template <OperandOrForeign... Xs>
  Plan profile(const Xs&... xs) const {
    Plan plan;
    run<sizeof...(Xs)>(arguments_of(xs...), &plan);
    return plan;
  }
  template <std::same_as<Arrays> List>
  Plan profile(const List& list) const {
    Plan plan;
    run<fallback_count()>(arguments_in(list), &plan);
    return plan;
  }

 private:
  static constexpr std::size_t as_list = detail::graph::most_named_arguments + 1;

  /// How F is called when it cannot take the count given: with its own, or with one list.
  static constexpr std::size_t fallback_count() { return detail::graph::arity_of<F>(); }

  template <std::size_t N>
  static constexpr std::size_t count_for() {
    if constexpr (N < as_list && detail::graph::takes<F>(std::make_index_sequence<N>{})) {
      return N;
    } else {
      return fallback_count();
    }
  }

  template <std::size_t N>
  static void check_count(std::size_t given) {
    if (count_for<N>() != as_list && given != count_for<N>()) {
      detail::fail("compiled function: it takes ", count_for<N>(), " arguments, but ", given,
                   " were given");
    }
  }

  template <class... Xs>
  static std::array<detail::graph::CallArgument, sizeof...(Xs)> arguments_of(Xs&&... xs) {
    check_count<sizeof...(Xs)>(sizeof...(Xs));
    return {detail::graph::call_argument(std::forward<Xs>(xs))...};
  }

  static std::vector<detail::graph::CallArgument> arguments_in(const Arrays& list) {
    check_count<fallback_count()>(list.size());
    std::vector<detail::graph::CallArgument> arguments;
    arguments.reserve(list.size());
    for (const Array& array : list) arguments.push_back(detail::graph::call_argument(array));
    return arguments;
  }

  template <std::size_t N>
  auto call(const Arrays& list) const {
    check_count<N>(list.size());
    if constexpr (count_for<N>() == as_list) {
      static_assert(std::is_invocable_v<F&, const Arrays&>,
                    "weft: compile takes a function of Array arguments, or of one Arrays.");
      return (*function_)(list);
    } else {
      return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
        return (*function_)(list[Is]...);
      }(std::make_index_sequence<count_for<N>()>{});
    }
  }

  /// As in a trace of its own, each argument is a separate variable to a gradient inside F.
  template <std::size_t N>
  auto inlined(Arrays list) const {
    namespace graph = detail::graph;
    for (Array& x : list)
      x = graph::Handle::array(graph::view_node(detail::ops::Alias{}, graph::operand_node(x)));
    return call<N>(list);
  }

  template <std::size_t N>
  auto tracer() const {
    return [this](const Arrays& list) { return detail::graph::flattened(call<N>(list)); };
  }

  template <std::size_t N>
  auto run(std::span<const detail::graph::CallArgument> arguments, Plan* profile) const {
    detail::graph::Collector<decltype(call<N>({}))> collector;
    plans_.run(
        arguments, tracer<N>(), [&](Array next) { collector.add(std::move(next)); }, profile);
    return std::move(collector.results);
  }

  std::shared_ptr<F> function_;
  detail::graph::CachedPlans plans_;
};

/// Traces `function` once for each set of argument shapes and element types, and again when an
/// Array or a tensor that it captured requires it. Later calls allocate nothing but their results.
template <AnyRuleSet Rules, std::move_constructible F>
Compiled<F> compile(const Rules& rule_set, F function, const CompileOptions& options = {}) {
  return {std::move(function), detail::graph::RuleChoice(rule_set), options};
}
template <std::move_constructible F>
  requires(!AnyRuleSet<F>)
Compiled<F> compile(F function, const CompileOptions& options = {}) {
  return {std::move(function), detail::graph::standard_choice(), options};
}

}  // namespace WEFT_ABI
}  // namespace weft

#ifdef WEFT_DEFINE_PLANNER
#include <weft/graph/plan_cache.hpp>
#endif
