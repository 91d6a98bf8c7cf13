// Lloyd's k-means, on points scattered around three known centres.

#include <array>
#include <cmath>
#include <iostream>

#include <weft/weft.hpp>

#include "check.hpp"

using namespace weft;

namespace {

constexpr Index clusters = 3;
constexpr Index count = 600;
constexpr int steps = 10;

using Points = Tensor<double, 2>;  // One (x, y) per row.

/// One step, by plain loops.
Points plain_step(const Points& points, const Points& centres) {
  Points sums = zeros<double>({clusters, 2});
  std::array<int, clusters> members{};
  for (Index i = 0; i < count; ++i) {
    const auto distance = [&](Index c) {
      return std::hypot(points(i, 0) - centres(c, 0), points(i, 1) - centres(c, 1));
    };
    Index nearest = 0;
    for (Index c = 1; c < clusters; ++c) {
      if (distance(c) < distance(nearest)) nearest = c;
    }
    ++members[nearest];
    for (const Index axis : {0, 1}) sums(nearest, axis) += points(i, axis);
  }
  for (Index c = 0; c < clusters; ++c) {
    for (const Index axis : {0, 1}) sums(c, axis) /= members[c];
  }
  return sums;
}

}  // namespace

int main() {
  Random random(1);
  const Points truth{{0, 0}, {6, 1}, {2, 7}};
  const Points points =
      reshape(truth + normal<double>(random, {count / clusters, clusters, 2}), {count, 2});
  const Points start{{1, 1}, {2, 1}, {1, 2}};

  Points centres = start;
  for (int step = 0; step < steps; ++step) {
    // labels = ((points[:, None] - centres) ** 2).sum(2).argmin(1)
    const auto labels = argmin(sum(square(slice(points, all, newaxis) - centres), {2}), 1);
    // members = (np.arange(clusters)[:, None] == labels).astype(float)
    const Points members = slice(arange<Index>(clusters), all, newaxis) == labels;
    // centres = members @ points / members.sum(1, keepdims=True)
    centres = dot(members, points) / sum(members, {1}, keepdims);
  }
  std::cout << "true centres:\n" << truth << "\nfound:\n" << centres << '\n';

  Points expected = start;
  for (int step = 0; step < steps; ++step) expected = plain_step(points, expected);
  Check check;
  for (Index i = 0; i < centres.size(); ++i) check.compare(centres.data()[i], expected.data()[i]);
  return check.report("plain loops", 1e-12);
}
