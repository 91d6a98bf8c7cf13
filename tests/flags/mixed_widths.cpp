// Integer maps beside floats, which pass from the compiler's own loops into batches.
#include <doctest/doctest.h>

#include <cstdint>
#include <random>

#include <weft/weft.hpp>

using namespace weft;

TEST_CASE_TEMPLATE("every lane of an integer map meets its own float", T, std::int32_t,
                   std::int64_t) {
  std::mt19937 random(1);
  auto a = zeros<T>({203}), b = a;
  for (T& value : a) value = static_cast<T>(random() % 2000) - 1000;
  for (T& value : b) value = static_cast<T>(random() % 2000) - 1000;
  const Tensor<float, 1> x = arange<float>(203);
  const Tensor<double, 1> y = where(a > b, x * (a - b), x);
  for (Index i = 0; i < x.size(); ++i)
    REQUIRE(y(i) == static_cast<double>(a(i) > b(i) ? i * (a(i) - b(i)) : i));
}
