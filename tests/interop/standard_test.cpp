#include <doctest/doctest.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <weft/interop.hpp>

#include "io/npy_files.hpp"

namespace {

using namespace weft;
using weft::test::elements;
using Floats = std::vector<float>;

template <class X>
concept Viewable = requires(X x) { view(x); };

/// The members of std::mdspan, which C++20 lacks, for a matrix whose layout may have an offset.
template <class T, class Reference = T&>
struct Mdspan {
  using element_type = T;
  using reference = Reference;

  static constexpr std::size_t rank() { return 2; }
  T* const& data_handle() const { return handle; }
  std::size_t extent(std::size_t axis) const { return extents[axis]; }
  int stride(std::size_t axis) const { return strides[axis]; }
  bool is_strided() const { return strided; }
  auto mapping() const {
    return [this](Index i, Index j) { return offset + i * strides[0] + j * strides[1]; };
  }

  T* handle;
  std::array<std::size_t, 2> extents;
  std::array<int, 2> strides;
  int offset = 0;
  bool strided = true;
};

using Position = std::size_t (*)(std::size_t);

struct Accessor {
  float& access(float* handle, std::size_t offset) const { return handle[position(offset)]; }
  Position position;
};

struct AccessedMdspan : Mdspan<float> {
  const Accessor& accessor() const { return own; }
  Accessor own;
};

/// Has the parameters of std::mdspan. Its accessor is never defined, so it cannot be asked.
struct DefaultAccessor;
template <class T, class Extents, class Layout = void, class A = DefaultAccessor>
struct StandardMdspan : Mdspan<T> {
  using accessor_type = A;
};

TEST_CASE("a vector of Fixed points is viewed as a matrix") {
  std::vector<weft::Fixed<float, 3>> points{{1, 2, 3}, {3, 6, 9}};
  weft::view(points) -= mean(weft::view(std::as_const(points)), 0);
  CHECK(array_equal(points[1], weft::Fixed<float, 3>{1, 2, 3}));
  points.clear();
  CHECK(weft::view(points).shape() == weft::Shape<2>{0, 3});
}

TEST_CASE("an mdspan's own accessor decides where its elements are") {
  Floats values{0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  const auto through = [&](Position position) {
    return elements(view(AccessedMdspan{{values.data(), {2, 2}, {2, 1}}, {position}}));
  };
  CHECK(through([](std::size_t i) { return 2 * i; }) == Floats{0, 2, 4, 6});
  CHECK(through([](std::size_t i) { return 9 - i; }) == Floats{9, 8, 7, 6});
  CHECK_THROWS_WITH(through([](std::size_t i) { return i * i; }),
                    doctest::Contains("accessor does not lead to strided memory"));
  CHECK(elements(view(StandardMdspan<float, void>{{values.data(), {1, 2}, {2, 1}}})) ==
        Floats{0, 1});
}

TEST_CASE("a view of a vector, span or array is its memory") {
  Floats values{1, 2, 3, 4, 5, 6};
  view(values, {2, 3}) += view(std::array{10.F, 20.F, 30.F});
  CHECK(values == Floats{11, 22, 33, 14, 25, 36});
  CHECK(view(values).data() == values.data());
  CHECK(view(std::span(values).subspan(2), Shape<2>{2, 2}).data() == &values[2]);
  CHECK(view(std::span(values).first<1>(), {})() == 11);
  CHECK(view(Floats{}).size() == 0);
  CHECK_THROWS_WITH(view(values, {2, 2}), "view: 6 elements cannot have shape (2, 2)");

  static_assert(std::same_as<decltype(view(std::as_const(values))), View<const float, 1>>);
  static_assert(std::same_as<decltype(view(std::span<const float>())), View<const float, 1>>);
  static_assert(!Viewable<std::vector<bool>> && !OperandOrForeign<Floats&>);
}

TEST_CASE("a view keeps a temporary vector") {
  Floats values{1, 2, 3, 4};
  const float* const address = values.data();
  const auto column = slice(view(std::move(values), {2, 2}), all, 0);
  CHECK(column.data() == address);
  CHECK(elements(column) == Floats{1, 3});
}

TEST_CASE("a Tensor converts to a span") {
  Tensor<float, 2> x{{1, 2}, {3, 4}};
  const std::span<float> flat = x;
  CHECK(flat.data() == x.data());
  CHECK(flat.size() == 4);
}

TEST_CASE("an mdspan is viewed in any strided layout, and a named one is an operand") {
  Floats values{1, 2, 3, 4, 5, 6};
  const Mdspan<const float> columns{values.data(), {3, 2}, {1, 3}};
  CHECK(elements(view(columns)) == Floats{1, 4, 2, 5, 3, 6});
  CHECK(elements(eval(Tensor<float, 1>{10, 20} + columns)) == Floats{11, 24, 12, 25, 13, 26});
  static_assert(std::same_as<decltype(view(columns)), View<const float, 2>>);

  view(Mdspan<float>{values.data(), {1, 3}, {0, -2}, 5}) = Tensor<float, 1>{10, 20, 30};
  CHECK(values == Floats{1, 30, 3, 20, 5, 10});
  CHECK(view(Mdspan<float>{nullptr, {0, 3}, {3, 1}, 5}).shape() == Shape<2>{0, 3});
  CHECK_THROWS_WITH(view(Mdspan<float>{values.data(), {2, 3}, {3, 1}, 0, false}),
                    "view: the mdspan's layout is not strided");
  // An accessor that computes its values, as a scaled one does.
  static_assert(!Viewable<Mdspan<const float, float>>);
}

}  // namespace
