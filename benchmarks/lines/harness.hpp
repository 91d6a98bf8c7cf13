#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <weft/weft.hpp>

#include "rows.hpp"

// Runs a kernel, which is a plain function of tensors, as a row. Its outputs are the parameters
// that are not const, and then whatever it returns.
namespace lines {

template <class T>
inline constexpr bool is_complex = requires(T value) { value.imag(); };

/// Uniform in [low, high).
template <class T, std::size_t N>
auto input(const weft::Index (&shape)[N], double low = -1, double high = 1) {
  static weft::Random random(N);
  auto values = weft::zeros<T>(std::to_array(shape));
  for (T& value : std::span(values.data(), values.size())) {
    const auto draw = [&] {
      return low + (high - low) * static_cast<double>(random() >> 11) * 0x1p-53;
    };
    value = weft::detail::convert<T>(draw());
    if constexpr (is_complex<T>) value.imag(draw());
  }
  return values;
}

template <class Tensor>
void save(const std::string& name, const Tensor& tensor) {
  using T = typename Tensor::value_type;
  const char kind = is_complex<T>                 ? 'c'
                    : std::is_floating_point_v<T> ? 'f'
                    : std::is_signed_v<T>         ? 'i'
                                                  : 'u';
  save_array(name, kind + std::to_string(sizeof(T)), tensor.shape(),
             std::as_bytes(std::span(tensor.data(), tensor.size())));
}

template <class Result, class... Parameters>
void save_one_call(Result (*kernel)(Parameters&...), std::type_identity_t<Parameters>&... inputs) {
  int position = 0;
  (save((std::is_const_v<Parameters> ? "constant" : "variable") + std::to_string(position++),
        inputs),
   ...);

  const auto results = [&] {
    if constexpr (std::is_void_v<Result>) {
      kernel(inputs...);
      return std::tuple();
    } else {
      return std::tuple(kernel(inputs...));
    }
  }();
  position = 0;
  const auto save_output = [&](const auto& x) { save("output" + std::to_string(position++), x); };
  ((std::is_const_v<Parameters> ? void() : save_output(inputs)), ...);
  std::apply([&](const auto&... result) { (save_output(result), ...); }, results);
}

/// A function that gives `tensor` its present values again, without allocating.
template <class Tensor>
auto restorer(Tensor& tensor) {
  if constexpr (std::is_const_v<Tensor>) {
    return [] {};
  } else {
    return [&tensor, first = tensor] { std::copy_n(first.data(), first.size(), tensor.data()); };
  }
}

/// Makes the compiler compute `value`, and read all memory anew afterwards.
template <class T>
void keep(const T& value) {
  __asm__ volatile("" : : "r"(&value) : "memory");
}

/// Every call starts from the same inputs. Restoring them is not timed; freeing the result is.
template <class Result, class... Parameters>
Times measure(Result (*kernel)(Parameters&...), std::remove_const_t<Parameters>... inputs) {
  if (is_saving()) {
    save_one_call(kernel, inputs...);
    return {};
  }
  const std::tuple restorers{restorer<Parameters>(inputs)...};
  return race([&](long calls) {
    Duration total{};
    for (long call = 0; call < calls; ++call) {
      std::apply([](const auto&... restore) { (restore(), ...); }, restorers);
      const auto start = Clock::now();
      if constexpr (std::is_void_v<Result>) {
        kernel(inputs...);
      } else {
        keep(kernel(inputs...));
      }
      total += Clock::now() - start;
    }
    return total;
  });
}

}  // namespace lines
