#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <iomanip>
#include <ostream>
#include <sstream>
#include <string>
#include <vector>

#include <weft/expr/run.hpp>

namespace weft {
namespace detail {

/// Nested brackets around aligned columns. Of a tensor above 1000 elements, only three at each end
/// of each axis.
class Printer {
 public:
  Printer(const Layout& layout, FunctionRef<std::string(Index)> text_at) : layout_(layout) {
    collect(text_at, 0, 0);
  }

  /// `is_decimal` asks that where one number has a point, all get one.
  [[gnu::cold]] void print(std::ostream& stream, bool is_decimal) {
    if (layout_.size() == 0)
      return void(stream << (layout_.rank() == 1 ? "[]" : join("[] of shape ", layout_.shape)));
    std::string text = laid_out();
    if (text.find('\n') != std::string::npos) {
      align(is_decimal);
      text = laid_out();
    }
    stream << text;
  }

 private:
  static constexpr Index edge = 3;
  static constexpr std::size_t line_width = 75;

  bool skips_from(std::size_t axis, Index i) const {
    return layout_.size() > 1000 && layout_.shape[axis] > 2 * edge && i == edge;
  }

  [[gnu::cold]] void collect(FunctionRef<std::string(Index)> text_at, std::size_t axis,
                             Index offset) {
    if (layout_.size() == 0) return;
    if (axis == layout_.rank()) return cells_.push_back(text_at(offset));
    for (Index i = 0; i < layout_.shape[axis]; ++i) {
      if (skips_from(axis, i)) i = layout_.shape[axis] - edge;
      collect(text_at, axis + 1, offset + i * layout_.strides[axis]);
    }
  }

  /// Gives all cells one width, with their points or exponents above one another.
  [[gnu::cold]] void align(bool is_decimal) {
    const auto whole_part = [&](const std::string& cell) {
      return is_decimal ? std::min(cell.find_first_of(".eE"), cell.size()) : cell.size();
    };
    const bool has_points = is_decimal && std::ranges::any_of(cells_, [](const std::string& cell) {
                              return cell.find('.') != std::string::npos;
                            });
    std::size_t left = 0, right = 0;
    for (std::string& cell : cells_) {
      const bool is_whole = cell.find_first_not_of(" +-0123456789") == std::string::npos;
      if (has_points && is_whole && cell.back() != ' ') cell += '.';
      left = std::max(left, whole_part(cell));
      right = std::max(right, cell.size() - whole_part(cell));
    }
    for (std::string& cell : cells_) {
      cell.insert(0, left - whole_part(cell), ' ');
      cell.resize(left + right, ' ');
    }
  }

  [[gnu::cold]] std::string laid_out() const {
    std::string text;
    const std::string* next = cells_.data();
    append_axis(text, next, 0);
    return text;
  }

  [[gnu::cold]] void append_axis(std::string& text, const std::string*& next,
                                 std::size_t axis) const {
    if (axis == layout_.rank()) return void(text += *next++);
    const std::size_t below = layout_.rank() - axis - 1;
    const auto separate = [&](std::size_t length) {
      const std::size_t used = text.size() - (text.rfind('\n') + 1);
      const bool wraps = used + 2 + length + layout_.rank() > line_width;
      text += below == 0 && !wraps ? ", "
                                   : "," + std::string(std::max<std::size_t>(below, 1), '\n') +
                                         std::string(axis + 1, ' ');
    };
    text += '[';
    for (Index i = 0; i < layout_.shape[axis]; ++i) {
      if (skips_from(axis, i)) {
        separate(3);
        text += "...";
        i = layout_.shape[axis] - edge;
      }
      if (i > 0) separate(next->size());
      append_axis(text, next, axis + 1);
    }
    text += ']';
  }

  const Layout& layout_;
  std::vector<std::string> cells_;
};

/// An int8 is a number and not a character, and the sign of a NaN differs between processors.
template <class T>
auto printable(T value) {
  if constexpr (Inexact<T>) return std::isnan(+value) ? std::abs(+value) : +value;
  return +value;
}

template <class T>
void print(std::ostream& stream, const T* data, const Layout& layout) {
  std::ostringstream cell;
  cell.imbue(stream.getloc());
  cell.flags(stream.flags());
  cell.precision(stream.precision());
  cell.fill(stream.fill());
  const auto width = static_cast<int>(stream.width(0));
  const auto text_at = [&](Index offset) {
    const T value = data[offset];
    if constexpr (std::same_as<T, bool>) {
      cell << std::setw(width) << (value ? "true" : "false");
    } else if constexpr (Complex<T>) {
      cell.flags(stream.flags());
      cell << printable(value.real()) << std::showpos << printable(value.imag()) << 'j';
      const std::string whole = cell.str();
      cell.str({});
      cell << std::setw(width) << whole;
    } else {
      cell << std::setw(width) << printable(value);
    }
    std::string text = cell.str();
    cell.str({});
    return text;
  };
  Printer(layout, text_at).print(stream, category_of<T> == floating_category);
}

}  // namespace detail

namespace detail::shape_printing {

/// It takes a conversion, so that any operator of the program's own is preferred.
struct Printed {
  template <class List>
    requires AnyShape<List> || std::same_as<List, Dims>
  Printed(const List& shape) : text(join(shape)) {}

  std::string text;
};

inline std::ostream& operator<<(std::ostream& stream, const Printed& shape) {
  return stream << shape.text;
}

}  // namespace detail::shape_printing

using detail::shape_printing::operator<<;

inline namespace WEFT_ABI {

/// Prints the values, following the stream's precision and width for each.
template <detail::Typed X>
  requires(!Statement<X>)
std::ostream& operator<<(std::ostream& stream, const X& x) {
  if constexpr (detail::InMemory<X> || detail::Inline<X>) {
    const auto values = view(x);
    detail::print(stream, values.data(), {values.shape(), values.strides()});
    return stream;
  } else {
    return stream << eval(x);
  }
}

}  // namespace WEFT_ABI
}  // namespace weft

// A Shape is a std::array, for which lookup would not search weft.
using weft::detail::shape_printing::operator<<;
