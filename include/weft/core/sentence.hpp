#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/core/dims.hpp>

// A static_assert can only show fixed text. These let a compiler's error show shapes too.
namespace weft::detail {

/// Text that can be a template argument, joined from words and shapes.
struct Sentence {
  template <class... Pieces>
  constexpr Sentence(const Pieces&... pieces) {
    std::size_t size = 0;
    (append(size, pieces), ...);
  }

  char text[192]{};  // NOLINT(modernize-avoid-c-arrays): compilers print only this as a string.

 private:
  constexpr void append(std::size_t& size, std::string_view words) {
    for (const char letter : words.substr(0, sizeof text - 1 - size)) text[size++] = letter;
  }

  constexpr void append(std::size_t& size, Index number) {
    if (number >= 10) append(size, number / 10);
    append(size, std::string_view("0123456789").substr(static_cast<std::size_t>(number % 10), 1));
  }

  constexpr void append(std::size_t& size, const Dims& shape) {
    append(size, "(");
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis > 0) append(size, ", ");
      append(size, shape[axis]);
    }
    append(size, shape.size() == 1 ? ",)" : ")");
  }
};

/// Part of a sentence, with no room to spare: Clang prints only that as text.
template <std::size_t Length>
struct Quote {
  constexpr explicit Quote(std::string_view words) {
    text[words.copy(text, Length)] = '\0';  // Clang must see that written, too.
  }

  char text[Length + 1]{};  // NOLINT(modernize-avoid-c-arrays)
};

template <auto... Why>
struct Refused;

#ifdef __clang__
inline constexpr std::size_t longest_quoted = 24;  // It abridges longer text.
#else
inline constexpr std::size_t longest_quoted = sizeof(Sentence);
#endif

template <Sentence Why, std::size_t Part>
inline constexpr auto quote_of = [] {
  constexpr auto words = std::string_view(Why.text).substr(Part * longest_quoted, longest_quoted);
  return Quote<words.size()>(words);
}();

/// The error for a missing base quotes it, and no other error follows.
template <Sentence Why, class Parts = std::make_index_sequence<
                            (std::string_view(Why.text).size() - 1) / longest_quoted + 1>>
struct Refusing;
template <Sentence Why, std::size_t... Parts>
struct Refusing<Why, std::index_sequence<Parts...>> : Refused<quote_of<Why, Parts>...> {};

/// Stops the build with one error, which holds the sentence.
template <Sentence Why>
constexpr void refuse() {
  static_cast<void>(sizeof(Refusing<Why>));
}

}  // namespace weft::detail
