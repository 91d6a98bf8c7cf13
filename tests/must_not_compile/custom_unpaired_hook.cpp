// error: weft: a custom operator has both on_compiled and on_released, or neither.
#include <weft/graph.hpp>

using namespace weft;

struct Leaky {
  static constexpr std::string_view name = "leaky";
  std::vector<ArraySpec> infer(std::span<const ArraySpec> inputs) const { return {inputs[0]}; }
  void run(std::span<const CustomInput> inputs, std::span<CustomOutput> outputs) const;
  void on_compiled(std::span<const std::size_t> used_outputs);
};

Arrays leaky(const Array& x) { return apply_custom(Leaky{}, {x}); }
