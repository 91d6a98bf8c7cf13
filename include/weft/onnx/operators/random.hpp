#pragma once

#include <weft/nn/generator.hpp>
#include <weft/onnx/table.hpp>

// Operators that draw, each from the generator that passes/seeds.hpp has given its node.
namespace weft::detail::inline WEFT_ABI::onnx {

inline ElementType drawn_type(const Call& call, ElementType fallback) {
  return element_type(call.attributes.integer("dtype", static_cast<Index>(fallback)));
}

/// The shape and the type are the input's, if there is one.
template <class Draw>
OnnxValue drawn(const Call& call, const Draw& draw) {
  const bool has_model = call.node.op.ends_with("Like");
  if (!has_model && !call.attributes.has("shape")) fail("attribute shape is missing");
  const Dims shape = has_model ? call[0].shape() : to_shape(call.attributes.integers("shape"));
  const ElementType type = drawn_type(call, has_model ? call[0].type() : ElementType::float32);
  if (!info(type).is_floating()) fail("it draws floats, not ", info(type).name);
  return {type == ElementType::float64 ? draw(double{}, shape) : draw(float{}, shape), type};
}

inline OnnxValue import_normal(const Call& call) {
  return drawn(call, [&]<class T>(T, const Dims& shape) {
    return normal<T>(*call.node.generator, shape, call.attributes.real("mean", 0),
                     call.attributes.real("scale", 1));
  });
}

inline OnnxValue import_uniform(const Call& call) {
  return drawn(call, [&]<class T>(T, const Dims& shape) {
    return uniform<T>(*call.node.generator, shape, call.attributes.real("low", 0),
                      call.attributes.real("high", 1));
  });
}

inline OnnxValue import_bernoulli(const Call& call) {
  const ElementType type = drawn_type(call, call[0].type());
  const Array draws = uniform<double>(*call.node.generator, call[0].shape());
  return {narrowed(draws < call[0].array(), type), type};
}

/// Counts the classes whose running total of weights lies at or below each draw.
inline OnnxValue import_multinomial(const Call& call) {
  const Dims shape = call[0].shape();
  if (shape.size() != 2 || shape[1] == 0) fail("shape ", shape, " is not (batch, classes)");
  const Array logits = cast<double>(call[0].array());
  const Array totals = cumsum(exp(logits - max(logits, 1, keepdims)), 1);
  const Dims samples{shape[0], call.attributes.integer("sample_size", 1)};
  const Array draws =
      uniform<double>(*call.node.generator, samples) * slice_along(totals, 1, range(-1, none));
  const Array passed =
      expand_dims(slice_along(totals, 1, range(0, -1)), 1) <= expand_dims(draws, 2);
  const ElementType type = drawn_type(call, ElementType::int32);
  return {narrowed(sum(passed, 2), type), type};
}

inline Values import_dropout(const Call& call) {
  const OnnxValue& x = call[0];
  const bool trains = call.node.opset < 7 ? !call.attributes.flag("is_test")
                                          : call.has(2) && call[2].integer() != 0;
  const double ratio =
      !trains ? 0 : (call.has(1) ? call[1].real() : call.attributes.real("ratio", 0.5));
  if (!(ratio >= 0 && ratio < 1)) fail("its ratio must lie in [0, 1)");
  const Array is_kept = ratio == 0 ? full(x.shape(), true, DType::boolean)
                                   : uniform<float>(*call.node.generator, x.shape()) >= ratio;
  return {ratio == 0 ? x : x.computed(where(is_kept, x.array() / (1 - ratio), 0)),
          call.node.opset < 10 ? x.computed(is_kept) : OnnxValue(is_kept)};
}

// An operator draws if, and only if, it takes the attribute "seed".
WEFT_COMPILED void add_random(Table& table) {
  table.add("RandomNormal", 0, "dtype mean scale seed shape", import_normal);
  table.add("RandomNormalLike", 1, "dtype mean scale seed", import_normal);
  table.add("RandomUniform", 0, "dtype high low seed shape", import_uniform);
  table.add("RandomUniformLike", 1, "dtype high low seed", import_uniform);
  table.add("Bernoulli", 1, "dtype seed", import_bernoulli);
  table.add("Multinomial", 1, "dtype sample_size seed", import_multinomial);
  table.add("Dropout", 3, "is_test ratio seed", import_dropout);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
