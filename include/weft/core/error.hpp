#pragma once

#include <concepts>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#include <weft/core/index.hpp>

namespace weft {

/// Everything the library refuses at run time.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// Whether `a(i, j)` checks its bounds. Every other check is always on.
#ifdef NDEBUG
constexpr bool debug_checks = false;
#else
constexpr bool debug_checks = true;
#endif

[[gnu::cold, gnu::noinline]] inline void append(std::string& text, std::string_view piece) {
  text += piece;
}

template <std::integral I>
[[gnu::cold, gnu::noinline]] void append(std::string& text, I number) {
  text += std::to_string(number);
}

/// Writes a shape as NumPy does: (), (3,), (2, 3).
[[gnu::cold, gnu::noinline]] inline void append_tuple(std::string& text, const Index* values,
                                                      std::size_t count) {
  append(text, "(");
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0) append(text, ", ");
    append(text, values[i]);
  }
  append(text, count == 1 ? ",)" : ")");
}

template <class List>
  requires std::same_as<typename List::value_type, Index>
void append(std::string& text, const List& list) {
  append_tuple(text, list.data(), list.size());
}

/// Something to append, with its type erased, so that a new list of pieces costs little code.
struct TextPiece {
  template <class T>
  TextPiece(const T& piece) : value(static_cast<const void*>(&piece)), add(&add_as<T>) {}

  template <class T>
  [[gnu::cold]] static void add_as(std::string& text, const void* piece) {
    append(text, *static_cast<const T*>(piece));
  }

  const void* value;
  void (*add)(std::string& text, const void* piece);
};

[[gnu::cold, gnu::noinline]] inline std::string join_all(std::initializer_list<TextPiece> pieces) {
  std::string text;
  for (const TextPiece& piece : pieces) piece.add(text, piece.value);
  return text;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_with(
    std::initializer_list<TextPiece> pieces) {
  throw Error(join_all(pieces));
}

/// Joins text, integers and shapes.
template <class... Pieces>
[[gnu::cold]] std::string join(const Pieces&... pieces) {
  std::string text;
  (append(text, pieces), ...);
  return text;
}

/// Throws an Error. By convention the pieces start with the operation's name and a colon. They
/// come by value, so that the caller's copies can stay in registers.
template <class... Pieces>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
[[noreturn, gnu::cold, gnu::noinline]] void fail(Pieces... pieces) {
  fail_with({TextPiece(pieces)...});
}

}  // namespace detail
}  // namespace weft
