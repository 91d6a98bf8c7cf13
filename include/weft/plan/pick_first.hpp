#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include <weft/core/linkage.hpp>
#include <weft/plan/picker.hpp>
#include <weft/plan/replanning.hpp>

// A stage that picks a small part of a map, as `take` does, picks from the map's inputs instead.
// The map is then computed on those picks alone.
namespace weft::detail::inline WEFT_ABI {

class PickFirst {
 public:
  /// A smaller map is computed sooner than it is planned again.
  static constexpr Index fewest_elements = Index{1} << 13;

  /// `stage` is a Picker, and is to be the next one.
  PickFirst(Schedule& schedule, const Stage& stage)
      : schedule_(schedule),
        stage_(stage),
        picker_(*stage.as_picker()),
        source_(stage.inputs()[0]) {}

  /// Adds the stages that take its place, or returns false.
  [[gnu::cold]] bool replace() const {
    if (!reads_a_map_alone()) return false;
    const std::size_t position = source_.buffer->first_write;
    const auto& loop = static_cast<const Loop&>(*schedule_.stages[position]);
    const std::optional<std::span<Value>> inputs =
        inputs_in_shape(schedule_, loop, source_.shape());
    if (!inputs) return false;
    for (Value& input : *inputs) input = schedule_.without_repeats(input);
    if (!pays(loop, *inputs)) return false;

    schedule_.stages[position] = nullptr;
    forget_reads(loop);
    forget_reads(stage_);
    const std::span<Value> operands = schedule_.values(inputs->size() + 1);
    operands[0] = stage_.output();
    for (std::size_t k = 0; k < inputs->size(); ++k) {
      const std::size_t first = first_equal(*inputs, k);
      operands[k + 1] = first < k ? operands[first + 1] : picked((*inputs)[k]);
    }
    schedule_.add_loop(loop.body, operands);
    return true;
  }

 private:
  static std::size_t first_equal(std::span<const Value> inputs, std::size_t k) {
    std::size_t first = 0;
    while (first < k && !coincide(inputs[first], inputs[k])) ++first;
    return first;
  }

  /// Whether one map fills the source, for this stage alone, and its inputs are as it read them.
  bool reads_a_map_alone() const {
    const Buffer* const buffer = source_.buffer;
    const std::size_t end = schedule_.stages.size();
    if (buffer == nullptr || buffer->reads != 1 || source_.size() < fewest_elements ||
        stage_.output().size() == 0 || buffer->first_write >= end ||
        end - buffer->first_write > most_earlier) {
      return false;
    }
    const auto stages = std::span(schedule_.stages.begin(), end).subspan(buffer->first_write);
    return may_move_down(stages[0], source_, stages.subspan(1),
                         [](const Stage*) { return false; }) &&
           stages[0]->kind == Stage::Kind::map;
  }

  bool varies(const Value& input) const {
    return !is_absent(input) && input.extents()[picker_.axis] > 1;
  }

  /// Whether the map's picks and the further pickers take under half the time of the whole map.
  bool pays(const Loop& loop, std::span<const Value> inputs) const {
    double pickers = 0;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (!varies(inputs[k]) || first_equal(inputs, k) < k) continue;
      if (picker_.would_copy(inputs[k])) return false;
      ++pickers;
    }
    const double mapping = loop.cycles_per_element() * static_cast<double>(stage_.output().size());
    // Without a picker, nothing would check the indices.
    return pickers > 0 && mapping + (pickers - 1) * picker_.picking_cycles() < loop.cycles() / 2;
  }

  Value picked(const Value& input) const {
    if (is_absent(input)) return input;
    if (varies(input)) return picker_.pick_from(schedule_, input);
    const Dims ones = Dims::filled(stage_.output().rank + 1 - input.rank, 1);
    Layout layout = input.layout();
    try_reshape(layout, Picker::shape_of(layout.shape, picker_.axis, ones));
    return schedule_.restrided(input, layout);
  }

  Schedule& schedule_;
  const Stage& stage_;
  const Picker& picker_;
  const Value& source_;
};

WEFT_COMPILED void pick_before_maps(Schedule& schedule);

#ifdef WEFT_DEFINE_DRIVER

WEFT_COMPILED void pick_before_maps(Schedule& schedule) {
  if (schedule.largest_stage < PickFirst::fewest_elements) return;
  replace_stages(schedule, [&](std::span<Stage* const> rest) {
    return rest[0]->as_picker() != nullptr && PickFirst(schedule, *rest[0]).replace();
  });
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
