#pragma once

#include <cstddef>
#include <exception>
#include <map>
#include <mutex>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <weft/onnx/export/own_domains.hpp>
#include <weft/onnx/export/own_operators.hpp>
#include <weft/onnx/save.hpp>

// The importer's side of weft's two domains.
namespace weft::detail::inline WEFT_ISA::onnx {
namespace saving {

struct Loaders {
  static Loaders& instance() {
    static Loaders loaders;
    return loaders;
  }

  std::mutex mutex;
  std::map<std::string, Loader> by_name;
};

inline Arrays operands_of(const Call& call, std::size_t first, std::size_t last) {
  Arrays operands;
  for (std::size_t k = first; k < last; ++k) operands.push_back(call[k].array());
  return operands;
}

inline std::optional<OperatorEntry> custom_entry(const std::string& name) {
  Loaders& loaders = Loaders::instance();
  const std::lock_guard lock(loaders.mutex);
  const auto found = loaders.by_name.find(name);
  if (found == loaders.by_name.end()) return std::nullopt;
  const auto import = [load = found->second](const Call& call) {
    const Index after = call.attributes.integer("after");
    if (after < 0 || after > std::ssize(call.inputs)) fail("it has no ", after, " inputs to wait for");
    const std::size_t count = call.inputs.size() - static_cast<std::size_t>(after);
    const std::string& parameters = call.attributes.text("parameters");
    const Arrays operands = operands_of(call, 0, count);
    const Arrays earlier = operands_of(call, count, call.inputs.size());
    Arrays results;
    try {
      results = load(std::as_bytes(std::span(parameters)), operands, earlier);
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      std::throw_with_nested(Error(error.what()));
    }
    for (const Array& result : results) {
      if (graph::Handle::node(result)->shape_known) continue;
      // Only running tells this shape, so ask for real operands in the place of traced ones.
      for (const Array& operand : operands) {
        if (is_traced(operand)) values_of<double>(operand);
      }
    }
    return Values(results.begin(), results.end());
  };
  return OperatorEntry{any_count, "parameters after", import};
}

inline std::optional<OperatorEntry> own_entry(std::string_view name) {
  for (const OwnOperator& own : own_operators()) {
    if (own.name != name.substr(0, name.find(variant_mark))) continue;
    std::string attributes;
    for (const auto& [attribute, blank] : own.attributes_of(nullptr)) attributes += attribute + " ";
    const auto import = [&own](const Call& call) {
      return Values{Value(own.restore(call.attributes, operands_of(call, 0, own.operands)))};
    };
    return OperatorEntry{own.operands, attributes, import};
  }
  return std::nullopt;
}

}  // namespace saving

WEFT_COMPILED void register_loader(const std::string& name, Loader loader) {
  if (name.empty()) fail("add_loader: the name is empty");
  saving::Loaders& loaders = saving::Loaders::instance();
  const std::lock_guard lock(loaders.mutex);
  loaders.by_name[name] = std::move(loader);
}

WEFT_COMPILED std::optional<OperatorEntry> find_own_operator(const Node& node) {
  if (node.opset > own_version) {
    unsupported("version ", node.opset, " of domain ", node.domain,
                ", which a later release of weft wrote (this one reads up to version ", own_version,
                ")");
  }
  return node.domain == custom_domain ? saving::custom_entry(node.op) : saving::own_entry(node.op);
}

}  // namespace weft::detail::inline WEFT_ISA::onnx
