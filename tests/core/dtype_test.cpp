#include <weft/core/dtype.hpp>

#include <cstdint>
#include <string_view>
#include <type_traits>

#include <doctest/doctest.h>

#include <weft/graph/dtype.hpp>

using namespace weft;
using detail::category_of;
using detail::dtype_of;

static_assert(Element<char> && Element<char16_t> && Element<unsigned long long> && Element<bool>);
static_assert(!Element<const int> && !Element<int&> && !Element<void> && !Element<long double>);
static_assert(!Element<float*> && !Element<DType>);
static_assert(category_of<bool> < category_of<char> && category_of<long> < category_of<float>);
static_assert(category_of<long double> == category_of<float>);
static_assert(std::is_same_v<detail::ComputeType<float>, float>);

TEST_CASE("the address of its description identifies an element type") {
  CHECK(&dtype_of<std::int64_t> == &dtype_of<long long>);
  CHECK(&dtype_of<std::uint64_t> == &dtype_of<unsigned long long>);
  CHECK(&dtype_of<std::int64_t> != &dtype_of<std::uint64_t>);
  CHECK((dtype_of<char16_t>.name == "uint16"));
  CHECK(dtype_of<char16_t>.size == 2);
}

TEST_CASE("each DType names its own type") {
  const auto check = []<class T>(T, DType dtype, std::string_view name) {
    CHECK(dtype_for<T> == dtype);
    CHECK((name_of(dtype) == name));
    CHECK(&detail::info_of(dtype) == &dtype_of<T>);
    CHECK(detail::category(dtype) == category_of<T>);
    CHECK(detail::visit(dtype, []<class U>(U) { return std::is_same_v<T, U>; }));
  };
  check(bool{}, DType::boolean, "bool");
  check(std::uint8_t{}, DType::uint8, "uint8");
  check(std::int32_t{}, DType::int32, "int32");
  check(std::int64_t{}, DType::int64, "int64");
  check(float{}, DType::float32, "float32");
  check(double{}, DType::float64, "float64");
}
