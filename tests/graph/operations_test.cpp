#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "arrays.hpp"
#include "ops/memory.hpp"
#include "support/op_table/maps.hpp"
#include "support/op_table/products.hpp"
#include "support/op_table/reductions.hpp"
#include "support/op_table/structure.hpp"

using namespace weft;
using namespace weft::arrays;
using namespace weft::table;

namespace {

struct ElementType {
  DType dtype;
  const Codec* codec;
};

/// Types that an Array lacks are widened.
template <class T>
constexpr ElementType element_type{dtype_for<detail::GraphType<T>>, &codec<detail::GraphType<T>>};

using Call = Array (*)(const Arrays&);

/// `values` as a view with its axes in reverse order in memory.
Array transposed_in_memory(const Array& values) { return transpose(eval(transpose(values))); }

std::string fault_in(const Spec& spec, Call call, const Case& shapes,
                     const std::vector<ElementType>& types, const ElementType& result) {
  std::minstd_rand random(1);
  Inputs values;
  Arrays inputs;
  Arrays views;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    Placed placed(*types[i].codec, shapes[i], Order::row_major);
    const Memory memory = placed.fill(spec.domains[i], random);
    values.push_back(placed.values());
    inputs.push_back(array_of(values[i], types[i].dtype));
    views.push_back(transposed_in_memory(inputs[i]));
  }
  Values want = spec.reference(values);
  for (double& value : want.data) {
    std::array<std::byte, 8> cell{};
    result.codec->store(cell.data(), value);
    value = result.codec->load(cell.data());
  }
  for (const Array& got : {call(inputs), call(views), eval(rules::none, call(inputs))}) {
    if (got.dtype() != result.dtype) return detail::join("its type is ", name_of(got.dtype()));
    std::string found = difference(values_in(got), want, result.codec->tolerance);
    if (!found.empty()) return found;
  }
  return {};
}

void check_row(const Spec& spec, Call call, const std::vector<ElementType>& types,
               const ElementType& result) {
  for (const Case& shapes : spec.cases) {
    std::string fault;
    try {
      fault = fault_in(spec, call, shapes, types, result);
    } catch (const Error& error) {
      fault = error.what();
    }
    INFO(detail::join(spec.name, " of ", types[0].codec->name, " ", shapes[0]));
    CHECK(fault == no_difference);
  }
}

/// The result must have the element type that the typed tier gives it.
template <class T, class F, class... Args>
void check_type(const Spec& spec, Call call) {
  using Typed = std::invoke_result_t<F, View<const typename Args::template Type<T>, Args::rank>...>;
  check_row(spec, call, {element_type<typename Args::template Type<T>>...},
            element_type<typename Typed::value_type>);
}

struct ArrayDriver {
  template <class... Ts, class F, class... Args>
  void operator()(const Row<Types<Ts...>, F, Args...>& row) const {
    // The table's cast is to int16, which no Array holds.
    using First = std::tuple_element_t<0, std::tuple<Ts...>>;
    using Typed =
        std::invoke_result_t<F, View<const typename Args::template Type<First>, Args::rank>...>;
    if constexpr (std::same_as<First, float> &&
                  std::same_as<typename Typed::value_type, std::int16_t>) {
      CHECK(row.spec.name == "cast");
    } else {
      const Call call = [](const Arrays& inputs) {
        return [&]<std::size_t... Is>(std::index_sequence<Is...>) -> Array {
          return F{}(inputs[Is]...);
        }(std::index_sequence_for<Args...>{});
      };
      (check_type<detail::GraphType<Ts>, F, Args...>(row.spec, call), ...);
    }
  }
};

}  // namespace

TEST_CASE("arithmetic maps on Arrays match naive loops") { for_each_arithmetic_map(ArrayDriver{}); }

TEST_CASE("math functions on Arrays match naive loops") { for_each_math_map(ArrayDriver{}); }

TEST_CASE("comparisons, logic and bit operations on Arrays match naive loops") {
  for_each_logical_map(ArrayDriver{});
}

TEST_CASE("reductions of Arrays match naive loops") { for_each_reduction(ArrayDriver{}); }

TEST_CASE("views of Arrays match naive loops") { for_each_view(ArrayDriver{}); }

TEST_CASE("joining, padding, indexing and sorting Arrays match naive loops") {
  for_each_rearrangement(ArrayDriver{});
}

TEST_CASE("products of Arrays match naive loops") { for_each_product(ArrayDriver{}); }

TEST_CASE("convolution, pooling and normalisation of Arrays match naive loops") {
  for_each_network_operation(ArrayDriver{});
}

TEST_CASE("fused integer maps read a single broadcast column in every row") {
  const Array value = Tensor<std::int32_t, 1>{5};
  const Array row = broadcast_to(value, {1, 4});
  expect(sum(cast<double>(row * row + row), 0), {4}, {30, 30, 30, 30});
}
