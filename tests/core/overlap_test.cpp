#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <random>
#include <set>
#include <vector>

#include <weft/core/overlap.hpp>

using weft::Dims;
using weft::Index;
using weft::detail::Layout;

namespace {

Index between(std::mt19937& random, Index low, Index high) {
  return low + static_cast<Index>(random() % (high - low + 1));
}

Layout random_layout(std::mt19937& random) {
  Layout layout{{}, {}, between(random, 60, 80)};
  for (Index rank = between(random, 0, 3); rank > 0; --rank) {
    const Index extent = between(random, 0, 20) == 0 ? 0 : between(random, 1, 4);
    layout.add_axis(extent, between(random, -6, 6));
  }
  return layout;
}

/// The offset of every element, in row-major order.
std::vector<Index> offsets(const Layout& layout) {
  std::vector<Index> all{layout.offset};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    std::vector<Index> longer;
    for (const Index start : all) {
      for (Index i = 0; i < layout.shape[axis]; ++i)
        longer.push_back(start + i * layout.strides[axis]);
    }
    all = longer;
  }
  return all;
}

/// Elements of some size, laid out from address zero.
struct Elements {
  Index element_size;
  Layout layout;

  weft::detail::Region region() const {
    return {layout.offset * element_size, element_size, layout.shape, layout.strides};
  }
};

bool may_overlap(const Elements& a, const Elements& b) {
  return weft::detail::may_overlap(a.region(), b.region());
}

bool share_a_byte(const Elements& a, const Elements& b) {
  for (const Index i : offsets(a.layout)) {
    for (const Index j : offsets(b.layout)) {
      if (i * a.element_size < (j + 1) * b.element_size &&
          j * b.element_size < (i + 1) * a.element_size)
        return true;
    }
  }
  return false;
}

}  // namespace

TEST_CASE("may_overlap never misses a shared byte") {
  std::mt19937 random(1);
  int overlapping = 0;
  int missed = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    const Layout first = random_layout(random);
    Layout second = random_layout(random);
    const Index ratio = Index{1} << between(random, 0, 2);
    second.offset *= ratio;
    const Elements a{4, first};
    const Elements b{4 / ratio, second};
    if (!share_a_byte(a, b)) continue;
    ++overlapping;
    if (!may_overlap(a, b) || !may_overlap(b, a)) ++missed;
  }
  CHECK(overlapping > 1000);
  CHECK(missed == 0);
}

TEST_CASE("may_overlap clears rows, columns and empty views of one matrix") {
  const auto overlap = [](const Layout& a, const Layout& b) {
    return may_overlap(Elements{4, a}, Elements{4, b});
  };
  CHECK(!overlap({{5}, {1}, 0}, {{5}, {1}, 5}));
  CHECK(!overlap({{4}, {5}, 0}, {{4}, {5}, 1}));
  CHECK(!overlap({{4, 5}, {5, 1}, 0}, {{0}, {1}, 3}));
}

TEST_CASE("overlaps_itself is exact") {
  std::mt19937 random(2);
  int wrong = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    const Layout layout = random_layout(random);
    const std::vector<Index> all = offsets(layout);
    const bool repeats = std::set(all.begin(), all.end()).size() < all.size();
    if (weft::detail::overlaps_itself(layout) != repeats) ++wrong;
  }
  CHECK(wrong == 0);
}

TEST_CASE("a reshape without a copy visits the same elements in the same order") {
  std::mt19937 random(3);
  int reshaped = 0;
  int wrong = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    const Layout layout = random_layout(random);
    const Index first = between(random, 1, 4);
    const Index last = between(random, 1, 4);
    if (layout.size() % (first * last) != 0) continue;
    Layout result = layout;
    if (weft::detail::try_reshape(result, Dims{first, layout.size() / (first * last), last}))
      ++reshaped;
    if (offsets(result) != offsets(layout)) ++wrong;
  }
  CHECK(reshaped > 1000);
  CHECK(wrong == 0);
}
