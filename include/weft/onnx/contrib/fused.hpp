#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <weft/onnx/contrib/expansion.hpp>

// What ONNX Runtime's optimizer makes of activations, products and normalizations.
namespace weft::detail::inline WEFT_ABI::onnx {

inline ValueId scaled_by_alpha(Expansion& e, ValueId x) {
  const double alpha = e.attributes.real("alpha", 1);
  return alpha == 1 ? x : e("Mul", {x, e.number(alpha, x)});
}

/// The attribute "activation", with its alpha and beta, or the bounds of Clip.
inline ValueId activated(Expansion& e, ValueId x, const Reals& parameters) {
  if (!e.attributes.has("activation")) return x;
  const std::string op(e.attributes.choice(
      "activation", {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "HardSwish", "Elu",
                     "Softplus", "Softsign", "ThresholdedRelu", "Clip"}));
  if (op == "Clip") {
    if (parameters.size() != 2) fail("Clip needs two bounds");
    return e("Clip", {x, e.number(parameters[0], x), e.number(parameters[1], x)});
  }
  Expansion::Settings settings;
  if (!parameters.empty()) settings["alpha"] = parameters[0];
  if (parameters.size() > 1) settings["beta"] = parameters[1];
  return e(op.c_str(), {x}, settings);
}

inline void expand_fused_conv(Expansion& e) {
  const ValueId y =
      e("Conv", {e[0], e[1], e.node.input(2)},
        e.passed_on({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  e.give({activated(e, e.plus_input(y, 3), e.attributes.reals("activation_params"))});
}

inline void expand_fused_gemm(Expansion& e) {
  Reals parameters;
  for (const char* const name : {"activation_alpha", "activation_beta"}) {
    if (!e.attributes.has(name)) break;
    parameters.push_back(e.attributes.real(name));
  }
  const ValueId y =
      e("Gemm", {e[0], e[1], e.node.input(2)}, e.passed_on({"alpha", "beta", "transA", "transB"}));
  e.give({activated(e, y, parameters)});
}

inline void expand_fused_matmul(Expansion& e) {
  const auto operand = [&](ValueId id, const std::string& letter) {
    return e.computed({id}, [letter](const Call& call) {
      Array x = call[0].array();
      if (x.rank() > 2 && call.attributes.flag("transBatch" + letter)) x = move_axis(x, 0, -2);
      if (x.rank() > 1 && call.attributes.flag("trans" + letter)) x = move_axis(x, -1, -2);
      return call[0].moved(x);
    });
  };
  e.give({scaled_by_alpha(e, e("MatMul", {operand(e[0], "A"), operand(e[1], "B")}))});
}

inline Expansion::Settings small_epsilon(const Expansion& e) {
  return {{"epsilon", e.attributes.real("epsilon", 1e-12F)}};
}

inline void expand_skip_norm(Expansion& e) {
  const ValueId total = e.plus_input(e("Add", {e[0], e[1]}), 4);
  const Expansion::Ids y =
      e.outputs(3, "LayerNormalization", {total, e[2], e.node.input(3)}, small_epsilon(e));
  e.give({y[0], y[1], y[2], total});
}

inline void expand_skip_rms_norm(Expansion& e) {
  const ValueId total = e.plus_input(e("Add", {e[0], e[1]}), 3);
  e.give({e("RMSNormalization", {total, e[2]}, small_epsilon(e)), omitted, omitted, total});
}

/// `real(k, x)` gives the values of what was taken from input `k`.
inline void embed_and_normalize(Expansion& e, ValueId places,
                                FunctionRef<ValueId(std::size_t, ValueId)> real) {
  if (places == omitted)
    places = e.computed({e[0]}, [](const Call& call) {
      return OnnxValue(positions(extent_along(call[0].array(), 1)));
    });
  const auto rows = [&](std::size_t k, ValueId indices) {
    return real(k, e("Gather", {e[k], indices}));
  };
  ValueId total = e("Add", {rows(2, e[0]), rows(3, places)});
  if (e.has(1)) total = e("Add", {total, rows(4, e[1])});
  const ValueId lengths = e.computed({e[0], e.node.input(7)}, [](const Call& call) {
    if (!call.has(1)) return OnnxValue(full({extent_along(call[0].array(), 0)}, 0, DType::int32));
    return OnnxValue(cast<std::int32_t>(sum(call[1].array() == 1, 1)));
  });
  e.give({e("LayerNormalization", {total, real(5, e[5]), real(6, e[6])}, small_epsilon(e)), lengths,
          total});
}

WEFT_COMPILED void add_contrib_fused(Table& table) {
  table.add("Gelu", 1, "", [](Expansion& e) { e.give({e("Gelu", {e[0]})}); });
  table.add("BiasGelu", 2, "", [](Expansion& e) { e.give({e("Gelu", {e("Add", {e[0], e[1]})})}); });
  table.add("FastGelu", 2, "", [](Expansion& e) {
    e.give({e("Gelu", {e.plus_input(e[0], 1)}, {{"approximate", std::string("tanh")}})});
  });
  table.add("QuickGelu", 1, "alpha", [](Expansion& e) {
    e.give({e("Swish", {e[0]}, {{"alpha", e.attributes.real("alpha", 1.702F)}})});
  });
  table.add("FusedConv", 4,
            "activation activation_params auto_pad dilations group kernel_shape pads strides",
            expand_fused_conv);
  table.add("FusedGemm", 3, "activation activation_alpha activation_beta alpha beta transA transB",
            expand_fused_gemm);
  table.add("FusedMatMul", 2, "alpha transA transB transBatchA transBatchB", expand_fused_matmul);
  table.add("SkipLayerNormalization", 5, "epsilon", expand_skip_norm);
  table.add("SkipSimplifiedLayerNormalization", 4, "epsilon", expand_skip_rms_norm);
  table.add("SimplifiedLayerNormalization", 2, "axis epsilon stash_type",
            [](Expansion& e) { e.give({e("RMSNormalization", {e[0], e[1]}, e.attributes.all)}); });
  table.add("EmbedLayerNormalization", 9, "epsilon mask_index_type", [](Expansion& e) {
    embed_and_normalize(e, e.node.input(8), [](std::size_t /*k*/, ValueId x) { return x; });
  });
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
