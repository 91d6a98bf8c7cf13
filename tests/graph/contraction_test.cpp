#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "arrays.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

using Terms = std::vector<std::string>;

/// One loop over every label. An extent of one broadcasts.
Values naive_einsum(const Terms& terms, const naive::Inputs& inputs, const std::string& result) {
  std::string labels;
  Dims extents;
  for (std::size_t k = 0; k < terms.size(); ++k) {
    for (std::size_t axis = 0; axis < terms[k].size(); ++axis) {
      if (labels.find(terms[k][axis]) == std::string::npos) {
        labels += terms[k][axis];
        extents.push_back(1);
      }
      Index& extent = extents[labels.find(terms[k][axis])];
      if (extent == 1) extent = inputs[k].shape[axis];
    }
  }
  const auto picked = [&](const Dims& from, const std::string& wanted) {
    Dims dims;
    for (const char label : wanted) dims.push_back(from[labels.find(label)]);
    return dims;
  };
  Values total = naive::generate(picked(extents, result), [](const Dims&) { return 0; });
  naive::for_each_index(extents, [&](const Dims& at) {
    double product = 1;
    for (std::size_t k = 0; k < terms.size(); ++k) product *= inputs[k][picked(at, terms[k])];
    total[picked(at, result)] += product;
  });
  return total;
}

/// Random subscripts. In `terms` and `result`, X and Y stand for the axes under the ellipsis.
struct RandomEinsum {
  explicit RandomEinsum(std::minstd_rand& random) {
    const auto below = [&](std::size_t limit) { return random() / 16 % limit; };
    std::map<char, Index> extents;
    for (const char label : std::string("abcdXY")) {
      extents[label] = below(40) == 0 ? 0 : 1 + static_cast<Index>(below(4));
    }
    if (below(4) == 0) extents['a'] = 17;
    const bool has_ellipsis = below(3) == 0;
    std::string all_letters;
    std::string widest;
    for (std::size_t count = 1 + below(4); count > 0; --count) {
      std::string letters;
      for (std::size_t rank = below(5); rank > 0; --rank) letters += "abcd"[below(4)];
      if (std::count(letters.begin(), letters.end(), 'a') > 2) letters = "aa";
      all_letters += letters;
      const std::string hidden = has_ellipsis ? std::string("XY").substr(below(3)) : "";
      widest = hidden.size() > widest.size() ? hidden : widest;
      const std::size_t at = below(letters.size() + 1);
      terms.push_back(std::string(letters).insert(at, hidden));
      text += (terms.size() > 1 ? "," : "") + letters.insert(at, has_ellipsis ? "..." : "");

      const char broadcast = below(4) == 0 ? "abcdXY"[below(6)] : ' ';
      Dims shape;
      for (const char label : terms.back()) {
        shape.push_back(label == broadcast ? 1 : extents[label]);
      }
      inputs.push_back(small_integers(shape, random));
    }

    const bool is_implicit = below(3) == 0;
    for (const char label : std::string("abcd")) {
      const auto uses = std::count(all_letters.begin(), all_letters.end(), label);
      if (is_implicit && uses == 1) result += label;
      if (!is_implicit && uses > 0 && below(2) == 0) {
        result.insert(below(result.size() + 1), 1, label);
      }
    }
    const std::size_t at = is_implicit ? 0 : below(result.size() + 1);
    if (!is_implicit) text += "->" + std::string(result).insert(at, has_ellipsis ? "..." : "");
    result.insert(at, widest);
  }

  std::string text;
  Terms terms;
  std::string result;
  naive::Inputs inputs;
};

/// Half the operands are views with their axes reversed in memory.
Array in_random_layout(const Values& values, DType dtype, std::minstd_rand& random) {
  const Array plain = array_of(values, dtype);
  return random() / 16 % 2 == 0 ? plain : transpose(eval(transpose(plain)));
}

}  // namespace

TEST_CASE("einsum matches a naive loop on random subscripts") {
  std::minstd_rand random(1);
  for (int trial = 0; trial < 600; ++trial) {
    RandomEinsum problem(random);
    const auto dtype = static_cast<DType>(trial % 6);
    Arrays operands;
    for (Values& input : problem.inputs) {
      for (double& value : input.data) {
        if (dtype <= DType::uint8) value = dtype == DType::uint8 ? value + 3 : value > 1;
      }
      operands.push_back(in_random_layout(input, dtype, random));
    }
    Values want = naive_einsum(problem.terms, problem.inputs, problem.result);
    for (double& value : want.data) {
      if (dtype <= DType::uint8) value = dtype == DType::uint8 ? std::fmod(value, 256) : value > 0;
    }
    INFO(detail::join("trial ", trial, ": ", problem.text, " of ", name_of(dtype)));
    const Array got = einsum(problem.text, operands);
    CHECK(got.dtype() == dtype);
    CHECK(difference(values_in(got), want) == no_difference);
  }
}

TEST_CASE("tensordot and batched_tensordot match a naive loop on random axes") {
  std::minstd_rand random(2);
  const auto below = [&](std::size_t limit) { return random() / 16 % limit; };
  for (int trial = 0; trial < 200; ++trial) {
    const bool batched = trial % 2 == 1;
    const std::string batch = batched ? "n" : "";
    const std::string summed = std::string("ijk").substr(below(4));
    Terms terms{std::string("ab").substr(below(3)), std::string("cd").substr(below(3))};
    const std::string result = batch + terms[0] + terms[1];
    std::map<char, Index> extents;
    for (const char label : result + summed) extents[label] = 1 + static_cast<Index>(below(3));

    naive::Inputs inputs;
    std::vector<Dims> axes(2);
    for (std::size_t side = 0; side < 2; ++side) {
      std::string& term = terms[side];
      for (const char label : summed) term.insert(below(term.size() + 1), 1, label);
      term.insert(0, batch);
      for (const char label : summed) {
        axes[side].push_back(static_cast<Index>(term.find(label) - below(2) * term.size()));
      }
      Dims shape;
      for (const char label : term) shape.push_back(extents[label]);
      inputs.push_back(small_integers(shape, random));
    }
    const Array a = in_random_layout(inputs[0], DType::float32, random);
    const Array b = in_random_layout(inputs[1], DType::int32, random);
    const Array got =
        batched ? batched_tensordot(a, b, axes[0], axes[1]) : tensordot(a, b, axes[0], axes[1]);
    INFO(detail::join(terms[0], ",", terms[1], "->", result));
    CHECK(difference(values_in(got), naive_einsum(terms, inputs, result)) == no_difference);
  }
}

TEST_CASE("tensordot with a count sums over the axes that meet") {
  expect(tensordot(vector_of({1, 2}), vector_of({3, 4}), 0), {2, 2}, {3, 4, 6, 8});
  expect(tensordot(vector_of({1, 2}), vector_of({3, 4}), {}, {}), {2, 2}, {3, 4, 6, 8});
  const Array x = floats({2, 2}, {0, 1, 2, 3});
  expect(tensordot(x, x, 1), {2, 2}, {2, 3, 6, 11});
  expect(tensordot(x, transpose(x)), {}, {13});
  expect(batched_tensordot(reshape(x, {2, 1, 2}), reshape(x, {2, 2, 1}), 1), {2, 1, 1}, {1, 13});
}

TEST_CASE("products of Arrays take empty, reversed and overlapping operands") {
  expect(dot(sample({2, 0}), sample({0, 2})), {2, 2}, {0, 0, 0, 0});
  expect(dot(sample({0, 2}), sample({2})), {0}, {});
  expect(dot(vector_of({1, 2}), vector_of({3, 4})), {}, {11});
  expect(dot(vector_of({2, 5, 11}), flip(vector_of({3, 7, 13}))), {}, {94});
  expect(dot(as_strided(vector_of({1, 2, 3, 4, 5}), {3, 3}, {1, 1}), vector_of({0.25, 0.5, 0.25})),
         {3}, {2, 3, 4});
  const Array column = floats({2, 1}, {1, 2});
  expect(dot(column, transpose(column)), {2, 2}, {1, 2, 2, 4});
}

TEST_CASE("dot with a 0-d Array multiplies, and matmul refuses it") {
  const Array two(2.0F);
  const Array x = vector_of({1, 2});
  expect(dot(two, x), {2}, {2, 4});
  expect(dot(x, two) - 3 * dot(two, x * x), {2}, {-4, -20});
  expect_error([&] { matmul(two, x); }, {"matmul", "()"});
}

TEST_CASE("typed operands are contracted at once and never copied") {
  auto a = ones<float>({4, 100, 200});
  const auto b = ones<float>({100, 200, 4});
  Tensor<float, 2> c;
  const auto contractions = [&] {
    c = tensordot(a, b, {1, 2}, {0, 1});
    c += einsum("jki,ljk->il", b, a);
  };
  contractions();
  CHECK(support::allocations_of(contractions).largest < a.size() * sizeof(float));
  CHECK(c(3, 2) == 40000);

  Tensor<float, 1> v{1, 2};
  const Array same = einsum("i->i", v);
  const Array mixed = einsum("i,i", v, vector_of({1, 1}));
  CHECK(explain(same).kernels.empty());
  v = 0;
  expect(same, {2}, {1, 2});
  expect(mixed, {}, {3});
}

TEST_CASE("a batched einsum is one product without copies") {
  const Plan plan = explain(einsum("bij,bkj->bki", sample({2, 3, 4}), sample({2, 5, 4})));
  CHECK(kernels_of(plan) == "gemm");
  CHECK(plan.temporaries.empty());
}

TEST_CASE("einsum contracts the cheapest pair first") {
  const Plan plan = explain(rules::exact, einsum("ij,jk,kl,l->i", sample({30, 31}),
                                                 sample({31, 32}), sample({32, 33}), sample({33})));
  CHECK(kernels_of(plan) == "gemm gemm gemm");
  for (const Plan::Temporary& temporary : plan.temporaries) CHECK(temporary.shape.product() <= 32);
}

TEST_CASE("einsum rounds to 16 bits once") {
  const Array many = full({70000}, 1, DType::float16), small = full({}, 0x1p-10, DType::float16);
  for (const Array& y : {einsum("i,->", many, small), einsum("i,i,->", many, many, small)}) {
    CHECK(y.dtype() == DType::float16);
    CHECK(item(y) == 68.375);  // The nearest to 70000 / 1024.
  }
}

TEST_CASE("einsum says what it expected") {
  const Array x = sample({2, 3});
  expect_error([&] { einsum("ij,jk", x); }, {"einsum", "2 operands", "1 were given"});
  expect_error([&] { einsum("ijk", x); }, {"3 labels", "(2, 3)"});
  expect_error([&] { einsum("i1", x); }, {"expected letters", "'1'"});
  expect_error([&] { einsum("i..j", x); }, {"expected letters", "'.'"});
  expect_error([&] { einsum("ij->i->j", x); }, {"expected letters", "'-'"});
  expect_error([&] { einsum("ij->k", x); }, {"'k'", "no operand"});
  expect_error([&] { einsum("ij->ii", x); }, {"repeats", "'i'"});
  expect_error([&] { einsum("i...->i", x); }, {"needs '...'"});
  expect_error([&] { einsum("ii", x); }, {"'i'", "extent 2", "(2, 3)"});
  expect_error([] { einsum("ii", sample({1, 3})); }, {"diagonal", "1 and 3"});
  expect_error([&] { einsum("ij,jk", x, x); }, {"'j'", "extent 3", "(2, 3)"});
}

TEST_CASE("tensordot says what it expected") {
  const Array x = sample({2, 3});
  expect_error([] { tensordot(sample({1, 2, 3}), sample({3, 2, 1}), 2); },
               {"tensordot", "(1, 2, 3)", "(3, 2, 1)"});
  expect_error([&] { tensordot(x, x, 3); }, {"from 0 to 2", "not 3"});
  expect_error([&] { tensordot(x, x, -1); }, {"not -1"});
  expect_error([&] { tensordot(x, x, {0, 1}, {0}); }, {"equally many"});
  expect_error([&] { tensordot(x, x, {2}, {0}); }, {"axis 2", "(2, 3)"});
  expect_error([&] { tensordot(x, x, {0, 0}, {0, 0}); }, {"tensordot"});
  expect_error([&] { batched_tensordot(x, x, {0}, {0}); }, {"batch axis"});
  expect_error([&] { batched_tensordot(x, sample({3, 3}), 1); }, {"batch axis", "(3, 3)"});
}
