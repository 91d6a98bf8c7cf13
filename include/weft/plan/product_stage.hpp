#pragma once

#include <span>
#include <string_view>

#include <weft/kernels/product/batched_gemm.hpp>
#include <weft/kernels/product/conv.hpp>
#include <weft/plan/schedule.hpp>
#include <weft/plan/stage.hpp>

namespace weft::detail::inline WEFT_ABI {

inline constexpr std::string_view winograd_rule = "winograd";

/// output = alpha * product + beta * output.
template <class T>
class ProductStage : public Stage {
 public:
  ProductStage(std::string_view stage_name, std::span<Value> operands)
      : Stage(Kind::product, stage_name, operands) {}

  bool accumulate(const void* factor) override {
    beta = *static_cast<const T*>(factor);
    accumulates = true;
    return true;
  }

  T alpha{1};
  T beta{0};

 protected:
  ProductStage(const ProductStage&) = default;
  ProductStage& operator=(const ProductStage&) = default;
  ~ProductStage() = default;
};

/// A vector is a row on the left of a product, and a column on its right.
template <class T>
[[gnu::always_inline]] inline GemmMatrix<T> as_matrix(T* data, IndexSpan shape, IndexSpan strides,
                                                      bool is_left) {
  if (shape.size() == 2) return {data, shape[0], shape[1], strides[0], strides[1]};
  if (shape.empty()) return {data, 1, 1, 1, 1};
  return is_left ? GemmMatrix<T>{data, 1, shape[0], shape[0] * strides[0], strides[0]}
                 : GemmMatrix<T>{data, shape[0], 1, strides[0], 1};
}
template <class T>
[[gnu::always_inline]] inline GemmMatrix<T> as_matrix(const Value& value, bool is_left) {
  return as_matrix(reinterpret_cast<T*>(value.address()), value.extents(), value.strides(),
                   is_left);
}

/// The product of two matrices or vectors.
template <class T>
class GemmStage : public ProductStage<T> {
 public:
  explicit GemmStage(std::span<Value> operands) : ProductStage<T>("gemm", operands) {}

  bool can_write(const Value& /*home*/) const override { return true; }
  void run(const Epilogue& epilogue) override { gemm(problem(), epilogue); }
  std::string_view implementation(bool has_epilogue) const override {
    return gemm_implementation(problem(), has_epilogue);
  }

 protected:
  [[gnu::always_inline]] Gemm<T> problem() const {
    const std::span<Value> v = this->values;
    return {as_matrix<const T>(v[1], true), as_matrix<const T>(v[2], false),
            as_matrix<T>(v[0], v[1].rank == 1), this->alpha, this->beta};
  }
};

/// Its values are arranged as batched_gemm takes them.
template <class T>
class BatchedGemmStage final : public ProductStage<T> {
 public:
  explicit BatchedGemmStage(std::span<Value> operands) : ProductStage<T>("gemm", operands) {}

  bool can_write(const Value& /*home*/) const override { return true; }
  void run(const Epilogue& epilogue) override {
    const std::span<Value> v = this->values;
    batched_gemm<T>(v[0].as<T>(), v[1].as<const T>(), v[2].as<const T>(), this->alpha, this->beta,
                    epilogue);
  }

  std::string_view implementation(bool has_epilogue) const override {
    const std::span<Value> v = this->values;
    return batched_gemm_implementation<T>(v[0].as<T>(), v[1].as<const T>(), v[2].as<const T>(),
                                          has_epilogue);
  }
};

/// Whether a convolution of floats is to use Winograd's form, which the schedule then notes.
inline bool chooses_winograd(Schedule& schedule, const Window& window, Index filters,
                             Index groups) {
  const bool pays = schedule.allows_winograd && products::winograd::pays(window, filters, groups);
  if (pays) schedule.fired(winograd_rule);
  return pays;
}

/// Its values are the result, the images and the filters, all row-major.
template <class T>
class ConvolutionStage : public ProductStage<T> {
 public:
  ConvolutionStage(std::span<Value> operands, const Window& window, Index groups, bool winograd)
      : ProductStage<T>("conv2d", operands),
        window_(window),
        groups_(groups),
        winograd_(winograd) {}

  bool can_write(const Value& home) const override { return home.is_row_major; }
  void run(const Epilogue& epilogue) override {
    convolve(problem(this->values[2].template as<const T>().data), epilogue);
  }
  std::string_view implementation(bool /*has_epilogue*/) const override {
    return convolution_implementation(problem(nullptr));
  }

 protected:
  Convolution<T> problem(const T* weights) const {
    const std::span<Value> v = this->values;
    return {window_,  v[0].shape().back(), groups_,     v[1].as<const T>().data,
            weights,  v[0].as<T>().data,   this->alpha, this->beta,
            winograd_};
  }

 private:
  Window window_;
  Index groups_;
  bool winograd_;
};

}  // namespace weft::detail::inline WEFT_ABI
