#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weft/core/linkage.hpp>
#include <weft/onnx/interpreter.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

inline constexpr std::size_t any_count = std::numeric_limits<std::size_t>::max();

class Expansion;
/// Replaces a node by others while the model is read.
using Expander = std::function<void(Expansion&)>;

/// An operator, in all its versions. Loading refuses more inputs, and other attributes.
struct OperatorEntry {
  bool takes_attribute(std::string_view name) const {
    return attributes == "*" ||
           (name.find(' ') == std::string_view::npos &&
            (" " + attributes + " ").find(join(" ", name, " ")) != std::string::npos &&
            !name.empty());
  }

  std::size_t most_inputs;
  std::string attributes;  // Names between spaces, or "*" if `import` checks them itself.
  Importer import;
  Expander expand = {};  // In the place of `import`.
};

/// The operators of one domain.
class Table {
 public:
  void add(const char* name, std::size_t most_inputs, const char* attributes, Importer import) {
    entries.emplace(name, OperatorEntry{most_inputs, attributes, std::move(import)});
  }
  /// An operator with one output.
  void add(const char* name, std::size_t most_inputs, const char* attributes,
           OnnxValue (*import)(const Call&)) {
    add(name, most_inputs, attributes, [import](const Call& call) { return Values{import(call)}; });
  }
  void add(const char* name, std::size_t most_inputs, const char* attributes, Expander expand) {
    entries.emplace(name, OperatorEntry{most_inputs, attributes, {}, std::move(expand)});
  }

  std::map<std::string, OperatorEntry, std::less<>> entries;
};

/// Later versions of the standard domain may change what an operator means.
inline constexpr Index newest_opset = 29;

WEFT_COMPILED const Table& standard_operators();
/// Those of the domain com.microsoft.
WEFT_COMPILED const Table& contrib_operators();

/// The operator of a node of any domain, which has all but its `import` filled in.
WEFT_COMPILED std::optional<OperatorEntry> find_operator(const ModelNode& node);

// Each family is defined in the header of its name in operators/.
WEFT_COMPILED void add_activations(Table& table);
WEFT_COMPILED void add_arithmetic(Table& table);
WEFT_COMPILED void add_attention(Table& table);
WEFT_COMPILED void add_control_flow(Table& table);
WEFT_COMPILED void add_convolutions(Table& table);
WEFT_COMPILED void add_creation(Table& table);
WEFT_COMPILED void add_indexing(Table& table);
WEFT_COMPILED void add_losses(Table& table);
WEFT_COMPILED void add_math(Table& table);
WEFT_COMPILED void add_matrices(Table& table);
WEFT_COMPILED void add_normalization(Table& table);
WEFT_COMPILED void add_pooling(Table& table);
WEFT_COMPILED void add_products(Table& table);
WEFT_COMPILED void add_quantization(Table& table);
WEFT_COMPILED void add_random(Table& table);
WEFT_COMPILED void add_recurrent(Table& table);
WEFT_COMPILED void add_reductions(Table& table);
WEFT_COMPILED void add_resizing(Table& table);
WEFT_COMPILED void add_sampling(Table& table);
WEFT_COMPILED void add_selection(Table& table);
WEFT_COMPILED void add_sequences(Table& table);
WEFT_COMPILED void add_shapes(Table& table);
WEFT_COMPILED void add_signals(Table& table);
WEFT_COMPILED void add_slicing(Table& table);

// And these in contrib/.
WEFT_COMPILED void add_contrib_attention(Table& table);
WEFT_COMPILED void add_contrib_decoders(Table& table);
WEFT_COMPILED void add_contrib_fused(Table& table);
WEFT_COMPILED void add_contrib_quantized(Table& table);

}  // namespace weft::detail::inline WEFT_ABI::onnx
