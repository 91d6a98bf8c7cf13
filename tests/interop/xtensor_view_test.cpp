#include <doctest/doctest.h>

#include <array>
#include <complex>
#include <concepts>
#include <utility>
#include <vector>

#include <weft/interop/xtensor.hpp>

#include "interop/xtensor_headers.hpp"

namespace {

using namespace weft;
using Matrix = xt::xtensor<float, 2>;
using Fixed = xt::xtensor_fixed<float, xt::xshape<2, 3>>;

constexpr std::array<std::size_t, 2> two_by_three{2, 3};

/// Whether both name the same memory for every pair of indices.
template <class T, class X>
bool aliases(const View<T, 2>& v, const X& x) {
  bool same =
      std::cmp_equal(v.shape()[0], x.shape()[0]) && std::cmp_equal(v.shape()[1], x.shape()[1]);
  for (Index i = 0; same && i < v.shape()[0]; ++i) {
    for (Index j = 0; j < v.shape()[1]; ++j) same = same && &v(i, j) == &x(i, j);
  }
  return same;
}

template <class X>
bool is_viewed_in_place(X&& x) {
  return aliases(view(x), x);
}

TEST_CASE("xtensor containers are viewed in place, in either layout") {
  CHECK(is_viewed_in_place(Matrix{{1, 2, 3}, {4, 5, 6}}));
  CHECK(is_viewed_in_place(Fixed{{1, 2, 3}, {4, 5, 6}}));
  CHECK(
      is_viewed_in_place(xt::xtensor<int, 2, xt::layout_type::column_major>{{1, 2, 3}, {4, 5, 6}}));
  CHECK(is_viewed_in_place(xt::xtensor<bool, 2>{{true, false}, {false, false}}));
}

TEST_CASE("xtensor adaptors are viewed in place") {
  std::vector<double> values(6);
  CHECK(is_viewed_in_place(xt::adapt(values, two_by_three)));
  CHECK(is_viewed_in_place(xt::adapt(values.data(), 6, xt::no_ownership(), two_by_three)));
  CHECK(is_viewed_in_place(xt::adapt(values.data(), xt::xshape<2, 3>())));
  CHECK(&view(xt::adapt(values, two_by_three))(1, 2) == &values[5]);
}

TEST_CASE("xtensor views keep their offsets and strides") {
  using xt::placeholders::_;
  xt::xtensor<float, 3> x = xt::zeros<float>({4, 5, 6});
  auto block = xt::view(x, 2, xt::range(1, 4), xt::range(1, 6, 2));
  CHECK(is_viewed_in_place(block));
  CHECK(is_viewed_in_place(xt::view(x, 3)));
  CHECK(is_viewed_in_place(xt::view(x, xt::range(_, _, -1), 1, xt::range(4, 0, -2))));
  CHECK(is_viewed_in_place(xt::view(x, 1, 2, xt::newaxis(), xt::all())));
  CHECK(is_viewed_in_place(xt::view(block, xt::range(1, 3), xt::range(1, 3))));
  CHECK(is_viewed_in_place(xt::transpose(block)));

  auto strided = xt::strided_view(x, {xt::range(1, 3), 2, xt::range(_, _, -1)});
  CHECK(aliases(view<2>(strided), strided));
}

TEST_CASE("an axis of extent 1 does not look broadcast") {
  Matrix column{{1}, {2}, {3}};
  REQUIRE(column.strides()[1] == 0);
  CHECK(view(column).strides() == Shape<2>{1, 1});
  Matrix row{{1, 2, 3}};
  CHECK(view(row).strides() == Shape<2>{3, 1});
}

TEST_CASE("empty and 0-d xtensor containers are viewed") {
  Matrix empty = xt::zeros<float>({0, 3});
  CHECK(view(empty).shape() == Shape<2>{0, 3});
  Matrix x{{1, 2}, {3, 4}};
  CHECK(view(xt::view(x, xt::range(2, 2), xt::all())).shape() == Shape<2>{0, 2});
  xt::xtensor<double, 0> scalar = 2.5;
  CHECK(view(scalar)() == 2.5);
}

TEST_CASE("an xarray is viewed at the rank it has") {
  xt::xarray<int> x{{1, 2, 3}, {4, 5, 6}};
  CHECK(aliases(view<2>(x), x));
  CHECK_THROWS_WITH_AS(view<3>(x), "view: the xtensor expression has rank 2, not 3", Error);
}

template <class X>
using ViewOf = decltype(view(std::declval<X>()));
template <class X>
using RowOf = decltype(xt::view(std::declval<X>(), 0));
template <class X>
using Transposed = decltype(xt::transpose(std::declval<X>()));
template <class... Source>
using Adaptor = decltype(xt::adapt(std::declval<Source>()..., two_by_three));

static_assert(std::same_as<ViewOf<Matrix&>, View<float, 2>>);
static_assert(std::same_as<ViewOf<const Matrix&>, View<const float, 2>>);
static_assert(std::same_as<ViewOf<RowOf<Matrix&>>, View<float, 1>>);
static_assert(std::same_as<ViewOf<RowOf<const Matrix&>>, View<const float, 1>>);
static_assert(std::same_as<ViewOf<Adaptor<const std::vector<int>&>>, View<const int, 2>>);

// A temporary is accepted exactly when its values belong to something else.
using detail::borrows_values;
static_assert(!borrows_values<Matrix>() && !borrows_values<const Matrix>());
static_assert(!borrows_values<Fixed>() && !borrows_values<xt::xarray<float>>());
static_assert(borrows_values<RowOf<RowOf<Matrix&>>>() && !borrows_values<RowOf<RowOf<Matrix>>>());
static_assert(borrows_values<Transposed<Matrix&>>() && !borrows_values<Transposed<Matrix>>());
static_assert(borrows_values<Adaptor<std::vector<int>&>>());
static_assert(!borrows_values<Adaptor<std::vector<int>>>());
static_assert(borrows_values<Adaptor<int*, std::size_t, xt::no_ownership>>());
static_assert(borrows_values<Adaptor<int*&, std::size_t, xt::no_ownership>>());
static_assert(!borrows_values<Adaptor<int*, std::size_t, xt::acquire_ownership>>());
static_assert(borrows_values<decltype(xt::adapt(std::declval<int*>(), xt::xshape<2>()))>());
static_assert(borrows_values<decltype(xt::adapt(std::declval<std::vector<int>&>(),
                                                std::vector<std::size_t>{}))>());

// Only named, strided memory of static rank is an operand.
static_assert(OperandOrForeign<Matrix&> && OperandOrForeign<const Fixed&> &&
              OperandOrForeign<RowOf<Matrix&>&>);
static_assert(!OperandOrForeign<Matrix> && !OperandOrForeign<xt::xarray<float>&>);
static_assert(!OperandOrForeign<decltype(xt::exp(std::declval<Matrix&>()))&>);
static_assert(!OperandOrForeign<decltype(xt::view(std::declval<Matrix&>(), xt::keep(0, 1)))&>);
static_assert(
    !OperandOrForeign<decltype(xt::real(std::declval<xt::xtensor<std::complex<float>, 1>&>()))&>);

}  // namespace
