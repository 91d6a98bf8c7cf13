#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/expr/dense_inputs.hpp>
#include <weft/expr/planner.hpp>
#include <weft/expr/target.hpp>

// Where the types say that a statement's plan is one kernel on operands in memory, and those turn
// out to be small and plainly laid out, nothing is left for a schedule to decide. That very kernel
// is then called from the assignment. Each function returns false, having written nothing, if it is
// not so.
namespace weft::detail::inline WEFT_ISA::dense {

/// How many elements a Program gets through in so many cycles.
template <class Program>
constexpr Index elements_in(double cycles) {
  return static_cast<Index>(cycles) * size_of<Batch<float>> /
         ((Program::facts.cycles + 1) * std::max<Index>(size_of<typename Program::value_type>, 4));
}

/// A loop with a single level. Two tensors are either one and the same or apart.
template <class Memory, class X>
[[gnu::always_inline]] inline bool row(Memory& to, const X& x) {
  Inputs<X, Memory::rank, true> inputs{x, to.shape()};
  using Program = decltype(inputs.program());
  std::array<TileCursor, Program::facts.inputs + 1> cursors;
  cursors[0] = {reinterpret_cast<std::byte*>(to.data()), 0, 0};
  inputs.next = cursors.data() + 1;
  const Program program = inputs.program();
  if (!inputs.fits || to.size() >= elements_in<Program>(parallel_cycles)) [[unlikely]]
    return false;
  if constexpr (Program::facts.cycles <= 2 * costly_cycles) {
    std::array<Row, Program::facts.inputs> rows;
#pragma GCC unroll 16
    for (std::size_t k = 0; k != rows.size(); ++k) rows[k] = {cursors[k + 1].data};
    run_row(program, rows.data(), to.data(), to.size());
  } else {
    // Beside this much arithmetic a call costs nothing, and the loop is compiled only once.
    run_tile<Program>(&program, cursors.data(), 1, to.size());
  }
  return true;
}

/// A loop with one or two levels, which are a single Block.
template <class Memory, class X>
bool block(Memory& to, const X& x) {
  using T = typename Memory::value_type;
  Inputs<X, Memory::rank, false> inputs{x, to.shape(), cursor_of(to), bytes_of(to)};
  using Program = decltype(inputs.program());
  std::array<TileCursor, Program::facts.inputs + 1> cursors;
  cursors[0] = inputs.result;
  inputs.next = cursors.data() + 1;
  const Program program = inputs.program();
  const Index rows = Memory::rank == 2 ? inputs.domain.front() : 1;
  const Index columns = inputs.domain.back();
  const Index across = magnitude(inputs.result.column_step);
  const bool is_in_order =
      rows == 1 ? across > 0 || columns == 1
                : across > 0 && magnitude(inputs.result.row_step) >= columns * across;
  const bool is_hoisted = Program::facts.cycles > costly_cycles && x.size() < to.size();
  if (!inputs.fits || !is_in_order || is_hoisted || to.size() == 0 ||
      to.size() >= elements_in<Program>(task_cycles)) {
    return false;
  }
  static constexpr auto sizes = [] {
    std::array<Index, Program::facts.inputs + 2> all{size_of<T>};
    for (std::size_t k = 1; k < all.size(); ++k) all[k] = program_table<Program>.input_sizes[k - 1];
    // Nothing is hoisted here, and an absent input has no size.
    for (const ListedOperation& entry : program_table<Program>.operations) {
      if (entry.optional_count != 0) all[entry.input + 1] = 0;
    }
    return all;
  }();
  run_block(erase(program), cursors, sizes.data(), rows, columns);
  return true;
}

/// A reduction with a single level, which it folds.
template <class X>
[[gnu::always_inline]] inline bool total(typename X::value_type& to, const X& x) {
  using T = typename X::value_type;
  const auto& arg = child<0>(x.args);
  Inputs<ArgOf<X, 0>, ArgOf<X, 0>::rank, true> inputs{arg, arg.shape()};
  using Program = decltype(inputs.program());
  using Fold = decltype(x.op.template fold<T>());
  if constexpr (AnyNode<ArgOf<X, 0>> && !sums_in_registers<Fold, Program>) return false;
  std::array<TileCursor, Program::facts.inputs + 1> cursors;
  inputs.next = cursors.data() + 1;
  const Program program = inputs.program();
  const Index count = arg.size();
  if (!inputs.fits || count == 0 || count >= elements_in<Program>(task_cycles)) return false;
  const Fold fold = x.op.template fold<T>();
  T result{};
  if constexpr (!AnyNode<ArgOf<X, 0>>) {
    reduce_rows(fold, arg.data(), 1, count, &result);
  } else if constexpr (sums_in_registers<Fold, Program>) {
    auto sum = fold.start();
    cursors[0] = {reinterpret_cast<std::byte*>(&sum), 0, 0};
    sum_tile<typename Fold::Summing, Program>(&program, cursors.data(), 1, count);
    result = fold.finish(sum, count);
  }
  if constexpr (Fallible<Fold>) {
    if (fold.doubts(result)) return false;
  }
  to = result;
  return true;
}

/// A product whose result overlaps an operand goes through a temporary, as in its plan.
template <class T>
[[gnu::noinline]] bool through_temporary(Gemm<T>& product) {
  std::array<T, 256> temporary;
  const Index count = product.c.rows * product.c.columns;
  if (count > std::ssize(temporary)) return false;
  T* const result = std::exchange(product.c.data, temporary.data());
  const bool adds = std::exchange(product.beta, T{0}) != T{0};
  gemm(product);
  for (Index i = 0; i < count; ++i)
    result[i] = adds ? wrapping_add(temporary[i], result[i]) : temporary[i];
  return true;
}

/// `to = term`, or with `Adds`, `to += term`.
template <bool Adds, class Memory, class Term>
[[gnu::always_inline]] inline bool product(Memory& to, const Term& term) {
  using T = typename Memory::value_type;
  using Product = std::remove_cvref_t<decltype(*term.node)>;
  bool overlaps = false;
  const auto matrix = [&]<class X>(const X& x, bool is_left) __attribute__((always_inline)) {
    if constexpr (BorrowedLeaf<X>) x.lease.check();
    overlaps |= !lie_apart(bytes_of(x), bytes_of(to));
    return as_matrix(x.data(), x.shape(), x.strides(), is_left);
  };
  // Built in place: a copy would have to wait for the narrower stores that made it.
  const auto& operands = term.node->args;
  const Index rows = ArgOf<Product, 0>::rank == 2 ? child<0>(operands).shape().front() : 1;
  const Index columns = ArgOf<Product, 1>::rank == 2 ? child<1>(operands).shape().back() : 1;
  Gemm<T> product{matrix(child<0>(operands), true),
                  matrix(child<1>(operands), false),
                  {to.data(), rows, columns, columns, 1},
                  term.factor.scale(T{1}),
                  Adds ? T{1} : T{0}};
  if (!same_shape(to.shape(), term.node->extents) || !suits_gemm(product.alpha) ||
      (AnyView<Memory> && !is_row_major(to.shape(), to.strides()))) {
    return false;
  }
  if (overlaps) return through_temporary(product);
  gemm(product);
  return true;
}

template <class X>
using LastTerm = std::remove_cvref_t<decltype(hana::back(
    product_sums::terms<true>(std::declval<const X&>(), Coefficient<typename X::value_type>{})))>;

template <class X, std::size_t N>
concept Total =
    NodeOfKind<X, OpKind::reduce> && N == 0 && std::floating_point<typename X::value_type> &&
    is_plain_map<StoredArg<X, 0>, ArgOf<X, 0>::rank>;

template <class X, std::size_t N>
concept ProductOfMemory =
    MatrixProduct<X> && X::rank == N && !AnyNode<ArgOf<X, 0>> && !AnyNode<ArgOf<X, 1>>;

template <class X, std::size_t N, bool Updates>
concept LoneProduct =
    product_sums::product_count<X>() == 1 && product_sums::is_lone_product<X, Updates> &&
    ProductOfMemory<std::remove_cvref_t<decltype(*LastTerm<X>::node)>, N>;

template <class S, class X = ArgOf<S, 0>>
concept OneRow =
    is_plain_map<X, S::rank> &&
    (S::rank == 0 || (AnyTensorTarget<decltype(S::Operation::target)> && !reads_views<X>));

template <class S>
concept OneBlock = is_plain_map<ArgOf<S, 0>> && (S::rank == 1 || S::rank == 2);

/// Beside building a statement of more bytes than this, planning it takes little time.
inline constexpr std::size_t largest_statement = 1024;

/// An assignment that has a dense path.
template <class S, class X = ArgOf<S, 0>>
concept HasPath = S::Operation::write != ops::Write::reduce && sizeof(S) <= largest_statement &&
                  (OneRow<S> || OneBlock<S> || Total<X, S::rank> ||
                   LoneProduct<X, S::rank, S::Operation::write == ops::Write::update>);

template <HasPath S>
[[gnu::always_inline]] inline bool run(const S& statement) {
  // Only a schedule reports to a read_observer.
  if (read_observer != nullptr) return false;
  using X = ArgOf<S, 0>;
  const X& x = child<0>(statement.args);
  auto& to = contents(statement.op.target);
  if constexpr (OneRow<S>) {
    return row(to, x);
  } else if constexpr (OneBlock<S>) {
    return same_shape(to.shape(), statement.extents) && block(to, x);
  } else if constexpr (Total<X, S::rank>) {
    return total(*to.data(), x);
  } else {
    constexpr bool adds = S::Operation::write == ops::Write::update;
    return product<adds>(
        to, hana::back(product_sums::terms<true>(x, Coefficient<typename X::value_type>{})));
  }
}

}  // namespace weft::detail::inline WEFT_ISA::dense
