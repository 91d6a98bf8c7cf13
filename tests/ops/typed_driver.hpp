#pragma once

#include <cstring>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include "checks.hpp"
#include "memory.hpp"

// Runs rows of the table on the typed tier.
namespace weft::table {

/// A row compiled for one element type. `assign` returns the shape of the expression.
struct Compiled {
  const Codec* const* input_types;
  const Codec* result_type;
  bool with_rules;
  Dims (*assign)(const Placed& destination, const Placed* inputs);
};

enum class Sharing { separate, first_input, last_input, shifted };

struct Trial {
  Order first;
  Order others;
  Order destination;
  Sharing sharing;
};

inline std::vector<Trial> trials() {
  using enum Order;
  std::vector<Trial> list;
  for (const Order order :
       {row_major, transposed, reversed, gaps, padded_rows, same_rows, same_columns}) {
    list.push_back({order, order, row_major, Sharing::separate});
    list.push_back({order, row_major, row_major, Sharing::first_input});
    list.push_back({row_major, order, row_major, Sharing::last_input});
    if (order == same_rows || order == same_columns) continue;
    list.push_back({row_major, transposed, order, Sharing::separate});
    list.push_back({order, order, order, Sharing::first_input});
    list.push_back({order, row_major, order, Sharing::shifted});
  }
  return list;
}

/// What went wrong in one trial, if anything.
inline std::string fault_in(const Spec& spec, const Compiled& compiled, const Case& shapes,
                            const Dims& result_shape, const Trial& trial,
                            std::minstd_rand& random) {
  Placed destination(*compiled.result_type, result_shape, trial.destination);
  const Index shift = trial.sharing == Sharing::shifted ? 1 : 0;
  const Index room = (destination.cells + shift) * destination.type->size;
  std::vector<Placed> inputs;
  std::vector<Memory> memories;
  Inputs values;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    inputs.emplace_back(*compiled.input_types[i], shapes[i], i == 0 ? trial.first : trial.others);
    memories.push_back(inputs[i].fill(spec.domains[i], random, room));
    values.push_back(inputs[i].values());
  }
  memories.push_back(destination.fill(wide, random, room));
  // Memory is shared only within one element type, as C++ demands.
  std::size_t host = trial.sharing == Sharing::last_input ? inputs.size() - 1 : 0;
  if (trial.sharing == Sharing::separate || inputs[host].type != destination.type) {
    host = inputs.size();
  }
  destination.memory = memories[host].data();
  destination.offset += shift;

  Values want = spec.reference(values);
  for (double& value : want.data) {
    std::array<std::byte, 8> cell{};
    destination.type->store(cell.data(), value);
    value = destination.type->load(cell.data());
  }

  std::vector<Memory> untouched = memories;
  const Dims shape = compiled.assign(destination, inputs.data());
  if (shape != result_shape) return detail::join("the expression has shape ", shape);
  naive::for_each_index(result_shape, [&](const Dims& at) {
    const std::byte* const written = destination.address(at);
    std::memcpy(&untouched[host][written - destination.memory], written, destination.type->size);
  });
  if (memories != untouched) return "memory outside the destination changed";
  return checks::difference(destination.values(), want, destination.type->tolerance);
}

[[gnu::noinline]] inline void check_row(const Spec& spec, const Compiled& compiled) {
  std::minstd_rand random(1);
  for (const Case& shapes : spec.cases) {
    std::string label = detail::join(spec.name, " of ", compiled.input_types[0]->name,
                                     compiled.with_rules ? "" : " without rules");
    Inputs blanks;
    for (const Dims& shape : shapes) {
      label += detail::join(" ", shape);
      blanks.push_back({shape, Line(shape.product())});
    }
    const Dims result_shape = spec.reference(blanks).shape;
    std::string fault;
    for (const Trial& trial : trials()) {
      try {
        fault = fault_in(spec, compiled, shapes, result_shape, trial, random);
      } catch (const Error& error) {
        fault = error.what();
      }
      if (fault.empty()) continue;
      constexpr std::array sharing{"apart", "over the first input", "over the last input",
                                   "one element into the first input"};
      fault = detail::join(label, "; first input ", order_names[static_cast<int>(trial.first)],
                           ", others ", order_names[static_cast<int>(trial.others)],
                           ", destination ", order_names[static_cast<int>(trial.destination)], " ",
                           sharing[static_cast<int>(trial.sharing)], ": ", fault);
      break;
    }
    CHECK(fault == checks::no_difference);
  }
}

template <bool WithRules, class T, class Call, class... Args, std::size_t... Is>
void check_typed(const Spec& spec, std::index_sequence<Is...> /*inputs*/) {
  using Result =
      std::invoke_result_t<Call, View<const typename Args::template Type<T>, Args::rank>...>;
  using R = typename Result::value_type;
  static constexpr std::array types{&codec<typename Args::template Type<T>>...};
  check_row(spec, {types.data(), &codec<R>, WithRules,
                   [](const Placed& destination, const Placed* inputs) -> Dims {
                     const auto y = destination.as<R, Result::rank>();
                     const Result x = Call{}(
                         inputs[Is].as<const typename Args::template Type<T>, Args::rank>()...);
                     if constexpr (WithRules) {
                       y = x;
                     } else {
                       run(rules::none, defer(y) = x);
                     }
                     return x.shape();
                   }});
}

/// The visitor. Every element type runs under the standard rules, and the first also under none.
struct TypedDriver {
  template <class First, class... Others, class Call, class... Args>
  void operator()(const Row<Types<First, Others...>, Call, Args...>& row) const {
    constexpr std::index_sequence_for<Args...> inputs;
    check_typed<false, First, Call, Args...>(row.spec, inputs);
    check_typed<true, First, Call, Args...>(row.spec, inputs);
    (check_typed<true, Others, Call, Args...>(row.spec, inputs), ...);
  }
};

}  // namespace weft::table
