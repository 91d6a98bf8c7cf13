#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <utility>
#include <vector>

#include <weft/onnx/table.hpp>

// The operators of ONNX Runtime's own domain become standard ones while a model is read. So the
// passes, the sharing of constants and the rules apply to them unchanged.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Writes the nodes that take the place of one.
class Expansion {
 public:
  using Ids = std::vector<ValueId>;
  using Settings = decltype(Attributes::all);

  /// `define` gives a new Id to a constant, or to an absent value that a node will compute.
  Expansion(const ModelNode& replaced, FunctionRef<ValueId(const OnnxValue&)> define,
            std::vector<ModelNode>& nodes)
      : node(replaced), attributes(replaced.attributes), define_(define), nodes_(nodes) {}

  bool has(std::size_t k) const { return node.input(k) != omitted; }
  ValueId operator[](std::size_t k) const {
    if (!has(k)) fail("input ", k + 1, " is missing");
    return node.input(k);
  }

  /// Those of the named attributes that the node has.
  Settings passed_on(std::initializer_list<const char*> names) const {
    Settings settings;
    for (const char* const name : names) {
      if (attributes.has(name)) settings.insert(*attributes.all.find(name));
    }
    return settings;
  }

  /// The first `count` outputs of a standard operator.
  Ids outputs(std::size_t count, const char* op, Ids inputs, Settings settings = {}) {
    return append(count, op, std::move(inputs), std::move(settings),
                  standard_operators().entries.at(op).import);
  }
  ValueId operator()(const char* op, Ids inputs, Settings settings = {}) {
    return outputs(1, op, std::move(inputs), std::move(settings))[0];
  }

  /// A standard operator on what `adapt` makes of the inputs, once their shapes are known.
  Ids adapted(std::size_t count, const char* op, Ids inputs, Settings settings,
              Values (*adapt)(const Call&)) {
    const auto import = [adapt, standard = standard_operators().entries.at(op).import](Call call) {
      call.inputs = adapt(call);
      return standard(call);
    };
    return append(count, op, std::move(inputs), std::move(settings), import);
  }

  /// A step that depends on shapes or types. It sees the node's attributes.
  ValueId computed(Ids inputs, const std::function<OnnxValue(const Call&)>& import) {
    return computed(1, std::move(inputs),
                    [import](const Call& call) { return Values{import(call)}; })[0];
  }
  /// The same with `count` results.
  Ids computed(std::size_t count, Ids inputs, Importer import) {
    return append(count, node.op.c_str(), std::move(inputs), attributes.all, std::move(import));
  }

  /// A number of the type of `like`.
  ValueId number(double value, ValueId like) {
    return (*this)("CastLike", {define_(OnnxValue(Array(value))), like});
  }

  /// `x` plus input `k`, if that is given.
  ValueId plus_input(ValueId x, std::size_t k) {
    return has(k) ? (*this)("Add", {x, node.input(k)}) : x;
  }

  /// The node's outputs. It must not name one that is `omitted` here.
  void give(const Ids& results) {
    for (std::size_t k = 0; k < node.outputs.size(); ++k) {
      if (node.outputs[k] == omitted) continue;
      if (k >= results.size() || results[k] == omitted) unsupported("its output ", k + 1);
      (*this)("Identity", {results[k]});
      nodes_.back().outputs = {node.outputs[k]};
    }
  }

  const ModelNode& node;
  const Attributes& attributes;

 private:
  /// The last in which an Attention mask only broadcasts.
  static constexpr Index opset = 23;

  Ids append(std::size_t count, const char* op, Ids inputs, Settings settings, Importer import) {
    Ids results(count);
    for (ValueId& id : results) id = define_({});
    nodes_.push_back({op,
                      "",
                      opset,
                      node.name,
                      std::move(inputs),
                      results,
                      {std::move(settings)},
                      std::move(import)});
    return results;
  }

  FunctionRef<ValueId(const OnnxValue&)> define_;
  std::vector<ModelNode>& nodes_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
