// Primitives are created, and weights packed into the format oneDNN prefers, before timing starts.
// Activations stay row-major (NHWC), as on the other sides.
#include <algorithm>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "../side.hpp"

namespace bench {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Arguments = std::unordered_map<int, memory>;
constexpr auto inference = dnnl::prop_kind::forward_inference;

const dnnl::engine& cpu() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

memory::desc floats(const memory::dims& shape, Tag format) {
  return {shape, memory::data_type::f32, format};
}

memory::desc matrix(const Extents& shape) { return floats({shape[0], shape[1]}, Tag::ab); }

memory filled(const memory::desc& layout, const Input& input) {
  memory result(layout, cpu());
  std::ranges::copy(input.values, static_cast<float*>(result.get_data_handle()));
  return result;
}

memory packed(memory plain, const memory::desc& preferred) {
  memory result(preferred, cpu());
  dnnl::stream stream(cpu());
  dnnl::reorder(plain, result).execute(stream, plain, result);
  stream.wait();
  return result;
}

dnnl::primitive_attr followed_by(const dnnl::post_ops& operations) {
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(operations);
  return attributes;
}

/// Adds the destination `y`, zeros unless given, and times the primitive.
void measure(Trial& trial, const dnnl::primitive_desc& plan, Arguments arguments, Buffer y = {}) {
  y.resize(element_count(trial.workload().output));
  arguments.emplace(DNNL_ARG_DST, memory(plan.dst_desc(0), cpu(), y.data()));
  const dnnl::primitive primitive(plan);
  dnnl::stream stream(cpu());
  const auto statement = [&] {
    primitive.execute(stream, arguments);
    stream.wait();
  };
  trial.measure(statement, y);
}

void softmax(Trial& t) {
  const auto x = matrix(t.input(0).shape);
  const dnnl::softmax_forward::primitive_desc plan(cpu(), inference,
                                                   dnnl::algorithm::softmax_accurate, x, x, 1);
  measure(t, plan, {{DNNL_ARG_SRC, filled(x, t.input(0))}});
}

void layer_norm(Trial& t) {
  using Flags = dnnl::normalization_flags;
  const auto x = matrix(t.input(0).shape);
  const auto row = floats({t.input(1).shape[0]}, Tag::a);
  const dnnl::layer_normalization_forward::primitive_desc plan(
      cpu(), inference, x, x, layer_norm_epsilon, Flags::use_scale | Flags::use_shift);
  measure(t, plan,
          {{DNNL_ARG_SRC, filled(x, t.input(0))},
           {DNNL_ARG_SCALE, filled(row, t.input(1))},
           {DNNL_ARG_SHIFT, filled(row, t.input(2))}});
}

/// Of two general matrices, neither of which is a weight that could be packed beforehand.
void product(Trial& t) {
  const bool accumulates = t.workload().inputs.size() == 3;
  const auto square = matrix(t.input(0).shape);
  dnnl::post_ops after;
  if (accumulates) after.append_sum();
  const dnnl::matmul::primitive_desc plan(cpu(), square, square, square, followed_by(after));
  measure(
      t, plan,
      {{DNNL_ARG_SRC, filled(square, t.input(0))}, {DNNL_ARG_WEIGHTS, filled(square, t.input(1))}},
      accumulates ? t.input(2).values : Buffer{});
}

void dense_relu(Trial& t) {
  const auto x = matrix(t.input(0).shape);
  const auto w = matrix(t.input(1).shape);
  const auto bias = matrix({1, t.input(2).shape[0]});
  dnnl::post_ops after;
  after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  const dnnl::matmul::primitive_desc plan(cpu(), x, floats(w.get_dims(), Tag::any), bias,
                                          matrix(t.workload().output), followed_by(after));
  measure(t, plan,
          {{DNNL_ARG_SRC, filled(x, t.input(0))},
           {DNNL_ARG_WEIGHTS, packed(filled(w, t.input(1)), plan.weights_desc())},
           {DNNL_ARG_BIAS, filled(bias, t.input(2))}});
}

void convolution(Trial& t) {
  const Convolution c(t.workload());
  const auto x = floats({c.images, c.channels, c.size, c.size}, Tag::nhwc);
  const auto w = floats({c.filters, c.channels, c.taps, c.taps}, Tag::hwio);
  const auto y = floats({c.images, c.filters, c.output_size, c.output_size}, Tag::nhwc);
  const dnnl::convolution_forward::primitive_desc plan(
      cpu(), inference, dnnl::algorithm::convolution_auto, x, floats(w.get_dims(), Tag::any), y,
      {c.stride, c.stride}, {c.pad_before, c.pad_before}, {c.pad_after, c.pad_after});
  measure(t, plan,
          {{DNNL_ARG_SRC, filled(x, t.input(0))},
           {DNNL_ARG_WEIGHTS, packed(filled(w, t.input(1)), plan.weights_desc())}});
}

}  // namespace

Side onednn_side() {
  const dnnl::version_t& version = *dnnl::version();
  return {"oneDNN",
          version_text(version.major, version.minor, version.patch) +
              "; its times leave out packing the weights of dense_relu and the convolutions",
          {{"softmax", softmax},
           {"layer_norm", layer_norm},
           {"gemm_1024", product},
           {"gemm_16", product},
           {"dense_relu", dense_relu},
           {"conv_small", convolution},
           {"conv_3x3", convolution},
           {"conv_stem", convolution}}};
}

}  // namespace bench
