#include "support/op_table/reductions.hpp"
#include "typed_driver.hpp"

using namespace weft::table;

TEST_CASE("reductions match naive loops in every layout") { for_each_reduction(TypedDriver{}); }
