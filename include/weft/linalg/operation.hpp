#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <limits>
#include <string_view>
#include <utility>

#include <weft/linalg/stack.hpp>
#include <weft/weft.hpp>

// What the operations on matrices share.
namespace weft::detail::inline WEFT_ISA::matrices {

struct MatrixOp {
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool any_strides = true;
  static constexpr bool takes_complex = true;
  template <std::size_t, class... Ts>
  using input = QuotientOf<Promoted<Ts...>>;

  /// Each matrix of the batch is a problem of its own, and costs `factor` times its size and its
  /// shorter side. The default stands for the methods that iterate.
  void describe_loops(auto& loops, double factor = 10) const {
    const Dims a = loops.shape(0);
    loops.batch(a.size() - 2);
    const auto side = static_cast<double>(std::min(a[a.size() - 2], a.back()));
    const Index right_sides = loops.operands.size() > 1 ? loops.shape(1).product() : 0;
    loops.cost(side *
               (factor * static_cast<double>(a.product()) + 2 * static_cast<double>(right_sides)));
  }
  friend bool operator==(const MatrixOp&, const MatrixOp&) = default;

  std::string_view label;  // The function that the user called.
};

/// One with several results, which lie end to end along a last axis.
struct PackingOp : MatrixOp {
  template <std::size_t N, std::size_t...>
  static constexpr std::size_t rank() {
    return N - 1;
  }
};

/// A shape as a batch of matrices.
struct Extents {
  Extents(std::string_view operation, const Dims& shape) {
    if (shape.size() < 2)
      fail(operation, ": shape ", shape, " is not that of a matrix or a batch of them");
    batch = shape.part(0, shape.size() - 2);
    rows = shape[batch.size()];
    columns = shape.back();
  }
  template <Operand X>
  Extents(std::string_view operation, const X& x) : Extents(operation, Dims(x.shape())) {
    static_assert(!Typed<X> || rank_of<X> >= 2, "weft: linalg takes a matrix, or a batch of them.");
  }

  Index least() const { return std::min(rows, columns); }
  Dims with(const Dims& last) const {
    Dims shape = batch;
    shape.append(last);
    return shape;
  }

  Dims batch;
  Index rows;
  Index columns;
};

template <class X>
Extents square_extents(std::string_view operation, const X& x) {
  const Extents extents(operation, x);
  if (extents.rows != extents.columns)
    fail(operation, ": shape ", extents.with({extents.rows, extents.columns}), " is not square");
  return extents;
}

/// Takes the results of a PackingOp apart, in their order.
template <class Packed>
class Unpacker {
 public:
  explicit Unpacker(Packed packed) : packed_(std::move(packed)) {}

  template <std::same_as<Index>... Is>
  auto next(Is... extents) {
    Dims shape = packed_.shape();
    shape = shape.without(shape.size() - 1);
    shape.append({extents...});
    const Index start = std::exchange(start_, start_ + (Index{1} * ... * extents));
    return settled(shaped<rank_of<Packed> - 1 + sizeof...(Is)>(
        part_along(packed_, -1, range(start, start_)), shape));
  }

 private:
  Packed packed_;
  Index start_ = 0;
};

template <class X>
auto adjoint(X&& x) {
  return matrix_transpose(conj(std::forward<X>(x)));
}

/// The identity matrix in the tier of `x`, and in a type that changes no other.
template <class X>
auto identity_beside(const X& /*x*/, Index extent) {
  return beside<X>(eye<bool>(extent));
}

template <class X>
double precision_of(const X& x) {
  const ElementInfo& type = element_of(x);
  const bool is_single = type.category >= floating_category &&
                         type.size <= (type.category == complex_category ? 8 : 4);
  return is_single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

// The rest is for gradients, which work on Arrays.

template <class A>
A on_diagonals(const A& vectors) {
  return where(identity_beside(vectors, vectors.shape().back()), expand_dims(vectors, -2), 0);
}

template <class A>
A diagonals_of(const A& x) {
  return diagonal(x, 0, -2, -1);
}

/// Entry (i, j) is values[j] - values[i].
template <class A>
A gaps_between(const A& values) {
  return expand_dims(values, -2) - expand_dims(values, -1);
}

/// Where nothing flows back, a divisor of zero does no harm.
template <class A>
A share_of(const A& flow, const A& divisor) {
  return flow / where(flow == 0 && divisor == 0, 1, divisor);
}

template <class A>
A off_diagonal_share(const A& flow, const A& gaps) {
  return share_of(where(identity_beside(flow, flow.shape().back()), 0, flow), gaps);
}

/// The gradient for the lower triangle that stood for a Hermitian matrix.
template <class A>
A onto_lower_triangle(const A& gradient) {
  return tril(gradient + adjoint(gradient), -1) + on_diagonals(real(diagonals_of(gradient)));
}

/// Zero for each matrix, or NaN if something flows back through vectors that complete a basis,
/// which have no derivative.
template <class A>
A through_completion(const A& flow) {
  return where(any(flow != 0, {-2, -1}, keepdims), std::numeric_limits<float>::quiet_NaN(), 0);
}

}  // namespace weft::detail::inline WEFT_ISA::matrices
