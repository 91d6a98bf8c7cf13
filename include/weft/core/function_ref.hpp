#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

namespace weft::detail {

template <class Signature>
class FunctionRef;

/// Borrows a callable, so that shared code can call back into a template without allocating.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  FunctionRef() = default;

  template <class F>
    requires(!std::same_as<F, FunctionRef> && std::is_invocable_r_v<Result, const F&, Args...>)
  FunctionRef(const F& callable) : callable_(&callable), call_(&call<F>) {}

  explicit operator bool() const { return call_ != nullptr; }
  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  template <class F>
  static Result call(const void* erased, Args... args) {
    return (*static_cast<const F*>(erased))(std::forward<Args>(args)...);
  }

  const void* callable_ = nullptr;
  Result (*call_)(const void*, Args...) = nullptr;
};

}  // namespace weft::detail
