#pragma once

#include <algorithm>
#include <cmath>

#include "support/op_table/reductions.hpp"
#include "support/op_table/row.hpp"

namespace weft::table {

inline Values naive_dot(const Inputs& x) {
  const Dims left = x[0].shape.without(x[0].shape.size() - 1);
  const std::size_t summed = std::max<std::size_t>(x[1].shape.size(), 2) - 2;
  Dims shape = left;
  shape.append(x[1].shape.without(summed));
  return naive::generate(shape, [&](const Dims& at) {
    Dims a = at.part(0, left.size());
    Dims b = at.part(left.size(), at.size());
    a.push_back(0);
    b.insert(summed, 0);
    double total = 0;
    for (; a.back() < x[0].shape.back(); ++a.back(), ++b[summed]) total += x[0][a] * x[1][b];
    return total;
  });
}

/// Of operands of rank 4 and 3.
inline Values naive_matmul(const Inputs& x) {
  Dims shape = naive::broadcast(x[0].shape.part(0, 2), x[1].shape.part(0, 1));
  shape.append({x[0].shape[2], x[1].shape[2]});
  return naive::generate(shape, [&](const Dims& at) {
    double total = 0;
    for (Index k = 0; k < x[1].shape[1]; ++k) {
      total += x[0][{at[0], at[1], at[2], k}] * x[1][{at[1], k, at[3]}];
    }
    return total;
  });
}

/// How a window moves along one axis of an image.
struct Slide {
  Index outputs(Index extent, Index taps) const {
    return (before + extent + after - (taps - 1) * dilation - 1) / stride + 1;
  }
  Index source(Index output, Index tap) const { return output * stride + tap * dilation - before; }

  Index stride = 1;
  Index before = 0;
  Index after = 0;
  Index dilation = 1;
};

inline Values naive_im2col(const Values& images, Index height, Index width, Slide y, Slide x,
                           double outside = 0) {
  const Dims& in = images.shape;
  const Dims shape{in[0], y.outputs(in[1], height), x.outputs(in[2], width), height, width, in[3]};
  return naive::generate(shape, [&](const Dims& at) {
    const Index i = y.source(at[1], at[3]);
    const Index j = x.source(at[2], at[4]);
    return i < 0 || i >= in[1] || j < 0 || j >= in[2] ? outside : images[{at[0], i, j, at[5]}];
  });
}

inline Values naive_conv2d(const Inputs& in, Slide y, Slide x, Index groups = 1) {
  const Dims& filter = in[1].shape;
  const Values patches = naive_im2col(in[0], filter[0], filter[1], y, x);
  Dims shape = patches.shape.part(0, 3);
  shape.push_back(filter[3]);
  return naive::generate(shape, [&](const Dims& at) {
    const Index first_channel = at[3] / (filter[3] / groups) * filter[2];
    double total = 0;
    naive::for_each_index(filter.part(0, 3), [&](const Dims& tap) {
      total += patches[{at[0], at[1], at[2], tap[0], tap[1], first_channel + tap[2]}] *
               in[1][{tap[0], tap[1], tap[2], at[3]}];
    });
    return total;
  });
}

/// Padded cells are marked as NaN and left out.
template <double (*Fold)(const Line&)>
Values naive_pool(const Values& images, Index height, Index width, Slide y, Slide x) {
  return naive::reduce(naive_im2col(images, height, width, y, x, std::nan("")), {3, 4},
                       [](const Line& window) {
                         Line inside = window;
                         std::erase_if(inside, [](double value) { return std::isnan(value); });
                         return Fold(inside);
                       });
}

template <bool Log>
Line naive_softmax(Line x) {
  const double total = naive::logsumexp(x);
  for (double& value : x) value = Log ? value - total : std::exp(value - total);
  return x;
}

// clang-format off
template <class Visit>
void for_each_product(Visit visit) {
  visit(row<Types<float, double, int32_t>, Sized<2, 5>, Sized<5, 7>>("dot of matrices",
      cases({{{2, 3}, {3, 4}}, {{5, 5}, {5, 5}}, {{1, 1}, {1, 1}}, {{1, 19}, {19, 7}},
             {{7, 19}, {19, 1}}, {{9, 1}, {1, 35}}, {{17, 21}, {21, 35}},
             {{2, 0}, {0, 2}}, {{0, 2}, {2, 3}}, {{40, 33}, {33, 50}}}),
      {reals, reals}, [](auto&& a, auto&& b) { return dot(a, b); }, naive_dot));
  visit(row<Types<float>, Sized<19>, Sized<19>>("dot of vectors",
      cases({{{1}, {1}}, {{3}, {3}}, {{67}, {67}}, {{0}, {0}}}),
      {reals, reals}, [](auto&& a, auto&& b) { return dot(a, b); }, naive_dot));
  visit(row<Types<float>, Arg<3>, Arg<1>>("dot with a vector",
      cases({{{2, 3, 4}, {4}}, {{3, 7, 35}, {35}}, {{1, 1, 1}, {1}}, {{2, 3, 0}, {0}}}),
      {reals, reals}, [](auto&& a, auto&& b) { return dot(a, b); }, naive_dot));
  visit(row<Types<float>, Arg<1>, Arg<3>>("dot of a vector",
      cases({{{3}, {2, 3, 4}}, {{19}, {3, 19, 35}}, {{2}, {0, 2, 3}}}),
      {reals, reals}, [](auto&& a, auto&& b) { return dot(a, b); }, naive_dot));
  visit(row<Types<float>, Arg<3>, Arg<3>>("dot of stacks",
      cases({{{2, 3, 4}, {3, 4, 5}}, {{1, 2, 17}, {2, 17, 1}}, {{2, 1, 0}, {3, 0, 2}}}),
      {reals, reals}, [](auto&& a, auto&& b) { return dot(a, b); }, naive_dot));
  visit(row<Types<float>, Arg<4>, Arg<3>>("matmul",
      cases({{{2, 3, 2, 4}, {3, 4, 5}}, {{2, 1, 7, 9}, {3, 9, 18}}, {{2, 3, 5, 5}, {1, 5, 5}},
             {{1, 4, 1, 19}, {4, 19, 1}}, {{2, 0, 2, 3}, {1, 3, 2}}, {{1, 2, 2, 0}, {2, 0, 3}}}),
      {reals, reals}, [](auto&& a, auto&& b) { return matmul(a, b); }, naive_matmul));
  visit(row<Types<float>, Arg<2>, Arg<1>>("outer",
      cases({{{2, 3}, {19}}, {{1, 1}, {1}}, {{0, 2}, {3}}}),
      {reals, reals},
      [](auto&& a, auto&& b) { return outer(a, b); },
      [](const Inputs& x) {
        return naive::generate({x[0].shape.product(), x[1].shape[0]},
                               [&](const Dims& at) { return x[0].data[at[0]] * x[1].data[at[1]]; });
      }));
}

template <class Visit>
void for_each_network_operation(Visit visit) {
  const Cases images = cases({{{2, 5, 6, 3}}, {{1, 3, 2, 1}}, {{1, 4, 7, 19}}, {{0, 4, 4, 2}}});
  visit(row<Types<float>, Arg<4>>("im2col", images, {reals},
      [](auto&& x) { return im2col(x, {3, 2}, {.strides = {2, 1}, .padding = {1, 0, 0, 2}}); },
      [](const Inputs& x) { return naive_im2col(x[0], 3, 2, {2, 1, 0}, {1, 0, 2}); }));
  visit(row<Types<float, int32_t>, Arg<4>, Arg<4>>("conv2d",
      cases({{{2, 5, 6, 3}, {3, 2, 3, 4}}, {{1, 1, 1, 1}, {1, 1, 1, 1}},
             {{1, 4, 7, 2}, {2, 3, 2, 19}},
             {{0, 3, 3, 2}, {2, 2, 2, 3}}, {{1, 3, 3, 0}, {2, 2, 0, 3}}}), {reals, reals},
      [](auto&& x, auto&& w) { return conv2d(x, w, {.strides = {1, 2}}); },
      [](const Inputs& x) { return naive_conv2d(x, {}, {2}); }));
  visit(row<Types<float>, Arg<4>, Sized<3, 4, 3, 3>>("conv2d with SAME padding",
      cases({{{2, 4, 5, 3}, {3, 4, 3, 3}}, {{1, 1, 1, 2}, {3, 4, 2, 17}}}), {reals, reals},
      [](auto&& x, auto&& w) { return conv2d(x, w, {.padding = Padding::same()}); },
      [](const Inputs& x) { return naive_conv2d(x, {1, 1, 1}, {1, 1, 2}); }));
  visit(row<Types<float>, Arg<4>, Sized<2, 2, 1, 3>>("conv2d with dilations and groups",
      cases({{{2, 5, 6, 6}, {2, 2, 2, 9}}, {{1, 6, 7, 3}, {3, 2, 1, 3}},
             {{1, 4, 4, 3}, {2, 2, 1, 6}}}),
      {reals, reals},
      [](auto&& x, auto&& w) {
        return conv2d(x, w, {.padding = {1, 0, 2, 1}, .dilations = {2, 3}, .groups = 3});
      },
      [](const Inputs& x) { return naive_conv2d(x, {1, 1, 0, 2}, {1, 2, 1, 3}, 3); }));
  visit(row<Types<float, int8_t>, Arg<4>>("max_pool", images, {wide},
      [](auto&& x) { return max_pool(x, {3, 2}, {.strides = {1, 2}, .padding = {1, 1, 1, 0}}); },
      [](const Inputs& x) { return naive_pool<naive::max>(x[0], 3, 2, {1, 1, 1}, {2, 1, 0}); }));
  visit(row<Types<float>, Arg<4>>("average_pool", images, {wide},
      [](auto&& x) { return average_pool(x, {2, 2}, {.padding = {0, 1, 1, 0}}); },
      [](const Inputs& x) { return naive_pool<naive::mean>(x[0], 2, 2, {2, 0, 1}, {2, 1, 0}); }));
  visit(row<Types<float, double>, Arg<3>>("softmax", volumes(true), {wide},
      [](auto&& x) { return softmax(x); },
      [](const Inputs& x) { return naive::along(x[0], 2, naive_softmax<false>); }));
  visit(row<Types<float>, Arg<3>>("log_softmax", volumes(true), {wide},
      [](auto&& x) { return log_softmax(x, 1); },
      [](const Inputs& x) { return naive::along(x[0], 1, naive_softmax<true>); }));
  visit(row<Types<float>, Arg<2>, Arg<1>, Arg<1>>("layer_norm",
      cases({{{3, 5}, {5}, {5}}, {{2, 67}, {67}, {67}}, {{4, 1}, {1}, {1}}, {{0, 3}, {3}, {3}}}),
      {reals, reals, reals},
      [](auto&& x, auto&& gain, auto&& bias) { return layer_norm(x, gain, bias, 0.01); },
      [](const Inputs& x) {
        const Values centre = folded_keeping<naive::mean, 1>(x);
        const Values spread = folded_keeping<naive::var, 1>(x);
        return naive::generate(x[0].shape, [&](const Dims& at) {
          return (x[0][at] - centre[at]) / std::sqrt(spread[at] + 0.01) * x[1][at] + x[2][at];
        });
      }));
  visit(row<Types<float>, Arg<2>, Arg<1, int64_t>>("cross_entropy",
      cases({{{4, 3}, {4}}, {{1, 35}, {1}}, {{37, 10}, {37}}}), {wide, {0, 3}},
      [](auto&& logits, auto&& labels) { return cross_entropy(logits, labels); },
      [](const Inputs& x) {
        const Values scores = naive::along(x[0], 1, naive_softmax<true>);
        const Values losses = naive::generate(x[1].shape, [&](const Dims& at) {
          return -scores[{at[0], static_cast<Index>(x[1][at])}];
        });
        return Values{{}, {naive::mean(losses.data)}};
      }));
}
// clang-format on

}  // namespace weft::table
