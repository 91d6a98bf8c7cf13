#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <weft/core/dims.hpp>
#include <weft/io/byte_source.hpp>
#include <weft/io/stored_array.hpp>
#include <weft/io/stored_type.hpp>

// The Python literal in an .npy header: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
namespace weft::detail {

inline constexpr char native_order_mark = std::endian::native == std::endian::little ? '<' : '>';

inline std::string format_npy_dictionary(StoredType type, const Dims& shape) {
  if (type.kind == StoredType::Kind::brain_floating)
    fail("NumPy's files have no bfloat16; cast it to float, or save it as safetensors");
  const std::string prefix{type.bytes == 1 ? '|' : native_order_mark, static_cast<char>(type.kind)};
  return join("{'descr': '", prefix, type.bytes, "', 'fortran_order': False, 'shape': ", shape,
              ", }");
}

class NpyDictionaryParser {
 public:
  /// Errors name `input`, from which the text came.
  NpyDictionaryParser(std::string_view text, const ByteSource& input)
      : rest_(text), input_(input) {}

  StoredArray parse() {
    std::optional<StoredType> type;
    std::optional<bool> column_major;
    std::optional<Dims> shape;
    sequence("{", "}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr" && !type) {
        type = dtype();
      } else if (key == "fortran_order" && !column_major) {
        column_major = boolean();
      } else if (key == "shape" && !shape) {
        shape = extents();
      } else {
        input_.refuse("malformed header: unknown or repeated key ", excerpt(key));
      }
    });
    skip_space();
    if (!rest_.empty()) malformed("nothing more");
    if (!type || !column_major || !shape) {
      input_.refuse("malformed header: it needs the keys 'descr', 'fortran_order' and 'shape'");
    }
    return {*type, *shape, *column_major};
  }

 private:
  [[noreturn]] void malformed(std::string_view expected) const {
    input_.refuse("malformed header: expected ", expected, " at ",
                  rest_.empty() ? "its end" : excerpt(rest_));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(excerpt(token));
  }

  /// Items between brackets, separated by commas; the last comma is optional.
  template <class ParseItem>
  void sequence(std::string_view open, std::string_view close, ParseItem parse_item) {
    expect(open);
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    accept("u");  // Python 2's mark of a Unicode string.
    const bool quoted = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = quoted ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) malformed("a string");
    const std::string_view content = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return content;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) malformed("True or False");
    return false;
  }

  Dims extents() {
    Dims shape;
    sequence("(", ")", [&] {
      Index extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc{}) malformed("an extent below 2^63");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2's mark of a long integer.
      if (shape.size() == max_rank) input_.refuse("holds more than ", max_rank, " axes");
      shape.push_back(extent);
    });
    return shape;
  }

  /// An optional byte order, a letter for the kind and the size.
  StoredType dtype() {
    if (accept("[") || accept("(")) input_.refuse("holds a structured dtype, which no tensor can");
    const std::string_view text = string();
    const bool has_order = text.find_first_of("<>|=") == 0;
    std::string_view code = text.substr(has_order ? 1 : 0);
    if (code.starts_with('O')) input_.refuse("holds pickled Python objects, which no tensor can");
    if (code == "?") code = "b1";

    if (code == "c16" || (code.size() == 2 && code.find_first_of("biufc") == 0)) {
      StoredType type{static_cast<StoredType::Kind>(code[0]), code == "c16" ? 16 : code[1] - '0'};
      type.swapped =
          type.bytes > 1 && text.find_first_of("<>") == 0 && text[0] != native_order_mark;
      if (is_supported(type)) return type;
    }
    input_.refuse("holds dtype ", excerpt(text),
                  ", not bools, or integers, floats or complex numbers of up to 64 bits");
  }

  std::string_view rest_;
  const ByteSource& input_;
};

}  // namespace weft::detail
