#pragma once

#include <cctype>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <weft/onnx/attributes.hpp>
#include <weft/onnx/operators/activation_formulas.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

using Activation = std::function<Array(const Array&)>;

/// Hands out the entries of a list in order, and defaults once it is used up.
class Parameters {
 public:
  explicit Parameters(Reals values) : values_(std::move(values)) {}
  double next(double fallback) { return used_ < values_.size() ? values_[used_++] : fallback; }

 private:
  Reals values_;
  std::size_t used_ = 0;
};

/// Only the functions that have an alpha or a beta take one.
inline Activation activation_named(const std::string& given, Parameters& alphas,
                                   Parameters& betas) {
  std::string name = given;
  for (char& letter : name) letter = std::tolower(static_cast<unsigned char>(letter));
  using In = const Array&;
  if (name == "sigmoid") return [](In x) { return sigmoid(x); };
  if (name == "tanh") return [](In x) { return tanh(x); };
  if (name == "relu") return [](In x) { return relu(x); };
  if (name == "softsign") return softsign;
  if (name == "softplus") return softplus;
  if (name == "elu") return [a = alphas.next(1)](In x) { return elu(x, a); };
  if (name == "leakyrelu") return [a = alphas.next(0.01F)](In x) { return leaky_relu(x, a); };
  if (name == "thresholdedrelu")
    return [a = alphas.next(1)](In x) { return thresholded_relu(x, a); };
  if (name == "hardsigmoid")
    return [a = alphas.next(0.2F), b = betas.next(0.5)](In x) { return hard_sigmoid(x, a, b); };
  if (name == "affine") return [a = alphas.next(1), b = betas.next(0)](In x) { return a * x + b; };
  if (name == "scaledtanh")
    return [a = alphas.next(1), b = betas.next(1)](In x) { return a * tanh(b * x); };
  unsupported("activation ", quote(given));
}

/// As many for each direction as there are `defaults`.
inline std::vector<Activation> activations_of(const Attributes& attributes, const Texts& defaults,
                                              Index directions) {
  Texts names = attributes.texts("activations");
  const std::size_t count = defaults.size() * static_cast<std::size_t>(directions);
  if (names.empty()) {
    for (std::size_t k = 0; k < count; ++k) names.push_back(defaults[k % defaults.size()]);
  }
  if (names.size() < count) fail("it needs ", count, " activations, not ", names.size());
  Parameters alphas(attributes.reals("activation_alpha"));
  Parameters betas(attributes.reals("activation_beta"));
  std::vector<Activation> activations;
  activations.reserve(names.size());
  for (const std::string& name : names)
    activations.push_back(activation_named(name, alphas, betas));
  return activations;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
