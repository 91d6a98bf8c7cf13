#include <array>
#include <cstddef>
#include <cstring>
#include <random>
#include <string>
#include <tuple>

#include <doctest/doctest.h>

#include "checks.hpp"
#include "memory.hpp"
#include "support/op_table/maps.hpp"
#include "support/op_table/products.hpp"
#include "support/op_table/reductions.hpp"
#include "support/op_table/structure.hpp"

namespace {

using namespace weft;
using namespace weft::table;

template <class X>
X drawn(const Spec& spec, std::minstd_rand& random, Inputs& all) {
  Placed placed(codec<typename X::value_type>, X::shape(), Order::row_major);
  const Memory memory = placed.fill(spec.domains[all.size()], random);
  all.push_back(placed.values());
  X x;
  std::memcpy(x.data(), memory.data(), sizeof x);
  return x;
}

void check_values(const Spec& spec, const Inputs& inputs, const Codec& type, const Dims& shape,
                  const void* data) {
  Placed result(type, shape, Order::row_major);
  result.memory = static_cast<std::byte*>(const_cast<void*>(data));
  Values want = spec.reference(inputs);
  for (double& value : want.data) {
    std::array<std::byte, 8> cell{};
    type.store(cell.data(), value);
    value = type.load(cell.data());
  }
  INFO(spec.name);
  CHECK(checks::difference(result.values(), want, type.tolerance) == checks::no_difference);
}

/// Runs each row with its first element type, and lists those whose result is no Fixed.
struct FixedDriver {
  template <class T, class... Others, class Call, class... Args>
  void operator()(const table::Row<Types<T, Others...>, Call, Args...>& row) const {
    std::minstd_rand random(1);
    for (int trial = 0; trial < 8; ++trial) {
      Inputs inputs;
      const std::tuple<detail::FixedOf<typename Args::template Type<T>, Args::fixed_shape>...>
          operands{drawn<detail::FixedOf<typename Args::template Type<T>, Args::fixed_shape>>(
              row.spec, random, inputs)...};
      const auto result = eval(std::apply(row.call, operands));
      check_values(row.spec, inputs, codec<typename decltype(result)::value_type>, result.shape(),
                   result.data());
      if (trial == 0 && !detail::AnyFixed<decltype(result)>)
        others += std::string(row.spec.name) + "; ";
    }
  }

  std::string& others;
};

TEST_CASE("every map of Fixed operands is a Fixed, and matches a naive loop") {
  std::string others;
  for_each_arithmetic_map(FixedDriver{others});
  for_each_math_map(FixedDriver{others});
  for_each_logical_map(FixedDriver{others});
  CHECK(others == "");
}

TEST_CASE("products and reductions of Fixed operands match naive loops") {
  std::string others;
  for_each_product(FixedDriver{others});
  CHECK(others == "");
  for_each_reduction(FixedDriver{others});
  CHECK(others ==
        "sum with keepdims; var; stddev with ddof; logsumexp; a reduction broadcast back; ");
  for_each_network_operation(FixedDriver{others});
}

TEST_CASE("views and rearrangements of Fixed operands match naive loops") {
  std::string others;
  for_each_view(FixedDriver{others});
  CHECK(others ==
        "reshape; slice; broadcast_to; squeeze; expand_dims; split; as_strided of a map; ");
  for_each_rearrangement(FixedDriver{others});
}

}  // namespace
