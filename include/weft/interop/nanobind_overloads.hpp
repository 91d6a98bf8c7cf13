#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <nanobind/nanobind.h>

// nanobind's TypeError says only that an "ndarray" was given, so a caster raises its own. It may do
// that only if no other overload is left to try, which nanobind does not tell. But it goes through
// overloads twice, at first without conversions, and through a lone function once.
namespace weft::detail::python {

namespace nb = nanobind;

/// What the casters of an overloaded function have learnt during one call.
class Overloads {
 public:
  /// Null if the call has shown no sign of overloads.
  static Overloads* of(const nb::detail::cleanup_list& call) {
    for (std::size_t i = 1; i < call.size(); ++i) {
      if (PyCapsule_IsValid(call[i], tag) != 0)
        return static_cast<Overloads*>(PyCapsule_GetPointer(call[i], tag));
    }
    return nullptr;
  }

  static Overloads& noted_in(nb::detail::cleanup_list& call) {
    if (Overloads* const known = of(call)) return *known;
    auto made = std::make_unique<Overloads>();
    nb::capsule owner(made.get(), tag,
                      [](void* held) noexcept { delete static_cast<Overloads*>(held); });
    call.append(owner.release().ptr());
    return *made.release();
  }

  void reach_last() { ++rounds_ended_; }
  bool has_another() const { return rounds_ended_ < 2; }

  void add_refusal(nb::handle argument, std::string expected) {
    Refusal refusal{argument.ptr(), std::move(expected)};
    if (std::ranges::find(refusals_, refusal) == refusals_.end())
      refusals_.push_back(std::move(refusal));
  }

  /// All that would have been taken in place of `argument`.
  std::string expected_for(nb::handle argument) const {
    std::string text;
    for (const auto& [refused, expected] : refusals_) {
      if (refused == argument.ptr()) text.append(text.empty() ? "" : " or ").append(expected);
    }
    return text;
  }

 private:
  using Refusal = std::pair<const PyObject*, std::string>;
  static constexpr const char* tag = "weft.overloads";

  int rounds_ended_ = 0;
  std::vector<Refusal> refusals_;
};

/// A member of a caster, which notices a first round that ended before this caster's turn, as when
/// an int is given for a double before its array: nanobind makes all of an overload's casters
/// before it asks the first. Casters that an earlier call left unasked look the same, and cost the
/// next refusal its better message.
class Attempt {
 public:
  Attempt() = default;
  Attempt(const Attempt&) = default;
  Attempt& operator=(const Attempt&) = default;
  ~Attempt() { was_given_up |= !is_asked_; }

  /// Call this when the caster is asked.
  bool follows_another() {
    is_asked_ = true;
    return std::exchange(was_given_up, false);
  }

 private:
  static inline thread_local bool was_given_up = false;
  bool is_asked_ = false;
};

struct LastOverload {
  static void precall(PyObject** /*arguments*/, std::size_t /*count*/,
                      nb::detail::cleanup_list* call) {
    Overloads::noted_in(*call).reach_last();
  }
  static void postcall(PyObject** /*arguments*/, std::size_t /*count*/, nb::handle /*result*/) {}
};

}  // namespace weft::detail::python

namespace weft {

/// For the `def` of a function's last overload, so that the TypeError can name the array.
inline constexpr nanobind::call_policy<detail::python::LastOverload> last_overload;

}  // namespace weft
