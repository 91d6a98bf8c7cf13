#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <weft/graph/creation.hpp>
#include <weft/graph/custom.hpp>
#include <weft/ops/composing.hpp>

namespace weft::detail::inline WEFT_ABI {
namespace graph {

template <class Search>
struct SearchOperator {
  static constexpr std::string_view name = Search::name;

  std::vector<ArraySpec> infer(std::span<const ArraySpec> /*inputs*/) const {
    return {{.dtype = DType::int64, .shape = {0}, .shape_known = false}};
  }
  void run(std::span<const CustomInput> inputs, std::span<CustomOutput> outputs) const {
    const auto values = inputs[0].span<typename Search::Input>();
    outputs[0].resize({search.count(values)});
    search.write(values, outputs[0].span<std::int64_t>());
  }

  Search search;
};

}  // namespace graph

template <>
struct Finder<GraphTier> {
  template <class Search>
  static Array find(const Search& search, const Array& x) {
    using T = typename Search::Input;
    if (Integer<T> && is_inexact(x.dtype()))
      fail(Search::name, ": it takes integers, not ", name_of(x.dtype()));
    return apply_custom(graph::SearchOperator<Search>{search}, {cast(x, dtype_for<T>)})[0];
  }
};

}  // namespace weft::detail::inline WEFT_ABI
