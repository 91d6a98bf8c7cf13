#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>

#include <weft/core/dims.hpp>
#include <weft/core/layout.hpp>
#include <weft/kernels/copy_tile.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/matrix.hpp>

// What the attention kernels are given.
namespace weft::detail::inline WEFT_ABI::attention {

using products::IndexInterval;

/// What may be done to the scores between their product and their softmax.
enum class StepKind : unsigned char {
  multiply,    // x * number
  divide,      // x / number
  add,         // x + mask
  subtract,    // x - mask
  keep_where,  // where(mask, x, number)
  hide_where,  // where(mask, number, x)
  tanh,
  round_to_float16,
  round_to_bfloat16,
};

/// On 16-bit floats, every other one rounds.
inline constexpr std::size_t most_steps = 12;

constexpr bool selects(StepKind kind) {
  return kind == StepKind::keep_where || kind == StepKind::hide_where;
}
constexpr bool rounds(StepKind kind) {
  return kind == StepKind::round_to_float16 || kind == StepKind::round_to_bfloat16;
}
constexpr bool has_mask(StepKind kind) {
  return selects(kind) || kind == StepKind::add || kind == StepKind::subtract;
}
constexpr bool has_number(StepKind kind) {
  return selects(kind) || kind == StepKind::multiply || kind == StepKind::divide;
}

template <class T>
GemmMatrix<const T> matrix_at(TileCursor at, Index rows, Index columns) {
  return {reinterpret_cast<const T*>(at.data), rows, columns, at.row_step / size_of<T>,
          at.column_step / size_of<T>};
}

/// Only keys and values may be narrower than the type of the result, which must then be float.
enum class Stored : unsigned char { as_result, as_float16, as_bfloat16 };

/// A matrix for each head. The heads are all positions along the leading axes, in row-major order.
struct Stack {
  std::byte* data = nullptr;
  IndexSpan heads;
  const Index* steps = nullptr;  // In bytes: along the leading axes, the rows and the columns.
  Stored stored = Stored::as_result;

  [[gnu::noinline]] TileCursor cursor(Index head) const {
    return {data + offset_at(heads, IndexSpan(steps, heads.size()), head), steps[heads.size()],
            steps[heads.size() + 1]};
  }
  template <class T>
  GemmMatrix<const T> matrix(Index head, Index rows, Index columns) const {
    return matrix_at<T>(cursor(head), rows, columns);
  }
};

/// A mask has a row for each query and a column for each key. A number is one for each head.
struct Step {
  StepKind kind = {};
  Stack mask;
  Stack number;
};

/// softmax(steps(queries @ keys')) @ values for each head. No extent is zero.
struct Problem {
  Index heads;
  Index query_count;
  Index key_count;
  Index features;  // Of a query or a key.
  Index channels;  // Of a value.
  Stack queries;
  Stack keys;
  Stack values;
  std::span<const Step> steps;
  /// Whether a row of weights that would be NaN is zero instead.
  bool zeroes_nan_weights = false;
  /// A step that rounds the weights, once they have been divided by their sum.
  std::optional<StepKind> weight_rounding = {};

  double cycles(Index vector_lanes) const {
    return static_cast<double>(heads * query_count) * static_cast<double>(key_count) *
           static_cast<double>(features + channels) / static_cast<double>(vector_lanes);
  }
};

template <class T>
TileCursor cursor_of(const GemmMatrix<T>& m) {
  return {reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(m.data)),
          m.row_stride * size_of<T>, m.column_stride * size_of<T>};
}

/// Copies `from` to the corner of `to`.
template <class T, class From>
void copy_matrix(const GemmMatrix<T>& to, const GemmMatrix<From>& from) {
  copy_tile(cursor_of(to), cursor_of(from), from.rows, from.columns, size_of<T>);
}

template <class T>
GemmMatrix<T> rows_of(const GemmMatrix<T>& m, IndexInterval rows) {
  return products::submatrix(m, rows, {0, m.columns});
}

/// An OffStackArray whose code is compiled once, since the kernels have dozens.
template <class T>
class Scratch : public OffStackArray<T> {
 public:
  [[gnu::noinline]] explicit Scratch(Index count) : OffStackArray<T>(count) {}
  [[gnu::noinline]] ~Scratch() = default;
};

}  // namespace weft::detail::inline WEFT_ABI::attention
