#pragma once

#include <cstddef>
#include <span>

#include <weft/graph/node.hpp>
#include <weft/plan/pieces.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Writes its second input into the end of its first along one axis, and stands for the first
/// from then on. That must be a parameter which nothing else reads, and whose end the caller has
/// set aside. As a root it gives that argument itself.
class Append final : public Operator {
 public:
  explicit Append(std::size_t axis)
      : Operator(Kind::heavy, "append", &type_key<Append>), axis_(axis) {}

  Value emit(Schedule& schedule, const Node& /*node*/,
             std::span<const Value> inputs) const override {
    const Value& whole = inputs[0];
    const Index added = inputs[1].extents()[axis_];
    const Layout end =
        Pieces::part_of(whole.layout(), axis_, whole.extents()[axis_] - added, added);
    schedule.add_copy(schedule.restrided(whole, end), inputs[1]);
    schedule.fired("grow_in_place");
    return whole;
  }

 private:
  std::size_t axis_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
