// What GroupQueryAttention does with caches and lengths that ONNX Runtime's cases cannot hold.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "onnx/models.hpp"

namespace {

using namespace weft;
using test::check_refused, test::TestModel, test::varied;

TestModel grouped_attention() {
  TestModel model;
  auto& opset = *model.proto.add_opset_import();
  opset.set_domain("com.microsoft");
  opset.set_version(1);
  model.input("q", "1 1 8").input("kv", "1 1 4").input("past", "1 1 P 4").output("y");
  model.output("keys");
  model.input("last", "1", TestModel::Tensor::INT32).input("total", "", TestModel::Tensor::INT32);
  model.node("GroupQueryAttention", "q kv kv past past last total", "y keys");
  model.graph().mutable_node(0)->set_domain("com.microsoft");
  return model.with("num_heads", 2).with("kv_num_heads", 1);
}

OnnxModel::Named inputs_for(const Array& past, const Array& last, std::int32_t total) {
  return {{"q", varied({1, 1, 8})},
          {"kv", varied({1, 1, 4}, 1)},
          {"past", past},
          {"last", last},
          {"total", full({}, total, DType::int32)}};
}

Array step(const OnnxModel& model, const Array& past, std::int32_t length, std::int32_t total) {
  return model(inputs_for(past, full({1}, length - 1, DType::int32), total)).at("y");
}

TEST_CASE("GroupQueryAttention ignores what its cache holds beyond the length") {
  const OnnxModel model = grouped_attention().load();
  const Array past = varied({1, 1, 3, 4}, 2);
  const Array longer = concatenate(Arrays{past, full({1, 1, 5, 4}, NAN, DType::float32)}, 2);
  CHECK(test::largest_difference(step(model, longer, 4, 4), step(model, past, 4, 4)) < 1e-6);
}

TEST_CASE("GroupQueryAttention grows its cache in place, and its graph serves for any length") {
  const OnnxModel model = grouped_attention().load();
  const Array past = varied({1, 1, 3, 4}, 2);
  const auto traced =
      compile([&](const Array& last) { return model(inputs_for(past, last, 4)).at("y"); });
  for (const std::int32_t length : {4, 2, 4}) {
    const Array kept = slice(past, all, all, range(0, length - 1));
    const Array wanted = step(model, kept, length, length);
    CHECK(test::largest_difference(step(model, past, length, 4), wanted) < 1e-6);
    const Array last = full({1}, length - 1, DType::int32);
    CHECK(test::largest_difference(traced(last), wanted) < 1e-6);
    const Plan plan = model.explain(inputs_for(past, last, 4));
    CHECK(std::ranges::count(plan.rules, "grow_in_place") == (length == 4 ? 1 : 0));
  }
}

TEST_CASE("GroupQueryAttention refuses lengths that do not suit its cache") {
  const OnnxModel model = grouped_attention().load();
  const Array past = varied({1, 1, 3, 4}, 2);
  check_refused("exceeds total_sequence_length", [&] { step(model, past, 5, 4); });
  check_refused("total_sequence_length is 5", [&] { step(model, past, 5, 5); });
  check_refused("out of", [&] { step(model, past, 4, 3); });
  check_refused("not supported: smooth_softmax",
                [] { grouped_attention().with("smooth_softmax", 1).load(); });
}

}  // namespace
