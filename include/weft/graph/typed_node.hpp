#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/expr/run.hpp>
#include <weft/graph/custom.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::graph {

template <class F, class T, std::size_t... Ranks>
struct TypedNode {
  using Result = std::invoke_result_t<const F&, View<const T, Ranks>...>;
  using R = typename Result::value_type;
  static_assert(ArrayElement<R>, "weft: an Array holds integers under their <cstdint> names.");
  static constexpr std::string_view name = "typed_node";

  /// Building the expression over stand-ins gives its shape and computes nothing.
  std::vector<ArraySpec> infer(std::span<const ArraySpec> inputs) const {
    const T zero{};
    const auto stand_in = [&]<std::size_t N>(const ArraySpec& input) {
      if (input.dtype != dtype_for<T> || input.shape.size() != N) {
        fail("it takes ", dtype_name<T>(), " of rank ", N, ", not ", name_of(input.dtype),
             " of shape ", input.shape);
      }
      return view(&zero, to_shape<N>(input.shape), Shape<N>{});
    };
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) -> std::vector<ArraySpec> {
      return { {dtype_for<R>, f(stand_in.template operator()<Ranks>(inputs[Is])...).shape()} };
    }(std::make_index_sequence<sizeof...(Ranks)>{});
  }

  void run(std::span<const CustomInput> inputs, std::span<CustomOutput> outputs) const {
    [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      outputs[0].view<R, Result::rank>() = f(inputs[Is].template view<T, Ranks>()...);
    }(std::make_index_sequence<sizeof...(Ranks)>{});
  }

  [[no_unique_address]] F f;
};

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// One graph node that runs `f` on the typed tier, for Arrays of type T and of these ranks:
/// typed_node<float, 2, 1>([](auto x, auto b) { return tanh(x + b); }, x, b).
template <ArrayElement T, std::size_t... Ranks, std::copy_constructible F, Operand... Xs>
Array typed_node(F f, Xs&&... xs) {
  static_assert(sizeof...(Ranks) == sizeof...(Xs), "weft: typed_node takes one rank per operand.");
  return apply_custom(detail::graph::TypedNode<F, T, Ranks...>{std::move(f)},
                      {Array(std::forward<Xs>(xs))...})[0];
}

}  // namespace WEFT_ABI
}  // namespace weft
