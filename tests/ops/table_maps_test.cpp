#include "support/op_table/maps.hpp"
#include "typed_driver.hpp"

using namespace weft::table;

TEST_CASE("arithmetic maps match naive loops in every layout") {
  for_each_arithmetic_map(TypedDriver{});
}

TEST_CASE("math functions match naive loops in every layout") { for_each_math_map(TypedDriver{}); }

TEST_CASE("comparisons, logic and bit operations match naive loops in every layout") {
  for_each_logical_map(TypedDriver{});
}
