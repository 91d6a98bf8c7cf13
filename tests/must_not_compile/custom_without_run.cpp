// error: weft: a custom operator needs run(span<const CustomInput>, span<CustomOutput>).
#include <weft/graph.hpp>

using namespace weft;

struct Idle {
  static constexpr std::string_view name = "idle";
  std::vector<ArraySpec> infer(std::span<const ArraySpec> inputs) const { return {inputs[0]}; }
};

Arrays idle(const Array& x) { return apply_custom(Idle{}, {x}); }
