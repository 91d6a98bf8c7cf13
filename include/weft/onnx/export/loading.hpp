#pragma once

#include <cstddef>
#include <exception>
#include <map>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <weft/core/process_wide.hpp>
#include <weft/onnx/export/own_domains.hpp>
#include <weft/onnx/export/own_operators.hpp>
#include <weft/onnx/save.hpp>

// The importer's side of weft's two domains. A node's attributes are checked as the file is read,
// and its operands once their shapes are known.
namespace weft::detail::inline WEFT_ABI::onnx {
namespace saving {

struct Loaders {
  /// Empty if there is none.
  static OperatorLoader find(const std::string& name) {
    const ProcessWide<Loaders> loaders;
    const auto found = loaders->by_name.find(name);
    return found == loaders->by_name.end() ? OperatorLoader() : found->second;
  }

  std::map<std::string, OperatorLoader> by_name;
};

inline Arrays operands_of(const Call& call, std::size_t first, std::size_t last) {
  Arrays operands;
  for (std::size_t k = first; k < last; ++k) operands.push_back(call[k].array());
  return operands;
}

inline Values apply_loaded(const LoadedOperator& op, const Call& call, std::size_t count) {
  Arrays operands;
  for (std::size_t k = 0; k < count; ++k)
    operands.push_back(cast(call[k].array(), outer_type(info(call[k].type()))));
  const Arrays results = op(operands, operands_of(call, count, call.inputs.size()));
  for (const Array& result : results) {
    if (graph::Handle::node(result)->shape_known) continue;
    // Only running tells this shape, so ask for real operands in the place of traced ones.
    for (const OnnxValue& input : call.inputs) {
      if (is_traced(input.stored())) values_of<double>(input.stored());
    }
  }
  Values values;
  for (const Array& result : results) {
    const ElementType type = native_type(result.dtype());
    values.emplace_back(cast(result, info(type).carrier), type);
  }
  return values;
}

inline std::optional<OperatorEntry> custom_entry(const ModelNode& node) {
  const OperatorLoader load = Loaders::find(node.op);
  if (!load) return std::nullopt;
  const Index after = node.attributes.integer("after");
  if (after < 0 || after > std::ssize(node.inputs))
    fail("attribute after is ", after, ", but it has ", node.inputs.size(), " inputs");
  const auto import = [op = load(std::as_bytes(std::span(node.attributes.text("parameters")))),
                       count = node.inputs.size() - static_cast<std::size_t>(after)](
                          const Call& call) { return apply_loaded(op, call, count); };
  return OperatorEntry{any_count, "parameters after", import};
}

inline std::optional<OperatorEntry> own_entry(const ModelNode& node) {
  for (const OwnOperator& own : own_operators()) {
    if (own.name != node.op.substr(0, node.op.find(variant_mark))) continue;
    if (node.inputs.size() != own.operands)
      fail("it takes ", own.operands, " inputs, not ", node.inputs.size());
    if (node.outputs.size() != 1) fail("it has one output, not ", node.outputs.size());
    const auto import = [op = own.read(node.attributes)](const Call& call) {
      return Values{OnnxValue(op(operands_of(call, 0, call.inputs.size())), call[0].type())};
    };
    return OperatorEntry{own.operands, own.attribute_names(), import};
  }
  return std::nullopt;
}

}  // namespace saving

WEFT_COMPILED void register_loader(const std::string& name, OperatorLoader loader) {
  if (name.empty()) fail("add_loader: the name is empty");
  ProcessWide<saving::Loaders>()->by_name[name] = std::move(loader);
}

WEFT_COMPILED std::optional<OperatorEntry> find_own_operator(const ModelNode& node) {
  if (node.opset > own_version) {
    unsupported("version ", node.opset, " of domain ", node.domain,
                ", which a later release of weft wrote (this one reads up to version ", own_version,
                ")");
  }
  try {
    return node.domain == custom_domain ? saving::custom_entry(node) : saving::own_entry(node);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::throw_with_nested(Error(join(node.domain, ".", describe(node), ": ", error.what())));
  }
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
