#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/graph.hpp>
#include <weft/io/safetensors.hpp>
#include <weft/nn/generator.hpp>

// A run's state as a safetensors file. Tensor K of the Nth part is named KIND.N.K. These names, the
// order within each part and the version are the format.
namespace weft {
namespace detail::inline WEFT_ABI::training {

inline constexpr const char* version_key = "weft.training";
inline constexpr const char* version = "1";

template <class X>
concept Optimizer = requires(X optimizer) { optimizer.restore(optimizer.state()); };

using Generators = std::span<Generator>;

template <class X>
concept TrainingPart = std::same_as<X, Generators> || std::same_as<X, Arrays> ||
                       std::same_as<X, Generator> || std::same_as<X, Random> || Optimizer<X>;

template <class X>
concept Destination = std::same_as<X, Generators> ||
                      (std::is_lvalue_reference_v<X> && TrainingPart<std::remove_reference_t<X>>);

template <TrainingPart X>
std::string prefix_of(std::size_t position) {
  if constexpr (Optimizer<X>) {
    return join(X::family, ".", position, ".");
  } else {
    return join(std::same_as<X, Arrays> ? "parameters." : "generator.", position, ".");
  }
}

template <TrainingPart X>
Arrays state_of(const X& part) {
  if constexpr (Optimizer<X>) {
    return part.state();
  } else if constexpr (std::same_as<X, Arrays>) {
    return part;
  } else if constexpr (std::same_as<X, Generators>) {
    Arrays seeds;
    for (const Generator& generator : part) seeds.push_back(state_of(generator)[0]);
    return seeds;
  } else {
    return {Tensor<std::uint64_t, 0>(part.seed())};
  }
}

inline void check_like(const Arrays& saved, const Arrays& given, const std::string& prefix) {
  if (saved.size() != given.size())
    fail("it has ", saved.size(), " tensors named ", prefix, "K, but ", given.size(),
         " were expected");
  for (std::size_t k = 0; k < saved.size(); ++k) {
    if (saved[k].dtype() == given[k].dtype() && saved[k].shape() == given[k].shape()) continue;
    fail(prefix, k, " is ", name_of(saved[k].dtype()), " ", saved[k].shape(), ", but ",
         name_of(given[k].dtype()), " ", given[k].shape(), " was expected");
  }
}

/// What `part` is to become. It takes its tensors out of `saved`.
template <TrainingPart X>
auto restored(const X& part, std::size_t position, std::map<std::string, Array>& saved) {
  const std::string prefix = prefix_of<X>(position);
  Arrays state;
  while (auto entry = saved.extract(join(prefix, state.size())))
    state.push_back(std::move(entry.mapped()));
  if constexpr (Optimizer<X>) {
    if (state.empty())
      fail("it has no tensor named ", prefix,
           "0; give the parts in the order in which they were saved");
    X optimizer(part.options);
    optimizer.restore(state);
    return optimizer;
  } else if constexpr (std::same_as<X, Arrays>) {
    if (!part.empty()) check_like(state, part, prefix);
    return state;
  } else if constexpr (std::same_as<X, Generators>) {
    check_like(state, state_of(part), prefix);
    return state;
  } else {
    check_like(state, state_of(part), prefix);
    return X(item<std::uint64_t>(state[0]));
  }
}

template <TrainingPart X>
void take_over(X& part, auto&& loaded) {
  if constexpr (std::same_as<X, Arrays>) {
    // The same variables, which a compiled function may have captured.
    part.resize(loaded.size());
    std::ranges::move(loaded, part.begin());
  } else if constexpr (std::same_as<X, Generators>) {
    for (std::size_t k = 0; k < part.size(); ++k)
      part[k] = Generator(item<std::uint64_t>(loaded[k]));
  } else {
    part = std::forward<decltype(loaded)>(loaded);
  }
}

}  // namespace detail::inline WEFT_ABI::training

inline namespace WEFT_ABI {

/// Saves lists of parameters, optimizers and generators. If anything fails, a file already at
/// `path` is left as it was.
template <detail::training::TrainingPart... Parts>
void save_training(const std::filesystem::path& path, const Parts&... parts) {
  NamedTensors tensors;
  std::size_t position = 0;
  const auto add = [&]<class X>(const X& part) {
    const std::string prefix = detail::training::prefix_of<X>(position++);
    const Arrays state = detail::training::state_of(part);
    for (std::size_t k = 0; k < state.size(); ++k) tensors.add(detail::join(prefix, k), state[k]);
  };
  (add(parts), ...);
  save_safetensors(path, tensors, {{detail::training::version_key, detail::training::version}});
}

/// Restores the parts that save_training was given, in the same order, or throws and changes none.
/// Optimizers keep their options. An empty list of parameters takes whatever was saved.
template <detail::training::Destination... Parts>
void load_training(const std::filesystem::path& path, Parts&&... parts) {
  namespace training = detail::training;
  const TensorFile file = open_safetensors(path);
  try {
    const std::string version = file.metadata()[training::version_key];
    if (version.empty()) detail::fail("save_training did not write it; use load_safetensors");
    if (version != training::version)
      detail::fail("it is of a later version than this release reads");
    auto saved = detail::load_all<Array>(file);
    std::size_t position = 0;
    const auto next = [&](const auto& part) { return training::restored(part, position++, saved); };
    std::tuple<decltype(next(parts))...> loaded{next(parts)...};
    if (!saved.empty())
      detail::fail("it also holds ", detail::quoted_name(saved.begin()->first),
                   ", for which nothing was given");
    std::apply([&](auto&... each) { (training::take_over(parts, std::move(each)), ...); }, loaded);
  } catch (const Error& error) {
    throw Error(detail::join("load_training: ", path.native(), ": ", error.what()));
  }
}

}  // namespace WEFT_ABI
}  // namespace weft
