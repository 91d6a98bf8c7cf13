#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include <weft/core/process_wide.hpp>
#include <weft/onnx/export/spellings/custom.hpp>
#include <weft/onnx/export/spellings/indexing.hpp>
#include <weft/onnx/export/spellings/integers.hpp>
#include <weft/onnx/export/spellings/maps.hpp>
#include <weft/onnx/export/spellings/products.hpp>
#include <weft/onnx/export/spellings/reductions.hpp>
#include <weft/onnx/export/spellings/searches.hpp>
#include <weft/onnx/export/spellings/views.hpp>
#include <weft/onnx/export/spellings/windows.hpp>

namespace weft::detail::inline WEFT_ABI::onnx::saving {

/// It is given no empty result, and no empty operand unless the operation joins or pads.
using Spelling = Array (*)(const graph::Operator&, const Application&);

template <class T>
Array spell(const graph::ScalarOf<T>& scalar, const Application& /*a*/) {
  return literal(stored_scalar(scalar.value));
}

template <template <class> class Op, class... Ts>
constexpr auto for_each_of(ElementList<Ts...> /*types*/) {
  return graph::taking<1, Op<Ts>...>;
}

template <template <class> class Op>
inline constexpr auto for_each_dtype = for_each_of<Op>(ArrayTypes{});

template <class... Ops, std::size_t... Arity>
std::unordered_map<const void*, Spelling> spellings_of(
    graph::SignatureList<graph::Signature<Ops, Arity>...> /*list*/) {
  return {{&type_key<Ops>, [](const graph::Operator& op, const Application& a) {
             return spell(op.as<Ops>(), a);
           }}...};
}

/// Null for a user's operation and for `unsaved_maps`. Any other without a spelling does not
/// compile.
inline Spelling find_spelling(const graph::Operator& op) {
  static const auto& table = lasting(spellings_of(
      graph::saved_maps + graph::built_in_kernels + for_each_dtype<graph::ScalarOf> +
      for_each_dtype<ops::Cast> + for_each_dtype<ops::OneHot> +
      graph::taking<1, ops::Transpose, ops::BroadcastTo, ops::AsStrided, ops::StopGradient,
                    ops::After, graph::Pin, ops::Join<true>, ops::Join<false>, OutputOf<CheckRange>,
                    OutputOf<ScatterReduce>, OutputOf<graph::StackPointers>>));
  if (const auto found = table.find(op.type); found != table.end()) return found->second;
  return op.is_plain_view ? spell_view : nullptr;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
