#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/dims.hpp>

namespace weft::detail {

/// An einsum string with one label for each axis. The axes under an ellipsis get labels that are
/// no letters, numbered from the last so that they line up as in broadcasting.
class Subscripts {
 public:
  static constexpr std::size_t most_operands = 64;

  Subscripts(std::string_view text, std::span<const Dims> shapes) : text_(text.substr(0, 200)) {
    if (shapes.size() > most_operands) refuse("it takes at most ", most_operands, " operands");
    const std::size_t arrow = text.find("->");
    std::string_view left = text.substr(0, arrow);
    const auto terms = static_cast<std::size_t>(std::count(left.begin(), left.end(), ',')) + 1;
    if (terms != shapes.size())
      refuse("it names ", terms, " operands, but ", shapes.size(), " were given");

    std::size_t widest_ellipsis = 0;
    for (const Dims& shape : shapes) {
      const std::size_t comma = std::min(left.find(','), left.size());
      const Term term = parse(left.substr(0, comma));
      left.remove_prefix(std::min(comma + 1, left.size()));
      if (term.has_ellipsis() ? term.letters.size() > shape.size()
                              : term.letters.size() != shape.size()) {
        refuse("operand ", inputs.size() + 1, " has ", term.letters.size(), " labels, but shape ",
               shape);
      }
      widest_ellipsis = std::max(widest_ellipsis, shape.size() - term.letters.size());
      inputs.push_back(term.expanded(shape.size() - term.letters.size()));
    }

    const Term last =
        arrow == std::string_view::npos ? implicit_result() : parse(text.substr(arrow + 2));
    if (widest_ellipsis > 0 && !last.has_ellipsis())
      refuse("the result needs '...' for the axes under it");
    for (const char letter : last.letters) {
      if (uses(letter) == 0)
        refuse("the result's label '", std::string(1, letter), "' is in no operand");
      if (std::count(last.letters.begin(), last.letters.end(), letter) > 1) {
        refuse("the result repeats the label '", std::string(1, letter), "'");
      }
    }
    result = last.expanded(widest_ellipsis);
  }

  template <class... Pieces>
  [[noreturn]] void refuse(const Pieces&... pieces) const {
    fail(join("einsum \"", text_, "\": ", pieces...));
  }

  /// A label as the user knows it.
  static std::string spelled(char label) { return label < 'A' ? "..." : std::string(1, label); }

  std::vector<std::string> inputs;
  std::string result;

 private:
  struct Term {
    std::string letters;
    std::size_t ellipsis = std::string::npos;

    bool has_ellipsis() const { return ellipsis != std::string::npos; }
    std::string expanded(std::size_t axes) const {
      std::string labels = letters;
      for (std::size_t k = 1; k <= axes; ++k) labels.insert(ellipsis, 1, static_cast<char>(k));
      return labels;
    }
  };

  Term parse(std::string_view piece) const {
    Term term;
    for (std::size_t i = 0; i < piece.size(); ++i) {
      const char c = piece[i];
      if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
        term.letters += c;
      } else if (piece.substr(i, 3) == "..." && !term.has_ellipsis()) {
        term.ellipsis = term.letters.size();
        i += 2;
      } else if (c != ' ') {
        refuse("expected letters and at most one '...' in each term, but found '",
               piece.substr(i, 1), "'");
      }
    }
    return term;
  }

  Index uses(char letter) const {
    Index count = 0;
    for (const std::string& labels : inputs)
      count += std::count(labels.begin(), labels.end(), letter);
    return count;
  }

  /// The ellipsis, then the letters that appear once, in ASCII order.
  Term implicit_result() const {
    Term term{{}, 0};
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (uses(letter) == 1) term.letters += letter;
    }
    return term;
  }

  std::string_view text_;
};

}  // namespace weft::detail
