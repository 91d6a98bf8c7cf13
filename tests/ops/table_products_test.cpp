#include "support/op_table/products.hpp"
#include "typed_driver.hpp"

using namespace weft::table;

TEST_CASE("products match naive loops in every layout") { for_each_product(TypedDriver{}); }

TEST_CASE("convolution, pooling and normalisation match naive loops in every layout") {
  for_each_network_operation(TypedDriver{});
}
