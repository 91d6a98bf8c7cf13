#include <doctest/doctest.h>

#include <array>
#include <bit>
#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

#include <weft/graph.hpp>
#include <weft/interop.hpp>

#include "interop/dlpack_header.hpp"
#include "io/npy_files.hpp"

namespace {

using namespace weft;
using doctest::Contains;
using weft::test::elements;
using Floats = std::vector<float>;
using Versioned = DLManagedTensorVersioned;

/// Another library, which lends the floats 0 to 5 as shape (2, 3) and counts the deleter's calls.
template <class Managed>
struct Producer {
  Producer() {
    managed.dl_tensor = {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1},
                         shape.data(),  nullptr,     0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; };
    if constexpr (requires { managed.version; }) managed.version = {1, 99};
  }

  std::array<float, 6> values{0, 1, 2, 3, 4, 5};
  std::array<std::int64_t, 2> shape{2, 3};
  Managed managed{};
  DLTensor& tensor = managed.dl_tensor;
  int deletions = 0;
};

template <class Managed>
auto received(Managed* managed) {
  return std::unique_ptr<Managed, void (*)(Managed*)>(managed, managed->deleter);
}

TEST_CASE_TEMPLATE("from_dlpack shares memory until its last user is gone", Managed,
                   DLManagedTensor, Versioned) {
  Producer<Managed> producer;
  SUBCASE("a view") {
    const auto row = slice(from_dlpack<float, 2>(&producer.managed), 1);
    row(0) = 30;
    CHECK(producer.values[3] == 30);
    CHECK(producer.deletions == 0);
  }
  SUBCASE("an Array") {
    const Array x = from_dlpack(&producer.managed);
    CHECK(received(to_dlpack<Versioned>(x))->dl_tensor.data == producer.values.data());
    CHECK(item(sum(x)) == 15);
    CHECK(producer.deletions == 0);
  }
  SUBCASE("a refusal") {
    CHECK_THROWS_WITH((from_dlpack<int, 2>(&producer.managed)),
                      "from_dlpack: the tensor is float32 of shape (2, 3), not int32 of rank 2");
  }
  CHECK(producer.deletions == 1);
}

TEST_CASE("from_dlpack follows strides and the byte offset") {
  Producer<DLManagedTensor> producer;
  producer.managed.deleter = nullptr;
  std::array<std::int64_t, 2> strides{-1, 3};
  producer.shape = {2, 2};
  producer.tensor.strides = strides.data();
  producer.tensor.byte_offset = 2 * sizeof(float);
  CHECK(elements(from_dlpack<float, 2>(producer.tensor)) == Floats{2, 5, 1, 4});
  CHECK(elements(from_dlpack(&producer.managed).to<float, 2>()) == Floats{2, 5, 1, 4});

  producer.shape = {1, 2};
  strides = {INT64_MIN, 1};
  CHECK(elements(from_dlpack<float, 2>(producer.tensor)) == Floats{2, 3});

  producer.tensor.ndim = 0;
  producer.tensor.shape = nullptr;
  CHECK(from_dlpack<const float, 0>(&producer.managed)() == 2);
}

TEST_CASE("16-bit floats and complex numbers pass as themselves") {
  Producer<DLManagedTensor> producer;
  const auto passed = [&](DLDataType dtype) {
    producer.shape = {1, 2};
    producer.tensor.dtype = dtype;
    const Array x = from_dlpack(&producer.managed);
    const auto returned = received(to_dlpack<Versioned>(x));
    CHECK(returned->dl_tensor.data == producer.values.data());
    CHECK(returned->dl_tensor.dtype.code == dtype.code);
    CHECK(returned->dl_tensor.dtype.bits == dtype.bits);
    return x;
  };
  using Complex = std::complex<float>;
  CHECK(elements(passed({kDLComplex, 64, 1}).to<Complex, 2>()) ==
        std::vector<Complex>{{0, 1}, {2, 3}});
  producer.values[0] = std::bit_cast<float>(0xC0003FC0U);
  CHECK(elements(cast<float>(passed({kDLBfloat, 16, 1})).to<float, 2>()) == Floats{1.5, -2});
  CHECK(elements(cast<float>(passed({kDLFloat, 16, 1})).to<float, 2>()) == Floats{1.9375, -2});
}

TEST_CASE("an Array copies what no view can show") {
  Producer<DLManagedTensor> producer;
  producer.tensor.byte_offset = 2;
  producer.shape = {1, 1};
  producer.tensor.dtype = {kDLInt, 32, 1};
  CHECK_THROWS_WITH((from_dlpack<int, 2>(producer.tensor)), Contains("not aligned for int32"));
  CHECK(item<int>(from_dlpack(&producer.managed)) == 0);

  producer.shape = {0, 3};
  producer.tensor.data = nullptr;
  CHECK(from_dlpack(&producer.managed).shape() == Dims{0, 3});
  CHECK(from_dlpack<int, 2>(producer.tensor).size() == 0);
}

TEST_CASE("from_dlpack refuses what it cannot use, and still calls the deleter") {
  const auto refuses = [](const char* cause, auto spoil) {
    Producer<Versioned> p;
    spoil(p);
    CHECK_THROWS_WITH((from_dlpack<float, 2>(&p.managed)), Contains(cause));
    CHECK(p.deletions == 1);
  };
  refuses("device type 2, not the CPU", [](auto& p) { p.tensor.device.device_type = kDLCUDA; });
  refuses("version 2 is not 1", [](auto& p) { p.managed.version.major = 2; });
  refuses("read-only", [](auto& p) { p.managed.flags = 1; });
  refuses("code 5, bits 32", [](auto& p) { p.tensor.dtype = {kDLComplex, 32, 1}; });
  refuses("bits 12", [](auto& p) { p.tensor.dtype = {kDLInt, 12, 1}; });
  refuses("lanes 4", [](auto& p) { p.tensor.dtype.lanes = 4; });
  refuses("rank 17", [](auto& p) { p.tensor.ndim = 17; });
  refuses("rank -1", [](auto& p) { p.tensor.ndim = -1; });
  refuses("not float32 of rank 2", [](auto& p) { p.tensor.ndim = 1; });
  refuses("negative extent", [](auto& p) { p.shape[0] = -2; });
  refuses("null pointer", [](auto& p) { p.tensor.data = nullptr; });
  refuses("null pointer", [](auto& p) { p.tensor.shape = nullptr; });
  refuses("byte offset", [](auto& p) { p.tensor.byte_offset = UINT64_MAX; });
  std::array<std::int64_t, 2> strides{INT64_MAX, 1};
  refuses("beyond 2^56", [&](auto& p) { p.tensor.strides = strides.data(); });
  CHECK_THROWS_WITH(from_dlpack(static_cast<Versioned*>(nullptr)), Contains("null pointer"));

  Producer<Versioned> read_only;
  read_only.managed.flags = 1;
  CHECK(from_dlpack<const float, 2>(&read_only.managed).data() == read_only.values.data());
}

TEST_CASE("to_dlpack describes a view in place") {
  Tensor<std::int16_t, 2> x{{1, 2, 3}, {4, 5, 6}};
  const auto managed = received(to_dlpack<Versioned>(transpose(slice(x, all, range(1, 3)))));
  const DLTensor& tensor = managed->dl_tensor;
  CHECK(managed->version.major == 1);
  CHECK(managed->flags == 0);
  CHECK(static_cast<char*>(tensor.data) + tensor.byte_offset == static_cast<void*>(&x(0, 1)));
  CHECK(tensor.device.device_type == kDLCPU);
  CHECK(std::array<int, 3>{tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes} ==
        std::array<int, 3>{kDLInt, 16, 1});
  REQUIRE(tensor.ndim == 2);
  CHECK(Dims{tensor.shape[0], tensor.shape[1], tensor.strides[0], tensor.strides[1]} ==
        Dims{2, 2, 1, 3});
  CHECK(received(to_dlpack(Tensor<bool, 1>{true}))->dl_tensor.dtype.code == 6);
}

TEST_CASE("to_dlpack keeps a named tensor's memory for as long as the receiver needs it") {
  Tensor<float, 1> whole{1, 2, 3};
  Tensor<float, 1> sliced{4, 5, 6};
  const auto first = from_dlpack<float, 1>(to_dlpack(whole));
  const auto second = from_dlpack<float, 1>(to_dlpack(slice(sliced, range(1, 3))));
  whole(0) = 10;
  whole = sliced = Tensor<float, 1>();
  const std::vector<Tensor<float, 1>> reusing_the_memory(8, Tensor<float, 1>{-1, -1, -1});
  CHECK(elements(first) == Floats{10, 2, 3});
  CHECK(elements(second) == Floats{5, 6});
}

TEST_CASE("the receiver of a tensor cannot change the Array that the tensor is moved into") {
  Tensor<float, 1> exported{1, 2, 3};
  const auto receiver = from_dlpack<float, 1>(to_dlpack(exported));
  const Array x = std::move(exported);
  receiver(0) = 10;
  CHECK(elements(Tensor<float, 1>(x)) == Floats{1, 2, 3});
  CHECK(elements(receiver) == Floats{10, 2, 3});
}

TEST_CASE("to_dlpack keeps temporaries, and never lets const values be written") {
  Tensor<float, 1> moved{1, 2};
  const float* const address = moved.data();
  const auto kept = from_dlpack<float, 1>(to_dlpack(std::move(moved)));
  CHECK(kept.data() == address);
  CHECK(elements(from_dlpack<float, 1>(to_dlpack(kept * 2))) == Floats{2, 4});

  const Tensor<float, 1> fixed{1, 2};
  const Array array(fixed);
  CHECK(received(to_dlpack<Versioned>(fixed))->dl_tensor.data == fixed.data());
  CHECK(received(to_dlpack<Versioned>(fixed))->flags == 1);
  CHECK(received(to_dlpack<Versioned>(array))->flags == 1);
  for (DLManagedTensor* unversioned : {to_dlpack(fixed), to_dlpack(array)}) {
    const auto copy = from_dlpack<float, 1>(unversioned);
    CHECK(elements(copy) == Floats{1, 2});
    copy(0) = 10;
  }
  CHECK(fixed(0) == 1);
  CHECK(array.to<float, 1>()(0) == 1);
}

}  // namespace
