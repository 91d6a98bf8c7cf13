#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "arrays.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

/// Registries are global, so their tests use operations that nothing else does.
template <int Id>
struct Twice {
  static constexpr std::string_view name = Id == 0 ? "twice_by_rule" : "twice_by_implementation";
  static constexpr OpKind kind = OpKind::map;

  template <class V>
  V operator()(V x) const {
    return x + x;
  }
};

constexpr auto any_value = placeholder<0>;

/// Checks the kernels of the standard plan, and that it gives the values of the plan without rules.
template <class Make>
Plan checked_plan(const Make& make, const std::string& kernels) {
  const Arrays arrays{make()};
  Plan plan = explain(arrays);
  INFO(plan.str());
  CHECK(kernels_of(plan) == kernels);
  const Arrays fused = eval(arrays);
  const Arrays plain = eval(rules::none, Arrays{make()});
  for (std::size_t k = 0; k < fused.size(); ++k) {
    CHECK(difference(values_in(fused[k]), values_in(plain[k]), 1e-5) == no_difference);
  }
  return plan;
}

}  // namespace

TEST_CASE("maps fuse into one kernel, and into the reduction that reads them") {
  const Array a = sample({3, 5}, 1);
  const Array b = sample({3, 5}, 2);
  CHECK(checked_plan([&] { return (a + b) + (a + tanh(b)); }, "map").temporaries.empty());
  const Plan reduced = checked_plan([&] { return sum(a * b + 1); }, "sum");
  CHECK(fired(reduced, "fuse_into_reduction"));
  CHECK(reduced.temporaries.empty());

  const Plan plain = explain(rules::none, tanh(a * b) + a);
  CHECK(kernels_of(plain) == "map map map");
  CHECK(plain.rules.empty());
}

TEST_CASE("empty nests share no pass, which would walk their leading axes") {
  const auto shares = [](Index extent) {
    const Array x = zeros<float>({1 << 16, extent, 3, 2});
    return fired(explain(x - mean(x, -1, keepdims)), "fuse_rows");
  };
  CHECK(shares(1));
  CHECK(!shares(0));
}

TEST_CASE("a map over more operands than one loop takes is split") {
  Array total = vector_of({0, 0});
  for (int k = 1; k <= 400; ++k) total = vector_of({1, 1.0 * k}) * 2 + total;
  expect(total, {2}, {800, 160400});
}

TEST_CASE("evaluated nodes and dead code cost no kernel") {
  const Array x = sample({3, 4});
  const Array unused = dot(x, transpose(x));
  CHECK(explain(cast<float>(cast<float>(x))).kernels.empty());
  CHECK(kernels_of(explain(transpose(x))) == "copy");
  CHECK(kernels_of(explain(unused + 1)) == "gemm");
  values_in(unused);
  CHECK(kernels_of(explain(unused + 1)) == "map");
}

TEST_CASE("a product reads transposes in place and takes its maps as an epilogue") {
  const Array x = sample({3, 4}, 1);
  const Array bias = sample({3}, 2);
  const Plan plan = checked_plan([&] { return relu(dot(x, transpose(x)) + bias); }, "gemm");
  CHECK(fired(plan, "fuse_epilogue"));
  CHECK(plan.temporaries.empty());
  CHECK(checked_plan([&] { return transpose(dot(x, transpose(x))); }, "gemm").temporaries.empty());
}

TEST_CASE("a 3 x 3 convolution and the gradient of its images take Winograd's form") {
  const Array x = sample({1, 9, 10, 16}, 1);
  const Array w = sample({3, 3, 16, 17}, 2);
  const Array above = sample({1, 9, 10, 17}, 3);
  const auto layer = [&] { return conv2d(x, w, {.padding = Padding::same()}); };
  const auto gradient = [&] { return grad(sum(layer() * above), {x})[0]; };
  for (const Array& array : {layer(), gradient()}) {
    const Plan plan = explain(array);
    CHECK(fired(plan, "winograd"));
    CHECK(occurrences(plan.str(), "by Winograd") == 1);
    const Plan exact = explain(rules::exact, array);
    CHECK(!fired(exact, "winograd"));
    CHECK(occurrences(exact.str(), "Winograd") == 0);
  }
  const Arrays fast = eval(Arrays{layer(), gradient()});
  const Arrays plain = eval(rules::none, Arrays{layer(), gradient()});
  for (std::size_t k = 0; k < fast.size(); ++k) {
    CHECK(difference(values_in(fast[k]), values_in(plain[k]), 1e-5) == no_difference);
  }
}

TEST_CASE("sums of products accumulate into one buffer") {
  const Array a = sample({3, 3}, 1);
  const Array b = sample({3, 3}, 2);
  const Plan plan =
      checked_plan([&] { return dot(a, b) - 2 * dot(b, a) + dot(a, a); }, "gemm gemm gemm");
  CHECK(occurrences(plan.str(), "accumulating") == 2);
  CHECK(plan.temporaries.empty());
}

TEST_CASE("updating by a product is one kernel") {
  Array c = sample({3, 3}, 1);
  const Array a = sample({3, 3}, 2);
  CHECK(kernels_of(explain(defer(c) += dot(a, a))) == "gemm");
  CHECK(kernels_of(explain(defer(c) *= dot(a, a))) == "gemm");
}

TEST_CASE("a shared node is computed once") {
  Array s = floats({2, 2}, {1, 1, 0, 1});
  for (int k = 0; k < 8; ++k) s = dot(s, s);
  CHECK(explain(s).kernels.size() == 8);
  expect(s, {2, 2}, {1, 256, 0, 1});

  const Array a = sample({3, 3});
  CHECK(fired(checked_plan([&] { return dot(a, a) + dot(a, a); }, "gemm"), "share_duplicates"));
}

TEST_CASE("nodes that differ only in their attributes are never merged") {
  const Array x = floats({2, 2}, {1, 2, 3, 4});
  expect(sum(x, {0}) * 10 + sum(x, {1}), {2}, {43, 67});
  expect(slice(x, 0) * 10 + slice(x, all, 0), {2}, {11, 23});
  expect((x + x) * (x - x) + (x + 1) * (x + 2), {2, 2}, {6, 12, 20, 30});
  expect(1 / (x * 0.0) > 1 / (x * -0.0), {2, 2}, {1, 1, 1, 1});
}

TEST_CASE("identities apply unless the inner node has other users") {
  const Array x = sample({2, 3});
  CHECK(fired(checked_plan([&] { return -(-x); }, ""), "double_negation"));
  CHECK(fired(checked_plan([&] { return transpose(transpose(x)); }, ""), "double_transpose"));
  const Array inner = -x;
  CHECK_FALSE(fired(explain(-inner, inner), "double_negation"));
}

TEST_CASE("a chain of products is reordered unless a link has other users") {
  const Array a = sample({20, 20}, 1);
  const Array b = sample({20, 20}, 2);
  const Array v = sample({20}, 3);
  CHECK(fired(checked_plan([&] { return dot(dot(a, b), v); }, "gemm gemm"), "reorder_chain"));
  const Array link = dot(a, b);
  CHECK_FALSE(fired(explain(rules::exact, dot(link, v)), "reorder_chain"));
  CHECK_FALSE(fired(explain(dot(link, v), link), "reorder_chain"));
}

TEST_CASE("softmax spelled out is recognised unless its exponentials have other users") {
  const Array x = sample({3, 5});
  const Array e = exp(x - max(x, {1}, keepdims));
  const Array y = e / sum(e, {1}, keepdims);
  CHECK(fired(explain(y), "spelled_softmax"));
  CHECK_FALSE(fired(explain(y, e), "spelled_softmax"));
  CHECK_FALSE(fired(explain(e / sum(e, {0}, keepdims)), "spelled_softmax"));
}

TEST_CASE("a product of patches is a convolution unless the patches have other users") {
  const Array x = sample({2, 5, 5, 3}, 1);
  const Array w = sample({3, 3, 3, 4}, 2);
  const ConvOptions same{.padding = Padding::same()};
  const auto spelled = [&](const Array& patches) {
    return reshape(dot(reshape(patches, {-1, 27}), reshape(w, {27, 4})), {2, 5, 5, 4});
  };
  const Plan plan =
      checked_plan([&] { return relu(spelled(im2col(x, {3, 3}, same)) + 1); }, "conv2d");
  CHECK(fired(plan, "convolution"));
  CHECK(plan.temporaries.empty());
  const Array patches = im2col(x, {3, 3}, same);
  CHECK_FALSE(fired(explain(spelled(patches), patches), "convolution"));
  CHECK(difference(values_in(spelled(patches)), values_in(conv2d(x, w, same))) == no_difference);
  const auto two_convolutions = [&] {
    // Kernels run in the order of building, which within one expression is the compiler's choice.
    const Array negated = -x;
    return conv2d(x, w, same) - 2 * conv2d(negated, w, same);
  };
  checked_plan(two_convolutions, "map conv2d conv2d");
}

TEST_CASE("rows that are not whole patches are no convolution") {
  const Array patches = im2col(floats({1, 2, 2, 1}, {1, 2, 3, 4}), {1, 1});
  const Array pairs = dot(reshape(patches, {2, 2}), floats({2, 1}, {1, 10}));
  CHECK_FALSE(fired(explain(pairs), "convolution"));
  expect(pairs, {2, 1}, {21, 43});
  expect(reshape(dot(reshape(patches, {4, 1}), floats({1, 1}, {2})), {2, 2}), {2, 2}, {2, 4, 6, 8});
}

TEST_CASE("convolutions of Arrays pad, stride and refuse as typed ones do") {
  const Array row = cast(floats({1, 1, 4, 1}, {1, 2, 3, 4}), DType::int32);
  const Array one = full({1, 1, 1, 1}, 1, DType::int32);
  expect(conv2d(row, one, {.strides = {1, 2}, .padding = Padding::same()}), {1, 1, 2, 1}, {1, 3});
  expect(conv2d(row, one, {.strides = {1, 4}, .padding = Padding::same()}), {1, 1, 1, 1}, {1});
  expect(transpose(conv2d(sample({1, 2, 2, 1}) * 0 + reshape(row, {1, 2, 2, 1}), one)),
         {1, 2, 2, 1}, {1, 3, 2, 4});
  expect_error([&] { conv2d(one, sample({3, 3, 1, 1})); }, {"conv2d"});
  expect_error([&] { conv2d(sample({3, 3}), one); }, {"conv2d", "(3, 3)"});
}

TEST_CASE("a rule set with a user's rule applies it to graphs") {
  constexpr auto accurate =
      rule("accurate_exp", exp(any_value) - 1, [](const auto& m) { return expm1(m[any_value]); });
  const Array y = exp(vector_of({1e-9})) - 1;
  CHECK_FALSE(fired(explain(y), "accurate_exp"));
  CHECK(fired(explain(rules::standard.with(accurate), y), "accurate_exp"));
  expect(eval(rules::standard.with(accurate), y) * 1e9, {1}, {1}, 1e-5);

  const Array captured = vector_of({1e-9});
  const auto f = compile(rules::standard.with(accurate),
                         [&](const Array& scale) { return scale * (exp(captured) - 1); });
  expect(f(vector_of({1e9})), {1}, {1}, 1e-5);
}

TEST_CASE("a rule that changes a shape or never settles is an error that names it") {
  constexpr auto shrinks =
      rule("shrinks", tanh(any_value), [](const auto& m) { return sum(m[any_value]); });
  constexpr auto loops =
      rule("loops", tanh(any_value), [](const auto& m) { return tanh(m[any_value]); });
  const Array y = tanh(vector_of({0, 0}));
  expect_error([&] { eval(rules::none.with(shrinks), y); }, {"shrinks", "(2,)"});
  expect_error([&] { eval(rules::none.with(loops), y); }, {"loops"});
  expect(y, {2}, {0, 0});
}

TEST_CASE("add_rule reaches every later plan but those without rules") {
  const Array y = apply_op(Twice<0>{}, vector_of({1, 2}));
  add_rule(rule("doubling", apply_op(Twice<0>{}, any_value),
                [](const auto& m) { return m[any_value] * 2; }));
  CHECK(fired(explain(y), "doubling"));
  CHECK_FALSE(fired(explain(rules::none, y), "doubling"));
  expect(y, {2}, {2, 4});
}

TEST_CASE("add_implementation runs the nodes that it accepts") {
  static int runs = 0;
  const auto accepts = [](std::span<const ArraySpec>, const ArraySpec& result) {
    return result.shape == Dims{2};
  };
  const auto double_pair = [](std::span<const CustomInput> in, CustomOutput& out) {
    ++runs;
    for (std::size_t k = 0; k < 2; ++k) out.span<float>()[k] = 2 * in[0].span<float>()[k];
  };
  add_implementation("twice_by_implementation", {"pairs", accepts, double_pair});
  const Array pair = apply_op(Twice<1>{}, vector_of({1, 2}));
  CHECK(kernels_of(explain(pair)) == "pairs");
  expect(pair, {2}, {2, 4});
  expect(apply_op(Twice<1>{}, vector_of({3})), {1}, {6});
  CHECK(runs == 1);
  expect_error([&] { add_implementation("add", {"half", accepts, {}}); }, {"half", "run"});
}

TEST_CASE("Graphviz shows the graph as built and as rewritten") {
  const Array x = sample({2, 3});
  const Array y = tanh(-(-x)) * 0.5;
  const std::string built = to_graphviz(y);
  CHECK(built.starts_with("digraph"));
  CHECK(occurrences(built, "negative\\nfloat32 (2, 3)") == 2);
  CHECK(occurrences(built, " -> ") == 5);
  CHECK(occurrences(built, "\"0.5\\n") == 1);
  const std::string rewritten = to_graphviz(y, GraphForm::rewritten);
  CHECK(occurrences(rewritten, "negative") == 0);
  CHECK(occurrences(rewritten, " -> ") == 3);
  CHECK(occurrences(rewritten, "subgraph cluster") == 1);
}

TEST_CASE("profile evaluates and gives every kernel a time") {
  const Array x = sample({4, 4});
  const Array y = sum(dot(x, x));
  CHECK_FALSE(explain(y).kernels.at(0).seconds.has_value());
  const Plan timed = profile(y);
  CHECK(kernels_of(timed) == "gemm sum");
  for (const Plan::Kernel& kernel : timed.kernels) CHECK(kernel.seconds.has_value());
  CHECK(explain(y).kernels.empty());
}

TEST_CASE("a chain of a million nodes is built, run and freed") {
  const Array one = vector_of({1}, DType::int32);
  Array total = one;
  for (int k = 0; k < 1000000; ++k) total = total + one;
  expect(total, {1}, {1000001});
}

TEST_CASE("a hundred dense layers hold at most three activations at once") {
  constexpr Index batch = 16384;
  constexpr Index width = 16;
  const Array w = array_of(
      naive::generate({width, width}, [](const Dims& at) { return at[1] == (at[0] + 1) % width; }),
      DType::float32);
  const Array bias = eval(full({width}, 1, DType::float32));
  Array h = eval(full({batch, width}, 0, DType::float32));
  for (int layer = 0; layer < 100; ++layer) h = relu(dot(h, w) + bias);
  CHECK(support::allocations_of([&] { eval(h); }).peak <= 3 * sizeof(float) * batch * width);
  expect(max(h), {}, {100});
}

TEST_CASE("the last map of several adds long rows to their totals by itself") {
  const Array a = sample({5, 3001}, 1), b = sample({5, 1}, 2);
  const Values x = values_in(a), y = values_in(b);
  const auto row_sums = [&](double (*term)(double, double)) {
    const auto terms = naive::generate(x.shape, [&](const Dims& at) { return term(x[at], y[at]); });
    return naive::reduce(terms, {1}, naive::sum).data;
  };
  CHECK(values_in(sum((a + 1) * b, 1)).data ==
        row_sums([](double p, double q) { return (p + 1) * q; }));
  CHECK(values_in(sum(a > b, 1)).data ==
        row_sums([](double p, double q) { return p > q ? 1. : 0.; }));
}
