#include <Eigen/Core>
#include <cmath>
#include <span>
#include <string>

#include <weft/weft.hpp>

#include "race.hpp"

namespace sweep {
namespace {

using namespace weft;

template <class T>
void at_size(Index n) {
  using Map = Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>, Eigen::Aligned64>;
  Random random(1);
  auto a = uniform<T>(random, {n}), b = uniform<T>(random, {n}), c = uniform<T>(random, {n});
  auto y = zeros<T>({n});
  Map ea(a.data(), n), eb(b.data(), n), ec(c.data(), n), ey(y.data(), n);
  const std::string shape = std::to_string(n);
  const std::span<T> every(y.data(), y.size());
  const auto each = [&](auto element) {
    return [&, element] {
      for (Index i = 0, count = n; i < count; ++i) ey[i] = element(i);
    };
  };
  const auto total_of = [&](auto element) {
    return [&, element] {
      double total = 0;
      T part = 0;
      for (Index i = 0, count = n; i < count; total += std::exchange(part, 0)) {
        for (const Index end = std::min(count, i + 65536); i < end; ++i) part += element(i);
      }
      ey[0] = static_cast<T>(total);
    };
  };

  race(
      "a * b + c", shape, every, [&] { y = a * b + c; }, [&] { ey = ea * eb + ec; },
      each([&](Index i) { return ea[i] * eb[i] + ec[i]; }));
  race(
      "y += 2 * a", shape, every, [&] { y += 2 * a; }, [&] { ey += 2 * ea; },
      each([&](Index i) { return ey[i] + 2 * ea[i]; }));
  race(
      "tanh(a)", shape, every, [&] { y = tanh(a); }, [&] { ey = ea.tanh(); },
      each([&](Index i) { return std::tanh(ea[i]); }));
  race(
      "where(a > b, a, c)", shape, every, [&] { y = where(a > b, a, c); },
      [&] { ey = (ea > eb).select(ea, ec); },
      each([&](Index i) { return ea[i] > eb[i] ? ea[i] : ec[i]; }));
  race(
      "a + flip(b)", shape, every, [&] { y = a + flip(b); }, [&] { ey = ea + eb.reverse(); },
      each([&](Index i) { return ea[i] + eb[n - 1 - i]; }));

  const std::span<T> one = every.first(1);
  const auto keep = [&](const T* values) {
    __asm__ volatile("" : : "r"(values) : "memory");
    ey[0] = values[n / 2];
  };
  race(
      "eval(a + b)", shape, one, [&] { keep(eval(a + b).data()); },
      [&] { keep((ea + eb).eval().data()); },
      [&] {
        std::vector<T> fresh(n);
        for (Index i = 0, count = n; i < count; ++i) fresh[i] = ea[i] + eb[i];
        keep(fresh.data());
      });
  race(
      "sum(a)", shape, one, [&] { ey[0] = item(sum(a)); }, [&] { ey[0] = ea.sum(); },
      total_of([&](Index i) { return ea[i]; }));
  race(
      "sum(square(a - b))", shape, one, [&] { ey[0] = item(sum(square(a - b))); },
      [&] { ey[0] = (ea - eb).square().sum(); },
      total_of([&](Index i) { return (ea[i] - eb[i]) * (ea[i] - eb[i]); }));
  race(
      "dot(a, b)", shape, one, [&] { ey[0] = item(dot(a, b)); },
      [&] { ey[0] = ea.matrix().dot(eb.matrix()); },
      total_of([&](Index i) { return ea[i] * eb[i]; }));
  race(
      "max(a)", shape, one, [&] { ey[0] = item(max(a)); }, [&] { ey[0] = ea.maxCoeff(); },
      [&] { ey[0] = *std::max_element(ea.data(), ea.data() + n); });
}

}  // namespace

template <class T>
void sweep_vectors() {
  for (const Index n : {1, 3, 10, 16, 37, 100, 256, 1001, 4096, 16'385, 1 << 16, 250'001, 1 << 20,
                        1 << 22, 1 << 24}) {
    at_size<T>(n);
  }
}

template void sweep_vectors<float>();
template void sweep_vectors<double>();

}  // namespace sweep
