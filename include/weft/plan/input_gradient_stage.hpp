#pragma once

#include <span>
#include <string_view>

#include <weft/kernels/product/conv_backward.hpp>
#include <weft/plan/stage.hpp>

namespace weft::detail::inline WEFT_ABI {

/// Its values are the gradients of a convolution's images and of its result, then the filters, all
/// row-major.
template <class T>
class InputGradientStage final : public Stage {
 public:
  InputGradientStage(std::string_view stage_name, std::span<Value> operands, const Window& window,
                     Index groups, bool winograd)
      : Stage(Kind::opaque, stage_name, operands),
        window_(window),
        groups_(groups),
        winograd_(winograd) {}

  bool can_write(const Value& home) const override { return home.is_row_major; }
  void run(const Epilogue& /*epilogue*/) override {
    const std::span<Value> v = values;
    convolve_input_gradient(window_, v[2].shape().back(), groups_, v[1].as<const T>().data,
                            v[2].as<const T>().data, v[0].as<T>().data, winograd_);
  }
  std::string_view implementation(bool /*has_epilogue*/) const override {
    return winograd_ ? "Winograd" : "";
  }

 private:
  Window window_;
  Index groups_;
  bool winograd_;
};

}  // namespace weft::detail::inline WEFT_ABI
