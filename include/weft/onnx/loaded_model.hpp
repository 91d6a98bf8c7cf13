#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <weft/graph/origin_set.hpp>
#include <weft/onnx/model.hpp>
#include <weft/onnx/narrow/rounded_argument.hpp>
#include <weft/onnx/passes/constants.hpp>
#include <weft/onnx/passes/narrow_weights.hpp>
#include <weft/onnx/passes/quantized.hpp>
#include <weft/onnx/passes/seeds.hpp>
#include <weft/onnx/passes/spelled_out.hpp>
#include <weft/onnx/passes/untrained.hpp>
#include <weft/onnx/reading/absent_weights.hpp>
#include <weft/onnx/reading/read.hpp>
#include <weft/onnx/segments/routes.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::onnx {

inline std::string absence_of(const ModelSource& source) {
  return join("the model's external data ", quote(source.absent_file), " does not exist");
}

/// The constants whose file is absent, and the results of such Constant nodes. Hoisting those turns
/// a 0-d one into a scalar, which no longer shows where it came from.
inline std::vector<ValueId> stand_ins_of(Document& document) {
  std::vector<ValueId> ids;
  for (ValueId id = 0; id < document.constants.size(); ++id) {
    if (is_stand_in(document.constants[id])) ids.push_back(id);
  }
  for_each_graph(document.main, [&](const Graph& graph) {
    for (const ModelNode& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes.all) {
        const auto* const tensor = std::get_if<OnnxValue>(&attribute);
        if (tensor == nullptr || !is_stand_in(*tensor)) continue;
        if (!node.is("Constant")) {
          fail(describe(node), ": it needs its attribute ", quote(name), ", but ",
               absence_of(*document.source));
        }
        if (node.output(0) != omitted) ids.push_back(node.output(0));
      }
    }
  });
  return ids;
}

/// `untrained` gets the names of the initializers that are no parameters, and `stand_ins` the
/// constants whose file is absent.
inline Document simplified(Document document, const OnnxOptions& options,
                           std::set<std::string>& untrained, std::vector<ValueId>& stand_ins) {
  if (!document.source->absent_file.empty()) stand_ins = stand_ins_of(document);
  hoist_constants(document);
  untrained = Untrained::names_in(document);
  fix_exponents(document);
  fix_absorbed_numbers(document, spelled::fuse);
  if (options.fold_batch_norm) fold_batch_norms(document);
  QuantizedRules(document).run();
  remove_dead_code(document);
  // The rest only copies weights into the order that a kernel reads.
  if (!document.source->absent_file.empty()) return document;
  pack_integer_weights(document);
  remove_dead_code(document);
  reorder_filters(document);
  transpose_half_weights(document);
  return document;
}

class LoadedModel {
 public:
  LoadedModel(Document document, const OnnxOptions& options)
      : document_(simplified(std::move(document), options, untrained_, stand_ins_)),
        generators_(seed_random_nodes(document_, options.seed)),
        signature_(document_),
        routes_(document_, options.cache_size) {
    for (const ModelPort& input : document_.inputs) inputs.push_back(input.declared);
    for (const ModelPort& output : document_.outputs) outputs.push_back(output.declared);
    for (const auto& [name, id] : document_.initializers) {
      const OnnxValue& weight = document_.constants[id];
      if (is_floating(weight.dtype())) weights.emplace(name, weight.array());
    }
    parameters = weights;
    for (const std::string& name : untrained_) parameters.erase(name);
    graph::Origins origins;
    graph::OriginSet set(origins);
    for (const auto& [name, array] : weights) {
      const graph::NodePtr node = graph::Handle::node(array);
      set.add(node, node->serial, true);
    }
    weight_origins_ = std::make_shared<const graph::OriginList>(std::move(set).list());
  }

  std::span<Generator> generators() { return generators_; }

  Arrays graph(const OnnxModel::Named& given, const OnnxGraphOptions& options) {
    if (!stand_ins_.empty()) check_that_stand_ins_suffice(given);
    std::optional<SharedConstants> unshared;
    Interpreter interpreter(
        document_.constants,
        options.on_node ? unshared.emplace(document_.constants) : routes_.shared_constants(),
        Purpose::any_values, options);
    // Gradients must find the public weights, of which some are views of the stored ones.
    // A marker keeps them from going around a cast that is still to be evaluated.
    const auto marked = [](const Array& x) {
      return before_widening(x) ? make(ops::Alias{}, x) : x;
    };
    for (const auto& [name, array] : weights) {
      const ValueId id = document_.initializers.at(name);
      const OnnxValue& weight = document_.constants[id];
      interpreter.set(id, weight.moved_in_order(marked(with_axes(array, weight.order()))));
    }
    for (const GivenArray& argument : signature_.bind(given)) {
      interpreter.set(argument.id, {RoundedArgument::apply(marked(argument.array), argument.type),
                                    argument.type});
    }
    Arrays results;
    for (const OnnxValue& result :
         interpreter.run(nodes_in(document_.main), document_.main.outputs))
      results.push_back(as_output(result, document_.outputs[results.size()]));
    return results;
  }

  std::vector<graph::NodePtr> run(const OnnxModel::Named& given, const Report& report = {}) {
    require_weights();
    return routes_.run(signature_.bind(given), report);
  }

  OnnxArrays named(const Arrays& results) const {
    OnnxArrays all;
    for (std::size_t k = 0; k < results.size(); ++k) all.emplace(outputs[k].name, results[k]);
    return all;
  }

  /// The results of a call, as values that may come from every input and every weight. Their plan
  /// cannot tell, since it holds some inputs as constants and the weights in other forms.
  Arrays with_origins(std::span<const graph::NodePtr> leaves, const OnnxModel::Named& given) const {
    std::array<graph::Origins, 2> origins;  // By whether a gradient could pass.
    Arrays results;
    for (const graph::NodePtr& leaf : leaves) {
      const bool passes = graph::carries_gradient(*leaf);
      graph::Origins& own = origins[passes ? 1 : 0];
      if (!own.is_known) find_origins(own, given, passes);
      results.push_back(array_over(leaf->dtype, *leaf->data(), own));
    }
    return results;
  }

  ModelSource& source() const { return *document_.source; }

  void require_weights() const {
    if (!source().absent_file.empty()) fail(absence_of(source()));
  }

  std::vector<OnnxPort> inputs;
  std::vector<OnnxPort> outputs;
  OnnxArrays weights;
  OnnxArrays parameters;

 private:
  /// No shape or branch may follow from made-up values. With traced ones in their place, an
  /// operator that would read them says so.
  void check_that_stand_ins_suffice(const OnnxModel::Named& given) const {
    SharedConstants unshared(document_.constants);
    Interpreter interpreter(document_.constants, unshared);
    std::set<graph::NodePtr> unknown;
    for (const ValueId id : stand_ins_) {
      const OnnxValue& weight = document_.constants[id];
      if (!weight.is_tensor()) continue;  // A pass has dropped it.
      const graph::NodePtr traced = graph::parameter(weight.dtype(), weight.stored().shape());
      unknown.insert(traced);
      interpreter.set(id, weight.moved_in_order(graph::Handle::array(traced)));
    }
    for (const GivenArray& argument : signature_.bind(given))
      interpreter.set(argument.id,
                      {RoundedArgument::apply(argument.array, argument.type), argument.type});
    try {
      interpreter.run(nodes_in(document_.main), document_.main.outputs);
    } catch (const ValuesNeeded& needed) {
      const auto is_unknown = [&](const graph::NodePtr& node) { return unknown.contains(node); };
      if (std::ranges::none_of(needed.parameters, is_unknown)) throw;
      const std::string_view message = needed.what();  // It starts with the nodes' names.
      fail(message.substr(0, message.rfind(": ")), ": it needs the values of weights, but ",
           absence_of(source()));
    }
  }

  void find_origins(graph::Origins& origins, const OnnxModel::Named& given, bool passes) const {
    graph::OriginSet set(origins, weight_origins_);
    for (const auto& [name, input] : given) {
      const graph::NodePtr node = graph::Handle::node(input);
      set.add(node, node->serial, passes);
      graph::add_origin(set, holder_of(node), passes);
    }
    set.finish(false);
  }

  std::set<std::string> untrained_;
  std::vector<ValueId> stand_ins_;
  Document document_;
  std::vector<Generator> generators_;
  ModelSignature signature_;
  Routes routes_;
  std::shared_ptr<const graph::OriginList> weight_origins_;
};

}  // namespace detail::inline WEFT_ABI::onnx

inline namespace WEFT_ABI {

WEFT_COMPILED const Array& OnnxArrays::at(const std::string& name) const {
  if (const auto found = find(name); found != end()) return found->second;
  std::vector<std::string> names;
  for (const auto& entry : *this) names.push_back(entry.first);
  throw std::out_of_range(detail::join("at: the model gave nothing named ",
                                       detail::onnx::quote(name),
                                       detail::onnx::listing("; it gave ", names)));
}

WEFT_COMPILED Array& OnnxArrays::at(const std::string& name) {
  return const_cast<Array&>(std::as_const(*this).at(name));
}

WEFT_COMPILED const std::vector<OnnxPort>& OnnxModel::inputs() const { return loaded_->inputs; }
WEFT_COMPILED const std::vector<OnnxPort>& OnnxModel::outputs() const { return loaded_->outputs; }
WEFT_COMPILED const OnnxArrays& OnnxModel::weights() const { return loaded_->weights; }
WEFT_COMPILED const OnnxArrays& OnnxModel::parameters() const { return loaded_->parameters; }
WEFT_COMPILED void OnnxModel::require_weights() const { loaded_->require_weights(); }
WEFT_COMPILED std::span<Generator> OnnxModel::generators() const { return loaded_->generators(); }

WEFT_COMPILED OnnxArrays OnnxModel::graph(const Named& inputs,
                                          const OnnxGraphOptions& options) const {
  return loaded_->named(loaded_->graph(inputs, options));
}

WEFT_COMPILED OnnxArrays OnnxModel::operator()(const Named& inputs) const {
  require_weights();
  if (detail::graph::trace_depth > 0) return graph(inputs);
  return loaded_->named(loaded_->with_origins(loaded_->run(inputs), inputs));
}

WEFT_COMPILED Plan OnnxModel::explain(const Named& inputs) const {
  Plan plan;
  loaded_->run(inputs, {.plan = &plan, .runs = false});
  for (Plan::Kernel& kernel : plan.kernels) kernel.seconds.reset();
  return plan;
}

WEFT_COMPILED Plan OnnxModel::profile(const Named& inputs) const {
  Plan plan;
  loaded_->run(inputs, {.plan = &plan});
  return plan;
}

WEFT_COMPILED void OnnxModel::save(const std::filesystem::path& path, const Named& weights) const {
  require_weights();
  write_back(loaded_->source(), this->weights(), weights, path);
}

WEFT_COMPILED OnnxModel load_onnx(const std::filesystem::path& path, const OnnxOptions& options) {
  namespace onnx = detail::onnx;
  try {
    return OnnxModel(std::make_shared<onnx::LoadedModel>(
        onnx::read_document(path, options.allow_absent_weights), options));
  } catch (const Error& error) {
    throw Error(detail::join("load_onnx: ", path.native(), ": ", error.what()));
  }
}

WEFT_COMPILED OnnxModel parse_onnx(std::span<const std::byte> bytes, const OnnxOptions& options) {
  namespace onnx = detail::onnx;
  try {
    onnx::Document document = onnx::read_document(bytes);
    if (options.keep_bytes) document.source->bytes.assign(bytes.begin(), bytes.end());
    return OnnxModel(std::make_shared<onnx::LoadedModel>(std::move(document), options));
  } catch (const Error& error) {
    throw Error(detail::join("parse_onnx: ", error.what()));
  }
}

}  // namespace WEFT_ABI
}  // namespace weft
