// Built without -march, so that OpenBLAS has the wider registers and gets every product that it
// can. CTest runs this on each kind of OpenBLAS, and under settings that give OpenMP teams too few
// threads.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <future>

#include <weft/linalg.hpp>

using namespace weft;

namespace {

/// Matrix k of the left stack is filled with k, so its product with ones is filled with k * size.
int count_wrong_products(Index count, Index size, int rounds) {
  const Tensor<float, 3> a =
      broadcast_to(reshape(arange<float>(count), {-1, 1, 1}), {count, size, size});
  const auto b = ones<float>(a.shape());
  Tensor<float, 3> c;
  int wrong = 0;
  for (int round = 0; round < rounds; ++round) {
    c = matmul(a, b);
    const auto is_right = [=](float got, float factor) { return got == factor * size; };
    wrong += std::equal(c.begin(), c.end(), a.begin(), is_right) ? 0 : 1;
  }
  return wrong;
}

}  // namespace

TEST_CASE("plans name the kernel that is safe here") {
  // Whether an unsafe OpenBLAS goes wrong is a matter of luck, so CTest says what to expect.
  const char* const wanted = std::getenv("WEFT_EXPECTED_KERNEL");
  const auto a = ones<float>({512, 512});
  CHECK(
      explain(dot(a, a)).kernels[0].description.ends_with(wanted != nullptr ? wanted : "OpenBLAS"));
}

TEST_CASE("a large product finishes") { CHECK(count_wrong_products(2, 512, 2) == 0); }

TEST_CASE("stacks of products are right on weft's threads and on the user's") {
  CHECK(count_wrong_products(64, 32, 300) == 0);
  auto other = std::async(std::launch::async, count_wrong_products, 64, 32, 300);
  CHECK(count_wrong_products(64, 32, 300) == 0);
  CHECK(other.get() == 0);
}

TEST_CASE("LAPACK finishes, alone and on several threads") {
  const auto solved = [](Index count, Index size) {
    const Tensor<float, 3> a = broadcast_to(2 * eye<float>(size), {count, size, size});
    const auto x = linalg::solve(a, ones<float>({size}));
    return std::count(x.begin(), x.end(), 0.5F) == count * size;
  };
  CHECK(solved(1, 512));
  auto other = std::async(std::launch::async, solved, 200, 40);
  CHECK(solved(200, 40));
  CHECK(other.get());
}
