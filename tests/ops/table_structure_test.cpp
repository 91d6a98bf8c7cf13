#include "support/op_table/structure.hpp"
#include "typed_driver.hpp"

using namespace weft::table;

TEST_CASE("views match naive loops in every layout") { for_each_view(TypedDriver{}); }

TEST_CASE("joining, padding, indexing and sorting match naive loops in every layout") {
  for_each_rearrangement(TypedDriver{});
}
