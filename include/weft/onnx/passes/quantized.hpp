#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <weft/onnx/contrib/expansion.hpp>
#include <weft/onnx/narrow/packing.hpp>
#include <weft/onnx/operators/convolve.hpp>
#include <weft/onnx/passes/dataflow.hpp>

// A quantizer leaves products in floats, and puts DequantizeLinear before them and QuantizeLinear
// after. These rules make them products of the stored levels.
namespace weft::detail::inline WEFT_ABI::onnx {

/// A Conv of images, bytes, scales, zero points and a bias, as `with_narrow_filters` writes it.
inline OnnxValue import_narrow_conv(const Call& call) {
  const OnnxValue& x = call[0];
  check_same_type(x, call[2]);
  const Attributes& given = call.attributes;
  const Dims shape = to_shape(given.integers(packed_shape));
  const Index block = given.integer("block_size");
  const auto by_filters = [&](const OnnxValue& each) {
    if (block == 0 || each.rank() == 0) return reshape(each.array(), {1, -1});
    return as_matrix(each.in_order(filter_order(shape.size())), shape.size() - 1);
  };
  const Array scales = by_filters(call[2]);
  const Dims all{scales.shape()[0], shape[0]};
  const Slides slides = convolution_slides(x.shape(), shape, given);
  const Dims order = channels_last(x.rank());
  const Array images = convolve_narrow(
      x.in_order(order),
      {call[1].array(), spread_to(scales, all), spread_to(by_filters(call[3]), all)},
      given.integer("bits"), block, slides, given.integer("group", 1));
  if (call.has(4)) check_same_type(x, call[4]);
  return {call.has(4) ? with_bias(images, call[4]) : images, x.type(), order};
}

class QuantizedRules {
 public:
  explicit QuantizedRules(Document& document) : document_(document), flow_(document) {
    for (const ModelNode* const node : flow_.nodes) {
      if (node->is("QuantizeLinear") && flow_.uses(node->input(0)) == 1)
        quantizers_[node->input(0)] = node;
    }
  }

  QuantizedRules(const QuantizedRules&) = delete;
  QuantizedRules& operator=(const QuantizedRules&) = delete;
  ~QuantizedRules() = default;

  void run() {
    std::map<const ModelNode*, std::vector<ModelNode>> replacements;
    for_each_graph(document_.main, [&](Graph& graph) {
      graph_ = &graph;
      for (const ModelNode& node : graph.nodes) {
        const ModelNode* replaced = &node;
        std::vector<ModelNode> nodes;
        if (const std::optional<Product> product = product_at(node)) {
          replaced = has_integer_operands(*product) ? with_integers(*product, nodes)
                     : node.is("Conv")              ? with_narrow_filters(*product, nodes)
                                                    : with_narrow_weights(*product, nodes);
        }
        if (node.is("Gather") && node.outputs.size() == 1) with_rows_dequantized(node, nodes);
        if (!nodes.empty()) replacements[replaced] = std::move(nodes);
      }
    });
    document_.constants.insert(document_.constants.end(), added_.begin(), added_.end());
    for_each_graph(document_.main, [&](Graph& graph) {
      std::vector<ModelNode> nodes;
      for (ModelNode& node : graph.nodes) {
        const auto found = replacements.find(&node);
        if (found == replacements.end()) {
          nodes.push_back(std::move(node));
        } else {
          std::ranges::move(found->second, std::back_inserter(nodes));
        }
      }
      graph.nodes = std::move(nodes);
    });
  }

 private:
  /// A Conv, a MatMul or a plain Gemm, whose weights are dequantized constants.
  struct Product {
    const ModelNode* node;
    const ModelNode* dequantizer;
    OnnxValue weights;
    std::size_t column_axis;

    Index columns() const { return weights.shape()[column_axis]; }
    Index depth() const { return weights.size() / columns(); }
    bool transposes() const { return !node->is("Conv") && column_axis == 0; }
  };

  /// A subgraph would have to capture the inputs of a node outside it.
  bool is_here(const ModelNode* node) const {
    const ModelNode* const first = graph_->nodes.data();
    return !std::less{}(node, first) && std::less{}(node, first + graph_->nodes.size());
  }

  /// Whether a QuantizeLinear or a DequantizeLinear works in float32, with constant parameters.
  bool is_plain(const ModelNode* node) const {
    if (node == nullptr || !is_here(node) || node->attributes.has("precision")) return false;
    const OnnxValue *scale = flow_.constant(node->input(1)), *zero = flow_.constant(node->input(2));
    if (scale == nullptr || scale->type() != ElementType::float32) return false;
    if (node->input(2) != omitted && (zero == nullptr || zero->size() != scale->size()))
      return false;
    return node->attributes.integer("output_dtype", 0) == 0;
  }

  /// Products and quotients of two such scales are far from the ends of float32.
  bool has_moderate_scales(const ModelNode& node) const {
    return std::ranges::all_of(flow_.constant(node.input(1))->reals(),
                               [](double scale) { return scale > 1e-12 && scale < 1e12; });
  }

  bool is_per_tensor_in_bytes(const ModelNode* node) const {
    const OnnxValue* const zero = is_plain(node) ? flow_.constant(node->input(2)) : nullptr;
    return zero != nullptr && zero->size() == 1 && is_byte(zero->type()) &&
           has_moderate_scales(*node);
  }

  static bool is_along(const Product& product, std::size_t axis) {
    const auto rank = static_cast<Index>(product.weights.rank());
    const Index given = product.dequantizer->attributes.integer("axis", 1);
    return (given < 0 ? given + rank : given) == static_cast<Index>(axis);
  }

  bool is_per_column(const Product& product) const {
    const OnnxValue& scale = *flow_.constant(product.dequantizer->input(1));
    return scale.size() == 1 ||
           (product.dequantizer->attributes.integer("block_size", 0) == 0 &&
            is_along(product, product.column_axis) && scale.shape() == Dims{product.columns()});
  }

  std::optional<Product> product_at(const ModelNode& node) const {
    const Attributes& attributes = node.attributes;
    const bool is_gemm = node.is("Gemm") && attributes.integer("transA", 0) == 0 &&
                         attributes.real("alpha", 1) == 1 && attributes.real("beta", 1) == 1;
    if ((!is_gemm && !node.is("MatMul") && !node.is("Conv")) || node.input(0) == omitted ||
        node.output(0) == omitted || node.outputs.size() > 1) {
      return std::nullopt;
    }
    const ModelNode* const dequantizer = flow_.producer(node.input(1), "DequantizeLinear");
    const OnnxValue* const weights =
        is_plain(dequantizer) ? flow_.constant(dequantizer->input(0)) : nullptr;
    if (weights == nullptr || weights->size() == 0 || !info(weights->type()).is_integer() ||
        (node.is("Conv") ? weights->rank() < 3 : weights->rank() != 2)) {
      return std::nullopt;
    }
    const OnnxValue* const zero = flow_.constant(dequantizer->input(2));
    if (zero != nullptr && zero->type() != weights->type()) return std::nullopt;
    const bool by_rows = node.is("Conv") || attributes.integer("transB", 0) != 0;
    return Product{&node, dequantizer, *weights, by_rows ? 0U : 1U};
  }

  /// The shape of a bias that is a constant, or a dequantized one.
  std::optional<Dims> bias_shape(const ModelNode& node) const {
    const ModelNode* const dequantizer = flow_.producer(node.input(2), "DequantizeLinear");
    const OnnxValue* const bias =
        flow_.constant(dequantizer != nullptr ? dequantizer->input(0) : node.input(2));
    return bias != nullptr ? std::optional(bias->shape()) : std::nullopt;
  }
  bool has_bias_per_column(const Product& product) const {
    return product.node->input(2) == omitted ||
           bias_shape(*product.node) == Dims{product.columns()};
  }

  bool has_integer_operands(const Product& product) const {
    constexpr Index deepest = INT32_MAX / (255 * 255);  // Whose sums cannot wrap.
    return is_per_tensor_in_bytes(flow_.producer(product.node->input(0), "DequantizeLinear")) &&
           is_byte(product.weights.type()) && is_per_column(product) &&
           has_moderate_scales(*product.dequantizer) && has_bias_per_column(product) &&
           product.depth() <= deepest;
  }

  /// Gives the node whose place `nodes` take.
  const ModelNode* with_integers(const Product& product, std::vector<ModelNode>& nodes) {
    const ModelNode &node = *product.node, &x = *flow_.producer(node.input(0), "DequantizeLinear");
    const ModelNode& w = *product.dequantizer;
    const auto found = quantizers_.find(node.output(0));
    const bool requantizes = found != quantizers_.end() && is_per_tensor_in_bytes(found->second);
    const ModelNode& last = requantizes ? *found->second : node;
    ModelNode named = last;
    named.name = node.name;
    Expansion e(named, define_, nodes);
    const auto shaped = [&](ValueId id, const Integers& shape) {
      return e("Reshape", {id, define_(OnnxValue(array_of(shape)))});
    };
    const bool convolves = node.is("Conv");
    const Expansion::Settings settings = convolves ? node.attributes.all : Expansion::Settings{};
    const ValueId weights = product.transposes() ? e("Transpose", {w.input(0)}) : w.input(0);
    const ValueId unit = shaped(e("Mul", {x.input(1), w.input(1)}), {-1});
    ValueId bias = node.input(2);
    if (requantizes) {
      // Quantizers give the bias that same unit, and it then stays a whole number.
      const ModelNode* const b = flow_.producer(bias, "DequantizeLinear");
      if (is_plain(b) && is_per_column({&node, b, *flow_.constant(b->input(0)), 0})) {
        ValueId levels = e("CastLike", {b->input(0), unit});
        if (b->input(2) != omitted) levels = e("Sub", {levels, e("CastLike", {b->input(2), unit})});
        bias = e("Mul", {levels, e("Div", {shaped(b->input(1), {-1}), unit})});
      } else if (bias != omitted) {
        bias = e("Div", {bias, unit});
      }
      e.give({e(convolves ? "QLinearConv" : "QLinearMatMul",
                {x.input(0), x.input(1), x.input(2), weights, w.input(1), w.input(2), last.input(1),
                 last.input(2), bias},
                settings)});
      return &last;
    }
    Integers along_columns(convolves ? product.weights.rank() - 1 : 1, 1);
    along_columns[0] = -1;
    const ValueId sums = e(convolves ? "ConvInteger" : "MatMulInteger",
                           {x.input(0), weights, x.input(2), w.input(2)}, settings);
    const ValueId real = e("Mul", {e("CastLike", {sums, unit}), shaped(unit, along_columns)});
    e.give({bias == omitted ? real : e("Add", {real, shaped(bias, along_columns)})});
    return &last;
  }

  /// The weights as unsigned fields of bytes, with shape (columns, blocks, bytes of a block).
  static Array in_blocks(const Product& product, Index block) {
    const TypeInfo& type = info(product.weights.type());
    const Index per_byte = 8 / type.bits, blocks = ceil_div(product.depth(), block);
    const std::size_t rank = product.weights.rank();
    const Array stored = product.node->is("Conv")
                             ? as_matrix(product.weights.in_order(filter_order(rank)), rank - 1)
                             : product.weights.array();
    const Array levels = cast<std::uint8_t>(before_widening(stored).value_or(stored));
    const Array columns = padded_along(product.transposes() ? levels : transpose(levels), 1, 0,
                                       blocks * block - product.depth());
    const Array fields = reshape(columns, {product.columns(), blocks, block / per_byte, per_byte});
    Array bytes = full({}, 0, DType::uint8);
    for (Index k = 0; k < per_byte; ++k) {
      const Array field = (pick(fields, 3, k) + -type.lowest()) & ((1 << type.bits) - 1);
      bytes = bytes | left_shift(field, k * type.bits);
    }
    return bytes;
  }

  /// The zero points of the levels that `in_blocks` gives, in the type of the scales.
  static ValueId unsigned_zeros(Expansion& e, const Product& product) {
    const ModelNode& w = *product.dequantizer;
    const ValueId shift =
        e.number(static_cast<double>(-info(product.weights.type()).lowest()), w.input(1));
    return w.input(2) == omitted ? shift
                                 : e("Add", {e("CastLike", {w.input(2), w.input(1)}), shift});
  }

  /// At once, so that two copies of all the weights never exist.
  void free_levels(const ModelNode& dequantizer) {
    if (flow_.uses(dequantizer.input(0)) == 1 && flow_.uses(dequantizer.output(0)) == 1)
      *flow_.constant(dequantizer.input(0)) = {};
  }

  /// Where only the filters are quantized, they become those of a NarrowConvolution.
  const ModelNode* with_narrow_filters(const Product& product, std::vector<ModelNode>& nodes) {
    const ModelNode &node = *product.node, &w = *product.dequantizer;
    const Index bits = info(product.weights.type()).bits;
    const Dims shape = product.weights.shape();
    const bool is_whole = is_per_column(product);
    const Index block = is_whole ? 0 : w.attributes.integer("block_size", 0);
    if (bits > 8) return &node;
    if (!is_whole) {
      if (block < 1 || block > shape[1] || !is_along(product, 1)) return &node;
      Dims wanted = shape;
      wanted[1] = ceil_div(shape[1], block);
      const OnnxValue* const zero = flow_.constant(w.input(2));
      if (flow_.constant(w.input(1))->shape() != wanted ||
          (zero != nullptr && zero->shape() != wanted))
        return &node;
    }

    const auto [bytes, is_new] = blockwise_.try_emplace({&w, product.column_axis});
    if (is_new) {
      const Array columns = in_blocks(product, round_up(product.depth(), 8 / bits));
      bytes->second = define_(OnnxValue(eval(transpose(as_matrix(columns, 1)))));
    }
    ModelNode described = node;
    described.attributes.all[packed_shape] = Integers(shape.begin(), shape.end());
    described.attributes.all["bits"] = bits;
    described.attributes.all["block_size"] = block;
    Expansion e(described, define_, nodes);
    e.give({e.computed(
        {node.input(0), bytes->second, w.input(1), unsigned_zeros(e, product), node.input(2)},
        import_narrow_conv)});
    free_levels(w);
    return &node;
  }

  /// Where only the weights are quantized, they become those of a MatMulNBits.
  const ModelNode* with_narrow_weights(const Product& product, std::vector<ModelNode>& nodes) {
    const ModelNode &node = *product.node, &w = *product.dequantizer;
    const TypeInfo& type = info(product.weights.type());
    const Index depth = product.depth(), columns = product.columns();
    if (type.bits > 8 || !has_bias_per_column(product)) return &node;
    const Index per_byte = 8 / type.bits;
    const bool is_whole = is_per_column(product);
    const Index block =
        is_whole ? round_up(depth, per_byte) : w.attributes.integer("block_size", 0);
    if (block < 1 || block > round_up(depth, per_byte) || block % per_byte != 0) return &node;
    const Index blocks = ceil_div(depth, block);
    const Dims wanted = product.transposes() ? Dims{columns, blocks} : Dims{blocks, columns};
    if (!is_whole && (!is_along(product, 1 - product.column_axis) ||
                      flow_.constant(w.input(1))->shape() != wanted))
      return &node;

    const auto [bytes, is_new] = blockwise_.try_emplace({&w, product.column_axis});
    if (is_new) bytes->second = define_(OnnxValue(eval(in_blocks(product, block))));
    Expansion e(node, define_, nodes);
    const auto per_block = [&](ValueId id) {
      if (!is_whole) return product.transposes() ? id : e("Transpose", {id});
      return e("Expand", {e("Reshape", {id, define_(OnnxValue(array_of(Integers{-1, 1})))}),
                          define_(OnnxValue(array_of(Integers{columns, 1})))});
    };
    ValueId zeros = unsigned_zeros(e, product);
    if (w.input(2) != omitted) zeros = per_block(zeros);
    ModelNode blockwise{
        "MatMulNBits",
        "",
        1,
        node.name,
        {node.input(0), bytes->second, per_block(w.input(1)), zeros, omitted, node.input(2)},
        node.outputs,
        {{{"K", depth}, {"N", columns}, {"bits", Index{type.bits}}, {"block_size", block}}},
        {}};
    Expansion inner(blockwise, define_, nodes);
    contrib_operators().entries.at("MatMulNBits").expand(inner);
    free_levels(w);
    return &node;
  }

  /// Dequantizes what is taken from a table, and not the table.
  void with_rows_dequantized(const ModelNode& node, std::vector<ModelNode>& nodes) {
    const ModelNode* const table = flow_.producer(node.input(0), "DequantizeLinear");
    if (!is_plain(table) || flow_.constant(table->input(0)) == nullptr ||
        flow_.constant(table->input(1))->size() != 1)
      return;
    Expansion e(node, define_, nodes);
    const ValueId rows = e("Gather", {table->input(0), node.input(1)}, node.attributes.all);
    e.give({e("DequantizeLinear", {rows, table->input(1), table->input(2)})});
  }

  Document& document_;
  ValueUses flow_;
  const Graph* graph_ = nullptr;
  std::map<ValueId, const ModelNode*> quantizers_;  // Of the values that nothing else reads.
  std::map<std::pair<const ModelNode*, std::size_t>, ValueId>
      blockwise_;  // By dequantizer and axis.
  Values added_;   // Constants, which join the document's once nothing points at those.
  std::function<ValueId(const OnnxValue&)> define_ = [this](const OnnxValue& value) {
    added_.push_back(value);
    return document_.constants.size() + added_.size() - 1;
  };
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
