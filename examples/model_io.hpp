#pragma once

// What the programs that run a model share: reading inputs, writing outputs, and failing.

#include <algorithm>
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
  const auto is_float = [](DType dtype) {
    return name_of(dtype).find("float") != std::string_view::npos;
  };
  if (input.dtype == DType::bfloat16 && !is_float(values.dtype()))
    throw weft::Error("input '" + input.name + "' is bfloat16: give its values, not their bits");
  const weft::Array result = cast(values, input.dtype);
  const bool may_round = is_float(values.dtype()) && is_float(input.dtype);
  const weft::Array is_kept =
      may_round ? isfinite(result) == isfinite(values) : cast(result, values.dtype()) == values;
  if (!weft::all(is_kept)) {
    throw weft::Error("input '" + input.name + "' is " + input.type + ", which cannot hold the " +
                      std::string(name_of(values.dtype())) + " values of its file");
  }
  return eval(result);
}

inline void add_input(const weft::OnnxModel& model, weft::OnnxModel::Named& inputs,
                      const std::string& name, const weft::Array& values) {
  const auto port = std::ranges::find(model.inputs(), name, &weft::OnnxPort::name);
  if (!inputs.emplace(name, port != model.inputs().end() ? converted(values, *port) : values)
           .second)
    throw weft::Error("input '" + name + "' is given twice");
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
    add_input(model, inputs, argument.substr(0, end), weft::load_npy(argument.substr(end + 1)));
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

/// Writes each output into `folder`, which is made if necessary.
inline void write_outputs(const weft::OnnxModel& model, const weft::OnnxModel::Named& outputs,
                          const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  std::size_t position = 0;
  for (const weft::OnnxPort& port : model.outputs()) {
    const weft::Array& values = outputs.at(port.name);
    const bool numpy_lacks_it = values.dtype() == weft::DType::bfloat16;
    save_npy(folder / file_name(port.name, position++),
             numpy_lacks_it ? cast<float>(values) : values);
  }
}

}  // namespace model_io
