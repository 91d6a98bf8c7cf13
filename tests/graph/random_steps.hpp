#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "random_graph.hpp"

// The steps of a random program. Each gives its value on the typed tier, then how to build it.
namespace weft::arrays {

using In = const Array&;

inline void RandomGraph::add_unary(std::size_t i) {
  const Cube x = steps[i].expected;
  const Dims shape = steps[i].shape;
  const double factor = std::array{2.0, -1.0, 0.0, 3.0}[below(4)];
  switch (below(7)) {
    case 0:
      return unary("negative", i, shape, -x, [](In a) { return -a; });
    case 1:
      return unary("relu", i, shape, relu(x), [](In a) { return relu(a); });
    case 2:
      return unary("tanh", i, shape, tanh(x), [](In a) { return tanh(a); }, false);
    case 3:
      return unary("materialize", i, shape, x, [](In a) { return materialize(a); });
    case 4:
      return unary("full_like", i, shape, full(x.shape(), factor),
                   [=](In a) { return full_like(a, factor); });
    default:
      return unary("scale", i, shape, factor * x, [=](In a) { return factor * a; });
  }
}

inline void RandomGraph::add_binary(std::size_t i) {
  const Dims own = steps[i].shape;
  std::size_t j = pick_or_add([&](const Dims& other) { return broadcastable(own, other); }, own);
  if (one_in(2)) std::swap(i, j);
  const Cube x = steps[i].expected;
  const Cube y = steps[j].expected;
  const Dims shape = naive::broadcast(steps[i].shape, steps[j].shape);
  switch (below(steps[i].is_exact && steps[j].is_exact ? 10 : 5)) {
    case 0:
      return binary("multiply", i, j, shape, x * y, [](In a, In b) { return a * b; });
    case 1:
    case 2:
      return binary("subtract", i, j, shape, x - y, [](In a, In b) { return a - b; });
    case 5:
      return binary("where", i, j, shape, maximum(x, y),
                    [](In a, In b) { return where(a > b, a, b); });
    case 6:
      return binary("add int32 to float32", i, j, shape, x + y, [](In a, In b) {
        return cast<double>(cast<std::int32_t>(a) + cast<float>(b));
      });
    case 7:
    case 8:
      return add_in_another_type(i, j, shape);
    default:
      return binary("add", i, j, shape, x + y, [](In a, In b) { return a + b; });
  }
}

/// Two operations, of which each wraps or rounds.
inline void RandomGraph::add_in_another_type(std::size_t i, std::size_t j, const Dims& shape) {
  const Passage type = random_passage();
  const Cube y = steps[j].expected;
  const Cube product = type.kept(type.product_factor() * Cube(steps[i].expected * y));
  if (type.is_half()) {
    return binary(
        detail::join(name_of(type.dtype), " multiply and divide"), i, j, shape,
        type.kept(product / 7.0),
        [=](In a, In b) { return type.left(type.entered(a) * type.entered(b) / 7); }, false);
  }
  binary(detail::join(name_of(type.dtype), " multiply and subtract"), i, j, shape,
         type.kept(product - y), [=](In a, In b) {
           const Array second = type.entered(b);
           return type.left(type.entered(a) * second - second);
         });
}

inline void RandomGraph::add_view(std::size_t i) {
  const Cube x = steps[i].expected;
  Dims shape = steps[i].shape;
  const std::size_t rank = shape.size();
  switch (rank == 0 ? 0 : below(8)) {
    case 0: {
      if (rank < 3) shape.insert(0, 1);
      for (Index& extent : shape) extent = extent == 1 ? random_extent() : extent;
      if (shape.product() > most_elements) return;
      return unary("broadcast_to", i, shape, broadcast_to(x, padded(shape)),
                   [=](In a) { return broadcast_to(a, shape); });
    }
    case 1:
      std::rotate(shape.begin(), shape.begin() + 1, shape.end());
      if (rank > 1 && one_in(3)) shape = {shape[0], shape.part(1, rank).product()};
      if (shape.size() < 3 && one_in(3)) shape.insert(below(shape.size() + 1), 1);
      return unary("reshape", i, shape, x, [=](In a) { return reshape(a, shape); });
    case 2: {
      const Range span = std::array{range(1, none), range(none, none, 2), range(0, 1)}[below(3)];
      const Cube part = slice(x, all, all, span);
      shape.back() = part.shape()[2];
      return unary("slice", i, shape, part, [=](In a) {
        if (rank == 3) return slice(a, all, all, span);
        return rank == 2 ? slice(a, all, span) : slice(a, span);
      });
    }
    case 3: {
      const auto axis = -1 - static_cast<Index>(below(rank));
      return unary(detail::join("flip axis ", axis, " of"), i, shape, flip(x, {axis}),
                   [=](In a) { return flip(a, {axis}); });
    }
    case 4:
      if (x.size() * 2 > most_elements) return;
      shape.back() *= 2;
      return unary("concatenate", i, shape, concatenate(x, x, -1),
                   [](In a) { return concatenate(a, a, -1); });
    default: {
      Dims order;
      for (std::size_t axis = 0; axis < rank; ++axis) {
        order.insert(below(axis + 1), static_cast<Index>(axis));
      }
      Shape<3> padded_order{0, 1, 2};
      for (std::size_t axis = 0; axis < rank; ++axis) {
        shape[axis] = steps[i].shape[order[axis]];
        padded_order[3 - rank + axis] = 3 - static_cast<Index>(rank) + order[axis];
      }
      return unary(detail::join("transpose ", order), i, shape, transpose(x, padded_order),
                   [=](In a) { return transpose(a, order); });
    }
  }
}

/// Operations that the planner cuts into pieces, or that read at indices.
inline void RandomGraph::add_pieces(std::size_t i) {
  const Cube x = steps[i].expected;
  Dims shape = steps[i].shape;
  if (shape.empty() || x.size() == 0 || x.size() * 3 > most_elements) return;
  const Index k = static_cast<Index>(below(5)) - 2;
  switch (below(shape.size() == 1 ? 3 : 4)) {
    case 0: {
      const auto axis = -1 - static_cast<Index>(below(shape.size()));
      return unary(detail::join("roll ", k, " axis ", axis, " of"), i, shape, roll(x, k, axis),
                   [=](In a) { return roll(a, k, axis); });
    }
    case 1: {
      const Index rim = shape.size() > 1 ? 1 : 0, front = shape.size() > 2 ? 1 : 0;
      for (Index& extent : shape) extent += 2;
      if (shape.product() > most_elements) return;
      return unary(detail::join("pad with ", k), i, shape,
                   pad(x, {{front, front}, {rim, rim}, {1, 1}}, k),
                   [=](In a) { return pad(a, 1, k); });
    }
    case 2: {
      const Tensor<Index, 1> places{-1, 0, static_cast<Index>(below(shape.back()))};
      shape.back() = places.size();
      return unary(detail::join("take ", places, " of"), i, shape, take(x, places, -1),
                   [=](In a) { return take(a, Array(places), -1); });
    }
    default:
      return unary(detail::join("tril ", k), i, shape, tril(x, k),
                   [=](In a) { return tril(a, k); });
  }
}

inline void RandomGraph::add_reduction(std::size_t i) {
  const Cube x = steps[i].expected;
  const Dims whole = steps[i].shape;
  if (whole.empty()) return unary("sum", i, {}, x, [](In a) { return sum(a); });
  const std::size_t position = below(whole.size());
  const Index axis = static_cast<Index>(position) - static_cast<Index>(whole.size());
  Dims kept = whole;
  kept[position] = 1;
  const auto name = [&](const char* text) { return detail::join(text, " axis ", axis, " of"); };
  if (steps[i].is_exact && one_in(6)) {
    const Passage type = random_passage();
    return unary(detail::join(name_of(type.dtype), name(" sum keeping")), i, kept,
                 type.kept(sum(x, {axis}, keepdims)),
                 [=](In a) { return type.left(sum(type.entered(a), {axis}, keepdims)); });
  }
  switch (below(whole[position] == 0 ? 4 : 7)) {
    case 0:
      return unary("sum", i, {}, sum(x, {0, 1, 2}, keepdims), [](In a) { return sum(a); });
    case 1:
      return unary(name("sum"), i, whole.without(position), sum(x, {axis}, keepdims),
                   [=](In a) { return sum(a, {axis}); });
    case 2:
    case 3:
      return unary(name("sum keeping"), i, kept, sum(x, {axis}, keepdims),
                   [=](In a) { return sum(a, {axis}, keepdims); });
    case 4:
      return unary(
          name("softmax"), i, whole, softmax(x, axis),
          [=](In a) {
            const Array e = exp(a - max(a, {axis}, keepdims));
            return e / sum(e, {axis}, keepdims);
          },
          false);
    default:
      return unary(name("max keeping"), i, kept, max(x, {axis}, keepdims),
                   [=](In a) { return max(a, {axis}, keepdims); });
  }
}

inline void RandomGraph::add_product(std::size_t i) {
  const Dims a = steps[i].shape;
  if (a.empty()) return;
  const auto suits = [&](const Dims& b) {
    if (b.size() < 2) return b == Dims{a.back()};
    return b[b.size() - 2] == a.back() && (b.size() == 2 || a.size() < 3 || b[0] == a[0]);
  };
  const Index columns = random_extent();
  if (a.back() * columns > most_elements) return;
  const std::size_t j = pick_or_add(suits, {a.back(), columns});
  const Dims b = steps[j].shape;
  Cube right = steps[j].expected;
  if (b.size() == 1) right = transpose(steps[j].expected, {0, 2, 1});

  Dims shape = a.without(a.size() - 1);
  if (b.size() == 3 && a.size() < 3) shape.insert(0, b[0]);
  if (b.size() > 1) shape.push_back(b.back());
  if (shape.product() > most_elements) return;
  const Cube product = matmul(steps[i].expected, right);
  const std::size_t count = steps.size();
  if (a.size() == 2 && b.size() == 3 && one_in(2)) {
    std::swap(shape[0], shape[1]);
    binary("dot", i, j, shape, transpose(product, {1, 0, 2}), [](In p, In q) { return dot(p, q); });
  } else if (steps[i].is_exact && steps[j].is_exact && one_in(10)) {
    binary("int32 matmul", i, j, shape, product, [](In p, In q) {
      return cast<double>(matmul(cast<std::int32_t>(p), cast<std::int32_t>(q)));
    });
  } else if (steps[i].is_exact && steps[j].is_exact && one_in(6)) {
    const Passage type = random_passage();
    binary(detail::join(name_of(type.dtype), " matmul"), i, j, shape,
           type.kept(type.product_factor() * product),
           [=](In p, In q) { return type.left(matmul(type.entered(p), type.entered(q))); });
  } else if (b.size() < 3 && one_in(2)) {
    binary("dot", i, j, shape, product, [](In p, In q) { return dot(p, q); });
  } else {
    binary("matmul", i, j, shape, product, [](In p, In q) { return matmul(p, q); });
  }
  if (steps.size() > count && one_in(2)) add_binary(count);
}

inline void RandomGraph::add_assignment(std::size_t i) {
  const std::size_t v = below(variable_count);
  const Step old = steps[final_steps[v]];
  const Step right = steps[i];
  if (!broadcastable(old.shape, right.shape)) return;
  const bool fits = naive::broadcast(old.shape, right.shape) == old.shape;
  const std::size_t kind = !fits ? 0 : below(old.shape == right.shape ? 5 : 4);
  Cube value = old.expected;
  if (kind == 0) value <<= right.expected;
  if (kind == 1) value += right.expected;
  if (kind == 2) value -= right.expected;
  if (kind == 3) value *= right.expected;
  if (kind == 4) value = right.expected;
  const auto build = [=](Build& built) -> Array {
    Array& to = built.variables[v];
    const Array& x = built.values[i];
    if (kind == 0) return built.defers ? defer(to) <<= x : to <<= x;
    if (kind == 1) return built.defers ? defer(to) += x : to += x;
    if (kind == 2) return built.defers ? defer(to) -= x : to -= x;
    if (kind == 3) return built.defers ? defer(to) *= x : to *= x;
    return built.defers ? defer(to) = x : to = x;
  };
  const char* const symbol = std::array{" <<= ", " += ", " -= ", " *= ", " = "}[kind];
  if (add(detail::join("variable ", v, symbol, i), old.shape, value, old.is_exact && right.is_exact,
          build)) {
    assignments.push_back(final_steps[v] = steps.size() - 1);
  }
}

}  // namespace weft::arrays
