#pragma once

// What the programs that run a model share: reading inputs, writing outputs, and failing.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iostream>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io.hpp>
#include <weft/onnx.hpp>

namespace model_io {

inline bool is_control(char letter) {
  return static_cast<unsigned char>(letter) < 0x20 || letter == 0x7F;
}

/// Text from a model or a command line, made safe to print on one line.
inline std::string one_line(std::string text) {
  std::ranges::replace_if(text, is_control, ' ');
  return text;
}

/// Runs a program's body. Whatever it throws becomes one line on stderr and the exit status 1.
template <class Body>
int run_program(std::string_view program, const Body& body) {
  std::string message;
  try {
    const int status = body();
    if (std::cout.flush()) return status;
    message = "cannot write to standard output";
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  } catch (const std::exception& error) {
    message = error.what();
  }
  std::cerr << program << ": " << one_line(message) << '\n';
  return 1;
}

/// One float type rounds to another. Any other conversion must keep every value.
inline weft::Array converted(const weft::Array& values, const weft::OnnxPort& input) {
  using weft::DType;
  if (values.dtype() == input.dtype) return values;
  if (input.type == "bfloat16" && values.dtype() < DType::float32)
    throw weft::Error("input '" + input.name + "' is bfloat16: give its values, not their bits");
  const weft::Array result = cast(values, input.dtype);
  const bool may_round = values.dtype() >= DType::float32 && input.dtype >= DType::float32;
  const weft::Array is_kept =
      may_round ? isfinite(result) == isfinite(values) : cast(result, values.dtype()) == values;
  if (!weft::all(is_kept)) {
    throw weft::Error("input '" + input.name + "' is " + input.type + ", which cannot hold the " +
                      std::string(name_of(values.dtype())) + " values of its file");
  }
  return eval(result);
}

/// Loads the files of arguments such as "images=x.npy", in the model's element types.
inline weft::OnnxModel::Named read_inputs(const weft::OnnxModel& model,
                                          const std::vector<std::string>& arguments) {
  weft::OnnxModel::Named inputs;
  for (const std::string& argument : arguments) {
    // Names and paths may both hold '=', so the longest name that the model knows decides.
    const weft::OnnxPort* port = nullptr;
    for (const weft::OnnxPort& input : model.inputs()) {
      const bool is_longer = port == nullptr || input.name.size() > port->name.size();
      if (is_longer && argument.starts_with(input.name + "=")) port = &input;
    }
    const std::size_t end = port != nullptr ? port->name.size() : argument.find('=');
    if (end == std::string::npos)
      throw weft::Error("--input " + argument + " is not NAME=FILE.npy");
    const std::string name = argument.substr(0, end);
    const weft::Array values = weft::load_npy(argument.substr(end + 1));
    if (!inputs.emplace(name, port != nullptr ? converted(values, *port) : values).second)
      throw weft::Error("input '" + name + "' is given twice");
  }
  return inputs;
}

/// NAME.npy, with %XX for '%', slashes and control characters: one file name, and another for each
/// name. One too long for a file system is cut, and ends in "%%" and the output's position.
inline std::string file_name(std::string_view name, std::size_t position) {
  constexpr std::size_t longest = 200;
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string file;
  for (const char letter : name) {
    const auto code = static_cast<unsigned char>(letter);
    if (is_control(letter) || letter == '%' || letter == '/' || letter == '\\') {
      file += {'%', digits[code / 16], digits[code % 16]};
    } else {
      file += letter;
    }
  }
  if (file.size() > longest) file = file.substr(0, longest) + "%%" + std::to_string(position);
  return file + ".npy";
}

/// The bits of a float that float16 holds exactly.
inline weft::detail::Half to_half(float value) {
  const std::uint32_t bits = std::bit_cast<std::uint32_t>(value);
  const float size = std::abs(value);
  std::uint32_t half = ((bits & 0x7FFFFFFFU) >> 13U) - ((127U - 15U) << 10U);
  if (size < 0x1p-14F) half = static_cast<std::uint32_t>(size * 0x1p24F);
  if (!std::isfinite(value)) half = std::isnan(value) ? 0x7E00U : 0x7C00U;
  return {static_cast<std::uint16_t>(half | ((bits >> 16U) & 0x8000U))};
}

template <class Stored, class Held, class Narrow>
void save_as(const std::filesystem::path& path, const weft::Array& values, Narrow narrow) {
  const weft::Tensor<Held, 1> held = reshape(values, {values.size()}).to<Held, 1>();
  std::vector<Stored> stored(static_cast<std::size_t>(held.size()));
  std::transform(held.begin(), held.end(), stored.begin(), narrow);
  const weft::detail::StoredArray header{weft::detail::stored_type_of<Stored>(), values.shape()};
  weft::detail::write_npy(path, {header, stored.data(), {}, {}});
}

/// Writes values in the type that the model declares, if NumPy has it, or else as they are held.
inline void save_output(const std::filesystem::path& path, const weft::Array& values,
                        const std::string& type) {
  const auto as_integers = [&]<class T>(T) {
    save_as<T, std::int64_t>(path, cast<std::int64_t>(values),
                             [](std::int64_t value) { return static_cast<T>(value); });
  };
  if (type == "int8") return as_integers(std::int8_t{});
  if (type == "int16") return as_integers(std::int16_t{});
  if (type == "uint16") return as_integers(std::uint16_t{});
  if (type == "uint32") return as_integers(std::uint32_t{});
  if (type == "uint64") return as_integers(std::uint64_t{});
  if (type == "float16") return save_as<weft::detail::Half, float>(path, values, to_half);
  weft::save_npy(path, values);
}

/// Writes each output into `folder`, which is made if necessary.
inline void write_outputs(const weft::OnnxModel& model, const weft::OnnxModel::Named& outputs,
                          const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  std::size_t position = 0;
  for (const weft::OnnxPort& port : model.outputs())
    save_output(folder / file_name(port.name, position++), outputs.at(port.name), port.type);
}

}  // namespace model_io
