#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/expr/run.hpp>
#include <weft/ops/composing.hpp>

namespace weft::detail::inline WEFT_ABI {

template <>
struct Finder<TypedTier> {
  template <class Search, class X>
  static Tensor<std::int64_t, 1> find(const Search& search, const X& x) {
    using T = typename Search::Input;
    check_types<fault_if(Integer<T> && Inexact<typename X::value_type>, TypeFault::bad_indices)>();
    const Tensor<T, 1> input = held_as<T>(Search::name, x);
    const std::span<const T> values(input.begin(), input.end());
    Tensor<std::int64_t, 1> results(Uninitialized{}, {search.count(values)});
    search.write(values, std::span(results.begin(), results.end()));
    return results;
  }
};

}  // namespace weft::detail::inline WEFT_ABI
