// The functions that extension_tests.py calls.
#include <weft/python.hpp>

#include <array>
#include <complex>
#include <cstdint>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
using namespace nb::literals;
using namespace weft;

namespace {

template <class T, std::size_t N>
View<T, N> same(const Ref<T, N>& values) {
  return values;
}

/// Read by index, so that what weft takes the strides and the bits for is seen.
template <class T>
std::vector<std::complex<double>> listed(Ref<const T, 1> values) {
  std::vector<std::complex<double>> list(static_cast<std::size_t>(values.size()));
  for (Index i = 0; i < values.size(); ++i) list[i] = detail::Unpacked<T>(values(i));
  return list;
}

template <class... Ts>
void define_overloads(nb::module_& module) {
  (module.def("same_of_any_type", same<const Ts, 1>), ...);
  (module.def("listed", listed<Ts>), ...);
}

struct Holder {
  Tensor<double, 1> tensor{1, 2, 3};
  std::array<double, 2> plain{4, 5};
  std::optional<View<const double, 1>> kept;
};

}  // namespace

NB_MODULE(weft_cases, module) {
  define_overloads<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                   std::uint16_t, std::uint32_t, std::uint64_t, float16, bfloat16, float, double,
                   std::complex<float>, std::complex<double>>(module);
  module.def("same", same<const double, 2>);
  module.def("same_writable", same<double, 2>);
  module.def("same_scalar", same<double, 0>);
  module.def("same_complex", same<const std::complex<float>, 1>);
  module.def(
      "first_or",
      [](const std::optional<Ref<const double, 1>>& x, double otherwise) {
        return x ? (*x)(0) : otherwise;
      },
      "x"_a.none(), "otherwise"_a);
  module.def("count", [](const std::vector<View<const double, 1>>& all) { return all.size(); });

  module.def("width", [](Ref<const float, 1>, double) { return 32; });
  module.def("width", [](Ref<const double, 1>, double) { return 64; });
  module.def("width_of_last", [](double, Ref<const float, 1>) { return 32; });
  module.def("width_of_last", [](double, Ref<const double, 1>) { return 64; });
  module.def("width_of_pair", [](double, Ref<const float, 1>, Ref<const float, 1>) { return 32; });
  module.def("width_of_pair", [](double, Ref<const float, 1>, Ref<const double, 1>) { return 48; });
  module.def(
      "width_of_pair", [](double, Ref<const double, 1>, Ref<const double, 1>) { return 64; }, "a"_a,
      "x"_a, "y"_a, last_overload);
  module.def("width_apart", [](Ref<const float, 1>, double, Ref<const float, 1>) { return 32; });
  module.def("width_apart", [](Ref<const float, 1>, double, Ref<const double, 1>) { return 48; });
  module.def("rank", [](Ref<const double, 1>) { return 1; });
  module.def("rank", [](double) { return 0; });

  module.def("with_address", [](Index count) {
    Tensor<double, 1> made(count);
    const auto address = reinterpret_cast<std::uintptr_t>(made.data());
    return std::pair(std::move(made), address);
  });
  module.def("brain_floats", [] { return Tensor<bfloat16, 1>{1.5F, -2.0F}; });
  module.def("view_of_local", [] {
    Tensor<double, 1> local{1, 2};
    return view(local);
  });
  module.def("view_of_temporary", [] { return view(Tensor<double, 1>{1, 2}); });

  nb::class_<Holder>(module, "Holder")
      .def(nb::init<>())
      .def_rw("tensor", &Holder::tensor)
      .def("copy", [](const Holder& self) -> const auto& { return self.tensor; })
      .def("view", [](Holder& self) { return view(self.tensor); })
      .def("plain", [](Holder& self) { return view(self.plain.data(), {2}); })
      .def(
          "plain_shared", [](Holder& self) { return view(self.plain.data(), {2}); },
          nb::rv_policy::reference_internal)
      .def("keep", [](Holder& self, Ref<const double, 1> x) { self.kept.emplace(flip(x, 0)); })
      .def("keep_own", [](Holder& self) { self.kept.emplace(self.tensor); })
      .def("kept", [](const Holder& self) { return self.kept; })
      .def(
          "drop_on_a_thread", [](Holder& self) { std::thread([&] { self.kept.reset(); }).join(); },
          nb::call_guard<nb::gil_scoped_release>());
}
