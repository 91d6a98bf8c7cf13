#pragma once

#include <algorithm>
#include <numeric>

#include "support/op_table/row.hpp"

namespace weft::table {

/// Positions in stable order: ascending for a Sign of 1, descending for -1.
template <int Sign>
Line ranking(Line x) {
  Line order(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    std::size_t ahead = 0;
    for (std::size_t j = 0; j < x.size(); ++j) {
      ahead += Sign * x[j] < Sign * x[i] || (x[j] == x[i] && j < i) ? 1 : 0;
    }
    order[ahead] = static_cast<double>(i);
  }
  return order;
}

template <int Sign>
Line sorted(Line x) {
  Line values = ranking<Sign>(x);
  for (double& entry : values) entry = x[static_cast<std::size_t>(entry)];
  return values;
}

/// An index that may count from the end.
inline Index resolved(double index, Index extent) {
  return static_cast<Index>(index) + (index < 0 ? extent : 0);
}

template <bool Adds>
Values updated_rows(const Inputs& x) {
  Values result = x[0];
  naive::for_each_index({x[1].shape[0], result.shape[1]}, [&](const Dims& at) {
    double& cell = result[{resolved(x[1][{at[0]}], result.shape[0]), at[1]}];
    cell = (Adds ? cell : 0) + x[2][at];
  });
  return result;
}

/// Updates every second column from the last backwards, in all rows but the first.
template <bool Adds>
Values updated_slice(const Inputs& x) {
  const Index width = x[0].shape[1];
  return naive::generate(x[0].shape, [&](const Dims& at) {
    const Index from_end = width - 1 - at[1];
    if (at[0] == 0 || from_end % 2 != 0) return x[0][at];
    return (Adds ? x[0][at] : 0) + x[1][{at[0] - 1, from_end / 2}];
  });
}

inline Cases matrices() {
  return cases(
      {{{3, 5}}, {{1, 1}}, {{4, 4}}, {{19, 19}}, {{2, 67}}, {{37, 1}}, {{0, 3}}, {{3, 0}}});
}

// clang-format off
template <class Visit>
void for_each_view(Visit visit) {
  using naive::generate;
  const Cases any_size = matrices();
  visit(row<Types<float, uint8_t>, Sized<3, 5>>("transpose", any_size, {wide},
      [](auto&& x) { return transpose(x); },
      [](const Inputs& x) {
        return generate({x[0].shape[1], x[0].shape[0]},
                        [&](const Dims& at) { return x[0][{at[1], at[0]}]; });
      }));
  visit(row<Types<float>, Arg<3>>("transpose of a map",
      cases({{{2, 3, 4}}, {{3, 3, 3}}, {{18, 1, 35}}, {{2, 0, 3}}}), {wide},
      [](auto&& x) { return transpose(-x, {2, 0, -2}); },
      [](const Inputs& x) {
        return generate({x[0].shape[2], x[0].shape[0], x[0].shape[1]},
                        [&](const Dims& at) { return -x[0][{at[1], at[2], at[0]}]; });
      }));
  visit(row<Types<float>, Sized<3, 4>>("reshape",
      cases({{{2, 3}}, {{3, 4}}, {{6, 1}}, {{4, 33}}, {{0, 5}}}), {wide},
      [](auto&& x) { return reshape(x, {-1, 2, 3}); },
      [](const Inputs& x) { return Values{{x[0].shape.product() / 6, 2, 3}, x[0].data}; }));
  visit(row<Types<float>, Arg<2>, Arg<2>>("reshape of a broadcast",
      cases({{{2, 3}, {2, 3}}, {{4, 1}, {1, 19}}, {{3, 5}, {1, 1}}, {{0, 5}, {1, 5}}}),
      {wide, wide},
      [](auto&& a, auto&& b) { return reshape(a + b, {-1}); },
      [](const Inputs& x) {
        const Values both = generate(naive::broadcast(x[0].shape, x[1].shape),
                                     [&](const Dims& at) { return x[0][at] + x[1][at]; });
        return Values{{both.shape.product()}, both.data};
      }));
  visit(row<Types<float>, Arg<2>>("slice", any_size, {wide},
      [](auto&& x) { return slice(x, range(1, none), newaxis, range(none, none, -2)); },
      [](const Inputs& x) {
        const Index width = x[0].shape[1];
        return generate({std::max<Index>(x[0].shape[0] - 1, 0), 1, (width + 1) / 2},
                        [&](const Dims& at) { return x[0][{at[0] + 1, width - 1 - 2 * at[2]}]; });
      }));
  visit(row<Types<float>, Arg<2>>("slice of a map",
      cases({{{3, 5}}, {{1, 1}}, {{37, 2}}, {{0, 1}}}),
      {wide},
      [](auto&& x) { return slice(-x, all, -1); },
      [](const Inputs& x) {
        return generate({x[0].shape[0]},
                        [&](const Dims& at) { return -x[0][{at[0], x[0].shape[1] - 1}]; });
      }));
  visit(row<Types<float>, Sized<3, 1>>("broadcast_to", cases({{{3, 19}}, {{1, 19}}, {{3, 1}}, {{1, 1}}}),
      {wide},
      [](auto&& x) { return broadcast_to(x, {2, 3, 19}); },
      [](const Inputs& x) {
        return generate({2, 3, 19}, [&](const Dims& at) { return x[0][at]; });
      }));
  visit(row<Types<float>, Sized<3, 1, 5>>("squeeze", cases({{{3, 1, 5}}, {{1, 1, 1}}, {{0, 1, 2}}}), {wide},
      [](auto&& x) { return squeeze(x, 1); },
      [](const Inputs& x) { return Values{x[0].shape.without(1), x[0].data}; }));
  visit(row<Types<float>, Arg<2>>("expand_dims", any_size, {wide},
      [](auto&& x) { return expand_dims(x, -2); },
      [](const Inputs& x) { return Values{{x[0].shape[0], 1, x[0].shape[1]}, x[0].data}; }));
  visit(row<Types<float>, Arg<2>>("flip", any_size, {wide},
      [](auto&& x) { return flip(x, 1); },
      [](const Inputs& x) {
        return generate(x[0].shape,
                        [&](const Dims& at) { return x[0][{at[0], x[0].shape[1] - 1 - at[1]}]; });
      }));
  visit(row<Types<float>, Arg<2>>("split", cases({{{2, 3}}, {{5, 57}}, {{0, 6}}}), {wide},
      [](auto&& x) { return split(x, 3, 1)[1]; },
      [](const Inputs& x) {
        const Index third = x[0].shape[1] / 3;
        return generate({x[0].shape[0], third},
                        [&](const Dims& at) { return x[0][{at[0], third + at[1]}]; });
      }));
  visit(row<Types<float>, Arg<2>>("as_strided of a map", cases({{{2, 4}}, {{5, 7}}}), {wide},
      [](auto&& x) { return as_strided(-x, {3, 4}, {2, -1}, 3); },
      [](const Inputs& x) {
        return generate({3, 4}, [&](const Dims& at) { return -x[0].data[3 + 2 * at[0] - at[1]]; });
      }));
}

/// Operations that move values into a new arrangement.
template <class Visit>
void for_each_rearrangement(Visit visit) {
  using naive::generate;
  const Cases any_size = matrices();
  const Cases updates = cases({{{3, 4}, {5}, {5, 4}}, {{7, 19}, {2}, {1, 19}},
                               {{3, 3}, {3}, {3, 3}}, {{3, 1}, {4}, {4, 1}},
                               {{4, 2}, {0}, {0, 2}}});
  const Cases slice_updates = cases({{{3, 5}, {2, 3}}, {{4, 37}, {1, 19}}, {{3, 4}, {2, 1}},
                                     {{2, 1}, {1, 1}}, {{1, 3}, {0, 2}}});
  const Cases three_or_more = cases({{{2, 3}}, {{5, 40}}, {{1, 4}}, {{0, 3}}});
  constexpr Domain indices{-3, 3};
  visit(row<Types<float>, Arg<2>>("materialize", any_size, {wide},
      [](auto&& x) { return materialize(x); }, [](const Inputs& x) { return x[0]; }));
  visit(row<Types<float, int8_t>, Arg<2>, Arg<2>>("concatenate",
      cases({{{2, 3}, {2, 1}}, {{19, 18}, {19, 35}}, {{3, 0}, {3, 3}}, {{0, 1}, {0, 2}}}),
      {wide, wide},
      [](auto&& a, auto&& b) { return concatenate(a, b, -1); },
      [](const Inputs& x) {
        const Index edge = x[0].shape[1];
        return generate({x[0].shape[0], edge + x[1].shape[1]}, [&](const Dims& at) {
          return at[1] < edge ? x[0][at] : x[1][{at[0], at[1] - edge}];
        });
      }));
  visit(row<Types<float>, Arg<2>, Arg<2>>("stack",
      cases({{{2, 3}, {2, 3}}, {{1, 1}, {1, 1}}, {{5, 35}, {5, 35}}, {{3, 0}, {3, 0}}}),
      {wide, wide},
      [](auto&& a, auto&& b) { return stack(a, b, 1); },
      [](const Inputs& x) {
        return generate({x[0].shape[0], 2, x[0].shape[1]},
                        [&](const Dims& at) { return x[at[1]][{at[0], at[2]}]; });
      }));
  visit(row<Types<float>, Arg<2>>("pad", any_size, {wide},
      [](auto&& x) { return pad(x, {{1, 0}, {2, 3}}, 7); },
      [](const Inputs& x) {
        const Index width = x[0].shape[1];
        return generate({x[0].shape[0] + 1, width + 5}, [&](const Dims& at) {
          return at[0] < 1 || at[1] < 2 || at[1] >= width + 2 ? 7 : x[0][{at[0] - 1, at[1] - 2}];
        });
      }));
  visit(row<Types<float>, Arg<2>>("tril", any_size, {wide},
      [](auto&& x) { return tril(x, -1); },
      [](const Inputs& x) {
        return generate(x[0].shape, [&](const Dims& at) { return at[1] < at[0] ? x[0][at] : 0; });
      }));
  visit(row<Types<float>, Arg<2>>("triu", any_size, {wide},
      [](auto&& x) { return triu(x, 1); },
      [](const Inputs& x) {
        return generate(x[0].shape, [&](const Dims& at) { return at[1] > at[0] ? x[0][at] : 0; });
      }));
  visit(row<Types<int32_t>, Arg<2>>("one_hot", any_size, {{0, 3}},
      [](auto&& labels) { return one_hot(labels, 3); },
      [](const Inputs& x) {
        return generate({x[0].shape[0], x[0].shape[1], 3},
                        [&](const Dims& at) { return resolved(x[0][{at[0], at[1]}], 3) == at[2]; });
      }));
  visit(row<Types<float, int64_t>, Arg<2>, Arg<2, int64_t>>("take",
      cases({{{2, 3}, {2, 2}}, {{5, 19}, {1, 33}}, {{1, 3}, {1, 3}}, {{0, 3}, {2, 1}},
             {{2, 3}, {0, 2}}}),
      {wide, indices},
      [](auto&& x, auto&& at) { return take(x, at, 1); },
      [](const Inputs& x) {
        return generate({x[0].shape[0], x[1].shape[0], x[1].shape[1]}, [&](const Dims& at) {
          return x[0][{at[0], resolved(x[1][at], x[0].shape[1])}];
        });
      }));
  visit(row<Types<float>, Arg<2>, Arg<2, int64_t>>("take_along_axis",
      cases({{{3, 3}, {3, 3}}, {{5, 19}, {2, 19}}, {{4, 1}, {2, 5}}, {{4, 5}, {6, 1}},
             {{3, 0}, {2, 0}}}),
      {wide, indices},
      [](auto&& x, auto&& at) { return take_along_axis(x, at, 0); },
      [](const Inputs& x) {
        return generate({x[1].shape[0], naive::broadcast(x[0].shape, x[1].shape)[1]},
            [&](const Dims& at) { return x[0][{resolved(x[1][at], x[0].shape[0]), at[1]}]; });
      }));
  visit(row<Types<float>, Arg<2>, Arg<1, int64_t>, Arg<2>>("put", updates, {wide, indices, wide},
      [](auto&& x, auto&& at, auto&& rows) { return put(x, at, rows); }, updated_rows<false>));
  visit(row<Types<float>, Arg<2>, Arg<1, int64_t>, Arg<2>>("scatter_add", updates,
      {wide, indices, wide},
      [](auto&& x, auto&& at, auto&& rows) { return scatter_add(x, at, rows); },
      updated_rows<true>));
  visit(row<Types<float>, Sized<3, 5>, Sized<2, 3>>("set_slice", slice_updates, {wide, wide},
      [](auto&& x, auto&& v) { return set_slice(x, v, range(1, none), range(none, none, -2)); },
      updated_slice<false>));
  visit(row<Types<float>, Sized<3, 5>, Sized<2, 3>>("add_to_slice", slice_updates, {wide, wide},
      [](auto&& x, auto&& v) { return add_to_slice(x, v, range(1, none), range(none, none, -2)); },
      updated_slice<true>));
  visit(row<Types<float>, Arg<2>>("sort", any_size, {wide},
      [](auto&& x) { return sort(x, 0); },
      [](const Inputs& x) { return naive::along(x[0], 0, sorted<1>); }));
  visit(row<Types<float, int64_t>, Arg<2>>("argsort", any_size, {with_ties},
      [](auto&& x) { return argsort(x); },
      [](const Inputs& x) { return naive::along(x[0], 1, ranking<1>); }));
  visit(row<Types<float>, Arg<2>>("top_k values", three_or_more, {wide},
      [](auto&& x) { return top_k(x, 3).values; },
      [](const Inputs& x) { return naive::along(x[0], 1, sorted<-1>, 3); }));
  visit(row<Types<float>, Arg<2>>("top_k indices", three_or_more, {with_ties},
      [](auto&& x) { return top_k(x, 3).indices; },
      [](const Inputs& x) { return naive::along(x[0], 1, ranking<-1>, 3); }));
}
// clang-format on

}  // namespace weft::table
