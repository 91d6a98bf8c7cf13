#include <weft/kernels/copy_tile.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include <weft/kernels/copy/matrices.hpp>

namespace {

using weft::Index;
using weft::detail::TileCursor;

/// Steps in elements.
struct Steps {
  Index row;
  Index column;
};

/// Random bytes that end exactly where the elements do, so that a sanitizer sees any overrun.
struct Buffer {
  std::vector<std::byte> bytes;
  Index origin;
  Steps steps;
  Index size;

  Buffer(Steps steps, Index rows, Index columns, Index size, unsigned seed)
      : steps(steps), size(size) {
    const Index down = (rows - 1) * steps.row;
    const Index across = (columns - 1) * steps.column;
    origin = -(std::min<Index>(down, 0) + std::min<Index>(across, 0));
    bytes.resize((std::abs(down) + std::abs(across) + 1) * size);
    std::minstd_rand random(seed);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() >> 8);
  }
  std::byte* at(Index row, Index column) {
    return bytes.data() + (origin + row * steps.row + column * steps.column) * size;
  }
  TileCursor cursor() { return {at(0, 0), steps.row * size, steps.column * size}; }
};

std::vector<Steps> layouts(Index rows, Index columns) {
  return {{columns, 1},  {columns + 3, 1},     {1, rows},  {1, rows + 2}, {columns, -1},
          {-columns, 1}, {2 * columns + 1, 2}, {-1, rows}, {1, -rows}};
}

bool copies_exactly(Steps to_steps, Steps from_steps, Index rows, Index columns, Index size) {
  Buffer from(from_steps, rows, columns, size, 1);
  Buffer to(to_steps, rows, columns, size, 2);
  Buffer expected = to;
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      std::memcpy(expected.at(row, column), from.at(row, column), size);
    }
  }
  weft::detail::copy_tile(to.cursor(), from.cursor(), rows, columns, size);
  return to.bytes == expected.bytes;
}

void check_all_layouts(Index rows, Index columns, Index size) {
  std::vector<Steps> sources = layouts(rows, columns);
  sources.insert(sources.end(), {{1, 0}, {0, 1}, {0, 0}, {-3, 0}, {1, 1}, {3 * columns, 3}});
  sources.insert(sources.end(), {{4 * columns, 4}, {-columns, -1}, {3, 0}, {2, rows * 2}, {4, -2}});
  sources.insert(sources.end(), {{1, 2}, {1, 3}, {1, 4}});
  for (const Steps to : layouts(rows, columns)) {
    for (const Steps from : sources) {
      INFO(rows, " x ", columns, " of size ", size, " from steps ", from.row, ", ", from.column,
           " to ", to.row, ", ", to.column);
      REQUIRE(copies_exactly(to, from, rows, columns, size));
    }
  }
}

}  // namespace

TEST_CASE("copy_tile moves every element and leaves the gaps alone") {
  for (const Index size : {1, 2, 4, 8}) {
    for (const Index rows : {1, 2, 3, 4, 5, 7, 15, 16, 37, 64, 131}) {
      for (const Index columns : {1, 2, 3, 4, 5, 7, 8, 10, 16, 17, 32, 33, 70, 131}) {
        check_all_layouts(rows, columns, size);
      }
    }
  }
}

TEST_CASE("a stack of small matrices is copied into row-major order from any steps") {
  for (const Index size : {1, 2, 4, 8, 16}) {
    for (const auto [rows, columns] : {Steps{2, 2}, {3, 3}, {4, 4}, {8, 3}, {2, 7}, {25, 5}}) {
      std::vector<Steps> sources = layouts(rows, columns);
      sources.insert(sources.end(), {{1, 0}, {0, 1}, {0, 0}, {0, -1}, {-columns, -1}});
      for (const Steps steps : sources) {
        const Index span = std::ssize(Buffer(steps, rows, columns, 1, 0).bytes);
        for (const Index step : {span, -span, span + 3, Index{1}, Index{0}}) {
          constexpr Index count = 37;
          const Index corner = Buffer(steps, rows, columns, 1, 0).origin;
          Buffer from({step, 1}, count, span, size, 1);
          Buffer to({rows * columns, 1}, count, rows * columns, size, 2);
          Buffer expected = to;
          for (Index i = 0; i < count * rows * columns; ++i) {
            const Index place = i / columns % rows * steps.row + i % columns * steps.column;
            std::memcpy(expected.at(0, i), from.at(i / columns / rows, corner + place), size);
          }
          weft::detail::copy_matrices(to.at(0, 0),
                                      {from.at(0, corner), steps.row * size, steps.column * size},
                                      step * size, count, rows, columns, size);
          INFO(rows, " x ", columns, " of size ", size, " from steps ", step, ", ", steps.row, ", ",
               steps.column);
          REQUIRE(to.bytes == expected.bytes);
        }
      }
    }
  }
}

TEST_CASE("planes are joined into items of any size and number of channels") {
  for (const Index size : {1, 2, 4, 8}) {
    for (const Index channels : {2, 3, 4}) {
      for (const Index count : {1, 15, 16, 67}) {
        Buffer planes({count, 1}, channels, count, size, 1);
        Buffer items({1, channels}, channels, count, size, 2);
        std::vector<const std::byte*> starts(channels);
        for (Index k = 0; k < channels; ++k) starts[k] = planes.at(k, 0);
        weft::detail::tile::join_channels(items.at(0, 0), starts.data(), channels, count, size);
        for (Index i = 0; i < channels * count; ++i) {
          const Index k = i % channels, item = i / channels;
          REQUIRE(std::memcmp(items.at(k, item), planes.at(k, item), size) == 0);
        }
      }
    }
  }
}

TEST_CASE("any of the channels of items are split into planes") {
  for (const Index size : {1, 2, 4, 8}) {
    for (const Index channels : {2, 3, 4}) {
      for (const Index count : {2, 9, 16, 17, 32, 33, 34, 64, 65, 66, 200}) {
        for (unsigned wanted = 1; wanted < 1U << channels; wanted += 2) {
          // Memory ends with the last channel that is wanted.
          const auto last = static_cast<Index>(std::bit_width(wanted)) - 1;
          Buffer items({0, 1}, 1, (2 * count - 1) * channels + last + 1, size, 1);
          Buffer planes({count + 1, 1}, 2 * channels, count, size, 2);
          Buffer expected = planes;
          std::array<std::byte*, weft::detail::most_channels> starts{};
          for (Index k = 0; k <= last; ++k) {
            if ((wanted >> k & 1U) == 0) continue;
            starts[k] = planes.at(2 * k, 0);
            for (Index i = 0; i < 2 * count; ++i)
              std::memcpy(expected.at(2 * k + i / count, i % count), items.at(0, i * channels + k),
                          size);
          }
          const TileCursor from{items.at(0, 0), count * channels * size, channels * size};
          weft::detail::split_tile(starts, (count + 1) * size, from, 2, count, size);
          INFO(count, " items of ", channels, " x ", size, " bytes, channels ", wanted);
          REQUIRE(planes.bytes == expected.bytes);
        }
      }
    }
  }
}

TEST_CASE("copy_tile touches nothing when an extent is zero") {
  std::byte source{1};
  std::byte target{2};
  weft::detail::copy_tile({&target, 1, 1}, {&source, 1, 0}, 0, 5, 1);
  weft::detail::copy_tile({&target, 1, 1}, {&source, 1, 0}, 5, 0, 1);
  CHECK(target == std::byte{2});
}
