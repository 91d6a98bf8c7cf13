#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <string_view>
#include <vector>

#include <weft/weft.hpp>

#include "support/op_table/row.hpp"

// Operands whose element type and layout are run-time values, so that trying another one costs
// no compile time.
namespace weft::table {

struct Codec {
  std::string_view name;
  Index size;
  double tolerance;
  void (*store)(std::byte*, double);
  double (*load)(const std::byte*);
};

template <class T>
inline constexpr Codec codec{detail::dtype_name<T>(), sizeof(T),
                             std::floating_point<T> ? (sizeof(T) == 4 ? 2e-5 : 1e-12) : 0,
                             [](std::byte* to, double value) {
                               T stored{};
                               if constexpr (std::same_as<T, bool>) {
                                 stored = value > 0;
                               } else if constexpr (std::integral<T>) {
                                 stored = static_cast<T>(std::llround(std::floor(value)));
                               } else {
                                 stored = static_cast<T>(value);
                               }
                               std::memcpy(to, &stored, sizeof(T));
                             },
                             [](const std::byte* from) {
                               T stored{};
                               std::memcpy(&stored, from, sizeof(T));
                               return detail::convert<double>(stored);
                             }};

enum class Order { row_major, transposed, reversed, gaps, padded_rows, same_rows, same_columns };

inline constexpr std::array order_names{"row-major",   "transposed",     "reversed",     "gaps",
                                        "padded rows", "first stride 0", "last stride 0"};

using Memory = std::vector<std::byte>;

/// A shape laid out in memory that belongs to someone else.
struct Placed {
  Placed(const Codec& elements, const Dims& extents, Order order)
      : type(&elements), shape(extents), strides(extents) {
    const std::size_t rank = shape.size();
    cells = order == Order::gaps ? 2 : 1;
    for (std::size_t i = 0; i < rank; ++i) {
      const std::size_t axis = order == Order::transposed ? i : rank - 1 - i;
      strides[axis] = order == Order::reversed ? -cells : cells;
      cells *= std::max<Index>(shape[axis], 1) + (order == Order::padded_rows && i == 0 ? 3 : 0);
    }
    if (order == Order::reversed) offset = cells - 1;
    if (order == Order::same_rows && rank > 0) strides[0] = 0;
    if (order == Order::same_columns && rank > 0) strides.back() = 0;
  }

  std::byte* address(const Dims& at) const {
    Index cell = offset;
    for (std::size_t axis = 0; axis < at.size(); ++axis) cell += at[axis] * strides[axis];
    return memory + cell * type->size;
  }

  Values values() const {
    return naive::generate(shape, [&](const Dims& at) { return type->load(address(at)); });
  }

  /// Moves into new memory of at least `bytes`, filled with random values.
  [[nodiscard]] Memory fill(const Domain& domain, std::minstd_rand& random, Index bytes = 0) {
    const Index count = std::max(cells, bytes / type->size + 1);
    Memory filled(count * type->size);
    memory = filled.data();
    for (Index cell = 0; cell < count; ++cell) {
      const double fraction = static_cast<double>(random()) * 0x1p-31;
      const double value = domain.low + (domain.high - domain.low) * fraction;
      type->store(memory + cell * type->size,
                  domain.step == 0 ? value : std::floor(value / domain.step) * domain.step);
    }
    return filled;
  }

  template <class T, std::size_t N>
  [[gnu::noinline]] View<T, N> as() const {
    return view(reinterpret_cast<T*>(memory) + offset, detail::to_shape<N>(shape),
                detail::to_shape<N>(strides));
  }

  const Codec* type;
  Dims shape;
  Dims strides;
  Index offset = 0;
  Index cells = 0;
  std::byte* memory = nullptr;
};

}  // namespace weft::table
