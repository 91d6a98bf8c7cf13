// Caches that grow in place.

#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "onnx/decoders.hpp"
#include "onnx/models.hpp"
#include "onnx/scripts.hpp"
#include "ops/checks.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace weft::test;
using namespace weft::test::decoders;

namespace {

int kernels_with(const Plan& plan, const std::string& text) {
  return static_cast<int>(std::ranges::count_if(plan.kernels, [&](const Plan::Kernel& kernel) {
    return kernel.description.find(text) != std::string::npos;
  }));
}

}  // namespace

TEST_CASE("a decoder is right while its cache outgrows one room after another") {
  Beam beam(decoder(2).load({.cache_size = 1}), 2);
  for (const Index count : {3, 1, 1, 1, 1, 2, 1, 0, 1, 30, 1, 1})
    CHECK(beam.feed(count, static_cast<double>(beam.keys[0].size())) < tolerance);
  CHECK(beam.error_of_keys() < tolerance);
}

TEST_CASE("beams that share a past leave it, and each other, as they are") {
  Beam root(decoder(2).load(), 2, 20);
  CHECK(root.feed(1, 0) < tolerance);
  const auto follow = [&root](double seed) {
    Beam beam = root;
    CHECK(beam.feed(1, seed) < tolerance);
    CHECK(beam.feed(1, seed + 1) < tolerance);
    return beam;
  };
  std::future<Beam> other = std::async(std::launch::async, follow, 10);
  const std::vector<Beam> beams{follow(20), other.get(), follow(30)};
  for (const Beam& beam : beams) CHECK(beam.error_of_keys() < tolerance);
  CHECK(root.error_of_keys() < tolerance);
}

TEST_CASE("a step writes only the new rows, unless a longer cache is alive") {
  Beam beam(decoder(2).load(), 2, 4000);
  const Array x = varied({1, 1, 8});
  beam.inputs["x0"] = x;
  CHECK(kernels_with(beam.model.explain(beam.inputs), "into a new cache") == 4);
  beam.call(x);
  constexpr std::size_t cache_bytes = 4000 * width * sizeof(float);
  const auto step = [&](Beam copy) { return support::allocations_of([&] { copy.call(x); }); };
  for (int retry = 0; retry < 2; ++retry) CHECK(step(beam).largest < cache_bytes);

  const Plan plan = beam.model.profile(beam.inputs);
  CHECK(kernels_with(plan, "into a new cache") == 0);
  CHECK(kernels_with(plan, "into float32 (1, 2, 4002, 4)") == 0);
  CHECK(std::ranges::count(plan.rules, "grow_in_place") == 1);
  CHECK(std::ranges::all_of(plan.kernels, [](const auto& k) { return k.seconds.has_value(); }));
  CHECK(beam.model.explain(beam.inputs).kernels.size() == plan.kernels.size());

  Beam longer = beam;
  longer.call(x);
  CHECK(step(beam).largest > cache_bytes);
}

TEST_CASE("a cache is an Array like any other") {
  Beam beam(decoder(2).load(), 2, 20);
  beam.feed(1, 0);
  const Array past = beam.inputs.at("past_k1");
  beam.feed(1, 1);
  const Array cache = beam.inputs.at("past_k1");
  const Rows expected = beam.keys[1];
  const auto check = [&](const Array& heads) {
    CHECK(distance(rows_in(transpose(heads, {0, 2, 1, 3})), expected) < tolerance);
  };
  const ScratchFolder folder;
  const Array one = floats({}, {1});
  save_onnx(folder.path() / "captured.onnx", {{"one", one}}, {{"y", one * cache}});
  beam.feed(1, 2);
  check(load_onnx(folder.path() / "captured.onnx")({{"one", one}}).at("y"));
  check(grad(sum(square(cache)), {cache})[0] / 2);
  checks::expect_error([&] { grad(sum(cache) + sum(past), {past}); }, {"grad", "graph()"});
  check(compile([&](const Array& x) { return x * cache; })(one));
  check(compile([](const Array& x) { return x + 0; })(Array(cache)));
  check(cache.to<float, 4>());
}

TEST_CASE("a cache grows along any open axis, under a map that reads it") {
  TestModel model;
  model.input("past", "A B").input("new", "C D").output("present").output("y");
  for (const Index axis : {0, 1}) {
    TestModel along = model;
    along.node("Concat", "past new", "present").with("axis", axis).node("Neg", "present", "y");
    const OnnxModel loaded = along.load();
    const Dims line = axis == 0 ? Dims{1, 3000} : Dims{3000, 1};
    Array past = full(line, 0, DType::float32);
    for (int step = 1; step < 10; ++step) {
      const Named outputs = loaded({{"past", past}, {"new", full(line, step, DType::float32)}});
      past = outputs.at("present");
      Numbers expected;
      for (int k = 0; k <= step; ++k) expected.push_back(-3000.0 * k);
      CHECK(numbers_of(sum(outputs.at("y"), 1 - axis)) == expected);
    }
  }
}

TEST_CASE("the caches of the operator Attention grow in place too") {
  TestModel model(23);
  model.input("x", "2 2 T 4").input("k", "2 2 P 4").input("v", "2 2 P 4");
  model.node("Attention", "x x x", "y next_k next_v").with("is_causal", 1);
  for (const char* name : {"", "k", "v"}) model.graph().mutable_node(0)->add_input(name);
  const OnnxModel loaded = model.output("y").output("next_k").output("next_v").load();
  const Array tokens = varied({2, 2, 12, 4});
  const auto part = [&](Index from, Index to) { return slice(tokens, all, all, range(from, to)); };
  Named inputs{{"k", part(0, 8)}, {"v", part(0, 8)}};
  for (Index t = 8; t < 12; ++t) {
    inputs["x"] = part(t, t + 1);
    CHECK(kernels_with(loaded.explain(inputs), "into a new cache") == (t % 4 == 0 ? 2 : 0));
    const Named outputs = loaded(inputs);
    const Array seen = part(0, t + 1);
    const Array shares = softmax(matmul(inputs["x"], transpose(seen, {0, 1, 3, 2})) / 2);
    CHECK(largest_difference(outputs.at("y"), matmul(shares, seen)) < tolerance);
    inputs = {{"k", outputs.at("next_k")}, {"v", outputs.at("next_v")}};
  }
}

TEST_CASE("caches of narrow types grow in place") {
  using Tensor = TestModel::Tensor;
  for (const auto& [type, dtype] : {std::pair{Tensor::FLOAT16, DType::float16},
                                    {Tensor::BFLOAT16, DType::bfloat16},
                                    {Tensor::INT8, DType::int8},
                                    {Tensor::UINT16, DType::uint16},
                                    {Tensor::UINT32, DType::uint32}}) {
    TestModel model;
    model.input("past", "2 P", type).input("new", "2 1", type).output("present", type);
    model.node("Concat", "past new", "present").with("axis", 1);
    model.node("Cast", "present", "y").with("to", Tensor::FLOAT).output("y");
    const OnnxModel loaded = model.load();
    const Array whole = reshape(Array(arange<int>(24)), {2, 12});
    const auto part = [&, as = dtype](Index from, Index to) {
      return cast(slice(whole, all, range(from, to)), as);
    };
    Arrays caches{part(0, 8)};
    for (Index t = 8; t < 12; ++t) {
      const Named inputs{{"past", caches.back()}, {"new", part(t, t + 1)}};
      CHECK(kernels_with(loaded.explain(inputs), "into a new cache") == (t % 4 == 0 ? 1 : 0));
      const Named outputs = loaded(inputs);
      CHECK(numbers_of(outputs.at("y")) == numbers_of(part(0, t + 1)));
      caches.push_back(outputs.at("present"));
    }
    for (const Array& cache : caches) {
      CHECK(cache.dtype() == dtype);
      CHECK(numbers_of(cache) == numbers_of(part(0, cache.shape()[1])));
    }
    CHECK(numbers_of(as_strided(caches[1], {2}, {9})) == Numbers{0, 12});
  }
}

TEST_CASE("a token does not widen a cache of 16-bit floats") {
  constexpr int half = TestModel::Tensor::FLOAT16;
  TestModel model;
  model.input("q", "1 4 1 8", half).input("x", "1 2 1 8", half).output("y", half);
  model.node("Constant", "", "two").with_list("value_ints", {2});
  model.node("Constant", "", "twice").with_list("value_ints", {2, 1, 1});
  model.node("Constant", "", "heads").with_list("value_ints", {1, 4, -1, 8});
  for (const std::string r : {"k", "v"}) {
    model.input(r, "1 2 P 8", half).output("next_" + r, half);
    model.node("Concat", r + " x", "next_" + r).with("axis", 2);
    model.node("Unsqueeze", join("next_", r, " two"), r + "1");
    model.node("Expand", r + "1 twice", r + "2").node("Reshape", r + "2 heads", r + "4");
  }
  model.weight("wide_scale", Array(0.5)).node("Cast", "wide_scale", "scale").with("to", half);
  model.node("Transpose", "k4", "kt").with_list("perm", {0, 1, 3, 2}).node("Mul", "kt scale", "ks");
  model.node("MatMul", "q ks", "s")
      .node("Softmax", "s", "p")
      .node("Cast", "p", "w")
      .with("to", half);
  const OnnxModel loaded = model.node("MatMul", "w v4", "y").load();

  const Array tokens = eval(cast<float16>(varied({1, 2, 303, 8})));
  const auto part = [&](Index from, Index to) { return slice(tokens, all, all, range(from, to)); };
  Named inputs{
      {"q", cast<float16>(varied({1, 4, 1, 8}, 1) * 4)}, {"k", part(0, 300)}, {"v", part(0, 300)}};
  for (Index t = 300; t < 303; ++t) {
    inputs["x"] = part(t, t + 1);
    const Plan plan = loaded.explain(inputs);
    CHECK(kernels_with(plan, "into a new cache") == (t == 300 ? 2 : 0));
    for (const Plan::Temporary& temporary : plan.temporaries) CHECK(temporary.bytes < 300);
    const Named outputs = loaded(inputs);
    const Array seen = take(cast<double>(part(0, t + 1)), integers({0, 0, 1, 1}), 1);
    const Array shares = softmax(matmul(cast<double>(inputs["q"]), matrix_transpose(seen)) / 2);
    CHECK(largest_difference(outputs.at("y"), matmul(eval(shares), seen)) < 1e-3);
    inputs["k"] = outputs.at("next_k");
    inputs["v"] = outputs.at("next_v");
  }
}

TEST_CASE("a join in a wider type than its cache's does not round what it reads") {
  constexpr int half = TestModel::Tensor::FLOAT16;
  TestModel model;
  model.input("past", "P", half).input("new", "1").output("present", half).output("y");
  model.node("Cast", "past", "wide").with("to", 1).node("Concat", "wide new", "y").with("axis", 0);
  model.node("Cast", "y", "present").with("to", half);
  const Named out =
      model.load()({{"past", full({1}, 1, DType::float16)}, {"new", floats({1}, {2049})}});
  CHECK(numbers_of(out.at("y")) == Numbers{1, 2049});
  CHECK(numbers_of(out.at("present")) == Numbers{1, 2048});
}

TEST_CASE("keys and values that several heads share are not repeated in memory") {
  TestModel model;
  model.input("q", "B 6 T 4").input("k", "B 2 S 4").input("v", "B 2 S 4").input("mask", "B H T S");
  model.weight("scale", Array(0.5)).output("y");
  model.node("Constant", "", "two").with_list("value_ints", {2});
  model.node("Constant", "", "thrice").with_list("value_ints", {3, 1, 1});
  model.node("Constant", "", "heads").with_list("value_ints", {0, 6, -1, 4});
  for (const std::string r : {"k", "v"}) {
    model.node("Unsqueeze", r + " two", r + "1").node("Expand", r + "1 thrice", r + "3");
    model.node("Reshape", r + "3 heads", r + "6");
  }
  model.node("Transpose", "k6", "kt").with_list("perm", {0, 1, 3, 2}).node("Mul", "kt scale", "ks");
  model.node("MatMul", "q ks", "raw").node("Add", "mask raw", "scores");
  const OnnxModel loaded = model.node("Softmax", "scores", "p").node("MatMul", "p v6", "y").load();
  for (const Index masks : {1, 6}) {
    const Array q = varied({2, 6, 3, 4}), k = varied({2, 2, 5, 4}, 1), v = varied({2, 2, 5, 4}, 2);
    const Array mask = varied({2, masks, 3, 5}, 3);
    const Named inputs{{"q", q}, {"k", k}, {"v", v}, {"mask", mask}};
    const Array group = integers({0, 0, 0, 1, 1, 1});
    const Array scores = matmul(q, transpose(take(k, group, 1), {0, 1, 3, 2})) / 2 + mask;
    CHECK(largest_difference(loaded(inputs).at("y"), matmul(softmax(scores), take(v, group, 1))) <
          tolerance);
    CHECK(kernels_with(loaded.explain(inputs), "copy") == 0);
  }
}

TEST_CASE("an output that a rule turns into a cache has that cache's values") {
  TestModel model;
  model.input("past", "P").input("new", "T").output("present").output("same");
  model.node("Concat", "past new", "present").with("axis", 0);
  model.node("Neg", "present", "minus").node("Neg", "minus", "same");
  const Named out = model.load()({{"past", floats({2}, {1, 2})}, {"new", floats({1}, {3})}});
  for (const char* const name : {"present", "same"})
    CHECK(numbers_of(out.at(name)) == Numbers{1, 2, 3});
}
