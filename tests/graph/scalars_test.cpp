// What becomes of a plain scalar beside integers and bools.
#include <cstdint>
#include <limits>

#include "graph/both_tiers.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

const Tensor<std::uint8_t, 1> bytes{0, 100, 255};

}  // namespace

TEST_CASE("with no floating operand, a floating scalar's own type decides") {
  const Tensor<double, 1> x{1, -1};
  expect_of_both<float>([](auto&& v) { return where(v > 0, 0.F, -1e9F); }, x, {0, -1e9});
  expect_of_both<double>([](auto&& v) { return where(v > 0, 0.F, 0.1); }, x, {0, 0.1});
  expect_of_both<float>([](auto&& v) { return (v > 0) / 0.9F; }, x, {1 / 0.9F, 0});
  expect_of_both<float>([](auto&& u) { return u / 255.F; }, bytes, {0, 100 / 255.F, 1});
  expect_of_both<double>([](auto&& u) { return u / 255.; }, bytes, {0, 100 / 255., 1});
}

TEST_CASE("integers compare exactly with any scalar") {
  const auto below = [](int limit) { return [=](auto&& u) { return u < limit; }; };
  expect_of_both<bool>(below(256), bytes, {1, 1, 1});
  expect_of_both<bool>(below(255), bytes, {1, 1, 0});
  expect_of_both<bool>(below(65536), bytes, {1, 1, 1});
  expect_of_both<bool>(below(-65536), bytes, {0, 0, 0});
  expect_of_both<bool>([](auto&& u) { return u == -1; }, bytes, {0, 0, 0});
  expect_of_both<bool>([](auto&& u) { return -1 != u; }, bytes, {1, 1, 1});

  const Tensor<int, 1> words{0, 16777217};
  expect_of_both<bool>([](auto&& i) { return i == std::int64_t{1} << 32; }, words, {0, 0});
  expect_of_both<bool>([](auto&& i) { return i > 16777216.F; }, words, {0, 1});

  constexpr auto most = std::numeric_limits<std::uint64_t>::max();
  expect(eval(Tensor<std::uint64_t, 1>{0, most} > -1), {2}, {1, 1});
  expect(eval(Tensor<std::int64_t, 1>{-1, 5} < most), {2}, {1, 1});
}

TEST_CASE("a bound beyond the range of an integer type bounds nothing") {
  const auto between = [](int low, int high) {
    return [=](auto&& u) { return clip(u, low, high); };
  };
  expect_of_both<std::uint8_t>(between(0, 1000), bytes, {0, 100, 255});
  expect_of_both<std::uint8_t>(between(-5, 200), bytes, {0, 100, 200});
  expect_error([&] { between(300, 1000)(bytes); }, {"maximum", "300", "uint8"});
  expect_error([&] { between(-9, -1)(Array(bytes)); }, {"minimum", "-1", "uint8"});
}

TEST_CASE("where passes on integers whose bits are a signalling NaN or a subnormal") {
  const auto check = []<class T>(T signalling) {
    const Array takes = Tensor<bool, 1>{true, false, true};
    const Array values = Tensor<T, 1>{signalling, 2, 1};
    const auto chosen = where(takes, values, signalling + 1).template to<T, 1>();
    CHECK(array_equal(chosen, Tensor<T, 1>{signalling, signalling + 1, 1}));
    CHECK(item<T>(slice(where(Array(false), values, signalling), 2)) == signalling);
    CHECK(item<T>(slice(values - signalling, 0)) == 0);
  };
  check(std::int32_t{0x7f800001});
  check(std::int64_t{0x7ff0000000000001});
  check(std::uint64_t{0xfff0000000000001});
}
