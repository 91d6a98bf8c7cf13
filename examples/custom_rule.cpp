// A rewrite of your own: log(1 + x) becomes log1p(x), which keeps the digits of a tiny x.

#include <iostream>

#include <weft/weft.hpp>

using namespace weft;

constexpr auto x = placeholder<0>;
constexpr auto accurate_log =
    rule("accurate_log", log(1 + x), [](const auto& match) { return log1p(match[x]); });
constexpr auto my_rules = rules::standard.with(accurate_log);

int main() {
  const Tensor<float, 1> rates{1e-9F, 2e-9F};
  const auto growth = log(1 + rates);
  static_assert(matches<accurate_log, decltype(growth)>);

  const Tensor<float, 1> accurate = eval(my_rules, growth);
  std::cout << "standard rules: " << growth << "\nwith the new rule: " << accurate << '\n';
  std::cout << explain(my_rules, growth);

  // For so small an x, log(1 + x) is x to within a float's precision.
  return allclose(accurate, rates, /*rtol*/ 1e-6, /*atol*/ 0) ? 0 : 1;
}
