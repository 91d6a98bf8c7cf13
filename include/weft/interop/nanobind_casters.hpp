#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <weft/core/ref.hpp>
#include <weft/interop/nanobind_export.hpp>
#include <weft/interop/nanobind_import.hpp>
#include <weft/interop/nanobind_overloads.hpp>

// The names of a caster's members are nanobind's.
// NOLINTBEGIN(readability-identifier-naming)
namespace weft::detail::python {

/// As nanobind's io_name, which takes only literals: one name for parameters, another for results.
template <class In, class Out>
inline constexpr auto name_in_signatures =
    nb::detail::const_name('@') + nb::detail::make_caster<In>::Name + nb::detail::const_name('@') +
    nb::detail::make_caster<Out>::Name + nb::detail::const_name('@');

/// Takes an argument as a Ref. A caster may not throw, so where no overload is left the wrong array
/// is let through, and refused when its value is asked for.
template <class T, std::size_t N>
class Borrower {
 public:
  static constexpr auto Name = name_in_signatures<ArrayArgument<T, N>, Result<T, N>>;

  bool from_python(nb::handle source, std::uint32_t flags,
                   nb::detail::cleanup_list* cleanup) noexcept {
    values_.reset();
    try {
      const bool follows_another = attempt_.follows_another();
      if (cleanup != nullptr && follows_another) Overloads::noted_in(*cleanup);
      if (auto shared = shared_view<T, N>(source)) values_.emplace(*std::move(shared));
      if (values_) return true;
      if (cleanup == nullptr) return false;
      if ((flags & nb::detail::cast_flags::convert) != 0) return words_refusal(source, *cleanup);
      Overloads::noted_in(*cleanup);
      return false;
    } catch (const std::exception&) {
      return false;
    }
  }

  /// Containers and try_cast ask this first.
  template <class>
  bool can_cast() const noexcept {
    return values_.has_value();
  }

 protected:
  Ref<T, N>& values() {
    if (values_) return *values_;
    throw nb::type_error(refusal_.c_str());
  }

 private:
  /// False if that is left to nanobind.
  bool words_refusal(nb::handle source, const nb::detail::cleanup_list& call) {
    std::string expected = join(std::is_const_v<T> ? "" : "writable ",
                                dtype_name<std::remove_const_t<T>>(), " of rank ", N);
    if (Overloads* const overloads = Overloads::of(call)) {
      overloads->add_refusal(source, std::move(expected));
      if (overloads->has_another()) return false;
      expected = overloads->expected_for(source);
    }
    const std::string given = description_of(source);
    refusal_ = join("expected ", expected, ", but got ", given);
    return !given.empty();
  }

  Attempt attempt_;
  std::optional<Ref<T, N>> values_;
  std::string refusal_;
};

template <class Value, class T, std::size_t N>
struct ViewCaster : Borrower<T, N> {
  template <class>
  using Cast = Value&;

  explicit operator Value&() { return this->values(); }

  static nb::handle from_cpp(const View<T, N>& values, nb::rv_policy policy,
                             nb::detail::cleanup_list* cleanup) noexcept {
    return exported([&] { return values; }, policy, cleanup);
  }
};

template <class Parameter>
struct Copied : std::remove_cvref<Parameter> {
  static_assert(!std::same_as<Parameter, std::remove_cvref_t<Parameter>&>,
                "weft: a Tensor& parameter would change a copy of Python's array; take a Ref.");
};

}  // namespace weft::detail::python

template <class T, std::size_t N>
struct nanobind::detail::type_caster<weft::View<T, N>>
    : weft::detail::python::ViewCaster<weft::View<T, N>, T, N> {};

template <class T, std::size_t N>
struct nanobind::detail::type_caster<weft::Ref<T, N>>
    : weft::detail::python::ViewCaster<weft::Ref<T, N>, T, N> {};

template <class T, std::size_t N>
struct nanobind::detail::type_caster<weft::Tensor<T, N>>
    : weft::detail::python::Borrower<const T, N> {
  using Tensor = weft::Tensor<T, N>;
  static constexpr auto Name =
      weft::detail::python::name_in_signatures<weft::detail::python::ArrayArgument<const T, N>,
                                               weft::detail::python::Result<T, N>>;

  template <class Parameter>
  using Cast = typename weft::detail::python::Copied<Parameter>::type;

  /// Inlined, since the copy depends on the instruction set and this name does not.
  [[gnu::always_inline]] explicit operator Tensor() { return Tensor(this->values()); }

  /// A temporary gives its memory away. A named tensor is copied, or by the policy, shared.
  template <class Whole>
    requires std::same_as<std::remove_cvref_t<Whole>, Tensor>
  static handle from_cpp(Whole&& whole, rv_policy policy, cleanup_list* cleanup) noexcept {
    using weft::detail::python::exported;
    const bool is_shared =
        policy == rv_policy::reference || policy == rv_policy::reference_internal;
    if (std::is_lvalue_reference_v<Whole> && is_shared)
      return exported([&] { return weft::view(whole); }, policy, cleanup);
    return exported([&] { return weft::view(Tensor(std::forward<Whole>(whole))); },
                    rv_policy::reference, cleanup);
  }
};
// NOLINTEND(readability-identifier-naming)
