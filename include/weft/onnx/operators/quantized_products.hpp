#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <weft/onnx/narrow/integer_product.hpp>
#include <weft/onnx/operators/convolve.hpp>
#include <weft/onnx/operators/elementwise.hpp>

// MatMulInteger, ConvInteger, QLinearMatMul and QLinearConv.
namespace weft::detail::inline WEFT_ABI::onnx {

class QuantizedProduct {
 public:
  QuantizedProduct(const Call& call, bool convolves, bool requantizes)
      : call_(call),
        at_(requantizes ? linear_places : integer_places),
        convolves_(convolves),
        requantizes_(requantizes),
        is_packed_(call.attributes.has(packed_shape)),
        shape_(is_packed_ ? to_shape(call.attributes.integers(packed_shape))
                          : call[at_.second].shape()),
        type_(is_packed_ ? element_type(call.attributes.integer(packed_type))
                         : call[at_.second].type()),
        slides_(convolves ? convolution_slides(call[0].shape(), shape_, call.attributes)
                          : Slides{}),
        matrices_(convolves
                      ? WeightMatrices::of_convolution(shape_, call.attributes.integer("group", 1))
                      : WeightMatrices::of_product(shape_)) {}

  OnnxValue result() const {
    const bool fuses = requantizes_ && suits_kernel() && is_byte(call_[7].type()) && is_single(1) &&
                       is_per_column(4) && is_single(6) && is_single(7);
    const Array values = suits_kernel() ? by_kernel(fuses) : in_doubles();
    const Dims order = convolves_ ? channels_last(values.rank()) : Dims{};
    if (!requantizes_) return {values, ElementType::int32, order};
    const ElementType type = call_[7].type();
    if (fuses) return {cast(values, info(type).carrier), type, order};
    const Array levels = as_levels((cast<float>(values) + bias()) * scale(), factor(7, 1), type);
    if (convolves_ && levels.shape() != values.shape())
      fail("its scales and zero points do not suit a result of shape ", values.shape());
    return {levels, type, order};
  }

 private:
  bool is_single(std::size_t k) const { return !call_.has(k) || call_[k].size() == 1; }
  bool is_per_column(std::size_t k) const {
    return is_single(k) || call_[k].shape() == Dims{matrices_.columns};
  }

  /// The kernel lacks zero points along rows and batches, vectors, and a third axis of space.
  bool suits_kernel() const {
    const Dims left = call_[0].shape();
    if (!is_byte(call_[0].type()) || !is_byte(type_) || !is_single(at_.first_zero) ||
        !is_per_column(at_.second_zero) || left.size() + 1 < shape_.size() || shape_.size() < 2) {
      return false;
    }
    if (call_.has(at_.first_zero) && call_[at_.first_zero].type() != call_[0].type()) return false;
    if (call_.has(at_.second_zero) && call_[at_.second_zero].type() != type_) return false;
    if (convolves_) return slides_.size() <= 2;
    return left.back() == matrices_.depth &&
           (shape_.size() == 2 ||
            left.part(0, left.size() - 2) == shape_.part(0, shape_.size() - 2));
  }

  /// A scale or a zero point. A vector gets `trailing` axes, to lie along rows or filters.
  Array factor(std::size_t k, std::size_t trailing = 0) const {
    if (!call_.has(k)) return Array(false);
    const Array given = is_single(k) ? call_[k].scalar() : call_[k].array();
    return given.rank() == 1 ? placed_at(given, 0, 1 + trailing) : given;
  }

  Array scale() const {
    const ElementType type = call_[1].type();
    return cast<float>(admitted(admitted(factor(1, 1) * factor(4), type) / factor(6, 1), type));
  }

  /// In the units of the sums.
  Array bias() const {
    if (!call_.has(8)) return Array(0.0F);
    if (call_[8].shape() != Dims{matrices_.columns})
      fail("a bias of shape ", call_[8].shape(), " does not suit ", matrices_.columns, " filters");
    return cast<float>(call_[8].array());
  }

  /// The weights, with a convolution's in filter_order.
  Array weights() const {
    const Dims order = convolves_ ? filter_order(shape_.size()) : axes_between(0, shape_.size());
    if (!is_packed_) return call_[at_.second].in_order(order);
    Dims held = order;
    for (Index& axis : held) axis = shape_[static_cast<std::size_t>(axis)];
    const Array packed = at_own_width(call_[at_.second].array(), ElementType::int8);
    return reshape(cast<std::int32_t>(matrices_.unpacked(packed)), held) + shift();
  }

  /// What the weights lose in packing.
  int shift() const { return type_ == ElementType::uint8 ? 128 : 0; }

  Array by_kernel(bool fuses) const {
    const std::size_t rank = call_[0].rank();
    Array left = at_own_width(
        convolves_ ? call_[0].in_order(channels_last(rank)) : call_[0].array(), call_[0].type());
    Dims shape = left.shape();
    shape.back() = matrices_.columns;
    constexpr WindowAxis point{1, 1, 1, 1, 1, 0};
    const Index rows = shape.part(shape_.size() - 2, rank - 1).product();
    Window window{rows, matrices_.depth, point, point};
    std::optional<ConvOptions> options;
    if (convolves_) {
      const Slide y = rank == 3 ? Slide{} : slides_[0], x = slides_.back();
      if (rank == 3) left = expand_dims(left, 1);
      options = conv_options(y, x, matrices_.groups);
      window = slide_window("conv2d", left.shape(), {y.taps, x.taps}, *options);
      shape = {window.images, window.y.output, window.x.output, matrices_.columns};
    }
    const ElementType type = fuses ? call_[7].type() : ElementType::int32;
    const auto op = std::make_shared<IntegerProductOperator>(matrices_, window, options, type);
    Arrays inputs{left, kernel_weights(op->is_depthwise()),
                  cast<std::int32_t>(factor(at_.first_zero)),
                  cast<std::int32_t>(factor(at_.second_zero)) - shift()};
    if (fuses) inputs.insert(inputs.end(), {scale(), bias(), cast<std::int32_t>(factor(7))});
    const Array values = graph::apply_fused(op, inputs, outer_type(info(type)), shape);
    return convolves_ && rank == 3 ? squeeze(values, 1) : values;
  }

  Array kernel_weights(bool is_depthwise) const {
    if (is_packed_) return at_own_width(call_[at_.second].array(), ElementType::int8);
    const auto prepared = [&] {
      if (!is_depthwise) return OnnxValue(matrices_.packed(at_own_width(weights(), type_)));
      const Array taps = reshape(weights(), {matrices_.depth, matrices_.columns});
      return OnnxValue(cast<std::int8_t>(cast<std::int32_t>(taps) - shift()));
    };
    return call_.shared({at_.second}, prepared).stored();
  }

  /// Exact too. Sums wrap, as they would in 32 bits.
  Array in_doubles() const {
    const auto centred = [](const Array& levels, const Array& zero_point) {
      Array real = cast<double>(levels) - zero_point;
      if (real.shape() != levels.shape())
        fail("a zero point of shape ", zero_point.shape(), " does not suit shape ", levels.shape());
      return real;
    };
    const Array right = centred(weights(), factor(at_.second_zero));
    const Array sums =
        convolves_ ? convolve_channels_last(centred(call_[0].in_order(channels_last(shape_.size())),
                                                    factor(at_.first_zero)),
                                            right, slides_, matrices_.groups)
                   : matmul(centred(call_[0].array(), factor(at_.first_zero, 1)), right);
    return cast<std::int32_t>(cast<std::int64_t>(sums));
  }

  const Call& call_;
  Places at_;
  bool convolves_;
  bool requantizes_;
  bool is_packed_;
  Dims shape_;  // Of the weights, as the model has them.
  ElementType type_;
  Slides slides_;
  WeightMatrices matrices_;
};

inline Importer quantized_product(bool convolves, bool requantizes) {
  return [=](const Call& call) {
    return Values{QuantizedProduct(call, convolves, requantizes).result()};
  };
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
