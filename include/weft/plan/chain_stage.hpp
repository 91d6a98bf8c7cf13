#pragma once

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
namespace weft::detail::inline WEFT_ISA::chains {

/// What sizes the values of a matrix have. Zeros are left out of the least.
template <std::floating_point T>
struct Magnitudes {
  [[gnu::noinline]] explicit Magnitudes(GemmMatrix<const T> m) {
    if (magnitude(m.row_stride) < magnitude(m.column_stride) || m.columns == 1)
      m = products::transposed(m);
    using V = Batch<T>;
    const V largest(std::numeric_limits<T>::max());
    V leasts = largest;
    BatchMask<T> zeros(false), finite(true);
    const auto see = [&](V values) __attribute__((always_inline)) {
      const V sizes = math::abs(values);
      zeros = zeros | (sizes == V(0));
      finite = finite & (sizes <= largest);
      leasts = math::at_most(leasts, xsimd::select(sizes > V(0), sizes, largest));
    };
    for (Index row = 0; row < m.rows; ++row) {
      Index column = 0;
      for (; m.column_stride == 1 && column + lanes<T> <= m.columns; column += lanes<T>)
        see(load(&m(row, column)));
      for (; column < m.columns; ++column) see(V(m(row, column)));
    }
    least = fold_lanes(leasts, [](auto a, auto b) { return a < b ? a : b; });
    has_zero = xsimd::any(zeros);
    is_finite = xsimd::all(finite);
  }

  T least;
  bool has_zero;
  bool is_finite;
};

/// A product that only the next one reads.
template <std::floating_point T>
class InnerStage final : public GemmStage<T> {
 public:
  using GemmStage<T>::GemmStage;

  void run(Epilogue epilogue) override {
    GemmStage<T>::run(epilogue);
    const auto sizes = [&](std::size_t k) {
      return Magnitudes<T>(as_matrix<const T>(this->values[k], true));
    };
    const Magnitudes<T> result = sizes(0);
    constexpr T smallest = std::numeric_limits<T>::min();
    // Zeros are common, and have lost nothing unless some term can have underflowed.
    left_range = !result.is_finite || ((result.has_zero || result.least < smallest) &&
                                       sizes(1).least * sizes(2).least < smallest);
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

  void run(Epilogue epilogue) override {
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
    return Magnitudes<T>({c.data, c.rows, c.columns, c.row_stride, c.column_stride}).is_finite;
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
    const std::size_t cut = written_->cut_of(0, last);
    gemm<T>({part(0, cut).matrix, part(cut + 1, last).matrix, c, this->alpha, T{0}});
  }

  const ChainOrder<K>* written_;
  std::span<const bool* const> left_range_;  // Of each inner stage.
};

}  // namespace weft::detail::inline WEFT_ISA::chains
