#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <limits>
#include <span>
#include <string_view>

#include <weft/core/storage.hpp>
#include <weft/kernels/math/primitives.hpp>
#include <weft/plan/chain_order.hpp>
#include <weft/plan/product_stage.hpp>

// The products of a chain that runs in another order than was written. Its partial products are not
// the user's, and may overflow or vanish where those do not; then the chain is redone as written.
namespace weft::detail::inline WEFT_ABI::chains {
inline namespace WEFT_TARGET {

/// Shows `see` the size of each value at least once, in a batch or as a scalar.
template <class T>
[[gnu::always_inline]] inline void for_each_size(const GemmMatrix<const T>& m, const auto& see) {
  const auto line = [&](const T* values, Index count, Index step) __attribute__((always_inline)) {
    if (step != 1 || count < lanes<T>) {
      for (Index i = 0; i < count; ++i) see(std::abs(values[i * step]));
    } else {
      for (Index i = 0; i < count; i += lanes<T>)
        see(math::abs(load(values + std::min(i, count - lanes<T>))));
    }
  };
  if (m.columns == 1 || m.row_stride == m.columns * m.column_stride) {
    line(m.data, m.rows * m.columns, m.columns == 1 ? m.row_stride : m.column_stride);
  } else if (magnitude(m.row_stride) < magnitude(m.column_stride) && m.rows > 1) {
    for (Index j = 0; j < m.columns; ++j) line(&m(0, j), m.rows, m.row_stride);
  } else {
    for (Index i = 0; i < m.rows; ++i) line(&m(i, 0), m.columns, m.column_stride);
  }
}

/// Whether all values are finite, and none is smaller in size than `least`.
template <class T>
[[gnu::noinline]] bool is_in_range(const GemmMatrix<const T>& m, T least) {
  bool all = true;
  for_each_size(m, [&]<class V>(V size) __attribute__((always_inline)) {
    const auto is_within = size >= V(least) && size <= V(std::numeric_limits<T>::max());
    if constexpr (std::same_as<V, T>) {
      all = all && is_within;
    } else {
      all = xsimd::all(is_within) && all;
    }
  });
  return all;
}

/// The least size of a value that is not zero.
template <class T>
[[gnu::noinline]] T least_size(const GemmMatrix<const T>& m) {
  using V = Batch<T>;
  const V largest(std::numeric_limits<T>::max());
  V leasts = largest;
  for_each_size(m, [&](V sizes) __attribute__((always_inline)) {
    leasts = math::at_most(leasts, xsimd::select(sizes > V(0), sizes, largest));
  });
  return fold_lanes(leasts, [](auto a, auto b) { return a < b ? a : b; });
}

}  // namespace WEFT_TARGET

/// A product that only the next one reads.
template <std::floating_point T>
class InnerStage final : public GemmStage<T> {
 public:
  using GemmStage<T>::GemmStage;

  void run(const Epilogue& epilogue) override {
    GemmStage<T>::run(epilogue);
    const auto matrix = [&](std::size_t k) { return as_matrix<const T>(this->values[k], true); };
    constexpr T smallest = std::numeric_limits<T>::min();
    // Zeros are common, and have lost nothing unless some term can have underflowed.
    left_range =
        !is_in_range(matrix(0), smallest) &&
        (!is_in_range(matrix(0), T{0}) || least_size(matrix(1)) * least_size(matrix(2)) < smallest);
  }

  bool left_range = false;
};

/// The last product. After its own two operands, its inputs are all the factors.
template <std::floating_point T, std::size_t K>
class LastStage final : public GemmStage<T> {
 public:
  LastStage(std::span<Value> operands, const ChainOrder<K>& written,
            std::span<const bool* const> left_range)
      : GemmStage<T>(operands), written_(&written), left_range_(left_range) {}

  void run(const Epilogue& epilogue) override {
    const GemmMatrix<T> output = this->problem().c;
    // What is accumulated into must survive a first try.
    const bool is_apart = this->beta != T{0};
    const Owned apart = is_apart ? Owned(output.rows, output.columns) : Owned();
    const GemmMatrix<T> product = is_apart ? apart.writable() : output;
    if (!try_reordered(product)) redo(product);
    for (Index row = 0; is_apart && row < output.rows; ++row) {
      for (Index column = 0; column < output.columns; ++column)
        output(row, column) = product(row, column) + this->beta * output(row, column);
    }
    products::report_all(output.rows * output.columns, epilogue);
  }

  std::string_view implementation(bool /*has_epilogue*/) const override {
    return GemmStage<T>::implementation(false);
  }

 private:
  /// A matrix, and its memory unless that is an operand's.
  struct Owned {
    Owned() = default;
    explicit Owned(const GemmMatrix<const T>& factor) : matrix(factor) {}
    Owned(Index rows, Index columns)
        : storage(rows * columns * size_of<T>),
          matrix{static_cast<const T*>(storage.memory()), rows, columns, columns, 1} {}

    GemmMatrix<T> writable() const {
      return {static_cast<T*>(storage.memory()), matrix.rows, matrix.columns, matrix.columns, 1};
    }

    Storage storage;
    GemmMatrix<const T> matrix{};
  };

  bool try_reordered(const GemmMatrix<T>& c) const {
    for (const bool* has_left : left_range_) {
      if (*has_left) return false;
    }
    const Gemm<T> last = this->problem();
    gemm<T>({last.a, last.b, c, last.alpha, T{0}});
    return is_in_range<T>({c.data, c.rows, c.columns, c.row_stride, c.column_stride}, 0);
  }

  [[gnu::cold]] void redo(const GemmMatrix<T>& c) const {
    const std::span<const Value> factors = this->values.subspan(3);
    const auto part = [&](std::size_t first, std::size_t last) {
      return written_->product(
          first, last, [&](std::size_t i) { return Owned(as_matrix<const T>(factors[i], i == 0)); },
          [](const Owned& a, const Owned& b) {
            Owned result(a.matrix.rows, b.matrix.columns);
            gemm<T>({a.matrix, b.matrix, result.writable(), T{1}, T{0}});
            return result;
          });
    };
    const std::size_t last = factors.size() - 1;
    const std::size_t cut = written_->cuts[0][last];
    gemm<T>({part(0, cut).matrix, part(cut + 1, last).matrix, c, this->alpha, T{0}});
  }

  const ChainOrder<K>* written_;
  std::span<const bool* const> left_range_;  // Of each inner stage.
};

}  // namespace weft::detail::inline WEFT_ABI::chains
