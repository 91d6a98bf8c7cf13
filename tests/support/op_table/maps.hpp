#pragma once

#include <algorithm>
#include <cmath>

#include "support/op_table/row.hpp"

namespace weft::table {

/// The reference of a map with up to three inputs; it is given zeros for the others.
using Formula = double (*)(double, double, double);

/// Shapes of rank 2 with tails, short rows, broadcasting and no elements.
[[gnu::noinline]] inline Spec map_spec(std::string_view name, std::initializer_list<Domain> domains,
                                       Formula formula) {
  Cases shapes = cases({{{3, 5}, {3, 5}, {3, 5}},
                        {{1, 1}, {1, 1}, {1, 1}},
                        {{4, 4}, {4, 4}, {4, 4}},
                        {{19, 19}, {19, 19}, {19, 19}},
                        {{2, 131}, {1, 131}, {2, 1}},
                        {{67, 3}, {1, 3}, {67, 3}},
                        {{37, 1}, {1, 18}, {1, 1}},
                        {{5, 33}, {5, 1}, {1, 33}},
                        {{0, 3}, {1, 3}, {0, 1}},
                        {{3, 0}, {3, 0}, {1, 1}}});
  for (Case& each : shapes) each.resize(domains.size());
  return {name, shapes, domains, [formula](const Inputs& x) {
            Dims shape;
            for (const Values& input : x) shape = naive::broadcast(shape, input.shape);
            return naive::generate(shape, [&](const Dims& at) {
              return formula(x[0][at], x.size() > 1 ? x[1][at] : 0, x.size() > 2 ? x[2][at] : 0);
            });
          }};
}

template <class... Ts, class Call, class F>
Row<Types<Ts...>, Call, Sized<3, 7>> unary(std::string_view name, Domain domain, Call call,
                                           F /*f*/) {
  return {map_spec(name, {domain}, [](double a, double, double) -> double { return F{}(a); }),
          call};
}

template <class... Ts, class Call, class F>
Row<Types<Ts...>, Call, Sized<3, 7>, Sized<1, 7>> binary(std::string_view name, Domain left,
                                                         Domain right, Call call, F /*f*/) {
  return {
      map_spec(name, {left, right}, [](double a, double b, double) -> double { return F{}(a, b); }),
      call};
}

template <class... Ts, class Call>
Row<Types<Ts...>, Call, Sized<2, 15>, Sized<2, 1>, Sized<1, 15>> ternary(std::string_view name,
                                                                         Domain domain, Call call,
                                                                         Formula formula) {
  return {map_spec(name, {domain, domain, domain}, formula), call};
}

inline int64_t whole(double x) { return static_cast<int64_t>(x); }

// clang-format off
template <class Visit>
void for_each_arithmetic_map(Visit visit) {
  visit(binary<float, int8_t>("add", wide, wide,
      [](auto&& a, auto&& b) { return a + b; }, std::plus{}));
  visit(binary<float>("subtract", wide, wide,
      [](auto&& a, auto&& b) { return a - b; }, std::minus{}));
  visit(binary<float, uint8_t>("multiply", wide, wide,
      [](auto&& a, auto&& b) { return a * b; }, std::multiplies{}));
  visit(binary<float, int32_t>("divide", wide, positive,
      [](auto&& a, auto&& b) { return a / b; }, std::divides{}));
  visit(binary<float, int32_t>("floor_divide", with_ties, {-4, -0.5, 0.5},
      [](auto&& a, auto&& b) { return floor_divide(a, b); },
      [](double a, double b) { return std::floor(a / b); }));
  visit(binary<float, int32_t>("mod", with_ties, {-4, -0.5, 0.5},
      [](auto&& a, auto&& b) { return mod(a, b); },
      [](double a, double b) { return a - b * std::floor(a / b); }));
  visit(binary<float, int64_t>("pow", positive, {0, 4, 0.5},
      [](auto&& a, auto&& b) { return pow(a, b); },
      [](double a, double b) { return std::pow(a, b); }));
  visit(binary<float>("maximum", wide, wide,
      [](auto&& a, auto&& b) { return maximum(a, b); },
      [](double a, double b) { return std::max(a, b); }));
  visit(binary<float>("minimum", wide, wide,
      [](auto&& a, auto&& b) { return minimum(a, b); },
      [](double a, double b) { return std::min(a, b); }));
  visit(unary<float>("negative", wide, [](auto&& x) { return -x; }, std::negate{}));
  visit(unary<float>("square", wide,
      [](auto&& x) { return square(x); }, [](double x) { return x * x; }));
  visit(unary<float, int16_t>("abs", wide,
      [](auto&& x) { return abs(x); }, [](double x) { return std::abs(x); }));
  visit(unary<float, int16_t>("sign", with_ties,
      [](auto&& x) { return sign(x); }, [](double x) { return (x > 0) - (x < 0); }));
  visit(unary<float>("relu", wide,
      [](auto&& x) { return relu(x); }, [](double x) { return std::max(x, 0.0); }));
  visit(unary<float>("floor", with_ties,
      [](auto&& x) { return floor(x); }, [](double x) { return std::floor(x); }));
  visit(unary<float>("ceil", with_ties,
      [](auto&& x) { return ceil(x); }, [](double x) { return std::ceil(x); }));
  visit(unary<float>("round", {-4, 4, 0.25},
      [](auto&& x) { return round(x); }, [](double x) { return std::nearbyint(x); }));
  visit(unary<float>("cast", wide,
      [](auto&& x) { return cast<int16_t>(x); }, [](double x) { return std::trunc(x); }));
  visit(ternary<float>("fma", reals,
      [](auto&& a, auto&& b, auto&& c) { return fma(a, b, c); },
      [](double a, double b, double c) { return a * b + c; }));
  visit(ternary<float>("clip", wide,
      [](auto&& x, auto&& low, auto&& high) { return clip(x, low, high); },
      [](double x, double low, double high) { return std::min(std::max(x, low), high); }));
  visit(ternary<float, int32_t>("where", wide,
      [](auto&& c, auto&& a, auto&& b) { return where(c > 0, a, b); },
      [](double c, double a, double b) { return c > 0 ? a : b; }));
  visit(ternary<float, double>("fused maps", reals,
      [](auto&& a, auto&& b, auto&& c) { return tanh(a * b + 0.5) - c * a; },
      [](double a, double b, double c) { return std::tanh(a * b + 0.5) - c * a; }));
  visit(row<Types<float>, Arg<0>, Arg<0>>("maps of 0-d operands", cases({{{}, {}}}), {reals, reals},
      [](auto&& a, auto&& b) { return exp(a) - b; },
      [](const Inputs& x) { return Values{{}, {std::exp(x[0].data[0]) - x[1].data[0]}}; }));
  visit(row<Types<float>, Arg<4>, Arg<1>, Arg<0>>("maps across ranks",
      cases({{{2, 3, 4, 5}, {5}, {}}, {{3, 1, 2, 1}, {21}, {}}, {{2, 0, 1, 3}, {1}, {}},
             {{3, 20, 30, 41}, {41}, {}}}),
      {reals, reals, reals},
      [](auto&& a, auto&& b, auto&& c) { return a * b - c; },
      [](const Inputs& x) {
        return naive::generate(naive::broadcast(x[0].shape, x[1].shape),
                               [&](const Dims& at) { return x[0][at] * x[1][at] - x[2][at]; });
      }));
}

template <class Visit>
void for_each_math_map(Visit visit) {
  visit(unary<float, double>("exp", wide,
      [](auto&& x) { return exp(x); }, [](double x) { return std::exp(x); }));
  visit(unary<float>("expm1", reals,
      [](auto&& x) { return expm1(x); }, [](double x) { return std::expm1(x); }));
  visit(unary<float>("log", positive,
      [](auto&& x) { return log(x); }, [](double x) { return std::log(x); }));
  visit(unary<float>("log1p", {-0.9, 4},
      [](auto&& x) { return log1p(x); }, [](double x) { return std::log1p(x); }));
  visit(unary<float, int32_t>("sqrt", positive,
      [](auto&& x) { return sqrt(x); }, [](double x) { return std::sqrt(x); }));
  visit(unary<float>("rsqrt", positive,
      [](auto&& x) { return rsqrt(x); }, [](double x) { return 1 / std::sqrt(x); }));
  visit(unary<float>("sin", wide,
      [](auto&& x) { return sin(x); }, [](double x) { return std::sin(x); }));
  visit(unary<float>("cos", wide,
      [](auto&& x) { return cos(x); }, [](double x) { return std::cos(x); }));
  visit(unary<float>("tanh", reals,
      [](auto&& x) { return tanh(x); }, [](double x) { return std::tanh(x); }));
  visit(unary<float>("sigmoid", wide,
      [](auto&& x) { return sigmoid(x); }, [](double x) { return 1 / (1 + std::exp(-x)); }));
  visit(unary<float>("erf", reals,
      [](auto&& x) { return erf(x); }, [](double x) { return std::erf(x); }));
  visit(unary<float>("gelu", reals,
      [](auto&& x) { return gelu(x); },
      [](double x) { return x * (1 + std::erf(x / std::sqrt(2.0))) / 2; }));
}

/// Maps that give bools or work on bits, and so have no gradient.
template <class Visit>
void for_each_logical_map(Visit visit) {
  visit(binary<float>("equal", with_ties, with_ties,
      [](auto&& a, auto&& b) { return a == b; }, std::equal_to{}));
  visit(binary<float>("not_equal", with_ties, with_ties,
      [](auto&& a, auto&& b) { return a != b; }, std::not_equal_to{}));
  visit(binary<float, uint8_t>("less", with_ties, with_ties,
      [](auto&& a, auto&& b) { return a < b; }, std::less{}));
  visit(binary<float>("less_equal", with_ties, with_ties,
      [](auto&& a, auto&& b) { return a <= b; }, std::less_equal{}));
  visit(binary<float>("greater", with_ties, with_ties,
      [](auto&& a, auto&& b) { return a > b; }, std::greater{}));
  visit(binary<float>("greater_equal", with_ties, with_ties,
      [](auto&& a, auto&& b) { return a >= b; }, std::greater_equal{}));
  visit(binary<float>("isclose", with_ties, with_ties,
      [](auto&& a, auto&& b) { return isclose(a, b, 0.25, 0.5); },
      [](double a, double b) { return std::abs(a - b) <= 0.5 + 0.25 * std::abs(b); }));
  visit(unary<float>("isnan", with_ties,
      [](auto&& x) { return isnan(sqrt(x)); }, [](double x) { return x < 0; }));
  visit(unary<float>("isfinite", with_ties,
      [](auto&& x) { return isfinite(1 / x); }, [](double x) { return x != 0; }));
  visit(binary<float>("logical_and", with_ties, with_ties,
      [](auto&& a, auto&& b) { return logical_and(a, b); },
      [](double a, double b) { return a != 0 && b != 0; }));
  visit(binary<bool>("logical_or", reals, reals,
      [](auto&& a, auto&& b) { return logical_or(a, b); },
      [](double a, double b) { return a != 0 || b != 0; }));
  visit(binary<int32_t>("logical_xor", reals, reals,
      [](auto&& a, auto&& b) { return logical_xor(a, b); },
      [](double a, double b) { return (a != 0) != (b != 0); }));
  visit(unary<bool>("logical_not", reals,
      [](auto&& x) { return logical_not(x); }, [](double x) { return x == 0; }));
  visit(binary<int32_t>("and", wide, wide,
      [](auto&& a, auto&& b) { return a & b; },
      [](double a, double b) { return whole(a) & whole(b); }));
  visit(binary<uint8_t>("or", wide, wide,
      [](auto&& a, auto&& b) { return a | b; },
      [](double a, double b) { return whole(a) | whole(b); }));
  visit(binary<int64_t>("xor", wide, wide,
      [](auto&& a, auto&& b) { return a ^ b; },
      [](double a, double b) { return whole(a) ^ whole(b); }));
  visit(unary<int16_t>("invert", wide,
      [](auto&& x) { return ~x; }, [](double x) { return -x - 1; }));
  visit(binary<int8_t>("left_shift", wide, {0, 11},
      [](auto&& a, auto&& b) { return left_shift(a, b); },
      [](double a, double b) { return a * std::exp2(b); }));
  visit(binary<int8_t>("right_shift", {-128, 128}, {0, 11},
      [](auto&& a, auto&& b) { return right_shift(a, b); },
      [](double a, double b) { return std::floor(a / std::exp2(b)); }));
}
// clang-format on

}  // namespace weft::table
