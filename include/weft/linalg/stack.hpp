#pragma once

#include <algorithm>
#include <complex>
#include <cstddef>
#include <limits>
#include <mutex>
#include <string_view>

#include <weft/core/dtype.hpp>
#include <weft/core/layout.hpp>
#include <weft/core/strided.hpp>
#include <weft/kernels/copy_tile.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/threads.hpp>
#include <weft/linalg/lapack.hpp>

// Walking a batch of matrices, and saying which of them is at fault.
namespace weft::detail::inline WEFT_ISA::matrices {

using lapack::WorkArray;

/// Which entries of a matrix count. The others are taken as zeros, whatever they hold.
enum class Entries : unsigned char { all, lower, upper };

constexpr bool counts(Entries entries, Index row, Index column) {
  return entries == Entries::all || (entries == Entries::lower ? column <= row : column >= row);
}

/// The matrices over the last two axes of an operand with any strides.
template <class T>
struct MatrixStack {
  explicit MatrixStack(const Strided<const T>& values)
      : data(values.data),
        batch(values.shape.part(0, values.rank() - 2)),
        batch_strides(values.strides.part(0, batch.size())),
        rows(values.shape[batch.size()]),
        columns(values.shape.back()),
        row_stride(values.strides[batch.size()]),
        column_stride(values.strides.back()) {}

  explicit MatrixStack(const GemmMatrix<const T>& one)
      : data(one.data),
        rows(one.rows),
        columns(one.columns),
        row_stride(one.row_stride),
        column_stride(one.column_stride) {}

  Index count() const { return batch.product(); }
  GemmMatrix<const T> operator[](Index i) const {
    const Index offset =
        batch.size() == 1 ? i * batch_strides[0] : offset_at(batch, batch_strides, i);
    return {data + offset, rows, columns, row_stride, column_stride};
  }

  const T* data;
  Dims batch;
  Dims batch_strides;
  Index rows;
  Index columns;
  Index row_stride;
  Index column_stride;
};

template <class T>
void copy_matrix(const GemmMatrix<T>& to, const GemmMatrix<const T>& from) {
  const auto cursor = [](const auto& matrix) {
    return TileCursor(reinterpret_cast<std::byte*>(const_cast<T*>(matrix.data)),
                      matrix.row_stride * size_of<T>, matrix.column_stride * size_of<T>);
  };
  copy_tile(cursor(to), cursor(from), to.rows, to.columns, size_of<T>);
}

template <class T>
void keep_only(Entries entries, const GemmMatrix<T>& matrix) {
  for (Index column = 0; entries != Entries::all && column < matrix.columns; ++column) {
    const bool keeps_lower = entries == Entries::lower;
    for (Index row = keeps_lower ? 0 : column + 1;
         row < (keeps_lower ? std::min(column, matrix.rows) : matrix.rows); ++row)
      matrix(row, column) = 0;
  }
}

template <class T>
bool are_finite(const T* values, Index count) {
  using Real = RealOf<T>;
  const auto* const parts = reinterpret_cast<const Real*>(values);
  count *= size_of<T> / size_of<Real>;
  BatchMask<Real> finite(true);
  for (Index i = 0; i < count; i += lanes<Real>) {
    const Batch<Real> batch =
        i + lanes<Real> <= count ? load(parts + i) : load_first(parts + i, count - i);
    finite = finite & (batch - batch == Batch<Real>(0));
  }
  return xsimd::all(finite);
}

/// A matrix as LAPACK takes it. A spare column follows, since the complex gemv of OpenBLAS 0.3.21
/// loads the element after the last of its vector, and LAPACK gives it rows as vectors.
template <class T>
struct ColumnMajor {
  ColumnMajor(Index height, Index width)
      : rows(height), columns(width), values(height * (width + 1)) {}

  T* data() const { return values.data(); }
  T& operator()(Index row, Index column) const { return values[row + column * rows]; }

  /// Fills its top left corner, and returns whether all is finite.
  bool read(const GemmMatrix<const T>& source, Entries entries = Entries::all) const {
    if (source.rows < rows) std::fill_n(data(), rows * source.columns, T{});
    const GemmMatrix<T> corner{data(), source.rows, source.columns, 1, rows};
    copy_matrix(corner, source);
    keep_only(entries, corner);
    return are_finite(data(), rows * source.columns);
  }

  /// Writes a top left corner in row-major order, and returns its end.
  T* write(T* to, Index height, Index width) const {
    copy_matrix<T>({to, height, width, width, 1}, {data(), height, width, 1, rows});
    return to + height * width;
  }

  Index rows;
  Index columns;
  WorkArray<T> values;
};

// What may be wrong with a matrix. No text means that nothing is.
using Fault = std::string_view;
inline constexpr Fault not_finite = "holds NaN or an infinity";
inline constexpr Fault right_not_finite = "has a right side that holds NaN or an infinity";
inline constexpr Fault singular = "is singular";
inline constexpr Fault indefinite = "is not positive definite";
inline constexpr Fault unconverged = "made the iteration fail to converge";

struct Failure {
  Index matrix = std::numeric_limits<Index>::max();
  Fault fault = {};
};

/// Runs `work(first, last)` over the matrices, in whole groups, and throws for the first that
/// fails. Few matrices leave the threads to LAPACK.
inline void for_matrices(std::string_view operation, const Dims& batch, Index group, Index extent,
                         FunctionRef<Failure(Index, Index)> work) {
  const Index count = batch.product(), tasks = ceil_div(count, group);
  const auto side = static_cast<double>(extent);
  const double cycles =
      tasks < thread_count() ? 0 : static_cast<double>(count) * (side * side * side + 50);
  std::mutex guard;
  Failure earliest;
  parallel_for(tasks, cycles, [&](Index first, Index last) {
    const Failure found = work(first * group, std::min(count, last * group));
    const std::scoped_lock turn(guard);
    if (found.matrix < earliest.matrix) earliest = found;
  });
  if (earliest.fault.empty()) return;
  if (batch.empty()) fail(operation, ": the matrix ", earliest.fault);
  Dims place = batch;
  for (std::size_t axis = batch.size(); axis-- > 0; earliest.matrix /= batch[axis])
    place[axis] = earliest.matrix % batch[axis];
  if (batch.size() == 1) fail(operation, ": matrix ", place[0], " of the batch ", earliest.fault);
  fail(operation, ": matrix ", place, " of the batch ", earliest.fault);
}

/// The same for `work(i)`, which takes one matrix.
inline void for_each_matrix(std::string_view operation, const Dims& batch, Index extent,
                            FunctionRef<Fault(Index)> work) {
  for_matrices(operation, batch, 1, extent, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      if (const Fault fault = work(i); !fault.empty()) return Failure{i, fault};
    }
    return Failure{};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::matrices
