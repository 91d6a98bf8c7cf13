#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/core/isa.hpp>

namespace weft {

struct SgdOptions {
  double rate = 0.01;
  double momentum = 0;
};

struct AdamOptions {
  double rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

/// Some of an optimizer's parameters, by their places in its list, and what differs for them.
struct ParameterGroup {
  std::vector<std::size_t> parameters = {};
  double rate_factor = 1;
  std::optional<double> weight_decay = {};
};

struct AdamWOptions {
  double rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
  std::vector<ParameterGroup> groups = {};
};

namespace detail::inline WEFT_ABI::graph {

inline void check_options(const SgdOptions& options) {
  if (!std::isfinite(options.rate) || !std::isfinite(options.momentum))
    fail("Sgd: rate and momentum must be finite");
}

inline void check_options(const AdamOptions& options) {
  const auto decays = [](double beta) { return beta >= 0 && beta < 1; };
  if (!decays(options.beta1) || !decays(options.beta2))
    fail("Adam: beta1 and beta2 must be at least 0 and below 1");
  if (!std::isfinite(options.rate) || !std::isfinite(options.epsilon) || options.epsilon < 0)
    fail("Adam: rate and epsilon must be finite, and epsilon not negative");
}

inline void check_options(const AdamWOptions& options) {
  check_options(AdamOptions{options.rate, options.beta1, options.beta2, options.epsilon});
  const auto check = [](double value) {
    if (!std::isfinite(value) || value < 0)
      fail("AdamW: weight_decay and rate_factor must be finite, and not negative");
  };
  check(options.weight_decay);
  for (const ParameterGroup& group : options.groups) {
    check(group.rate_factor);
    check(group.weight_decay.value_or(0));
  }
}

/// One parameter's rate, and the share of its value that it keeps in a step.
struct Pace {
  double rate;
  double kept;
};

inline std::vector<Pace> paces_of(const AdamOptions& options, std::size_t count) {
  std::vector<Pace> paces(count, {options.rate, 1});
  return paces;
}

inline std::vector<Pace> paces_of(const AdamWOptions& options, std::size_t count) {
  std::vector<Pace> paces(count, {options.rate, 1 - options.rate * options.weight_decay});
  std::vector<bool> is_grouped(count);
  for (const ParameterGroup& group : options.groups) {
    const double rate = options.rate * group.rate_factor;
    for (const std::size_t k : group.parameters) {
      if (k >= count)
        fail("AdamW: a group names place ", k, ", but there are ", count, " parameters");
      if (is_grouped[k]) fail("AdamW: the groups name place ", k, " twice");
      is_grouped[k] = true;
      paces[k] = {rate, 1 - rate * group.weight_decay.value_or(options.weight_decay)};
    }
  }
  return paces;
}

}  // namespace detail::inline WEFT_ABI::graph
}  // namespace weft
